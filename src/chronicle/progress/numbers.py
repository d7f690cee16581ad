"""What a message such as "do 1 and 3" refers to."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from chronicle.progress.work import Exchange

_MAX_CHARS = 120
_MAX_TITLE_CHARS = 200
_MAX_REPLIES_BACK = 3
_CHOICE = re.compile(
    r"(?:^|\b(?:do|fix(?: for)?|skip|try|with|issues?|options?|items?|suggestions?) \(?#?)"
    r"(\d\d?(?:(?:, ?|,? and )#?\d\d?)*)(?=\W*$| (?:and|first|then|please|too)\b)",
    re.IGNORECASE,
)
_ITEM_NUMBER = re.compile(r"^\d\d?(?:\W|$)|\b(?:options?|suggestions?) \d|\d(?:,| and) ?\d\b", re.IGNORECASE)
_ITEM = re.compile(r"^(?:#+ |\*\*)*(?:(?:Option|Issue) )?(\d\d?)[.):]\** +(.+)", re.MULTILINE)
_ROW = re.compile(r"^\| *\**#?(\d\d?)\** *\|(.+)\|", re.MULTILINE)
_TITLE_END = re.compile(r" [-—–] |\. ")


class _NumberedList(NamedTuple):
    titles: dict[str, str]
    is_asked_about: bool  # Whether it ends its reply, with a question just before or after it.


def is_numbered_answer(text: str) -> bool:
    return len(text) <= _MAX_CHARS and bool(_ITEM_NUMBER.search(text) or _CHOICE.search(text))


def numbered_choices(text: str, exchange: Exchange | None, in_tables: bool = False) -> list[str]:
    """The titles of the items that the text names by number, from the replies up to that exchange's.

    Empty if the nearest reply with those numbers has them in several lists, and doesn't ask about one of them.
    """
    numbers = _numbers(text)
    # Almost any list has one given number, so that must be in the reply that it answers.
    for reply in _replies(exchange, _MAX_REPLIES_BACK if len(numbers) > 1 else len(numbers)):
        if lists := _lists_with(numbers, _rows_as_items(reply) if in_tables else reply):
            items = _titles(lists)
            titles = [items[each] for each in numbers if items]
            return titles if all(len(each) <= _MAX_TITLE_CHARS for each in titles) else []
    return []


def numbered_items(text: str, reply: str) -> dict[str, str]:
    """The title for each number in the reply's list or table that the text chooses from, if it is clear which."""
    # A lone number that isn't plainly a choice may belong to an earlier list.
    numbers = _numbers(text) or (found if len(found := re.findall(r"\b\d\d?\b", text)) > 1 else [])
    return _titles(_lists_with(numbers, _rows_as_items(reply))) if numbers else {}


def _numbers(text: str) -> list[str]:
    choice = _CHOICE.search(text) if len(text) <= _MAX_CHARS else None
    return re.findall(r"\d+", choice[1]) if choice else []


def _lists_with(numbers: list[str], reply: str) -> list[_NumberedList]:
    return [each for each in _lists(reply) if each.titles.keys() >= set(numbers)]


def _titles(lists: list[_NumberedList]) -> dict[str, str]:
    items = lists[-1].titles if len(lists) == 1 or (lists and lists[-1].is_asked_about) else {}
    return {number: _TITLE_END.split(item.replace("**", ""))[0].strip(" :.") for number, item in items.items()}


def _rows_as_items(reply: str) -> str:
    """A numbered row's title is its cell with the most words."""
    return _ROW.sub(lambda row: f"{row[1]}. {max(row[2].split('|'), key=lambda cell: len(cell.split()))}", reply)


def _replies(exchange: Exchange | None, count: int) -> Iterator[str]:
    for _ in range(count):
        if exchange is None:
            return
        yield exchange.reply.text if exchange.reply else ""
        exchange = exchange.before


def _lists(reply: str) -> Iterator[_NumberedList]:
    """A list ends where the numbers start again."""
    groups: list[list[re.Match[str]]] = []
    for item in _ITEM.finditer(reply):
        if not groups or int(item[1]) <= int(groups[-1][-1][1]):
            groups.append([])
        groups[-1].append(item)
    for items in groups:
        before, after = reply[: items[0].start()].rstrip().rpartition("\n")[2], reply[items[-1].end() :].strip()
        is_at_end = items is groups[-1] and "\n" not in after
        yield _NumberedList({item[1]: item[2] for item in items}, is_at_end and "?" in before + after)

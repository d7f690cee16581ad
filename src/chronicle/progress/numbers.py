"""What a message such as "do 1 and 3" refers to."""

import re
from collections.abc import Iterator

from chronicle.progress.work import Exchange

_MAX_CHARS = 120
_MAX_TITLE_CHARS = 110
_MAX_REPLIES_BACK = 3
_CHOICE = re.compile(
    r"(?:^|\b(?:do|fix|skip|try|with|issues?|options?|items?|suggestions?) \(?#?)"
    r"(\d\d?(?:(?:, ?|,? and )#?\d\d?)*)(?=\W*$| (?:and|first|then|please)\b)",
    re.IGNORECASE,
)
_ITEM = re.compile(r"^(?:#+ |\*\*)*(?:(?:Option|Issue) )?(\d\d?)[.):]\** +(.+)", re.MULTILINE)
_TITLE_END = re.compile(r" [-—–] |\. ")


def numbered_choices(text: str, exchange: Exchange | None) -> list[str]:
    """The titles of the items that the text names by number, from the replies up to that exchange's.

    Empty if the nearest reply with those numbers has them in more than one list.
    """
    choice = _CHOICE.search(text) if len(text) <= _MAX_CHARS else None
    numbers = re.findall(r"\d+", choice[1]) if choice else []
    # Almost any list has one given number, so that must be in the reply that it answers.
    for items in _lists(exchange, _MAX_REPLIES_BACK if len(numbers) > 1 else len(numbers)):
        found = [(number, title) for number, title in items if number in numbers]
        if {number for number, _ in found} == set(numbers):
            titles = [_TITLE_END.split(title.replace("**", ""))[0].strip(" :.") for _, title in found]
            return titles if len(found) == len(numbers) and max(map(len, titles)) <= _MAX_TITLE_CHARS else []
    return []


def _lists(exchange: Exchange | None, count: int) -> Iterator[list[tuple[str, str]]]:
    for _ in range(count):
        if exchange is None:
            return
        yield _ITEM.findall(exchange.reply.text) if exchange.reply else []
        exchange = exchange.before

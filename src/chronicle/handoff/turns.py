"""The turns that led up to the last one. They are quoted without a gap, so none hides what overruled it."""

import re
from collections.abc import Sequence
from itertools import pairwise

from msgspec import Struct

from chronicle.handoff.quoting import Quotation, quote_prompt
from chronicle.handoff.reports import turn_outcome
from chronicle.paths import basename
from chronicle.progress.numbers import is_numbered_answer, numbered_items
from chronicle.progress.work import Exchange

_MAX_TURNS = 40  # More than a digest has room for.
_MIN_LIST_ITEMS = 4
_NAMES_A_CHOICE = re.compile(r"(?:^|[.,] |\b[Oo]ption |\b(?:do|with) )(?:\d|[A-HJ])(?![\w'-]|\.\d)|\b\d and \d\b")
_MAX_CHOICE_CHARS = 200


class DigestTurn(Struct, frozen=True):
    request: Quotation
    outcome: Quotation | None
    unreported_files: list[str]  # Those that it edited, if it was cut short of a reply.
    is_choice_next: bool  # Whether the next prompt picks an option that the end of this reply may explain.


def earlier_turns(exchanges: Sequence[Exchange]) -> list[DigestTurn]:
    return [
        DigestTurn(
            quote_prompt(each, each.prompt),
            _list_chosen_from(each, following) or turn_outcome(each),
            unreported_files(each),
            _is_unexplained_choice(following),
        )
        for each, following in pairwise(exchanges[-_MAX_TURNS:])
        if each.prompt and not _is_retyped(each, following)
    ]


def unreported_files(exchange: Exchange) -> list[str]:
    return [] if exchange.reply else sorted(set(map(basename, exchange.edited_files)))


def _is_unexplained_choice(exchange: Exchange) -> bool:
    prompt = exchange.prompt
    if prompt is None or len(prompt.text) > _MAX_CHOICE_CHARS or not _NAMES_A_CHOICE.search(prompt.text):
        return False
    return not quote_prompt(exchange, prompt).about


def _is_retyped(exchange: Exchange, following: Exchange) -> bool:
    prompt, again = exchange.prompt, following.prompt
    return bool(prompt and again and not exchange.reply and again.text.startswith(prompt.text.rstrip(".?! ")))


def _list_chosen_from(exchange: Exchange, following: Exchange) -> Quotation | None:
    """The titles in a list that the user then answered by number, since the items not chosen may still be wanted."""
    if not (exchange.reply and following.prompt and is_numbered_answer(following.prompt.text)):
        return None
    items = numbered_items(following.prompt.text, exchange.reply.text)
    text = "\n".join(f"{number}. {title}" for number, title in items.items())
    is_list = len(items) >= _MIN_LIST_ITEMS
    return Quotation(exchange.work.conversation, exchange.reply, text, "listing", is_list=True) if is_list else None

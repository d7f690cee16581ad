"""Filling a byte budget with a conversation's best sections."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from chronicle.render.text import byte_size, clip, escape_history
from chronicle.search.results import Quote, Section

_LABEL_BYTES = 30
_MIN_USEFUL_BYTES = 100
_GAP = "[…]"
_INDENT_BYTES = 4
_RULE_CHARS = " \t|:*_=-"  # A line with nothing else is blank, a rule, or the rule under a table's heading.


def excerpts(sections: Sequence[Section], max_bytes: int) -> list[Quote]:
    """The best sections that fit, joined into one quote for each message, in the order of the conversation."""
    chosen = choose(sections, max_bytes)
    if sections and not chosen:
        return [Quote(sections[0].message, clip(_compact(sections[0].text), max_bytes - _LABEL_BYTES))]
    return join(chosen)


def choose(sections: Iterable[Section], max_bytes: int) -> list[Section]:
    """Take the sections in turn, passing over any that is too long for what is left. The first must fit."""
    chosen: list[Section] = []
    for section in sections:
        text = escape_history(_compact(section.text))
        size = byte_size(text) + _INDENT_BYTES * text.count("\n") + _LABEL_BYTES
        if size <= max_bytes:
            chosen.append(section)
            max_bytes -= size
        if not chosen or max_bytes < _MIN_USEFUL_BYTES:
            break
    return chosen


def join(sections: Iterable[Section]) -> list[Quote]:
    """One quote for each message, with a mark wherever some of its text is left out."""
    quotes = []
    ordered = sorted(sections, key=lambda section: (section.message.position, section.start))
    for _, group in groupby(ordered, key=lambda section: section.message.position):
        text, stop = "", 0
        for section in group:
            text += section.text if section.start == stop else f"{text and ' '}{_GAP}\n{section.text}"
            stop = section.stop
        quotes.append(Quote(section.message, _compact(text) + ("" if stop == len(section.source) else f" {_GAP}")))
    return quotes


def _compact(text: str) -> str:
    lines = (line for line in text.split("\n") if line.strip(_RULE_CHARS))
    return "\n".join(" ".join(line.split()) if line.startswith("|") else line for line in lines).strip()

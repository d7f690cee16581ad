"""Filling a byte budget with a conversation's best sections."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from chronicle.render.text import clip, escape_history
from chronicle.search.results import Quote, Section
from chronicle.text.encoding import byte_size
from chronicle.text.excerpts import GAP

LABEL_BYTES = 30  # For a quote's number and speaker.

_INDENT_BYTES = 4
_MIN_USEFUL_BYTES = 100
_TABLE_RULE = re.compile(r"\|[ :|-]*\|\s*")


def excerpts(sections: Sequence[Section], max_bytes: int, style: Callable[[str], str] = str.strip) -> list[Quote]:
    """The best sections that fit, joined into one quote for each message, in the order of the conversation."""
    chosen = _choose(sections, max_bytes, style)
    if sections and not chosen:
        return [Quote(sections[0].message, clip(style(sections[0].text), max_bytes - LABEL_BYTES))]
    return _join(chosen, style)


def compact(text: str) -> str:
    """Leave out blank lines, and the rules and padding of tables."""
    lines = (line for line in text.split("\n") if line.strip() and not _TABLE_RULE.fullmatch(line))
    return "\n".join(" ".join(line.split()) if line.startswith("| ") else line for line in lines).strip()


def _choose(sections: Iterable[Section], max_bytes: int, style: Callable[[str], str]) -> list[Section]:
    """Take the sections in turn, passing over any that is too long for what is left. The first must fit."""
    chosen: list[Section] = []
    for section in sections:
        text = escape_history(style(section.text))
        size = byte_size(text) + _INDENT_BYTES * text.count("\n") + LABEL_BYTES
        if size <= max_bytes:
            chosen.append(section)
            max_bytes -= size
        if not chosen or max_bytes < _MIN_USEFUL_BYTES:
            break
    return chosen


def _join(sections: Iterable[Section], style: Callable[[str], str]) -> list[Quote]:
    """One quote for each message, with a mark wherever some of its text is left out."""
    quotes = []
    ordered = sorted(sections, key=lambda section: (section.message.position, section.start))
    for _, group in groupby(ordered, key=lambda section: section.message.position):
        text, stop = "", 0
        for section in group:
            text += section.text if section.start == stop else f"{text and ' '}{GAP}\n{section.text}"
            stop = section.stop
        quotes.append(Quote(section.message, style(text) + ("" if stop == len(section.source) else f" {GAP}")))
    return quotes

"""Cutting a conversation up: into parts for reading, passages for ranking, and sentences for quoting."""

import re
from collections.abc import Iterable, Iterator, Sequence

from chronicle.model import Message
from chronicle.text.words import subject_terms

PASSAGE_CHARS = 1000
PAUSE_SECONDS = 30 * 60
_TOPIC_WINDOW = 4
_TOPIC_OVERLAP = 0.12

_SENTENCE_BREAK = re.compile(r"\n\s*|(?<=[.?!]) +|(?<=[。！？])")

Piece = tuple[int, int, int]
"""A message's place, and where the piece starts and ends in its text."""


def is_pause(earlier: float | None, later: float | None) -> bool:
    return earlier is not None and later is not None and later - earlier > PAUSE_SECONDS


def split_into_parts(dialogue: Sequence[Message]) -> list[range]:
    """Where long pauses and changes of subject divide the dialogue."""
    subjects = [set(subject_terms(message.text)) for message in dialogue]

    def overlap(at: int) -> float:
        if not _TOPIC_WINDOW <= at <= len(dialogue) - _TOPIC_WINDOW or dialogue[at].role != "user":
            return 1
        before = set().union(*subjects[at - _TOPIC_WINDOW : at])
        after = set().union(*subjects[at : at + _TOPIC_WINDOW])
        return len(before & after) / (len(before | after) or 1)

    overlaps = [overlap(at) for at in range(len(dialogue))]
    starts = [0]
    for at in range(1, len(dialogue)):
        # Overlap sags on both sides of a change of subject; cut at the bottom.
        lowest = overlaps[at] < _TOPIC_OVERLAP and overlaps[at] <= min(overlaps[at : at + _TOPIC_WINDOW])
        if is_pause(dialogue[at - 1].time, dialogue[at].time) or (lowest and at - starts[-1] >= _TOPIC_WINDOW):
            starts.append(at)
    return [range(start, end) for start, end in zip(starts, [*starts[1:], len(dialogue)], strict=True) if end > start]


def split_into_passages(texts: Iterable[tuple[int, str, float | None]]) -> Iterator[list[Piece]]:
    """Pack (place, text, time) into passages of about equal size, so that a long ramble can't beat a short fix."""
    passage: list[Piece] = []
    size, previous = 0, None
    for place, text, time in texts:
        if passage and (size + len(text) > PASSAGE_CHARS or is_pause(previous, time)):
            yield passage
            passage, size = [], 0
        start = 0
        while len(text) - start > PASSAGE_CHARS:
            end = _break_before(text, start, start + PASSAGE_CHARS)
            yield [(place, start, end)]
            start = end
        passage.append((place, start, len(text)))
        size, previous = size + len(text) - start, time
    if passage:
        yield passage


def _break_before(text: str, start: int, limit: int) -> int:
    earliest = start + PASSAGE_CHARS // 2
    for marks in (("\n", ". ", "? ", "! ", "。"), (" ", ",", "、")):
        found = max(text.rfind(mark, earliest, limit) for mark in marks)
        if found >= 0:
            return found + 1
    return limit


def sentences(text: str) -> list[str]:
    """Lines, cut again at sentence ends."""
    return [stripped for each in _SENTENCE_BREAK.split(text) if (stripped := each.strip())]


def shorten(text: str, length: int) -> str:
    """One line of at most `length` characters, cut between words where it can be."""
    line = " ".join(text[: length * 8].split())
    if len(line) <= length:
        return line + ("…" if text[length * 8 :].strip() else "")
    space = line.rfind(" ", length * 2 // 3, length)
    return line[: space if space > 0 else length - 1].rstrip(" ,;:") + "…"

"""The splitter: divides a conversation into parts to read, passages to rank, and sections and sentences to quote."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from chronicle.model import Message
from chronicle.text.words import subject_terms

PASSAGE_CHARS = 1000
_SECTION_CHARS = 650
PAUSE_SECONDS = 30 * 60
_TOPIC_WINDOW = 4  # How many messages are compared on each side of a possible change of topic.
_MIN_TOPIC_OVERLAP = 0.12  # The topic has changed if the two sides share less than this fraction of their terms.

_SENTENCE_ENDS, _WORD_ENDS = (". ", "? ", "! ", "。"), (" ", ",", "、")
_PASSAGE_BREAKS = (("\n", *_SENTENCE_ENDS), _WORD_ENDS)
_SECTION_BREAKS = (("\n#", "\n\n"), ("\n",), _SENTENCE_ENDS, _WORD_ENDS)
_SENTENCE_BREAK = re.compile(r"\n\s*|(?<=[.?!]) +|(?<=[。！？])")

Piece = tuple[int, int, int]
"""Part of a message: the message's position, and the start and end offsets in its text."""


def is_pause(earlier: float | None, later: float | None) -> bool:
    return earlier is not None and later is not None and later - earlier > PAUSE_SECONDS


def split_into_parts(dialogue: Sequence[Message]) -> list[range]:
    """Divide the dialogue at long pauses and changes of topic, and return each part's range of message indexes."""
    terms = [set(subject_terms(message.text)) for message in dialogue]

    def overlap(index: int) -> float:
        if not _TOPIC_WINDOW <= index <= len(dialogue) - _TOPIC_WINDOW or dialogue[index].role != "user":
            return 1
        before = set().union(*terms[index - _TOPIC_WINDOW : index])
        after = set().union(*terms[index : index + _TOPIC_WINDOW])
        return len(before & after) / (len(before | after) or 1)

    overlaps = [overlap(index) for index in range(len(dialogue))]
    starts = [0]
    for index in range(1, len(dialogue)):
        # The overlap is low for several messages around a change of topic, so cut where it is lowest.
        is_dip = overlaps[index] < _MIN_TOPIC_OVERLAP and overlaps[index] <= min(
            overlaps[index : index + _TOPIC_WINDOW]
        )
        if is_pause(dialogue[index - 1].time, dialogue[index].time) or (is_dip and index - starts[-1] >= _TOPIC_WINDOW):
            starts.append(index)
    parts: list[range] = []
    for start, end in pairwise([*starts, len(dialogue)]):
        # A command such as `/exit`, which got no reply, is not a part by itself.
        if parts and (_is_only_commands(dialogue[start:end]) or _is_only_commands(dialogue[parts[-1].start : start])):
            start = parts.pop().start
        parts.append(range(start, end))
    return [part for part in parts if part]


def split_into_passages(texts: Iterable[tuple[int, str, float | None]]) -> Iterator[list[Piece]]:
    """Pack (position, text, time) triples into passages of about equal size. A long pause also ends a passage.

    Ranking passages rather than messages stops a long message from outranking a short one that has the answer.
    """
    passage: list[Piece] = []
    size, previous_time = 0, None
    for position, text, time in texts:
        if passage and (size + len(text) > PASSAGE_CHARS or is_pause(previous_time, time)):
            yield passage
            passage, size = [], 0
        start = 0
        while len(text) - start > PASSAGE_CHARS:
            end = _find_break(text, start + PASSAGE_CHARS // 2, start + PASSAGE_CHARS, _PASSAGE_BREAKS)
            yield [(position, start, end)]
            start = end
        passage.append((position, start, len(text)))
        size, previous_time = size + len(text) - start, time
    if passage:
        yield passage


def split_into_sections(text: str, start: int = 0) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each section of a message. They end between paragraphs where possible."""
    while len(text) - start > _SECTION_CHARS:
        end = _find_break(text, start + _SECTION_CHARS * 2 // 5, start + _SECTION_CHARS, _SECTION_BREAKS)
        yield start, end
        start = end
    yield start, len(text)


def split_into_sentences(text: str) -> list[str]:
    """Split the text at line breaks and at the ends of sentences."""
    return [stripped for sentence in _SENTENCE_BREAK.split(text) if (stripped := sentence.strip())]


def shorten(text: str, length: int) -> str:
    """Collapse the text to one line, and cut it to `length` characters with `…`, between words if possible."""
    enough = length * 8  # Allows for white space, without processing all of a huge text.
    line = " ".join(text[:enough].split())
    if len(line) <= length:
        return line + ("…" if text[enough:].strip() else "")
    space = line.rfind(" ", length * 2 // 3, length)
    return line[: space if space > 0 else length - 1].rstrip(" ,;:") + "…"


def _is_only_commands(dialogue: Sequence[Message]) -> bool:
    return all(message.role == "user" and message.text.startswith(("/", "!")) for message in dialogue)


def _find_break(text: str, earliest: int, limit: int, breaks: Iterable[tuple[str, ...]]) -> int:
    """Choose where to cut: at the last separator of the first group that has one in range, or else at `limit`."""
    for separators in breaks:
        found = max(text.rfind(separator, earliest, limit) for separator in separators)
        if found >= 0:
            return found + 1
    return limit

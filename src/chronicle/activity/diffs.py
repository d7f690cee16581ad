"""An edit as a diff. Most agents send the whole text before and after, so the lines that both have must be found."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby, takewhile
from operator import eq
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from chronicle.activity.edits import signed_lines
from chronicle.model import Message, ToolCall
from chronicle.text.encoding import replace_control_chars

LineKind = Literal["file", "gap", "note", "context", "removed", "added"]
"""A `gap` is between two places in a file, and a `note` is any other argument of the call."""

_MAX_LINE_PAIRS = 1_000_000  # Matching takes quadratic time. Past this, a block is shown as replaced whole.
_FINAL_RETURN = re.compile(r"\r$", re.MULTILINE)
_PATCH_FRAME = ("*** Begin Patch", "*** End Patch", "*** End of File")


class DiffLine(Struct, frozen=True, gc=False):
    kind: LineKind
    text: str
    changed: tuple[int, int] = (0, 0)  # The characters that differ from its counterpart, if only some do.


class Diff(Struct, frozen=True):
    lines: list[DiffLine]

    @property
    def added(self) -> int:
        return sum(line.kind == "added" for line in self.lines)

    @property
    def removed(self) -> int:
        return sum(line.kind == "removed" for line in self.lines)


def diff_of(message: Message, only: str | None = None) -> Diff | None:
    """None unless the message is a call that adds or removes lines. `only` is one of the paths that it writes."""
    if message.kind != "tool_call" or message.tool is None or not message.tool.writes:
        return None
    # An edit's last line has no line end, so line ends count only if nothing else differs.
    for text in dict.fromkeys([_FINAL_RETURN.sub("", message.text), message.text]):
        lines = list(_call_lines(text, message.tool, only))
        if _change_count(lines):
            return Diff([replace(line, text=replace_control_chars(line.text.removesuffix("\r"))) for line in lines])
    return None


def _call_lines(text: str, tool: ToolCall, only: str | None) -> Iterator[DiffLine]:
    for path, signed in groupby(signed_lines(text, tool), lambda line: line[0]):
        if only in (None, path) and (body := _file_lines([line[1:] for line in signed])):
            yield DiffLine("file", path)
            yield from body[body[0] == DiffLine("gap", "") :]


def _change_count(lines: Sequence[DiffLine]) -> int:
    return sum(line.kind in ("added", "removed") for line in lines)


def _file_lines(signed: Sequence[tuple[str, str]]) -> list[DiffLine]:
    signs = [sign for sign, _ in signed if sign]
    is_patch = "@" in signs or " " in signs
    # A call may give each new text before the old. But an insertion first and a deletion last look the same.
    orders = ["+-", "-+"] if not is_patch and signs[:1] == ["+"] and signs[-1] == "-" else ["-+"]
    return min((list(_paired_lines(signed, order, is_patch)) for order in orders), key=_change_count)


def _paired_lines(signed: Sequence[tuple[str, str]], order: str, is_patch: bool) -> Iterator[DiffLine]:
    """Compare each old text with its new one. Another of the call's arguments may come between the two."""
    first, second = order[0], order[1]
    sides: dict[str, list[str]] = {"-": [], "+": []}
    for sign, text in signed:
        if sign in ("@", " ") or (sign != second and sides[second]):
            yield from _compare(sides["-"], sides["+"])
            sides = {"-": [], "+": []}
            if sign == first and not is_patch:
                yield DiffLine("gap", "")
        if sign in sides:
            sides[sign].append(text)
        elif sign:
            yield DiffLine("gap", text) if sign == "@" else DiffLine("context", text)
        elif text and text not in _PATCH_FRAME:
            yield DiffLine("note", text)
    yield from _compare(sides["-"], sides["+"])


def _compare(old: list[str], new: list[str]) -> Iterator[DiffLine]:
    head, tail = _shared_ends(old, new)
    before, after = old[head : len(old) - tail], new[head : len(new) - tail]
    yield from (DiffLine("context", text) for text in old[:head])
    if len(before) * len(after) > _MAX_LINE_PAIRS:
        yield from _replace(before, after)
    else:
        for action, start, stop, new_start, new_stop in SequenceMatcher(None, before, after).get_opcodes():
            if action == "equal":
                yield from (DiffLine("context", text) for text in before[start:stop])
            else:
                yield from _replace(before[start:stop], after[new_start:new_stop])
    yield from (DiffLine("context", text) for text in old[len(old) - tail :])


def _replace(old: list[str], new: list[str]) -> Iterator[DiffLine]:
    pairs = zip(old, new, strict=True) if len(old) == len(new) else ()
    ends = [_shared_ends(*pair) for pair in pairs]
    sides: tuple[tuple[LineKind, list[str]], ...] = ("removed", old), ("added", new)
    for kind, texts in sides:
        for number, text in enumerate(texts):
            head, tail = ends[number] if ends else (0, 0)
            is_similar = 2 * (head + tail) >= len(text) and (text[:head] + text[len(text) - tail :]).strip()
            yield DiffLine(kind, text, (head, len(text) - tail) if is_similar else (0, 0))


def _shared_ends(old: Sequence[str], new: Sequence[str]) -> tuple[int, int]:
    """How many items both start with, and how many of the rest both end with."""
    head = sum(takewhile(bool, map(eq, old, new)))
    return head, sum(takewhile(bool, map(eq, reversed(old[head:]), reversed(new[head:]))))

"""Shortening a Markdown reply to its main points, in whole sentences."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from chronicle.text.encoding import byte_size
from chronicle.text.excerpts import GAP, sentences

_HEADING = re.compile(r"(#{1,6}) .*|\*\*[^*]+\*\*:?")
_NUMBERED = re.compile(r"[#* ]*(?:\w+ )?(?:\d+|[A-E])[.:)] ")
_ITEM = re.compile(r"\s*(?:[-*] |\d+[.)] |\||>)")
_CODE = re.compile(r"\s*(?:```|~~~|\[[^\]]*code, )")
_LINE = re.compile(r"^[ \t]*(```|~~~).*?\n[ \t]*\1[^\n]*|^[^\n]+", re.MULTILINE | re.DOTALL)  # Or a block of code.
_RULE = re.compile(r"[-=*_|: ]{3,}")
_CONCLUSION = re.compile(
    r"\W*(?:the |my )?(?:fix|solution|root cause|verdict|recommend\w*|conclusion|bottom line)\b", re.IGNORECASE
)
_MAX_LINES = 600
_MIN_POINT_CHARS = 40  # A shorter sentence, such as "Found it.", says little by itself.
# How deep a line is. Markdown's own headings are 1 to 6.
_BOLD_HEADING, _PARAGRAPH, _TABLE_HEAD, _LIST = 7, 8, 9, 10
# The order in which sentences are kept. An introduction is kept only with something that it introduces.
_OPENING, _ENDING, _TITLE, _POINT, _LEAD, _DETAIL, _INTRODUCTION = range(7)


class _Piece(NamedTuple):
    line: int
    text: str
    rank: int
    needs: int | None  # The piece that it would be misread without.


class _Parent(NamedTuple):
    depth: int
    for_children: int  # The piece that the lines under it need.
    for_siblings: int  # The piece that the next item of its list needs, so that no list is shown with a hole in it.


def outline(text: str, max_bytes: int) -> str:
    """The opening, the conclusion, the start of each section and item, and then the details, as far as they fit.

    `GAP` marks each omission. The result is empty if the opening doesn't fit.
    """
    found = (each[0].rstrip() for each in _LINE.finditer(text))
    lines = [line for line in found if line and not _RULE.fullmatch(line)]
    if len(lines) > _MAX_LINES:
        lines[_MAX_LINES - 1 : -1] = [GAP]
    pieces = list(_pieces(lines))
    kept: set[int] = set()
    room = max_bytes - len(f" {GAP}".encode())
    for at in sorted(range(len(pieces)), key=lambda at: pieces[at].rank):
        added, needed = set[int](), at if pieces[at].rank != _INTRODUCTION else None
        while needed is not None and needed not in kept:
            added.add(needed)
            needed = pieces[needed].needs
        cost = sum(byte_size(pieces[each].text) + 1 for each in added)
        # Each piece may open a gap after it, and close the one before it.
        gaps = sum((each + 1 not in kept and each + 1 not in added) - (each - 1 in kept) for each in added)
        if (cost := cost + gaps * len(f" {GAP}".encode())) <= room:
            kept |= added
            room -= cost
        elif pieces[at].rank == _OPENING:
            return ""
    return _joined(pieces, kept)


def _pieces(lines: list[str]) -> Iterator[_Piece]:
    depths = [_depth(line, previous) for line, previous in zip(lines, ["", *lines], strict=False)]
    above: list[_Parent] = []
    count, opening_chars, inherited = 0, 0, _DETAIL
    for number, (line, depth) in enumerate(zip(lines, depths, strict=True)):
        is_last, is_title, is_code = number == len(lines) - 1, depth < _PARAGRAPH, bool(_CODE.match(line))
        is_last_word = is_last and depth == _PARAGRAPH and len(line) >= _MIN_POINT_CHARS
        concludes = _CONCLUSION.match(line)
        # A paragraph after a list is seldom part of the list's section.
        is_apart = depth == _PARAGRAPH and number and depths[number - 1] >= (_PARAGRAPH if concludes else _LIST)
        limit = depth + (depth >= _LIST) if not is_apart else 0 if is_last else _BOLD_HEADING
        above = [each for each in above if each.depth < limit]
        needs = None if not above else above[-1].for_siblings if above[-1].depth == depth else above[-1].for_children
        is_label = depth >= _LIST and not is_last and depths[number + 1] > depth and not line.endswith((".", "。"))
        introduces = is_title or is_label or depth == _TABLE_HEAD or line.rstrip("*").endswith((":", "："))
        rank = min(inherited, _DETAIL if is_code else {_PARAGRAPH: _LEAD, _LIST: _POINT}.get(depth, _DETAIL))
        rank = _ENDING if is_last_word or concludes else rank
        parts = [line] if is_title or is_code or line.startswith("|") else sentences(line)
        for at, part in enumerate(parts):
            own = rank if len(" ".join(parts[:at])) < _MIN_POINT_CHARS else _DETAIL
            own = _OPENING if opening_chars < _MIN_POINT_CHARS and not (is_code and needs is None) else own
            if is_title and (_NUMBERED.match(line) or (concludes and ": " in line)):
                own = min(own, _TITLE)
            elif introduces and at == len(parts) - 1:
                own = _INTRODUCTION
            opening_chars += len(part) if own == _OPENING else 0
            yield _Piece(number, part, own, count + at - 1 if at else needs)
        end = count + len(parts)
        if introduces or (depth >= _LIST and not is_code):
            above.append(_Parent(depth, end - 1 if introduces else count, end if is_label else count))
        count, inherited = end, min(rank, _POINT) if introduces else _DETAIL


def _depth(line: str, previous: str) -> int:
    if heading := _HEADING.fullmatch(line):
        return len(heading[1] or "") or _BOLD_HEADING
    if line.startswith("|") and not previous.startswith("|"):
        return _TABLE_HEAD
    indent = len(line) - len(line.lstrip())
    return _LIST + indent if indent or _ITEM.match(line) or _CODE.match(line) else _PARAGRAPH


def _joined(pieces: list[_Piece], kept: set[int]) -> str:
    lines: dict[int, list[str]] = {}
    for at in sorted(kept):
        is_before_gap = at + 1 < len(pieces) and at + 1 not in kept
        lines.setdefault(pieces[at].line, []).extend([pieces[at].text, GAP][: 1 + is_before_gap])
    return "\n".join(map(" ".join, lines.values()))

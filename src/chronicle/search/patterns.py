"""Strings and regular expressions as functions that find their spans within a time limit."""

import math
import re
from collections.abc import Callable, Iterator

from msgspec import Struct

Finder = Callable[[str, float], Iterator[tuple[int, int]]]
"""Given a text and the seconds that are left. Raises TimeoutError when they run out."""

_MOST_REPEATS = 100_000
_LONGEST_PATTERN = 10_000


class Pattern(Struct, frozen=True):
    source: str
    finder: Finder
    complaint: str = ""


class Literal:
    """Finds a string in any letter case."""

    def __init__(self, string: str) -> None:
        self._lowered = string.lower()

    def __call__(self, text: str, seconds: float) -> Iterator[tuple[int, int]]:
        folded, length = text.lower(), len(self._lowered)
        start = folded.find(self._lowered)
        while start >= 0:
            # A few letters grow when lowered, so the span may lie a little past its place.
            yield min(start, len(text)), min(start + length, len(text))
            start = folded.find(self._lowered, start + length)


def compiled(pattern: str, match_case: bool) -> Pattern:
    """What is no regular expression is sought as plain text, as someone who types `print(` means it."""
    import regex  # Unlike `re`, it can be interrupted.

    flags, complaint = "(?m)" if match_case else "(?mi)", ""
    try:
        _check_size(pattern)
        expression = regex.compile(flags + pattern)
    except (regex.error, RecursionError, OverflowError, ValueError) as error:
        reason = getattr(error, "msg", error)
        complaint = f"{pattern[:80]!r} is not a valid regular expression ({reason}), so it was sought as plain text."
        if len(pattern) > _LONGEST_PATTERN:
            return Pattern(re.escape(pattern[:_LONGEST_PATTERN]), Literal(pattern), complaint)
        expression = regex.compile(flags + regex.escape(pattern))
    if not match_case and re.fullmatch(r"[\w /:=,'-]+", pattern):
        return Pattern(expression.pattern, Literal(pattern))  # Several times as fast.

    def find(text: str, seconds: float) -> Iterator[tuple[int, int]]:
        # So that `$` works at Windows' line ends. The text keeps its length, and the spans their places.
        lines = text.replace("\r\n", "\n\n") if "$" in pattern and "\\r" not in pattern else text
        return (match.span() for match in expression.finditer(lines, timeout=seconds))

    return Pattern(expression.pattern, find, complaint)


def _check_size(pattern: str) -> None:
    """Compiling has no time limit, and it unrolls counted repeats: nested ones multiply."""
    if len(pattern) > _LONGEST_PATTERN:
        raise ValueError(f"longer than {_LONGEST_PATTERN:,} characters")
    if re.search(r"\(\?(?:R|[+-]?\d|&|P>)", pattern):
        raise ValueError("recursion can take all of the memory")
    groups = math.prod(max(1, int(count)) for count in re.findall(r"\)\s*\{(\d+)", pattern))
    singles = max(map(int, re.findall(r"(?<!\))\{(\d+)", pattern)), default=1)
    if groups * max(1, singles) > _MOST_REPEATS:
        raise ValueError(f"more than {_MOST_REPEATS:,} repeats")

"""Compiling what a user typed into a matcher that can be stopped at a time limit."""

import math
import re
from collections.abc import Callable, Iterator

from msgspec import Struct

Finder = Callable[[str, float], Iterator[tuple[int, int]]]
"""Takes a text and a timeout in seconds, and yields the start and end of each match. May raise TimeoutError."""

_MAX_REPEATS = 100_000
_MAX_PATTERN_CHARS = 10_000


class Pattern(Struct, frozen=True):
    source: str  # As a regular expression, for highlighting.
    finder: Finder
    warning: str = ""


class StringFinder:
    """Finds a plain string, ignoring case."""

    def __init__(self, string: str) -> None:
        self._lowered = string.lower()

    def __call__(self, text: str, timeout: float) -> Iterator[tuple[int, int]]:
        lowered, length = text.lower(), len(self._lowered)
        start = lowered.find(self._lowered)
        while start >= 0:
            # A few letters become two when lowered, which can push a span past the end of the text.
            yield min(start, len(text)), min(start + length, len(text))
            start = lowered.find(self._lowered, start + length)


def compile_pattern(pattern: str, match_case: bool) -> Pattern:
    """An invalid regular expression is searched for as plain text, which is what someone who types `print(` means."""
    import regex  # Unlike `re`, it has a timeout.

    flags, warning = "(?m)" if match_case else "(?mi)", ""
    try:
        _check_size(pattern)
        expression = regex.compile(flags + pattern)
    except (regex.error, RecursionError, OverflowError, ValueError) as error:
        reason = getattr(error, "msg", error)
        warning = f"{pattern[:80]!r} is not a valid regular expression ({reason}), so it was matched as plain text."
        if len(pattern) > _MAX_PATTERN_CHARS:
            return Pattern(re.escape(pattern[:_MAX_PATTERN_CHARS]), StringFinder(pattern), warning)
        expression = regex.compile(flags + regex.escape(pattern))
    if not match_case and re.fullmatch(r"[\w /:=,'-]+", pattern):
        return Pattern(expression.pattern, StringFinder(pattern))  # Several times as fast.

    def find(text: str, timeout: float) -> Iterator[tuple[int, int]]:
        # Make `$` match before CRLF. The replacement has the same length, so the spans stay right.
        lines = text.replace("\r\n", "\n\n") if "$" in pattern and "\\r" not in pattern else text
        return (match.span() for match in expression.finditer(lines, timeout=timeout))

    return Pattern(expression.pattern, find, warning)


def _check_size(pattern: str) -> None:
    """Refuse a pattern that would take too long to compile: that has no timeout, and it unrolls counted repeats."""
    if len(pattern) > _MAX_PATTERN_CHARS:
        raise ValueError(f"longer than {_MAX_PATTERN_CHARS:,} characters")
    if re.search(r"\(\?(?:R|[+-]?\d|&|P>)", pattern):
        raise ValueError("recursion can take all of the memory")
    groups = math.prod(max(1, int(count)) for count in re.findall(r"\)\s*\{(\d+)", pattern))
    singles = max(map(int, re.findall(r"(?<!\))\{(\d+)", pattern)), default=1)
    if groups * max(1, singles) > _MAX_REPEATS:
        raise ValueError(f"more than {_MAX_REPEATS:,} repeats")

"""What the three tables of secrets have in common."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

Span = tuple[int, int]


class Rule(NamedTuple):
    hint: str  # Plain text in lower case. The pattern is tried only where this begins.
    pattern: str
    secrets: Callable[[re.Match[str]], Iterable[Span]]  # The places of the secrets in a match, if it has any.


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """On first use: most runs need few of the patterns."""
    return re.compile(pattern)

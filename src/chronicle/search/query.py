"""Parsing a query into terms. A query is plain words, never FTS5 syntax, so no text can be a syntax error."""

import re
from collections.abc import Mapping
from itertools import pairwise

from msgspec import Struct

from chronicle.errors import UsageError
from chronicle.limits import QUERY_CHARS
from chronicle.text.periods import NamedPeriod, find_periods
from chronicle.text.words import STOP_WORDS, is_unspaced, stem, terms, words

_QUOTED = re.compile(r'"([^"\n]+)"|“([^”\n]+)”')


class Phrase(Struct, frozen=True):
    text: str
    terms: tuple[str, ...]

    def occurs_in(self, text: str) -> bool:
        return f" {' '.join(self.terms)} " in f" {' '.join(terms(text))} "


class Query(Struct, frozen=True):
    text: str
    words: dict[str, str]  # Each term, with the word that was typed for it.
    pairs: tuple[tuple[str, str], ...] = ()  # Terms that were typed side by side.
    phrases: tuple[Phrase, ...] = ()
    periods: tuple[NamedPeriod, ...] = ()


def check_length(text: str) -> None:
    if len(text) > QUERY_CHARS:
        raise UsageError(
            f"The query is longer than the limit of {QUERY_CHARS:,} characters. Shorten it to the part that matters."
        )


def parse_query(text: str, corrections: Mapping[str, str] | None = None) -> Query:
    check_length(text)
    typed = _without_lone_characters(words(text))
    if corrections:
        typed = [corrections.get(word, word) for word in typed]
    subject = [None if word in STOP_WORDS else word for word in typed]
    kept = subject if any(subject) else typed
    found = {stem(word): word for word in kept if word}
    # Pairs of Chinese or Japanese characters overlap, so they are phrases already.
    pairs = (
        (stem(left), stem(right))
        for left, right in pairwise(kept)
        if left and right and not is_unspaced(left) and not is_unspaced(right)
    )
    # The quotation marks in a pasted log don't mark phrases.
    quoted = [] if "\n" in text.strip() else [plain or curly for plain, curly in _QUOTED.findall(text)]
    phrases = (Phrase(each, tuple(terms(each))) for each in dict.fromkeys(quoted))
    required = tuple(each for each in phrases if each.terms)
    return Query(text, found, tuple(dict.fromkeys(pairs)), required, tuple(find_periods(text)))


def _without_lone_characters(typed: list[str]) -> list[str]:
    """In scripts without spaces a single character means little, so drop it if it is also part of a pair."""
    paired = {character for word in typed if len(word) == 2 and is_unspaced(word) for character in word}
    return [word for word in typed if word not in paired] if paired else typed


def exact_strings(text: str) -> list[str]:
    """Split the text at spaces, keeping each quoted string together."""
    return [quoted or word for quoted, word in re.findall(r'"([^"]+)"|(\S+)', text)]

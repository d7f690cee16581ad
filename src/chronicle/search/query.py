"""Parsing a query into terms. A query is plain words, never FTS5 syntax, so no text can be a syntax error."""

import re
from collections.abc import Collection, Mapping
from itertools import pairwise

from msgspec import Struct

from chronicle.errors import UsageError
from chronicle.limits import QUERY_CHARS
from chronicle.text.periods import NamedPeriod, find_periods
from chronicle.text.words import STOP_WORDS, is_unspaced, stem, terms, words

_QUOTED = re.compile(r'"([^"\n]+)"|“([^”\n]+)”')
_IDENTIFIER = re.compile(r"[^\W_]+")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][^\W_]+")  # A capital inside a sentence.
_ASKS_WHAT_USER_SAID = re.compile(
    r"\b(?:(?:did|have|had|was) (?:i|the user)|my|the user's|(?:i|user) (?:said|asked|told|wanted|meant))\b",
    re.IGNORECASE,
)
_ASKS_FOR_PRESENT = re.compile(
    r"""\b(?:do|does|is|are)\b[^?.,]{0,60}\b(?:still|now(?!\ that))\b
    |\bnow\W*$|\b(?:nowadays|currently|these\ days|as\ things\ stand|at\ this\ point|in\ the\ end)\b
    |(?:\bis|\bare|'s)\ (?:the|our)\ (?:current|final|latest)\b
    |\bdid\b[^?.,]{0,40}\b(?:finally|settle\ on|end\ up)\b""",
    re.IGNORECASE | re.VERBOSE,
)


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
    identifiers: dict[str, tuple[str, ...]] = {}  # The term of each camelCase word, with those of its parts.

    @property
    def names(self) -> set[str]:
        """The terms of its capitalised words, which usually name its subject."""
        return {term for name in _NAME.findall(self.text) for term in terms(name)[:1]} - self.date_terms

    @property
    def date_terms(self) -> set[str]:
        """They need not occur in a hit, since a date can match by time."""
        return {term for period in self.periods for term in terms(self.text[slice(*period.span)])}

    @property
    def asks_what_user_said(self) -> bool:
        return _ASKS_WHAT_USER_SAID.search(self.text) is not None

    @property
    def asks_for_present(self) -> bool:
        return _ASKS_FOR_PRESENT.search(self.text) is not None

    def has_part(self, phrase: Collection[str]) -> bool:
        """Whether one of the terms is only a part of an identifier."""
        return any(part in phrase for parts in self.identifiers.values() for part in parts)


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
    periods = tuple(find_periods(text))
    return Query(text, found, tuple(dict.fromkeys(pairs)), required, periods, _identifiers(text, found))


def _identifiers(text: str, kept: Collection[str]) -> dict[str, tuple[str, ...]]:
    """A part that was also typed as a word of its own is left out."""
    split = [terms(word) for word in dict.fromkeys(_IDENTIFIER.findall(text)) if word.isascii()]
    wholes = {whole for whole, *_ in split}
    return {
        whole: tuple(part for part in parts if part in kept and part not in wholes)
        for whole, *parts in split
        if parts and whole in kept
    }


def _without_lone_characters(typed: list[str]) -> list[str]:
    """In scripts without spaces a single character means little, so drop it if it is also part of a pair."""
    paired = {character for word in typed if len(word) == 2 and is_unspaced(word) for character in word}
    return [word for word in typed if word not in paired] if paired else typed


def exact_strings(text: str) -> list[str]:
    """Split the text at spaces, keeping each quoted string together."""
    return [quoted or word for quoted, word in re.findall(r'"([^"]+)"|(\S+)', text)]

"""The records that every kind of search returns."""

import re
from collections.abc import Container, Iterator
from contextlib import suppress

from msgspec import Struct

from chronicle.model import ConversationInfo, NumberedMessage
from chronicle.text.words import terms

_WORD = re.compile(r"[^\W_]+[+#]*")
_HIGHLIGHT_TIMEOUT_SECONDS = 0.1


class Quote(Struct, frozen=True):
    """A short excerpt of one message."""

    message: NumberedMessage
    text: str


class Hit(Struct):
    conversation: ConversationInfo
    score: float
    match: Quote
    exchange: Quote | None = None  # The other side of the matching turn: the answer to it, or the question it answers.
    more: list[Quote] = []  # Further matches, which only grep returns.
    remark: str = ""  # A caveat, such as that a later conversation reversed this one.

    @property
    def quotes(self) -> list[Quote]:
        """All of them, in the order of the conversation."""
        quotes = [self.match, *self.more, *filter(None, [self.exchange])]
        return sorted(quotes, key=lambda quote: quote.message.position)


class Highlighter(Struct, frozen=True):
    """Finds a search's stemmed terms or regular expressions in a text."""

    terms: frozenset[str] = frozenset()
    patterns: tuple[str, ...] = ()

    def spans(self, text: str) -> list[tuple[int, int]]:
        """The start and end of each match, in order, with overlapping ones merged."""
        found = [(start, end) for start, end, _ in term_matches(text, self.terms)] if self.terms else []
        for pattern in self.patterns:
            import regex

            with suppress(TimeoutError):
                matches = regex.finditer(pattern, text, timeout=_HIGHLIGHT_TIMEOUT_SECONDS)
                found.extend(match.span() for match in matches if match[0])
        spans: list[tuple[int, int]] = []
        for start, end in sorted(found):
            if spans and start <= spans[-1][1]:
                start, end = spans[-1][0], max(end, spans.pop()[1])
            spans.append((start, end))
        return spans


class SearchResults(Struct):
    hits: list[Hit]
    notes: list[str] = []  # Reasons to doubt the hits, such as unknown words or a scan that timed out.
    highlighter: Highlighter = Highlighter()


def term_matches(text: str, wanted: Container[str]) -> Iterator[tuple[int, int, str]]:
    """The start, end and term of each word of the text that has one of the wanted terms."""
    for word in _WORD.finditer(text):
        for term in terms(word[0]):
            if term in wanted:
                # A run of Chinese or Japanese is one word here, but only some of its characters matched.
                inside = word[0].find(term) if term > "\u3040" else -1
                start = word.start() + max(inside, 0)
                yield start, start + len(term) if inside >= 0 else word.end(), term

"""What a to-do is about, and whether other words are about the same thing."""

import math
import re
from collections.abc import Collection, Iterator

from chronicle.archive.bm25 import TermStats
from chronicle.archive.reading import Archive
from chronicle.progress.work import Exchange
from chronicle.text.english import key_terms, without_verbs
from chronicle.text.statements import Statement
from chronicle.text.words import words

_IDENTIFIER = re.compile(r"`(\w*(?:[a-z][A-Z]|[a-z]_[a-z])\w*)(?:\(\))?`|\b(\w*[a-z][A-Z]\w+)\b")
_FILE_NAME = re.compile(r"(?<![\w./-])(?:[\w.-]+/)*[\w-]{2,}\.[a-z]{1,5}\b")
_ACCENTED = re.compile("[\u00e0-\u024f]")  # Terms lose their accents.
# These say that something is put off or at fault, which no report of the fix would repeat.
_NOT_THE_SUBJECT = key_terms(
    "future task deferred postponed separately pre-existing issue scope worth pr bug lose broken missing incorrect"
)


class TodoSubject:
    """The things that a to-do names. A rare word counts for more than one that the project uses every day."""

    def __init__(self, archive: Archive, text: str) -> None:
        self.identifiers = {quoted or bare for quoted, bare in _IDENTIFIER.findall(text)}
        self.words = frozenset(words(text))
        stats = TermStats(archive, without_verbs(key_terms(text) - _NOT_THE_SUBJECT))
        self.weights = {term: math.log(2 + stats.total / (count + 1)) for term, count in stats.counts.items()}
        # A word starts as its stem does. Terms in other scripts are normalised further, so any text may have them.
        self._starts = [(term, term[: max(3, len(term) - 1)] if term.isascii() else "") for term in self.weights]

    def is_in(self, said: Collection[str], share: float) -> bool:
        """Whether the terms make up that share of it."""
        named = [weight for term, weight in self.weights.items() if term in said]
        enough = max(1, share * min(4, len(self.weights)))  # One rare word is not enough.
        return len(named) >= enough and sum(named) >= share * sum(self.weights.values())

    def is_in_text(self, text: str, share: float) -> bool:
        return self._may_be_in(text, share) and self.is_in(key_terms(text), share)

    def statements_in(self, exchange: Exchange, share: float) -> Iterator[Statement]:
        """What was said about it in the exchange."""
        for message in exchange.dialogue:
            if self._may_be_in(message.text, share):
                yield from (each for each in exchange.work.statements(message) if self.is_in_text(each.text, share))

    def _may_be_in(self, text: str, share: float) -> bool:
        """Nearly every text fails this test, which is far quicker than splitting it into terms."""
        lowered = text.lower()
        if not lowered.isascii() and _ACCENTED.search(lowered):
            return True
        return self.is_in([term for term, start in self._starts if start in lowered], share)


def file_names(text: str) -> set[str]:
    """The words that look like files, such as `cart.py` and `src/cart.py`."""
    return set(_FILE_NAME.findall(text))

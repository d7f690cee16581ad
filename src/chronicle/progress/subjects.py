"""What a to-do is about, and whether other words are about the same thing."""

import math
import re
from collections.abc import Collection

from chronicle.archive.bm25 import TermStats
from chronicle.archive.reading import Archive
from chronicle.progress.work import Exchange, plain
from chronicle.text.english import key_terms, without_verbs
from chronicle.text.statements import Statement
from chronicle.text.words import words

NEAR_SHARE = 0.5  # The least share of a subject that counts as naming it.

_IDENTIFIER = re.compile(r"`(\w*(?:[a-z][A-Z]|[a-z]_[a-z])\w*)(?:\(\))?`|\b(\w*[a-z][A-Z]\w+)\b")
_FILE_NAME = re.compile(r"(?<![\w./-])(?:[\w.-]+/)*[\w-]{2,}\.[a-z]{1,5}\b")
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
        self._starts = self._needed_starts()

    def is_in(self, said: Collection[str], share: float) -> bool:
        """Whether the terms make up that share of it."""
        named = [weight for term, weight in self.weights.items() if term in said]
        enough = max(1, share * min(4, len(self.weights)))  # One rare word is not enough.
        return len(named) >= enough and sum(named) >= share * sum(self.weights.values())

    def is_in_text(self, text: str, share: float) -> bool:
        return self._may_be_in(plain(text)) and self.is_in(key_terms(text), share)

    def statements_in(self, exchange: Exchange) -> list[Statement]:
        """What was said in the exchange that names at least the near share of it."""
        if not self._may_be_in(exchange.plain_dialogue):
            return []
        messages = (each for each in exchange.dialogue if self._may_be_in(plain(each.text)))
        said = (each for message in messages for each in exchange.work.statements(message))
        return [each for each in said if self.is_in_text(each.text, NEAR_SHARE)]

    def _may_be_in(self, plain_text: str) -> bool:
        """Most texts fail this test, which is far quicker than splitting them into terms."""
        return any(map(plain_text.__contains__, self._starts))

    def _needed_starts(self) -> list[str]:
        """How its rarest words start. Without any of them, the others fall short of the near share."""
        starts, total = [], sum(self.weights.values())
        rest = total
        for term in sorted(self.weights, key=lambda term: -self.weights[term]):
            if rest >= NEAR_SHARE * total:
                # A stem's last letter may not be the word's, and other scripts are normalised further.
                starts.append((term[:-1] if term.endswith(("i", "e")) else term) if term.isascii() else "")
                rest -= self.weights[term]
        return starts


def file_names(text: str) -> set[str]:
    """The words that look like files, such as `cart.py` and `src/cart.py`."""
    return set(_FILE_NAME.findall(text))

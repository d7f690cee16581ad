"""Telling a passage that answers a query from one that merely shares some of its words."""

from collections.abc import Collection, Mapping

from chronicle.archive.bm25 import TermStats
from chronicle.search.query import Query
from chronicle.search.ranking import rarity, term_weights
from chronicle.text.english import GENERAL_TERMS
from chronicle.text.words import stem

# Words of the question rather than of its subject. An answer needn't have them.
_ASKING_WORDS = "ask choose chose choice conversation decide decision discuss mention pick said say talk tell told vs"
ASKING_TERMS = frozenset(map(stem, _ASKING_WORDS.split()))

_GENERAL_WORD_WEIGHT = 0.3
_ASSUMED_PASSAGES = 100  # Added to the archive's, since in a small one the subject itself may be in most passages.
ENOUGH_COVERAGE = 0.75
_ENOUGH_STRENGTH = 2.6
_ENOUGH_STRENGTH_WITHOUT_A_NAME = 4.2


def subject_weights(query: Query, stats: TermStats) -> dict[str, float]:
    """How much of the query's subject each term is. Words such as "fix" and "work" count for little."""
    ignored = query.date_terms | ASKING_TERMS
    return {
        term: weight * (_GENERAL_WORD_WEIGHT if term in GENERAL_TERMS else 1)
        for term, weight in term_weights(query, stats.counts, stats.total + _ASSUMED_PASSAGES).items()
        if term not in ignored
    }


def coverage(subject: Mapping[str, float], found: Collection[str]) -> float:
    """The share of the subject that these terms make up."""
    total = sum(subject.values())
    return sum(weight for term, weight in subject.items() if term in found) / total if total else 1


def is_weak(query: Query, stats: TermStats, score: float, found: Collection[str], missing: Collection[str]) -> bool:
    """Whether the best passage has neither most of the query, nor more of it than chance would give.

    `found` is its terms, and `missing` the query's terms that its whole conversation lacks.
    """
    # Chance matches score higher in a larger archive, as the weight of a word that occurs once does.
    strength = score / rarity(1, stats.total)
    if query.names.intersection(missing):
        return strength < _ENOUGH_STRENGTH_WITHOUT_A_NAME
    return strength < _ENOUGH_STRENGTH and coverage(subject_weights(query, stats), found) < ENOUGH_COVERAGE

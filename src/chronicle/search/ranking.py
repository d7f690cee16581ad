"""BM25 over the archive's passages."""

import math
from collections.abc import Iterable, Mapping

from msgspec import Struct

from chronicle.archive.database import Database
from chronicle.archive.passages import PassageKind
from chronicle.search.query import Phrase, Query, match_phrase
from chronicle.search.scope import Scope

BEST_PASSAGES = 200

_MOST_TERMS = 32
_SCORED_PASSAGES = 3000  # Scoring is what takes the time, and common words add little but rows.
_COLUMN_WEIGHTS = "1.0, 1.25, 0.5"  # The assistant's words, the user's, and all others.
_COLUMNS = {"assistant": "assistant", "user": "user", "tool": "other"}
_KIND_WEIGHTS = {PassageKind.DIALOGUE: 1.0, PassageKind.TITLE: 0.8, PassageKind.SUMMARY: 0.7}
_OTHER_KINDS_WEIGHT = 0.5


class Passage(Struct):
    score: float
    conversation: int
    block: int
    kind: PassageKind | None  # None for a message of bulk output.
    first: int
    last: int
    start: int
    stop: int
    time: float | None


class Rarity:
    """How many passages hold each of a query's terms."""

    def __init__(self, db: Database, terms: Iterable[str]) -> None:
        (self.total,) = db.execute("SELECT ifnull(max(id), 0) FROM passages").fetchone()
        query = "SELECT ifnull(max(doc), 0) FROM passage_terms WHERE term = ?"
        self.counts: dict[str, int] = {term: db.execute(query, (term,)).fetchone()[0] for term in terms}

    def weight(self, term: str) -> float:
        """The index's own inverse document frequency, so that scores made with it compare."""
        count = self.counts[term] or 1
        return max(1e-6, math.log(max(0.5, self.total - count + 0.5) / (count + 0.5)))

    def weights(self) -> dict[str, float]:
        """For choosing a sentence, where every term should count for something."""
        return {term: self.weight(term) + 0.1 for term in self.counts}

    def rarest(self) -> list[str]:
        return sorted((term for term, count in self.counts.items() if count), key=self.counts.__getitem__)[:_MOST_TERMS]


def best_passages(scope: Scope, query: Query, phrases: Iterable[Phrase], rarity: Rarity, wanted: int) -> list[Passage]:
    """The best passages, enough for `wanted` conversations."""
    known, phrases = rarity.rarest(), list(phrases)
    rare = _within_budget(known, rarity.counts)
    limit = max(BEST_PASSAGES, 10 * wanted)
    found = matching(scope, _expression(query, rare, phrases), limit)
    if len(rare) < len(known) and len({each.conversation for each in found}) < wanted:
        found = matching(scope, _expression(query, known, phrases), limit)
    return found


def _within_budget(terms: list[str], counts: Mapping[str, int]) -> list[str]:
    kept, rows = terms[:2], sum(counts[term] for term in terms[:2])
    for term in terms[2:]:
        rows += counts[term]
        if rows > _SCORED_PASSAGES:
            break
        kept.append(term)
    return kept


def _expression(query: Query, terms: list[str], phrases: list[Phrase]) -> str:
    pairs = [pair for pair in query.pairs if pair[0] in terms and pair[1] in terms]
    parts = [*((term,) for term in terms), *pairs, *(phrase.terms for phrase in phrases)]
    return " OR ".join(match_phrase(*part) for part in dict.fromkeys(parts))


def _from(scope: Scope, expression: str) -> tuple[str, tuple[object, ...]]:
    if scope.filters.role:
        expression = f"{_COLUMNS[scope.filters.role]} : ({expression})"
    tables = "passage_index CROSS JOIN passages p ON p.id = passage_index.rowid"
    return f"FROM {tables} WHERE passage_index MATCH ? AND {scope.passages.sql}", (expression, *scope.passages.values)


def matching(scope: Scope, expression: str, limit: int, scored: bool = True) -> list[Passage]:
    """The best passages that match an expression of the index; or, unscored, any."""
    if not expression:
        return []
    source, values = _from(scope, expression)
    score, order = (f"-bm25(passage_index, {_COLUMN_WEIGHTS})", "ORDER BY 1 DESC") if scored else ("0", "")
    query = f"SELECT {score}, conversation, block, kind, first, last, start, stop, time {source} {order} LIMIT ?"
    return [
        Passage(score * _KIND_WEIGHTS.get(kind, _OTHER_KINDS_WEIGHT), conversation, block, PassageKind(kind), *span)
        for score, conversation, block, kind, *span in scope.archive.db.execute(query, (*values, limit))
    ]


def conversations_matching(scope: Scope, expression: str) -> set[int]:
    source, values = _from(scope, expression)
    return {row for (row,) in scope.archive.db.execute(f"SELECT DISTINCT p.conversation {source}", values)}

"""BM25 over the archive's passages."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from chronicle.archive.database import Database
from chronicle.archive.filters import one_of
from chronicle.archive.passages import PassageKind
from chronicle.search.query import Phrase, Query, match_phrase
from chronicle.search.results import SearchScope

BEST_PASSAGES = 200

_MOST_TERMS = 32
_SCORED_PASSAGES = 3000  # Scoring is what takes the time, and common words add little but rows.
_MOST_SCORED = 20_000  # However common the words.
_COLUMN_WEIGHTS = "0.8, 1.4, 0.4"  # The assistant's words, the user's, and all others.
_COLUMNS = {"assistant": "assistant", "user": "user", "tool": "other"}
_KIND_WEIGHTS = {PassageKind.DIALOGUE: 1.0, PassageKind.TITLE: 0.8, PassageKind.SUMMARY: 0.7}
_OTHER_KINDS_WEIGHT = 0.5
_FIELDS = "p.id, conversation, block, kind, first, last, start, stop, time"
_KINDS = list(PassageKind)


class Passage(Struct):
    score: float
    id: int  # 0 for a message of bulk output...
    conversation: int
    block: int
    kind: PassageKind | None  # ...which has no kind either.
    first: int
    last: int
    start: int
    stop: int
    time: float | None


class TermStats:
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

    def affordable(self) -> list[str]:
        """The rarest terms, as many as can be scored quickly."""
        return _within_budget(self.rarest(), self.counts)


def best_passages(
    scope: SearchScope, query: Query, phrases: Iterable[Phrase], rarity: TermStats, wanted: int
) -> list[Passage]:
    """The best passages, enough for `wanted` conversations."""
    known, rare, phrases = rarity.rarest(), rarity.affordable(), list(phrases)
    limit = max(BEST_PASSAGES, 10 * wanted)

    def best(terms: list[str]) -> list[Passage]:
        expression = _expression(query, terms, phrases)
        if terms and sum(rarity.counts[term] for term in terms) <= _MOST_SCORED:
            return _best(scope, expression, limit)
        return _best_of_too_many(scope, expression, terms, limit)

    found = best(rare)
    return best(known) if len(rare) < len(known) and _conversations(found) < wanted else found


def _conversations(passages: Iterable[Passage]) -> int:
    return len({each.conversation for each in passages})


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


def _from(scope: SearchScope, expression: str, joined: bool = True) -> tuple[str, tuple[object, ...]]:
    if scope.filters.role:
        expression = f"{_COLUMNS[scope.filters.role]} : ({expression})"
    if not joined and not scope.passages:
        return "FROM passage_index WHERE passage_index MATCH ?", (expression,)
    tables = "passage_index CROSS JOIN passages p ON p.id = passage_index.rowid"
    return f"FROM {tables} WHERE passage_index MATCH ? AND {scope.passages.sql}", (expression, *scope.passages.values)


def _best(scope: SearchScope, expression: str, limit: int, window: str = "") -> list[Passage]:
    source, values = _from(scope, expression, joined=False)
    scored = f"SELECT -bm25(passage_index, {_COLUMN_WEIGHTS}) AS score, passage_index.rowid AS id {source} {window}"
    best = f"SELECT * FROM ({scored}) ORDER BY score DESC LIMIT ?"
    query = f"SELECT score, {_FIELDS} FROM ({best}) best CROSS JOIN passages p ON p.id = best.id"
    return _passages(scope.archive.db.execute(query, (*values, limit)))


def _best_of_too_many(scope: SearchScope, expression: str, terms: list[str], limit: int) -> list[Passage]:
    """Score a bounded number of rows, but never pass over a rarer term's passages for a commoner one's.

    The rows come from both ends of the index, where the newest history lies: a first sync starts with it,
    and later ones add to the end.
    """
    found: dict[int, Passage] = {}
    required = [" AND ".join(map(match_phrase, terms[:count])) for count in (2, 1) if len(terms) > 1]
    # Terms that an expression repeats count twice, which favours the narrower ones' passages.
    for narrowed in (*(f"{each} AND ({expression})" for each in required), expression) if expression else ():
        for end in ("ASC", "DESC"):
            window = f"ORDER BY passage_index.rowid {end} LIMIT {_MOST_SCORED // 2}"
            found = {each.id: each for each in _best(scope, narrowed, limit, window)} | found
        if len(found) >= limit:
            break
    return list(found.values())


def matching(scope: SearchScope, expression: str, limit: int) -> list[Passage]:
    """Any passages that match an expression of the index, unscored."""
    source, values = _from(scope, expression)
    return _passages(scope.archive.db.execute(f"SELECT 0, {_FIELDS} {source} LIMIT ?", (*values, limit)))


def passages_among(scope: SearchScope, ids: Iterable[int]) -> list[Passage]:
    """Those of them that are in scope, unscored."""
    where = one_of("p.id", ids) & scope.passages
    return _passages(scope.archive.db.execute(f"SELECT 0, {_FIELDS} FROM passages p WHERE {where.sql}", where.values))


def _passages(rows: Iterable[Any]) -> list[Passage]:
    return [
        Passage(score * _KIND_WEIGHTS.get(kind, _OTHER_KINDS_WEIGHT), number, conversation, block, _KINDS[kind], *span)
        for score, number, conversation, block, kind, *span in rows
    ]


def conversations_matching(scope: SearchScope, expression: str) -> set[int]:
    source, values = _from(scope, expression)
    return {row for (row,) in scope.archive.db.execute(f"SELECT DISTINCT p.conversation {source}", values)}


def holders(db: Database, terms: Sequence[str], passages: Sequence[Passage]) -> dict[str, set[int]]:
    """For each term, the conversations of those of the passages that hold it."""
    owners = {each.id: each.conversation for each in passages}
    # The plus has SQLite walk the term's list once, instead of seeking it anew for each passage.
    query = "SELECT rowid FROM passage_index WHERE passage_index MATCH ? AND +rowid IN (SELECT value FROM json_each(?))"
    ids = json.dumps(list(owners))
    return {term: {owners[found] for (found,) in db.execute(query, (match_phrase(term), ids))} for term in terms}

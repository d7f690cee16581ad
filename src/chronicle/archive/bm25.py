"""Queries on the BM25 index of passages, and on the word index of tool output. Both are FTS5 tables.

A match expression is FTS5 query syntax. Build it from `match_phrase` and `match_all`, never from raw input.
"""

import json
import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from msgspec import Struct

from chronicle.archive.conditions import Condition, condition, one_of
from chronicle.archive.passages import PassageKind
from chronicle.archive.reading import Archive
from chronicle.archive.scope import SearchScope

BlockRef = tuple[int, int]
"""A conversation's row number, and the id of one of its blocks."""

_COLUMN_WEIGHTS = "0.8, 1.4, 0.4"  # The assistant's words, the user's, and all others.
_ROLE_COLUMNS = {"assistant": "assistant", "user": "user", "tool": "other"}
_KIND_WEIGHTS = {PassageKind.DIALOGUE: 1.0, PassageKind.TITLE: 0.8, PassageKind.SUMMARY: 0.7}
_OTHER_KINDS_WEIGHT = 0.5
_KINDS = list(PassageKind)
_FIELDS = "p.id, p.conversation, p.block, p.kind, p.first, p.last, p.start, p.stop, p.time"
_PASSAGES = "passage_index CROSS JOIN passages p ON p.id = passage_index.rowid"
_PASSAGES_AND_CONVERSATIONS = f"{_PASSAGES} CROSS JOIN conversations c ON c.row = p.conversation"


class Passage(Struct):
    """The text from character `start` of the message at position `first` to character `stop` of the one at `last`."""

    score: float
    id: int  # 0 for a match in tool output, which is not split into passages.
    conversation: int
    block: int
    kind: PassageKind | None  # None for a match in tool output.
    first: int
    last: int
    start: int
    stop: int
    time: float | None


class TermStats:
    """How many passages contain each of a query's terms."""

    def __init__(self, archive: Archive, terms: Iterable[str]) -> None:
        self.total = archive.passage_count
        query = "SELECT ifnull(max(doc), 0) FROM passage_terms WHERE term = ?"
        self.counts: dict[str, int] = {term: archive._db.execute(query, (term,)).fetchone()[0] for term in terms}

    def idf(self, term: str) -> float:
        """Inverse document frequency by FTS5's formula, so that scores made with it compare with the index's."""
        count = self.counts[term] or 1
        return max(1e-6, math.log(max(0.5, self.total - count + 0.5) / (count + 0.5)))


def match_phrase(*terms: str) -> str:
    """Matches the terms side by side. Terms are letters and digits only, so they can't close the quotes."""
    return '"' + " ".join(terms) + '"'


def match_all(terms: Iterable[str]) -> str:
    return " AND ".join(map(match_phrase, terms))


def top_passages(
    scope: SearchScope, expression: str, limit: int, window: tuple[Literal["ASC", "DESC"], int] | None = None
) -> list[Passage]:
    """The matches with the highest BM25 scores. With `window`, only that many from one end of the index are scored."""
    source, values = _match_clause(scope, expression, join=False)
    bounded = f"ORDER BY passage_index.rowid {window[0]} LIMIT {window[1]}" if window else ""
    scored = f"SELECT -bm25(passage_index, {_COLUMN_WEIGHTS}) AS score, passage_index.rowid AS id {source} {bounded}"
    best = f"SELECT * FROM ({scored}) ORDER BY score DESC LIMIT ?"
    query = f"SELECT score, {_FIELDS} FROM ({best}) best CROSS JOIN passages p ON p.id = best.id"
    return _passages(scope.archive._db.execute(query, (*values, limit)))


def matching_passages(scope: SearchScope, expression: str, limit: int) -> list[Passage]:
    """Any matches, unscored."""
    source, values = _match_clause(scope, expression)
    return _passages(scope.archive._db.execute(f"SELECT 0, {_FIELDS} {source} LIMIT ?", (*values, limit)))


def passages_by_id(scope: SearchScope, ids: Iterable[int]) -> list[Passage]:
    """Those that are in scope, unscored."""
    where = one_of("p.id", ids) & scope.passages
    return _passages(scope.archive._db.execute(f"SELECT 0, {_FIELDS} FROM passages p WHERE {where.sql}", where.values))


def latest_dialogue(
    archive: Archive, expression: str, within: Condition, after: float | None, limit: int
) -> list[Passage]:
    """Matching dialogue passages from after a time, newest first and unscored."""
    where = archive.where() & within
    where &= condition("p.kind = ? AND ifnull(p.time > ?, 1)", PassageKind.DIALOGUE.value, after)
    query = f"""SELECT 0, {_FIELDS} FROM {_PASSAGES_AND_CONVERSATIONS}
                WHERE passage_index MATCH ? AND {where.sql} ORDER BY p.time DESC LIMIT ?"""
    return _passages(archive._db.execute(query, (expression, *where.values, limit)))


def matching_conversations(scope: SearchScope, expression: str) -> set[int]:
    source, values = _match_clause(scope, expression)
    return {row for (row,) in scope.archive._db.execute(f"SELECT DISTINCT p.conversation {source}", values)}


def conversations_by_term(archive: Archive, terms: Iterable[str], passages: Sequence[Passage]) -> dict[str, set[int]]:
    """For each term, the conversations in which one of these passages contains it."""
    owners = {passage.id: passage.conversation for passage in passages}
    # The unary plus makes SQLite walk the term's posting list once, instead of seeking in it for each passage.
    query = "SELECT rowid FROM passage_index WHERE passage_index MATCH ? AND +rowid IN (SELECT value FROM json_each(?))"
    ids = json.dumps(list(owners))
    return {
        term: {owners[found] for (found,) in archive._db.execute(query, (match_phrase(term), ids))} for term in terms
    }


def count_matches(archive: Archive, expression: str, limit: int) -> int:
    """The number of matching passages in the whole index, counting no further than `limit`."""
    query = "SELECT count(*) FROM (SELECT 1 FROM passage_index WHERE passage_index MATCH ? LIMIT ?)"
    return int(archive._db.execute(query, (expression, limit)).fetchone()[0])


def matching_blocks(scope: SearchScope, expression: str, kinds: Iterable[PassageKind], limit: int) -> list[BlockRef]:
    """The blocks that have a matching passage of one of these kinds, newest conversation first."""
    where = scope.conversations & one_of("p.kind", (kind.value for kind in kinds))
    query = f"""SELECT p.conversation, p.block FROM {_PASSAGES_AND_CONVERSATIONS}
                WHERE passage_index MATCH ? AND {where.sql}
                GROUP BY p.block ORDER BY c.ended DESC, p.block DESC LIMIT ?"""
    return scope.archive._db.execute(query, (expression, *where.values, limit)).fetchall()


def tool_output_blocks(
    scope: SearchScope, words: Iterable[str], limit: int = -1, prefix: bool = False
) -> list[BlockRef]:
    """The blocks whose tool output, tool calls or thinking contain every word, newest conversation first.

    With `prefix`, the last word may be the start of a longer one.
    """
    expression = match_all(words) + "*" * prefix
    query = f"""
        SELECT b.conversation, b.id FROM bulk_index CROSS JOIN blocks b ON b.id = bulk_index.rowid
        CROSS JOIN conversations c ON c.row = b.conversation
        WHERE bulk_index MATCH ? AND {scope.conversations.sql} ORDER BY c.ended DESC, b.id DESC LIMIT ?"""
    return scope.archive._db.execute(query, (expression, *scope.conversations.values, limit)).fetchall()


def indexed_terms(archive: Archive, terms: Iterable[str], *, in_tool_output: bool = False) -> list[str]:
    """Those that occur anywhere in the index. It ignores privacy, so check a term in scope before showing it."""
    index = "bulk_index" if in_tool_output else "passage_index"
    query = f"""SELECT value FROM json_each(?)
                WHERE EXISTS (SELECT 1 FROM {index} WHERE {index} MATCH '"' || value || '"')"""
    return [term for (term,) in archive._db.execute(query, (json.dumps(sorted(terms)),))]


def terms_starting_with(archive: Archive, prefix: str, limit: int) -> list[str]:
    """The commonest longer terms. It ignores privacy, so check a term in scope before showing it."""
    query = "SELECT term FROM passage_terms WHERE term > ? AND term < ? ORDER BY doc DESC LIMIT ?"
    return [term for (term,) in archive._db.execute(query, (prefix, f"{prefix}\U0010ffff", limit))]


def _match_clause(scope: SearchScope, expression: str, join: bool = True) -> tuple[str, tuple[object, ...]]:
    """The FROM and WHERE clauses, and their values. Without `join`, it joins `passages p` only if it has to."""
    if scope.filters.role:
        expression = f"{_ROLE_COLUMNS[scope.filters.role]} : ({expression})"
    if not join and not scope.passages:
        return "FROM passage_index WHERE passage_index MATCH ?", (expression,)
    clause = f"FROM {_PASSAGES} WHERE passage_index MATCH ? AND {scope.passages.sql}"
    return clause, (expression, *scope.passages.values)


def _passages(rows: Iterable[Any]) -> list[Passage]:
    return [
        Passage(score * _KIND_WEIGHTS.get(kind, _OTHER_KINDS_WEIGHT), number, conversation, block, _KINDS[kind], *span)
        for score, number, conversation, block, kind, *span in rows
    ]

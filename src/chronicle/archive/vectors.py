"""The optional embeddings: one row for each block, deleted along with the block.

`model` identifies the model and options that made a row. A row made by any other counts as missing.
"""

import json
from collections.abc import Iterable, Iterator

from chronicle.archive.database import Database, transaction
from chronicle.archive.index import require_writable
from chronicle.archive.passages import PassageKind
from chronicle.archive.reading import Archive
from chronicle.archive.scope import SearchScope


def missing(db: Database, model: str, limit: int = -1) -> list[int]:
    """The blocks that are still to be embedded, newest conversation first."""
    query = """
        SELECT b.id FROM conversations c CROSS JOIN blocks b ON b.conversation = c.row
        WHERE b.id NOT IN (SELECT block FROM vectors WHERE model = ?) ORDER BY c.ended DESC, b.position DESC LIMIT ?"""
    return [block for (block,) in db.execute(query, (model, limit))]


def any_missing(archive: Archive, model: str) -> bool:
    return bool(missing(archive._db, model, 1))


def dialogue_spans(archive: Archive, block: int) -> list[tuple[int, int, int, int, int]]:
    """For each dialogue passage: its index among the block's passages, then its `first`, `last`, `start` and `stop`."""
    query = """SELECT p.id - b.first_passage, first, last, start, stop FROM blocks b CROSS JOIN passages p
               ON p.id >= b.first_passage AND p.id < b.first_passage + b.passage_count WHERE b.id = ? AND kind = ?"""
    return archive._db.execute(query, (block, PassageKind.DIALOGUE.value)).fetchall()


def first_passage_ids(scope: SearchScope) -> dict[int, int]:
    """For each block in scope, the id of its first passage."""
    where = scope.rows("conversation")
    return dict(scope.archive._db.execute(f"SELECT id, first_passage FROM blocks WHERE {where.sql}", where.values))


def exists(db: Database, block: int, model: str) -> bool:
    return db.execute("SELECT 1 FROM vectors WHERE block = ? AND model = ?", (block, model)).fetchone() is not None


def save(db: Database, block: int, model: str, data: bytes) -> None:
    """Nothing is saved for a block that was deleted meanwhile."""
    with transaction(db):
        require_writable(db)  # Vectors refer to passages by their order in the index.
        db.execute("INSERT OR REPLACE INTO vectors SELECT id, ?, ? FROM blocks WHERE id = ?", (model, data, block))


def load(db: Database, model: str, blocks: Iterable[int]) -> Iterator[tuple[int, bytes]]:
    query = "SELECT block, data FROM vectors WHERE model = ? AND block IN (SELECT value FROM json_each(?))"
    return db.execute(query, (model, json.dumps(list(blocks))))


def clear(db: Database) -> None:
    with transaction(db):
        db.execute("DELETE FROM vectors")

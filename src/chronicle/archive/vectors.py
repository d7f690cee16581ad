"""The optional embeddings: one row for each block, which goes when its block goes.

`model` names what made a row. A row that something else made counts as missing.
"""

import json
from collections.abc import Iterable, Iterator

from chronicle.archive.database import Database, transaction


def missing(db: Database, model: str, limit: int = -1) -> list[int]:
    """The blocks that are still to be embedded, newest conversation first."""
    query = """
        SELECT b.id FROM conversations c CROSS JOIN blocks b ON b.conversation = c.row
        WHERE b.id NOT IN (SELECT block FROM vectors WHERE model = ?) ORDER BY c.ended DESC, b.position DESC LIMIT ?"""
    return [block for (block,) in db.execute(query, (model, limit))]


def exists(db: Database, block: int, model: str) -> bool:
    return db.execute("SELECT 1 FROM vectors WHERE block = ? AND model = ?", (block, model)).fetchone() is not None


def save(db: Database, block: int, model: str, data: bytes) -> None:
    """Nothing is saved for a block that was deleted meanwhile."""
    with transaction(db):
        db.execute("INSERT OR REPLACE INTO vectors SELECT id, ?, ? FROM blocks WHERE id = ?", (model, data, block))


def load(db: Database, model: str, blocks: Iterable[int]) -> Iterator[tuple[int, bytes]]:
    query = "SELECT block, data FROM vectors WHERE model = ? AND block IN (SELECT value FROM json_each(?))"
    return db.execute(query, (model, json.dumps(list(blocks))))


def clear(db: Database) -> None:
    with transaction(db):
        db.execute("DELETE FROM vectors")

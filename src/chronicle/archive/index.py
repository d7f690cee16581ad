"""Putting blocks into the tables and full-text indexes, and taking them out."""

import re
from collections.abc import Iterator, Sequence

from chronicle.archive import fixes, passages
from chronicle.archive.blocks import Block, BlockStart, PackedBlock, unpack
from chronicle.archive.database import Database, get_meta, set_meta, transaction
from chronicle.archive.passages import BlockTerms, terms_of
from chronicle.errors import UnwritableError

_REBUILD_BATCH = 50


def read_block(db: Database, block: int, tool_output: bool = True) -> Block:
    query = f"SELECT position, turn, step, talk, {'bulk' if tool_output else 'NULL'} FROM blocks WHERE id = ?"
    position, turn, step, *halves = db.execute(query, (block,)).fetchone()
    return unpack(BlockStart(position, turn, step), *halves)


def block_hashes_by_id(db: Database, conversation: int) -> dict[int, str]:
    """The conversation's blocks by id, in order."""
    query = "SELECT id, digest FROM blocks WHERE conversation = ? ORDER BY position"
    return dict(db.execute(query, (conversation,)))


def add_blocks(db: Database, blocks: Sequence[tuple[int, PackedBlock, BlockTerms]]) -> None:
    """Store and index blocks, each given with its conversation's row."""
    require_writable(db)
    upgrade(db)
    passage = _next_passage(db)
    added = []
    for conversation, packed, terms in blocks:
        start = packed.start
        fields = (start.position, start.turn, start.step, packed.content_hash, passage, len(terms.spans))
        cursor = db.execute(
            "INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (conversation, *fields, packed.main_text, packed.tool_output),
        )
        added.append((conversation, cursor.lastrowid or 0, passage, terms))
        passage += len(terms.spans)
    _index(db, added)


def remove_blocks(db: Database, blocks: Sequence[int]) -> None:
    require_writable(db)
    upgrade(db)
    for block in sorted(blocks):
        query = "SELECT first_passage, passage_count, conversation, turn FROM blocks WHERE id = ?"
        first, count, conversation, turn = db.execute(query, (block,)).fetchone()
        fixes.invalidate(db, conversation, turn)
        # A contentless FTS5 table can delete a row only when given the row's original terms.
        terms = terms_of(read_block(db, block))
        db.executemany(
            "INSERT INTO passage_index (passage_index, rowid, assistant, user, other) VALUES ('delete', ?, ?, ?, ?)",
            _numbered(first, terms),
        )
        db.execute(
            "INSERT INTO bulk_index (bulk_index, rowid, words) VALUES ('delete', ?, ?)", (block, terms.tool_words)
        )
        db.execute("DELETE FROM passages WHERE id >= ? AND id < ?", (first, first + count))
        db.execute("DELETE FROM reached WHERE block = ?", (block,))
        db.execute("DELETE FROM vectors WHERE block = ?", (block,))
        db.execute("DELETE FROM blocks WHERE id = ?", (block,))


def upgrade(db: Database) -> None:
    """Rebuild an index that an older release made. A newer release's index is read as it is."""
    if get_meta(db, "index_version") != passages.VERSION and not _is_newer(db):
        rebuild(db)


def require_writable(db: Database) -> None:
    """Refuse to change a newer release's index: we would tokenize differently, and so could not delete its terms."""
    if _is_newer(db):
        raise UnwritableError(
            "A newer Chronicle has indexed this archive, so this one can read it but not change it. Upgrade Chronicle."
        )


def _is_newer(db: Database) -> bool:
    def numbers(version: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", version)]

    # Each part of the version only increases between releases, so comparing the lists is enough.
    return numbers(str(get_meta(db, "index_version"))) > numbers(passages.VERSION)


def rebuild(db: Database) -> None:
    """Build the index again from the stored messages."""
    with transaction(db):
        require_writable(db)
        db.execute("INSERT INTO passage_index (passage_index) VALUES ('delete-all')")
        db.execute("INSERT INTO bulk_index (bulk_index) VALUES ('delete-all')")
        db.execute("DELETE FROM passages")
        blocks = db.execute("SELECT conversation, id FROM blocks ORDER BY id").fetchall()
        for start in range(0, len(blocks), _REBUILD_BATCH):
            passage, batch = _next_passage(db), []
            for conversation, block in blocks[start : start + _REBUILD_BATCH]:
                terms = terms_of(read_block(db, block))
                update = "UPDATE blocks SET first_passage = ?, passage_count = ? WHERE id = ?"
                db.execute(update, (passage, len(terms.spans), block))
                batch.append((conversation, block, passage, terms))
                passage += len(terms.spans)
            _index(db, batch)
        set_meta(db, "index_version", passages.VERSION)


def _next_passage(db: Database) -> int:
    """The next passage id. Ids are never reused, so a stale term can't point to another passage."""
    return int(db.execute("SELECT ifnull(max(seq), 0) + 1 FROM sqlite_sequence WHERE name = 'passages'").fetchone()[0])


def _index(db: Database, blocks: Sequence[tuple[int, int, int, BlockTerms]]) -> None:
    db.executemany(
        "INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            (passage, conversation, block, *span)
            for conversation, block, first, terms in blocks
            for passage, span in enumerate(terms.spans, first)
        ),
    )
    # FTS5 writes a new segment whenever other statements come between its own, so keep these together.
    db.executemany(
        "INSERT INTO passage_index (rowid, assistant, user, other) VALUES (?, ?, ?, ?)",
        (row for _, _, first, terms in blocks for row in _numbered(first, terms)),
    )
    db.executemany(
        "INSERT INTO bulk_index (rowid, words) VALUES (?, ?)",
        ((block, terms.tool_words) for _, block, _, terms in blocks),
    )


def _numbered(first: int, terms: BlockTerms) -> Iterator[tuple[int, bytes, bytes, bytes]]:
    return ((passage, *columns) for passage, columns in enumerate(terms.columns, first))

"""Deleting for good. A tombstone holds an id and a time, no text, and stops every later reading."""

import time
from collections.abc import Collection, Iterable, Mapping

from chronicle.archive import index, sync_state
from chronicle.archive.database import Database, transaction
from chronicle.archive.merge import without
from chronicle.archive.write import load, overwrite

Tombstone = tuple[str, str, float]
"""A conversation's id, a key (empty for all of it) and a time."""

_TWINS = "SELECT name FROM names WHERE conversation = ? AND length(name) = 12 AND name NOT GLOB '*[^0-9a-f]*'"
# A repository's folder stays while its project has conversations: it may be what makes them private.
_FORGET_FOLDERS = """
DELETE FROM folders WHERE id NOT IN (SELECT folder FROM conversations)
AND (main = '' OR project NOT IN (SELECT project FROM folders f JOIN conversations c ON c.folder = f.id))
"""
_READERS_SECONDS = 20


def delete_conversations(db: Database, ids: Iterable[str]) -> None:
    with transaction(db):
        blocks: list[int] = []
        for conversation_id in ids:
            _bury(db, conversation_id, [""])
            for (row,) in db.execute("SELECT row FROM conversations WHERE id = ?", (conversation_id,)).fetchall():
                blocks.extend(index.block_digests(db, row))
                # A twin under another source must not come back in its place.
                for (twin,) in db.execute(_TWINS, (row,)).fetchall():
                    _bury(db, twin, [""])
                db.execute("DELETE FROM names WHERE conversation = ?", (row,))
                db.execute("DELETE FROM touched WHERE conversation = ?", (row,))
                db.execute("DELETE FROM conversations WHERE row = ?", (row,))
        index.remove_blocks(db, blocks)


def delete_messages(db: Database, conversation_id: str, keys: Collection[str], renamed: Mapping[str, str]) -> None:
    """`keys` are those of messages, or any others that `tombstones` knows."""
    with transaction(db):
        _bury(db, conversation_id, keys)
        if stored := load(db, conversation_id):
            overwrite(db, stored, without(stored.conversation, keys), renamed)


def forget_traces(db: Database, ids: Collection[str]) -> None:
    """Drop what syncs noted of these conversations' files, and the folders that no conversation needs any more."""
    with transaction(db):
        sync_state.forget(
            db, [key for key, seen in sync_state.load(db).items() if any(each in ids for each in seen.conversations)]
        )
        db.execute(_FORGET_FOLDERS)


def purge(db: Database) -> bool:
    """Take deleted words off the disk, and give the space back. False if a reader keeps them in the log for now."""
    for table in ("passage_index", "bulk_index"):
        db.execute(f"INSERT INTO {table} ({table}) VALUES ('optimize')")
    db.execute("VACUUM")
    db.execute(f"PRAGMA busy_timeout = {_READERS_SECONDS * 1000}")
    is_busy, _, _ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    return not is_busy


def lift_tombstone(db: Database, conversation_id: str) -> None:
    """Let a conversation in again, because someone saves or imports it on purpose. Deleted messages stay out."""
    if is_deleted(db, conversation_id):
        db.execute("DELETE FROM tombstones WHERE conversation = ? AND key = ''", (conversation_id,))


def is_deleted(db: Database, conversation_id: str) -> bool:
    query = "SELECT 1 FROM tombstones WHERE conversation = ? AND key = ''"
    return db.execute(query, (conversation_id,)).fetchone() is not None


def adopt_tombstones(db: Database, buried: Iterable[Tombstone]) -> None:
    """It only stops later readings: the caller deletes what is stored already."""
    db.executemany("INSERT OR IGNORE INTO tombstones VALUES (?, ?, ?)", buried)


def external_ids(db: Database, source: str) -> dict[str, str]:
    """Map the id of each of the source's conversations to its external id."""
    return dict(db.execute("SELECT id, external_id FROM conversations WHERE source = ?", (source,)))


def _bury(db: Database, conversation_id: str, keys: Iterable[str]) -> None:
    now = time.time()
    adopt_tombstones(db, ((conversation_id, key, now) for key in keys))

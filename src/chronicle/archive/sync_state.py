"""What the last sync saw of each source, so that the next can skip what hasn't changed."""

import json
from collections.abc import Iterable

from msgspec import Struct

from chronicle.archive.database import Database
from chronicle.model import Problem

ItemKey = tuple[str, str, str]
"""Source, path and part."""


class ItemState(Struct, frozen=True):
    etag: str  # Empty when it must be read again whatever its state.
    conversations: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()


def load(db: Database) -> dict[ItemKey, ItemState]:
    return {
        (source, path, part): ItemState(stamp, tuple(ids.split()), _problems(problems) if problems else ())
        for source, path, part, stamp, ids, problems in db.execute("SELECT * FROM units")
    }


def problems(db: Database) -> list[tuple[str, Problem]]:
    """What the last sync could not read, each with its source."""
    rows = db.execute("SELECT source, problems FROM units WHERE problems != ''")
    return [(source, problem) for source, stored in rows for problem in _problems(stored)]


def save(db: Database, key: ItemKey, seen: ItemState) -> None:
    stored = json.dumps([(each.path, each.reason) for each in seen.problems]) if seen.problems else ""
    db.execute(
        "INSERT OR REPLACE INTO units VALUES (?, ?, ?, ?, ?, ?)",
        (*key, seen.etag, " ".join(seen.conversations), stored),
    )


def forget(db: Database, keys: Iterable[ItemKey]) -> None:
    db.executemany("DELETE FROM units WHERE source = ? AND path = ? AND part = ?", keys)


def _problems(stored: str) -> tuple[Problem, ...]:
    return tuple(Problem(*each) for each in json.loads(stored))


class Held(Struct, frozen=True):
    """The archive's own copy of a conversation."""

    is_local: bool
    ended: float | None
    message_count: int
    digest: str


def held(db: Database, conversation_id: str) -> Held | None:
    query = """SELECT f.host, ended, message_count, digest
               FROM conversations c JOIN folders f ON f.id = c.folder WHERE c.id = ?"""
    row = db.execute(query, (conversation_id,)).fetchone()
    return Held(not row[0], *row[1:]) if row else None


def origin_of(db: Database, conversation_id: str) -> tuple[str, str, int]:
    query = "SELECT origin, origin_stamp, reader_version FROM conversations WHERE id = ?"
    path, stamp, version = db.execute(query, (conversation_id,)).fetchone()
    return path, stamp, version


def has_taken(db: Database, digest: str) -> bool:
    """Whether that copy was merged into a conversation that is still here, whichever of the two won."""
    query = "SELECT 1 FROM received r JOIN conversations c ON c.row = r.conversation WHERE r.digest = ?"
    return db.execute(query, (digest,)).fetchone() is not None


def note_taken(db: Database, digest: str, conversation_id: str) -> None:
    insert = "INSERT OR REPLACE INTO received SELECT ?, row FROM conversations WHERE id = ?"
    db.execute(insert, (digest, conversation_id))


def has_host(db: Database, name: str) -> bool:
    return db.execute("SELECT 1 FROM folders WHERE host = ?", (name,)).fetchone() is not None


def machine_names(db: Database) -> dict[str, str]:
    """By the machines' ids."""
    return dict(db.execute("SELECT id, name FROM machines"))


def name_machine(db: Database, machine_id: str, name: str) -> None:
    """The history that it sent under an earlier name follows."""
    rename = "UPDATE OR IGNORE folders SET host = ? WHERE host = (SELECT name FROM machines WHERE id = ?)"
    db.execute(rename, (name, machine_id))
    db.execute("INSERT OR REPLACE INTO machines VALUES (?, ?)", (machine_id, name))

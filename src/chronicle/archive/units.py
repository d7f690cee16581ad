"""What the last sync saw of each source, so that the next can skip what hasn't changed."""

import json
from collections.abc import Iterable

from msgspec import Struct

from chronicle.archive.database import Database
from chronicle.model import Problem

UnitKey = tuple[str, str, str]
"""Source, path and part."""


class Seen(Struct, frozen=True):
    stamp: str  # Empty when it must be read again whatever its state.
    conversations: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()


def load(db: Database) -> dict[UnitKey, Seen]:
    return {
        (source, path, part): Seen(stamp, tuple(ids.split()), _problems(problems) if problems else ())
        for source, path, part, stamp, ids, problems in db.execute("SELECT * FROM units")
    }


def problems(db: Database) -> list[tuple[str, Problem]]:
    """What the last sync could not read, each with its source."""
    rows = db.execute("SELECT source, problems FROM units WHERE problems != ''")
    return [(source, problem) for source, stored in rows for problem in _problems(stored)]


def save(db: Database, key: UnitKey, seen: Seen) -> None:
    stored = json.dumps([(each.path, each.reason) for each in seen.problems]) if seen.problems else ""
    db.execute(
        "INSERT OR REPLACE INTO units VALUES (?, ?, ?, ?, ?, ?)",
        (*key, seen.stamp, " ".join(seen.conversations), stored),
    )


def forget(db: Database, keys: Iterable[UnitKey]) -> None:
    db.executemany("DELETE FROM units WHERE source = ? AND path = ? AND part = ?", keys)


def _problems(stored: str) -> tuple[Problem, ...]:
    return tuple(Problem(*each) for each in json.loads(stored))

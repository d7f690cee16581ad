"""Another app's SQLite file, read while that app may be writing to it."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

from chronicle.errors import UnreadableError
from chronicle.model import Problem
from chronicle.sources.kit.source import SourceItem, file_item

T = TypeVar("T")
Lister = Callable[[SourceItem, sqlite3.Connection], list[SourceItem | Problem]]

WHOLE = "*"  # The `part` of a unit that is about the database itself, not one conversation in it.

_HEADER = b"SQLite format 3\0"
_SIDE_FILES = ("-wal", "-shm", "-journal")
_WAIT_SECONDS = 2
_PAUSE_SECONDS = 0.01
_SETTLING_SECONDS = 2  # File times can be this coarse.
_SMALL_BYTES = 16 << 20
_ACTIVE_CONVERSATIONS = 8


def read_database(path: Path | str, reader: Callable[[sqlite3.Connection], T]) -> T:
    """What `reader` makes of one committed state, rows in the WAL included. It may be run more than once."""
    real, deadline = os.path.realpath(path), time.monotonic() + _WAIT_SECONDS
    while True:
        through_wal = file_item(f"{real}-wal").size > 0
        before = _state_at_rest(real)
        try:
            if through_wal:
                return _in_transaction(real, _wal_options(real), reader)
            if before:
                # Even a read-only connection would create -wal and -shm files here, or lock the app out.
                result = _in_transaction(real, "immutable=1", reader)
                if _state_at_rest(real) == before:
                    return result
        except sqlite3.Error as error:
            # The app may have written under us, or closed the database and taken its WAL away.
            if _state_at_rest(real) == before and not (through_wal and may_pass(error) and time.monotonic() < deadline):
                raise UnreadableError(f"can't read the database ({error})") from error
        if time.monotonic() >= deadline:
            raise UnreadableError(
                "the database is locked or keeps changing; try when its app pauses"
            ) from TimeoutError()
        time.sleep(_PAUSE_SECONDS)


def _state_at_rest(path: str) -> str | None:
    """The main file's stamp, unless a transaction may have half changed it: its journal then has a header."""
    with suppress(OSError), open(f"{path}-journal", "rb") as journal:
        if journal.read(1).strip(b"\0"):
            return None
    return file_item(path).stamp or "missing"


def _wal_options(path: str) -> str:
    if os.path.exists(f"{path}-shm"):
        return "readonly_shm=1"
    if not os.access(os.path.dirname(path), os.W_OK):
        # No app has it open, and its index can't be made on disk: do without locks and keep that in memory.
        return "vfs=win32-none" if os.name == "nt" else "vfs=unix-none"
    return ""


def _in_transaction(path: str, options: str, reader: Callable[[sqlite3.Connection], T]) -> T:
    location = Path(path).as_uri().removeprefix("file:")
    if not location.startswith("///"):  # SQLite wants a network share's host in the path.
        location = f"//{location}"
    uri = f"file:{location}?mode=ro&{options}"
    with closing(sqlite3.connect(uri, uri=True, timeout=_WAIT_SECONDS, isolation_level=None)) as database:
        database.text_factory = lambda data: data.decode(errors="replace")
        if options.startswith("vfs="):
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
        # This writes nothing. It lets SQLite open a file that was cut short, or whose schema is newer than it knows.
        database.execute("PRAGMA writable_schema = ON")
        database.execute("BEGIN")
        try:
            return reader(database)
        except UnicodeDecodeError as error:  # A damaged schema spoils the names of columns, and error messages.
            raise sqlite3.DatabaseError("its schema is damaged") from error


def may_pass(error: BaseException) -> bool:
    """Whether a lock or a permission is to blame. Readers raise such an error, so that the next sync tries again."""
    cause = error.__cause__ or error
    code = getattr(cause, "sqlite_errorcode", 0) & 0xFF  # Without its extended part.
    passing = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PROTOCOL)
    return code in passing or isinstance(cause, TimeoutError)


def tables(database: sqlite3.Connection) -> set[str]:
    return {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}


def columns(database: sqlite3.Connection, table: str) -> set[str]:
    return {name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", (table,))}


def rows_before_damage(
    database: sqlite3.Connection, query: str, values: Sequence[object], report: Callable[[str], None]
) -> Iterator[Any]:
    """A query's rows, as far as they can be read."""
    try:
        yield from database.execute(query, values)
    except sqlite3.DatabaseError as error:
        if may_pass(error):
            raise
        report(f"can't read all of the database ({error})")


def store_unit(path: Path | str, related: Iterable[Path | str] = (), *, part: str = "") -> SourceItem:
    """A unit that changes with the database, also when the change is still in its WAL."""
    wal = f"{os.path.realpath(path)}-wal"
    return file_item(path, [*([wal] if file_item(wal).size else []), *related], part=part)


def conversations_in(path: Path, lister: Lister) -> list[SourceItem | Problem]:
    """The units that `lister` finds in a database of many. A server that looks again opens it only if it changed."""
    store = store_unit(path)
    look = _listed if time.time() - store.modified > _SETTLING_SECONDS else _listed.__wrapped__
    try:
        return list(look(store, lister))
    except UnreadableError as error:
        return [Problem(str(path), str(error))]


@lru_cache(maxsize=8)
def _listed(store: SourceItem, lister: Lister) -> list[SourceItem | Problem]:
    return read_database(store.path, partial(lister, store))


def worth_a_close_look(store: SourceItem, newest_first: Sequence[str]) -> Sequence[str]:
    """The conversations whose stamps should notice a row that changed in place.

    That takes reading their rows, so in a large store it is done only where the app is at work. The others are
    stamped from indexes, which show any row that comes or goes.
    """
    return newest_first if store.size <= _SMALL_BYTES else newest_first[:_ACTIVE_CONVERSATIONS]


def is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_HEADER)) == _HEADER


def claim_database(
    path: Path, is_ours: Callable[[sqlite3.Connection], bool], units: Callable[[Path], Iterable[SourceItem | Problem]]
) -> list[SourceItem] | None:
    """A source's `claim` for its database under any name, and for the files that SQLite keeps beside it."""
    owner = next((Path(str(path).removesuffix(end)) for end in _SIDE_FILES if path.name.endswith(end)), path)
    try:
        if not (is_database(owner) and read_database(owner, is_ours)):
            return None
    except (OSError, UnreadableError):
        return None
    if owner != path:
        return []
    # `claim` can't give problems, so a reading must find them again.
    return [each if isinstance(each, SourceItem) else store_unit(path, part=WHOLE) for each in units(path)]

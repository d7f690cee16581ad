"""Opening the archive's file, and saying plainly what is wrong with it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from chronicle.archive import schema
from chronicle.errors import ArchiveError, UnwritableError
from chronicle.files import file_lock, touch_private
from chronicle.settings import Settings, remember_host

Database = sqlite3.Connection

_BUSY_SECONDS = 120
_WAL_BYTES = 8 << 20


class DamagedError(Exception):
    """Stored bytes that don't decode. `connect` words it for the user."""


@contextmanager
def connect(settings: Settings) -> Iterator[Database]:
    """The archive, created or migrated if need be. Failures of the file itself become ArchiveError."""
    path = settings.archive_file
    with translate_errors(path):
        try:
            touch_private(path)
        except OSError as error:
            raise ArchiveError(
                f"Can't create the archive {path}: {error.strerror}. Make the folder writable, "
                "or choose another with `chronicle --chats-folder DIR`."
            ) from error
        with closing(sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)) as db:
            if _version(db, path) < schema.VERSION:
                with file_lock(settings.lock_file("schema"), _BUSY_SECONDS):
                    _migrate(db, path)
                remember_host(settings)
            db.execute(f"PRAGMA journal_size_limit = {_WAL_BYTES}")
            yield db


@contextmanager
def transaction(db: Database) -> Iterator[None]:
    """Write all or nothing. Inside another transaction, it is part of that one."""
    if db.in_transaction:
        yield
        return
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


@contextmanager
def snapshot(db: Database) -> Iterator[None]:
    """Read one state of the archive, whatever others write meanwhile."""
    if db.in_transaction:
        yield
        return
    db.execute("BEGIN")
    try:
        yield
    finally:
        db.rollback()


def get_meta(db: Database, key: str) -> Any:
    row = db.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
    return row and row[0]


def set_meta(db: Database, key: str, value: object) -> None:
    db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, value))


def _version(db: Database, path: Path) -> int:
    query = "SELECT * FROM pragma_user_version, pragma_application_id, pragma_schema_version"
    version, application, changes = db.execute(query).fetchone()
    if changes and (application != schema.APPLICATION_ID or not version):
        raise DamagedError("it is not marked as a Chronicle archive")
    if version > schema.VERSION:
        raise ArchiveError(
            f"{path} was written by a newer Chronicle (format {version}; this one reads up to {schema.VERSION}). "
            "Upgrade Chronicle. The archive is untouched."
        )
    return int(version)


def _migrate(db: Database, path: Path) -> None:
    version = _version(db, path)  # Another process may have come first.
    if version == 0:
        db.execute("PRAGMA page_size = 8192")
        db.execute("PRAGMA journal_mode = WAL")
    for number, script in enumerate(schema.MIGRATIONS[version:], start=version + 1):
        marks = f"PRAGMA user_version = {number}; PRAGMA application_id = {schema.APPLICATION_ID};"
        db.executescript(f"BEGIN IMMEDIATE; {script} {marks} COMMIT;")


@contextmanager
def translate_errors(path: Path) -> Iterator[None]:
    """Turn SQLite's complaints about the file into errors that name the mend. Mistakes in SQL stay crashes."""
    damaged = "is damaged ({}). Run `chronicle doctor --repair`, which salvages what it can and keeps this file."
    unwritable = "can't be written ({}). Check its permissions and the disk's free space. Nothing stored is lost."
    advice = {
        sqlite3.SQLITE_CORRUPT: damaged,
        sqlite3.SQLITE_NOTADB: damaged,
        sqlite3.SQLITE_FULL: "can't grow ({}). Free some space and try again. Nothing stored is lost.",
        sqlite3.SQLITE_IOERR: unwritable,
        sqlite3.SQLITE_READONLY: unwritable,
        sqlite3.SQLITE_CANTOPEN: unwritable,
        sqlite3.SQLITE_BUSY: "is held by another process ({}). Try again when it is done.",
    }
    try:
        yield
    except DamagedError as error:
        raise ArchiveError(f"The archive {path} {damaged.format(error)}") from error
    except sqlite3.DatabaseError as error:
        wording = advice.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
        if wording is None and str(error).startswith(("Could not decode", "vtable constructor", "no such table")):
            wording = damaged
        if wording is None:
            raise
        kind = ArchiveError if wording == damaged else UnwritableError
        raise kind(f"The archive {path} {wording.format(error)}") from error


MANIFEST = "chronicle-backup.json"


def is_backup(path: Path) -> bool:
    """Judged by the first member's name, so that a backup which was cut short is still known for one."""
    try:
        with path.open("rb") as file:
            head = file.read(30 + len(MANIFEST))
    except OSError:
        return False
    return head.startswith(b"PK\x03\x04") and head.endswith(MANIFEST.encode())

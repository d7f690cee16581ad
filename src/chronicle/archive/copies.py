"""Copying a whole archive, for a backup, a restore or a repair."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from chronicle.archive.database import Database, primary_code, translate_errors
from chronicle.archive.pages import wal_file
from chronicle.model import Folder

MANIFEST = "chronicle-backup.json"  # The first member of a backup's zip.


def is_backup(path: Path) -> bool:
    """Whether the file is a zip whose first member is the manifest. This recognises even a truncated backup."""
    name_offset = 30  # In a zip's first local file header.
    try:
        with path.open("rb") as file:
            head = file.read(name_offset + len(MANIFEST))
    except OSError:
        return False
    return head.startswith(b"PK\x03\x04") and head.endswith(MANIFEST.encode())


def write_compact_copy(db: Database, target: Path) -> int:
    """Copy the archive to a new file, and return the number of conversations in the copy.

    Writers can carry on meanwhile. Free pages, which may still contain deleted text, are not copied.
    """
    db.execute("VACUUM INTO ?", (str(target),))
    with closing(sqlite3.connect(target)) as copy:
        copy.execute("PRAGMA journal_mode = WAL")  # So that an unzipped backup works as a base folder.
        return int(copy.execute("SELECT count(*) FROM conversations WHERE message_count").fetchone()[0])


def copy_read_only(source: Path, target: Path) -> None:
    """Copy another archive without writing to it, even if it is in use."""
    # Without a write-ahead log, no process has it open. `immutable` can then read it even on a read-only disk.
    mode = "mode=ro" if wal_file(source).exists() else "immutable=1"
    with (
        closing(sqlite3.connect(f"{source.as_uri()}?{mode}", uri=True)) as original,
        closing(sqlite3.connect(target)) as copy,
    ):
        original.backup(copy)


def replace_archive(archive: Path, replacement: Path) -> None:
    """Overwrite an archive that may be damaged.

    If SQLite can open it at all, this is one ordinary commit, which running servers see like any other.
    """
    with (
        translate_errors(archive),
        closing(sqlite3.connect(replacement)) as source,
        closing(sqlite3.connect(archive)) as target,
    ):
        try:
            source.backup(target)
            return
        except sqlite3.DatabaseError as error:
            if primary_code(error) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY):
                raise
    for suffix in ("-wal", "-shm"):
        Path(f"{archive}{suffix}").unlink(missing_ok=True)
    replacement.replace(archive)


def conversation_ids(db: Database) -> list[str]:
    """List every conversation's id, in the order in which they were first archived."""
    return [conversation_id for (conversation_id,) in db.execute("SELECT id FROM conversations ORDER BY row")]


def add_folders(db: Database, folders: Iterable[Folder]) -> None:
    """Record what another archive knew about these folders, because they may be gone from the disk."""
    db.executemany(
        "INSERT OR IGNORE INTO folders (host, path, real, worktree, main, remote, project) VALUES (?,?,?,?,?,?,?)",
        (
            (folder.host, folder.path, folder.real, folder.worktree, folder.main, folder.remote, folder.project)
            for folder in folders
        ),
    )

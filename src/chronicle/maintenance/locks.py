"""What prune, backup, restore and repair share."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from chronicle.archive.database import Database
from chronicle.files import TEMPORARY_PREFIX, locked
from chronicle.ingest.sync import PATIENT
from chronicle.model import Folder
from chronicle.settings import Settings


def upkeep_lock(settings: Settings) -> AbstractContextManager[None]:
    """One of them runs at a time. Take it before any other lock."""
    return locked(settings.lock_file("upkeep"), PATIENT)


def sync_lock(settings: Settings) -> AbstractContextManager[None]:
    return locked(settings.lock_file("sync"), PATIENT)


@contextmanager
def scratch_folder(settings: Settings) -> Iterator[Path]:
    """Hold the upkeep lock while you use it. Should the process be killed, the next prune clears it away."""
    with tempfile.TemporaryDirectory(prefix=TEMPORARY_PREFIX, dir=settings.base, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def adopt_folders(db: Database, folders: Iterable[Folder]) -> None:
    """Keep what another archive learnt of these folders, since the disk may no longer say it."""
    db.executemany(
        "INSERT OR IGNORE INTO folders (host, path, real, worktree, main, remote, project) VALUES (?,?,?,?,?,?,?)",
        ((each.host, each.path, each.real, each.worktree, each.main, each.remote, each.project) for each in folders),
    )

"""What prune, backup, restore and repair share."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from chronicle.archive.database import Database
from chronicle.files import TEMPORARY_PREFIX, file_lock
from chronicle.ingest.sync import MAX_LOCK_WAIT
from chronicle.model import Folder
from chronicle.settings import Settings


def upkeep_lock(settings: Settings) -> AbstractContextManager[None]:
    """One of them runs at a time. Take it before any other lock."""
    return file_lock(settings.lock_file("upkeep"), MAX_LOCK_WAIT)


def sync_lock(settings: Settings) -> AbstractContextManager[None]:
    return file_lock(settings.lock_file("sync"), MAX_LOCK_WAIT)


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

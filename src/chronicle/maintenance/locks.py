"""The locks and checks that a maintenance job needs before it changes anything."""

import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from chronicle.archive import index
from chronicle.archive.database import connect
from chronicle.files import TEMPORARY_PREFIX, file_lock
from chronicle.ingest.sync import MAX_LOCK_WAIT
from chronicle.settings import Settings


def maintenance_lock(settings: Settings) -> AbstractContextManager[None]:
    """Let one prune, backup, restore or repair run at a time. Take it before any other lock."""
    return file_lock(settings.lock_file("upkeep"), MAX_LOCK_WAIT)  # Other releases lock this same file.


def sync_lock(settings: Settings) -> AbstractContextManager[None]:
    return file_lock(settings.lock_file("sync"), MAX_LOCK_WAIT)


def require_writable(settings: Settings) -> None:
    """Raise `UnwritableError` if a newer release indexed the archive. Call it before changing any file."""
    with connect(settings) as db:
        index.require_writable(db)


@contextmanager
def scratch_folder(settings: Settings) -> Iterator[Path]:
    """Make a temporary folder in the base folder.

    If the process is killed, the next prune deletes it. So hold the maintenance lock while using it.
    """
    with tempfile.TemporaryDirectory(prefix=TEMPORARY_PREFIX, dir=settings.base, ignore_cleanup_errors=True) as folder:
        yield Path(folder)

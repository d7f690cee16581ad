"""Writing files so that a crash, or another process, can't spoil them."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from chronicle.errors import ChronicleError

TEMPORARY_PREFIX = ".tmp_chronicle_"


class LockBusyError(ChronicleError):
    """Another process held a lock for longer than the caller would wait."""


def make_private_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def touch_private(path: Path) -> None:
    """Create the file for its owner alone. An existing one is never opened: closing it would drop our locks on it."""
    make_private_folder(path.parent)
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))


def write_atomically(path: Path, content: bytes) -> None:
    """Replace the file whole or not at all. It keeps its mode and any symlink; a new one is private."""
    target = path.resolve()
    temporary = target.with_name(f"{TEMPORARY_PREFIX}{os.urandom(8).hex()}")
    try:
        touch_private(temporary)
        with temporary.open("wb") as out:
            out.write(content)
            out.flush()
            os.fsync(out.fileno())
        with suppress(FileNotFoundError):
            temporary.chmod(target.stat().st_mode & 0o777)
        _replace(temporary, target)
    except OSError as error:
        raise ChronicleError(
            f"Can't write {path}: {error.strerror}. It is unchanged; check the folder's permissions and free space."
        ) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def _replace(new: Path, old: Path) -> None:
    """Windows refuses while another process is reading the old file, which never lasts long."""
    for _ in range(40 if os.name == "nt" else 0):
        with suppress(PermissionError):
            new.replace(old)
            return
        time.sleep(0.05)
    new.replace(old)


@contextmanager
def file_lock(path: Path, wait: float = 30) -> Iterator[None]:
    """Hold an OS lock that dies with the process.

    SQLite does the locking: it works between threads and on every system, and is loaded already.
    """
    touch_private(path)
    # One thread may take it for a job that another then runs and ends.
    with closing(sqlite3.connect(path, timeout=wait, isolation_level=None, check_same_thread=False)) as holder:
        try:
            holder.execute("PRAGMA journal_mode = OFF")
            holder.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise LockBusyError(f"Another Chronicle process holds {path}. Try again when it is done.") from error
        yield

"""Private files, atomic writes and locks, so that neither a crash nor another process can corrupt a file."""

import errno
import io
import json
import os
import sqlite3
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from chronicle.errors import ChronicleError, UnwritableError
from chronicle.paths import canonical

TEMPORARY_PREFIX = ".tmp_chronicle_"

_WINDOWS_RETRIES = 40
_RETRY_SECONDS = 0.05


class LockBusyError(ChronicleError):
    """Another process held a lock for longer than the caller would wait."""


def real_path(path: str) -> str:
    """The canonical path with symlinks followed."""
    return canonical(os.path.realpath(path))


def is_special(path: Path | str) -> bool:
    """Whether the path leads to a pipe, a socket or a device. Opening or reading one may never end."""
    try:
        mode = os.stat(path).st_mode
    except OSError:
        return False
    return not (stat.S_ISREG(mode) or stat.S_ISDIR(mode))


def open_found(path: Path | str, buffer_bytes: int = io.DEFAULT_BUFFER_SIZE) -> io.BufferedReader:
    """Open a file that was found rather than named by the user. A pipe or device reads as an empty file."""
    return io.BufferedReader(io.FileIO(os.devnull if is_special(path) else path), buffer_bytes)


def read_found(path: Path | str) -> bytes:
    with open_found(path) as file:
        return file.read()


def make_private_folder(folder: Path) -> None:
    """Create the folder and any missing parents, each accessible only to its owner."""
    if not folder.is_dir():
        if folder.parent != folder:  # On Windows, the drive itself may be missing.
            make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def touch_private(path: Path) -> None:
    """Create an empty file that only its owner can read, unless it exists.

    An existing file is never opened, because closing it would release this process's POSIX locks on it.
    """
    make_private_folder(path.parent)
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))


def read_settings_text(path: Path) -> str:
    """Read a settings file. One that doesn't exist is empty."""
    try:
        data = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return ""
    # Every command reads these files, so chardet would be too slow. A guess could also misread a private folder's name.
    return data.decode(json.detect_encoding(data))


def write_atomically(path: Path, content: bytes, last_check: Callable[[], None] = lambda: None) -> None:
    """Replace the file completely or not at all. Permissions and symlinks are kept, and a new file is private.

    `last_check` runs just before the file is replaced, and raises to prevent that.
    """
    target = path.resolve()
    try:
        with _written_beside(target, content) as temporary:
            with suppress(FileNotFoundError):
                temporary.chmod(target.stat().st_mode & 0o777)
            replace_file(temporary, target, last_check)
    except OSError as error:
        raise ChronicleError(
            f"Can't write {path}: {error.strerror}. It is unchanged; check the folder's permissions and free space."
        ) from error


def create_atomically(path: Path, content: bytes) -> None:
    """Create a private file completely or not at all. Unlike a rename, a link fails if the name is taken."""
    try:
        with _written_beside(path, content) as temporary:
            os.link(temporary, path)
    except OSError as error:
        raise ChronicleError(
            f"Can't create {path}: {error.strerror}. Check the name, the folder's permissions and the free space."
        ) from error


@contextmanager
def _written_beside(path: Path, content: bytes) -> Iterator[Path]:
    """A private temporary file in the same folder, with the content flushed to disk."""
    temporary = path.with_name(f"{TEMPORARY_PREFIX}{os.urandom(8).hex()}")
    try:
        touch_private(temporary)
        with temporary.open("wb") as out:
            out.write(content)
            out.flush()
            os.fsync(out.fileno())
        yield temporary
    finally:
        with suppress(OSError):
            temporary.unlink()


@contextmanager
def file_lock(path: Path, wait: float = 30) -> Iterator[None]:
    """Hold an exclusive lock, or raise LockBusyError after `wait` seconds. The OS releases it if the process dies.

    SQLite does the locking, because its locks work between threads and on every platform, and it is already loaded.
    """
    with ExitStack() as held:
        try:
            touch_private(path)
            # One thread may acquire the lock for a job that another thread runs and then releases.
            db = sqlite3.connect(path, timeout=wait, isolation_level=None, check_same_thread=False)
            held.callback(db.close)
            db.execute("PRAGMA journal_mode = OFF")
            db.execute("BEGIN IMMEDIATE")
        except (OSError, sqlite3.OperationalError) as error:
            if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY:
                raise LockBusyError(
                    f"Another Chronicle process holds the lock {path}. Try again when it has finished."
                ) from error
            reason = getattr(error, "strerror", error)
            raise UnwritableError(
                f"Can't write the lock {path} ({reason}). Check its folder's permissions and the disk's free space."
            ) from error
        yield


def replace_file(new: Path, old: Path, last_check: Callable[[], None] = lambda: None) -> None:
    """Rename `new` over `old`. Windows refuses while a virus scanner or any program has either open, so retry there."""
    for _ in range(_WINDOWS_RETRIES):
        last_check()
        try:
            new.replace(old)
            return
        except PermissionError:
            if os.name != "nt":
                raise
        time.sleep(_RETRY_SECONDS)
    raise PermissionError(errno.EACCES, "Access is denied, or another program has it open", str(old))

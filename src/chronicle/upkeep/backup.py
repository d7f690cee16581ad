"""A backup: one zip that holds a consistent copy of the archive, Chronicle's own files and the settings."""

import os
import shutil
import sqlite3
import time
import zipfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from chronicle.archive.backups import MANIFEST, is_backup
from chronicle.archive.database import connect
from chronicle.errors import ChronicleError
from chronicle.files import TEMPORARY_PREFIX, touch_private
from chronicle.saved.folders import own_files
from chronicle.settings import Settings
from chronicle.sources.saved import config
from chronicle.sources.saved.layout import OWN_FILES
from chronicle.upkeep.workspace import scratch_folder, upkeep_lock

FORMAT = 1


class Manifest(Struct, frozen=True):
    format: int
    host: str
    home: str  # For settings that start with `~`.
    files: dict[str, float]  # Each path below the base folder, with the time of its last change.


class Written(Struct, frozen=True):
    path: Path
    conversations: int
    files: int
    size: int


def back_up(settings: Settings, target: Path) -> Written:
    """It replaces an earlier backup, whole or not at all, and no other file."""
    if target.is_dir():
        target /= f"chronicle-{time.strftime('%Y-%m-%d')}.zip"
    if target.exists() and target.stat().st_size and not is_backup(target):
        raise ChronicleError(f"{target} exists and is not a Chronicle backup. Choose another name.")
    with upkeep_lock(settings), scratch_folder(settings) as folder:
        copy = folder / settings.archive_file.name
        conversations = _copy_archive(settings, copy)
        temporary = target.resolve().with_name(f"{TEMPORARY_PREFIX}{os.urandom(8).hex()}")
        try:
            touch_private(temporary)
            files = _write_zip(settings, copy, temporary)
            temporary.replace(target.resolve())
        except OSError as error:
            where = f" ({error.filename})" if error.filename not in (None, str(temporary)) else ""
            raise ChronicleError(
                f"Can't write the backup {target}: {error.strerror}{where}. Check the permissions and the free space."
            ) from error
        finally:
            with suppress(OSError):
                temporary.unlink()
    return Written(target, conversations, files, target.stat().st_size)


def kept_files(settings: Settings) -> Iterator[Path]:
    """Saved chats, receipts and notes. Exports can be made again."""
    found = set(own_files(settings))
    for top in (settings.chats_folder, settings.base / "knowledge"):
        for folder, _, names in os.walk(top):
            found.update(Path(folder, name) for name in names if not name.startswith(OWN_FILES))
    return (path for path in sorted(found) if path.is_file() and path.name != MANIFEST and not is_backup(path))


def _copy_archive(settings: Settings, copy: Path) -> int:
    """One read transaction, so writers carry on. Free pages, with what was deleted in them, stay behind."""
    with connect(settings) as db:
        db.execute("VACUUM INTO ?", (str(copy),))
    with closing(sqlite3.connect(copy)) as db:
        db.execute("PRAGMA journal_mode = WAL")  # So that the unpacked backup serves as a base folder.
        return int(db.execute("SELECT count(*) FROM conversations WHERE message_count").fetchone()[0])


def _write_zip(settings: Settings, archive: Path, target: Path) -> int:
    """The files are read after the archive was copied. They are the truth, so they must not be the older."""
    kept, times = list(kept_files(settings)), {}
    for path in (settings.options_file, settings.base / config.FILE_NAME, *kept):
        with suppress(FileNotFoundError):
            times[path.relative_to(settings.base).as_posix()] = path.stat().st_mtime
    with target.open("wb") as out:
        with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
            packed.writestr(MANIFEST, msgspec.json.encode(Manifest(FORMAT, settings.host, str(Path.home()), times)))
            for name, path in ((archive.name, archive), *((name, settings.base / name) for name in times)):
                # A chat may have been deleted or compressed just now. The archive's copy has it.
                with (
                    suppress(FileNotFoundError),
                    path.open("rb") as source,
                    packed.open(name, "w", force_zip64=True) as member,
                ):
                    shutil.copyfileobj(source, member)
        out.flush()
        os.fsync(out.fileno())
    return len(kept)

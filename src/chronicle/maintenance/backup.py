"""A backup: one zip that holds a consistent copy of the archive, Chronicle's own files and the settings."""

import os
import shutil
import sqlite3
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path, PureWindowsPath

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from chronicle import limits, settings
from chronicle.archive.database import MANIFEST, connect, is_backup
from chronicle.errors import ChronicleError, UnreadableError
from chronicle.files import TEMPORARY_PREFIX, touch_private
from chronicle.maintenance.locks import scratch_folder, upkeep_lock
from chronicle.saved.files import own_files
from chronicle.settings import Settings
from chronicle.sources.saved import config
from chronicle.sources.saved.layout import OWN_FILES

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


def can_unpack(path: Path) -> bool:
    """A backup, or another machine's base folder, which is what an unzipped backup is too."""
    return os.path.isfile(Settings(path).archive_file) or (os.path.isfile(path) and is_backup(path))


def unpack(path: Path, folder: Path) -> tuple[Settings, str]:
    """The settings of the copy, and the home folder that they speak of. Raises UnreadableError."""
    try:
        manifest = _copy_folder(path, folder) if path.is_dir() else _unzip(path, folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, msgspec.DecodeError, sqlite3.DatabaseError) as error:
        raise UnreadableError(f"This backup is damaged ({error}). Nothing was imported; use another copy.") from error
    theirs = settings.load(folder)
    if theirs.unreadable_options:
        raise UnreadableError(
            "Its settings.toml can't be read, and may say what is private. Nothing was imported. "
            "Unzip the backup, mend that file, and import the folder."
        )
    if manifest:
        return replace(theirs, options=replace(theirs.options, host=manifest.host)), manifest.home
    return theirs, str(Path.home())


def _manifest(content: bytes) -> Manifest:
    if msgspec.json.decode(content, type=dict).get("format") != FORMAT:
        raise UnreadableError("This backup was written by a newer Chronicle. Upgrade this one to import it.")
    return msgspec.json.decode(content, type=Manifest)


def _unzip(path: Path, folder: Path) -> Manifest:
    with zipfile.ZipFile(path) as packed:
        sizes = {each.filename: each.file_size for each in packed.infolist()}
        if sum(sizes.values()) > max(limits.EXPANSION_FLOOR_BYTES, limits.EXPANSION_RATIO * path.stat().st_size):
            raise UnreadableError(f"This backup {limits.EXPANDS_TOO_FAR}.")
        manifest = _manifest(packed.read(MANIFEST))
        for name in (Settings(folder).archive_file.name, *(sizes.keys() & manifest.files.keys())):
            if PureWindowsPath(name).anchor or ".." in PureWindowsPath(name).parts:
                raise UnreadableError(f"This backup names a file outside its folder ({name}). Nothing was imported.")
            touch_private(folder / name)
            with packed.open(name) as member, (folder / name).open("wb") as out:
                shutil.copyfileobj(member, out)
            if modified := manifest.files.get(name):
                os.utime(folder / name, (modified, modified))
    return manifest


def _copy_folder(path: Path, folder: Path) -> Manifest | None:
    theirs = Settings(path)
    for file in (theirs.options_file, path / config.FILE_NAME, *kept_files(theirs)):
        if file.is_file():
            touch_private(folder / file.relative_to(path))
            shutil.copy2(file, folder / file.relative_to(path))
    # With no log beside it nobody has it open, and `immutable` reads it even on a read-only disk.
    mode = "mode=ro" if Path(f"{theirs.archive_file}-wal").exists() else "immutable=1"
    with (
        closing(sqlite3.connect(f"{theirs.archive_file.as_uri()}?{mode}", uri=True)) as source,
        closing(sqlite3.connect(Settings(folder).archive_file)) as copy,
    ):
        source.backup(copy)
    return _manifest((path / MANIFEST).read_bytes()) if (path / MANIFEST).is_file() else None

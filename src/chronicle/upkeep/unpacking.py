"""Laying a backup out as a base folder of its own, so that the original is only ever read."""

import os
import shutil
import sqlite3
import zipfile
import zlib
from contextlib import closing
from pathlib import Path, PureWindowsPath

import msgspec
from msgspec.structs import replace

from chronicle import limits, settings
from chronicle.archive.backups import MANIFEST, is_backup
from chronicle.errors import UnreadableError
from chronicle.files import touch_private
from chronicle.settings import Settings
from chronicle.sources.saved import config
from chronicle.upkeep.backup import FORMAT, Manifest, kept_files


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

"""Packing saved chats that have not changed for a while. They keep their ids and names."""

import gzip
import os
import time
from pathlib import Path

from msgspec import Struct

from chronicle.archive.privacy import Viewer
from chronicle.archive.reading import open_archive
from chronicle.files import write_atomically
from chronicle.saved.access import visible_files
from chronicle.saved.archiving import archive_file
from chronicle.saved.folders import chats_lock, own_files
from chronicle.settings import Settings

_DAY = 24 * 3600


class Compressed(Struct, frozen=True):
    compressed: list[str]  # The names that they had.
    skipped_recent: int
    days_threshold: int


def compress(settings: Settings, viewer: Viewer, client: str, days: int) -> Compressed:
    unpacked = {path: label for path, label in own_files(settings, client).items() if path.suffix == ".json"}
    with open_archive(settings, viewer) as archive:
        chats = [file.path for file in visible_files(archive, unpacked) if file.conversations and not file.is_receipt]
    packed, recent, limit = [], 0, time.time() - days * _DAY
    for path in chats:
        with chats_lock(settings):  # For one file at a time, so that a save waits for one at most.
            target = path.with_suffix(".json.gz")
            if not path.exists() or path.is_symlink() or target.exists():
                continue
            if path.stat().st_mtime > limit:
                recent += 1
                continue
            _pack(path, target)
            archive_file(settings, target, on_purpose=False)
        packed.append(path.name)
    return Compressed(packed, recent, days)


def _pack(path: Path, target: Path) -> None:
    status = path.stat()
    write_atomically(target, gzip.compress(path.read_bytes()))
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))  # A chat with no times is dated by its file.
    path.unlink()

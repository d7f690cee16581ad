"""`doctor --repair`: rebuild the index of a sound archive, or make a new one from what a damaged one still holds."""

import shutil
import sqlite3
import time
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from chronicle.archive import deleting, index, projects
from chronicle.archive.database import Database, connect, transaction, translate_errors
from chronicle.archive.integrity import find_damage
from chronicle.archive.privacy import set_folder_private
from chronicle.archive.salvage import NAMELESS, Remains, log_of, opened
from chronicle.archive.write import load
from chronicle.errors import ArchiveError, UnwritableError
from chronicle.files import touch_private
from chronicle.ingest.pipeline import REPAIR, Pipeline
from chronicle.ingest.report import Progress
from chronicle.maintenance.locks import adopt_folders, scratch_folder, sync_lock, upkeep_lock
from chronicle.saved.files import chats_lock
from chronicle.settings import Settings

RECOVERED = "recovered"  # The project of conversations whose folder was lost.


class Salvage(Struct):
    kept_as: Path  # The damaged file.
    conversations: int = 0
    incomplete: int = 0  # Of those, how many lost messages or tool output.
    unplaced: int = 0  # Of those, how many lost their folder.
    unreadable: int = 0


def repair(settings: Settings, progress: Progress | None = None) -> Salvage | None:
    """None if only the index had to be made again."""
    with upkeep_lock(settings), sync_lock(settings):
        damage = find_damage(settings)
        if (damage is None or damage.index_only) and _rebuilt_index(settings):
            return None
        with chats_lock(settings), scratch_folder(settings) as folder:
            salvage, fresh = Salvage(_keep_copy(settings.archive_file)), replace(settings, base=folder)
            with opened(salvage.kept_as) as damaged:
                _fill(fresh, Remains(damaged), settings.base / RECOVERED, salvage, progress)
            if salvage.unplaced and (settings.options.private_folders or settings.options.private_sources):
                # Nothing says any longer whether these were private.
                set_folder_private(settings, str(settings.base / RECOVERED))
            _put_in_place(fresh.archive_file, settings.archive_file)
        return salvage


def drop_doubles(settings: Settings) -> None:
    """Delete each salvaged conversation without an id that a sync or backup has since brought back under its own."""
    query = """SELECT lost.id, c.id FROM conversations lost JOIN conversations c
               ON (c.started = lost.started OR c.size = lost.size) AND c.external_id NOT GLOB :nameless
               WHERE lost.source = 'generic' AND lost.external_id GLOB :nameless AND lost.annotations = '{}'"""
    with connect(settings) as db:
        for lost, other in db.execute(query, {"nameless": f"{NAMELESS}*"}).fetchall():
            if _messages(db, lost) <= _messages(db, other):
                deleting.delete_conversations(db, [lost])


def _messages(db: Database, conversation_id: str) -> set[tuple[str, str]]:
    stored = load(db, conversation_id)
    return {(each.key, each.text) for each in stored.conversation.messages if each.text} if stored else set()


def damaged_copies(settings: Settings) -> list[Path]:
    """What earlier repairs have kept."""
    return sorted(settings.base.glob("chronicle.damaged-*.db"))


def _rebuilt_index(settings: Settings) -> bool:
    try:
        with connect(settings) as db:
            index.rebuild(db)
    except UnwritableError:
        raise
    except ArchiveError:
        return False
    return find_damage(settings) is None


def _keep_copy(archive: Path) -> Path:
    """A copy, so that a repair which is cut short leaves the archive where it was."""
    names = (f"chronicle.damaged-{time.strftime('%Y-%m-%d')}{f'-{n}' if n else ''}.db" for n in count())
    kept = next(path for path in map(archive.with_name, names) if not path.exists())
    for original, copy in ((log_of(archive), log_of(kept)), (archive, kept)):
        try:
            with suppress(FileNotFoundError), original.open("rb") as source:
                touch_private(copy)
                with copy.open("wb") as target:
                    shutil.copyfileobj(source, target)
        except OSError as error:
            for each in (kept, log_of(kept)):
                each.unlink(missing_ok=True)
            raise UnwritableError(
                f"Can't keep a copy of {archive}: {error.strerror}. It is unchanged. A repair needs free space for "
                "three times its size."
            ) from error
    return kept


def _fill(fresh: Settings, remains: Remains, shelter: Path, salvage: Salvage, progress: Progress | None) -> None:
    with connect(fresh) as db, Pipeline(db, fresh, REPAIR) as pipeline:
        with transaction(db):
            deleting.adopt_tombstones(db, remains.tombstones())
            adopt_folders(db, remains.folders.values())
            projects.regroup(db, fresh.options.renamed_folders)
        for found in remains.conversations():
            if deleting.is_deleted(db, found.conversation.id):
                continue
            if not found.is_placed:
                found.conversation.folder = str(shelter)
            pipeline.add(found.conversation, found.origin)
            salvage.conversations += 1
            salvage.incomplete += not found.is_whole
            salvage.unplaced += not found.is_placed
            if progress:
                progress(salvage.conversations, 0)
    salvage.unreadable = remains.unreadable


def _put_in_place(fresh: Path, archive: Path) -> None:
    """Through SQLite if it can open the file at all, so that running servers see one ordinary commit."""
    with (
        translate_errors(archive),
        closing(sqlite3.connect(fresh)) as source,
        closing(sqlite3.connect(archive)) as target,
    ):
        try:
            source.backup(target)
            return
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY):
                raise
    for suffix in ("-wal", "-shm"):
        Path(f"{archive}{suffix}").unlink(missing_ok=True)
    fresh.replace(archive)

"""Merging a backup into this archive, with its deletions and settings."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from chronicle.archive import deleting, originals, projects, tombstones
from chronicle.archive.database import DamagedError, Database, connect, transaction
from chronicle.archive.merging import merged
from chronicle.archive.originals import Origin, Stored
from chronicle.errors import ArchiveError, UnreadableError
from chronicle.model import Conversation, Problem
from chronicle.settings import Settings
from chronicle.sync.importing import Imported, Intake
from chronicle.sync.report import Progress
from chronicle.upkeep import prune
from chronicle.upkeep.repair import drop_doubles
from chronicle.upkeep.restore_files import copy_files, merge_settings
from chronicle.upkeep.unpacking import unpack
from chronicle.upkeep.workspace import adopt_folders, scratch_folder, sync_lock, upkeep_lock


class Restored(Struct):
    imported: Imported
    host: str
    files: int = 0
    deleted: int = 0  # Conversations that the backup's deletions took from this archive, whole or in part.
    revived: int = 0  # Conversations that had been deleted here.


def restore(settings: Settings, path: Path, dry_run: bool = False, progress: Progress | None = None) -> Restored:
    """Raises UnreadableError, with nothing changed, for a backup that can't be used."""
    with upkeep_lock(settings):
        with scratch_folder(settings) as folder, sync_lock(settings):
            theirs, their_home = unpack(path, folder)
            ids, buried = _contents(theirs)
            if not dry_run:
                settings = merge_settings(settings, theirs, their_home)  # First, so that nothing private shows.
            with connect(theirs) as source, connect(settings) as db:
                result = _merge(source, db, theirs, settings, ids, dry_run, progress)
                due = _deletions_due(db, buried)
                result.deleted = len(due)
                if dry_run:
                    return result
                result.files = copy_files(settings, theirs)
                _delete(db, settings, buried)
        drop_doubles(settings)
        if due:
            prune.finish(settings, due)
    return result


def _contents(theirs: Settings) -> tuple[list[str], list[deleting.Tombstone]]:
    try:
        with connect(theirs) as source:
            ids = [each for (each,) in source.execute("SELECT id FROM conversations ORDER BY row")]
            return ids, source.execute("SELECT conversation, key, time FROM tombstones").fetchall()
    except ArchiveError as error:
        if error.__cause__ is None:
            raise UnreadableError("Its archive was written by a newer Chronicle. Upgrade this one.") from error
        raise UnreadableError(
            f"Its archive can't be read ({error.__cause__}). Unzip it, run `chronicle doctor --repair` with "
            "CHRONICLE_BASE_DIR set to that folder, and import the folder."
        ) from error


def _merge(
    source: Database,
    db: Database,
    theirs: Settings,
    ours: Settings,
    ids: Sequence[str],
    dry_run: bool,
    progress: Progress | None,
) -> Restored:
    def host_here(host: str) -> str:
        return "" if (host or theirs.host) == ours.host else host or theirs.host

    if not dry_run:
        with transaction(db):
            adopt_folders(db, (replace(each, host=host_here(each.host)) for each in projects.known_folders(source)))
            projects.regroup(db, ours.options.renamed_folders)
    intake = Intake(db, ours, on_purpose=True, dry_run=dry_run)
    result = Restored(intake.result, theirs.host)
    for done, conversation_id in enumerate(ids, start=1):
        try:
            stored = originals.load(source, conversation_id)
        except DamagedError as error:
            intake.result.report.problems.append(Problem(conversation_id, f"Left out of the backup: {error}"))
            continue
        if stored:
            stored.conversation.host = host_here(stored.conversation.host)
            result.revived += deleting.is_deleted(db, conversation_id)
            intake.add(*_with_later_work(stored, originals.load(db, conversation_id)))
        if progress:
            progress(done, len(ids))
    intake.flush()
    return result


def _with_later_work(old: Stored, own: Stored | None) -> tuple[Conversation, Origin]:
    """A conversation that went on after the backup keeps its course. What only the backup has becomes asides."""
    if own and (own.conversation.ended or 0) >= (old.conversation.ended or 0):
        return merged(old.conversation, own.conversation, same_origin=True, reread=False)[0], own.origin
    return old.conversation, old.origin


def _deletions_due(db: Database, buried: Sequence[deleting.Tombstone]) -> list[str]:
    """The conversations that hold something which the backup had deleted."""
    return [
        conversation_id
        for conversation_id, keys in _by_conversation(buried).items()
        if (stored := originals.load(db, conversation_id))
        and ("" in keys or tombstones.without(stored.conversation, keys) != stored.conversation)
    ]


def _delete(db: Database, settings: Settings, buried: Sequence[deleting.Tombstone]) -> None:
    with transaction(db):
        deleting.adopt_tombstones(db, buried)
    # Our own deletions count too: a restored file may hold messages that were pruned here.
    keys = _by_conversation(db.execute("SELECT conversation, key, time FROM tombstones").fetchall())
    prune.remove_conversations(settings, [each for each in keys if "" in keys[each]])
    for conversation_id, deleted in keys.items():
        if "" not in deleted:
            prune.remove_messages(settings, conversation_id, deleted)


def _by_conversation(buried: Sequence[deleting.Tombstone]) -> dict[str, set[str]]:
    keys = defaultdict(set)
    for conversation_id, key, _ in buried:
        keys[conversation_id].add(key)
    return keys

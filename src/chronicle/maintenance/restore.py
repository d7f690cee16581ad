"""Merging a backup into this archive, with its deletions and settings."""

import os
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from chronicle.archive import deleting, projects
from chronicle.archive.database import DamagedError, Database, connect, transaction
from chronicle.archive.merge import merged, without
from chronicle.archive.write import Origin, StoredConversation, load
from chronicle.errors import ArchiveError, UnreadableError
from chronicle.files import write_atomically
from chronicle.ingest.pipeline import IMPORT, Pipeline
from chronicle.ingest.report import IngestReport, Progress
from chronicle.maintenance import prune
from chronicle.maintenance.backup import kept_files, unpack
from chronicle.maintenance.locks import adopt_folders, scratch_folder, sync_lock, upkeep_lock
from chronicle.maintenance.repair import drop_doubles
from chronicle.model import Conversation, Problem
from chronicle.paths import canonical, is_under
from chronicle.saved.files import ChatFile, chats_lock, label_of, own_files, write_json
from chronicle.settings import Options, Settings, update_options
from chronicle.sources.saved import config
from chronicle.sources.saved.layout import stem_of


def merge_settings(ours: Settings, theirs: Settings, their_home: str) -> Settings:
    """Lists are joined, and elsewhere this machine's choice wins. It keeps its own name."""
    given = asdict(theirs.options) | {"host": ours.host}
    given["private_folders"] = _in_both_homes(theirs.options, their_home)
    own = asdict(ours.options) | {"host": ours.host}
    changes = {name: joined for name, value in own.items() if (joined := _joined(value, given[name])) != value}
    merged = update_options(ours, host=ours.host, **changes)
    with chats_lock(ours):
        stored, usable = config.read_stored(ours.base), config.load(theirs.base)
        chosen = {
            key: getattr(usable, key)
            for key in config.KEYS
            if getattr(usable, key) != getattr(config.AgentConfig(), key)
        }
        if (joined := _joined(stored, chosen)) != stored:
            write_json(ours.base / config.FILE_NAME, joined)
    return merged


def copy_files(ours: Settings, theirs: Settings) -> int:
    """Gives how many were written. Of two versions of a chat or note, the one that was changed last stays."""
    written, labels = 0, own_files(theirs)
    places = {_ids(ChatFile.open(path, label)): path for path, label in own_files(ours).items()}
    for source in kept_files(theirs):
        target, content = ours.base / source.relative_to(theirs.base), source.read_bytes()
        conversation = ChatFile.open(source, labels[source]) if source in labels else None
        with chats_lock(ours):
            if ids := _ids(conversation):
                target = places.get(ids) or _free_place(target, content)
            elif source in labels:
                target = _free_place(target, content)
            modified = source.stat().st_mtime
            if target.exists() and (target.stat().st_mtime >= modified or target.read_bytes() == content):
                continue
            write_atomically(target, content)
            if conversation and ids != _ids(ChatFile.open(target, label_of(ours, target.parent))):
                # Its id came from the file's name. Writing it as a chat pins that.
                ChatFile(target, conversation.record, conversation.conversations).write()
            os.utime(target, (modified, modified))
            written += 1
    return written


def _ids(file: ChatFile | None) -> frozenset[str]:
    return frozenset(each.id for each in file.conversations) if file else frozenset()


def _free_place(wanted: Path, content: bytes) -> Path:
    """Beside any other chat of that name."""
    stem = stem_of(wanted.name)
    paths = (wanted.with_name(wanted.name.replace(stem, f"{stem}_{n}", 1)) if n else wanted for n in count())
    return next(path for path in paths if not path.exists() or path.read_bytes() == content)


def _joined(own: Any, given: Any) -> Any:
    if isinstance(own, dict) and isinstance(given, dict):
        return given | {key: _joined(value, given.get(key)) for key, value in own.items()}
    if isinstance(own, tuple) and isinstance(given, tuple):
        return tuple(dict.fromkeys((*own, *given)))
    return own


def _in_both_homes(options: Options, their_home: str) -> tuple[str, ...]:
    """A private folder under the old home folder is private there, where its history is, and under the new one."""
    old, new = canonical(their_home), canonical(str(Path.home()))
    folders = []
    for typed in options.private_folders:
        path = canonical(old + typed[1:] if typed.startswith(("~/", "~\\")) or typed == "~" else typed)
        folders += [path, new + path.removeprefix(old)] if old != new and is_under(path, old) else [typed]
    return tuple(folders)


class Restored(Struct):
    report: IngestReport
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
    with Pipeline(db, ours, IMPORT, dry_run=dry_run) as pipeline:
        result = Restored(pipeline.report, theirs.host)
        for done, conversation_id in enumerate(ids, start=1):
            try:
                stored = load(source, conversation_id)
            except DamagedError as error:
                result.report.problems.append(Problem(conversation_id, f"Left out of the backup: {error}"))
                continue
            if stored:
                stored.conversation.host = host_here(stored.conversation.host)
                result.revived += deleting.is_deleted(db, conversation_id)
                pipeline.add(*_with_later_work(stored, load(db, conversation_id)))
            if progress:
                progress(done, len(ids))
    return result


def _with_later_work(old: StoredConversation, own: StoredConversation | None) -> tuple[Conversation, Origin]:
    """A conversation that went on after the backup keeps its course. What only the backup has becomes asides."""
    if own and (own.conversation.ended or 0) >= (old.conversation.ended or 0):
        return merged(old.conversation, own.conversation, same_origin=True, reread=False)[0], own.origin
    return old.conversation, old.origin


def _deletions_due(db: Database, buried: Sequence[deleting.Tombstone]) -> list[str]:
    """The conversations that hold something which the backup had deleted."""
    return [
        conversation_id
        for conversation_id, keys in _by_conversation(buried).items()
        if (stored := load(db, conversation_id))
        and ("" in keys or without(stored.conversation, keys) != stored.conversation)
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

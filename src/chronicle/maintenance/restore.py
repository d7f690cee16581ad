"""Merging a backup into this base folder: its settings, conversations, files and deletions, in that order.

Here `ours` is this machine's settings, and `theirs` is those of the unpacked backup.
"""

import os
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from chronicle.archive import copies, deleting, projects
from chronicle.archive.database import DamagedError, connect, transaction
from chronicle.archive.deleting import Tombstone
from chronicle.archive.merge import merged
from chronicle.archive.restored import with_late_originals
from chronicle.archive.stored import Origin, StoredConversation, is_deleted, load
from chronicle.errors import ArchiveError, UnreadableError
from chronicle.files import read_found, write_atomically
from chronicle.ingest.pipeline import IMPORT, Pipeline
from chronicle.ingest.report import IngestReport, Progress
from chronicle.ingest.sync import sync
from chronicle.maintenance import prune
from chronicle.maintenance.backup import unpack
from chronicle.maintenance.history import HistoryFiles
from chronicle.maintenance.locks import maintenance_lock, require_writable, scratch_folder, sync_lock
from chronicle.maintenance.repair import remove_salvaged_duplicates
from chronicle.maintenance.restored_deletions import RestoredDeletions
from chronicle.model import Conversation, Problem
from chronicle.paths import canonical, is_under, moved
from chronicle.saved.files import ChatFile, chats_lock, label_of, write_json
from chronicle.saved.overlap import is_subsequence
from chronicle.settings import Settings, update_options
from chronicle.sources.saved import config
from chronicle.sources.saved.layout import stem_of


class RestoreReport(Struct):
    report: IngestReport
    host: str  # The machine that made the backup.
    files: int = 0  # The saved chats, receipts and notes that were written.
    deleted: int = 0  # Our conversations that the backup's tombstones deleted, whole or in part.
    spared: int = 0  # Those that they would have, but that have newer work.
    revived: int = 0  # Conversations that had been deleted here, and came back.


def restore(ours: Settings, path: Path, dry_run: bool = False, progress: Progress | None = None) -> RestoreReport:
    """Merge a backup or another base folder. One that can't be used raises `UnreadableError` and changes nothing."""
    with maintenance_lock(ours):
        with scratch_folder(ours) as folder:
            theirs, their_home = unpack(path, folder)
            ids, tombstones = _list_contents(theirs)
            deletions = RestoredDeletions(ours, tombstones)
            with sync_lock(ours):
                if not dry_run:
                    require_writable(ours)
                    # The settings come first, so that private history is never visible, even for a moment.
                    ours = _merge_settings(ours, theirs, their_home)
                    _merge_folders(ours, theirs)
                result = _merge_conversations(ours, theirs, ids, deletions, dry_run, progress)
            if deletions.has_whole_conversations and not dry_run:
                sync(ours, progress)  # One may have gone on in its app, and a tombstone would keep that work out.
            with sync_lock(ours):
                result.deleted, result.spared = deletions.decide()
                if dry_run:
                    return result
                result.files = _merge_files(ours, theirs, deletions)
                affected = deletions.carry_out()
        remove_salvaged_duplicates(ours)
        if affected:
            prune.erase_traces(ours, affected)
    return result


def _list_contents(theirs: Settings) -> tuple[list[str], list[Tombstone]]:
    try:
        with connect(theirs) as backup:
            return list(copies.content_hashes(backup)), deleting.all_tombstones(backup)
    except ArchiveError as error:
        if error.__cause__ is None:  # Only the version check raises one without a cause.
            raise UnreadableError("This backup was written by a newer Chronicle. Upgrade this one.") from error
        raise UnreadableError(
            f"This backup's archive can't be read ({error.__cause__}). Unzip it, run `chronicle doctor --repair` "
            "with CHRONICLE_BASE_DIR set to that folder, and import the folder."
        ) from error


def _merge_settings(ours: Settings, theirs: Settings, their_home: str) -> Settings:
    """Merge both settings files, and return the new settings. This machine keeps its own name."""
    our_options, their_options = asdict(ours.options), asdict(theirs.options)
    their_options["private_folders"] = _in_both_homes(theirs.options.private_folders, their_home)
    options = _merge_values(our_options, their_options)
    changes = {name: value for name, value in options.items() if value != our_options[name]}
    updated = update_options(ours, host=ours.host, **changes)

    with chats_lock(ours):
        our_config, their_config, defaults = (
            config.read_stored(ours.base),
            config.load(theirs.base),
            config.AgentConfig(),
        )
        their_choices = {
            key: getattr(their_config, key)
            for key in config.KEYS
            if getattr(their_config, key) != getattr(defaults, key)
        }
        if (agent_config := _merge_values(our_config, their_choices)) != our_config:
            write_json(ours.base / config.FILE_NAME, agent_config)
    return updated


def _merge_values(ours: Any, theirs: Any) -> Any:
    """Merge dicts key by key and join tuples. For anything else, our value wins."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return theirs | {key: _merge_values(value, theirs.get(key)) for key, value in ours.items()}
    if isinstance(ours, tuple) and isinstance(theirs, tuple):
        return tuple(dict.fromkeys((*ours, *theirs)))
    return ours


def _in_both_homes(private_folders: Iterable[str], their_home: str) -> tuple[str, ...]:
    """List a folder under the old home twice: as it was, for its past history, and under the new home."""
    old_home, new_home = canonical(their_home), canonical(str(Path.home()))
    folders = []
    for folder in private_folders:
        starts_at_home = folder == "~" or folder.startswith(("~/", "~\\"))
        path = canonical(old_home + folder[1:] if starts_at_home else folder)
        if old_home != new_home and is_under(path, old_home):
            folders += [path, moved(path, old_home, new_home)]
        else:
            folders.append(folder)
    return tuple(folders)


def _translate_host(host: str, ours: Settings, theirs: Settings) -> str:
    """Turn a host name in the backup into one for our archive. Each archive calls its own machine ""."""
    name = host or theirs.host
    return "" if name == ours.host else name


def _merge_folders(ours: Settings, theirs: Settings) -> None:
    with connect(theirs) as backup, connect(ours) as db, transaction(db):
        folders = projects.known_folders(backup)
        copies.add_folders(db, (replace(folder, host=_translate_host(folder.host, ours, theirs)) for folder in folders))
        projects.regroup(db, ours.options.renamed_folders)


def _merge_conversations(
    ours: Settings,
    theirs: Settings,
    ids: Sequence[str],
    deletions: RestoredDeletions,
    dry_run: bool,
    progress: Progress | None,
) -> RestoreReport:
    with connect(theirs) as backup, connect(ours) as db, Pipeline(db, ours, IMPORT, dry_run=dry_run) as pipeline:
        result = RestoreReport(pipeline.report, theirs.host)
        for done, conversation_id in enumerate(ids, start=1):
            try:
                stored = load(backup, conversation_id)
            except DamagedError as error:
                reason = f"The backup's copy of this conversation is damaged, so it was skipped: {error}"
                result.report.problems.append(Problem(conversation_id, reason))
                continue
            if stored and not deletions.may_quote_pruned_text(stored.conversation):
                stored.conversation = deletions.without_pruned_labels(stored.conversation)
                stored.conversation.host = _translate_host(stored.conversation.host, ours, theirs)
                result.revived += is_deleted(db, conversation_id)
                pipeline.add(*_keep_later_work(stored, load(db, conversation_id)))
            if progress:
                progress(done, len(ids))
    return result


def _keep_later_work(backed_up: StoredConversation, current: StoredConversation | None) -> tuple[Conversation, Origin]:
    """Unless the backup's copy ends later, keep our dialogue. Messages that only the backup has become asides."""
    if current and (current.conversation.ended or 0) >= (backed_up.conversation.ended or 0):
        # A correction may have shortened the last message, which would otherwise look like a copy that was cut off.
        changes = set(current.conversation.annotations.changes) - set(backed_up.conversation.annotations.changes)
        ours = replace(current.conversation, rewound=any(change.field.startswith("message") for change in changes))
        ours = with_late_originals(ours, backed_up.conversation)
        kept, _ = merged(backed_up.conversation, ours, same_origin=True, reparsed=False)
        return replace(kept, rewound=False), current.origin
    return backed_up.conversation, backed_up.origin


def _merge_files(ours: Settings, theirs: Settings, deletions: RestoredDeletions) -> int:
    """Copy the saved chats, receipts and notes that we lack, and return how many were written.

    A file of ours is replaced only by one that continues it. Their times say nothing, since copying changes them.
    """
    their_files, our_files = HistoryFiles(theirs), HistoryFiles(ours)
    our_paths = {our_files.ids_in(path): path for path in our_files.paths}
    written = 0
    for source in their_files.paths:
        content, conversations = source.read_bytes(), their_files.conversations_in(source)
        ids, is_chat = frozenset(each.id for each in conversations), source in their_files.labels
        if any(map(deletions.is_pruned_since, ids)) or any(map(deletions.may_quote_pruned_text, conversations)):
            continue  # The pruned text may be anywhere in the file, or in its name. The archive has the rest.
        target = ours.base / source.relative_to(theirs.base)
        with chats_lock(ours):
            if ids and ids in our_paths:
                target = our_paths[ids]
                if not is_chat or not _continues(conversations, our_files.conversations_in(target)):
                    continue
            else:
                target = _unused_path(target, content) if is_chat else target
                if target.exists() and not _is_cut_off(read_found(target), content):
                    continue
            write_atomically(target, content)
            if is_chat and ids:
                _keep_ids(ChatFile.open(source, their_files.labels[source]), target, label_of(ours, target.parent))
            os.utime(target, (source.stat().st_mtime,) * 2)  # A chat without times is dated by its file.
            written += 1
    return written


def _continues(theirs: Sequence[Conversation], ours: Sequence[Conversation]) -> bool:
    longer, shorter = ([message for each in side for message in each.messages] for side in (theirs, ours))
    return len(longer) > len(shorter) and is_subsequence(shorter, longer)


def _is_cut_off(start: bytes, whole: bytes) -> bool:
    return len(start) < len(whole) and whole.startswith(start)


def _keep_ids(original: ChatFile | None, copy: Path, label: str) -> None:
    """A chat's id may come from its file name, which may have changed. Writing it as a saved chat stores the id."""
    copied = ChatFile.open(copy, label)
    if (
        original
        and copied
        and [each.id for each in copied.conversations] != [each.id for each in original.conversations]
    ):
        ChatFile(copy, original.record, original.conversations).write()


def _unused_path(wanted: Path, content: bytes) -> Path:
    """Return `wanted`, with a number added if a file with other content has that name."""
    stem = stem_of(wanted.name)
    paths = (wanted.with_name(wanted.name.replace(stem, f"{stem}_{n}", 1)) if n else wanted for n in count())
    return next(path for path in paths if not path.exists() or path.read_bytes() == content)

"""Deleting for good: `plan` says what would go, and `prune` takes it off the disk."""

import gzip
import json
import os
import shutil
import zlib
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from chronicle.archive import deleting
from chronicle.archive.conditions import ALWAYS, Condition, condition
from chronicle.archive.database import Database, connect, transaction
from chronicle.archive.deleting import delete_conversations
from chronicle.archive.filters import NO_FILTERS, Filters
from chronicle.archive.merge import DETAILS, content_key, without
from chronicle.archive.privacy import Viewer
from chronicle.archive.reading import Archive, open_archive
from chronicle.archive.write import Origin, load, overwrite
from chronicle.errors import ChronicleError, UsageError
from chronicle.files import TEMPORARY_PREFIX, file_lock
from chronicle.ingest.report import Progress
from chronicle.maintenance.locks import sync_lock, upkeep_lock
from chronicle.model import Annotations, Conversation, Message
from chronicle.notes.store import remove_notes
from chronicle.saved import scrub
from chronicle.saved.files import ChatFile, chats_lock, exports_folder, own_files
from chronicle.saved.folder import forget
from chronicle.settings import Settings
from chronicle.text.encoding import decode


class Match:
    """An exact text in any letter case, plain or as JSON spells it in a tool's arguments and in our files."""

    def __init__(self, text: str) -> None:
        if not text.strip():
            raise UsageError("--match is empty, which would match everything. Give the text to look for.")
        escaped = (json.dumps(text, ensure_ascii=is_ascii)[1:-1] for is_ascii in (True, False))
        self._spellings = {each.casefold() for each in (text, text.replace("\n", "\r\n"), *escaped)}

    def is_in(self, *texts: str) -> bool:
        folded = "\0".join(texts).casefold()
        return any(spelling in folded for spelling in self._spellings)

    def messages(self, conversation: Conversation) -> list[Message]:
        return [each for each in conversation.messages if self.is_in(each.text, *_tool_texts(each))]

    def keys(self, conversation: Conversation) -> set[str]:
        """Of the tombstones that keep the text out of this conversation."""
        messages = self.messages(conversation)
        keys = {key for each in messages for key in (each.key, content_key(each))}
        keys |= {key for name, key in DETAILS.items() if self.is_in(getattr(conversation, name))}
        # Apps cut a title from the first prompt, perhaps in the middle of the text.
        title = conversation.title.rstrip(".… ").split()
        if title and any(" ".join(each.text[:1000].split()).startswith(" ".join(title)) for each in messages):
            keys.add(DETAILS["title"])
        return keys

    def without_labels(self, conversation: Conversation) -> Conversation:
        """Less the names, tags and recorded changes that hold the text."""
        old = conversation.annotations
        annotations = Annotations(
            title="" if self.is_in(old.title) else old.title,
            type="" if self.is_in(old.type) else old.type,
            tags=tuple(each for each in old.tags if not self.is_in(each)),
            changes=tuple(each for each in old.changes if not self.is_in(each.before, each.after, each.note)),
        )
        names = tuple(each for each in conversation.names if not self.is_in(each))
        return replace(conversation, annotations=annotations, names=names)

    def identifies(self, conversation: Conversation) -> bool:
        """Whether the text is part of what a conversation can't be without."""
        return self.is_in(conversation.folder, conversation.remote, conversation.external_id)


def _tool_texts(message: Message) -> tuple[str, ...]:
    tool = message.tool
    return (tool.name, tool.command, tool.folder, *tool.reads, *tool.writes) if tool else ()


def remove_temporary_files(settings: Settings) -> None:
    """Those of writers that were killed. Hold the upkeep lock."""
    with chats_lock(settings), file_lock(settings.lock_file("settings")):
        folders = {settings.base, exports_folder(settings), settings.base / "knowledge", settings.chats_folder}
        for folder in folders | {*settings.chats_folder.glob("*/"), *(path.parent for path in own_files(settings))}:
            for path in folder.glob(f"{TEMPORARY_PREFIX}*"):
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink(missing_ok=True)


def clear_own_files(settings: Settings, conversation: Conversation, keys: Collection[str], match: Match) -> None:
    """Write a conversation's file anew where the text would outlast the removal of its messages."""
    with chats_lock(settings):
        for file in list(scrub.files_holding(settings, scrub.aliases(settings, [conversation.id]))):
            if not file.is_single_chat:
                continue
            is_named_so = match.is_in(file.path.name)
            unread = {key: value for key, value in file.record.items() if key != "messages"}
            if is_named_so or match.is_in(repr(unread)):
                path = file.path.with_name(f"{conversation.id}.json") if is_named_so else file.path
                ChatFile.holding(path, without(file.conversations[0], keys)).write()
            if is_named_so:
                file.path.unlink()
                forget(settings, [file.path.name])


def files_holding(settings: Settings, match: Match) -> Iterator[Path]:
    """Whatever in the base folder has the text still, apart from the archive and its damaged copies."""
    for folder, _, names in os.walk(settings.base):
        for path in (Path(folder, name) for name in sorted(names)):
            is_text = path.suffix in (".json", ".gz", ".md", ".bak", ".toml", ".txt", ".jsonl")
            if is_text and path.is_file() and match.is_in(path.name, _text_of(path)):
                yield path


def _text_of(path: Path) -> str:
    try:
        data = path.read_bytes()
        return decode(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data)
    except (OSError, EOFError, zlib.error):
        return ""


_BATCH = 200  # Conversations to a transaction, so that other writers get their turn.


class PruneSelection(Struct, frozen=True):
    filters: Filters = NO_FILTERS
    match: Match | None = None
    only_messages: bool = False

    def __post_init__(self) -> None:
        if self.only_messages and not self.match:
            raise UsageError("--only-messages needs --match TEXT, which says which messages to remove.")
        if self.filters == NO_FILTERS and not self.match:
            raise UsageError("Say what to prune: an id, --until, --since, --source, --project or --match.")


class Target(Struct, frozen=True):
    id: str
    source: str
    project: str
    title: str  # Masked.
    ended: float | None
    messages: int  # Those that go: all of the dialogue, or every match of any kind.


def plan(settings: Settings, selection: PruneSelection, progress: Progress | None = None) -> list[Target]:
    """Newest first."""
    with open_archive(settings, Viewer("person", os.getcwd())) as archive:
        return list(_targets(archive, selection, progress))


def prune(settings: Settings, selection: PruneSelection, targets: Sequence[Target]) -> None:
    """With no targets, it still clears away what earlier deletions, or a prune that was cut short, have left."""
    ids = [each.id for each in targets]
    with upkeep_lock(settings), sync_lock(settings):
        if selection.match and selection.only_messages:
            for conversation_id in ids:
                _remove_text(settings, conversation_id, selection.match)
        else:
            remove_conversations(settings, ids)
        finish(settings, ids)


def remove_conversations(settings: Settings, ids: Sequence[str]) -> None:
    _remove_from_files(settings, ids)
    with connect(settings) as db:
        for start in range(0, len(ids), _BATCH):
            deleting.delete_conversations(db, ids[start : start + _BATCH])


def remove_messages(settings: Settings, conversation_id: str, keys: Collection[str]) -> None:
    _remove_from_files(settings, [conversation_id], keys)
    with connect(settings) as db:
        deleting.delete_messages(db, conversation_id, keys, settings.options.renamed_folders)


def finish(settings: Settings, ids: Collection[str]) -> None:
    """Take what was removed from these conversations off the disk."""
    remove_temporary_files(settings)
    with connect(settings) as db:
        deleting.forget_traces(db, set(ids))
        if not deleting.purge(db):
            raise ChronicleError(
                f"It is deleted, but another process is in the middle of reading {settings.archive_file}, so the old "
                "text is still on the disk. Run the same command again when that process is done."
            )


def _remove_from_files(settings: Settings, ids: Sequence[str], keys: Collection[str] | None = None) -> None:
    """Every deletion passes here, so whatever keeps text from conversations beside the archive is cleared here.

    Files go first: if a prune is cut short, the archive still names what the next one must remove.
    """
    remove_notes(settings, set(ids))
    if keys is None:
        scrub.remove_conversations(settings, ids)
    else:
        for conversation_id in ids:
            scrub.remove_messages(settings, conversation_id, keys)


def _targets(archive: Archive, selection: PruneSelection, progress: Progress | None) -> Iterator[Target]:
    where = archive.where(replace(selection.filters, since=None, until=None)) & _in_time(selection)
    # Not `archive.chats`, which leaves out a conversation that has only asides.
    query = f"""SELECT id, source, folder, title, ended, message_count FROM conversations c
                WHERE {where.sql} ORDER BY ended DESC"""
    rows = archive.db.execute(query, where.values).fetchall()
    for done, (conversation_id, source, folder, title, ended, dialogue) in enumerate(rows, start=1):
        matches = _matches(archive.db, conversation_id, selection.match) if selection.match else 0
        if matches is not None:
            messages = matches if selection.only_messages else dialogue
            yield Target(conversation_id, source, archive.folders[folder].name, archive.mask(title), ended, messages)
        if progress and selection.match:
            progress(done, len(rows))


def _in_time(selection: PruneSelection) -> Condition:
    """All of a conversation must lie in the range. One without times counts from when it was last archived."""
    since, until = selection.filters.since, selection.filters.until
    after = ALWAYS if since is None else condition("ifnull(c.started, c.stored_at) >= ?", since)
    return after if until is None else after & condition("ifnull(c.ended, c.stored_at) < ?", until)


def _matches(db: Database, conversation_id: str, match: Match) -> int | None:
    """How many messages hold the text. None if nothing else in the conversation does either."""
    stored = load(db, conversation_id)
    assert stored, "its id comes from this same snapshot"
    found = stored.conversation
    if count := len(match.messages(found)):
        return count
    return 0 if match.keys(found) or match.identifies(found) or match.without_labels(found) != found else None


def _remove_text(settings: Settings, conversation_id: str, match: Match) -> None:
    with connect(settings) as db:
        stored = load(db, conversation_id)
    if stored is None:
        return
    keys = match.keys(stored.conversation)
    clear_own_files(settings, stored.conversation, keys, match)
    remove_messages(settings, conversation_id, keys)
    with connect(settings) as db, transaction(db):
        if stored := load(db, conversation_id):
            if match.is_in(stored.origin.path):
                stored.origin = Origin()
            overwrite(db, stored, match.without_labels(stored.conversation), settings.options.renamed_folders)


def delete(settings: Settings, conversation_id: str) -> None:
    remove_notes(settings, {conversation_id})
    with chats_lock(settings):
        ids = scrub.aliases(settings, [conversation_id])
        for file in list(scrub.files_holding(settings, ids)):
            scrub.drop(file, ids)
        with connect(settings) as db:
            delete_conversations(db, [conversation_id])

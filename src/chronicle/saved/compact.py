"""Packing saved chats that have not changed for a while. They keep their ids and names."""

import gzip
import os
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from chronicle.archive import deleting
from chronicle.archive.database import Database, connect, transaction
from chronicle.archive.filters import Filters
from chronicle.archive.privacy import Viewer
from chronicle.archive.reading import Archive, open_archive
from chronicle.archive.write import load, overwrite
from chronicle.files import write_atomically
from chronicle.model import Conversation
from chronicle.saved.files import archive_chat_file, chats_lock, own_files
from chronicle.saved.privacy import is_private, visible_files
from chronicle.settings import Settings
from chronicle.sources.saved.layout import DEFAULT

_DAY = 24 * 3600


class CompressResult(Struct, frozen=True):
    compressed: list[str]  # The names that they had.
    skipped_recent: int
    days_threshold: int


def compress(settings: Settings, viewer: Viewer, client: str, days: int) -> CompressResult:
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
            archive_chat_file(settings, target, clear_tombstones=False)
        packed.append(path.name)
    return CompressResult(packed, recent, days)


def _pack(path: Path, target: Path) -> None:
    status = path.stat()
    write_atomically(target, gzip.compress(path.read_bytes()))
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))  # A chat with no times is dated by its file.
    path.unlink()


class SavedCopy(Struct, frozen=True):
    """A file, or an import that has none."""

    name: str
    id: str
    path: Path | None
    project: str
    private: bool
    dialogue: tuple[int, ...]
    texts: frozenset[int]  # Of every message, tool output and earlier versions included.

    def holds(self, other: "SavedCopy") -> bool:
        same_place = not self.project or not other.project or self.project == other.project
        if not same_place or self.private != other.private:
            return False
        return self.dialogue[: len(other.dialogue)] == other.dialogue and self.texts >= other.texts


class Duplicate(Struct, frozen=True):
    copy: SavedCopy
    kept: SavedCopy


def deduplicate(settings: Settings, viewer: Viewer, client: str, dry_run: bool) -> tuple[list[Duplicate], int]:
    """Gives the duplicates and the number of other chats. Of equal copies, the first by name is kept."""
    with chats_lock(settings):
        with open_archive(settings, viewer) as archive:
            copies = list(_copies(archive, client))
        duplicates = list(_duplicates(copies))
        remaining = {copy.id for copy in set(copies) - {each.copy for each in duplicates}}
        for duplicate in () if dry_run else duplicates:
            _remove(settings, duplicate, is_last_copy=duplicate.copy.id not in remaining)
    return duplicates, len(copies) - len(duplicates)


def _copies(archive: Archive, client: str) -> Iterator[SavedCopy]:
    in_files = set()
    for file in visible_files(archive, own_files(archive.settings, client)):
        in_files |= {each.id for each in file.conversations}
        if file.is_single_chat:
            yield _copy(archive, file.path.name, file.path, file.conversations[0])
    for chat in archive.conversations(
        Filters(sources=("generic", "markdown"), client="" if client == DEFAULT else client)
    ):
        stored = None if chat.id in in_files or chat.folder.host else load(archive.db, chat.id)
        if stored:
            name = next((name for name in stored.conversation.names if ".json" in name), chat.id)
            yield _copy(archive, name, None, stored.conversation)


def _copy(archive: Archive, name: str, path: Path | None, conversation: Conversation) -> SavedCopy:
    stored = load(archive.db, conversation.id) if path else None
    messages = [*conversation.messages, *(stored.conversation.messages if stored else ())]
    dialogue = tuple(hash((each.role, each.text.strip())) for each in conversation.messages if each.is_dialogue)
    texts = frozenset(hash(each.text.strip()) for each in messages)
    private = is_private(archive.settings, conversation.folder)
    return SavedCopy(name, conversation.id, path, conversation.folder, private, dialogue, texts)


def _duplicates(copies: Sequence[SavedCopy]) -> Iterator[Duplicate]:
    kept: dict[tuple[int, ...], list[SavedCopy]] = defaultdict(list)
    for copy in sorted(copies, key=lambda each: (-len(each.dialogue), -len(each.texts), not each.path, each.name)):
        alike = kept[copy.dialogue[:1]]
        if fuller := next((each for each in alike if each.holds(copy)), None):
            yield Duplicate(copy, fuller)
        else:
            alike.append(copy)


def _remove(settings: Settings, duplicate: Duplicate, is_last_copy: bool) -> None:
    copy, kept = duplicate.copy, duplicate.kept
    if kept.path:
        archive_chat_file(settings, kept.path)
    if is_last_copy:
        with connect(settings) as db, transaction(db):
            _hand_on_annotations(db, settings, copy.id, kept.id)
            deleting.delete_conversations(db, [copy.id])
    if copy.path:
        copy.path.unlink()


def _hand_on_annotations(db: Database, settings: Settings, giver_id: str, heir_id: str) -> None:
    giver, heir = load(db, giver_id), load(db, heir_id)
    if giver and heir:
        given, own = giver.conversation.annotations, heir.conversation.annotations
        joined = replace(
            own,
            title=own.title or given.title,
            type=own.type or given.type,
            tags=tuple({tag.casefold(): tag for tag in (*own.tags, *given.tags)}.values()),
            changes=tuple(sorted((*own.changes, *given.changes), key=lambda change: change.time)),
        )
        overwrite(db, heir, replace(heir.conversation, annotations=joined), settings.options.renamed_folders)

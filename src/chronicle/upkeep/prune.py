"""Deleting for good: `plan` says what would go, and `prune` takes it off the disk."""

import os
from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from chronicle.archive import deleting, originals, writing
from chronicle.archive.database import Database, connect, transaction
from chronicle.archive.filters import ALWAYS, Condition, Filters, condition
from chronicle.archive.privacy import Viewer
from chronicle.archive.reading import EVERYTHING, Archive, open_archive
from chronicle.errors import ChronicleError, UsageError
from chronicle.knowledge.files import remove_notes
from chronicle.saved import scrub
from chronicle.settings import Settings
from chronicle.sync.report import Progress
from chronicle.upkeep import leftovers
from chronicle.upkeep.matching import Match
from chronicle.upkeep.workspace import sync_lock, upkeep_lock

_BATCH = 200  # Conversations to a transaction, so that other writers get their turn.


class Selection(Struct, frozen=True):
    filters: Filters = EVERYTHING
    match: Match | None = None
    only_messages: bool = False

    def __post_init__(self) -> None:
        if self.only_messages and not self.match:
            raise UsageError("--only-messages needs --match TEXT, which says which messages to remove.")
        if self.filters == EVERYTHING and not self.match:
            raise UsageError("Say what to prune: an id, --until, --since, --source, --project or --match.")


class Target(Struct, frozen=True):
    id: str
    source: str
    project: str
    title: str  # Masked.
    ended: float | None
    messages: int  # Those that go: all of the dialogue, or every match of any kind.


def plan(settings: Settings, selection: Selection, progress: Progress | None = None) -> list[Target]:
    """Newest first."""
    with open_archive(settings, Viewer("person", os.getcwd())) as archive:
        return list(_targets(archive, selection, progress))


def prune(settings: Settings, selection: Selection, targets: Sequence[Target]) -> None:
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
    leftovers.remove_temporary_files(settings)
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


def _targets(archive: Archive, selection: Selection, progress: Progress | None) -> Iterator[Target]:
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


def _in_time(selection: Selection) -> Condition:
    """All of a conversation must lie in the range. One without times counts from when it was last archived."""
    since, until = selection.filters.since, selection.filters.until
    after = ALWAYS if since is None else condition("ifnull(c.started, c.stored_at) >= ?", since)
    return after if until is None else after & condition("ifnull(c.ended, c.stored_at) < ?", until)


def _matches(db: Database, conversation_id: str, match: Match) -> int | None:
    """How many messages hold the text. None if nothing else in the conversation does either."""
    stored = originals.load(db, conversation_id)
    assert stored, "its id comes from this same snapshot"
    found = stored.conversation
    if count := len(match.messages(found)):
        return count
    return 0 if match.keys(found) or match.identifies(found) or match.without_labels(found) != found else None


def _remove_text(settings: Settings, conversation_id: str, match: Match) -> None:
    with connect(settings) as db:
        stored = originals.load(db, conversation_id)
    if stored is None:
        return
    keys = match.keys(stored.conversation)
    leftovers.clear_own_files(settings, stored.conversation, keys, match)
    remove_messages(settings, conversation_id, keys)
    with connect(settings) as db, transaction(db):
        if stored := originals.load(db, conversation_id):
            if match.is_in(stored.origin.path):
                stored.origin = originals.Origin()
            writing.overwrite(db, stored, match.without_labels(stored.conversation), settings.options.renamed_folders)

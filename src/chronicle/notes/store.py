"""The notes on disk. They are also the record of what has been distilled, so a job can stop anywhere."""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from chronicle.archive.database import connect
from chronicle.archive.deleting import delete_conversations
from chronicle.archive.filters import Filters
from chronicle.archive.naming import resolve
from chronicle.archive.reading import Archive
from chronicle.errors import NotFoundError, UnreadableError
from chronicle.model import ConversationInfo
from chronicle.settings import Settings
from chronicle.sources.knowledge import FOLDER, parse


def notes_folder(settings: Settings) -> Path:
    return settings.base / FOLDER


def note_file(settings: Settings, project_name: str, batch_id: str) -> Path:
    # The suffix keeps a project named `con` or `..` from meaning something to the system.
    name = re.sub(r"[^A-Za-z0-9_-]+", "_", project_name)[:60] or "general"
    return notes_folder(settings) / f"{name}-notes" / f"{batch_id}.md"


def covered(settings: Settings) -> dict[str, set[str]]:
    """For each conversation, the marks of the messages that have notes."""
    marks: dict[str, set[str]] = {}
    for path in notes_folder(settings).glob("*/*.md"):
        with suppress(UnreadableError, FileNotFoundError):  # A sync reports it.
            provenance = parse(path)[1]
            marks.setdefault(provenance.id.partition("-")[0], set()).update(provenance.covers)
    return marks


def remove_notes(settings: Settings, ids: Collection[str]) -> None:
    """Delete the notes that are, or were drawn from, these conversations."""
    with connect(settings) as db:
        archived = db.execute("SELECT id, external_id FROM conversations WHERE source = 'knowledge'").fetchall()
    doomed = {batch: note for note, batch in archived if note in ids or batch.partition("-")[0] in ids}
    for path in list(notes_folder(settings).glob("*/*.md")):
        batch = path.stem
        with suppress(UnreadableError):
            batch = parse(path)[1].id  # It may have been renamed.
        if batch in doomed or batch.partition("-")[0] in ids:
            path.unlink()
            with suppress(OSError):
                path.parent.rmdir()
    with connect(settings) as db:
        delete_conversations(db, doomed.values())


def notes(archive: Archive, project: str = "") -> list[ConversationInfo]:
    """Newest first."""
    return archive.conversations(Filters(sources=("knowledge",), project=project))


def notes_named(archive: Archive, name: str) -> list[ConversationInfo]:
    """One note, or all that were drawn from one conversation."""
    conversation = resolve(archive, name)
    found = [note for note in notes(archive) if conversation.id in (note.id, drawn_from(note))]
    if not found:
        raise NotFoundError(f"There are no notes on {conversation.id} yet. Build them, or list those that exist.")
    return found


def drawn_from(note: ConversationInfo) -> str:
    return note.external_id.partition("-")[0]


def text_of(archive: Archive, note: ConversationInfo) -> str:
    """As Markdown, under its title."""
    return f"# {note.title}\n\n{archive.dialogue(note)[0].text}"

"""The notes that a viewer may see."""

from chronicle.archive.filters import Filters
from chronicle.archive.naming import resolve
from chronicle.archive.reading import Archive, Chat
from chronicle.errors import NotFoundError


def notes(archive: Archive, project: str = "") -> list[Chat]:
    """Newest first."""
    return archive.chats(Filters(sources=("knowledge",), project=project))


def notes_named(archive: Archive, name: str) -> list[Chat]:
    """One note, or all that were drawn from one conversation."""
    chat = resolve(archive, name)
    found = [note for note in notes(archive) if chat.id in (note.id, drawn_from(note))]
    if not found:
        raise NotFoundError(f"There are no notes on {chat.id} yet. Build them, or list those that exist.")
    return found


def drawn_from(note: Chat) -> str:
    return note.external_id.partition("-")[0]


def text_of(archive: Archive, note: Chat) -> str:
    """As Markdown, under its title."""
    return f"# {note.title}\n\n{archive.dialogue(note)[0].text}"

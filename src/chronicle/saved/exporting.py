"""Writing a conversation's dialogue as Markdown, into the base folder's `exports`."""

from itertools import count
from pathlib import Path

from chronicle.archive.reading import Archive, Chat
from chronicle.files import write_atomically
from chronicle.saved.folders import chats_lock, exports_folder, safe_stem
from chronicle.sources.saved.layout import stem_of
from chronicle.text.encoding import decode

MARK = "<!-- chronicle "  # Followed by the id.


def export_markdown(archive: Archive, chat: Chat, document: str) -> Path:
    """It replaces an earlier export of this conversation, and no other file."""
    mark = f"{MARK}{chat.id} -->"
    name = next((stem_of(name) for name in archive.names(chat) if ".json" in name), chat.title)
    stem, folder = safe_stem(name), exports_folder(archive.settings)
    with chats_lock(archive.settings):
        paths = (folder / f"{stem}{f'_{number}' if number else ''}.md" for number in count())
        path = next(each for each in paths if not each.exists() or mark in decode(each.read_bytes()).splitlines()[:3])
        write_atomically(path, document.encode())
    return path

"""The Markdown exports that agents write to the base folder."""

from itertools import count
from pathlib import Path

from chronicle.archive.reading import Archive
from chronicle.files import write_atomically
from chronicle.model import ConversationInfo
from chronicle.saved import files
from chronicle.sources.saved.layout import stem_of
from chronicle.text.encoding import decode_unicode

EXPORT_MARK = "<!-- chronicle "  # Near the top of each Markdown export, followed by the conversation's id.


def write_export(archive: Archive, conversation: ConversationInfo, markdown: str) -> Path:
    """Write to the exports folder. This replaces an earlier export of the conversation, and no other file."""
    name = next(map(stem_of, archive.file_names(conversation)), conversation.title)
    stem, folder = files.safe_stem(name), files.exports_folder(archive.settings)
    with files.chats_lock(archive.settings):
        candidates = (folder / (f"{stem}_{number}.md" if number else f"{stem}.md") for number in count())
        path = next(path for path in candidates if not path.exists() or _is_export_of(path, conversation.id))
        write_atomically(path, markdown.encode())
    return path


def _is_export_of(path: Path, conversation_id: str) -> bool:
    return f"{EXPORT_MARK}{conversation_id} -->" in decode_unicode(path.read_bytes()).splitlines()[:3]

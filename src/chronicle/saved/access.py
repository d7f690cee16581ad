"""What a viewer may touch. A file is judged as its conversations are, whether or not they are archived yet."""

from collections.abc import Iterator
from pathlib import Path

from chronicle.archive import projects
from chronicle.archive.filters import condition
from chronicle.archive.privacy import Viewer, hidden_from
from chronicle.archive.reading import Archive
from chronicle.model import Conversation
from chronicle.saved.chat_file import ChatFile
from chronicle.settings import Settings
from chronicle.sources.exports.fields import string


def is_private(settings: Settings, folder: str) -> bool:
    """Whether what is said in this folder is hidden from agents that work elsewhere."""
    private = hidden_from(Viewer("elsewhere"), settings)
    return bool(folder and private.folders) and private.covers(projects.inspect(folder))


def may_see(archive: Archive, conversation: Conversation) -> bool:
    hidden = hidden_from(archive.viewer, archive.settings)
    if conversation.source in hidden.sources:
        return False
    if hidden.folders and conversation.folder and hidden.covers(projects.inspect(conversation.folder)):
        return False
    # By external id, since the archive joins copies of a conversation across sources.
    unseen = condition(
        f"c.external_id = ? AND NOT ({archive.visible.sql})", conversation.external_id, *archive.visible.values
    )
    return not archive.db.execute(f"SELECT 1 FROM conversations c WHERE {unseen.sql}", unseen.values).fetchone()


def visible_files(archive: Archive, files: dict[Path, str]) -> Iterator[ChatFile]:
    """Those of the files, given with their labels, that can be read and hold nothing hidden."""
    for path, label in files.items():
        if file := ChatFile.open(path, label):
            empty = Conversation(source="saved", external_id="", messages=[], folder=string(file.record.get("project")))
            if all(may_see(archive, each) for each in file.conversations or [empty]):
                yield file

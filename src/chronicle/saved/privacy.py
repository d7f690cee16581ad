"""Applying the privacy settings to files and conversations that don't come out of the archive."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from chronicle.archive import projects, saved_chats
from chronicle.archive.privacy import Hidden, Viewer, hidden_from
from chronicle.archive.reading import Archive
from chronicle.ingest import discover
from chronicle.model import Conversation
from chronicle.saved.files import ChatFile
from chronicle.settings import Settings
from chronicle.sources import registry
from chronicle.sources.kit.fields import as_string


def is_private(settings: Settings, folder: str) -> bool:
    """Whether conversations in this folder are hidden from agents that work elsewhere."""
    hidden = hidden_from(Viewer("elsewhere"), settings)
    return bool(folder and hidden.folders) and hidden.covers(projects.describe_folder(folder))


def is_hidden_path(settings: Settings, viewer: Viewer, path: Path) -> bool:
    """Whether the path may contain history that is hidden from the viewer.

    Imported as a plain log, such a file would lose the source or folder that hides it.
    """
    hidden = hidden_from(viewer, settings)
    if hidden == Hidden():
        return False
    real = Path(os.path.realpath(path))
    apps = [registry.source(name) for name in hidden.sources if name in registry.APPS]
    roots = [settings.base, *(folder for app in apps for folder in discover.folders_of(app, settings))]
    in_private_folder = any(hidden.covers(projects.describe_folder(str(spelling))) for spelling in (path, real))
    return in_private_folder or any(real.is_relative_to(os.path.realpath(root)) for root in roots)


def is_visible(archive: Archive, conversation: Conversation) -> bool:
    hidden = hidden_from(archive.viewer, archive.settings)
    if conversation.source in hidden.sources:
        return False
    if hidden.folders and conversation.folder and hidden.covers(projects.describe_folder(conversation.folder)):
        return False
    # The archive merges copies that share an external id, even across sources.
    return not saved_chats.has_hidden_copy(archive, conversation.external_id)


def visible_files(archive: Archive, labels: Mapping[Path, str]) -> Iterator[ChatFile]:
    """Open those of the files that can be read and contain nothing that is hidden from the viewer."""
    for path, label in labels.items():
        if file := ChatFile.open(path, label):
            # A chat without messages yields no conversation, but it still belongs to a project.
            project = as_string(file.record.get("project"))
            empty = Conversation(source="saved", external_id="", messages=[], folder=project)
            if all(is_visible(archive, conversation) for conversation in file.conversations or [empty]):
                yield file

"""Saving a chat under a name. It is on disk and searchable when the call returns."""

import time
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from chronicle.archive.privacy import Viewer
from chronicle.archive.reading import Archive, open_archive
from chronicle.errors import UsageError
from chronicle.model import Message
from chronicle.saved import folders
from chronicle.saved.access import visible_files
from chronicle.saved.archiving import archive_file
from chronicle.saved.chat_file import ChatFile, Item
from chronicle.saved.overlap import is_within
from chronicle.settings import Settings
from chronicle.sources.exports import read_messages
from chronicle.text.dates import iso
from chronicle.text.encoding import well_formed

Outcome = Literal["written", "replaced", "kept", "beside"]
"""`kept`: the file had all of it already. `beside`: another chat holds the name, so this one got a number."""


class Saved(Struct, frozen=True):
    path: Path
    id: str  # Empty if it is not in the archive: it has no message yet, or the settings exclude it.
    message_count: int
    outcome: Outcome = "written"


def save(
    settings: Settings,
    viewer: Viewer,
    name: str,
    items: Sequence[Item],
    client: str,
    stamp: str = "saved_at",
    summary: str = "",
) -> Saved:
    messages = checked_messages(items)
    folder = folders.client_folder(settings, client)
    label, stem = folders.label_of(settings, folder), folders.safe_stem(name)
    with folders.chats_lock(settings):
        namesakes = folders.namesakes(folder, stem)
        for path in namesakes:
            archive_file(settings, path, on_purpose=False)  # So that the archive keeps whatever is replaced.
        with open_archive(settings, viewer) as archive:
            files = visible_files(archive, dict.fromkeys(namesakes, label))
            earlier = [file for file in files if file.record.get("title") == name and file.is_plain]
            file, outcome = _place(earlier, messages, viewer.folder)
            if file is None:
                file = new_file(archive, folder, name)
                outcome = "written" if file.path.stem == stem else "beside"
        if outcome != "kept":
            file.record.setdefault("project", viewer.folder)
            file.record |= {"messages": list(items), stamp: now()} | ({"summary": summary} if summary else {})
            file.write()
        return archived(settings, file.path, file.messages if outcome == "kept" else messages, outcome)


def checked_messages(items: Sequence[Item]) -> list[Message]:
    messages = read_messages(list(items))
    if items and not messages:
        raise UsageError('No message has any text. Give each as {"role": "user" or "assistant", "content": "..."}.')
    for message in messages:
        message.text = well_formed(message.text)
    return messages


def new_file(archive: Archive, folder: Path, title: str) -> ChatFile:
    name = folders.free_name(archive.db, folder, folders.label_of(archive.settings, folder), folders.safe_stem(title))
    record = {"id": str(uuid.uuid4()), "title": title, "project": archive.viewer.folder, "messages": []}
    return ChatFile(folder / name, record, [])


def archived(settings: Settings, path: Path, messages: Sequence[Message], outcome: Outcome = "written") -> Saved:
    ids = archive_file(settings, path)
    return Saved(path, ids[0] if ids else "", sum(each.is_dialogue for each in messages), outcome)


def now() -> str | None:
    return iso(int(time.time()))


def _place(earlier: Sequence[ChatFile], messages: Sequence[Message], project: str) -> tuple[ChatFile | None, Outcome]:
    """Which of the files saved under this very name takes the messages. Another project's chat is never changed."""
    own = [file for file in earlier if file.record.get("project", project) == project]
    for file in own:
        if is_within(messages, file.messages):
            return file, "kept"
    for file in own:
        if is_within(file.messages, messages):
            return file, "written"
    shorter = [file for file in own if len(file.messages) <= len(messages)]
    return (shorter[-1], "replaced") if shorter else (None, "written")

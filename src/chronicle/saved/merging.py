"""Adding messages to a saved chat."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from chronicle.archive import originals
from chronicle.archive.filters import ALWAYS, Condition, among, condition
from chronicle.archive.naming import resolve
from chronicle.archive.originals import Stored
from chronicle.archive.privacy import Viewer
from chronicle.archive.reading import Archive, Chat, open_archive
from chronicle.errors import NotFoundError, UsageError
from chronicle.model import Message
from chronicle.saved import folders
from chronicle.saved.access import is_private, visible_files
from chronicle.saved.archiving import archive_file
from chronicle.saved.chat_file import ChatFile, Item, is_receipt
from chronicle.saved.overlap import already_stored
from chronicle.saved.saving import Saved, archived, checked_messages, new_file, now
from chronicle.settings import Settings
from chronicle.sources import table
from chronicle.sources.exports import read_messages
from chronicle.sources.saved.layout import DEFAULT, NOT_CHATS, stem_of
from chronicle.text.encoding import well_formed

_OURS = ("saved", *table.EXPORTS)
_PART = re.compile(r"__part_\d+(\.json)?$")


def merge(settings: Settings, viewer: Viewer, name: str, items: Sequence[Item], client: str) -> tuple[Saved, int]:
    """Gives the chat, which is created if need be, and how many of the items were new to it."""
    checked_messages(items)
    folder, title = folders.client_folder(settings, client), stem_of(name)
    label = folders.label_of(settings, folder)
    with folders.chats_lock(settings):
        namesakes = sorted(
            {path for stem in (title, folders.safe_stem(title)) for path in folders.namesakes(folder, stem)}
        )
        for path in namesakes:
            archive_file(settings, path, on_purpose=False)  # No sync may have seen it yet.
        with open_archive(settings, viewer) as archive:
            chat = named(archive, name, label) or named(archive, _PART.sub("", name), label)
            if chat and is_private(settings, viewer.folder) and not is_private(settings, chat.folder.path):
                raise UsageError(f"This project is private, and every project can read {name!r}. Use another name.")
            if stored := chat and originals.load(archive.db, chat.id):
                file = file_for(settings, stored)
            else:
                # A chat with no message yet, or one that the settings exclude, is only a file.
                files = visible_files(archive, dict.fromkeys(namesakes, label))
                same = (each for each in files if title in (each.record.get("title"), stem_of(each.path.name)))
                file = next((each for each in same if each.is_plain), None) or new_file(archive, folder, title)
        fresh = _not_yet_in(file.messages, items)
        if fresh or not file.path.exists():
            file.append(fresh)
            file.record["merged_at"] = now()
            file.write()
        return archived(settings, file.path, [*file.messages, *read_messages(fresh)]), len(fresh)


def named(archive: Archive, name: str, label: str) -> Chat | None:
    """The chat with this very id, file name or title. A guess, such as the start of an id, would be costly here."""
    for meaning in _meanings(archive, name, label):
        if found := archive.chats(also=meaning):
            ids = tuple(chat.id for chat in found)
            if len(ids) > 1:
                raise NotFoundError(f"{name[:200]!r} fits several conversations. Use one of: {', '.join(ids[:8])}.")
            return found[0]
    return resolve(archive, name) if name.casefold() in ("latest", "current") else None


def _meanings(archive: Archive, name: str, label: str) -> Iterator[Condition]:
    """What this project saved under the name comes first, though another chat may have got the plain file name."""
    stem = stem_of(name)
    filed = condition(
        "c.row IN (SELECT conversation FROM names WHERE name IN (?, ?))", f"{stem}.json", f"{stem}.json.gz"
    )
    titled = condition("? IN (c.title, c.given_title)", name) & among("c.source", _OURS)
    own = titled & among(
        "c.folder", (each.id for each in archive.folders.values() if each.path == archive.viewer.folder)
    )
    yield condition("? IN (c.id, c.external_id)", name)
    for scope in (condition("c.label = ? COLLATE NOCASE", label), *([ALWAYS] if label == DEFAULT else [])):
        yield from (scope & meaning for meaning in (own & filed, own, filed, titled & condition("c.label != ''")))


def file_for(settings: Settings, stored: Stored) -> ChatFile:
    """The file to change. One is made from the archive where the chat has none to itself, or has outgrown it."""
    conversation = stored.conversation
    if is_receipt(conversation):
        raise UsageError("A handoff receipt is never changed. Save a new one that supersedes it.")
    if conversation.source not in _OURS:
        raise UsageError(
            f"{conversation.id} is {conversation.source}'s own history. Only a saved chat's text can change."
        )
    current = replace(conversation, messages=[each for each in conversation.messages if each.aside != "superseded"])
    own = folders.own_files(settings)
    paths = [path for path in own if path.name in conversation.names]
    for path in sorted(paths, key=lambda path: path != Path(stored.origin.path)):
        file = ChatFile.open(path, own[path])
        if file and file.is_single_chat and file.conversations[0].id in (conversation.id, *conversation.names):
            if _spoken(file.messages)[: len(_spoken(current.messages))] == _spoken(current.messages):
                return file
            if _spoken(current.messages)[: len(_spoken(file.messages))] == _spoken(file.messages):
                return ChatFile.holding(path, current)
    folder = folders.client_folder(settings, conversation.label)
    stem = next((stem_of(name) for name in conversation.names if ".json" in name), conversation.title)
    stem = folders.safe_stem(stem)
    taken = {folders.folded(stem_of(path.name)) for path in folders.namesakes(folder, stem)} | set(
        map(stem_of, NOT_CHATS)
    )
    return ChatFile.holding(folder / f"{folders.unused(stem, taken)}.json", current)


def _spoken(messages: Sequence[Message]) -> list[str]:
    return [each.text for each in messages if each.is_dialogue]


def _not_yet_in(stored: Sequence[Message], items: Sequence[Item]) -> list[Item]:
    held = [(item, messages) for item in items if (messages := read_messages([item]))]
    arrivals = [replace(each, text=well_formed(each.text)) for _, messages in held for each in messages]
    copies = iter(already_stored([each for each in stored if not each.aside], arrivals))
    return [item for item, messages in held if sum(islice(copies, len(messages))) < len(messages)]

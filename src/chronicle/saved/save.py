"""Telling a message that is sent again from one that was said again."""

import re
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from chronicle.archive.conditions import ALWAYS, Condition, condition, one_of
from chronicle.archive.naming import resolve
from chronicle.archive.privacy import Viewer
from chronicle.archive.reading import Archive, open_archive
from chronicle.archive.write import StoredConversation, load
from chronicle.errors import NotFoundError, UsageError
from chronicle.ingest.pipeline import SYNC
from chronicle.model import ConversationInfo, Message
from chronicle.saved import files as folders
from chronicle.saved.files import ChatFile, Item, archive_chat_file, is_private, is_receipt, visible_files
from chronicle.settings import Settings
from chronicle.sources import registry
from chronicle.sources.exports import read_messages
from chronicle.sources.saved.layout import DEFAULT, NOT_CHATS, stem_of
from chronicle.text.dates import iso
from chronicle.text.encoding import replace_surrogates

_SHORT_REPLY = 20  # People do say "yes" twice; a longer message that recurs is taken for a copy.


def is_same(one: Message, other: Message) -> bool:
    times_agree = one.time is None or other.time is None or one.time == other.time
    return (one.role, one.text) == (other.role, other.text) and times_agree


def is_within(part: Sequence[Message], whole: Sequence[Message]) -> bool:
    """Whether `whole` has all of `part`, in order."""
    remaining = iter(whole)
    return all(any(is_same(each, other) for other in remaining) for each in part)


def already_stored(stored: Sequence[Message], arrivals: Sequence[Message]) -> list[bool]:
    """For each arrival, whether it is a copy. A short one with no time is, only if it stands where it stood."""
    places = defaultdict(list)
    for place, message in enumerate(stored):
        places[message.text].append(place)
    used: set[int] = set()
    copies, expected = [], _resumed_at(stored, arrivals)
    for message in arrivals:
        equal = [place for place in places[message.text] if place not in used and is_same(stored[place], message)]
        if len(message.text) <= _SHORT_REPLY:
            equal = [place for place in equal if place == expected or (message.time and stored[place].time)]
        copies.append(bool(equal))
        if equal:
            used.add(found := expected if expected in equal else equal[0])
        expected = found + 1 if equal else -1
    return copies


def _resumed_at(stored: Sequence[Message], arrivals: Sequence[Message]) -> int:
    """Where the arrivals start to repeat what is stored: by several messages, or at either end. Else -1."""

    def run(start: int) -> int:
        pairs = zip(stored[start : start + len(arrivals)], arrivals, strict=False)
        return next(
            (length for length, pair in enumerate(pairs) if not is_same(*pair)), min(len(arrivals), len(stored) - start)
        )

    runs = {start: run(start) for start, each in enumerate(stored) if arrivals and is_same(each, arrivals[0])}
    likely = [start for start, length in runs.items() if length > 1 or start in (0, len(stored) - 1)]
    return max(likely, key=lambda start: (runs[start], start), default=-1)


Outcome = Literal["written", "replaced", "kept", "beside"]
"""`kept`: the file had all of it already. `beside`: another chat holds the name, so this one got a number."""


class SavedChat(Struct, frozen=True):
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
) -> SavedChat:
    messages = checked_messages(items)
    folder = folders.client_folder(settings, client)
    label, stem = folders.label_of(settings, folder), folders.safe_stem(name)
    with folders.chats_lock(settings):
        namesakes = folders.namesakes(folder, stem)
        for path in namesakes:
            archive_chat_file(settings, path, SYNC)  # So that the archive keeps whatever is replaced.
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
        message.text = replace_surrogates(message.text)
    return messages


def new_file(archive: Archive, folder: Path, title: str) -> ChatFile:
    name = folders.free_name(archive.db, folder, folders.label_of(archive.settings, folder), folders.safe_stem(title))
    record = {"id": str(uuid.uuid4()), "title": title, "project": archive.viewer.folder, "messages": []}
    return ChatFile(folder / name, record, [])


def archived(settings: Settings, path: Path, messages: Sequence[Message], outcome: Outcome = "written") -> SavedChat:
    ids = archive_chat_file(settings, path)
    return SavedChat(path, ids[0] if ids else "", sum(each.is_dialogue for each in messages), outcome)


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


_OURS = ("saved", *registry.EXPORTS)
_PART = re.compile(r"__part_\d+(\.json)?$")


def merge(settings: Settings, viewer: Viewer, name: str, items: Sequence[Item], client: str) -> tuple[SavedChat, int]:
    """Gives the chat, which is created if need be, and how many of the items were new to it."""
    checked_messages(items)
    folder, title = folders.client_folder(settings, client), stem_of(name)
    label = folders.label_of(settings, folder)
    with folders.chats_lock(settings):
        namesakes = sorted(
            {path for stem in (title, folders.safe_stem(title)) for path in folders.namesakes(folder, stem)}
        )
        for path in namesakes:
            archive_chat_file(settings, path, SYNC)  # No sync may have seen it yet.
        with open_archive(settings, viewer) as archive:
            chat = named(archive, name, label) or named(archive, _PART.sub("", name), label)
            if chat and is_private(settings, viewer.folder) and not is_private(settings, chat.folder.path):
                raise UsageError(f"This project is private, and every project can read {name!r}. Use another name.")
            if stored := chat and load(archive.db, chat.id):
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


def named(archive: Archive, name: str, label: str) -> ConversationInfo | None:
    """The chat with this very id, file name or title. A guess, such as the start of an id, would be costly here."""
    for meaning in _meanings(archive, name, label):
        if found := archive.conversations(also=meaning):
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
    titled = condition("? IN (c.title, c.given_title)", name) & one_of("c.source", _OURS)
    own = titled & one_of(
        "c.folder", (each.id for each in archive.folders.values() if each.path == archive.viewer.folder)
    )
    yield condition("? IN (c.id, c.external_id)", name)
    for scope in (condition("c.label = ? COLLATE NOCASE", label), *([ALWAYS] if label == DEFAULT else [])):
        yield from (scope & meaning for meaning in (own & filed, own, filed, titled & condition("c.label != ''")))


def file_for(settings: Settings, stored: StoredConversation) -> ChatFile:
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
    arrivals = [replace(each, text=replace_surrogates(each.text)) for _, messages in held for each in messages]
    copies = iter(already_stored([each for each in stored if not each.aside], arrivals))
    return [item for item, messages in held if sum(islice(copies, len(messages))) < len(messages)]

"""Taking conversations or messages out of Chronicle's own files. The archive is the caller's business.

Each function takes the chats lock, so call it outside any transaction.
"""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace

from chronicle.archive.database import connect
from chronicle.archive.merge import normalize
from chronicle.archive.write import load
from chronicle.model import Conversation, Problem
from chronicle.saved import folder
from chronicle.saved.files import ChatFile, chats_lock, exports_folder, own_files, write_json
from chronicle.saved.folder import MARK
from chronicle.settings import Settings
from chronicle.sources.exports.documents import found_in
from chronicle.sources.kit.source import SourceItem
from chronicle.sources.saved.layout import stem_of, unit_of
from chronicle.text.encoding import decode

_ID = re.compile(r"[0-9a-f]{12}")
_CACHES_OF_1_6_2 = (".chronicle_index.json", ".chronicle_index.json.bak", "knowledge_index.json")


def remove_conversation(settings: Settings, conversation_id: str) -> list[Path]:
    """Gives the files that were deleted or rewritten."""
    return remove_conversations(settings, [conversation_id])


def remove_conversations(settings: Settings, ids: Collection[str]) -> list[Path]:
    with chats_lock(settings):
        known_as = aliases(settings, ids)
        files = list(files_holding(settings, known_as))
        exports = _remove_exports(settings, known_as, files)
        for file in files:
            drop(file, known_as)
        folder.forget(settings, [file.path.name for file in files if not file.path.exists()])
    return [*(file.path for file in files), *exports]


def remove_messages(settings: Settings, conversation_id: str, keys: Collection[str]) -> list[Path]:
    """An export or brief that quotes the conversation goes whole, since it can be made again. So does a receipt."""
    with chats_lock(settings):
        known_as = aliases(settings, [conversation_id])
        files = list(files_holding(settings, known_as))
        exports = _remove_exports(settings, known_as, files)
        files = [file for file in files if any(each.key in keys for each in file.messages)]
        for file in files:
            _drop_messages(file, known_as, keys)
    return [*(file.path for file in files), *exports]


def aliases(settings: Settings, ids: Collection[str]) -> set[str]:
    """The ids, with those of the conversations' copies under other sources."""
    with connect(settings) as db:
        stored = (load(db, each) for each in ids)
        return {*ids, *(name for each in stored if each for name in each.conversation.names if _ID.fullmatch(name))}


def files_holding(settings: Settings, ids: Collection[str]) -> Iterator[ChatFile]:
    for path, label in own_files(settings).items():
        if not _ids_in(unit_of(path, label)).isdisjoint(ids) and (file := ChatFile.open(path, label)):
            yield file


def drop(file: ChatFile, ids: Collection[str]) -> None:
    if all(each.id in ids for each in file.conversations):
        file.path.unlink()
    else:
        _rewrite(file.path, lambda conversation, element: None if conversation.id in ids else element)


@lru_cache(maxsize=100_000)
def _ids_in(unit: SourceItem) -> frozenset[str]:
    file = ChatFile.open(Path(unit.path), unit.hints[0])
    return frozenset(each.id for each in file.conversations) if file else frozenset()


def _drop_messages(file: ChatFile, ids: Collection[str], keys: Collection[str]) -> None:
    def without(conversation: Conversation, element: object) -> object:
        kept = [each for each in normalize(conversation).messages if each.key not in keys]
        return (
            ChatFile.holding(file.path, replace(conversation, messages=kept)).record
            if conversation.id in ids
            else element
        )

    if file.is_receipt:
        file.path.unlink()
    elif not file.is_single_chat:
        _rewrite(file.path, without)
    elif file.is_plain and all(len({each.key in keys for each in held}) < 2 for _, held in file.items()):
        file.record["messages"] = [item for item, held in file.items() if not (held and held[0].key in keys)]
        file.write()
    else:
        # An export may repeat a message's text in fields that nobody reads.
        file.set_messages([each for each in file.messages if each.key not in keys])
        file.write()


def _rewrite(path: Path, change: Callable[[Conversation, object], object]) -> None:
    """A file of several conversations becomes the list of what `change` leaves of each."""
    changed = (change(*found) for found in found_in(path) if not isinstance(found, Problem))
    write_json(path, [each for each in changed if each])


def _remove_exports(settings: Settings, ids: Collection[str], files: Collection[ChatFile]) -> list[Path]:
    removed = []
    names = {file.path.name for file in files}
    for path in exports_folder(settings).rglob("*"):
        if path.suffix in (".md", ".json") and path.is_file() and _draws_on(path, ids, names):
            path.unlink()
            removed.append(path)
    for name in _CACHES_OF_1_6_2 if files else ():
        with suppress(FileNotFoundError):
            (settings.base / name).unlink()
            removed.append(settings.base / name)
    return removed


def _draws_on(export: Path, ids: Collection[str], names: Collection[str]) -> bool:
    """Ours give the conversation's id. Those of 1.6.2 bear its file's name, or list that name."""
    text = decode(export.read_bytes())
    if any(each in text for each in ids):
        return True
    if MARK in text:
        return False
    listed = (re.search(rf"(?<![\w/.-]){re.escape(name)}\b", text) for name in names)
    return export.stem in map(stem_of, names) or any(listed)

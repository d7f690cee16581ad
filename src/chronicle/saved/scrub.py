"""Removing deleted conversations and messages from saved chats and exports. The caller deletes from the archive.

`remove_conversations` and `remove_messages` take the chats lock, so call them outside any transaction.
"""

import re
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace

from chronicle.archive.database import connect
from chronicle.archive.merge import normalize
from chronicle.archive.stored import load
from chronicle.model import Conversation, Problem
from chronicle.saved import watch
from chronicle.saved.export import EXPORT_MARK
from chronicle.saved.files import ChatFile, chats_lock, exports_folder, own_files, write_json
from chronicle.settings import Settings
from chronicle.sources.exports.documents import found_in
from chronicle.sources.kit.source import SourceItem
from chronicle.sources.saved.layout import chat_item, stem_of
from chronicle.text.encoding import decode

_CONVERSATION_ID = re.compile(r"[0-9a-f]{12}")
# Chronicle 1.6.2 wrote these, and they quote saved chats.
_LEGACY_CACHES = (".chronicle_index.json", ".chronicle_index.json.bak", "knowledge_index.json")


def remove_conversations(settings: Settings, ids: Collection[str]) -> None:
    with chats_lock(settings):
        all_ids = aliases(settings, ids)
        files = list(files_holding(settings, all_ids))
        _delete_exports(settings, all_ids, files)
        for file in files:
            drop(file, all_ids)
        watch.forget(settings, [file.path.name for file in files if not file.path.exists()])


def remove_messages(settings: Settings, conversation_id: str, keys: Collection[str]) -> None:
    """Exports that quote the conversation are deleted whole, since they can be made again. So is a receipt."""
    with chats_lock(settings):
        all_ids = aliases(settings, [conversation_id])
        files = list(files_holding(settings, all_ids))
        _delete_exports(settings, all_ids, files)
        for file in files:
            if any(message.key in keys for message in file.messages):
                _remove_messages_from_file(file, all_ids, keys)


def aliases(settings: Settings, ids: Collection[str]) -> set[str]:
    """Return the ids, together with those that the same conversations have under other sources."""
    with connect(settings) as db:
        stored = filter(None, (load(db, conversation_id) for conversation_id in ids))
        return {
            *ids,
            *(name for each in stored for name in each.conversation.names if _CONVERSATION_ID.fullmatch(name)),
        }


def files_holding(settings: Settings, ids: Collection[str]) -> Iterator[ChatFile]:
    """Open the saved chats that contain any of these conversations."""
    for path, label in own_files(settings).items():
        if not _ids_in(chat_item(path, label)).isdisjoint(ids) and (file := ChatFile.open(path, label)):
            yield file


def drop(file: ChatFile, ids: Collection[str]) -> None:
    """Remove these conversations from the file, and delete it if it has no others."""
    if all(conversation.id in ids for conversation in file.conversations):
        file.path.unlink()
    else:
        _rewrite(file.path, lambda conversation, element: None if conversation.id in ids else element)


@lru_cache(maxsize=100_000)
def _ids_in(item: SourceItem) -> frozenset[str]:
    """Cached, because a prune asks once for each conversation. The item's etag changes with the file."""
    file = ChatFile.open(Path(item.path), label=item.hints[0])
    return frozenset(conversation.id for conversation in file.conversations) if file else frozenset()


def _remove_messages_from_file(file: ChatFile, ids: Collection[str], keys: Collection[str]) -> None:
    def without_messages(conversation: Conversation, element: object) -> object:
        if conversation.id not in ids:
            return element
        kept = [message for message in normalize(conversation).messages if message.key not in keys]
        return ChatFile.holding(file.path, replace(conversation, messages=kept)).record

    if file.is_receipt:
        file.path.unlink()
    elif not file.is_single_chat:
        _rewrite(file.path, without_messages)
    elif file.is_plain and all(len({each.key in keys for each in messages}) < 2 for _, messages in file.items()):
        # Each element of the list goes or stays as a whole, so the file can keep its format.
        file.record["messages"] = [item for item, parsed in file.items() if not (parsed and parsed[0].key in keys)]
        file.write()
    else:
        # An export may repeat a message's text in fields that we don't parse, so only what we parse is kept.
        file.set_messages([message for message in file.messages if message.key not in keys])
        file.write()


def _rewrite(path: Path, change: Callable[[Conversation, object], object]) -> None:
    """Rewrite a file of several conversations. `change` returns each one's new JSON, or None to leave it out."""
    elements = (change(*found) for found in found_in(path) if not isinstance(found, Problem))
    write_json(path, [element for element in elements if element])


def _delete_exports(settings: Settings, ids: Collection[str], files: Collection[ChatFile]) -> None:
    names = {file.path.name for file in files}
    for path in exports_folder(settings).rglob("*"):
        if path.suffix in (".md", ".json") and path.is_file() and _is_made_from(path, ids, names):
            path.unlink()
    if files:
        for name in _LEGACY_CACHES:
            (settings.base / name).unlink(missing_ok=True)


def _is_made_from(export: Path, ids: Collection[str], file_names: Collection[str]) -> bool:
    """Our exports contain the conversation's id. Those of 1.6.2 are named after its file, or mention that file."""
    text = decode(export.read_bytes())
    if any(conversation_id in text for conversation_id in ids):
        return True
    if EXPORT_MARK in text:
        return False
    mentions = (re.search(rf"(?<![\w/.-]){re.escape(name)}\b", text) for name in file_names)
    return export.stem in map(stem_of, file_names) or any(mentions)

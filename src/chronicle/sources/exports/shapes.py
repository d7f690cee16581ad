"""Telling what a JSON object is by its shape, and handing it to the reader for that."""

from collections.abc import Iterable, Iterator
from typing import Any

from chronicle.errors import UnreadableError
from chronicle.model import Conversation, Message
from chronicle.sources.exports import chatgpt, claude_ai, generic, native
from chronicle.sources.exports.identity import derived_id
from chronicle.sources.exports.json_stream import EndOfList, Entry, StreamDamage
from chronicle.sources.kit.fields import Clock, Fields, as_string, fields, first, listed
from chronicle.sources.kit.tools import ToolCalls

_LIST_KEYS = ("messages", "conversations", "conversation", "chats", "history", "turns", "contents")
_UNIQUE_ID_LENGTH = 20  # Shorter ids, such as "1" or "chat-7", recur in unrelated files.

Element = dict[str, Any] | list[Any]  # One conversation: an object, or a bare list of messages.


def is_conversation(value: object) -> bool:
    entry = fields(value)
    return _is_export(entry) or any(generic.is_message(each) or _holds_list(each) for each in _items(entry))


def entries_in(value: object) -> Iterator[Entry]:
    """What a stream would give for this parsed JSON."""
    if isinstance(value, list):
        for each in value:
            yield from entries_in(each)
        yield EndOfList()
    else:
        yield value if isinstance(value, dict) else StreamDamage("not a JSON object")


def elements(entries: Iterable[Entry]) -> Iterator[Element | StreamDamage]:
    """One element for each conversation, unchanged: wrappers are opened, and loose messages gathered."""
    loose: list[Any] = []
    for number, entry in enumerate(entries, start=1):
        if isinstance(entry, EndOfList):
            yield from _gathered(loose)
            loose = []
        elif isinstance(entry, StreamDamage):
            yield entry
        elif _is_wrapper(record := fields(entry)):
            yield from elements(entries_in(_items(record)))
        elif is_conversation(record) or (_holds_list(record) and not generic.is_message(record)):
            yield entry
        elif generic.is_message(record):
            loose.append(entry)
        elif claude_ai.is_manifest(record):
            raise UnreadableError(claude_ai.MANIFEST_ADVICE)
        else:
            name = as_string(first(record, "title", "name"))[:80]
            yield StreamDamage(f"entry {number}{f' ({name!r})' if name else ''} holds no messages")
    yield from _gathered(loose)


def read(element: Element, clock: Clock, title: str = "") -> Conversation:
    entry = {"messages": element} if isinstance(element, list) else fields(element)
    if native.is_native(entry):
        return native.from_json(entry)
    if not _is_export(entry):
        return _message_list(entry, clock, title)
    conversation = chatgpt.read(entry, clock) if _is_chatgpt(entry) else claude_ai.read(entry, clock)
    if merged := read_messages(listed(entry.get("messages")), clock):  # 1.6.2 merged into exports so.
        conversation.messages += merged
        conversation.snapshot_time = clock(entry.get("merged_at")) or conversation.snapshot_time
    conversation.title = conversation.title or title
    conversation.external_id = conversation.external_id or derived_id(conversation)
    return conversation


def read_messages(items: list[Any], clock: Clock | None = None) -> list[Message]:
    traffic, clock = ToolCalls(), clock or Clock()
    messages: list[Message] = []
    for item in items:
        messages += read(item, clock).messages if is_conversation(item) else generic.read(item, traffic, clock)
    return messages


def _message_list(entry: Fields, clock: Clock, title: str) -> Conversation:
    conversation = Conversation(
        source="generic",
        external_id=as_string(first(entry, "uuid", "conversation_id", "session_id", "id")),
        messages=read_messages(_items(entry), clock),
        title=as_string(first(entry, "title", "name")) or title,
        model=as_string(entry.get("model")),
        summary=as_string(entry.get("summary")),
        started=clock(first(entry, "created_at", "create_time", "createdat", "timestamp", "date")),
        ended=clock(first(entry, "updated_at", "update_time", "updatedat")),
    )
    if len(conversation.external_id) < _UNIQUE_ID_LENGTH:
        conversation.external_id = derived_id(conversation)
    return conversation


def _gathered(loose: list[Any]) -> Iterator[Element | StreamDamage]:
    if loose:
        yield loose if generic.is_chat(loose) else StreamDamage("no message has a role such as user or assistant")


def _items(entry: Fields) -> list[Any]:
    return next((entry[key] for key in _LIST_KEYS if listed(entry.get(key))), [])


def _is_chatgpt(entry: Fields) -> bool:
    nodes = entry.get("mapping")
    return isinstance(nodes, dict) and any("message" in fields(node) for node in nodes.values())


def _is_export(entry: Fields) -> bool:
    return _is_chatgpt(entry) or isinstance(entry.get("chat_messages"), list) or native.is_native(entry)


def _holds_list(value: object) -> bool:
    entry = fields(value)
    return _is_export(entry) or isinstance(entry.get("messages"), list) or bool(listed(entry.get("conversations")))


def _is_wrapper(entry: Fields) -> bool:
    """`{"conversations": [...]}`, or a whole export that 1.6.2 stored as the `messages` of one chat."""
    return not _is_export(entry) and any(_holds_list(each) and not generic.is_message(each) for each in _items(entry))

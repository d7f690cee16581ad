"""One conversation of a Claude.ai export."""

import re
from collections.abc import Iterator

from chronicle.model import Conversation, Message, Role, ToolCall
from chronicle.sources.exports import blocks
from chronicle.sources.exports.branches import in_reading_order
from chronicle.sources.kit.fields import Clock, Fields, as_string, fields, first, listed, text_in, word
from chronicle.sources.kit.tools import ToolCalls

MANIFEST_ADVICE = (
    "this is the manifest of a Claude.ai export, and holds only links. Download the conversations zips "
    "that it lists, such as conversations-000.zip, and import those"
)
_PLACEHOLDER = re.compile(r"```\s*This block is not supported on your current device yet\.\s*```\n?")
_INLINE = re.compile(r"<(antArtifact|antThinking)\b[^<>]*>(.*?)(?:</\1>|\Z)", re.DOTALL)


def is_manifest(entry: Fields) -> bool:
    return any("export_url" in fields(each) for each in listed(entry.get("data_files")))


def read(entry: Fields, clock: Clock) -> Conversation:
    records: dict[str, Fields] = {}
    parents: dict[str, str] = {}
    previous = ""
    for number, record in enumerate(map(fields, entry["chat_messages"])):
        key = word(record.get("uuid"))
        key = key if key and key not in records else f"#{number}"
        records[key], parents[key] = record, word(record.get("parent_message_uuid")) or previous
        previous = key
    times = {key: clock(record.get("created_at")) for key, record in records.items()}

    traffic = ToolCalls()
    messages: list[Message] = []
    for key, aside in in_reading_order(parents, times, word(entry.get("current_leaf_message_uuid"))):
        found = (each for each in _messages(records[key], traffic) if each.text.strip())
        for index, message in enumerate(found):
            message.key = "" if key.startswith("#") else f"{key}:{index}" if index else key
            message.time, message.aside = times[key], aside
            messages.append(message)
    updated = clock(entry.get("updated_at"))
    return Conversation(
        source="claude-ai",
        external_id=as_string(entry.get("uuid")),
        messages=messages,
        title=as_string(first(entry, "name", "title")),
        model=as_string(entry.get("model")),
        summary=as_string(entry.get("summary")),
        started=clock(entry.get("created_at")),
        ended=updated,
        snapshot_time=updated,
    )


def _messages(record: Fields, traffic: ToolCalls) -> Iterator[Message]:
    role: Role = "user" if word(first(record, "sender", "role")) in ("human", "user") else "assistant"
    content = first(record, "content") or _PLACEHOLDER.sub("", as_string(record.get("text")))
    for message in blocks.read(content, role, traffic):
        if message.is_dialogue and role == "assistant":
            yield from _around_artifacts(message.text)
        else:
            yield message
    for upload in map(fields, listed(record.get("attachments")) + listed(record.get("files"))):
        text = text_in([upload.get("file_name"), upload.get("extracted_content")])
        yield Message("tool", text, kind="tool_result", tool=ToolCall("attachment"))


def _around_artifacts(text: str) -> Iterator[Message]:
    """In 2024, artifacts and the reasoning about them stood inside the reply."""
    start = 0
    for found in _INLINE.finditer(text):
        yield Message("assistant", text[start : found.start()].strip())
        if found[1] == "antThinking":
            yield Message("assistant", found[2].strip(), kind="thinking")
        else:
            yield Message("assistant", found[2].strip(), kind="tool_call", tool=ToolCall("artifacts"))
        start = found.end()
    yield Message("assistant", text[start:].strip() if start else text)

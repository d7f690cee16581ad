"""Parses one conversation of a Claude.ai export."""

import re
from collections.abc import Iterator

from chronicle.model import Conversation, Message, Role, ToolCall
from chronicle.sources.exports import generic
from chronicle.sources.exports.branches import in_reading_order
from chronicle.sources.exports.dates import DateReader
from chronicle.sources.kit.fields import Record, as_keyword, as_string, extract_text, fields, first_value, listed
from chronicle.sources.kit.tools import ToolCalls

MANIFEST_ADVICE = (
    "this is the manifest of a Claude.ai export, and has only links. Download the conversations zips "
    "that it lists, such as conversations-000.zip, and import those"
)
_PLACEHOLDER = re.compile(r"```\s*This block is not supported on your current device yet\.\s*```\n?")
_INLINE_BLOCK = re.compile(r"<(antArtifact|antThinking)\b[^<>]*>(.*?)(?:</\1>|\Z)", re.DOTALL)


def is_manifest(entry: Record) -> bool:
    return any("export_url" in fields(file) for file in listed(entry.get("data_files")))


def parse(entry: Record, dates: DateReader) -> Conversation:
    records: dict[str, Record] = {}
    parents: dict[str, str] = {}
    previous = ""
    for number, record in enumerate(map(fields, entry["chat_messages"])):
        key = as_keyword(record.get("uuid"))
        key = key if key and key not in records else f"#{number}"
        records[key], parents[key] = record, as_keyword(record.get("parent_message_uuid")) or previous
        previous = key
    times = {key: dates.parse(record.get("created_at")) for key, record in records.items()}

    tool_calls = ToolCalls()
    messages: list[Message] = []
    for key, aside in in_reading_order(parents, times, as_keyword(entry.get("current_leaf_message_uuid"))):
        non_blank = (message for message in _record_messages(records[key], tool_calls) if message.text.strip())
        for index, message in enumerate(non_blank):
            message.key = "" if key.startswith("#") else f"{key}:{index}" if index else key
            message.time, message.aside = times[key], aside
            messages.append(message)
    updated = dates.parse(entry.get("updated_at"))
    return Conversation(
        source="claude-ai",
        external_id=as_string(entry.get("uuid")),
        messages=messages,
        title=as_string(first_value(entry, "name", "title")),
        model=as_string(entry.get("model")),
        summary=as_string(entry.get("summary")),
        started=dates.parse(entry.get("created_at")),
        ended=updated,
        snapshot_time=updated,
    )


def _record_messages(record: Record, tool_calls: ToolCalls) -> Iterator[Message]:
    role: Role = "user" if as_keyword(first_value(record, "sender", "role")) in ("human", "user") else "assistant"
    content = first_value(record, "content") or _PLACEHOLDER.sub("", as_string(record.get("text")))
    for message in generic.read_content(content, role, tool_calls):
        if message.is_dialogue and role == "assistant":
            yield from _split_inline_blocks(message.text)
        else:
            yield message
    for upload in map(fields, listed(record.get("attachments")) + listed(record.get("files"))):
        text = extract_text([upload.get("file_name"), upload.get("extracted_content")])
        yield Message("tool", text, kind="tool_result", tool=ToolCall("attachment"))


def _split_inline_blocks(text: str) -> Iterator[Message]:
    """Split a reply of 2024, when artifacts and the reasoning about them were tags inside its text."""
    start = 0
    for match in _INLINE_BLOCK.finditer(text):
        yield Message("assistant", text[start : match.start()].strip())
        if match[1] == "antThinking":
            yield Message("assistant", match[2].strip(), kind="thinking")
        else:
            yield Message("assistant", match[2].strip(), kind="tool_call", tool=ToolCall("artifacts"))
        start = match.end()
    yield Message("assistant", text[start:].strip() if start else text)

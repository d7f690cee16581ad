"""Parses plain message lists, as APIs, scripts and Chronicle 1.6.2 write them."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from chronicle.model import Message, Outcome, Role
from chronicle.sources.exports.dates import DateReader
from chronicle.sources.kit.fields import (
    Record,
    as_keyword,
    as_string,
    extract_text,
    fields,
    first_value,
    is_true,
    listed,
)
from chronicle.sources.kit.tools import ToolCalls

USERS = ("user", "human", "you", "me", "prompt")
ASSISTANTS = (
    *("assistant", "ai", "agent", "model", "response", "bot"),
    *("gpt", "chatgpt", "claude", "gemini", "copilot", "cursor", "codex"),
)
ROLES = {
    **dict.fromkeys((*USERS, "u"), "user"),
    **dict.fromkeys((*ASSISTANTS, "a"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation"), "tool"),
    **dict.fromkeys(("system", "developer"), "system"),
}


_ROLE_KEYS = ("role", "sender", "author", "from", "speaker")
_TEXT_KEYS = ("content", "text", "value", "parts", "message")
_TIME_KEYS = ("timestamp", "created_at", "create_time", "createdat", "time", "date")
_BARE_KEYS = {"content", "text", "role", *_TIME_KEYS}
_IGNORED_BLOCKS = ("injected_prompt_block", "token_budget", "redacted_thinking", "image", "image_url", "document")


def is_message(value: object) -> bool:
    record = _unwrap(value)
    return any(key in record for key in (*_TEXT_KEYS, "tool_calls")) and (
        bool(_speaker(record)) or _has_only_text(record)
    )


def is_chat(items: list[Any]) -> bool:
    """Whether a message has a known role, or no author at all. Posts and comments also have authors and text."""
    return any(as_keyword(_speaker(record)) in ROLES or _has_only_text(record) for record in map(_unwrap, items))


def read_message(item: object, tool_calls: ToolCalls, dates: DateReader) -> list[Message]:
    """Parse one element of a list. Its tool calls and reasoning become separate messages."""
    record = {"text": item} if isinstance(item, str) else _unwrap(item)
    messages = [message for message in _record_messages(record, tool_calls) if message.tool or message.text.strip()]
    time = dates.parse(first_value(record, *_TIME_KEYS))
    for message in messages:
        message.time = time
    return messages


def read_content(content: object, role: Role, tool_calls: ToolCalls) -> Iterator[Message]:
    """Parse a string, or a list of text, thinking and tool blocks. Adjacent text blocks become one message."""
    blocks = content if isinstance(content, list) else [content]
    messages = (_block_message(block, role, tool_calls) for block in blocks)
    non_blank = (message for message in messages if message.tool or message.text.strip())
    for kind, run in groupby(non_blank, lambda message: message.kind):
        if kind == "text":
            yield Message(role, "\n\n".join(message.text for message in run))
        else:
            yield from run


def _unwrap(value: object) -> Record:
    """Merge a message with its envelope. Logs often wrap a message in an object that has the time."""
    record = fields(value)
    return record | fields(record.get("message"))


def _has_only_text(record: Record) -> bool:
    return record.keys() <= _BARE_KEYS and ("content" in record or "text" in record)


def _speaker(record: Record) -> str:
    speaker = first_value(record, *_ROLE_KEYS)
    if speaker is None and as_keyword(record.get("type")) in ROLES:
        speaker = record["type"]
    return as_string(first_value(fields(speaker), "role", "name") or speaker).strip()


def _record_messages(record: Record, tool_calls: ToolCalls) -> Iterator[Message]:
    speaker, content = _speaker(record), first_value(record, *_TEXT_KEYS)
    role = ROLES.get(speaker.lower() or "user")
    if role == "user":
        yield from read_content(content, "user", tool_calls)
    elif role == "assistant":
        yield Message("assistant", extract_text(first_value(record, "reasoning_content", "reasoning")), kind="thinking")
        yield from read_content(content, "assistant", tool_calls)
        for call in map(fields, [*listed(record.get("tool_calls")), record.get("function_call")]):
            if function := fields(call.get("function")) or call:
                arguments = first_value(function, "arguments", "args")
                yield tool_calls.call(as_string(function.get("name")), arguments, as_string(call.get("id")))
    elif role == "tool":
        text = extract_text(content) or (str(content) if isinstance(content, dict) else "")
        yield tool_calls.result(text, as_string(record.get("tool_call_id")))
    elif role is None and (text := extract_text(content)):
        yield Message("user", f"{speaker}: {text}")


def _block_message(value: object, role: Role, tool_calls: ToolCalls) -> Message:
    block = fields(value)
    kind = as_keyword(block.get("type"))
    if kind == "tool_use":
        return tool_calls.call(as_string(block.get("name")), block.get("input"), as_string(block.get("id")))
    if kind == "tool_result":
        outcome: Outcome = "failed" if is_true(block.get("is_error")) else "ok"
        return tool_calls.result(
            extract_text(block.get("content")), as_string(block.get("tool_use_id")), outcome=outcome
        )
    if kind in ("thinking", "reasoning") or is_true(block.get("thought")):
        return Message("assistant", extract_text(first_value(block, "thinking", "text")), kind="thinking")
    return Message(role, "" if kind in _IGNORED_BLOCKS else extract_text(value))

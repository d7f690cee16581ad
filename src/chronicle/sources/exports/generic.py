"""Plain message lists, as APIs, scripts and Chronicle 1.6.2 write them."""

from collections.abc import Iterator
from typing import Any

from chronicle.model import Message
from chronicle.sources.exports import blocks
from chronicle.sources.kit.fields import Clock, Fields, as_string, fields, first, listed, text_in, word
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


def is_message(value: object) -> bool:
    record = _opened(value)
    return any(key in record for key in (*_TEXT_KEYS, "tool_calls")) and (bool(_speaker(record)) or _is_bare(record))


def is_chat(items: list[Any]) -> bool:
    """Posts and comments have authors and text too; a chat has a role that we know, or names nobody at all."""
    return any(word(_speaker(record)) in ROLES or _is_bare(record) for record in map(_opened, items))


def read(item: object, traffic: ToolCalls, clock: Clock) -> list[Message]:
    """One element of a list. Its tool calls and reasoning are messages of their own."""
    record = {"text": item} if isinstance(item, str) else _opened(item)
    messages = [message for message in _messages(record, traffic) if message.tool or message.text.strip()]
    time = clock(first(record, *_TIME_KEYS))
    for message in messages:
        message.time = time
    return messages


def _opened(value: object) -> Fields:
    """Logs often keep the message proper inside an envelope that has the time."""
    record = fields(value)
    return record | fields(record.get("message"))


def _is_bare(record: Fields) -> bool:
    return record.keys() <= _BARE_KEYS and ("content" in record or "text" in record)


def _speaker(record: Fields) -> str:
    named = first(record, *_ROLE_KEYS)
    if named is None and word(record.get("type")) in ROLES:
        named = record["type"]
    return as_string(first(fields(named), "role", "name") or named).strip()


def _messages(record: Fields, traffic: ToolCalls) -> Iterator[Message]:
    speaker, content = _speaker(record), first(record, *_TEXT_KEYS)
    role = ROLES.get(speaker.lower() or "user")
    if role == "user":
        yield from blocks.read(content, "user", traffic)
    elif role == "assistant":
        yield Message("assistant", text_in(first(record, "reasoning_content", "reasoning")), kind="thinking")
        yield from blocks.read(content, "assistant", traffic)
        for call in map(fields, [*listed(record.get("tool_calls")), record.get("function_call")]):
            if function := fields(call.get("function")) or call:
                arguments = first(function, "arguments", "args")
                yield traffic.call(as_string(function.get("name")), arguments, as_string(call.get("id")))
    elif role == "tool":
        text = text_in(content) or (str(content) if isinstance(content, dict) else "")
        yield traffic.result(text, as_string(record.get("tool_call_id")))
    elif role is None and (text := text_in(content)):
        yield Message("user", f"{speaker}: {text}")

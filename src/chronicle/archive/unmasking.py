"""Restoring the secrets in a masked copy of a conversation from another copy that still has them.

A conversation that was pushed or exported is masked. When it comes back, its masked messages must not count as edits.
"""

from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from chronicle.model import Conversation, Message
from chronicle.text.masking import REDACTED

_Record = TypeVar("_Record", bound=Struct)


def unmask(copy: Conversation, other: Conversation) -> Conversation:
    """Replace each masked text that `other` has the original of. The result is marked as masked if any is left."""
    if not copy.masked:
        return copy
    others = {message.key: message for message in other.messages}
    messages = [_unmask_message(message, others.get(message.key)) for message in copy.messages]
    result = _unmask_fields(copy, other, "title", "summary", "branch")
    texts = [result.title, result.summary, result.branch, *(message.text for message in messages)]
    texts += [message.tool.command for message in messages if message.tool]
    return replace(result, messages=messages, masked=any(REDACTED in text for text in texts))


def _unmask_message(message: Message, other: Message | None) -> Message:
    if other is None or other == message:
        return message
    result = _unmask_fields(message, other, "text")
    if message.tool and other.tool:
        result.tool = _unmask_fields(message.tool, other.tool, "command", "reads", "writes")
    return result


def _unmask_fields(record: _Record, other: _Record, *names: str) -> _Record:
    return replace(record, **{name: _unmask_value(getattr(record, name), getattr(other, name)) for name in names})


def _unmask_value(masked: Any, other: Any) -> Any:
    """Both are strings, or both are tuples of strings."""
    if isinstance(masked, tuple):
        return tuple(map(_unmask_value, masked, other)) if len(masked) == len(other) else masked
    return other if _is_masked_form(masked, other) else masked


def _is_masked_form(masked: str, original: str) -> bool:
    """Compare the text around the masks. Masking `original` won't do: another machine may know other secrets."""
    start, *rest = masked.split(REDACTED)
    if not rest or not original.startswith(start) or original.count(REDACTED) > len(rest):
        return False
    *middle, end = (piece.lstrip("\n") for piece in rest)  # Masking a multi-line secret leaves its newlines behind.
    offset = len(start)
    for piece in middle:
        if (offset := original.find(piece, offset)) < 0:
            return False
        offset += len(piece)
    return original.endswith(end, offset)

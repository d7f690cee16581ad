"""Why a masked copy never replaces an original: before two copies merge, each gets back what the other still has."""

from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from chronicle.model import Conversation, Message
from chronicle.text.masking import REDACTED

Record = TypeVar("Record", bound=Struct)


def with_originals(copy: Conversation, other: Conversation) -> Conversation:
    """It stays marked as masked only while a message or detail of it still is."""
    if not copy.masked:
        return copy
    others = {each.key: each for each in other.messages}
    messages = [_message(each, others.get(each.key)) for each in copy.messages]
    mended = _restored(copy, other, "title", "summary", "branch")
    texts = [mended.title, mended.summary, mended.branch, *(each.text for each in messages)]
    texts += [each.tool.command for each in messages if each.tool]
    return replace(mended, messages=messages, masked=any(REDACTED in text for text in texts))


def _message(message: Message, other: Message | None) -> Message:
    if other is None or other == message:
        return message
    mended = _restored(message, other, "text")
    if message.tool and other.tool:
        mended.tool = _restored(message.tool, other.tool, "command", "reads", "writes")
    return mended


def _restored(record: Record, other: Record, *names: str) -> Record:
    return replace(record, **{name: _original(getattr(record, name), getattr(other, name)) for name in names})


def _original(masked: Any, other: Any) -> Any:
    if isinstance(masked, tuple):
        return tuple(map(_original, masked, other)) if len(masked) == len(other) else masked
    return other if _stands_for(masked, other) else masked


def _stands_for(masked: str, text: str) -> bool:
    """Judged by what is left of the text, not by masking it: the other machine may know other kinds of secret."""
    start, *rest = masked.split(REDACTED)
    if not rest or not text.startswith(start) or text.count(REDACTED) > len(rest):
        return False
    *middle, end = (piece.lstrip("\n") for piece in rest)  # A secret of several lines leaves its line ends.
    place = len(start)
    for piece in middle:
        if (place := text.find(piece, place)) < 0:
            return False
        place += len(piece)
    return text.endswith(end, place)

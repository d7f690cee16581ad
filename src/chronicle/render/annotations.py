"""A conversation's tags, type and record of changes."""

from collections.abc import Iterable

from chronicle.archive.reading import Chat
from chronicle.model import Change
from chronicle.render.labels import chat_line
from chronicle.render.records import Json, chat_json
from chronicle.text.dates import iso, local_minute
from chronicle.text.splitter import shorten

_VALUE_CHARS = 200


def annotations_text(chat: Chat, changes: Iterable[Change]) -> str:
    own = chat.annotations
    lines = [chat_line(chat), f"Tags: {', '.join(own.tags) or 'none'}", *([f"Type: {own.type}"] if own.type else [])]
    return "\n".join([*lines, *map(_change_line, changes)])


def annotations_json(chat: Chat) -> Json:
    changes = [
        {"time": iso(each.time), "field": each.field, "before": each.before, "after": each.after, "note": each.note}
        for each in chat.annotations.changes
    ]
    return chat_json(chat) | {"changes": changes}


def _change_line(change: Change) -> str:
    before, after = (
        f'"{shorten(value, _VALUE_CHARS)}"' if value else "none" for value in (change.before, change.after)
    )
    note = f" ({shorten(change.note, _VALUE_CHARS)})" if change.note else ""
    return f"{local_minute(change.time)}  {change.field}: {before} -> {after}{note}"

"""The short ways in which conversations and messages are named everywhere."""

from chronicle.archive.reading import Chat, Entry
from chronicle.text.dates import local_day
from chronicle.text.splitter import shorten

_KINDS = {"thinking": "thinking", "summary": "summary", "tool_call": "call", "tool_result": "result"}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def chat_line(chat: Chat, title_chars: int = 70) -> str:
    """Id, date, source, project and title."""
    place = [shorten(chat.folder.name, 40) + (f"@{shorten(chat.host, 30)}" if chat.folder.host else "")]
    return " · ".join(
        filter(None, [chat.id, local_day(chat.ended), chat.source, *place, shorten(chat.title, title_chars)])
    )


def speaker(entry: Entry) -> str:
    """`U` or `A` for dialogue; for the rest, what it is."""
    words = [entry.aside or "", _KINDS.get(entry.kind) or {"user": "U", "assistant": "A", "tool": "result"}[entry.role]]
    if entry.tool:
        failed = entry.kind == "tool_result" and entry.tool.outcome == "failed"
        words += [shorten(entry.tool.name, 40), "(failed)" if failed else ""]
    return " ".join(filter(None, words))


def entry_label(entry: Entry) -> str:
    return f"[{entry.number}] {speaker(entry)}:"

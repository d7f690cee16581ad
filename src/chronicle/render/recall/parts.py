"""The lines and JSON objects that the answers of fix, commands and blame share."""

from chronicle.activity.edits import FileEdit, relative_path
from chronicle.model import ConversationInfo, NumberedMessage
from chronicle.render.json import Json
from chronicle.render.text import clip_middle, one_line
from chronicle.text.dates import iso
from chronicle.text.splitter import shorten

_MAX_JSON_QUOTE_CHARS = 1000
_MAX_JSON_DIFF_LINES = 20


def showing(shown: int, total: int) -> str:
    return f"; showing {shown}" if shown < total else ""


def message_line(message: NumberedMessage, label: str, text: str, budget: int) -> str:
    return f"  [{message.number}] {label}: {one_line(text, budget)}"


def conclusion_line(message: NumberedMessage, budget: int) -> str:
    return f"  [{message.number}] the agent said: {clip_middle(' '.join(message.text.split()), budget)}"


def edit_label(edit: FileEdit) -> str:
    label = "a subagent edited" if edit.message.aside == "subagent" else "edited"
    return label if edit.outcome == "ok" else f"{label} (unconfirmed)"


def quote_json(message: NumberedMessage | None) -> Json | None:
    return {"message": message.number, "text": shorten(message.text, _MAX_JSON_QUOTE_CHARS)} if message else None


def edit_json(conversation: ConversationInfo, edit: FileEdit) -> Json:
    return {
        "message": edit.message.number,
        "time": iso(edit.message.time),
        "kind": "edit",
        "path": relative_path(edit.path, conversation.folder.root),
        "outcome": edit.outcome,
        "removed": edit.removed[:_MAX_JSON_DIFF_LINES],
        "added": edit.added[:_MAX_JSON_DIFF_LINES],
    }

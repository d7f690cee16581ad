"""The Markdown and JSON fragments that the insight reports share."""

from collections.abc import Iterable, Sequence

from chronicle.insights.decisions import Decision
from chronicle.insights.summary import ConversationSummary, KeyText
from chronicle.insights.todos import Todo
from chronicle.render.json import Json, info_json
from chronicle.text.dates import iso
from chronicle.text.splitter import shorten

_MAX_ITEM_CHARS = 220
_MAX_FILES = 8


def item_text(text: str, length: int = _MAX_ITEM_CHARS) -> str:
    """Shorten and capitalize text for a list. A name such as `useCart` or src/cart.py is not capitalized."""
    line = shorten(text, length)
    first_word = line.partition(" ")[0].rstrip(",:").replace("'", "")
    return line[0].upper() + line[1:] if first_word.isalpha() and first_word.islower() else line


def item_with_source(item: Decision | Todo) -> str:
    return f"{item_text(item.text)} ({item.conversation.id} [{item.message.number}])"


def bullets(lines: Sequence[str], limit: int | None = None, indent: str = "") -> list[str]:
    """A Markdown list of the first `limit` lines, ending with a count of the rest."""
    shown = list(lines[:limit])
    if omitted := len(lines) - len(shown):
        shown.append(f"and {omitted:,} more")
    return [f"{indent}- {line}" for line in shown]


def file_list(paths: Sequence[str]) -> str:
    listed = ", ".join(f"`{shorten(path, 100)}`" for path in paths[:_MAX_FILES])
    return f"{listed} and {len(paths) - _MAX_FILES:,} more" if len(paths) > _MAX_FILES else listed


def paragraphs(blocks: Iterable[Sequence[str]]) -> str:
    """Join blocks of lines with a blank line between them, skipping empty blocks."""
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def summary_json(summary: ConversationSummary) -> Json:
    return info_json(summary.conversation) | {
        "asked": summary.request and _quote_json(summary.request),
        "outcomes": list(map(_quote_json, summary.outcomes)),
        "steps_left": summary.steps_left,
        "decisions": list(map(decision_json, summary.decisions)),
        "todos": list(map(todo_json, summary.todos)),
        "files": summary.files,
    }


def decision_json(decision: Decision) -> Json:
    return {"id": decision.conversation.id} | _quote_json(decision)


def todo_json(todo: Todo) -> Json:
    done_in = todo.done_in and {"id": todo.done_in[0].id, "message": todo.done_in[1].number}
    return {"id": todo.conversation.id} | _quote_json(todo) | {"done": todo.done, "done_in": done_in}


def _quote_json(quote: KeyText | Decision | Todo) -> Json:
    message = quote.message
    return {"text": quote.text, "message": message.number, "role": message.role, "time": iso(message.time)}

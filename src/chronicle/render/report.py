"""The Markdown and JSON fragments that the insight reports share."""

import re
from collections.abc import Iterable, Sequence

from chronicle.insights.decisions import Decision
from chronicle.insights.headlines import capitalized
from chronicle.insights.outcomes import OutcomeKind, WorkOutcome
from chronicle.insights.summary import ConversationSummary, Request
from chronicle.progress.todos import Todo
from chronicle.render.json import Json, info_json
from chronicle.text.dates import iso
from chronicle.text.splitter import shorten

_MAX_ITEM_CHARS = 220
_MAX_FILES = 8
# A code span, or else what would start a tag, emphasis or a link.
_MARKUP = re.compile(r"(`+).+?\1|(<(?=[A-Za-z/!])|\*|(?<![^\W_])_(?=\w)|\](?=\())")
OUTCOME_LABELS: dict[OutcomeKind, str] = {
    "pull_request": "Opened a pull request",
    "commit": "Committed",
    "plan": "Worked on the plan",
    "report": "Outcome",
    "answer": "Outcome",
    "blocked": "Outcome",
    "planning": "Stopped at the plan",
    "undone": "Undone",
    "unfinished": "Stopped while working on",
}


def item_text(text: str, length: int = _MAX_ITEM_CHARS) -> str:
    return capitalized(shorten(text, length))


def escaped(text: str) -> str:
    """Keep quoted text from being read as Markdown or HTML, apart from its code spans."""
    return _MARKUP.sub(lambda found: f"\\{found[2]}" if found[2] else found[0], text)


def decision_text(decision: Decision) -> str:
    return escaped(f"Approved plan: {decision.text}" if decision.evidence == "plan" else capitalized(decision.text))


def item_with_source(item: Todo) -> str:
    return f"{escaped(item_text(item.text))} ({item.conversation.id} [{item.message.number}])"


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
        "headline": summary.headline,
        "asked": summary.request and _quote_json(summary.request),
        "outcomes": [_quote_json(each) | {"kind": each.kind} for each in summary.outcomes if each.is_result],
        "attempts": [_quote_json(each) | {"kind": each.kind} for each in summary.outcomes if not each.is_result],
        "commits": [{"hash": each.hash or None, "subject": each.subject} for each in summary.git.commits],
        "pull_requests": [{"url": each.url, "title": each.title} for each in summary.git.pull_requests],
        "steps_left": summary.steps_left,
        "decisions": list(map(decision_json, summary.decisions)),
        "todos": list(map(todo_json, summary.todos)),
        "files": summary.files,
    }


def decision_json(decision: Decision) -> Json:
    return {"id": decision.conversation.id} | _quote_json(decision) | {"evidence": decision.evidence}


def todo_json(todo: Todo) -> Json:
    done_in = todo.done_in and {"id": todo.done_in[0].id, "message": todo.done_in[1].number}
    return {"id": todo.conversation.id} | _quote_json(todo) | {"kind": todo.kind, "done": todo.done, "done_in": done_in}


def _quote_json(quote: Request | WorkOutcome | Decision | Todo) -> Json:
    message = quote.message
    return {"text": quote.text, "message": message.number, "role": message.role, "time": iso(message.time)}

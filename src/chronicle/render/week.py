"""The weekly report, as Markdown for a status update and as JSON."""

from collections.abc import Sequence
from datetime import date, datetime

from chronicle.api.insights import WeeklyReport
from chronicle.handoff.receipts import ReceiptState
from chronicle.insights.summary import ConversationSummary
from chronicle.insights.week import ProjectWeek, WeekTotals
from chronicle.render.json import Json, info_json
from chronicle.render.report import bullets, file_list, item_text, item_with_source, paragraphs, summary_json
from chronicle.render.text import pluralize
from chronicle.text.dates import iso
from chronicle.text.splitter import shorten

_MAX_CONVERSATIONS = 10  # For each project.
_MAX_ITEMS = 8


def week_text(report: WeeklyReport) -> str:
    week = report.week
    totals = _totals_text(week.totals) if week.totals.conversations else "No conversations"
    overview = f"{totals}{'' if week.is_over else ' so far'} ({_previous_week_text(week.previous)})."
    if week.projects and (quiet := ", ".join(sorted(folder.name for folder in week.gone_quiet))):
        overview += f" Nothing new in {shorten(quiet, 200)}."
    others = [_handoff_text(handoff, handoff.project) for handoff in report.other_handoffs]
    return paragraphs(
        [
            [f"# Week of {_date_range(week.monday, week.sunday)}"],
            [overview],
            *(block for project in week.projects for block in _project_blocks(project, report.handoffs_of(project))),
            ["## Other open handoffs", *bullets(others, _MAX_ITEMS)] if others else [],
        ]
    )


def week_json(report: WeeklyReport) -> Json:
    week = report.week
    return {
        "start": week.monday.isoformat(),
        "end": week.sunday.isoformat(),
        "is_over": week.is_over,
        "activity": _totals_json(week.totals),
        "week_before": _totals_json(week.previous),
        "projects": [_project_json(project, report.handoffs_of(project)) for project in week.projects],
        "gone_quiet": [folder.name for folder in week.gone_quiet],
        "other_handoffs": list(map(_handoff_json, report.other_handoffs)),
    }


def _date_range(first: date, last: date) -> str:
    """Such as "2 to 8 March 2026". The first date has a month and a year only where they differ from the last's."""
    month = f" {first:%B}" if first.month != last.month else ""
    year = f" {first.year}" if first.year != last.year else ""
    return f"{first.day}{month}{year} to {last.day} {last:%B %Y}"


def _totals_text(totals: WeekTotals) -> str:
    days = f" on {pluralize(totals.days, 'day')}" if totals.days else ""
    return f"{pluralize(totals.conversations, 'conversation')} and {pluralize(totals.prompts, 'prompt')}{days}"


def _previous_week_text(totals: WeekTotals) -> str:
    return f"the week before: {_totals_text(totals) if totals.conversations else 'none'}"


def _project_blocks(project: ProjectWeek, handoffs: Sequence[ReceiptState]) -> list[list[str]]:
    summaries = project.summaries
    decided = [item_with_source(decision) for summary in summaries for decision in summary.decisions]
    still_open = [_handoff_text(handoff) for handoff in handoffs]
    still_open += [item_with_source(todo) for summary in reversed(summaries) for todo in summary.open_todos]
    topics = f" Topics: {', '.join(project.topics)}." if project.topics else ""
    return [
        [f"## {project.folder.name or 'Outside any project'}"],
        [f"{_totals_text(project.totals)} ({_previous_week_text(project.previous)}).{topics}"] if summaries else [],
        bullets(_work_items(project)),
        ["Decided:", *bullets(decided[::-1], _MAX_ITEMS)] if decided else [],
        ["Still open:", *bullets(still_open, _MAX_ITEMS)] if still_open else [],
        [f"Changed {pluralize(len(project.files), 'file')}: {file_list(project.files)}."] if project.files else [],
    ]


def _work_items(project: ProjectWeek) -> list[str]:
    """The project's conversations in order. If there are too many, those with the most prompts and files are kept."""
    summaries = project.summaries
    largest = sorted(summaries, key=lambda each: -len(each.prompt_times) - len(each.files))[:_MAX_CONVERSATIONS]
    items = [_conversation_text(summary) for summary in summaries if summary in largest]
    if omitted := len(summaries) - len(largest):
        items.append(f"and {pluralize(omitted, 'smaller conversation')}")
    if project.scripted:
        last = project.scripted[0]
        items.append(f"{pluralize(len(project.scripted), 'scripted run')}, last: {shorten(last.title, 60)} ({last.id})")
    return items


def _conversation_text(summary: ConversationSummary) -> str:
    day = f"{datetime.fromtimestamp(summary.last_active):%a}" if summary.last_active else ""
    steps_left = f"{pluralize(summary.steps_left, 'step')} left" if summary.steps_left else ""
    details = ", ".join(filter(None, [day, steps_left, summary.conversation.id]))
    title = f"**{item_text(summary.conversation.title, 80)}** ({details})"
    outcomes = [item_text(outcome.text, len(outcome.text)) for outcome in summary.outcomes] or ["Not answered."]
    return f"{title}: {outcomes[0]}" if len(outcomes) == 1 else "\n".join([title, *bullets(outcomes, indent="  ")])


def _handoff_text(handoff: ReceiptState, project: str = "") -> str:
    parts = (handoff.promise, handoff.next_safe_action and f"Next: {handoff.next_safe_action}")
    text = " ".join(item_text(part).rstrip(".") + "." for part in parts if part)
    label = ", ".join(filter(None, [f"Handoff {shorten(handoff.id, 40)}", project, "stale" if handoff.changes else ""]))
    return f"{label}: {text or item_text(handoff.status)} ({handoff.conversation_id})"


def _project_json(project: ProjectWeek, handoffs: Sequence[ReceiptState]) -> Json:
    return {
        "name": project.folder.name or None,
        "project": project.folder.project or None,
        "activity": _totals_json(project.totals),
        "week_before": _totals_json(project.previous),
        "topics": project.topics,
        "files": project.files,
        "conversations": list(map(summary_json, project.summaries)),
        "scripted": list(map(info_json, project.scripted)),
        "handoffs": list(map(_handoff_json, handoffs)),
    }


def _totals_json(totals: WeekTotals) -> Json:
    return {"conversations": totals.conversations, "prompts": totals.prompts, "days": totals.days}


def _handoff_json(handoff: ReceiptState) -> Json:
    return {
        "receipt_id": handoff.id,
        "id": handoff.conversation_id,
        "project": handoff.project or None,
        "time": iso(handoff.time),
        "promise": handoff.promise,
        "next_safe_action": handoff.next_safe_action,
        "stale": bool(handoff.changes),
    }

"""The weekly summary, with the handoffs that are still open, as Markdown for a status report and as JSON."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta

from msgspec import Struct, to_builtins

from chronicle.archive.filters import Filters
from chronicle.archive.reading import Archive
from chronicle.archive.select import across_projects
from chronicle.handoff.receipts import ReceiptState, open_receipts
from chronicle.insights.summary import ConversationSummary
from chronicle.insights.week import ProjectWeek, Week, WeekTotals, summarise_week
from chronicle.render.insights import account_json, bullets, file_list, item, paragraphs, source
from chronicle.render.json import Json, info_json
from chronicle.render.text import pluralize
from chronicle.text.dates import iso
from chronicle.text.splitter import shorten

_MOST_CHATS = 10
_MOST_ITEMS = 8


class WeeklyReport(Struct, frozen=True):
    week: Week
    handoffs: list[ReceiptState]  # Those that were saved before the week ended, and are open now.

    def handoffs_of(self, project: ProjectWeek) -> list[ReceiptState]:
        return [each for each in self.handoffs if each.folder and each.folder.project == project.folder.project]

    @property
    def other_handoffs(self) -> list[ReceiptState]:
        placed = [each for project in self.week.projects for each in self.handoffs_of(project)]
        return [each for each in self.handoffs if each not in placed]


def weekly_report(archive: Archive, filters: Filters, week: str = "") -> WeeklyReport:
    summary = summarise_week(archive, filters, week)
    receipts = open_receipts(archive, across_projects(filters).project)
    return WeeklyReport(summary, [each for each in receipts if date.fromtimestamp(each.time) <= _sunday(summary)])


def week_text(report: WeeklyReport) -> str:
    week = report.week
    if week.activity.conversations:
        overview = f"{_activity(week.activity)}{'' if week.is_over else ' so far'} ({_before(week.before)})."
    else:
        overview = f"No conversations{'' if week.is_over else ' so far'} ({_before(week.before)})."
    quiet = ", ".join(sorted(folder.name for folder in week.gone_quiet))
    others = [_handoff(each, each.project) for each in report.other_handoffs]
    return paragraphs(
        [
            [f"# Week of {_days(week.monday, _sunday(week))}"],
            [overview + (f" Nothing new in {shorten(quiet, 200)}." if quiet and week.projects else "")],
            *(block for project in week.projects for block in _project_blocks(project, report.handoffs_of(project))),
            ["## Other open handoffs", *bullets(others, _MOST_ITEMS)] if others else [],
        ]
    )


def _sunday(week: Week) -> date:
    return week.monday + timedelta(days=6)


def _days(first: date, last: date) -> str:
    start = f"{first.day}" + f" {first:%B}" * (first.month != last.month) + f" {first.year}" * (first.year != last.year)
    return f"{start} to {last.day} {last:%B %Y}"


def _activity(activity: WeekTotals) -> str:
    days = f" on {pluralize(activity.days, 'day')}" if activity.days else ""
    return f"{pluralize(activity.conversations, 'conversation')} and {pluralize(activity.prompts, 'prompt')}{days}"


def _before(activity: WeekTotals) -> str:
    return f"the week before: {_activity(activity) if activity.conversations else 'none'}"


def _project_blocks(project: ProjectWeek, handoffs: Sequence[ReceiptState]) -> list[list[str]]:
    told = project.accounts
    # Where not all fit, those that took the most work do.
    largest = sorted(told, key=lambda account: -len(account.prompt_times) - len(account.files))[:_MOST_CHATS]
    work = [_work(account) for account in told if account in largest]
    if len(told) > len(largest):
        work.append(f"and {pluralize(len(told) - len(largest), 'smaller conversation')}")
    if project.scripted:
        latest = project.scripted[0]
        work.append(
            f"{pluralize(len(project.scripted), 'scripted run')}, last: {shorten(latest.title, 60)} ({latest.id})"
        )
    decided = [
        f"{item(each.text)} ({source(each.conversation, each.message)})" for one in told for each in one.decisions
    ]
    still_open = [_handoff(each) for each in handoffs]
    still_open += [
        f"{item(each.text)} ({source(each.conversation, each.message)})"
        for one in told[::-1]
        for each in one.open_todos
    ]
    topics = f" Topics: {', '.join(project.topics)}." if project.topics else ""
    return [
        [f"## {project.folder.name or 'Outside any project'}"],
        [f"{_activity(project.activity)} ({_before(project.before)}).{topics}"] if told else [],
        bullets(work),
        ["Decided:", *bullets(decided[::-1], _MOST_ITEMS)] if decided else [],
        ["Still open:", *bullets(still_open, _MOST_ITEMS)] if still_open else [],
        [f"Changed {pluralize(len(project.files), 'file')}: {file_list(project.files)}."] if project.files else [],
    ]


def _work(account: ConversationSummary) -> str:
    day = f"{datetime.fromtimestamp(account.last_active):%a}" if account.last_active else ""
    left = f"{pluralize(account.steps_left, 'step')} left" if account.steps_left else ""
    title = (
        f"**{item(account.conversation.title, 80)}** ({', '.join(filter(None, [day, left, account.conversation.id]))})"
    )
    outcomes = [item(gist.text, len(gist.text)) for gist in account.outcomes] or ["Not answered."]
    return f"{title}: {outcomes[0]}" if len(outcomes) == 1 else "\n".join([title, *bullets(outcomes, indent="  ")])


def _handoff(handoff: ReceiptState, project: str = "") -> str:
    parts = (handoff.promise, handoff.next_safe_action and f"Next: {handoff.next_safe_action}")
    said = " ".join(item(part).rstrip(".") + "." for part in parts if part)
    label = ", ".join(filter(None, [f"Handoff {shorten(handoff.id, 40)}", project, "stale" if handoff.changes else ""]))
    return f"{label}: {said or item(handoff.status)} ({handoff.chat_id})"


def week_json(report: WeeklyReport) -> Json:
    week = report.week
    return {
        "start": week.monday.isoformat(),
        "end": _sunday(week).isoformat(),
        "is_over": week.is_over,
        "activity": to_builtins(week.activity),
        "week_before": to_builtins(week.before),
        "projects": [
            {
                "name": project.folder.name or None,
                "project": project.folder.project or None,
                "activity": to_builtins(project.activity),
                "week_before": to_builtins(project.before),
                "topics": project.topics,
                "files": project.files,
                "conversations": [account_json(account) for account in project.accounts],
                "scripted": [info_json(conversation) for conversation in project.scripted],
                "handoffs": [_handoff_json(each) for each in report.handoffs_of(project)],
            }
            for project in week.projects
        ],
        "gone_quiet": [folder.name for folder in week.gone_quiet],
        "other_handoffs": [_handoff_json(each) for each in report.other_handoffs],
    }


def _handoff_json(handoff: ReceiptState) -> Json:
    return {
        "receipt_id": handoff.id,
        "id": handoff.chat_id,
        "project": handoff.project or None,
        "time": iso(handoff.time),
        "promise": handoff.promise,
        "next_safe_action": handoff.next_safe_action,
        "stale": bool(handoff.changes),
    }

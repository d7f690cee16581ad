"""Grouping conversations into pieces of work, and choosing the few lines that tell an outsider what each came to."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from chronicle.insights.decisions import Decision
from chronicle.insights.headlines import is_task, stands_alone
from chronicle.insights.outcomes import OutcomeKind, WorkOutcome, restates
from chronicle.insights.summary import ConversationSummary
from chronicle.progress.todos import Todo
from chronicle.progress.work import own_branch
from chronicle.text.english import matter_terms

Size = Literal["main", "small", "upkeep", "question"]
StepKind = OutcomeKind | Literal["title", "request", "follow_up"]
"""title, request: only the conversation's subject is known. follow_up: the agent's report on a later request."""

_LINES_PER_PIECE = 5  # Shared by its conversations, but each may have one.
_MAIN_WORK_FILES = 5
_MAX_ASKED_CHARS = 600


class Step(Struct, frozen=True):
    kind: StepKind
    text: str
    url: str = ""


class PieceOfWork(Struct, frozen=True):
    """The conversations of one branch or thread, or a single one."""

    name: str  # Empty if nothing describes it well.
    size: Size
    summaries: list[ConversationSummary]  # Oldest first.
    steps: list[Step]
    omitted: int  # How many plans and commits had no room among the steps.

    @property
    def chores(self) -> list[str]:
        return list(dict.fromkeys(each.chore for each in self.summaries if each.chore))

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(path for each in self.summaries for path in each.files))

    @property
    def decisions(self) -> list[Decision]:
        """An approved plan is told as work, and a correction of the agent means little to an outsider."""
        found = (decision for each in self.summaries for decision in each.decisions)
        return [each for each in found if each.evidence in ("answer", "statement")]

    @property
    def open_todos(self) -> list[Todo]:
        """Those that read as an item of work, and not as a remark from the conversation."""
        found = (todo for each in self.summaries for todo in each.open_todos)
        return [each for each in found if each.kind in ("ticket", "plan") or is_task(each.text) or _is_note(each)]


def pieces_of_work(summaries: Sequence[ConversationSummary]) -> list[PieceOfWork]:
    """The largest first. The summaries must be oldest first."""
    thread_branches = {each.conversation.thread: name for each in summaries if (name := own_branch(each.conversation))}
    groups: dict[str, list[ConversationSummary]] = defaultdict(list)
    for summary in summaries:
        thread = summary.conversation.thread
        groups[own_branch(summary.conversation) or thread_branches.get(thread, thread)].append(summary)
    by_size = sorted(groups.values(), key=lambda group: -sum(len(one.prompt_times) + len(one.files) for one in group))
    return list(map(_piece, by_size))


def _is_note(todo: Todo) -> bool:
    return todo.kind in ("deferred", "next") and todo.message.role == "user" and stands_alone(todo.text)


def _piece(group: list[ConversationSummary]) -> PieceOfWork:
    steps: list[Step] = []
    omitted, room = 0, math.ceil(_LINES_PER_PIECE / len(group))
    for summary in group:
        results = _results(summary)
        # "Add coupon codes" says more than a plan's heading such as "Coupons".
        largest = sorted(results, key=lambda each: (each.kind == "plan" and not is_task(each.text), -each.edits))[:room]
        shown = [each for each in results if each.url or each in largest]
        omitted += len(results) - len(shown)
        for step in _steps_of(summary, shown, is_alone=len(group) == 1):
            # Work that goes on from a plan, or from where another conversation stopped, stands for both.
            steps = [each for each in steps if each.url or not _goes_on(summary, step, each)]
            steps.append(step)
    if any(each.url for each in steps):
        steps = [each for each in steps if each.kind != "request"]
    name = _name_of(group, steps)
    # A report or a request that only says the name again adds nothing.
    steps = [each for each in steps if each.kind not in ("report", "request") or not _adds_nothing(each.text, name)]
    return PieceOfWork(name, _size_of(group, name, steps), group, steps, omitted)


def _goes_on(summary: ConversationSummary, step: Step, earlier: Step) -> bool:
    is_open = earlier.kind in ("planning", "unfinished")
    return step.text == earlier.text or (is_open and restates(earlier.text, summary.headline))


def _adds_nothing(text: str, name: str) -> bool:
    return text != name and matter_terms(text) <= matter_terms(name)


def _results(summary: ConversationSummary) -> list[WorkOutcome]:
    """A pull request stands for its commits."""
    return summary.of_kind("pull_request") or summary.of_kind("plan", "commit")


def _steps_of(summary: ConversationSummary, results: Sequence[WorkOutcome], *, is_alone: bool) -> Iterator[Step]:
    """Its best evidence of what was done, and how it stopped."""
    stops = summary.of_kind("planning", "unfinished", "undone", "blocked")
    if not results:
        own = Step("title", summary.title) if summary.title else Step("request", summary.subject)
        reports = [_step(each) for each in summary.of_kind("report", "answer") if _tells(summary, each)]
        is_told = any(each.kind != "blocked" and restates(each.text, own.text) for each in stops)
        is_listed = is_alone or (summary.is_work and (summary.title or is_task(own.text)))
        yield from [own] if own.text and is_listed and not is_told else []
        yield from reports[:_LINES_PER_PIECE] if is_alone else []
    elif is_alone and not (summary.title or summary.branch or results[0].url):
        earlier = (each for each in summary.of_kind("report") if each.message.position < results[0].message.position)
        yield from (_step(each) for each in earlier if _tells(summary, each))
    yield from map(_step, (*results, *stops))


def _step(outcome: WorkOutcome) -> Step:
    return Step("follow_up" if outcome.task else outcome.kind, outcome.text.removesuffix("."), outcome.url)


def _tells(summary: ConversationSummary, report: WorkOutcome) -> bool:
    """Whether the agent's sentence is on the subject and in plain words, and so can stand for the work."""
    if report.kind == "answer":
        return bool(summary.title or summary.subject)
    asked = f"{summary.title} {summary.request.message.text[:_MAX_ASKED_CHARS] if summary.request else ''}"
    asked = asked if report.task is None else report.task
    # A name from the code that the user never used is a detail of how it was done.
    code = report.text.split("`")[1::2]
    is_on_subject = matter_terms(report.text) & matter_terms(asked) and all(name in asked for name in code)
    return bool(report.is_plain and is_on_subject and stands_alone(report.text))


def _name_of(group: Sequence[ConversationSummary], steps: Sequence[Step]) -> str:
    pull_requests = [each.text for each in steps if each.url and each.text]
    if len(pull_requests) == 1 and steps[0].url:
        return pull_requests[0]
    # The one that names its ticket is the longest.
    branch = max((each.branch for each in group), key=lambda name: (name.endswith(")"), len(name)))
    title = next((each.title for each in group if each.title), "")
    lines = [each.text for each in steps if each.text and each.kind not in ("report", "follow_up", "answer", "blocked")]
    if lines and steps[0].kind == "report":  # It is on a matter of its own.
        lines.append(steps[0].text)
    if len(group) > 1 and branch:
        return branch
    if len(lines) == 1:
        return lines[0]
    if len(lines) > 1:
        return title or branch or "Separate changes"
    if len(group) == 1 and len(group[0].files) == 1 and not group[0].chore:
        branch = ""  # Its name would overstate one small change.
    # "Added refunds" is a better name than a branch's, but "The check is now shared" is not.
    report = next((each.text for each in steps if each.kind == "report"), "")
    return report if report and not (branch and report.startswith("The ")) else branch


def _size_of(group: Sequence[ConversationSummary], name: str, steps: Sequence[Step]) -> Size:
    if all(each.chore for each in group) and all(
        each.kind in ("title", "report", "follow_up", "answer") for each in steps
    ):
        return "upkeep"
    if not any(each.is_work or each.of_kind("pull_request", "planning") for each in group):
        return "question"
    files = {path for each in group for path in each.files}
    is_large = any(each.url for each in steps) or len(steps) > 2 or len(files) >= _MAIN_WORK_FILES
    return "main" if name and is_large else "small"

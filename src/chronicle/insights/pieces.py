"""Grouping conversations into pieces of work, and naming and sizing each for a reader who was not there."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from chronicle.insights.changes import is_prose
from chronicle.insights.headlines import (
    is_task,
    names_code,
    reads_as_title,
    stands_alone,
    ticket_of,
    without_plan_label,
)
from chronicle.insights.outcomes import restates
from chronicle.insights.steps import Step, main_steps, steps_of
from chronicle.insights.summary import ConversationSummary
from chronicle.progress.todos import Todo
from chronicle.progress.work import own_branch
from chronicle.text.english import matter_terms

Size = Literal["main", "small", "upkeep", "question", "other"]
"""other: nothing describes it well, or it is too slight to tell."""

_MAX_BRANCH_CHANGES = 3
_MAX_LOOSE_CHANGES = 5  # Without a branch to sum them up, they may be unrelated.
_MAIN_WORK_FILES = 8
_MAIN_WORK_CONVERSATIONS = 3
_MAIN_WORK_CHANGES = 3


class PieceOfWork(Struct, frozen=True):
    """The conversations of one ticket, branch or thread, or a single one."""

    name: str  # Empty if nothing names it.
    size: Size
    summaries: list[ConversationSummary]  # Oldest first.
    steps: list[Step]
    omitted: int = 0  # How many plans and commits had no room among the steps.

    @property
    def chores(self) -> list[str]:
        return list(dict.fromkeys(each.chore for each in self.summaries if each.chore))

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(path for each in self.summaries for path in each.files))

    @property
    def open_todos(self) -> list[Todo]:
        return [todo for each in self.summaries for todo in each.open_todos if _is_item_of_work(todo)]


def pieces_of_work(summaries: Sequence[ConversationSummary]) -> list[PieceOfWork]:
    """The largest first. The summaries must be of one project, and oldest first."""
    thread_branches = {each.conversation.thread: name for each in summaries if (name := own_branch(each.conversation))}
    groups: dict[str, list[ConversationSummary]] = defaultdict(list)
    for summary in summaries:
        thread = summary.conversation.thread
        groups[own_branch(summary.conversation) or thread_branches.get(thread, thread)].append(summary)
    is_writing = all(each.conversation.folder.project and all(map(is_prose, each.files)) for each in summaries)
    by_ticket: dict[str, list[PieceOfWork]] = defaultdict(list)
    for key, group in groups.items():
        piece = _piece(group)
        is_slight = _is_errand(piece) and not is_writing
        by_ticket[ticket_of(_branch_of(group)) or key].append(replace(piece, size="other") if is_slight else piece)
    pieces = (parts[0] if len(parts) == 1 else _joined(ticket, parts) for ticket, parts in by_ticket.items())
    return sorted(pieces, key=lambda piece: -sum(len(one.prompts) + len(one.files) for one in piece.summaries))


def _is_item_of_work(todo: Todo) -> bool:
    """False for a remark from the conversation, and for a command to run."""
    if todo.kind in ("ticket", "plan", "check"):
        return todo.kind != "check"
    is_note = todo.kind in ("deferred", "next") and todo.message.role == "user"
    return (is_note or is_task(todo.text)) and stands_alone(todo.text)


def _piece(group: list[ConversationSummary]) -> PieceOfWork:
    branch, all_steps = _branch_of(group), steps_of(group)
    is_named = reads_as_title(branch)
    steps, omitted = main_steps(all_steps, _MAX_BRANCH_CHANGES if branch else _MAX_LOOSE_CHANGES, is_named=is_named)
    if is_named:  # A request that is not an order is a remark.
        steps = [each for each in steps if each.kind != "request" or is_task(each.text) or not group[0].is_work]
    name = _name_of(group, steps)
    is_told = bool(steps) or is_named
    steps = [each for each in steps if each.text == name or not _adds_nothing(each, name, steps, branch)]
    size = _size_of(group, all_steps, steps)
    if size == "question":
        is_told = any(each.kind == "title" or (each.kind == "answer" and not is_task(name)) for each in steps)
    return PieceOfWork(name, size if name and (is_told or size == "upkeep") else "other", group, steps, omitted)


def _joined(ticket: str, parts: Sequence[PieceOfWork]) -> PieceOfWork:
    """A ticket's branches, one line for each. The first names the whole."""
    group = sorted((each for part in parts for each in part.summaries), key=lambda each: each.last_active or 0)
    name = _branch_of(parts[0].summaries)
    steps: list[Step] = []
    for part in parts:
        line = _branch_of(part.summaries).removesuffix(f" ({ticket})")
        if part is parts[0] or line == ticket:
            steps += part.steps
        else:
            # The branch's name alone would pass for work that was done.
            stops = [each for each in part.steps if each.kind in ("planning", "unfinished", "undone")]
            steps += [*(stops or [Step("title", line)]), *(each for each in part.steps if each.url)]
    return PieceOfWork(
        name, "main" if any(each.is_work for each in group) else parts[0].size, group, steps, parts[0].omitted
    )


def _is_errand(piece: PieceOfWork) -> bool:
    """Whether it is a note or a page that was written on request, with no plan, title or commit."""
    is_only_asked = all(each.kind in ("request", "report", "follow_up") for each in piece.steps)
    return is_only_asked and len(piece.files) == 1 and is_prose(piece.files[0])


def _adds_nothing(step: Step, name: str, steps: Sequence[Step], branch: str) -> bool:
    """Whether it only says the name again, or is a report that leans on the conversation, as "The check…" does."""
    if step.kind == "report" and name == branch and step.text.startswith("The "):
        return True
    if step.kind == "report" and Step("request", name) in steps and restates(step.text, name):
        return True
    return step.kind in ("report", "request", "plan") and matter_terms(step.text) <= matter_terms(name)


def _branch_of(group: Sequence[ConversationSummary]) -> str:
    return max((each.branch for each in group), key=lambda name: (bool(ticket_of(name)), len(name)))


def _name_of(group: Sequence[ConversationSummary], steps: Sequence[Step]) -> str:
    pull_requests = [each.text for each in steps if each.url and each.text]
    if len(pull_requests) == 1 and steps[0].url:
        return pull_requests[0]
    branch = _branch_of(group)
    title = next(
        (without_plan_label(each.title) if each.of_kind("plan") else each.title for each in group if each.title), ""
    )
    lines = [each.text for each in steps if each.text and each.kind not in ("report", "follow_up", "answer", "blocked")]
    if lines and steps[0].kind == "report":  # It is on a matter of its own.
        lines.append(steps[0].text)
    if len(group) > 1 and branch:
        says_it_better = len(lines) == 1 and matter_terms(branch) and matter_terms(branch) <= matter_terms(lines[0])
        return lines[0] if says_it_better and not names_code(lines[0]) else branch
    if len(lines) == 1:
        return lines[0]
    if len(lines) > 1:
        return title or branch or "Separate changes"
    if len(group) == 1 and len(group[0].files) == 1 and not (group[0].chore or group[0].git.commits):
        branch = ""  # Its name would overstate one small change.
    # "Added refunds" is a better name than a branch's, but "The check is now shared" is not.
    report = next((each.text for each in steps if each.kind == "report"), "")
    return report if report and not (branch and report.startswith("The ")) else branch


def _size_of(group: Sequence[ConversationSummary], steps: Sequence[Step], shown: Sequence[Step]) -> Size:
    has_many_changes = sum(each.is_change for each in steps) >= _MAIN_WORK_CHANGES
    has_result = has_many_changes or any(each.kind not in ("title", "report", "follow_up", "answer") for each in shown)
    if all(each.chore for each in group) and not has_result:
        return "upkeep"
    if not any(each.is_work or each.of_kind("pull_request", "planning") for each in group):
        return "question"
    is_large = (
        has_many_changes
        or any(each.url for each in steps)
        or sum(each.is_work for each in group) >= _MAIN_WORK_CONVERSATIONS
        or len({path for each in group for path in each.files}) >= _MAIN_WORK_FILES
    )
    return "main" if is_large else "small"

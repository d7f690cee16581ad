"""Grouping conversations into pieces of work, and choosing the few lines that tell an outsider what each came to."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from chronicle.insights.headlines import branch_line, is_task, request_line
from chronicle.insights.outcomes import OutcomeKind, WorkOutcome, restates
from chronicle.insights.summary import ConversationSummary
from chronicle.text.english import matter_terms

Size = Literal["main", "small", "upkeep", "question"]
StepKind = OutcomeKind | Literal["planned", "request", "question"]
"""planned: one conversation stopped at a plan, and a later one took it up. request, question: only that is known."""

_LINES_PER_PIECE = 4  # Shared by its conversations, but each has at least one.
_MAIN_WORK_FILES = 5


class Step(Struct, frozen=True):
    kind: StepKind
    text: str
    url: str = ""


class PieceOfWork(Struct, frozen=True):
    """The conversations of one branch or thread, or a single one."""

    name: str
    size: Size
    summaries: list[ConversationSummary]  # Oldest first.
    steps: list[Step]
    chores: list[str]  # What the conversations without a step did, such as "merges".


def pieces_of_work(summaries: Sequence[ConversationSummary]) -> list[PieceOfWork]:
    """The largest first. The summaries must be oldest first."""
    thread_branches = {each.conversation.thread: name for each in summaries if (name := _branch(each))}
    groups: dict[str, list[ConversationSummary]] = defaultdict(list)
    for summary in summaries:
        thread = summary.conversation.thread
        groups[_branch(summary) or thread_branches.get(thread, thread)].append(summary)
    by_size = sorted(groups.values(), key=lambda group: -sum(len(one.prompt_times) + len(one.files) for one in group))
    return list(map(_piece, by_size))


def _branch(summary: ConversationSummary) -> str:
    return branch_line(summary.conversation.branch)


def _piece(group: list[ConversationSummary]) -> PieceOfWork:
    steps: list[Step] = []
    chores: dict[str, None] = {}
    for summary in group:
        own = list(_steps_of(summary, max(1, _LINES_PER_PIECE // len(group))))
        if len(group) > 1:
            # Under a name for the whole, a request adds something only if it reads as a task.
            is_clear = summary.has_own_title
            own = [each for each in own if is_clear or each.kind not in ("request", "question") or is_task(each.text)]
        if steps and steps[-1].kind == "planning" and restates(steps[-1].text, summary.headline):
            plan = steps.pop().text
            own = [each for each in own if each.url or each.kind == "planning" or not restates(each.text, plan)]
            steps += [] if any(each.url for each in own) else [Step("planned", plan)]
        elif not own and (chore := _chore_of(summary, is_alone=len(group) == 1)):
            chores[chore] = None
        steps += [each for each in own if each not in steps]
    return PieceOfWork(_name_of(group, steps), _size_of(group, steps), group, steps, list(chores))


def _chore_of(summary: ConversationSummary, *, is_alone: bool) -> str:
    other = "" if is_alone else "small changes" if summary.files else "questions"
    return (summary.request and summary.request.chore) or other


def _steps_of(summary: ConversationSummary, limit: int) -> Iterator[Step]:
    """Its best evidence of what was done, and how it stopped. A pull request stands for its commits."""

    def of_kind(*kinds: OutcomeKind) -> list[WorkOutcome]:
        return [each for each in summary.outcomes if each.kind in kinds]

    # A report on a side matter would pass for the result of the whole.
    subject = matter_terms(f"{summary.headline} {_branch(summary)} {summary.request.text if summary.request else ''}")
    on_subject = [each for each in of_kind("report") if subject & matter_terms(each.text)]
    reports = sorted(on_subject, key=lambda each: -len(subject & matter_terms(each.text)))
    # "Add coupon codes" says more than a plan's heading such as "Coupons".
    changes = sorted(of_kind("plan", "commit"), key=lambda each: each.kind == "plan" and not is_task(each.text))
    done = of_kind("pull_request") or changes[:limit] or reports[:1]
    if shown := [*done, *of_kind("planning", "unfinished")]:
        yield from (Step(each.kind, each.text, each.url) for each in shown)
    elif summary.request and not summary.request.chore:
        asked = summary.headline if summary.has_own_title else request_line(summary.request.message)
        yield from [Step("request" if summary.files else "question", asked)] if asked else []
        yield from (Step(each.kind, each.text) for each in of_kind("answer") if limit == _LINES_PER_PIECE)


def _name_of(group: Sequence[ConversationSummary], steps: Sequence[Step]) -> str:
    pull_requests = [each.text for each in steps if each.url and each.text]
    if len(pull_requests) == 1 and steps[0].url:
        return pull_requests[0]
    if len(group) == 1 and steps and steps[0].kind == "question":
        return steps[0].text
    branch = next(filter(None, map(_branch, group)), "")
    if len(group) == 1 and len(steps) == 1 and steps[0].kind not in ("report", "unfinished") and steps[0].text:
        return steps[0].text if branch or steps[0].kind in ("commit", "plan") else group[0].headline
    return group[0].headline if not branch or (len(group) == 1 and group[0].has_own_title) else branch


def _size_of(group: Sequence[ConversationSummary], steps: Sequence[Step]) -> Size:
    files = {path for each in group for path in each.files}
    kinds = {each.kind for each in steps}
    if not steps and all(each.request and each.request.chore for each in group):
        return "upkeep"
    if not files and kinds <= {"question", "answer"}:
        return "question"
    is_main = "pull_request" in kinds or len(steps) > 2 or (steps and len(files) >= _MAIN_WORK_FILES)
    return "main" if is_main else "small"

"""The few lines that tell an outsider what the conversations of one branch or thread came to."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from chronicle.insights.changes import is_prose
from chronicle.insights.headlines import is_task, names_code, stands_alone, without_plan_label
from chronicle.insights.outcomes import OutcomeKind, WorkOutcome, restates
from chronicle.insights.summary import ConversationSummary
from chronicle.paths import basename
from chronicle.text.english import key_terms, matter_terms

StepKind = OutcomeKind | Literal["title", "request", "follow_up"]
"""title, request: only the conversation's subject is known. follow_up: the agent's report on a later request."""

_MAX_REPORTS = 5
_MAX_ASKED_CHARS = 600
_ADDS_TESTS = re.compile(r"add (?:\w+ ){0,2}tests?\b", re.IGNORECASE)
# The group that matches is what a change does away with.
_GIVES_UP = re.compile(
    r"\bfrom (.+?) to |^replace (.+?) with |\binstead of (.+)|^(?:revert|remove) (.+)", re.IGNORECASE
)


class Step(Struct, frozen=True):
    kind: StepKind
    text: str
    url: str = ""
    edits: int = 0
    is_detail: bool = False  # Whether only someone who works on the code would care.

    @property
    def is_change(self) -> bool:
        return self.kind in ("plan", "commit")


def steps_of(group: Sequence[ConversationSummary]) -> list[Step]:
    """In order, without those that later work went on from or took back."""
    steps: list[Step] = []
    for summary in group:
        if summary.files:
            steps = [each for each in steps if each.kind != "planning" or _carries_out(summary, each)]
            steps = [replace(each, kind="plan") if each.kind == "planning" else each for each in steps]
        for step in _steps_in(summary, is_alone=len(group) == 1):
            steps = [each for each in steps if each.url or not _supersedes(summary, step, each)]
            # Later requests on a branch are about its details.
            if step.kind != "request" or all(each.kind != "request" for each in steps):
                steps.append(step)
    steps = [replace(each, text=without_plan_label(each.text)) if each.kind == "plan" else each for each in steps]
    has_result = any(each.url or each.is_change for each in steps)
    return [each for each in steps if each.kind != "request" or not has_result]


def main_steps(steps: Sequence[Step], limit: int, *, is_named: bool) -> tuple[list[Step], int]:
    """Keep the largest changes, and count those that had no room. Details are kept only if nothing else is known."""
    is_told = is_named or any(each.url or (each.is_change and not each.is_detail) for each in steps)
    changes = [each for each in steps if each.is_change and not (each.is_detail and is_told)]
    # "Add coupon codes" says more than a plan's heading such as "Coupons".
    changes.sort(key=lambda each: (each.kind == "plan" and len(matter_terms(each.text)) < 2, -each.edits))
    return [each for each in steps if not each.is_change or each in changes[:limit]], len(changes[limit:])


def _carries_out(summary: ConversationSummary, plan: Step) -> bool:
    """Whether it has no result of its own, and changed a file that is named after the plan's subject."""
    names = " ".join(basename(path).replace("_", " ").replace(".", " ") for path in summary.files if not is_prose(path))
    has_own_work = summary.chore or summary.of_kind("pull_request", "plan", "commit")
    return not has_own_work and bool(matter_terms(names) & matter_terms(plan.text))


def _supersedes(summary: ConversationSummary, step: Step, earlier: Step) -> bool:
    is_open = earlier.kind in ("planning", "unfinished")
    if step.text == earlier.text or (is_open and restates(earlier.text, summary.headline)):
        return True
    if earlier.kind == "plan" and step.kind == "commit" and _is_within(without_plan_label(earlier.text), step.text):
        return True
    if step.is_change and earlier.is_change and (found := _GIVES_UP.search(step.text)):
        return _is_within(found[found.lastindex or 0], earlier.text)
    return False


def _is_within(part: str, whole: str) -> bool:
    terms = key_terms(part)
    return bool(terms) and terms <= key_terms(whole)


def _steps_in(summary: ConversationSummary, *, is_alone: bool) -> Iterator[Step]:
    """Its best evidence of what was done, and how it stopped. A pull request stands for its commits."""
    results = summary.of_kind("pull_request") or summary.of_kind("plan", "commit")
    stops = summary.of_kind("planning", "unfinished", "undone", "blocked")
    if not results:
        own = Step("title", summary.title) if summary.title else Step("request", summary.subject)
        reports = [_step(each) for each in summary.of_kind("report", "answer") if _tells(summary, each)]
        is_told = any(each.kind != "blocked" and restates(each.text, own.text) for each in stops)
        is_listed = is_alone or (summary.is_work and (summary.title or is_task(own.text)))
        yield from [own] if own.text and is_listed and not is_told else []
        yield from reports[:_MAX_REPORTS] if is_alone else []
    elif is_alone and not (summary.title or summary.branch or results[0].url):
        earlier = (each for each in summary.of_kind("report") if each.message.position < results[0].message.position)
        yield from (_step(each) for each in earlier if _tells(summary, each))
    for step in map(_step, results):
        is_for_chore = step.kind == "commit" and summary.chore
        yield replace(step, is_detail=bool(is_for_chore or names_code(step.text) or _ADDS_TESTS.match(step.text)))
    yield from map(_step, stops)


def _step(outcome: WorkOutcome) -> Step:
    kind: StepKind = "follow_up" if outcome.task else outcome.kind
    return Step(kind, outcome.text.removesuffix("."), outcome.url, outcome.edits)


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

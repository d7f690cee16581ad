"""What came of a conversation. Pull requests, commits and plans say it best, and the agent's reports fill the gaps."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from chronicle.activity.edits import edited_paths
from chronicle.activity.git import GitWork
from chronicle.activity.plans import proposed_plan
from chronicle.insights.decisions import approved_plan
from chronicle.insights.headlines import DANGLING, capitalized, change_line, chore_of, is_housekeeping, request_line
from chronicle.model import NumberedMessage
from chronicle.progress.work import Exchange
from chronicle.text.english import IRREGULAR_PAST, WORK_VERBS, key_terms, matter_terms, term_overlap
from chronicle.text.splitter import shorten
from chronicle.text.statements import Statement, statements
from chronicle.text.titles import plan_heading
from chronicle.text.words import stem

OutcomeKind = Literal["pull_request", "commit", "plan", "report", "answer", "planning", "unfinished"]
"""plan: an approved plan that the agent carried out. report: its account of edits that it didn't commit.
planning: the conversation stopped at a plan that was not approved there. unfinished: it stopped in the middle of edits.
"""

_MAX_COMMITS = 3
_MIN_REPORTED_SHARE = 0.2  # Of its edits, apart from chores. A report on fewer is about a detail.
_MAX_SENTENCE_CHARS = 260
_OPENING_SENTENCES = 4
_MIN_UNFINISHED_EDITS = 3
_MIN_RESTATEMENT_OVERLAP = 0.7
_PLAN_FILE = re.compile(r"/\.[\w-]+/plans/")  # Where an app keeps the plan that its agent is drafting.

_OPENING = re.compile(
    r"(?:(?:yes|no|done|ok|okay|sure|right|perfect|great|fixed|result|good catch)(?:[:,]| [-—–]) +)?"
    r"(?:(?:i|we)(?:'ve| have)?(?: also| just| now| successfully)* (?=\w))?"
)
_NEW_STATE = re.compile(r"(?:\S+ ){1,8}(?:now|no longer) (?!i |we |let )")
_CHANGE_TERMS = frozenset(
    map(stem, WORK_VERBS - {"ask", "check", "confirm", "look", "review", "test", "try", "use", "verify"})
)
_LINE_NUMBERS = re.compile(r" \((?:lines? \d|`?[\w./-]+:\d)[^()]*\)")
_NO_NEWS = re.compile(
    r"^(?:here(?:'s| is| are)|let me|let's|now |next|i(?:'ll| will|'m| can| could| see| need| have a| now| understand)"
    r"|you(?:'re| are) |good |great |sorry|i apologi|based on|looking at|(?:before|after|if|try"
    r"|option|problem)\b|this |that|these |they |it |both )"
    r"|\b(?:let me know|feel free|would you like|want me to|if you(?:'d)? (?:want|like)"
    r"|the following|as follows|above|below|unused|you \w+ed)\b"
    r"|\b(?:tests?|checks?|lint\w*|build|ci)\b.{0,40}\b(?:pass(?:es|ed|ing)?|green|clean)\b"
)


class WorkOutcome(Struct, frozen=True):
    kind: OutcomeKind
    message: NumberedMessage
    text: str
    url: str = ""  # Of a pull request.


def changed_paths(message: NumberedMessage, folder: str) -> list[str]:
    """As `edited_paths`, without the agent's drafts of a plan."""
    return [path for path in edited_paths(message, folder) if not _PLAN_FILE.search(path)]


def find_outcomes(exchanges: Sequence[Exchange], git: GitWork) -> list[WorkOutcome]:
    """In order. A conversation that only did chores, or whose reports say nothing, has none."""
    edits = [step.position for each in exchanges for step in each.steps if _is_change(step, each)]
    found = [WorkOutcome("pull_request", each.message, change_line(each.title), each.url) for each in git.pull_requests]
    last_commit = max((commit.message.position for commit in git.commits), default=-1)
    for outcome in (*_main_commits(git, edits), *_plans_and_reports(exchanges, last_commit)):
        if not any(restates(outcome.text, earlier.text) for earlier in found):
            found.append(outcome)
    if not found and not edits:
        found += _answers(exchanges)
    found += _unapproved_plan(exchanges, edits)
    found.sort(key=lambda outcome: outcome.message.position)
    return [replace(outcome, text=shorten(outcome.text, 2 * _MAX_SENTENCE_CHARS)) for outcome in found]


def _is_change(step: NumberedMessage, exchange: Exchange) -> bool:
    return bool(step.tool and step.tool.writes and changed_paths(step, exchange.work.conversation.folder.path))


def _changes(exchange: Exchange, after: int = -1) -> int:
    return sum(step.position > after and _is_change(step, exchange) for step in exchange.steps)


def restates(one: str, other: str) -> bool:
    return term_overlap(key_terms(one), key_terms(other)) >= _MIN_RESTATEMENT_OVERLAP


def _main_commits(git: GitWork, edits: Sequence[int]) -> Iterator[WorkOutcome]:
    """Those with the most edits behind them."""
    sizes, previous = [], -1
    for commit in git.commits:
        if not is_housekeeping(commit.subject):
            sizes.append((sum(previous < edit < commit.message.position for edit in edits), commit))
        previous = commit.message.position
    for _, commit in sorted(sizes, key=lambda each: -each[0])[:_MAX_COMMITS]:
        yield WorkOutcome("commit", commit.message, change_line(commit.subject))


def _plans_and_reports(exchanges: Sequence[Exchange], last_commit: int) -> Iterator[WorkOutcome]:
    """The plans that led to edits, and for the edits that no commit describes, the agent's report or the request."""
    all_edits = sum(_changes(each) for each in exchanges if not (each.prompt and chore_of(each.prompt)))
    for exchange in filter(_changes, exchanges):
        prompt, reply, uncommitted = exchange.prompt, exchange.reply, _changes(exchange, after=last_commit)
        plans = [
            (each, plan_heading(plan)) for each in (prompt, *exchange.steps) if each and (plan := approved_plan(each))
        ]
        is_cut_short = exchange is exchanges[-1] and uncommitted and not reply
        if plans:
            yield WorkOutcome("unfinished" if is_cut_short else "plan", *plans[-1])
        elif not prompt or chore_of(prompt):
            continue
        elif is_cut_short and uncommitted >= _MIN_UNFINISHED_EDITS and (asked := request_line(prompt)):
            yield WorkOutcome("unfinished", exchange.steps[-1], asked)
        elif reply and uncommitted >= _MIN_REPORTED_SHARE * all_edits and (report := _report(reply)):
            yield WorkOutcome("report", reply, report)


def _unapproved_plan(exchanges: Sequence[Exchange], edits: Sequence[int]) -> Iterator[WorkOutcome]:
    """The last plan, if no edit came after it."""
    proposals = [(step, plan) for each in exchanges for step in each.steps if (plan := proposed_plan(step))]
    for step, plan in proposals[-1:]:
        if step.position > max(edits, default=-1) and not approved_plan(step):
            yield WorkOutcome("planning", step, plan_heading(plan))


def _answers(exchanges: Sequence[Exchange]) -> list[WorkOutcome]:
    """The start of the first reply that says something."""
    replies = (each.reply for each in exchanges[:3] if each.reply)
    return next(([WorkOutcome("answer", reply, text)] for reply in replies if (text := _opening(reply))), [])


def _report(reply: NumberedMessage) -> str:
    """The first sentence that says what was changed, or else how the reply opens."""
    deeds = (each for each in statements(reply) if _is_deed(each) and _is_news(each))
    deed = next(deeds, None)
    return capitalized(_LINE_NUMBERS.sub("", deed.text_after(_OPENING))).rstrip(":") if deed else _opening(reply)


def _opening(reply: NumberedMessage) -> str:
    """Its first sentence with news, and the next if that one is short. Those after a list are afterthoughts."""
    prose = list(takewhile(lambda each: not each.marker, statements(reply)))[:_OPENING_SENTENCES]
    news = [
        each.text_after(_OPENING) if _is_deed(each) else each.text
        for each in prose
        if _is_news(each) and not each.text.endswith(":")
    ]
    is_short = len(news) > 1 and len(news[0]) < _MAX_SENTENCE_CHARS // 4
    return capitalized(" ".join(news[: 2 if is_short else 1]))


def _is_news(statement: Statement) -> bool:
    """Whether it stands alone, unlike "Applied.", "All tests pass" and "Now let me commit"."""
    if statement.is_question or statement.nested or statement.has_checkbox or len(statement.text) > _MAX_SENTENCE_CHARS:
        return False
    if statement.text.endswith(":") and (DANGLING.search(statement.wording) or _NEW_STATE.match(statement.wording)):
        return False
    if _NO_NEWS.search(statement.wording) or len(matter_terms(statement.text)) < 2:
        return False
    # It must be more than names from the code, which the wording has blanked.
    return bool(matter_terms(statement.wording.replace("_", "")))


def _is_deed(statement: Statement) -> bool:
    """Whether it starts as "I added…" or "The cart now…" do."""
    verb = statement.text_after(_OPENING).partition(" ")[0].lower()
    is_past = verb in (*IRREGULAR_PAST, "set", "put", "split") or (verb.endswith("ed") and stem(verb) in _CHANGE_TERMS)
    return is_past or _NEW_STATE.match(statement.wording) is not None

"""What came of a conversation. Pull requests, commits and plans say it best, and the agent's reports fill the gaps."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from chronicle.activity.git import GitWork
from chronicle.activity.plans import proposed_plan
from chronicle.insights.changes import Change
from chronicle.insights.decisions import approved_plan
from chronicle.insights.headlines import capitalized, change_line, is_housekeeping, stands_alone, task_line
from chronicle.model import NumberedMessage
from chronicle.progress.work import Exchange
from chronicle.text.english import IRREGULAR_PAST, WORK_VERBS, key_terms, matter_terms, term_overlap
from chronicle.text.splitter import shorten
from chronicle.text.statements import Statement
from chronicle.text.titles import plan_heading
from chronicle.text.words import stem

OutcomeKind = Literal[
    "pull_request",
    "commit",
    "report",  # The agent's account of edits that it didn't commit.
    "answer",
    "blocked",  # The agent's word that it could not finish.
    "plan",  # Edits followed this approved plan. They may not have completed it.
    "planning",  # No work followed this plan in the conversation.
    "unfinished",  # The conversation stopped in the middle of the edits for this plan or request.
    "undone",  # The user had the edits for this plan or request taken back.
]

_MAX_COMMITS = 10
_MIN_REPORTED_SHARE = 0.2  # Of its edits, apart from chores. A report on fewer is about a detail.
_MAX_SENTENCE_CHARS = 260
_OPENING_SENTENCES = 4
_MIN_UNFINISHED_EDITS = 3
_MIN_RESTATEMENT_OVERLAP = 0.7

# A lead-in whose sentence only the list after it completes.
_DANGLING = re.compile(r"\b(?:as|with|that|to|by|for|in|of|is|are|\w+ing):$")
_GAVE_UP = re.compile(
    r"\b(?:i|we) ?(?:could ?n[o']t|can ?n?[o']t|(?:was|were|am|'m) (?:unable|not able) to|wasn't able to|did ?n[o']t)"
    r" (?:fully )?(?:finish|complete|fix|implement|get|make|proceed|continue)\b|\b(?:i'm|i am|we're|we are) blocked\b"
)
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
    edits: int = 0  # How many are behind it.
    is_plain: bool = False  # Whether a report says what was changed in a sentence, and not in an item of a list.
    task: str | None = None  # For a report on later and lesser edits: their own request, if that reads as a title.

    @property
    def is_result(self) -> bool:
        """False if the text says what was wanted, and not what came of it."""
        return self.kind not in ("plan", "planning", "unfinished", "undone")


def find_outcomes(exchanges: Sequence[Exchange], changes: Sequence[Change], git: GitWork) -> list[WorkOutcome]:
    """In order. A conversation that only did chores, or whose reports say nothing, has none."""
    edits = [position for change in changes for position in change.edits]
    found = [WorkOutcome("pull_request", each.message, change_line(each.title), each.url) for each in git.pull_requests]
    for outcome in (*_main_commits(git, edits), *_accounts(changes, git, exchanges[-1])):
        if outcome.kind == "blocked" or not any(restates(outcome.text, earlier.text) for earlier in found):
            found.append(outcome)
    if not found and not edits:
        found += _answers(exchanges)
    found += _plan_without_work(exchanges, edits)
    found.sort(key=lambda outcome: outcome.message.position)
    return [replace(outcome, text=shorten(outcome.text, 2 * _MAX_SENTENCE_CHARS)) for outcome in found]


def restates(one: str, other: str) -> bool:
    return term_overlap(key_terms(one), key_terms(other)) >= _MIN_RESTATEMENT_OVERLAP


def _main_commits(git: GitWork, edits: Sequence[int]) -> list[WorkOutcome]:
    """Those with the most edits behind them."""
    found, previous = [], -1
    subjects = {commit.subject for commit in git.commits}
    for commit in git.commits:
        if not is_housekeeping(commit.subject) and f'Revert "{commit.subject}"' not in subjects:
            size = sum(previous < edit < commit.message.position for edit in edits)
            found.append(WorkOutcome("commit", commit.message, change_line(commit.subject), edits=size))
        previous = commit.message.position
    return sorted(found, key=lambda each: -each.edits)[:_MAX_COMMITS]


def _accounts(changes: Sequence[Change], git: GitWork, last: Exchange) -> Iterator[WorkOutcome]:
    """The plans that led to edits, and for the edits that no commit describes, the agent's report or the request."""
    last_commit = max((commit.message.position for commit in git.commits), default=-1)
    committed = matter_terms(" ".join(commit.subject for commit in git.commits))
    all_edits = sum(len(change.edits) for change in changes if not change.chore)
    for change in (each for each in changes if not each.chore):
        exchange, uncommitted = change.exchange, sum(edit > last_commit for edit in change.edits)
        reply, is_cut_short = exchange.reply_statements, exchange is last and uncommitted and not exchange.reply
        plan = _plan_of(change)
        if change.is_undone or (is_cut_short and (plan or uncommitted >= _MIN_UNFINISHED_EDITS)):
            title = exchange.work.conversation.title
            fallback = title if change.is_undone and len(changes) == 1 and stands_alone(title) else ""
            if asked := plan[1] if plan else task_line(exchange) or fallback:
                yield WorkOutcome("undone" if change.is_undone else "unfinished", exchange.steps[-1], asked)
            continue
        if plan:
            yield WorkOutcome("planning" if change.only_saves_a_plan else "plan", *plan, edits=len(change.edits))
        excuse = next((each for each in reply if _GAVE_UP.search(each.wording)), None)
        if excuse and change is changes[-1]:
            yield WorkOutcome("blocked", excuse.message, excuse.text)
        elif not plan and not excuse and (report := _report(change)):
            # The first request is what the conversation was for, even if commits on other matters came later.
            is_apart = git.commits and not change.has_commit and len(committed & matter_terms(report.text)) < 2
            if (is_apart and change is changes[0]) or uncommitted >= _MIN_REPORTED_SHARE * all_edits:
                is_main = change is changes[0] or 2 * len(change.edits) > all_edits
                yield report if is_main else replace(report, task=task_line(exchange))


def _plan_of(change: Change) -> tuple[NumberedMessage, str] | None:
    """The last plan that was approved before one of its edits, with its heading."""
    before = (each for each in reversed(_messages(change.exchange)) if each.position < change.edits[-1])
    return next(((each, plan_heading(plan)) for each in before if (plan := approved_plan(each))), None)


def _plan_without_work(exchanges: Sequence[Exchange], edits: Sequence[int]) -> list[WorkOutcome]:
    """The last plan that the agent proposed, if no edit came after it."""
    later = (step for each in exchanges for step in each.steps if not edits or step.position > edits[-1])
    return [WorkOutcome("planning", step, plan_heading(plan)) for step in later if (plan := proposed_plan(step))][-1:]


def _messages(exchange: Exchange) -> list[NumberedMessage]:
    return [exchange.prompt, *exchange.steps] if exchange.prompt else exchange.steps


def _answers(exchanges: Sequence[Exchange]) -> list[WorkOutcome]:
    """The start of the first reply that says something."""
    replies = (each.reply_statements for each in exchanges[:3])
    return next(([WorkOutcome("answer", reply[0].message, text)] for reply in replies if (text := _opening(reply))), [])


def _report(change: Change) -> WorkOutcome | None:
    """The reply's first sentence that says what was changed, or else how it opens."""
    reply = change.exchange.reply_statements
    deed = next((each for each in reply if _is_deed(each) and _is_news(each)), None)
    text = capitalized(_LINE_NUMBERS.sub("", deed.text_after(_OPENING))).rstrip(":") if deed else _opening(reply)
    is_plain = len(reply) == 1 or bool(deed and not deed.marker)
    return WorkOutcome("report", reply[0].message, text, edits=len(change.edits), is_plain=is_plain) if text else None


def _opening(reply: Sequence[Statement]) -> str:
    """Its first sentence with news, and the next if that one is short. Those after a list are afterthoughts."""
    prose = list(takewhile(lambda each: not each.marker, reply))[:_OPENING_SENTENCES]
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
    if statement.text.endswith(":") and (_DANGLING.search(statement.wording) or _NEW_STATE.match(statement.wording)):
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

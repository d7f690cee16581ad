"""What became of a piece of noted work.

Work that was due at once is open only until other work goes on past it, since agents seldom tick off what they finish.
Work that was put off is open until something takes it up. Where the evidence doesn't say, its fate is unknown.
"""

import math
import re
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Literal

from chronicle.activity.edits import edits, is_edit
from chronicle.activity.runs import is_command
from chronicle.activity.shell import working_steps
from chronicle.archive.bm25 import TermStats
from chronicle.archive.conditions import Condition, mentioning
from chronicle.archive.reading import Archive
from chronicle.archive.sequels import calling, naming_most_of, on_branch_named
from chronicle.model import ConversationInfo, NumberedMessage
from chronicle.paths import basename
from chronicle.progress import cues
from chronicle.progress.checkout import file_contains, git_state
from chronicle.progress.noting import NotedWork
from chronicle.progress.work import Exchange, Work, WorkReader, exchanges_after
from chronicle.text.english import key_terms, without_verbs
from chronicle.text.statements import Statement

# The share of a to-do's subject that a statement must name to be about it.
_NEAR_SHARE = 0.5  # In its own conversation, or in one that carried that on.
_FAR_SHARE = 0.65
_REPORT_SHARE = 0.75  # For saying that it is done.
_NEXT_EXCHANGES = 3  # So soon after a remark, work on it need not name it in any one sentence.
_MAX_MENTIONS = 6  # How many other conversations are read for each to-do.
_MIN_BRANCH_TERMS = 3
_COMMENT_CHARS = 40  # A comment whose end was reworded is still the same one.
_IDENTIFIER = re.compile(r"`(\w*(?:[a-z][A-Z]|[a-z]_[a-z])\w*)(?:\(\))?`")
_CLAUSE_END = re.compile(r"[,;] (?:but|though|although|so|and|which)\b|; ")

# These say that something is put off or at fault, which no report of the fix would repeat.
_NOT_THE_SUBJECT = key_terms(
    "future task deferred postponed separately pre-existing issue scope worth pr bug lose broken missing incorrect"
)

DoneIn = tuple[ConversationInfo, NumberedMessage]  # The message that finished it.
Fate = DoneIn | Literal["open", "unknown"]


class _TodoSubject:
    """The things that a to-do names. A rare word counts for more than one that the project uses every day."""

    def __init__(self, archive: Archive, text: str) -> None:
        self.identifiers = set(_IDENTIFIER.findall(text))
        stats = TermStats(archive, without_verbs(key_terms(text) - _NOT_THE_SUBJECT))
        self.weights = {term: math.log(2 + stats.total / (count + 1)) for term, count in stats.counts.items()}

    def is_in(self, said: Collection[str], share: float) -> bool:
        named = [weight for term, weight in self.weights.items() if term in said]
        enough = max(1, share * min(4, len(self.weights)))  # One rare word is not enough.
        return len(named) >= enough and sum(named) >= share * sum(self.weights.values())


class Fates:
    """Follows the work that one conversation noted, through the rest of it and through later conversations."""

    def __init__(self, reader: WorkReader, work: Work) -> None:
        self._reader, self._work = reader, work

    def of(self, item: NotedWork) -> Fate:
        after = exchanges_after(item.last_seen or item.message, self._work, self._successors)
        subject = _TodoSubject(self._reader.archive, item.subject or item.text)
        match item.kind:
            case "check":
                return "open" if self._was_never_run(item, after) else "unknown"
            case "comment":
                return "open" if self._comment_remains(item, after) else "unknown"
            case "plan" | "next":
                return self._fate_of_due_work(item, subject, after)
            case "question":
                return "unknown" if after else self._fate_elsewhere(item, subject)
            case "ticket":
                fate = self._fate_of_ticket(item) if item.key else "open"
            case "deferred":
                fate = _fate_in_words(subject, after, _NEAR_SHARE)
                if fate == "open" and (_is_taken_up_at_once(subject, after) or self._was_reworked(item, subject)):
                    return "unknown"
        return self._fate_elsewhere(item, subject) if fate == "open" else fate

    @cached_property
    def _successors(self) -> list[Work]:
        return self._reader.successors(self._work)

    @cached_property
    def _has_later_commits(self) -> bool:
        state = git_state(self._work.conversation, self._work.project_files, self._reader.until)
        return bool(state and state.commits)

    def _fate_elsewhere(self, item: NotedWork, subject: _TodoSubject) -> Fate:
        """Look in the later conversations that the index says name it, and at later commits and branches."""
        if len(subject.weights) < 2:
            return "open"
        naming = naming_most_of(sorted(subject.weights, key=lambda term: (-subject.weights[term], term)))
        others = self._later(item, naming)
        after = [each for each in exchanges_after(item.message, self._work, others) if each.work is not self._work]
        if (fate := _fate_in_words(subject, after, _FAR_SHARE)) != "open" or item.message.time is None:
            return fate
        conversation = self._work.conversation
        ended = conversation.ended or item.message.time
        subjects = (each.subject for each in self._reader.commits(conversation.folder) if each.time > ended)
        is_committed = any(
            subject.is_in(self._reader.key_terms(each), _FAR_SHARE) or _names_ticket(each, item) for each in subjects
        )
        branches = (key_terms(basename(each)) for each in self._reader.later_branches(conversation))
        has_branch = any(len(named) >= _MIN_BRANCH_TERMS and named <= key_terms(item.text) for named in branches)
        return "unknown" if is_committed or has_branch else "open"

    def _fate_of_due_work(self, item: NotedWork, subject: _TodoSubject, after: Sequence[Exchange]) -> Fate:
        """It is open if nothing was done after it, or if the last word on that work says that it is still to do."""
        thread = self._work.conversation.thread
        fate = _fate_in_words(subject, [each for each in after if each.work.conversation.thread == thread], _NEAR_SHARE)
        if fate != "open":
            return fate
        if any(_calls_off(subject, each) for each in after):
            return "unknown"
        is_open = True
        for exchange in after:
            said = exchange.reply_statements
            is_same_turn = exchange is after[0] and not exchange.prompt and exchange.work is self._work
            if is_same_turn and item.message.role == "user" and said and cues.ALL_DONE.match(said[0].wording):
                return self._work.conversation, said[0].message
            left = (each for each in said if cues.UNDONE.search(each.wording) or each.is_question)
            if any(subject.is_in(key_terms(each.text), _NEAR_SHARE) for each in left):
                is_open = True
            elif any(map(_does_work, exchange.steps)):
                # An agent that was cut short, or is stuck, had no reason to update its plan.
                is_stuck = not said or any(cues.UNDONE.search(each.wording) for each in (said[0], said[-1]))
                is_waiting = item.is_waiting and not any(cues.ALL_DONE.match(each.wording) for each in said)
                is_open = is_open and is_same_turn and item.kind == "plan" and (is_stuck or is_waiting)
        return "open" if is_open and not self._has_later_commits else "unknown"

    def _fate_of_ticket(self, item: NotedWork) -> Fate:
        """A ticket is taken up when a user brings it to an agent, or a branch is named after it."""
        others = [
            other
            for condition in (mentioning(item.key), on_branch_named(item.key))
            for other in self._later(item, condition)
        ]
        for work in (self._work, *others):
            if closing := next((each for each in work.tickets if each.key == item.key and not each.title), None):
                return work.conversation, closing.message
        for exchange in exchanges_after(item.message, self._work, others):
            asked = exchange.prompt.text if exchange.prompt else ""
            if _names_ticket(f"{exchange.work.conversation.branch} {asked}", item):
                return "unknown"
        return "open"

    def _was_reworked(self, item: NotedWork, subject: _TodoSubject) -> bool:
        """Whether later edits came with talk of the very code that it names."""
        return any(
            exchange.has_edits and any(name in statement.text for statement, _ in exchange.statement_terms)
            for name in subject.identifiers
            for exchange in exchanges_after(item.message, self._work, self._later(item, mentioning(name)))
        )

    def _later(self, item: NotedWork, condition: Condition) -> list[Work]:
        return self._reader.later(self._work.conversation, item.message.time, condition, _MAX_MENTIONS)

    def _was_never_run(self, item: NotedWork, after: Sequence[Exchange]) -> bool:
        """Whether a plan was carried out, but no command since has included one of its test commands."""
        if not any(exchange.has_edits for exchange in after):
            return False
        ran = _tests_run(after)
        for wanted in (each for each in _test_commands(item.key) if each not in ran):
            others = self._later(item, calling(wanted))
            if wanted not in _tests_run(exchanges_after(item.message, self._work, others)):
                return True
        return False

    def _comment_remains(self, item: NotedWork, after: Sequence[Exchange]) -> bool:
        """Ask the checkout if it is on this machine, and otherwise the later edits."""
        start = item.subject[:_COMMENT_CHARS]
        if (is_there := file_contains(self._work.conversation.folder, item.key, start)) is not None:
            return is_there
        later = list(edits((step for each in after for step in each.steps if start in step.text), ""))
        return not later or any(start in line for line in later[-1].new)


def _finished_work(statement: Statement) -> str:
    """The clauses of a statement that report something as done."""
    if statement.has_checkbox or statement.is_question:
        return statement.text if statement.marker == "done" else ""
    is_listed_as_done = statement.marker and cues.REPORT_HEADING.match(statement.heading)
    if not (is_listed_as_done or cues.REPORT.search(statement.wording)):
        return ""
    ends = [*(match.start() for match in _CLAUSE_END.finditer(statement.wording)), len(statement.text)]
    clauses = map(slice, [0, *ends], ends)
    return "".join(statement.text[clause] for clause in clauses if not cues.UNDONE.search(statement.wording[clause]))


def _fate_in_words(subject: _TodoSubject, after: Sequence[Exchange], share: float) -> Fate:
    """Look for a report that it is done, for the user calling it off, and for edits that come with talk of it."""
    fate: Fate = "open"
    for exchange in after:
        if _calls_off(subject, exchange):
            return "unknown"
        for statement, said in exchange.statement_terms:
            if not subject.is_in(said, share):
                continue
            reported = key_terms(_finished_work(statement))
            if _is_report_on(subject, reported) and statement.message in (exchange.prompt, exchange.reply):
                return exchange.work.conversation, statement.message
            if exchange.has_edits or subject.is_in(reported, share):
                is_left = statement.message is exchange.reply and cues.STILL_LEFT.search(statement.wording)
                fate = "open" if is_left and not subject.is_in(reported, share) else "unknown"
    return fate


def _is_report_on(subject: _TodoSubject, reported: frozenset[str]) -> bool:
    """A long sentence may have the words by chance, so they must be a fair part of it."""
    return subject.is_in(reported, _REPORT_SHARE) and 3 * len(reported & subject.weights.keys()) >= len(reported)


def _names_ticket(text: str, item: NotedWork) -> bool:
    return bool(item.key and re.search(rf"(?<![a-z\d]){re.escape(item.key)}(?!\d)", text, re.IGNORECASE))


def _calls_off(subject: _TodoSubject, exchange: Exchange) -> bool:
    said = exchange.work.statements(exchange.prompt) if exchange.prompt else []
    called_off = (each.text[cue.end() :] for each in said if (cue := cues.CALLED_OFF.search(each.wording)))
    return any(subject.is_in(key_terms(text), _NEAR_SHARE) for text in called_off)


def _is_taken_up_at_once(subject: _TodoSubject, after: Sequence[Exchange]) -> bool:
    """Whether one of the next few exchanges is about it, and leads to edits."""
    soon = [each for each in after if each.prompt][:_NEXT_EXCHANGES]
    for exchange, following in pairwise([*soon, *soon[-1:]]):
        if (exchange.has_edits or following.has_edits) and subject.is_in(exchange.terms, _NEAR_SHARE):
            return True
    return False


def _does_work(step: NumberedMessage) -> bool:
    commands = working_steps(step.tool.command) if step.tool and is_command(step) else []
    return is_edit(step) or any(not each.only_prints for each in commands)


def _tests_run(exchanges: Sequence[Exchange]) -> str:
    tools = (step.tool for exchange in exchanges for step in exchange.steps if step.tool and is_command(step))
    return "\n".join(each for tool in tools if tool.outcome != "declined" for each in _test_commands(tool.command))


def _test_commands(command: str) -> list[str]:
    return [" ".join((step.program, *step.arguments)) for step in working_steps(command) if step.runs_tests]

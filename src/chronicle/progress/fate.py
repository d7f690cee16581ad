"""What became of a piece of noted work.

Work that was due at once is open only until other work goes on past it, since agents seldom tick off what they finish.
Work that was put off is open until something takes it up. Where the evidence doesn't say, its fate is unknown.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import islice, pairwise
from typing import Literal, NamedTuple

from chronicle.activity.edits import edits, is_edit, relative_path
from chronicle.activity.runs import is_command
from chronicle.activity.shell import working_steps
from chronicle.activity.writing import is_document
from chronicle.archive.conditions import Condition, mentioning
from chronicle.archive.sequels import calling, naming_most_of, on_branch_named
from chronicle.model import ConversationInfo, NumberedMessage
from chronicle.paths import basename
from chronicle.progress import cues
from chronicle.progress.checkout import Checkout, LaterCommit
from chronicle.progress.noting import NotedWork
from chronicle.progress.subjects import NEAR_SHARE, TodoSubject, file_names
from chronicle.progress.work import Exchange, Work, WorkReader, exchanges_after
from chronicle.text.english import key_terms, matter_terms
from chronicle.text.statements import Statement

# The share of a to-do's subject that a statement must name. In the same line of work, `NEAR_SHARE` is enough.
_FAR_SHARE = 0.65
_REPORT_SHARE = 0.75  # For saying that it is done.
_NEXT_EXCHANGES = 3  # So soon after a remark, work on it need not name it in any one sentence.
_MAX_MENTIONS = 6  # How many other conversations are read for each to-do.
_MAX_ERRAND_EDITS = 2
_MIN_BRANCH_TERMS = 3
_COMMENT_CHARS = 40  # A comment whose end was reworded is still the same one.
_OPENING_CHARS = 300  # A ticket that a prompt names later than this is only background.
_UNMERGED_SECONDS = 3 * 86400  # How long a fix may have been waiting on another branch.
_CLAUSE_END = re.compile(r"[,;] (?:but|though|although|so|and|which)\b|; ")
_UNFINISHED_COMMIT = re.compile(r"\b(?:wip|work in progress)\b", re.IGNORECASE)

DoneIn = tuple[ConversationInfo, NumberedMessage]  # The message that finished it.


class Fate(NamedTuple):
    state: Literal["open", "done", "unknown"]
    done_in: DoneIn | None = None


OPEN, UNKNOWN = Fate("open"), Fate("unknown")


class Fates:
    """Follows the work that one conversation noted, through the rest of it, later conversations and Git."""

    def __init__(self, reader: WorkReader, work: Work) -> None:
        self._reader, self._work = reader, work

    def of(self, item: NotedWork) -> Fate:
        if item.done:
            return Fate("done")
        if item.kind == "check":
            return OPEN if self._was_never_run(item) else UNKNOWN
        if item.kind == "comment":
            return OPEN if self._comment_remains(item) else UNKNOWN
        subject = TodoSubject(self._reader.archive, item.subject or item.text)
        match item.kind:
            case "plan" | "next":
                return self._fate_of_due_work(item, subject)
            case "question":
                fate = UNKNOWN if self._after(item) or self._has_commits(self._work.files_seen) else OPEN
            case "ticket":
                fate = self._fate_of_ticket(item) if item.key else OPEN
            case "deferred":
                fate = self._fate_of_deferral(item, subject)
        return self._fate_elsewhere(item, subject) if fate == OPEN else fate

    @cached_property
    def _checkout(self) -> Checkout | None:
        return self._reader.checkout(self._work.conversation)

    @cached_property
    def _successors(self) -> list[Work]:
        return self._reader.successors(self._work)

    def _after(self, item: NotedWork) -> list[Exchange]:
        return exchanges_after(item.last_seen or item.message, self._work, self._successors)

    def _fate_of_due_work(self, item: NotedWork, subject: TodoSubject) -> Fate:
        """It is open if no work went past it, or if the last word on that work says that it is still to do."""
        after, thread = self._after(item), self._work.conversation.thread
        fate = _fate_in_words(subject, [each for each in after if each.work.conversation.thread == thread], NEAR_SHARE)
        if fate != OPEN:
            return fate
        if any(_calls_off(subject, each) for each in after):
            return UNKNOWN
        is_open = True
        for exchange in after:
            is_same_turn = not exchange.prompt and exchange.work is self._work
            said = exchange.reply_statements if is_same_turn else []
            if item.message.role == "user" and said and cues.ALL_DONE.match(said[0].wording):
                return Fate("done", (self._work.conversation, said[0].message))
            if _says_it_is_left(subject, exchange):
                is_open = True
            elif is_open and any(_does_work(step, subject) for step in exchange.steps):
                is_open = _stopped_short(item, said) if is_same_turn else _is_errand(exchange, item, subject)
        return OPEN if is_open and not self._has_commits(self._work.project_files) else UNKNOWN

    def _fate_of_deferral(self, item: NotedWork, subject: TodoSubject) -> Fate:
        after = self._after(item)
        if (fate := _fate_in_words(subject, after, NEAR_SHARE)) != OPEN:
            return fate
        # Nothing shows a step that is taken by hand, but work that goes on in the same files suggests it.
        files = self._work.project_files if item.is_by_hand else self._files_named(item.subject or item.text)
        is_overtaken = (
            _is_taken_up_at_once(subject, after)
            or self._was_reworked(item, subject)
            or self._has_commits(files)
            or self._is_abandoned
        )
        return UNKNOWN if is_overtaken else OPEN

    def _fate_elsewhere(self, item: NotedWork, subject: TodoSubject) -> Fate:
        """Look at later commits and branches, and in the later conversations that the index says name it."""
        if len(subject.weights) < 2:
            return OPEN
        naming = naming_most_of(sorted(subject.weights, key=lambda term: (-subject.weights[term], term)))
        others = self._later(item, naming)
        after = [each for each in exchanges_after(item.message, self._work, others) if each.work is not self._work]
        fate = _fate_in_words(subject, after, _FAR_SHARE)
        if fate.done_in or (fate == UNKNOWN and not self._is_unbuilt(item, subject)):
            return fate
        commits = self._checkout.commits if self._checkout else []
        branches = (key_terms(basename(each)) for each in self._reader.later_branches(self._work.conversation))
        has_branch = any(len(named) >= _MIN_BRANCH_TERMS and named <= key_terms(item.text) for named in branches)
        return UNKNOWN if has_branch or any(self._settles(each, item, subject) for each in commits) else OPEN

    def _is_unbuilt(self, item: NotedWork, subject: TodoSubject) -> bool:
        """Whether a ticket asks for code by a name that the project doesn't have. Then talk of it was only talk."""
        checkout = self._checkout if item.kind == "ticket" and cues.IMPERATIVE.match(item.text.lower()) else None
        return checkout is not None and any(
            checkout.has_word(name) is checkout.has_word(name, item.message.time or 0) is False
            for name in subject.identifiers
        )

    def _settles(self, commit: LaterCommit, item: NotedWork, subject: TodoSubject) -> bool:
        noted = item.message.time
        if noted is None or commit.time < noted - _UNMERGED_SECONDS:
            return False
        if any(name in commit.subject for name in subject.identifiers):
            return subject.is_in_text(commit.subject, NEAR_SHARE)
        is_later = commit.time > (self._work.conversation.ended or noted)
        return is_later and (_names_ticket(commit.subject, item) or subject.is_in_text(commit.subject, _FAR_SHARE))

    def _has_commits(self, files: Sequence[str]) -> bool:
        """Whether the files were changed after the conversation, other than to save unfinished work."""
        conversation = self._work.conversation
        if not (self._checkout and files and conversation.ended):
            return False
        commits = self._checkout.changes(conversation, files, conversation.ended)
        return any(not _UNFINISHED_COMMIT.search(each.subject) for each in commits)

    def _files_named(self, text: str) -> list[str]:
        return self._checkout.files_named(file_names(text)) if self._checkout else []

    @cached_property
    def _is_abandoned(self) -> bool:
        """Whether the code that the conversation wrote most of never reached a commit, and is gone."""
        sizes = Counter[str]()
        for edit in edits(self._work.messages, self._work.conversation.folder.path):
            sizes[relative_path(edit.path, self._work.conversation.folder.root)] += len(edit.added)
        main = [path for path, _ in sizes.most_common() if path in self._work.project_files and not is_document(path)]
        return bool(self._checkout and self._checkout.never_committed(self._work.conversation, main[:1]))

    def _fate_of_ticket(self, item: NotedWork) -> Fate:
        """A ticket is taken up when a branch is named after it, or a user sets an agent to work on it."""
        others = [
            other
            for condition in (mentioning(item.key), on_branch_named(item.key))
            for other in self._later(item, condition)
        ]
        for work in (self._work, *others):
            if closing := next((each for each in work.tickets if each.key == item.key and not each.title), None):
                return Fate("done", (work.conversation, closing.message))
        after = exchanges_after(item.message, self._work, others)
        for exchange, following in pairwise([*after, *after[-1:]]):
            is_assigned = exchange.before is None or exchange.has_edits or following.has_edits
            asked = exchange.prompt.text[:_OPENING_CHARS] if exchange.prompt and is_assigned else ""
            if _names_ticket(f"{exchange.work.conversation.branch} {asked}", item):
                return UNKNOWN
        return OPEN

    def _was_reworked(self, item: NotedWork, subject: TodoSubject) -> bool:
        """Whether later edits came with talk of the very code that it names, or that code is gone."""
        for name in subject.identifiers:
            after = exchanges_after(item.message, self._work, self._later(item, mentioning(name)))
            if any(each.has_edits and any(name in message.text for message in each.dialogue) for each in after):
                return True
            checkout = self._checkout
            if checkout and not checkout.has_word(name) and checkout.has_word(name, item.message.time or 0):
                return True
        return False

    def _later(self, item: NotedWork, condition: Condition) -> list[Work]:
        return self._reader.later(self._work.conversation, item.message.time, condition, _MAX_MENTIONS)

    def _was_never_run(self, item: NotedWork) -> bool:
        """Whether a plan was carried out, but no command since has included one of its test commands."""
        commands = _test_commands(item.key)
        own = _tests_run(exchanges_after(item.message, self._work, [])) if commands else ""
        after = self._after(item) if any(each not in own for each in commands) else []
        if not any(exchange.has_edits for exchange in after):
            return False
        ran = _tests_run(after)
        for wanted in (each for each in commands if each not in ran):
            others = self._later(item, calling(wanted))
            if wanted not in _tests_run(exchanges_after(item.message, self._work, others)):
                return True
        return False

    def _comment_remains(self, item: NotedWork) -> bool:
        """Ask the checkout if it is on this machine, and otherwise the later edits."""
        start = item.subject[:_COMMENT_CHARS]
        if self._checkout:
            return self._checkout.file_contains(self._work.conversation.folder, item.key, start)
        later = list(edits((step for each in self._after(item) for step in each.steps if start in step.text), ""))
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


def _fate_in_words(subject: TodoSubject, after: Sequence[Exchange], share: float) -> Fate:
    """Look for a report that it is done, for the user calling it off, and for edits that come with talk of it."""
    fate = OPEN
    for exchange in after:
        for statement in subject.statements_in(exchange):
            if statement.by_user and _is_calling_off(statement, subject):
                return UNKNOWN
            if not subject.is_in_text(statement.text, share):
                continue
            reported = key_terms(_finished_work(statement))
            if _is_report_on(subject, reported) and statement.message in (exchange.prompt, exchange.reply):
                return Fate("done", (exchange.work.conversation, statement.message))
            if exchange.has_edits or subject.is_in(reported, share):
                is_left = statement.message is exchange.reply and cues.STILL_LEFT.search(statement.wording)
                fate = OPEN if is_left and not subject.is_in(reported, share) else UNKNOWN
    return fate


def _is_report_on(subject: TodoSubject, reported: frozenset[str]) -> bool:
    """A long sentence may have the words by chance, so they must be a fair part of it."""
    return subject.is_in(reported, _REPORT_SHARE) and 3 * len(reported & subject.weights.keys()) >= len(reported)


def _names_ticket(text: str, item: NotedWork) -> bool:
    return bool(item.key and re.search(rf"(?<![a-z\d]){re.escape(item.key)}(?!\d)", text, re.IGNORECASE))


def _calls_off(subject: TodoSubject, exchange: Exchange) -> bool:
    return any(each.by_user and _is_calling_off(each, subject) for each in subject.statements_in(exchange))


def _is_calling_off(statement: Statement, subject: TodoSubject) -> bool:
    cue = cues.CALLED_OFF.search(statement.wording)
    return cue is not None and subject.is_in_text(statement.text[cue.end() :], NEAR_SHARE)


def _is_taken_up_at_once(subject: TodoSubject, after: Sequence[Exchange]) -> bool:
    """Whether one of the next few exchanges is about it, and leads to edits."""
    soon = list(islice((each for each in after if each.prompt), _NEXT_EXCHANGES))
    return any(
        (exchange.has_edits or following.has_edits) and subject.is_in_text(_words_of(exchange), NEAR_SHARE)
        for exchange, following in pairwise([*soon, *soon[-1:]])
    )


def _says_it_is_left(subject: TodoSubject, exchange: Exchange) -> bool:
    said = (each for each in subject.statements_in(exchange) if each.message is exchange.reply)
    return any(each.is_question or cues.UNDONE.search(each.wording) for each in said)


def _stopped_short(item: NotedWork, reply: Sequence[Statement]) -> bool:
    """Whether a step is still open although the agent worked on in the same turn. Most forget to tick the last ones."""
    is_stuck = not reply or any(cues.UNDONE.search(each.wording) for each in (reply[0], reply[-1]))
    is_waiting = item.is_waiting and not any(cues.ALL_DONE.match(each.wording) for each in reply)
    return item.kind == "plan" and (is_stuck or is_waiting)


def _is_errand(exchange: Exchange, item: NotedWork, subject: TodoSubject) -> bool:
    """Whether it is a small job with a subject of its own, which leaves the agent's list as it was."""
    is_agents_list = item.is_tracked or (item.kind == "next" and item.message.role == "assistant")
    if not (is_agents_list and exchange.prompt and len(matter_terms(exchange.prompt.text)) > 1):
        return False
    done = " ".join([*exchange.edited_files, *(step.tool.command for step in exchange.steps if step.tool)])
    is_apart = subject.weights.keys().isdisjoint(key_terms(f"{_words_of(exchange)} {done}"))
    return is_apart and sum(map(is_edit, exchange.steps)) <= _MAX_ERRAND_EDITS


def _words_of(exchange: Exchange) -> str:
    return " ".join(each.text for message in exchange.dialogue for each in exchange.work.statements(message))


def _does_work(step: NumberedMessage, subject: TodoSubject) -> bool:
    """Committing does nothing for a step, unless that is what the step says to do."""
    commands = working_steps(step.tool.command) if step.tool and is_command(step) else []
    return is_edit(step) or any(
        not each.only_prints and (each.program != "git" or not subject.words.isdisjoint(each.arguments[:1]))
        for each in commands
    )


def _tests_run(exchanges: Sequence[Exchange]) -> str:
    tools = (step.tool for exchange in exchanges for step in exchange.steps if step.tool and is_command(step))
    return "\n".join(each for tool in tools if tool.outcome != "declined" for each in _test_commands(tool.command))


def _test_commands(command: str) -> list[str]:
    return [step.command for step in working_steps(command) if step.runs_tests]

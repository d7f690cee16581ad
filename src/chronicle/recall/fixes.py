"""Finding where an error occurred before, what was done next, and whether that fixed it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from msgspec import Struct

from chronicle.activity import shell
from chronicle.activity.edits import FileEdit, edits, is_edit
from chronicle.activity.errors import error_lines
from chronicle.activity.runs import CommandRun, command_run, is_retry
from chronicle.activity.signatures import Signature, basenames_in, signatures
from chronicle.archive import bm25
from chronicle.archive.filters import NO_FILTERS, Filters
from chronicle.archive.passages import PassageKind, is_chronicle_call
from chronicle.archive.reading import Archive
from chronicle.archive.scope import SearchScope
from chronicle.archive.select import across_projects
from chronicle.errors import UsageError
from chronicle.model import ConversationInfo, Message, NumberedMessage, Outcome, message_identity
from chronicle.paths import basename
from chronicle.recall.context import conclusion_after, here_and_everywhere, is_here, is_prompt
from chronicle.search.query import check_length
from chronicle.text.words import stem

_MAX_BLOCKS = 40  # For each signature and index, in the viewer's project and again in all projects.
_MIN_TRACED = 12  # A match's verdict affects its rank, so more matches are traced than are usually shown.
_SEARCHED_KINDS = (PassageKind.ERROR, PassageKind.DIALOGUE)
_LOG_FILE = re.compile(r"\.log$|\blogs?/")

Verdict = Literal[
    "passed",  # A retry succeeded.
    "came_back",  # A retry succeeded, but the conversation's last retry had the error again.
    "still_failed",  # The last retry had the same error.
    "other_error",  # The last retry failed with a different error.
    "unconfirmed",  # The last retry did not show the error, but its outcome is unknown.
    "not_retried",
    "no_command",  # The error came from a prompt or a log, so there was nothing to retry.
]


class ErrorMatch(Struct, frozen=True):
    conversation: ConversationInfo
    message: NumberedMessage  # A tool result, or a prompt.
    line: str  # The first of its lines that matched.
    matched_count: int  # How many of the signatures it has.
    shared_files: int  # How many file names it shares with the given error text.


class FollowUpRun(Struct, frozen=True):
    """A command that ran after the error."""

    message: NumberedMessage  # Its result.
    command: str
    outcome: Outcome
    is_retry: bool
    same_error: bool = False


FixStep = FileEdit | FollowUpRun


class FixAttempt(Struct, frozen=True):
    match: ErrorMatch
    steps: list[FixStep]  # What was done after the error, up to the run that decides the verdict.
    verdict: Verdict
    conclusion: NumberedMessage | None  # What the agent said afterwards.


class Fixes(Struct, frozen=True):
    looked_for: list[str]  # The error lines that were searched for.
    attempts: list[FixAttempt]  # Best first.
    total: int  # The error occurred in at least this many conversations.
    filtered: bool


def find_fixes(archive: Archive, error_text: str, filters: Filters, limit: int) -> Fixes:
    check_length(error_text)
    if not error_text.strip():
        raise UsageError("The error is empty. Give its message, or the command's whole output.")
    error_text = archive.mask(error_text)
    wanted = signatures(error_text)
    scope = SearchScope(archive, across_projects(filters))

    def similarity(match: ErrorMatch) -> tuple[int, bool, int]:
        return match.matched_count, is_here(archive, match.conversation), min(match.shared_files, 2)

    def rank(attempt: FixAttempt) -> tuple[object, ...]:
        return attempt.match.matched_count, attempt.verdict == "passed", similarity(attempt.match)

    matches = sorted(_find_matches(scope, wanted, basenames_in(error_text)), key=similarity, reverse=True)
    attempts = [_FixTracer(archive, wanted, match).trace() for match in matches[: max(limit, _MIN_TRACED)]]
    # A forked conversation repeats its parent's messages, so keep only the best attempt that follows each message.
    distinct: dict[object, FixAttempt] = {}
    for attempt in sorted(attempts, key=rank, reverse=True):
        distinct.setdefault(message_identity(attempt.match.conversation, attempt.match.message), attempt)
    return Fixes(
        looked_for=[signature.line for signature in wanted] or error_text.strip().split("\n")[-1:],
        attempts=list(distinct.values())[:limit],
        total=len({message_identity(match.conversation, match.message) for match in matches}),
        filtered=filters != NO_FILTERS,
    )


def _find_matches(scope: SearchScope, wanted: Sequence[Signature], files: set[str]) -> Iterator[ErrorMatch]:
    """The best match in each conversation, newest conversation first."""
    blocks: dict[int, set[int]] = defaultdict(set)
    for within in here_and_everywhere(scope):
        for words in (signature.index_words for signature in wanted):
            in_passages = bm25.matching_blocks(within, bm25.match_all(map(stem, words)), _SEARCHED_KINDS, _MAX_BLOCKS)
            for row, block in (*in_passages, *bm25.tool_output_blocks(within, words, _MAX_BLOCKS)):
                blocks[row].add(block)

    def may_match(message: Message) -> bool:
        is_eligible = _can_report_errors(message) and scope.filters.includes(message)
        return is_eligible and any(signature.may_be_in(message.text) for signature in wanted)

    archive = scope.archive
    for row, conversation in archive.by_row(blocks).items():
        matches = [
            ErrorMatch(conversation, message, lines[0], len(lines), len(files & basenames_in(message.text)))
            for block in blocks[row]
            for message in archive.block_messages(
                block, scope.positions(conversation), tool_output=True, wanted=may_match
            )
            if (lines := _matching_lines(message, wanted))
        ]
        if matches:
            # Prefer a tool result to a prompt, because only a command can be traced to its retry.
            yield max(matches, key=lambda each: (each.matched_count, bool(each.message.tool), -each.message.position))


def _can_report_errors(message: Message) -> bool:
    """True of prompts, logs and a tool's own output. Any other file that was merely read may quote any error."""
    tool = message.tool
    if message.kind != "tool_result" or tool is None:
        return is_prompt(message)
    if tool.outcome == "declined" or is_chronicle_call(message):
        return False
    shows_log = any(_LOG_FILE.search(word) for step in shell.steps(tool.command) for word in step.arguments)
    return bool(shell.working_steps(tool.command)) or shows_log or (tool.outcome == "failed" and not tool.command)


def _matching_lines(message: NumberedMessage, wanted: Sequence[Signature]) -> list[str]:
    failed = message.tool is None or message.tool.outcome == "failed"
    return [line for signature in wanted if (line := signature.find_in(message.text, failed))]


class _FixTracer:
    """Follows a conversation from an error to the retry that shows whether it was fixed."""

    def __init__(self, archive: Archive, wanted: Sequence[Signature], match: ErrorMatch) -> None:
        self._archive = archive
        self._wanted = wanted
        self._match = match
        self._folder = match.conversation.folder.path
        self._errors = "\n".join(error_lines(match.message.text, failed=True))
        self._failed_runs: list[CommandRun] = []  # Each distinct command that has shown the error.
        if match.message.tool and shell.working_steps(match.message.tool.command):
            self._failed_runs.append(command_run(match.message, match.message.text, self._folder))

    def trace(self) -> FixAttempt:
        steps: list[FixStep] = []
        remaining = self._later_steps()
        for step in remaining:
            steps.append(step)
            if isinstance(step, FollowUpRun) and step.is_retry and step.outcome == "ok":
                came_back = any(retry.same_error for retry in _retries(remaining)[-1:])
                return self._attempt(steps, "came_back" if came_back else "passed")
        if not (retries := _retries(steps)):
            return self._attempt(self._before_next_prompt(steps), "not_retried" if self._failed_runs else "no_command")
        last = retries[-1]
        verdict: Verdict = "other_error" if last.outcome == "failed" else "unconfirmed"
        return self._attempt(steps[: steps.index(last) + 1], "still_failed" if last.same_error else verdict)

    def _later_steps(self) -> Iterator[FixStep]:
        """The edits and commands after the error. A command that failed counts only if it is a retry."""
        start = self._match.message

        def is_step(message: Message) -> bool:
            tool = message.tool
            # Work on an abandoned branch has no bearing on the branch that had the error.
            if tool is None or message.aside not in (None, "subagent", start.aside) or is_chronicle_call(message):
                return False
            if message.kind == "tool_call":
                return is_edit(message)
            return tool.outcome != "declined" and not tool.writes and not shell.is_read_only(tool.command)

        for message in self._archive.messages(self._match.conversation, start.turn, tool_output=True, wanted=is_step):
            if message.position <= start.position:
                continue
            if message.kind == "tool_call":
                yield from edits([message], self._folder)
            elif (run := self._follow_up(message)).is_retry or run.outcome != "failed":
                yield run

    def _follow_up(self, result: NumberedMessage) -> FollowUpRun:
        run = command_run(result, result.text, self._folder)
        retried = any(is_retry(failed, self._errors, run) for failed in self._failed_runs)
        if not _matching_lines(result, self._wanted):
            return FollowUpRun(result, run.command, run.outcome, retried)
        if not retried:
            self._failed_runs.append(run)
        return FollowUpRun(result, run.command, "failed", is_retry=True, same_error=True)

    def _before_next_prompt(self, steps: list[FixStep]) -> list[FixStep]:
        """Without a retry to mark its end, the work on an error is taken to end at the next prompt."""
        prompts = self._archive.messages(self._match.conversation, self._match.message.turn + 1, wanted=is_prompt)
        prompt = next(prompts, None)
        return [step for step in steps if prompt is None or step.message.position < prompt.position]

    def _attempt(self, steps: list[FixStep], verdict: Verdict) -> FixAttempt:
        match = self._match
        subject = [match.line, *(basename(step.path) for step in steps if isinstance(step, FileEdit))]
        last = steps[-1].message if steps else match.message
        return FixAttempt(match, steps, verdict, conclusion_after(self._archive, match.conversation, last, subject))


def _retries(steps: Iterable[FixStep]) -> list[FollowUpRun]:
    return [step for step in steps if isinstance(step, FollowUpRun) and step.is_retry]

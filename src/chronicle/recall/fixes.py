"""Where an error was met before, and what followed it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from msgspec import Struct

from chronicle.activity.edits import FileEdit, edits_in, is_edit
from chronicle.activity.errors import error_lines
from chronicle.activity.runs import is_retry, outcome_of
from chronicle.activity.shell import steps, working_steps
from chronicle.activity.signatures import Signature, file_names, signatures
from chronicle.archive.bm25 import tool_output_blocks
from chronicle.archive.filters import NO_FILTERS, Filters
from chronicle.archive.passages import PassageKind, is_chronicle_call
from chronicle.archive.reading import Archive
from chronicle.archive.scope import SearchScope
from chronicle.archive.select import across_projects
from chronicle.errors import UsageError
from chronicle.model import ConversationInfo, Message, NumberedMessage, Outcome, ToolCall
from chronicle.recall import context
from chronicle.recall.context import account_after, is_prompt
from chronicle.search.query import check_length
from chronicle.search.ranked import message_identity
from chronicle.text.words import stem

_BLOCKS = 40  # Opened for each error line, in this project and again in all.
_FOLLOWED = 12
_LOG = re.compile(r"\.log$|\blogs?/")

Verdict = Literal["passed", "came_back", "still_failed", "other_error", "unconfirmed", "not_retried", "no_command"]


class FollowUpRun(Struct, frozen=True):
    message: NumberedMessage  # Its result.
    command: str
    outcome: Outcome
    is_retry: bool = False
    same_error: bool = False


FixStep = FileEdit | FollowUpRun


class ErrorMatch(Struct, frozen=True):
    conversation: ConversationInfo
    message: NumberedMessage  # A command's result, or a prompt.
    line: str
    matched_count: int  # How many of the paste's error lines it has.
    shared_files: int


class FixAttempt(Struct, frozen=True):
    match: ErrorMatch
    steps: list[FileEdit | FollowUpRun]  # What was done next, up to the run that passed.
    verdict: Verdict
    conclusion: NumberedMessage | None


class Fixes(Struct, frozen=True):
    looked_for: list[str]
    attempts: list[FixAttempt]
    total: int = 0  # Conversations; at least so many.
    filtered: bool = False


def find_fixes(archive: Archive, paste: str, filters: Filters = NO_FILTERS, limit: int = 3) -> Fixes:
    check_length(paste)
    if not paste.strip():
        raise UsageError("Give the error to look for: its message, or all of the output.")
    paste = archive.mask(paste)
    sought = signatures(paste)
    scope = SearchScope(archive, across_projects(filters))

    def closeness(sighting: ErrorMatch) -> tuple[int, bool, int]:
        return sighting.matched_count, context.is_here(archive, sighting.conversation), min(sighting.shared_files, 2)

    found = sorted(_sightings(scope, sought, file_names(paste)), key=closeness, reverse=True)
    episodes = [_Follower(scope, sought, each).episode() for each in found[: max(limit, _FOLLOWED)]]
    episodes.sort(
        key=lambda each: (each.match.matched_count, each.verdict == "passed", closeness(each.match)), reverse=True
    )
    # A fork repeats its parent's failure.
    distinct = {message_identity(each.match.conversation, each.match.message): each for each in reversed(episodes)}
    kept = [
        each for each in episodes if distinct[message_identity(each.match.conversation, each.match.message)] is each
    ]
    lines = [each.line for each in sought] or paste.strip().split("\n")[-1:]
    return Fixes(
        lines,
        kept[:limit],
        len({message_identity(each.conversation, each.message) for each in found}),
        filters != NO_FILTERS,
    )


def _sightings(scope: SearchScope, sought: Sequence[Signature], files: set[str]) -> Iterator[ErrorMatch]:
    """The best of each conversation, newest conversation first."""
    blocks: dict[int, set[int]] = {}
    for within in context.scopes_from_here(scope):
        for words in (each.index_words for each in sought):
            ranked = context.blocks_with(within, map(stem, words), (PassageKind.ERROR, PassageKind.DIALOGUE), _BLOCKS)
            for row, block in (*ranked, *tool_output_blocks(within, words, _BLOCKS)):
                blocks.setdefault(row, set()).add(block)

    def may_show(message: Message) -> bool:
        return _can_report(message) and scope.includes(message) and any(each.may_be_in(message.text) for each in sought)

    for row, conversation in scope.archive.by_row(blocks).items():
        seen = [
            ErrorMatch(conversation, entry, lines[0], len(lines), len(files & file_names(entry.text)))
            for block in blocks[row]
            for entry in scope.archive.block_messages(block, scope.positions(conversation), bulk=True, wanted=may_show)
            if (lines := _lines_in(entry, sought))
        ]
        if seen:
            # A run can be followed to its retry, which a pasted error can't.
            yield max(seen, key=lambda each: (each.matched_count, bool(each.message.tool), -each.message.position))


def _can_report(message: Message) -> bool:
    """A prompt, or what a tool said of its own work. A file that was read may quote any error."""
    tool = message.tool
    if message.kind != "tool_result" or tool is None:
        return is_prompt(message)
    if is_chronicle_call(message):
        return False
    shows_log = any(_LOG.search(each) for step in steps(tool.command) for each in step.arguments)
    return bool(working_steps(tool.command)) or shows_log or (tool.outcome == "failed" and not tool.command)


def _lines_in(message: NumberedMessage, sought: Sequence[Signature]) -> list[str]:
    failed = message.tool is None or outcome_of(message.tool, message.text) == "failed"
    return [line for each in sought if (line := each.found_in(message.text, failed))]


class _Follower:
    """Reads on from a sighting."""

    def __init__(self, scope: SearchScope, sought: Sequence[Signature], sighting: ErrorMatch) -> None:
        self._archive, self._sought, self._sighting, self._chat = scope.archive, sought, sighting, sighting.conversation
        tool = sighting.message.tool
        self._failed = [tool] if tool and working_steps(tool.command) else []  # Each command that showed the error.
        self._errors = "\n".join(error_lines(sighting.message.text, failed=True))

    def episode(self) -> FixAttempt:
        trail: list[FileEdit | FollowUpRun] = []
        done = self._done()
        for step in done:
            trail.append(step)
            if isinstance(step, FollowUpRun) and step.is_retry and step.outcome == "ok":
                lasted = not any(each.same_error for each in _retries(done)[-1:])
                return self._ending(trail, "passed" if lasted else "came_back", step.message)
        retries = _retries(trail)
        if not retries:
            trail = self._within_the_answer(trail)
            end = trail[-1].message if trail else self._sighting.message
            return self._ending(trail, "not_retried" if self._failed else "no_command", end)
        last = retries[-1]
        verdict: Verdict = "other_error" if last.outcome == "failed" else "unconfirmed"
        return self._ending(
            trail[: trail.index(last) + 1], "still_failed" if last.same_error else verdict, last.message
        )

    def _done(self) -> Iterator[FileEdit | FollowUpRun]:
        start = self._sighting.message

        def wanted(message: Message) -> bool:
            tool = message.tool
            # What an abandoned branch did has no bearing on the path that was taken.
            if tool is None or message.aside not in (None, "subagent", start.aside) or is_chronicle_call(message):
                return False
            if message.kind == "tool_call":
                return is_edit(message)
            return not tool.writes and bool(working_steps(tool.command) or _writes_by_shell(tool))

        for entry in self._archive.messages(self._chat, start.turn, bulk=True, wanted=wanted):
            if entry.position <= start.position or entry.tool is None:
                continue
            if entry.kind == "tool_call":
                yield from edits_in(self._chat, entry)
            elif (run := self._run(entry, entry.tool)).is_retry or run.outcome != "failed":
                yield run

    def _run(self, message: NumberedMessage, tool: ToolCall) -> FollowUpRun:
        retried = any(is_retry(self._chat, each, self._errors, tool) for each in self._failed)
        if not _lines_in(message, self._sought):
            return FollowUpRun(message, tool.command, outcome_of(tool, message.text), retried)
        if not retried:
            self._failed.append(tool)
        return FollowUpRun(message, tool.command, "failed", is_retry=True, same_error=True)

    def _within_the_answer(self, trail: list[FileEdit | FollowUpRun]) -> list[FileEdit | FollowUpRun]:
        """With no retry to mark its end, the work on an error ends at the next prompt."""
        prompt = next(self._archive.messages(self._chat, self._sighting.message.turn + 1, wanted=is_prompt), None)
        return [step for step in trail if prompt is None or step.message.position < prompt.position]

    def _ending(self, trail: list[FileEdit | FollowUpRun], verdict: Verdict, last: NumberedMessage) -> FixAttempt:
        subject = [self._sighting.line, *(step.path.rpartition("/")[2] for step in trail if isinstance(step, FileEdit))]
        return FixAttempt(self._sighting, trail, verdict, account_after(self._archive, self._chat, last, subject))


def _retries(trail: Iterable[FileEdit | FollowUpRun]) -> list[FollowUpRun]:
    return [step for step in trail if isinstance(step, FollowUpRun) and step.is_retry]


def _writes_by_shell(tool: ToolCall) -> bool:
    """Such as `echo … >> .env` and `export …`, which mend things although their programs only look."""
    return re.search(r"(?<![\d&])>>? *(?!/dev/null|&)\S|^export ", tool.command) is not None

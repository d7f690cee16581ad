"""Where an error was met before, and what followed it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from msgspec import Struct

from chronicle.activity.edits import Edit, edits_in, is_edit
from chronicle.activity.errors import error_lines
from chronicle.activity.runs import is_retry, outcome_of
from chronicle.activity.shell import steps, working_steps
from chronicle.activity.signatures import Signature, file_names, signatures
from chronicle.archive.filters import EVERYTHING, Filters
from chronicle.archive.passages import PassageKind, is_own_traffic
from chronicle.archive.reading import Archive
from chronicle.archive.select import across_projects
from chronicle.errors import UsageError
from chronicle.model import Chat, Entry, Message, Outcome, Tool
from chronicle.recall import context
from chronicle.recall.context import account_after, is_prompt
from chronicle.search.bulk import blocks_holding
from chronicle.search.query import check_length
from chronicle.search.ranked import identity
from chronicle.search.results import Scope
from chronicle.text.words import stem

SHOWN_FIXES = 3

_BLOCKS = 40  # Opened for each error line, in this project and again in all.
_FOLLOWED = 12
_LOG = re.compile(r"\.log$|\blogs?/")

Verdict = Literal["passed", "came_back", "still_failed", "other_error", "unconfirmed", "not_retried", "no_command"]


class Run(Struct, frozen=True):
    entry: Entry  # Its result.
    command: str
    outcome: Outcome
    is_retry: bool = False
    same_error: bool = False


class Sighting(Struct, frozen=True):
    chat: Chat
    entry: Entry  # A command's result, or a prompt.
    line: str
    matched: int  # How many of the paste's error lines it has.
    shared_files: int


class Episode(Struct, frozen=True):
    sighting: Sighting
    trail: list[Edit | Run]  # What was done next, up to the run that passed.
    verdict: Verdict
    conclusion: Entry | None


class Fixes(Struct, frozen=True):
    sought: list[str]
    episodes: list[Episode]
    seen_in: int = 0  # Conversations; at least so many.
    filtered: bool = False


def fixes(archive: Archive, paste: str, filters: Filters = EVERYTHING, limit: int = SHOWN_FIXES) -> Fixes:
    check_length(paste)
    if not paste.strip():
        raise UsageError("Give the error to look for: its message, or all of the output.")
    paste = archive.mask(paste)
    sought = signatures(paste)
    scope = Scope(archive, across_projects(filters))

    def closeness(sighting: Sighting) -> tuple[int, bool, int]:
        return sighting.matched, context.is_here(archive, sighting.chat), min(sighting.shared_files, 2)

    found = sorted(_sightings(scope, sought, file_names(paste)), key=closeness, reverse=True)
    episodes = [_Follower(scope, sought, each).episode() for each in found[: max(limit, _FOLLOWED)]]
    episodes.sort(
        key=lambda each: (each.sighting.matched, each.verdict == "passed", closeness(each.sighting)), reverse=True
    )
    # A fork repeats its parent's failure.
    distinct = {identity(each.sighting.chat, each.sighting.entry): each for each in reversed(episodes)}
    kept = [each for each in episodes if distinct[identity(each.sighting.chat, each.sighting.entry)] is each]
    lines = [each.line for each in sought] or paste.strip().split("\n")[-1:]
    return Fixes(lines, kept[:limit], len({identity(each.chat, each.entry) for each in found}), filters != EVERYTHING)


def _sightings(scope: Scope, sought: Sequence[Signature], files: set[str]) -> Iterator[Sighting]:
    """The best of each conversation, newest conversation first."""
    blocks: dict[int, set[int]] = {}
    for within in context.scopes_from_here(scope):
        for words in (each.index_words for each in sought):
            ranked = context.blocks_with(within, map(stem, words), (PassageKind.ERROR, PassageKind.DIALOGUE), _BLOCKS)
            for row, block in (*ranked, *blocks_holding(within, words, _BLOCKS)):
                blocks.setdefault(row, set()).add(block)

    def may_show(message: Message) -> bool:
        return _can_report(message) and scope.admits(message) and any(each.may_be_in(message.text) for each in sought)

    for row, chat in context.chats_at(scope.archive, blocks).items():
        seen = [
            Sighting(chat, entry, lines[0], len(lines), len(files & file_names(entry.text)))
            for block in blocks[row]
            for entry in scope.archive.block_entries(block, scope.reach(chat), bulk=True, wanted=may_show)
            if (lines := _lines_in(entry, sought))
        ]
        if seen:
            # A run can be followed to its retry, which a pasted error can't.
            yield max(seen, key=lambda each: (each.matched, bool(each.entry.tool), -each.entry.position))


def _can_report(message: Message) -> bool:
    """A prompt, or what a tool said of its own work. A file that was read may quote any error."""
    tool = message.tool
    if message.kind != "tool_result" or tool is None:
        return is_prompt(message)
    if is_own_traffic(message):
        return False
    shows_log = any(_LOG.search(each) for step in steps(tool.command) for each in step.arguments)
    return bool(working_steps(tool.command)) or shows_log or (tool.outcome == "failed" and not tool.command)


def _lines_in(entry: Entry, sought: Sequence[Signature]) -> list[str]:
    failed = entry.tool is None or outcome_of(entry.tool, entry.text) == "failed"
    return [line for each in sought if (line := each.found_in(entry.text, failed))]


class _Follower:
    """Reads on from a sighting."""

    def __init__(self, scope: Scope, sought: Sequence[Signature], sighting: Sighting) -> None:
        self._archive, self._sought, self._sighting, self._chat = scope.archive, sought, sighting, sighting.chat
        tool = sighting.entry.tool
        self._failed = [tool] if tool and working_steps(tool.command) else []  # Each command that showed the error.
        self._errors = "\n".join(error_lines(sighting.entry.text, failed=True))

    def episode(self) -> Episode:
        trail: list[Edit | Run] = []
        done = self._done()
        for step in done:
            trail.append(step)
            if isinstance(step, Run) and step.is_retry and step.outcome == "ok":
                lasted = not any(each.same_error for each in _retries(done)[-1:])
                return self._ending(trail, "passed" if lasted else "came_back", step.entry)
        retries = _retries(trail)
        if not retries:
            trail = self._within_the_answer(trail)
            end = trail[-1].entry if trail else self._sighting.entry
            return self._ending(trail, "not_retried" if self._failed else "no_command", end)
        last = retries[-1]
        verdict: Verdict = "other_error" if last.outcome == "failed" else "unconfirmed"
        return self._ending(trail[: trail.index(last) + 1], "still_failed" if last.same_error else verdict, last.entry)

    def _done(self) -> Iterator[Edit | Run]:
        start = self._sighting.entry

        def wanted(message: Message) -> bool:
            tool = message.tool
            # What an abandoned branch did has no bearing on the path that was taken.
            if tool is None or message.aside not in (None, "subagent", start.aside) or is_own_traffic(message):
                return False
            if message.kind == "tool_call":
                return is_edit(message)
            return not tool.writes and bool(working_steps(tool.command) or _writes_by_shell(tool))

        for entry in self._archive.entries(self._chat, start.turn, bulk=True, wanted=wanted):
            if entry.position <= start.position or entry.tool is None:
                continue
            if entry.kind == "tool_call":
                yield from edits_in(self._chat, entry)
            elif (run := self._run(entry, entry.tool)).is_retry or run.outcome != "failed":
                yield run

    def _run(self, entry: Entry, tool: Tool) -> Run:
        retried = any(is_retry(self._chat, each, self._errors, tool) for each in self._failed)
        if not _lines_in(entry, self._sought):
            return Run(entry, tool.command, outcome_of(tool, entry.text), retried)
        if not retried:
            self._failed.append(tool)
        return Run(entry, tool.command, "failed", is_retry=True, same_error=True)

    def _within_the_answer(self, trail: list[Edit | Run]) -> list[Edit | Run]:
        """With no retry to mark its end, the work on an error ends at the next prompt."""
        prompt = next(self._archive.entries(self._chat, self._sighting.entry.turn + 1, wanted=is_prompt), None)
        return [step for step in trail if prompt is None or step.entry.position < prompt.position]

    def _ending(self, trail: list[Edit | Run], verdict: Verdict, last: Entry) -> Episode:
        subject = [self._sighting.line, *(step.path.rpartition("/")[2] for step in trail if isinstance(step, Edit))]
        return Episode(self._sighting, trail, verdict, account_after(self._archive, self._chat, last, subject))


def _retries(trail: Iterable[Edit | Run]) -> list[Run]:
    return [step for step in trail if isinstance(step, Run) and step.is_retry]


def _writes_by_shell(tool: Tool) -> bool:
    """Such as `echo … >> .env` and `export …`, which mend things although their programs only look."""
    return re.search(r"(?<![\d&])>>? *(?!/dev/null|&)\S|^export ", tool.command) is not None

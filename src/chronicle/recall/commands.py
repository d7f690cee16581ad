"""Finding the commands that were run for a tool or task, and how often each one worked."""

import re
from collections import Counter
from collections.abc import Iterator
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from chronicle.activity.command_parts import CommandPart, command_parts, single_spaced, whole_line
from chronicle.activity.edits import relative_path
from chronicle.activity.runs import is_command
from chronicle.activity.shell import working_steps
from chronicle.archive import bm25
from chronicle.archive.command_log import CommandLog, LoggedCall, LoggedRun
from chronicle.archive.filters import Filters
from chronicle.archive.passages import PassageKind
from chronicle.archive.reading import Archive
from chronicle.archive.scope import SearchScope
from chronicle.archive.select import across_projects, narrow_filters
from chronicle.model import ConversationInfo, Folder, NumberedMessage, Outcome
from chronicle.paths import absolute, is_under
from chronicle.recall.context import here_and_everywhere, is_here
from chronicle.recall.purpose import Purpose
from chronicle.search.query import check_length
from chronicle.text.masking import REDACTED
from chronicle.text.words import terms

_MAX_DIALOGUE_BLOCKS = 20
_MAX_FAILED = 3
_WELL_TRIED_RUNS = 5
_MAX_COMMANDS_PER_MESSAGE = 4  # Later commands have drifted from what the message asked for or announced.
_MAX_CHARS = 1000
_MAX_MENTION_CHARS = 300  # A longer message is about other things too.
_WORD = re.compile(r"\w+")
# Commit messages and here-documents, whose words say nothing about what a command does.
_EMBEDDED_TEXT = re.compile(r"""(?<=-m )(?:"[^"]*"|'[^']*')|<<.*""", re.DOTALL)


class Relevance(IntEnum):
    """Where the query's words were found. The names appear in JSON output."""

    TASK = 1  # In a message shortly before the command.
    DESCRIBED = 2  # In the agent's description of the command, or in the command in other words.
    NAMED = 3  # In the command itself.


# A routine command gets an odd label now and then, and follows a message on any subject.
_MIN_FITTING_SHARE = {Relevance.TASK: 0.6, Relevance.DESCRIBED: 0.05, Relevance.NAMED: 0}


class CommandUsage(Struct):
    """All the runs of one command in one folder of a project, by itself or in a compound line."""

    command: str
    folder: str
    conversation: ConversationInfo  # This and the next two describe its last success, or else its last run.
    message: NumberedMessage
    time: float | None
    relevance: Relevance
    last_outcome: Outcome
    outcomes: Counter[Outcome]

    @property
    def outcome(self) -> Outcome:
        return _overall(self.outcomes)


class CommandList(Struct, frozen=True):
    query: str
    project: str
    commands: list[CommandUsage]  # Those that worked come first.
    total: int
    run_count: int  # Of all the commands, shown or not.
    conversation_count: int


class _Fit(NamedTuple):
    relevance: Relevance
    run_count: int  # Of the runs that fit the query. With a label, these may be few of a command's runs.


class _PartRun(NamedTuple):
    run: LoggedRun
    part: CommandPart
    outcome: Outcome


class _Runs(Struct):
    """The runs of one command in one folder, while they are being counted."""

    fit: _Fit
    outcomes: Counter[Outcome]
    runs: list[_PartRun] = []


def find_commands(archive: Archive, query: str, filters: Filters, limit: int) -> CommandList:
    """Without a query, list the commands of the viewer's project."""
    check_length(query)
    query = archive.mask(query).strip()
    filters = across_projects(filters) if query else narrow_filters(archive, filters)
    scope = SearchScope(archive, replace(filters, role=None))
    purpose = Purpose(query)
    finder = _Finder(scope, purpose)
    matching = finder.matching() if purpose.terms or not query else {}
    groups = finder.count(matching)
    if purpose.terms and not purpose.flags and all(_overall(group.outcomes) == "failed" for group in groups):
        mentioned = Counter(_after_mentions(scope, purpose))
        groups = finder.count({text: _Fit(Relevance.TASK, count) for text, count in mentioned.items()} | matching)

    def rank(group: _Runs) -> tuple[object, ...]:
        last, successes = max(group.runs, key=_order), group.outcomes["ok"]
        return (
            ("failed", "unknown", "ok").index(_overall(group.outcomes)),
            is_here(archive, last.run.conversation),
            group.fit.relevance,
            # A linter or a test suite that usually passes is none the worse for having just found something.
            last.outcome != "failed" or successes >= _WELL_TRIED_RUNS,
            min(successes, group.fit.run_count),
            _order(last),
        )

    groups.sort(key=rank, reverse=True)
    usable = [group for group in groups if _overall(group.outcomes) != "failed"]
    shown = [finder.usage(group) for group in groups[: min(limit, len(usable) + _MAX_FAILED)]]
    rows = [each.run.conversation.row for group in groups for each in group.runs]
    return CommandList(query, filters.project, shown, len(groups), len(rows), len(set(rows)))


class _Finder:
    def __init__(self, scope: SearchScope, purpose: Purpose) -> None:
        self._archive, self._purpose, self._log = scope.archive, purpose, CommandLog(scope)
        self._parts, self._is_named = cache(command_parts), cache(purpose.is_named_in)

    def matching(self) -> dict[str, _Fit]:
        """The commands that fit, by their text. Words in paths and names count only if nothing else fits."""
        found: dict[str, _Fit] = {}
        for fitting in (self._parts_doing, self._parts_mentioning):
            for call in () if found else self._log.calls(self._purpose.may_be_in):
                for part, relevance in (each for each in fitting(call) if self._purpose.has_flags(each[0].text)):
                    known = found.get(key := _key(part), _Fit(relevance, 0))
                    found[key] = _Fit(max(relevance, known.relevance), known.run_count + len(call.runs))
        return found

    def count(self, matching: dict[str, _Fit]) -> list[_Runs]:
        """All their runs, whatever the label, for each folder of a project, in whichever checkout."""
        # Any call with one of the commands has that command's longest word.
        marks = {max(_WORD.findall(text.replace(REDACTED, " ")), key=len, default="") for text in matching}
        groups: dict[tuple[str, str, str], _Runs] = {}

        @cache
        def place(start: Folder, call_folder: str, part_folder: str) -> str:
            return relative_path(_folder(start.path, call_folder, part_folder), start.root)

        for call in (
            self._log.calls(lambda text: "" in marks or not marks.isdisjoint(_WORD.findall(text))) if marks else ()
        ):
            parts = [part for part in self._parts(call.command) if _key(part) in matching]
            for part in parts or [part for part in (whole_line(call.command),) if _key(part) in matching]:
                key = _key(part)
                for run in call.runs:
                    where = (
                        run.conversation.folder.project,
                        place(run.conversation.folder, run.folder, part.folder),
                        key,
                    )
                    group = groups.get(where) or groups.setdefault(where, _Runs(matching[key], Counter()))
                    group.runs.append(_PartRun(run, part, outcome := part.outcome(run.outcome)))
                    group.outcomes[outcome] += 1
        totals: Counter[str] = Counter()
        for (_, _, key), group in groups.items():
            totals[key] += len(group.runs)
        return [
            group
            for (_, _, key), group in groups.items()
            if group.fit.run_count >= _MIN_FITTING_SHARE[group.fit.relevance] * totals[key]
        ]

    def usage(self, group: _Runs) -> CommandUsage:
        run, part, _ = max(group.runs, key=lambda each: (each.outcome == "ok", _order(each)))
        start, here = run.conversation.folder, self._archive.here
        folder = _folder(start.path, run.folder, part.folder)
        if here.main and is_here(self._archive, run.conversation) and not start.host and is_under(folder, start.root):
            folder = absolute(relative_path(folder, start.root), here.root)  # Its runs are of all the checkouts.
        return CommandUsage(
            command=part.text,
            folder=self._archive.mask(folder),
            conversation=run.conversation,
            message=self._log.message(run),
            time=run.time or run.conversation.ended,
            relevance=group.fit.relevance,
            last_outcome=max(group.runs, key=_order).outcome,
            outcomes=group.outcomes,
        )

    def _parts_doing(self, call: LoggedCall) -> list[tuple[CommandPart, Relevance]]:
        """The parts of the line that fit the purpose by themselves, or else the whole line if its label fits."""
        parts, purpose = self._eligible_parts(call), self._purpose
        if named := [
            part for part in parts if self._is_named(part.gist) and not (part.is_script and len(purpose.terms) > 1)
        ]:
            return [(part, Relevance.NAMED) for part in named]
        described = [part for part in parts if not part.is_script and purpose.is_described_by(part.gist)]
        if not described and parts and (label := call.label[:300].removeprefix("description:")):
            line = parts[0] if len(parts) == 1 else whole_line(call.command)
            described = [line] if purpose.is_described_by("" if line.is_script else line.gist, label) else []
        return [(part, Relevance.DESCRIBED) for part in described]

    def _parts_mentioning(self, call: LoggedCall) -> list[tuple[CommandPart, Relevance]]:
        parts = self._eligible_parts(call)
        for candidates in (parts, [whole_line(call.command)] if len(parts) > 1 else []):
            texts = {part: _EMBEDDED_TEXT.sub("", part.text[:_MAX_CHARS]) for part in candidates}
            if found := [(part, Relevance.NAMED) for part, text in texts.items() if self._is_named(text)]:
                return found
        return []

    def _eligible_parts(self, call: LoggedCall) -> list[CommandPart]:
        """`cat pytest.ini` is not a way to run pytest, but it is a way to run cat."""
        parts = self._parts(call.command)
        return [
            part for part in parts if not part.is_passive or self._purpose.names_program(part.gist.partition(" ")[0])
        ]


def _after_mentions(scope: SearchScope, purpose: Purpose) -> Iterator[str]:
    """The first few commands after each message that has the terms."""
    expression, kinds = bm25.match_all(purpose.terms), [PassageKind.DIALOGUE]
    found = (bm25.matching_blocks(each, expression, kinds, _MAX_DIALOGUE_BLOCKS) for each in here_and_everywhere(scope))
    for block in {block for blocks in found for _, block in blocks}:
        remaining = 0
        for message in scope.archive.block_messages(block, wanted=lambda each: each.is_dialogue or is_command(each)):
            if message.tool:
                if remaining and working_steps(message.tool.command):
                    remaining -= 1
                    yield from (_key(part) for part in command_parts(message.tool.command) if not part.is_passive)
            elif len(message.text) <= _MAX_MENTION_CHARS and set(purpose.terms) <= set(terms(message.text)):
                remaining = _MAX_COMMANDS_PER_MESSAGE
            elif message.role == "user" or remaining < _MAX_COMMANDS_PER_MESSAGE:
                remaining = 0


def _overall(outcomes: Counter[Outcome]) -> Outcome:
    """It worked if any run did, and failed if none did and some failed."""
    return "ok" if outcomes["ok"] else "failed" if outcomes["failed"] else "unknown"


def _folder(start: str, call_folder: str, part_folder: str) -> str:
    return part_folder if part_folder.startswith(("$", "~")) else absolute(part_folder, absolute(call_folder, start))


def _key(part: CommandPart) -> str:
    return single_spaced(part.text)


def _order(each: _PartRun) -> tuple[float, int]:
    return each.run.time or each.run.conversation.ended or 0, each.run.position

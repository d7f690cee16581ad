"""Finding the commands that were run for a tool or task, and how often each one worked."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from itertools import chain
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from chronicle.activity.edits import relative_path
from chronicle.activity.runs import CommandRun, command_run, is_command
from chronicle.activity.shell import split_command, steps, working_steps
from chronicle.archive import bm25
from chronicle.archive.bm25 import BlockRef
from chronicle.archive.filters import Filters
from chronicle.archive.passages import PassageKind, is_chronicle_call
from chronicle.archive.reading import Archive
from chronicle.archive.scope import SearchScope
from chronicle.archive.select import across_projects, narrow_filters, newest_blocks
from chronicle.model import ConversationInfo, Message, NumberedMessage, Outcome, message_identity
from chronicle.recall.context import here_and_everywhere, is_here
from chronicle.search.query import check_length
from chronicle.text.words import subject_terms, terms

_MAX_BLOCKS = 100  # For each way of finding candidates.
_MAX_DIALOGUE_BLOCKS = 20
_MAX_TERMS = 12
_MAX_FAILED = 3
_MAX_COMMANDS_PER_MESSAGE = 4  # Later commands have drifted from what the message asked for or announced.
_MIN_SUFFIX_CHARS = 4  # So that `test` finds `pytest`, but `go` doesn't find `cargo`.
_QUESTION_TERMS = frozenset(terms("run command use execute invoke way"))
# Commit messages and here-documents, whose words say nothing about what a command does.
_EMBEDDED_TEXT = re.compile(r"""(?<=-m )(?:"[^"]*"|'[^']*')|<<.*""", re.DOTALL)


class Relevance(IntEnum):
    """Where the query's words were found. The names appear in JSON output."""

    NONE = 0
    TASK = 1  # In a message shortly before the command.
    DESCRIBED = 2  # In the agent's description of the command.
    NAMED = 3  # In the command itself.


class CommandUsage(Struct):
    """All the runs of one command in one folder of a project."""

    command: str
    folder: str
    conversation: ConversationInfo  # This and the next two describe its last success, or else its last run.
    message: NumberedMessage
    time: float | None
    relevance: Relevance
    last_outcome: Outcome
    outcomes: Counter[Outcome] = field(default_factory=Counter)

    @property
    def outcome(self) -> Outcome:
        """The overall result: "ok" if any run worked, and "failed" if none did and some failed."""
        return "ok" if self.outcomes["ok"] else "failed" if self.outcomes["failed"] else "unknown"


class CommandList(Struct, frozen=True):
    query: str
    project: str
    commands: list[CommandUsage]  # Those that worked come first.
    total: int
    partial: bool  # Older history was not read, so the counts may be too low.


class _FoundRun(NamedTuple):
    conversation: ConversationInfo
    run: CommandRun
    relevance: Relevance


_RelevantCalls = Iterator[tuple[NumberedMessage, Relevance]]


def find_commands(archive: Archive, query: str, filters: Filters, limit: int) -> CommandList:
    """Without a query, list the commands of the viewer's project."""
    check_length(query)
    query = archive.mask(query).strip()
    query_terms = list(dict.fromkeys(subject_terms(query) or terms(query)))[:_MAX_TERMS]
    wanted = [term for term in query_terms if term not in _QUESTION_TERMS] or query_terms
    filters = across_projects(filters) if query else narrow_filters(archive, filters)
    scope = SearchScope(archive, replace(filters, role=None))
    groups = _candidate_blocks(scope, wanted) if wanted or not query else []
    found = list(_runs_in(scope, chain(*groups), lambda block: _calls_naming(archive, block, wanted)))
    if wanted and not any(each.run.outcome == "ok" for each in found):
        mentions = _blocks_with(scope, wanted, PassageKind.DIALOGUE, _MAX_DIALOGUE_BLOCKS)
        found += _runs_in(scope, chain(*mentions), lambda block: _calls_after_mention(archive, block, wanted))

    def rank(usage: CommandUsage) -> tuple[object, ...]:
        return (
            ("failed", "unknown", "ok").index(usage.outcome),
            is_here(archive, usage.conversation),
            usage.relevance,
            usage.last_outcome != "failed",
            usage.outcomes["ok"],
            usage.time or 0,
        )

    usages = sorted(_group_runs(archive, found), key=rank, reverse=True)
    usable = [usage for usage in usages if usage.outcome != "failed"]
    failed = [usage for usage in usages if usage.outcome == "failed"]
    partial = any(len(group) == _MAX_BLOCKS for group in groups)
    return CommandList(query, filters.project, (usable + failed[:_MAX_FAILED])[:limit], len(usages), partial)


def _candidate_blocks(scope: SearchScope, wanted: list[str]) -> list[list[BlockRef]]:
    if not wanted:
        return [newest_blocks(scope, _MAX_BLOCKS)]
    here, everywhere = here_and_everywhere(scope)
    # The index has neither parts of words nor the agent's descriptions, so the newest history is always read too.
    newest = newest_blocks(here, _MAX_BLOCKS) or newest_blocks(everywhere, _MAX_BLOCKS)
    return [newest, *_blocks_with(scope, wanted, PassageKind.CALL, _MAX_BLOCKS)]


def _blocks_with(scope: SearchScope, wanted: list[str], kind: PassageKind, limit: int) -> list[list[BlockRef]]:
    """The blocks with a passage that has every term: one list for the viewer's project, and one for all projects."""
    return [bm25.matching_blocks(each, bm25.match_all(wanted), [kind], limit) for each in here_and_everywhere(scope)]


def _runs_in(
    scope: SearchScope, blocks: Iterable[BlockRef], find_calls: Callable[[int], _RelevantCalls]
) -> Iterator[_FoundRun]:
    archive, blocks = scope.archive, sorted(set(blocks))
    conversations = archive.by_row(row for row, _ in blocks)
    for row, block in blocks:
        if conversation := conversations.get(row):
            for call, relevance in find_calls(block):
                if scope.filters.includes(call):
                    yield _FoundRun(conversation, command_run(call, "", conversation.folder.path), relevance)


def _is_candidate(message: Message) -> bool:
    was_declined = message.tool is not None and message.tool.outcome == "declined"
    return is_command(message) and not was_declined and not is_chronicle_call(message)


def _calls_naming(archive: Archive, block: int, wanted: list[str]) -> _RelevantCalls:
    """The block's commands whose text or description has the terms."""
    # A substring test rules out most calls far faster than masking and tokenizing them would. It drops the letters
    # that stemming may have changed, and skips `csharp` and `fsharp`, which are spelled with # in the text.
    prefixes = [term[:-2] for term in wanted if not term.endswith("sharp")]

    def may_match(message: Message) -> bool:
        text = message.text
        return _is_candidate(message) and (not text.isascii() or all(map(text.lower().__contains__, prefixes)))

    for call in archive.block_messages(block, wanted=may_match):
        if call.tool and (relevance := _relevance(call.text, call.tool.command, wanted)):
            yield call, relevance


def _calls_after_mention(archive: Archive, block: int, wanted: list[str]) -> _RelevantCalls:
    """The block's first few commands after each message that has the terms."""
    remaining = 0
    for message in archive.block_messages(block, wanted=lambda each: each.is_dialogue or _is_candidate(each)):
        if message.tool:
            if remaining and working_steps(message.tool.command):
                remaining -= 1
                yield message, Relevance.TASK
        elif set(wanted) <= set(terms(message.text[:1000])):
            remaining = _MAX_COMMANDS_PER_MESSAGE
        elif message.role == "user":
            remaining = 0


def _relevance(call_text: str, command: str, wanted: list[str]) -> Relevance:
    if not working_steps(command):
        # `cat pytest.ini` is not a way to run pytest, but it is a way to run cat.
        first = next((step for step in steps(command) if step.program != "cd"), None)
        if not first or not set(wanted).intersection(terms(first.program)):
            return Relevance.NONE
    if _has_terms(_EMBEDDED_TEXT.sub("", split_command(command).command[:1000]), wanted):
        return Relevance.NAMED
    description = call_text.replace(command, "", 1)[:300].replace("description:", "")
    if description and _has_terms(f"{description} {_EMBEDDED_TEXT.sub('', command[:1000])}", wanted):
        return Relevance.DESCRIBED
    return Relevance.NONE


def _has_terms(text: str, wanted: list[str]) -> bool:
    present = terms(text)
    return all(
        term in present or (len(term) >= _MIN_SUFFIX_CHARS and any(word.endswith(term) for word in present))
        for term in wanted
    )


def _group_runs(archive: Archive, found: list[_FoundRun]) -> Iterable[CommandUsage]:
    """Combine the runs of each command in each folder of a project, whichever checkout they were in."""
    usages: dict[tuple[str, str, str], CommandUsage] = {}
    counted = set()
    found = sorted(found, key=lambda each: each.run.message.time or each.conversation.ended or 0)
    for conversation, run, relevance in found:
        call = run.message
        # A forked conversation repeats its parent's runs.
        if (identity := (message_identity(conversation, call), call.key)) in counted:
            continue
        counted.add(identity)
        command, folder = split_command(run.command).command, archive.mask(run.folder)
        key = conversation.folder.project, relative_path(folder, conversation.folder.root), " ".join(command.split())
        new = CommandUsage(command, folder, conversation, call, call.time or conversation.ended, relevance, run.outcome)
        known = usages.get(key, new)
        usages[key] = replace(
            new if run.outcome == "ok" or known.outcome != "ok" else known,
            relevance=max(relevance, known.relevance),
            last_outcome=run.outcome,
            outcomes=known.outcomes + Counter([run.outcome]),
        )
    return usages.values()

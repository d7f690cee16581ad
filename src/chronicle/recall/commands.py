"""The commands that were really run for a tool or a task, and how they went."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from enum import IntEnum

from msgspec import Struct, field
from msgspec.structs import replace

from chronicle.activity.edits import relative_path
from chronicle.activity.runs import folder_of, needs_output, outcome_of
from chronicle.activity.shell import plain_form, steps, working_steps
from chronicle.archive import bm25, select
from chronicle.archive.filters import NO_FILTERS, Filters
from chronicle.archive.passages import PassageKind, is_chronicle_call
from chronicle.archive.reading import Archive
from chronicle.archive.scope import SearchScope
from chronicle.archive.select import across_projects, narrowed
from chronicle.model import ConversationInfo, Message, NumberedMessage, Outcome, ToolCall
from chronicle.recall import context
from chronicle.search.query import check_length
from chronicle.search.ranked import message_identity
from chronicle.text.words import subject_terms, terms

_BLOCKS = 100  # Opened for each way of finding them.
_SPOKEN_BLOCKS = 20
_MOST_TERMS = 12
_COMMANDS_PER_MESSAGE = 4  # Later ones have drifted from what it asked or announced.
_SHORTEST_PART = 4  # `test` finds `pytest`, but `go` doesn't find `cargo`.
_ASKING = frozenset(terms("run command use execute invoke way"))
_PROSE = re.compile(r"""(?<=-m )(?:"[^"]*"|'[^']*')|<<.*""", re.DOTALL)


class Relevance(IntEnum):
    NONE = 0
    TASK = 1  # It followed a message that names the query.
    DESCRIBED = 2  # The agent's label for it does.
    NAMED = 3


Use = tuple[ConversationInfo, NumberedMessage, Relevance, Outcome]


class CommandUsage(Struct):
    command: str
    folder: str
    conversation: ConversationInfo  # This and the next two are of its last success, or else its last use.
    message: NumberedMessage
    time: float | None
    relevance: Relevance
    last_outcome: Outcome
    outcomes: Counter[Outcome] = field(default_factory=Counter)

    @property
    def outcome(self) -> Outcome:
        """It is a way only if it was seen to work."""
        return "ok" if self.outcomes["ok"] else "failed" if self.outcomes["failed"] else "unknown"


class CommandList(Struct, frozen=True):
    query: str
    project: str
    commands: list[CommandUsage]  # Those that worked come first.
    total: int
    partial: bool  # Older history was left unread, so counts may be low.


def find_commands(archive: Archive, query: str = "", filters: Filters = NO_FILTERS, limit: int = 10) -> CommandList:
    """With no query, those of the viewer's project."""
    check_length(query)
    query = archive.mask(query).strip()
    typed = list(dict.fromkeys(subject_terms(query) or terms(query)))[:_MOST_TERMS]
    wanted = [term for term in typed if term not in _ASKING] or typed
    filters = across_projects(filters) if query else narrowed(archive, filters)
    scope = SearchScope(archive, replace(filters, role=None))
    groups = _places(scope, wanted) if wanted or not query else []
    uses = list(_uses(scope, groups, lambda block: _naming(archive, block, wanted)))
    if wanted and not any(outcome == "ok" for *_, outcome in uses):
        near_and_far = context.scopes_from_here(scope)
        spoken = [context.blocks_with(each, wanted, [PassageKind.DIALOGUE], _SPOKEN_BLOCKS) for each in near_and_far]
        uses += _uses(scope, spoken, lambda block: _following(archive, block, wanted))
    found = _tallied(archive, uses)

    def order(each: CommandUsage) -> tuple[object, ...]:
        standing = ("failed", "unknown", "ok").index(each.outcome)
        still_works = each.last_outcome != "failed"
        return (
            standing,
            context.is_here(archive, each.conversation),
            each.relevance,
            still_works,
            each.outcomes["ok"],
            each.time or 0,
        )

    found.sort(key=order, reverse=True)
    failed = [each for each in found if each.outcome == "failed"]
    kept = [each for each in found if each.outcome != "failed"][:limit]
    partial = any(len(group) == _BLOCKS for group in groups)
    return CommandList(query, filters.project, kept + failed[: min(3, limit - len(kept))], len(found), partial)


def _places(scope: SearchScope, wanted: list[str]) -> list[list[bm25.BlockRef]]:
    if not wanted:
        return [select.newest_blocks(scope, _BLOCKS)]
    here, everywhere = context.scopes_from_here(scope)
    # The index has neither parts of words nor the agent's labels, so the nearest history is read regardless.
    nearest = select.newest_blocks(here, _BLOCKS) or select.newest_blocks(everywhere, _BLOCKS)
    called = [context.blocks_with(each, wanted, [PassageKind.CALL], _BLOCKS) for each in (here, everywhere)]
    return [nearest, *called]


def _uses(
    scope: SearchScope,
    groups: list[list[bm25.BlockRef]],
    calls_in: Callable[[int], Iterator[tuple[NumberedMessage, Relevance]]],
) -> Iterator[Use]:
    archive, places = scope.archive, {place for group in groups for place in group}
    conversations = archive.by_row((row for row, _ in places))
    for row, block in sorted(places):
        if row not in conversations:
            continue
        calls = [(call, relevance) for call, relevance in calls_in(block) if scope.includes(call)]
        outputs = _outputs(archive, block, [call for call, _ in calls])
        for call, relevance in calls:
            assert call.tool
            yield conversations[row], call, relevance, outcome_of(call.tool, outputs.get(call.position, ""))


def _is_run(message: Message) -> bool:
    tool = message.tool
    if message.kind != "tool_call" or tool is None:
        return False
    return bool(tool.command.strip()) and not tool.writes and not is_chronicle_call(message)


def _naming(archive: Archive, block: int, wanted: list[str]) -> Iterator[tuple[NumberedMessage, Relevance]]:
    # A plain search for the letters rules out most calls far sooner than masking and splitting them would.
    letters = [term[:-2] for term in wanted if not term.endswith("sharp")]

    def may_name(message: Message) -> bool:
        return _is_run(message) and (not message.text.isascii() or all(map(message.text.lower().__contains__, letters)))

    for call in archive.block_messages(block, wanted=may_name):
        if call.tool and (relevance := _fit(call.text, call.tool, wanted)):
            yield call, relevance


def _following(archive: Archive, block: int, wanted: list[str]) -> Iterator[tuple[NumberedMessage, Relevance]]:
    allowance = 0
    for message in archive.block_messages(block, wanted=lambda each: each.is_dialogue or _is_run(each)):
        if message.tool is None:
            names_task = set(wanted) <= set(terms(message.text[:1000]))
            allowance = _COMMANDS_PER_MESSAGE if names_task else 0 if message.role == "user" else allowance
        elif allowance and working_steps(message.tool.command):
            allowance -= 1
            yield message, Relevance.TASK


def _fit(call: str, tool: ToolCall, wanted: list[str]) -> Relevance:
    if not working_steps(tool.command):
        # `cat pytest.ini` is no way to run pytest, but it is a way to run cat.
        first = next((step for step in steps(tool.command) if step.program != "cd"), None)
        if not first or not set(wanted).intersection(terms(first.program)):
            return Relevance.NONE
    if _names(_PROSE.sub("", plain_form(tool.command)[1][:1000]), wanted):
        return Relevance.NAMED
    label = call.replace(tool.command, "", 1)[:300].replace("description:", "")
    return (
        Relevance.DESCRIBED
        if label and _names(f"{label} {_PROSE.sub('', tool.command[:1000])}", wanted)
        else Relevance.NONE
    )


def _names(text: str, wanted: list[str]) -> bool:
    said = terms(text)
    return all(
        term in said or (len(term) >= _SHORTEST_PART and any(each.endswith(term) for each in said)) for term in wanted
    )


def _outputs(archive: Archive, block: int, calls: list[NumberedMessage]) -> dict[int, str]:
    """By the call's position, where the exit status is not enough."""
    waiting = [call for call in calls if call.tool and (needs_output(call.tool) or "background" in call.text)]
    ids = {call.tool.call_id for call in waiting if call.tool}

    def answers(message: Message) -> bool:
        return message.kind == "tool_result" and message.tool is not None and message.tool.call_id in ids

    results = list(archive.block_messages(block, bulk=True, wanted=answers)) if waiting else []
    return {
        call.position: next(
            (each.text for each in results if each.position > call.position and each.tool == call.tool), ""
        )
        for call in waiting
    }


def _tallied(archive: Archive, uses: list[Use]) -> list[CommandUsage]:
    """Each command once for each folder of a project, whichever checkout it ran in."""
    found: dict[tuple[str, str, str], CommandUsage] = {}
    counted = set()
    for conversation, call, relevance, outcome in sorted(uses, key=lambda use: use[1].time or use[0].ended or 0):
        assert call.tool
        # A fork repeats its parent's runs.
        if (use := (message_identity(conversation, call), call.key)) in counted:
            continue
        counted.add(use)
        command, folder = plain_form(call.tool.command)[1], archive.mask(folder_of(conversation, call.tool))
        fresh = CommandUsage(command, folder, conversation, call, call.time or conversation.ended, relevance, outcome)
        key = conversation.folder.project, relative_path(folder, conversation.folder.root), " ".join(command.split())
        known = found.get(key, fresh)
        latest = fresh if outcome == "ok" or known.outcome != "ok" else known
        found[key] = replace(
            latest,
            relevance=max(relevance, known.relevance),
            last_outcome=outcome,
            outcomes=known.outcomes + Counter([outcome]),
        )
    return list(found.values())

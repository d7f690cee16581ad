"""The digest: where a conversation's work stopped, for another agent to continue it. It needs only the archive."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import Literal

from msgspec import Struct

from chronicle.activity.edits import edited_paths, is_edit, relative_path
from chronicle.activity.errors import error_lines
from chronicle.activity.plans import may_update_plan, plan
from chronicle.activity.runs import is_command, runs
from chronicle.activity.shell import is_read_only
from chronicle.archive.passages import is_chronicle_call
from chronicle.archive.reading import Archive
from chronicle.model import ConversationInfo, Message, NumberedMessage, Outcome, ThreadNeighbours
from chronicle.paths import absolute, canonical
from chronicle.text.titles import is_real_request

_MAX_COMMANDS = 5
_MAX_FINAL_TURNS = 4
_MAX_REQUESTS = 4
_MIN_REQUEST_CHARS = 12
# Narrower than what a title skips: "don't push" has no subject, but the next agent must know it.
_SMALL_TALK = re.compile(
    r"\W*(?:(?:hi|hello|hey|there|thanks|thank you|ok|okay|yes|yeah|sure|please|go on|go ahead|carry on|continue"
    r"|keep going|do it|sounds good|looks good|good morning|/clear|/compact|/exit|/model\b.*)\b\W*)*",
    re.IGNORECASE,
)
# Lines that apps add around a command's own output.
_APP_WRAPPER = re.compile(
    r"^(?:Output:|<shellId: .*>|Exit [Cc]ode:? \d+|The command \w+ with exit code: \d+)$", re.MULTILINE
)

Ending = Literal["answer", "request", "tool_call"]


class DigestCommand(Struct, frozen=True):
    turn: int
    command: str
    folder: str  # Empty if it ran in the conversation's folder.
    outcome: Outcome
    key_lines: list[str]  # The last errors in its output, and the output's last line.


class Digest(Struct, frozen=True, kw_only=True):
    conversation: ConversationInfo
    neighbours: ThreadNeighbours
    goal: NumberedMessage | None  # The first prompt that has a subject.
    requests: list[NumberedMessage]  # The last few prompts between the goal and the final turns.
    summary: NumberedMessage | None  # From the last compaction.
    plan: list[str]
    plan_turn: int
    files: list[str]  # Relative to the conversation's folder, the most recently edited first.
    unchecked_files: list[str]  # Those that were edited after the last command.
    commands: list[DigestCommand]
    final_turns: list[NumberedMessage]
    ends_with: Ending


def build_digest(archive: Archive, conversation: ConversationInfo) -> Digest:
    messages = list(archive.messages(conversation, wanted=_is_needed))
    dialogue = [message for message in messages if message.is_dialogue]
    prompts = [message for message in dialogue if message.role == "user"]
    requests = [prompt for prompt in prompts if not _SMALL_TALK.fullmatch(prompt.text[:80])]
    goal = next(iter([each for each in requests if is_real_request(each.text)] or requests or prompts), None)
    final_turns = _final_turns(dialogue, requests, goal)
    later_requests = [
        each
        for each in requests
        if each is not goal and each not in final_turns and len(each.text) >= _MIN_REQUEST_CHARS
    ]
    agent_plan, calls = plan(messages), _last_commands(messages)
    last_edits = _last_edits(messages, canonical(conversation.folder.path))
    return Digest(
        conversation=conversation,
        neighbours=archive.thread_neighbours(conversation),
        goal=goal,
        requests=later_requests[-_MAX_REQUESTS:],
        summary=next((each for each in reversed(messages) if each.kind == "summary" and not each.aside), None),
        plan=agent_plan.lines,
        plan_turn=agent_plan.turn,
        files=list(last_edits),
        unchecked_files=[path for path, position in last_edits.items() if calls and position > calls[-1].position],
        commands=[_describe_command(archive, conversation, call) for call in calls],
        final_turns=final_turns,
        ends_with=_ending(archive, conversation),
    )


def _is_needed(message: Message) -> bool:
    if message.kind != "tool_call":
        return message.is_dialogue or message.kind == "summary"
    if message.aside:
        # A subagent's edits are on disk like its parent's. No other aside affects where the work stands.
        return message.aside == "subagent" and is_edit(message)
    return (is_edit(message) or is_command(message) or may_update_plan(message)) and not is_chronicle_call(message)


def _final_turns(
    dialogue: Sequence[NumberedMessage], requests: Sequence[NumberedMessage], goal: NumberedMessage | None
) -> list[NumberedMessage]:
    """The last few messages, always including the last request, however many replies followed it."""
    last = list(dialogue[-_MAX_FINAL_TURNS:])
    if requests and requests[-1] not in last:
        last = [requests[-1], *last[1:]]
    return [message for message in last if message is not goal]


def _last_edits(messages: Sequence[NumberedMessage], folder: str) -> dict[str, int]:
    """Map each changed file to the position of its last edit, latest first."""
    positions: dict[str, int] = {}
    for message in reversed(messages):
        for path in edited_paths(message, folder):
            positions.setdefault(relative_path(path, folder), message.position)
    return positions


def _last_commands(messages: Sequence[NumberedMessage]) -> list[NumberedMessage]:
    """The last call of each of the last few commands, in order. Read-only ones count only if there are no others."""
    last_calls: dict[tuple[str, str], NumberedMessage] = {}
    for message in reversed(messages):
        if message.tool and is_command(message):
            last_calls.setdefault((message.tool.command.strip(), message.tool.folder), message)
    working = (call for (command, _), call in last_calls.items() if not is_read_only(command))
    return (list(islice(working, _MAX_COMMANDS)) or list(last_calls.values())[:_MAX_COMMANDS])[::-1]


def _describe_command(archive: Archive, conversation: ConversationInfo, call: NumberedMessage) -> DigestCommand:
    tool, folder = call.tool, canonical(conversation.folder.path)
    assert tool, "a command is a tool call"

    def is_result(message: Message) -> bool:
        return message.kind == "tool_result" and message.tool is not None and message.tool.call_id == tool.call_id

    results = archive.messages(conversation, call.turn, call.turn + 1, tool_output=True, wanted=is_result)
    [run] = runs([call, *(result for result in results if result.position > call.position)], folder)
    output = _APP_WRAPPER.sub("", run.output)
    errors = error_lines(output, run.outcome == "failed")[-2:] if run.outcome != "ok" else []
    last_line = [line.strip() for line in output[-2000:].split("\n") if any(map(str.isalnum, line))][-1:]
    # Not `run.folder`, because the command is shown whole, with any `cd` that it starts with.
    started_in = relative_path(absolute(tool.folder, folder), folder)
    return DigestCommand(
        turn=call.turn,
        command=run.command.strip(),
        folder="" if started_in == "." else archive.mask(started_in),
        outcome=run.outcome,
        key_lines=list(dict.fromkeys(errors + last_line)),
    )


def _ending(archive: Archive, conversation: ConversationInfo) -> Ending:
    # Aider applies its edits after it replies, so there a final tool call doesn't mean that the work was cut short.
    tool_calls_matter = conversation.source != "aider"

    def is_relevant(message: Message) -> bool:
        return message.is_dialogue or (tool_calls_matter and message.kind == "tool_call" and not message.aside)

    *_, last = archive.messages(conversation, conversation.message_count, wanted=is_relevant)
    return "tool_call" if last.kind == "tool_call" else "request" if last.role == "user" else "answer"

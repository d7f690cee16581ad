"""What another agent needs to carry on a conversation, drawn from the archive alone."""

import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from chronicle.activity.errors import error_lines
from chronicle.activity.plans import latest_plan, may_hold_plan
from chronicle.archive.passages import is_chronicle_call
from chronicle.archive.reading import Archive
from chronicle.model import ConversationInfo, Message, NumberedMessage, Outcome, ToolCall
from chronicle.paths import absolute, canonical, is_under

_COMMANDS = 5
_FINAL_TURNS = 4
_REQUESTS = 4
_LEAST_REQUEST_CHARS = 12
_SMALL_TALK = re.compile(
    r"\W*(?:(?:hi|hello|hey|there|thanks|thank you|ok|okay|yes|yeah|sure|please|go on|go ahead|carry on|continue"
    r"|keep going|do it|sounds good|looks good|good morning|/clear|/compact|/model\b.*)\b\W*)*",
    re.IGNORECASE,
)
_LOOKING = re.compile(
    r"(?:cd|ls|cat|head|tail|nl|wc|pwd|tree|find|fd|rg|grep|which|sed -n|git (?:status|diff|log|show|blame))(?:\s|$)"
)

_APP_REMARK = re.compile(
    r"^(?:Output:|<shellId: .*>|Exit [Cc]ode:? \d+|The command \w+ with exit code: \d+)$", re.MULTILINE
)

Ending = Literal["answer", "request", "tool_call"]


class DigestCommand(Struct, frozen=True):
    turn: int
    command: str
    folder: str  # Where it ran, if not in the conversation's folder.
    outcome: Outcome
    key_lines: list[str]  # The lines of its output that tell how it went.


class Digest(Struct, frozen=True, kw_only=True):
    conversation: ConversationInfo
    goal: NumberedMessage | None
    requests: list[NumberedMessage]  # The last that came between the goal and the final turns.
    summary: NumberedMessage | None
    plan: list[str]
    plan_turn: int
    files: list[str]  # The last edited comes first.
    unchecked_files: list[str]  # Those of them that were edited after the last command.
    commands: list[DigestCommand]
    final_turns: list[NumberedMessage]
    ends_with: Ending


def build_digest(archive: Archive, conversation: ConversationInfo) -> Digest:
    messages = list(archive.messages(conversation, wanted=_is_needed))
    dialogue = [each for each in messages if each.is_dialogue]
    calls = [(each, each.tool) for each in messages if each.kind == "tool_call" and each.tool]
    prompts = [each for each in dialogue if each.role == "user"]
    requests = [each for each in prompts if not _SMALL_TALK.fullmatch(each.text[:80])]
    goal = next(iter(requests or prompts), None)
    final = _final_turns(dialogue, requests, goal)
    runs = _last_runs(calls)
    plan, plan_turn = latest_plan(messages)
    edits = _edits(conversation, calls)
    between = [each for each in requests[1:] if each not in final and len(each.text) >= _LEAST_REQUEST_CHARS]
    return Digest(
        conversation=conversation,
        goal=goal,
        requests=between[-_REQUESTS:],
        summary=next((each for each in reversed(messages) if each.kind == "summary" and not each.aside), None),
        plan=plan,
        plan_turn=plan_turn,
        files=list(edits),
        unchecked_files=[path for path, position in edits.items() if runs and position > runs[-1][0].position],
        commands=[_run(archive, conversation, call, tool) for call, tool in runs],
        final_turns=final,
        ends_with=_ending(archive, conversation),
    )


def _ending(archive: Archive, conversation: ConversationInfo) -> Ending:
    acts_last = conversation.source == "aider"  # It applies its edits after its reply, so they leave nothing unsaid.

    def counts(message: Message) -> bool:
        return message.is_dialogue or (message.kind == "tool_call" and not message.aside and not acts_last)

    *_, last = archive.messages(conversation, conversation.message_count, wanted=counts)
    return "tool_call" if last.kind == "tool_call" else "request" if last.role == "user" else "answer"


def _is_needed(message: Message) -> bool:
    """A subagent's edits are as real as its parent's; the rest of what lies aside is not where work stands."""
    tool = message.tool
    if message.kind != "tool_call" or tool is None:
        return message.is_dialogue or message.kind == "summary"
    if message.aside:
        return message.aside == "subagent" and bool(tool.writes)
    return bool(tool.writes or tool.command or may_hold_plan(message)) and not is_chronicle_call(message)


def _final_turns(
    dialogue: Sequence[NumberedMessage], requests: Sequence[NumberedMessage], goal: NumberedMessage | None
) -> list[NumberedMessage]:
    """With the last request, however many replies have followed it."""
    last = list(dialogue[-_FINAL_TURNS:])
    if requests and requests[-1] not in last:
        last = [requests[-1], *last[1:]]
    return [each for each in last if each is not goal]


def _edits(conversation: ConversationInfo, calls: Sequence[tuple[NumberedMessage, ToolCall]]) -> dict[str, int]:
    """Each changed file with the position of its last change, latest first."""
    edits: dict[str, int] = {}
    for call, tool in reversed(calls):
        for path in tool.writes if tool.outcome != "failed" else ():
            edits.setdefault(
                _local(conversation, absolute(path, absolute(tool.folder, conversation.folder.path))), call.position
            )
    return edits


def _local(conversation: ConversationInfo, path: str) -> str:
    folder = canonical(conversation.folder.path)
    return path.removeprefix(folder).lstrip("/") if is_under(path, folder) else path


def _last_runs(calls: Sequence[tuple[NumberedMessage, ToolCall]]) -> list[tuple[NumberedMessage, ToolCall]]:
    """Each command once, as it last went. Those that only look around count only where there are no others."""
    last: dict[tuple[str, str], tuple[NumberedMessage, ToolCall]] = {}
    for call, tool in reversed(calls):
        if tool.command.strip() and not tool.writes:
            last.setdefault((tool.command.strip(), tool.folder), (call, tool))
    telling = [run for (command, _), run in last.items() if not _only_looks(command)]
    return (telling or list(last.values()))[:_COMMANDS][::-1]


def _only_looks(command: str) -> bool:
    steps = (step.strip() for step in re.split(r"&&|;|\n", command))
    return ">" not in command.replace("2>", "") and all(_LOOKING.match(step) for step in steps if step)


def _run(archive: Archive, conversation: ConversationInfo, call: NumberedMessage, tool: ToolCall) -> DigestCommand:
    def answers(message: Message) -> bool:
        return message.kind == "tool_result" and message.tool is not None and message.tool.call_id == tool.call_id

    results = archive.messages(conversation, call.turn, call.turn + 1, bulk=True, wanted=answers)
    output = next((each.text for each in results if each.position > call.position), "")
    output = _APP_REMARK.sub("", output)
    closing = [line.strip() for line in output[-2000:].split("\n") if any(map(str.isalnum, line))][-1:]
    errors = error_lines(output, tool.outcome == "failed")[-2:] if tool.outcome != "ok" else []
    folder = _local(conversation, absolute(tool.folder, conversation.folder.path)) if tool.folder else ""
    return DigestCommand(
        call.turn, tool.command.strip(), archive.mask(folder), tool.outcome, list(dict.fromkeys(errors + closing))
    )

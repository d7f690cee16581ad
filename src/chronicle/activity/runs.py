"""The shell commands that an agent ran, each with its output."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from chronicle.activity.outcomes import real_outcome
from chronicle.activity.shell import split_command
from chronicle.model import Message, NumberedMessage, Outcome
from chronicle.paths import absolute


class CommandRun(Struct, frozen=True):
    message: NumberedMessage  # The tool call or its result.
    command: str
    folder: str  # Where it ran, after any leading `cd`. Unlike the command and output, this is not masked.
    output: str
    outcome: Outcome


def is_command(message: Message) -> bool:
    """Whether the message is a tool call that runs a shell command. A patch applied through a shell is an edit."""
    tool = message.tool
    return message.kind == "tool_call" and tool is not None and bool(tool.command.strip()) and not tool.writes


def runs(messages: Iterable[NumberedMessage], folder: str) -> list[CommandRun]:
    """Pair each command among the messages with its result. One whose result is not among them has no output."""
    listed = list(messages)
    return [
        command_run(listed[positions[0]], output_of(listed, positions), folder)
        for positions in command_positions(listed)
        if is_command(listed[positions[0]])
    ]


def command_positions(messages: Sequence[Message]) -> list[list[int]]:
    """Return the positions of each command's call and results. A command that was polled has several results."""
    groups: list[list[int]] = []
    latest: dict[tuple[str, str], list[int]] = {}  # Some apps give their calls no id, so the command is in the key.
    for position, message in enumerate(messages):
        tool = message.tool
        if tool and tool.command and not tool.writes:
            key = tool.call_id, tool.command
            if message.kind == "tool_call" or key not in latest:
                latest[key] = []
                groups.append(latest[key])
            latest[key].append(position)
    return groups


def output_of(messages: Sequence[Message], positions: Iterable[int]) -> str:
    return "\n".join(messages[position].text for position in positions if messages[position].kind == "tool_result")


def with_real_outcomes(messages: Sequence[Message]) -> list[Message]:
    """Correct each command's outcome from its output. A message that changes is copied, not modified."""
    corrected = list(messages)
    for positions in command_positions(messages):
        tool = messages[positions[0]].tool
        assert tool, "only tool messages belong to a command"
        reported = tool.reported or tool.outcome
        outcome = real_outcome(tool.command, reported, output_of(messages, positions))
        overruled = None if outcome == reported else reported
        if (outcome, overruled) != (tool.outcome, tool.reported):
            tool = replace(tool, outcome=outcome, reported=overruled)
            for position in positions:
                corrected[position] = replace(messages[position], tool=tool)
    return corrected


def command_run(message: NumberedMessage, output: str, folder: str) -> CommandRun:
    """The run that a call or a result belongs to. `folder` is the conversation's working folder."""
    tool = message.tool
    assert tool, "only tool messages belong to a run"
    run_folder = absolute(split_command(tool.command).folder, absolute(tool.folder, folder))
    return CommandRun(message, tool.command, run_folder, output, tool.outcome)

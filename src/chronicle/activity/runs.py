"""The shell commands that an agent ran: each with its output, and whether a later one is a retry of it."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from msgspec import Struct

from chronicle.activity.shell import ShellStep, split_command, working_steps
from chronicle.model import Message, NumberedMessage, Outcome
from chronicle.paths import absolute

_WRONG_FOLDER = re.compile(
    r"no such file|not found|ENOENT|(?:could not|cannot|can't) find|not a git repo", re.IGNORECASE
)
# With one of these flags added, a command may pass without running the part that failed.
_SKIPPING_FLAG = re.compile(
    r"-[kmth]$|-run$|-D(?:test|skipTests)|--(?:help|version|dry-run|co|collect-only|list\w*|no-run|deselect|ignore"
    r"|exclude|skip|filter|grep|tests|test-?[nN]ame-?[pP]attern)$"
)
_VALUELESS_FLAG = re.compile(r"-[qvxs]+$|--(?:quiet|verbose|release|)$|-.*=")
_TEST_OR_LINT_TOOL = re.compile(r"test|jest|mocha|rspec|phpunit|mypy|ruff|lint")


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


def command_run(message: NumberedMessage, output: str, folder: str) -> CommandRun:
    """The run that a call or a result belongs to. `folder` is the conversation's working folder."""
    tool = message.tool
    assert tool, "only tool messages belong to a run"
    run_folder = absolute(split_command(tool.command).folder, absolute(tool.folder, folder))
    return CommandRun(message, tool.command, run_folder, output, tool.outcome)


def is_retry(failed: CommandRun, errors: str, later: CommandRun) -> bool:
    """Whether `later` repeats everything that `failed` attempted. `errors` is the text of the failure."""
    if failed.folder != later.folder and not _WRONG_FOLDER.search(errors):
        return False
    if split_command(failed.command).command == split_command(later.command).command:
        return True
    before, after = working_steps(failed.command), working_steps(later.command)
    # The body of a here-document is not among the steps, so two different inline scripts would look alike.
    if not before or "<<" in failed.command:
        return False
    return all(any(_repeats(step, errors, again) for again in after) for step in before)


def _repeats(step: ShellStep, errors: str, again: ShellStep) -> bool:
    """Whether `again` runs the same program on the same operands, on wider ones, or on a file named in the errors."""
    if step.program != again.program:
        return False
    new_flags = (word for word in again.arguments if word.startswith("-") and word not in step.arguments)
    if any(_SKIPPING_FLAG.match(flag.partition("=")[0]) for flag in new_flags):
        return False
    before, after = _operands(step), _operands(again)
    dropped = [operand for operand in before if not any(_includes(other, operand) for other in after)]
    added = [
        operand
        for operand, may_be_flag_value in after.items()
        if not may_be_flag_value
        and not any(_includes(operand, other) for other in before)
        and not (_is_path(operand) and operand in errors)
    ]
    # Running the whole suite includes the one test that failed.
    whole_suite = _TEST_OR_LINT_TOOL.search(" ".join((again.program, *after))) and not any(map(_is_path, after))
    return not added and all(whole_suite and (_is_path(operand) or before[operand]) for operand in dropped)


def _operands(step: ShellStep) -> dict[str, bool]:
    """Map each argument that is not a flag or number, without its version, to whether it may be a flag's value."""
    return {
        re.sub(r"^\./|\.\.\.$|(?:==|@)\d.*", "", word) or ".": (
            previous.startswith("-") and not _VALUELESS_FLAG.match(previous) and not _is_path(word)
        )
        for previous, word in pairwise(("", *step.arguments))
        if not word.startswith("-") and not word.isdigit()
    }


def _is_path(word: str) -> bool:
    return re.search(r"/|::|\.\w{1,4}$", word) is not None


def _includes(wide: str, narrow: str) -> bool:
    """Whether one operand covers another, as `tests` covers `tests/test_cart.py::test_total`."""
    if wide == ".":
        return narrow == "." or _is_path(narrow)
    wide = wide.rstrip("/")
    return wide == narrow or narrow.startswith((f"{wide}/", f"{wide}::"))

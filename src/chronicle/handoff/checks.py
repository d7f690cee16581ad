"""The last commands of some work, and the last run of its tests."""

import re
from collections.abc import Sequence
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from chronicle.activity.edits import edited_paths, relative_path
from chronicle.activity.errors import error_lines
from chronicle.activity.runs import is_command, runs
from chronicle.activity.shell import ShellStep, inner_command, is_read_only, working_steps
from chronicle.model import ConversationInfo, NumberedMessage, Outcome
from chronicle.paths import absolute, canonical
from chronicle.progress.work import Work

_MAX_COMMANDS = 5
# Lines that apps add around a command's own output.
_APP_WRAPPER = re.compile(
    r"^(?:Output:|<shellId: .*>|Exit [Cc]ode:? \d+|The command \w+ with exit code: \d+|Shell cwd was reset to .*)$",
    re.MULTILINE,
)
_HANDLES_FILES = frozenset(("rm", "mv", "cp", "mkdir", "rmdir", "touch", "chmod", "ln", "sed", "gofmt", "pkill"))
_RUNS_NOTHING = re.compile(r"-c|-list|--(?:co|collect-only|list\w*|no-run|help|version|dry-run)|build|vet|install")
_VERDICT = re.compile(r"\b(?:ok|OK|PASS|FAIL|FAILED|passed|passing|failed|failing|failures?)\b")
_BUILD_SUFFIX = re.compile(r"(?<!run)[-_]test$")
_DOCUMENT = re.compile(r"\.(?:md|mdx|txt|rst)$")


class DigestCommand(Struct, frozen=True):
    conversation: ConversationInfo
    call: NumberedMessage
    command: str
    folder: str  # Empty if it ran in the conversation's folder.
    outcome: Outcome
    key_lines: list[str]  # The last errors in its output, and its last verdict or else its last line.


class LastTests(Struct, frozen=True):
    runs: list[DigestCommand]  # The last run and, if its result can't be seen, the last one before it that shows one.
    edited_since: list[str]  # The code that changed after the last run.


def last_commands(work: Work) -> list[NumberedMessage]:
    """The last call of each of the last few commands, in order. Read-only ones count only if there are no others."""
    last_calls: dict[tuple[str, str], NumberedMessage] = {}
    for message in reversed(work.messages):
        if message.tool and is_command(message) and not message.aside:
            last_calls.setdefault((message.tool.command.strip(), message.tool.folder), message)
    working = (call for (command, _), call in last_calls.items() if not is_read_only(command))
    return (list(islice(working, _MAX_COMMANDS)) or list(last_calls.values())[:_MAX_COMMANDS])[::-1]


def last_tests(works: Sequence[Work]) -> LastTests | None:
    found: list[DigestCommand] = []
    edited: dict[str, None] = {}
    for work in reversed(works):
        folder = work.conversation.folder
        for call in reversed(work.messages):
            if not found:
                paths = (relative_path(path, folder.root) for path in edited_paths(call, folder.path))
                edited |= {path: None for path in paths if path in work.project_files and not _DOCUMENT.search(path)}
            if call.tool and _runs_tests(call) and (not found or call.tool.outcome != "unknown"):
                found.insert(0, describe_command(work, call))
                if call.tool.outcome != "unknown":
                    return LastTests(found, list(edited))
    return LastTests(found, list(edited)) if found else None


def describe_command(work: Work, call: NumberedMessage) -> DigestCommand:
    tool, folder = call.tool, canonical(work.conversation.folder.path)
    assert tool, "a command is a tool call"
    messages = work.with_output(lambda message: message is call)
    [run] = runs((message for message in messages if message.position >= call.position), folder)
    output = _APP_WRAPPER.sub("", run.output)
    errors = error_lines(output, run.outcome == "failed")[-2:] if run.outcome != "ok" else []
    lines = [line.strip() for line in output[-2000:].split("\n") if any(map(str.isalnum, line))]
    last_line = (list(filter(_VERDICT.search, lines)) or lines)[-1:]
    # Not `run.folder`, because the command is shown whole, with any `cd` that it starts with.
    started_in = relative_path(absolute(tool.folder, folder), folder)
    return DigestCommand(
        conversation=work.conversation,
        call=call,
        command=run.command.strip(),
        folder="" if started_in == "." else work.mask(started_in),
        outcome=run.outcome,
        key_lines=list(dict.fromkeys(errors + last_line)),
    )


def _runs_tests(call: NumberedMessage) -> bool:
    if call.tool is None or not is_command(call) or call.tool.outcome == "declined":
        return False
    return any(map(_is_test_run, working_steps(inner_command(call.tool.command))))


def _is_test_run(step: ShellStep) -> bool:
    """Naming a test's file, listing tests and compiling them are not runs."""
    if not step.runs_tests or step.program in _HANDLES_FILES or any(map(_RUNS_NOTHING.fullmatch, step.arguments)):
        return False
    # A program such as `shop-test` is a build that is being tried out.
    return replace(step, program=_BUILD_SUFFIX.sub("", step.program)).runs_tests

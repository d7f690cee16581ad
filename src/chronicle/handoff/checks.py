"""The last commands of some work, and the last run of its tests."""

import re
from collections.abc import Sequence
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from chronicle.activity.edits import edited_paths, is_edit, relative_path
from chronicle.activity.errors import error_lines
from chronicle.activity.runs import is_command, runs
from chronicle.activity.shell import ShellStep, inner_command, is_read_only, working_steps
from chronicle.activity.writing import is_document
from chronicle.model import ConversationInfo, NumberedMessage, Outcome
from chronicle.paths import absolute, canonical
from chronicle.progress.work import Work
from chronicle.text.encoding import strip_ansi_colors

_MAX_COMMANDS = 5
# Lines that apps add around a command's own output.
_APP_WRAPPER = re.compile(
    r"^(?:Output:|<shellId: .*>|Exit [Cc]ode:? \d+|The command \w+ with exit code: \d+|Shell cwd was reset to .*)$",
    re.MULTILINE,
)
_HANDLES_FILES = frozenset(("rm", "mv", "cp", "mkdir", "rmdir", "touch", "chmod", "ln", "sed", "gofmt", "pkill"))
_INTERPRETERS = frozenset(("bash", "sh", "zsh", "pwsh", "python", "node", "ruby", "php"))
_RUNS_NOTHING = re.compile(r"-c|-list|--(?:co|collect-only|list\w*|no-run|help|version|dry-run)|build|vet|install")
_FAILING = re.compile(r"\btests? (?:are |is )?(?:still )?(?:failing|fails?)\b")
_VERDICT = re.compile(r"^(?!.*no test).*\b(?:ok|OK|PASS|FAIL|FAILED|passed|passing|failed|failing|failures?)\b")
_BUILD_SUFFIX = re.compile(r"(?<!run)[-_]test$")


class DigestCommand(Struct, frozen=True):
    conversation: ConversationInfo
    call: NumberedMessage
    command: str
    folder: str  # Empty if it ran in the conversation's folder.
    outcome: Outcome
    key_lines: list[str]  # The last errors in its output, and its last verdict or else its last line.


class LastTests(Struct, frozen=True):
    runs: list[DigestCommand]  # The last run, after any earlier one that it would be misleading without.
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
    calls = [(work, call) for work in works for call in work.messages if _test_steps(call) or is_edit(call)]
    ran = [at for at, (_, call) in enumerate(calls) if not is_edit(call)]
    if not ran:
        return None
    known = [at for at in ran if _outcome(calls[at][1]) != "unknown"]
    shown = sorted({*_still_failing(works[-1], calls, known), *known[-1:], ran[-1]})
    edited = (path for work, call in reversed(calls[ran[-1] :]) for path in _edited_code(work, call))
    return LastTests([describe_command(*calls[at]) for at in shown], list(dict.fromkeys(edited)))


def describe_command(work: Work, call: NumberedMessage) -> DigestCommand:
    tool, folder = call.tool, canonical(work.conversation.folder.path)
    assert tool, "a command is a tool call"
    messages = work.with_output(lambda message: message is call)
    [run] = runs((message for message in messages if message.position >= call.position), folder)
    output = _APP_WRAPPER.sub("", strip_ansi_colors(run.output))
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


def _still_failing(latest: Work, calls: Sequence[tuple[Work, NumberedMessage]], known: Sequence[int]) -> list[int]:
    """The last failed run, if it was not run again and nothing suggests that it was fixed.

    One suite often includes another, so after an edit the failure stands only if the agent's last reply admits one.
    """
    failed = [at for at in known if _outcome(calls[at][1]) == "failed"][-1:]
    later = [call for at in failed for _, call in calls[at + 1 :]]
    said = latest.last_exchange.reply_statements if latest.last_exchange else []
    is_admitted = any(_FAILING.search(each.wording) for each in said)
    is_repeated = any(_test_steps(call) == _test_steps(calls[failed[0]][1]) for call in later)
    return failed if not is_repeated and (is_admitted or not any(map(is_edit, later))) else []


def _outcome(call: NumberedMessage) -> Outcome:
    return call.tool.outcome if call.tool else "unknown"


def _edited_code(work: Work, call: NumberedMessage) -> list[str]:
    folder = work.conversation.folder
    paths = (relative_path(path, folder.root) for path in edited_paths(call, folder.path))
    return [path for path in paths if path in work.project_files and not is_document(path)]


def _test_steps(call: NumberedMessage) -> list[tuple[str, ...]]:
    if call.tool is None or not is_command(call) or call.tool.outcome == "declined":
        return []
    steps = working_steps(inner_command(call.tool.command))
    return [(step.program, *step.arguments) for step in steps if _is_test_run(step)]


def _is_test_run(step: ShellStep) -> bool:
    """Naming a test's file, listing tests and compiling them are not runs."""
    if not step.runs_tests or step.program in _HANDLES_FILES or any(map(_RUNS_NOTHING.fullmatch, step.arguments)):
        return False
    # A program such as `shop-test` is a build that is being tried out, and a linter may be given a folder of tests.
    arguments = tuple(each for each in step.arguments if "/" not in each or step.program in _INTERPRETERS)
    return replace(step, program=_BUILD_SUFFIX.sub("", step.program), arguments=arguments).runs_tests

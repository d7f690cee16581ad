"""The last commands of some work, and the last run of its tests."""

import re
from collections.abc import Sequence
from itertools import islice

from msgspec import Struct

from chronicle.activity.edits import edited_paths, is_edit, relative_path
from chronicle.activity.errors import error_lines
from chronicle.activity.runs import CommandRun, is_command, runs
from chronicle.activity.shell import is_read_only
from chronicle.activity.writing import is_document
from chronicle.handoff.runners import SuiteRun, suite_runs
from chronicle.model import ConversationInfo, NumberedMessage, Outcome
from chronicle.paths import absolute, canonical
from chronicle.progress.work import Exchange, Work
from chronicle.text.encoding import strip_ansi_colors

_MAX_COMMANDS = 5
# Lines that apps add around a command's own output.
_APP_WRAPPER = re.compile(
    r"^(?:Output:|<shellId: .*>|Exit [Cc]ode:? \d+|The command \w+ with exit code: \d+|Shell cwd was reset to .*)$",
    re.MULTILINE,
)
_FAILING = re.compile(r"\btests? (?:are |is )?(?:still )?(?:failing|fails?)\b")
_VERDICT = re.compile(
    r"^(?!.*(?:no test|\b0 passed; 0 failed)).*\b(?:ok|OK|PASS|FAIL|FAILED|passed|passing|failed|failing|failures?)\b",
)
_RUNNERS_SUMMARY = re.compile(
    r"\b\d+ (?:passed|passing|failed|failing|tests?|examples?)\b|Tests run: |test result: |^\W*(?:PASS|FAIL)\b|^ok\s",
    re.MULTILINE,
)


class DigestCommand(Struct, frozen=True):
    conversation: ConversationInfo
    call: NumberedMessage
    command: str
    folder: str  # Empty if it ran in the conversation's folder.
    outcome: Outcome
    key_lines: list[str]  # The last errors in its output, and its last verdict or, if it is no test, its last line.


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
    calls = [(work, call) for work in works for call in work.messages if is_edit(call) or _runs_tests(work, call)]
    ran = [at for at, (_, call) in enumerate(calls) if not is_edit(call)]
    if not ran:
        return None
    known = [at for at in ran if _outcome(calls[at][1]) != "unknown"]
    failed = [at for at in known if _outcome(calls[at][1]) == "failed" and calls[at][0] is calls[ran[-1]][0]][-1:]
    unsettled = [at for at in failed if not _is_settled([call for _, call in calls[at:]], works[-1])]
    shown = sorted({*unsettled, *known[-1:], ran[-1]})
    edited = (path for work, call in reversed(calls[ran[-1] :]) for path in _edited_code(work, call))
    return LastTests([describe_command(*calls[at]) for at in shown], list(dict.fromkeys(edited)))


def last_test_outcome(exchange: Exchange) -> Outcome:
    """Unknown if the turn ran no tests after its last edit to code, or if other tests than its last still fail."""
    work = exchange.work
    calls = [call for call in exchange.steps if _edited_code(work, call) or _runs_tests(work, call)]
    if not calls or is_edit(calls[-1]):
        return "unknown"
    failed = [at for at, call in enumerate(calls[:-1]) if _outcome(call) == "failed" and not is_edit(call)][-1:]
    hides_failure = _outcome(calls[-1]) == "ok" and not all(_is_settled(calls[at:], work) for at in failed)
    return "unknown" if hides_failure else _outcome(calls[-1])


def describe_command(work: Work, call: NumberedMessage) -> DigestCommand:
    tool, folder, run = call.tool, canonical(work.conversation.folder.path), _run_of(work, call)
    assert tool, "a command is a tool call"
    output = _APP_WRAPPER.sub("", strip_ansi_colors(run.output))
    errors = error_lines(output, run.outcome == "failed")[-2:] if run.outcome != "ok" else []
    lines = [line.strip() for line in output[-2000:].split("\n") if any(map(str.isalnum, line))]
    needs_verdict = run.outcome != "failed" and _suite_runs(call)
    last_line = (list(filter(_VERDICT.search, lines)) or ([] if needs_verdict else lines))[-1:]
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


def _run_of(work: Work, call: NumberedMessage) -> CommandRun:
    messages = work.with_output(lambda message: message is call)
    [run] = runs(
        (each for each in messages if each.position >= call.position), canonical(work.conversation.folder.path)
    )
    return run


def _is_settled(calls: Sequence[NumberedMessage], latest: Work) -> bool:
    """Whether the failure of the first call is made good by a pass among the edits and test runs that follow it."""
    failed = _suite_runs(calls[0])
    passed = [run for call in calls[1:] if _outcome(call) == "ok" for run in _suite_runs(call)]
    if all(each in passed for each in failed):
        return True
    said = latest.last_exchange.reply_statements if latest.last_exchange else []
    if any(_FAILING.search(each.wording) for each in said):
        return False
    # While a test is being fixed, it is selected in several ways.
    was_edited = any(map(is_edit, calls))
    return all(any(run.includes(each) or (was_edited and run.overlaps(each)) for run in passed) for each in failed)


def _outcome(call: NumberedMessage) -> Outcome:
    return call.tool.outcome if call.tool else "unknown"


def _edited_code(work: Work, call: NumberedMessage) -> list[str]:
    folder = work.conversation.folder
    paths = (relative_path(path, folder.root) for path in edited_paths(call, folder.path))
    return [path for path in paths if path in work.project_files and not is_document(path)]


def _suite_runs(call: NumberedMessage) -> list[SuiteRun]:
    return suite_runs(call.tool.command) if call.tool and is_command(call) and call.tool.outcome != "declined" else []


def _runs_tests(work: Work, call: NumberedMessage) -> bool:
    found = _suite_runs(call)
    return any(each.is_certain for each in found) or bool(found and _RUNNERS_SUMMARY.search(_run_of(work, call).output))

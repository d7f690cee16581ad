"""The edits and commands that followed an error, and what their results say about it."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal

from msgspec.structs import replace

from chronicle.activity import shell
from chronicle.activity.diagnostics import ErrorSite, failed_test, is_diagnostic, output_lines
from chronicle.activity.edits import FileEdit, is_edit
from chronicle.activity.retries import FailedRun, is_check
from chronicle.activity.runs import CommandRun, command_run
from chronicle.activity.shell_edits import all_edits, may_write
from chronicle.activity.signatures import basenames_in, signature_of
from chronicle.archive.fixes import TRACED_TURNS
from chronicle.archive.passages import is_chronicle_call
from chronicle.archive.reading import Archive
from chronicle.model import Message, NumberedMessage, Outcome
from chronicle.paths import basename
from chronicle.recall.bearing import Bearing
from chronicle.recall.context import is_prompt
from chronicle.recall.occurrences import ErrorMatch, can_report_errors, sites_in
from chronicle.recall.remedies import FixStep, FollowUpRun, defines_test, is_change, removes_test
from chronicle.text.masking import mask

MAX_TURNS_AT_ONCE = 2

_MAX_REWORDINGS = 5
_MAX_STEPS_AT_ONCE = 8
_MAX_REFUSAL_LINES = 5
_NO_SUCH_FILE = "no such file"
_END = 1 << 62
_TRIMMING = re.compile(r"\| *(?:head|tail)(?: +-(?:n *)?(\d{1,6}))?")
_VARIABLE = re.compile(r"(?:^|(?<=[ ;&]))[A-Z][A-Z\d_]+=\S+")
_SUBJECT = re.compile(r"\w{3,}")
_SEARCHING = re.compile(r"\| *(?:e?grep|rg) ")

Verdict = Literal[
    "passed",  # A retry succeeded.
    "came_back",  # A retry succeeded, but the conversation's last retry had the error again.
    "passed_unchanged",  # A retry succeeded, but nothing was changed before it.
    "reworded",  # The command never passed as it was, but another form of it did.
    "gone",  # Another form of the command was rid of the error, but its outcome is unknown.
    "test_removed",  # A retry succeeded, but only after the failed test was deleted, renamed or skipped.
    "given_up",  # The merge or rebase with the conflict was aborted.
    "still_failed",  # The last retry had the same error.
    "other_error",  # A retry was rid of the error, but failed with a different one.
    "unconfirmed",  # A retry did not show the error, but its outcome is unknown or its output was cut.
    "not_retried",
    "no_command",  # The error came from a prompt or a log, so there was nothing to retry.
]
_REWORDING_VERDICTS: dict[Outcome, Verdict] = {"ok": "reworded", "failed": "other_error", "unknown": "gone"}


def later_messages(archive: Archive, match: ErrorMatch) -> list[NumberedMessage]:
    """Those after the error that may have to do with it."""
    start, names = match.message, {site.file_name for site in match.sites}

    def is_wanted(message: Message) -> bool:
        tool = message.tool
        # Work on an abandoned branch has no bearing on the branch that had the error.
        if message.aside not in (None, "subagent", start.aside) or is_chronicle_call(message):
            return False
        if tool is None or message.kind == "tool_call":
            return message.kind == "text" or may_write(message)
        reads_file = not names.isdisjoint(map(basename, tool.reads))
        return tool.outcome != "declined" and bool(tool.command or reads_file or _is_same_tool(start, message))

    last = start.turn + TRACED_TURNS
    messages = archive.messages(match.conversation, start.turn, last, tool_output=True, wanted=is_wanted)
    return [message for message in messages if message.position > start.position]


class Aftermath:
    def __init__(self, match: ErrorMatch, site: ErrorSite, later: Sequence[NumberedMessage]) -> None:
        self._start, self._site, self._later = match.message, site, later
        self._folder = match.conversation.folder.path
        self._signature = signature_of(site.line)

    @cached_property
    def is_slip(self) -> bool:
        return self._failed_run is not None and self._failed_run.is_slip

    @cached_property
    def steps(self) -> list[FixStep]:
        steps = list(self._read_steps())
        if not self.is_slip:
            return steps
        # A slip in a command is put right at once or never, and not by editing the project's code.
        files, end = basenames_in(self._site.line), self.end_of_request(self._first)
        last_turn = self._start.turn + MAX_TURNS_AT_ONCE
        soon = [
            each
            for each in steps[:_MAX_STEPS_AT_ONCE]
            if each.message.position < end and each.message.turn <= last_turn
        ]
        return [step for step in soon if not isinstance(step, FileEdit) or basename(step.path) in files]

    @cached_property
    def failures(self) -> list[FollowUpRun]:
        """The first run with the error, and each retry that had it too."""
        return [self._first, *(retry for retry in self._retries if retry.same_error)]

    @cached_property
    def _first(self) -> FollowUpRun:
        return FollowUpRun(self._start, "", "failed", True, len(self.sites_in(self._start)))

    @cached_property
    def _retries(self) -> list[FollowUpRun]:
        return [step for step in self.steps if isinstance(step, FollowUpRun) and step.is_retry]

    @cached_property
    def _failed_run(self) -> FailedRun | None:
        """None if the error is from a prompt, a log or a tool that is no shell."""
        tool = self._start.tool
        if tool and tool.command and (tool.outcome == "failed" or not shell.only_prints(tool.command)):
            return FailedRun(command_run(self._start, self._start.text, self._folder), self._site)
        return None

    def verdict(self) -> tuple[Verdict, FollowUpRun | None]:
        """The verdict, and the run that decides it."""
        if reworded := self._rewording():
            return _REWORDING_VERDICTS[reworded.outcome], reworded
        if passing := self._passing():
            return passing
        failure, tool = self.failures[-1], self._start.tool
        if without := [retry for retry in self._retries if retry.position > failure.position]:
            gone = next((retry for retry in without if retry.outcome == "failed" and self.shows_it_gone(retry)), None)
            return ("other_error", gone) if gone else ("unconfirmed", without[-1])
        if self.steps and isinstance(last := self.steps[-1], FollowUpRun) and last.gives_up:
            return "given_up", last
        if self._retries and not any(map(is_change, self.between(failure, self.end_of_work(failure)))):
            return "still_failed", failure
        return "not_retried" if self._failed_run or (tool and tool.outcome == "failed") else "no_command", None

    def between(self, first: FollowUpRun, end: int) -> list[FixStep]:
        return [step for step in self.steps if first.position < step.message.position < end]

    def end_of_request(self, failure: FollowUpRun) -> int:
        """The next prompt or, if nothing was edited before it, the one after."""
        after = [each for each in self._later if each.position > failure.position]
        prompts = [*(each.position for each in after if is_prompt(each)), _END, _END]
        return prompts[0] if any(each.position < prompts[0] and is_edit(each) for each in after) else prompts[1]

    def end_of_work(self, failure: FollowUpRun) -> int:
        """Where the work on the error ends, if no retry marks that."""
        end = self.end_of_request(failure)
        if self._site.has_place or "CONFLICT" in self._start.text:
            return end
        # Nothing ties later work to an error that names no place, so only what comes at once can be taken for it.
        return min([end, *(step.message.position for step in self.between(failure, end)[_MAX_STEPS_AT_ONCE:])])

    def was_prompted(self, start: int, end: int) -> bool:
        """Whether the user spoke between the two positions."""
        return any(start < each.position < end for each in filter(is_prompt, self._later))

    def removal_of_test(self, end: int) -> FixStep | None:
        """The step that left the failed test out of the run at `end`."""
        removal = None
        for step in self.between(self._first, end):
            if removes_test(step, self._site):
                removal = step
            elif isinstance(step, FileEdit) and any(defines_test(line, self._site.test) for line in step.new):
                removal = None  # It was moved, or put back.
        return removal

    def detour(self) -> FollowUpRun | None:
        """For an error that points at no code: the next step, if it puts the same program to the same subject."""
        if self._site.has_place or not self.steps or not isinstance(step := self.steps[0], FollowUpRun):
            return None
        is_next = step.message.turn <= self._start.turn + 1 and step.outcome != "failed"
        return step if is_next and _subjects(self._command) & _subjects(step.command) else None

    def sites_in(self, message: NumberedMessage) -> list[ErrorSite]:
        """Where the message has the error. The same words about another file are another error."""
        return [
            site
            for site in (sites_in(message, self._signature) if can_report_errors(message) else ())
            if self._signature.has_subject_of(site.line)
            and (not self._site.is_static or site.file_name == self._site.file_name)
        ]

    def shows_it_gone(self, run: FollowUpRun) -> bool:
        """Code that doesn't compile runs no test, and a test may go on failing in other words."""
        if not run.is_retry or run.outcome != "failed":
            return False
        if self._site.is_compile_error and any(map(failed_test, output_lines(run.message.text))):
            return True
        if _is_cut(run):
            return False
        lines = () if self._site.is_static else output_lines(run.message.text)
        return not any(is_diagnostic(line) or failed_test(line) == self._site.test != "" for line in lines)

    def _passing(self) -> tuple[Verdict, FollowUpRun] | None:
        failure, unchanged = self.failures[0], None
        for retry in self._retries:
            if retry.same_error:
                failure, unchanged = retry, None
            elif retry.outcome == "ok" and not unchanged:
                if self.removal_of_test(retry.position):
                    return "test_removed", retry
                if self.is_slip and self._is_remedy_itself(retry):
                    return "reworded", retry
                if any(map(is_change, self.between(failure, retry.position))) or self._is_remedy_itself(retry):
                    return "came_back" if self._retries[-1].same_error else "passed", retry
                unchanged = retry
        if not unchanged:
            return None
        # A compiler is not flaky, so it was asked something else, unless the user has had a hand in it.
        was_prompted = self.was_prompted(failure.position, unchanged.position)
        is_reworded = (
            self._site.is_static and _differs(unchanged, failure.command or self._command) and not was_prompted
        )
        return "reworded" if is_reworded else "passed_unchanged", unchanged

    @property
    def _command(self) -> str:
        return self._failed_run.run.command if self._failed_run else ""

    def _is_remedy_itself(self, retry: FollowUpRun) -> bool:
        """Whether the retry differs from the failed command in a way that may be the fix."""
        if not (before := self._command):
            return True
        if set(_VARIABLE.findall(retry.command)) - set(_VARIABLE.findall(before)):
            return True
        if not (self._site.is_static or self._site.test):
            return shell.split_command(before) != shell.split_command(retry.command)
        preparations = {step.text for step in shell.working_steps(retry.command) if not is_check(step)}
        return bool(preparations - {step.text for step in shell.steps(before)})

    def _rewording(self) -> FollowUpRun | None:
        """For a mistake in the command itself: another form of it that got further, before any file was changed."""
        if self._site.has_place or not (failed := self._failed_run):
            return None
        bearing = Bearing(self._site, "", is_only_error=True)
        further = None  # The first that is rid of the error, in case none of them works.
        end = min([self.end_of_work(self._first), *(each.position for each in self._later if is_edit(each))])
        # The edits that remain were made by commands, which may go on to use the file.
        runs = [step for step in self.between(self._first, end) if isinstance(step, FollowUpRun)]
        for step in runs[:_MAX_REWORDINGS]:
            if step.is_retry and not step.same_error:
                if step.outcome == "ok":
                    return None
                return further or (step if self._got_further(step) and self._is_remedy_itself(step) else None)
            run = command_run(step.message, step.message.text, self._folder)
            if not self.sites_in(step.message) and failed.is_reworded_as(run):
                if step.outcome == "ok":
                    return step
                is_telling = self.is_slip or step.outcome == "unknown"
                further = further or (step if is_telling and self._got_further(step) else None)
            elif is_change(step) and bearing.of_command(step.command, step.outcome == "ok"):
                break
        return further

    def _got_further(self, run: FollowUpRun) -> bool:
        """Whether a run that is not known to have succeeded would have shown the error, and shows something else."""
        output = run.message.text
        if _NO_SUCH_FILE in self._site.line.lower() and _NO_SUCH_FILE in output.lower():
            return False
        # `head` keeps an error with which the program refuses to start.
        is_refusal = self._start.text.count("\n") < _MAX_REFUSAL_LINES or self.is_slip
        is_hidden = _is_cut(run) and not (is_refusal and not re.search(r"\| *(?:tail|e?grep|rg)\b", run.command))
        return bool(output.strip()) and not (is_hidden or "2>/dev/null" in run.command or "in background" in output)

    def _read_steps(self) -> Iterator[FixStep]:
        failed_runs = [self._failed_run] if self._failed_run else []  # Each distinct command that has shown the error.
        for message in self._later:
            tool = message.tool
            if message.kind == "tool_call":
                yield from all_edits([message], self._folder)
            elif tool and tool.command:
                run = command_run(message, message.text, self._folder)
                step = self._follow_up(run, failed_runs)
                if any(failed.is_given_up_by(run) for failed in failed_runs):
                    yield replace(step, is_retry=False, gives_up=True)
                    return
                if step.same_error and all(failed.run.command != run.command for failed in failed_runs):
                    failed_runs.append(FailedRun(run, self.sites_in(message)[0]))
                if step.same_error or not any(failed.is_evaded_by(run) for failed in failed_runs[:1]):
                    yield step
            elif tool and _is_same_tool(self._start, message):
                yield FollowUpRun(message, tool.name, tool.outcome, True, len(self.sites_in(message)))

    def _follow_up(self, run: CommandRun, failed_runs: Sequence[FailedRun]) -> FollowUpRun:
        is_retry = any(failed.is_retried_by(run) for failed in failed_runs)
        if (is_retry or not shell.only_prints(run.command)) and (sites := self.sites_in(run.message)):
            return FollowUpRun(run.message, run.command, "failed", is_retry=True, same_error=len(sites))
        # A search that finds nothing in the output says nothing about the error.
        is_hidden = run.outcome == "unknown" and (self.is_slip or _SEARCHING.search(run.command) is not None)
        has_moved = any(failed.run.folder != run.folder for failed in failed_runs[:1])
        folder = mask(run.folder) if has_moved and not shell.split_command(run.command).folder else ""
        return FollowUpRun(run.message, run.command, run.outcome, is_retry and not is_hidden, folder=folder)


def _subjects(command: str) -> set[tuple[str, str]]:
    """Each program with each word of its operands, apart from their folders."""
    return {
        (step.program, word)
        for step in shell.steps(command)
        for operand in step.arguments[1:]
        if not operand.startswith("-") and step.program not in ("cd", "echo")
        for word in _SUBJECT.findall(basename(operand) if operand.startswith("/") else operand)
    }


def _differs(retry: FollowUpRun, command: str) -> bool:
    """Whether the retry has a step that the command lacks."""
    own = {(step.program, *step.arguments) for step in shell.working_steps(retry.command)}
    return not own <= {(step.program, *step.arguments) for step in shell.steps(command)}


def _is_cut(run: FollowUpRun) -> bool:
    """Whether a pipe may have dropped the error from the output."""
    trimming = _TRIMMING.search(run.command)
    is_full = trimming is not None and run.message.text.count("\n") + 2 >= int(trimming[1] or 10)
    return is_full or _SEARCHING.search(run.command) is not None


def _is_same_tool(start: Message, later: Message) -> bool:
    """Whether a tool that is no shell failed, and was called again for the same files."""
    one, other = start.tool, later.tool
    if one is None or other is None or one.command or one.outcome != "failed":
        return False
    return (one.name, one.reads, one.writes) == (other.name, other.reads, other.writes)

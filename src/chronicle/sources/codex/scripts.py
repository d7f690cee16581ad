"""The commands and patches of a script that Codex recorded no action for: what they were, and how they ended.

A script with one command stands for that command. Any other command or patch becomes a call of its own.
"""

import re
from collections import Counter

from msgspec import Struct

from chronicle.model import EXTRACT_SEPARATOR, Message, Outcome, ToolCall
from chronicle.paths import basename
from chronicle.sources.codex.javascript import ScriptCall, find_calls
from chronicle.sources.codex.outputs import (
    PATCH_ERROR,
    SCRIPT_HEADER,
    Output,
    is_aborted,
    patch_outcome,
    read_output,
    split_printed,
)
from chronicle.sources.codex.sessions import Sessions
from chronicle.sources.kit.dialogue import rewrite
from chronicle.sources.kit.fields import as_string, dig, get_str
from chronicle.sources.kit.tools import ToolCalls, attribute_to, exit_outcome, stated_outcome

_SHELL_TOOLS = ("exec_command", "shell_command", "shell")
_ACTION_ID_PREFIX = "exec-"
_ERROR = re.compile(r"(?:^|\n)Script error:\n")
_JAVASCRIPT_ERROR = re.compile(r"\w*Error: ")
_CUT_RESULT = re.compile(r'^\{"chunk_id":[^{}\n]{0,80}?"exit_code": ?(-?\d+)', re.MULTILINE)
# The text that a script prints before a member of a result, in a template or joined with `+`.
_LABEL = re.compile(r"""(?:[`'"]|\\n)([^`'"\\${}\n]{3,30})(?:\$\{|['"] ?\+ ?)\w+\.(exit_code|session_id)\b""")
_REORDERING = re.compile(r"async|\.(?:then|sort|reverse)\(|\w\[\d+\]")
_CATCHING = re.compile(r"\b(?:catch|allSettled)\b")


class _Step(Struct, eq=False):
    """A command, a poll or a patch that the script's code has."""

    call: Message
    tool: ToolCall
    code: ScriptCall
    session: str = ""  # The session that a poll asks about.
    is_recorded: bool = False  # Then `tool` is that of Codex's own record.
    output: Output | None = None
    printed_in: Message | None = None


class Script:
    def __init__(self, call: Message, tool: ToolCall) -> None:
        self.call, self.tool = call, tool
        self.results: list[Message] = []  # Its own, and those of waiting for it.
        self.actions: list[ToolCall] = []  # The calls that were recorded while it ran.
        self.unrecorded: list[str] = []  # The commands whose record may still come.
        self._code = call.text
        self._is_sequential = "Promise." not in call.text
        self._steps: list[_Step] = []

    @property
    def is_unfinished(self) -> bool:
        if not self.results:
            return True
        header = SCRIPT_HEADER.match(self.results[-1].text)
        return header[1] in ("running", "terminated") if header else is_aborted(self.results[-1].text)

    @property
    def recorded_tools(self) -> list[ToolCall]:
        return [step.tool for step in self._steps if step.is_recorded]

    def claim_actions(self) -> None:
        """Read the code, and pair its steps with the actions that were recorded while it ran."""
        self._steps = [step for number, call in enumerate(find_calls(self._code)) if (step := self._step(number, call))]
        for step in self._steps:
            if action := next((each for each in self.actions if _is_same(step.tool, each)), None):
                self.actions = [each for each in self.actions if each is not action]
                step.tool, step.is_recorded = action, True

    def settle(self, sessions: Sessions, later: dict[str, list[ToolCall]]) -> tuple[list[Message], list[Message]]:
        """Set the outcomes, and return the calls and the results to add.

        `later` has, by command, the records that follow this script and that no script has claimed.
        """
        is_unfinished = self.is_unfinished
        printed, error = self._read_results()
        runners = [step for step in self._steps if step.tool.name != "apply_patch"]
        self._assign_outputs(runners, printed, is_cut_short=is_unfinished or error is not None)
        if error is not None:
            self.tool.outcome = "declined" if _read_error(error).outcome == "declined" else "failed"
        elif self.results and not self.tool.command and self.tool.outcome == stated_outcome(self.results[0].text):
            self.tool.outcome = "unknown"  # The first parser took any exit code in the text for the script's own.
        steps = self._steps_reached(error, is_unfinished)
        calls, results = [], []
        for step in steps:
            self._claim_late_record(step, later, is_unfinished)
        self.tool.command = ""
        for step in steps:
            is_plain_command = step.tool.command and not step.is_recorded and not step.code.is_conditional
            if runners == [step] and (step.session or is_plain_command):
                self._stand_for(step, printed, error, sessions)
            elif step.is_recorded:
                if step.output and step.output.session:
                    sessions.start(step.tool, step.output)
            elif step.session or step.tool.command or step.tool.writes:
                calls += [] if step.session else [step.call]
                results += _result_of(step, sessions)
        return calls, results

    def _step(self, number: int, call: ScriptCall) -> _Step | None:
        argument, session = call.argument, ""
        if call.name == "write_stdin":
            if not (session := as_string(dig(argument, "session_id"))):
                return None  # It polls one of the script's own commands.
            argument = get_str(argument, "chars")
        elif call.name == "apply_patch":
            argument = argument if isinstance(argument, str) else get_str(argument, "input")
        elif call.name in _SHELL_TOOLS:
            command = dig(argument, "cmd") or dig(argument, "command")
            is_known = isinstance(command, list) and all(isinstance(word, str) for word in command)
            command = command if is_known or isinstance(command, str) else ""
            argument = {"cmd": command, "workdir": get_str(argument, "workdir")}
        else:
            return None
        call_id = f"{self.tool.call_id}{EXTRACT_SEPARATOR}{number}"
        message = ToolCalls().call(call.name, argument, call_id, self.call.time, self.call.aside)
        assert message.tool
        return _Step(message, message.tool, call, session)

    def _read_results(self) -> tuple[list[tuple[Message, list[str | Output]]], str | None]:
        """Return what each result printed, and the error that the script ended with, if any."""
        printed, error = [], None
        for result in self.results:
            header = SCRIPT_HEADER.match(result.text)
            text, *errors = _ERROR.split(result.text[header.end() if header else 0 :], maxsplit=1)
            printed.append((result, split_printed(text)))
            if errors or (header and header[1] == "failed"):
                error = "".join(errors)
        return printed, error

    def _assign_outputs(
        self, runners: list[_Step], printed: list[tuple[Message, list[str | Output]]], *, is_cut_short: bool
    ) -> None:
        """Pair the printed results with the commands and polls, if it is clear which is whose."""
        outputs = [(result, part) for result, parts in printed for part in parts if isinstance(part, Output)]
        if len(runners) == 1:
            outputs = (outputs or self._labelled_outputs())[-1:]
        else:
            runners = self._in_printed_order(runners)
        if is_cut_short and self._is_sequential:
            runners = runners[: len(outputs)] if not any(each.code.may_go_unprinted for each in runners) else runners
        elif len(outputs) < len(runners):
            runners = [step for step in runners if not step.code.may_go_unprinted]
        if len(outputs) == len(runners):
            for step, (result, output) in zip(runners, outputs, strict=True):
                step.printed_in, step.output = result, output

    def _in_printed_order(self, runners: list[_Step]) -> list[_Step]:
        """Return the steps whose whole results are printed, or none if their order is not clear."""
        printed = [step for step in runners if step.code.printed_at is not None]
        loops = sum(count > 1 for count in Counter(step.code.printed_at for step in printed).values())
        if loops > 1 or (not self._is_sequential and _REORDERING.search(self._code)):
            return []
        return sorted(printed, key=lambda step: step.code.printed_at or 0)

    def _labelled_outputs(self) -> list[tuple[Message, Output]]:
        """Read the result of a script's only command, if Codex cut it short or the script printed it in its own way."""
        outputs = []
        labels = {member: rf"(?m)^{re.escape(label)}(-?\d+)" for label, member in _LABEL.findall(self._code)}
        if self._code.count(".exit_code") > 1:
            labels.pop("exit_code", None)  # It may be printed only sometimes, and then a match is the command's text.
        for result in self.results:
            found = {name: re.findall(label, result.text) for name, label in labels.items()}
            codes, sessions = found.get("exit_code") or _CUT_RESULT.findall(result.text), found.get("session_id", [])
            if len(codes) == 1:
                outputs.append((result, Output("", exit_outcome(codes[0]))))
            elif len(sessions) == 1:
                outputs.append((result, Output("", session=sessions[0])))
        return outputs

    def _steps_reached(self, error: str | None, is_unfinished: bool) -> list[_Step]:
        """Give the error to the step that caused it, and leave out the steps that can't be assumed to have run."""
        steps = self._steps
        culprit = self._find_culprit(error) if error else None
        if culprit and error:
            culprit.printed_in, culprit.output = self.results[-1], _read_error(error)
            if culprit.is_recorded and culprit.output.outcome == "declined":
                culprit.tool.outcome = "declined"
            if self._is_sequential:
                steps = steps[: steps.index(culprit) + 1]
        elif error and error.startswith("SyntaxError") and "JSON" not in error:
            return []  # The script never started.
        # Where Codex records commands at all, one that has neither a record nor a result may have been skipped.
        has_records = any(step.is_recorded and step.tool.command for step in steps)
        reached = []
        for step in steps:
            has_evidence = step.is_recorded or step.output
            if step.code.is_conditional and not has_evidence:
                continue
            if step.tool.name == "apply_patch" and not has_evidence:
                if is_unfinished or (error is not None and not (culprit and self._is_sequential)):
                    continue
                step.tool.outcome = self._patch_outcome(step)
            elif has_records and not has_evidence:
                continue
            reached.append(step)
        return reached

    def _claim_late_record(self, step: _Step, later: dict[str, list[ToolCall]], is_unfinished: bool) -> None:
        """Codex records a command when it ends, which may be long after the script that started it."""
        if step.is_recorded or (step.output and not step.output.session):
            return
        if not (records := later.get(step.tool.command)):
            self.unrecorded.append(step.tool.command)
        elif step.output or is_unfinished or records[0].call_id.startswith(_ACTION_ID_PREFIX):
            step.tool, step.is_recorded = records.pop(0), True

    def _find_culprit(self, error: str) -> _Step | None:
        if _read_error(error).outcome not in ("failed", "declined"):
            return None
        is_patch = bool(PATCH_ERROR.match(error))
        suspects = [
            step
            for step in self._steps
            if (step.tool.name == "apply_patch") == is_patch
            and (step.tool.had_no_effect if step.is_recorded else not step.output)
        ]
        for step in suspects:
            names = [step.tool.command] if step.tool.command else map(basename, step.tool.writes)
            if step.tool.outcome == "declined" or any(name in error for name in names):
                return step
        has_progress = self._is_sequential and (is_patch or any(step.output for step in self._steps))
        is_next = suspects and has_progress and not suspects[0].code.is_conditional
        return suspects[0] if len(suspects) == 1 or is_next else None

    def _patch_outcome(self, step: _Step) -> Outcome:
        """A patch that doesn't apply ends the script, unless the script catches the error or gets it as a result."""
        printed = (_ERROR.split(result.text, maxsplit=1)[0] for result in self.results)
        errors = [error for text in printed for error in PATCH_ERROR.findall(text)]
        is_only_patch = sum(each.tool.name == "apply_patch" for each in self._steps) == 1
        for error in errors:
            if is_only_patch or any(basename(path) in error for path in step.tool.writes):
                return patch_outcome(error)
        around = self._code.partition("*** Begin Patch")[0] + self._code.rpartition("*** End Patch")[2]
        return "unknown" if errors or _CATCHING.search(around) else "ok"

    def _stand_for(
        self, step: _Step, printed: list[tuple[Message, list[str | Output]]], error: str | None, sessions: Sessions
    ) -> None:
        """Make the script's results those of its only command or poll."""
        output = step.output or Output("")
        if not step.session:
            self.tool.command, self.tool.reads, self.tool.folder = step.tool.command, step.tool.reads, step.tool.folder
            self.tool.writes = step.tool.writes
            if step.output or (error and (_JAVASCRIPT_ERROR.match(error) or PATCH_ERROR.match(error))):
                self.tool.outcome = output.outcome
            sessions.start(self.tool, output)
        for result, parts in printed:
            if error is None and any(isinstance(part, Output) for part in parts):
                rewrite(result, "\n".join(part.text if isinstance(part, Output) else part for part in parts))
            if not step.session:
                attribute_to(self.tool, result, "unknown")
            elif error is None:
                sessions.poll(step.session, step.call.text, result, output)


def is_script(call: Message, tool: ToolCall) -> bool:
    return tool.name == "exec" or (tool.name.startswith("mcp__") and f"tools.{tool.name}" in call.text)


def _read_error(error: str) -> Output:
    return Output(error, patch_outcome(match[1])) if (match := PATCH_ERROR.match(error)) else read_output(error)


def _is_same(step: ToolCall, action: ToolCall) -> bool:
    """Whether the action can be the step's. A step whose argument is computed fits any action of its kind."""
    if action.name == "apply_patch":
        names = set(map(basename, step.writes))
        return names <= set(map(basename, action.writes)) and (step.name == "apply_patch" or bool(names))
    return step.name in _SHELL_TOOLS and bool(action.command) and step.command in ("", action.command)


def _result_of(step: _Step, sessions: Sessions) -> list[Message]:
    if not step.output or not (origin := step.printed_in):
        return []
    key = origin.key + EXTRACT_SEPARATOR + step.tool.call_id.rpartition(EXTRACT_SEPARATOR)[2]
    result = Message("tool", step.output.text, origin.time, key, "tool_result", origin.aside, step.tool)
    if step.session:
        return [result] if sessions.poll(step.session, step.call.text, result, step.output) else []
    step.tool.outcome = step.output.outcome
    sessions.start(step.tool, step.output)
    return [result]

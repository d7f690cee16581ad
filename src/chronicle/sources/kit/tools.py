"""Tool calls and results in one notation, whichever app made them. The `activity` package interprets it.

A call's text is plain: a command as typed, an edit as `-old` and `+new` lines, a plan as `- [x]` lines, and any other
argument as `name: value`.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from chronicle import limits
from chronicle.model import Aside, Message, Outcome, ToolCall
from chronicle.sources.kit.fields import Record, get_dict, get_str
from chronicle.sources.kit.jsonl import parse_embedded_dict, parse_if_json

STEP_SEPARATOR = re.compile(r"[|;&\n]")  # In a shell command.

# The names of arguments, in lower case and without underscores.
_COMMAND_KEYS = {"command", "cmd", "commandline", "commands"}
_FOLDER_KEYS = {"workdir", "cwd", "workingdir", "workingdirectory", "directory", "dirpath"}
_PATH_KEYS = {
    *("filepath", "path", "file", "filename", "targetfile", "absolutepath", "notebookpath", "relativeworkspacepath"),
    *("paths", "filepaths", "files"),
}
_OLD_KEYS = {"old", "oldstring", "oldstr", "oldtext", "targetcontent"}
_NEW_KEYS = {
    *("newstring", "newstr", "newtext", "content", "contents", "filetext", "codeedit", "code", "newsource", "changes"),
    *("new", "replacementcontent", "codecontent", "streamingcontent", "streamcontent"),
}
_PLAN_KEYS = {"todos", "plan", "todolist"}
_SHELL_TOOL = re.compile(r"bash|shell|terminal|exec|run_?commands?|powershell", re.IGNORECASE)
_WRITING_TOOL = re.compile(r"edit|write|replace|patch|create|insert|diff|delete|fs_append", re.IGNORECASE)
_READING_TOOL = re.compile(r"read|view|open", re.IGNORECASE)
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\s*$", re.MULTILINE)
_PAGERS = ("cat ", "head ", "tail ", "sed -n ", "nl ")
_EXIT_CODE = re.compile(r"(?:exit[ _]code|exited with(?: exit)? code)\W{0,3}?(-?\d+)", re.IGNORECASE)


class ToolCalls:
    """Builds the tool messages of one conversation, and pairs each result with its call."""

    def __init__(self) -> None:
        self._tools: dict[str, ToolCall] = {}

    def call(
        self, name: str, arguments: object, call_id: str = "", time: float | None = None, aside: Aside | None = None
    ) -> Message:
        """Build a call's message. `arguments` is an object, a string of JSON, or free text.

        The command and the files in the message's `tool` are inferred from the arguments. The caller may correct them.
        """
        tool = self._tools[call_id] = ToolCall(name, call_id)
        if isinstance(arguments, str) and arguments.startswith("{"):
            arguments = parse_if_json(arguments)
        try:
            text = _interpret_arguments(tool, arguments)
        except RecursionError:
            text = f"[{limits.TOO_DEEP}]"
        if not tool.writes and "*** Begin Patch" in text:
            tool.writes = tuple(dict.fromkeys(_PATCHED_FILE.findall(text)))
        return Message("assistant", text, time, call_id and f"call:{call_id}", "tool_call", aside, tool)

    def result(
        self,
        text: str,
        call_id: str = "",
        time: float | None = None,
        outcome: Outcome = "unknown",
        aside: Aside | None = None,
    ) -> Message:
        """Build a result's message. Without an id, it belongs to the latest call that had none."""
        tool = self._tools.get(call_id) or ToolCall("", call_id)
        if outcome != "unknown":
            tool.outcome = outcome
        return Message("tool", text, time, call_id and f"result:{call_id}", "tool_result", aside, tool)


class KeptToolCalls(ToolCalls):
    """Also keeps each call's message and arguments, for an app whose results need them."""

    def __init__(self) -> None:
        super().__init__()
        self.messages: dict[str, Message] = {}  # By the call's id.
        self._arguments: dict[str, object] = {}

    def call(
        self, name: str, arguments: object, call_id: str = "", time: float | None = None, aside: Aside | None = None
    ) -> Message:
        self._arguments[call_id] = arguments
        self.messages[call_id] = super().call(name, arguments, call_id, time, aside)
        return self.messages[call_id]

    def arguments(self, call_id: str) -> Record:
        return parse_embedded_dict(self._arguments.get(call_id))


def tool_of(message: Message) -> ToolCall:
    assert message.tool, "every call and result has one"
    return message.tool


def function_call(call: Record) -> tuple[str, object, str]:
    """Return the name, arguments and id of an element of `tool_calls` in OpenAI's chat format."""
    function = get_dict(call, "function") or call
    return get_str(function, "name"), function.get("arguments"), get_str(call, "id")


def attribute_to(command: ToolCall, result: Message, outcome: Outcome) -> None:
    """Make a poll's result, or a notice, a further result of the command that was left running."""
    result.tool = command
    if outcome != "unknown":
        command.outcome = outcome


def name_script_after(script: ToolCall, nested_name: str) -> None:
    """Name a script after the tool of Chronicle's that it called, so that its output is not indexed as history."""
    if "chronicle" in nested_name.lower():
        script.name = nested_name


def format_plan(steps: Iterable[object]) -> str:
    return "\n".join(map(_format_plan_step, steps))


def interrupted_outcome(tool: ToolCall) -> Outcome:
    """A command that was stopped may have done part of its work. An edit that was stopped was never made."""
    return "declined" if tool.writes else "unknown"


def exit_outcome(code: object) -> Outcome:
    """Return the outcome for an exit code, which is a number, its text, or None if there is none."""
    return "unknown" if code is None else "ok" if code in (0, "0") else "failed"


def stated_outcome(output: str) -> Outcome:
    """Return the outcome of a command, for apps that state its exit code only at the start or end of its output."""
    match = _EXIT_CODE.search(output, 0, 300) or _EXIT_CODE.search(output, max(0, len(output) - 300))
    return exit_outcome(match and match[1])


def shell_command(value: object) -> str:
    """Return a command as a user would type it, without the `bash -lc` around it."""
    if not isinstance(value, list):
        return value if isinstance(value, str) else ""
    words = [str(word) for word in value]
    if len(words) >= 3 and words[-2].lower() in ("-c", "-lc", "-command", "/c"):
        return words[-1]
    import shlex

    return shlex.join(words)


def _interpret_arguments(tool: ToolCall, arguments: object) -> str:
    """Set the tool's command, folder and files from its arguments, and return the arguments as text."""
    if not isinstance(arguments, dict):
        return "" if arguments is None else str(arguments)
    runs, writes, reads = _classify_tool(tool.name)
    if writes and arguments.get("command") == "view":
        writes, reads = False, True
    lines: list[str] = []
    paths: list[str] = []
    for label, key, value in _flatten(arguments.items()):
        if runs and key in _COMMAND_KEYS:
            tool.command = "\n".join(map(shell_command, value)) if key == "commands" else shell_command(value)
            lines.append(tool.command)
        elif runs and key in _FOLDER_KEYS:
            tool.folder = str(value)
        elif key in _PLAN_KEYS and isinstance(value, list):
            lines.extend(map(_format_plan_step, value))
        elif key in _PATH_KEYS and isinstance(value, str):
            paths.append(value)
            lines.append(value)
        elif writes and (key in _OLD_KEYS or key in _NEW_KEYS):
            sign = "-" if key in _OLD_KEYS else "+"
            lines.append(sign + str(value).removesuffix("\n").replace("\n", "\n" + sign))
        else:
            lines.append(f"{label}: {value}")
    if writes:
        tool.writes = tuple(dict.fromkeys(paths))
    else:
        tool.reads = tuple(dict.fromkeys(paths)) if reads else _files_printed_by(tool.command)
    return "\n".join(lines)


@lru_cache(maxsize=512)
def _classify_tool(name: str) -> tuple[bool, bool, bool]:
    """Guess from a tool's name whether it runs commands, whether it writes files, and whether it reads them."""
    name = name.rpartition("__")[2]
    runs = bool(_SHELL_TOOL.search(name))
    return runs, not runs and bool(_WRITING_TOOL.search(name)), bool(_READING_TOOL.search(name))


@lru_cache(maxsize=512)
def _normalized_key(label: str) -> str:
    return label.replace("_", "").lower()


def _flatten(members: Iterable[tuple[object, Any]]) -> Iterator[tuple[str, str, Any]]:
    """Yield each nested value with its name, both as written and normalised. Commands and plans are kept whole."""
    for name, value in members:
        label = str(name)
        key = _normalized_key(label)
        if isinstance(value, dict):
            yield from _flatten(value.items())
        elif isinstance(value, list) and key not in _COMMAND_KEYS and key not in _PLAN_KEYS:
            yield from _flatten((label, element) for element in value)
        elif value is not None and value is not False and value != "":
            yield label, key, [value] if key == "commands" and not isinstance(value, list) else value


def _format_plan_step(step: object) -> str:
    if not isinstance(step, dict):
        return f"- [ ] {step}"
    text = next((step[key] for key in ("content", "step", "description", "title", "text") if step.get(key)), "")
    status = str(step.get("status", "")).lower()
    mark = "x" if status in ("completed", "done") else "-" if status == "cancelled" else " "
    return f"- [{mark}] {text}" + (" (in progress)" if "progress" in status else "")


def _files_printed_by(command: str) -> tuple[str, ...]:
    """Return the files that a command such as `cat` prints. Some agents have no other way to read a file."""
    if not command.startswith(_PAGERS) or ">" in command or "<" in command:
        return ()
    words = STEP_SEPARATOR.split(command, maxsplit=1)[0].split()[1:]
    return tuple(word.strip("'\"") for word in words if word[0] != "-" and ("." in word or "/" in word))

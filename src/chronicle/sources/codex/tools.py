"""Tool calls, which Codex records twice: as the call that the model made, and as the action that resulted.

A direct call is kept, and its action adds the outcome. An `exec` call is a JavaScript program that may do many things,
so its actions are kept instead. The script is added only if they don't show everything that it did.
An output that no action explains is left as it is, for `outcomes.py` to interpret.
"""

import re
import zlib
from typing import Any

from msgspec import Struct

from chronicle.model import EXTRACT_SEPARATOR, Message, ToolCall
from chronicle.sources.codex.actions import USER_SHELL, ToolAction
from chronicle.sources.codex.outputs import SCRIPT_HEADER, read_output
from chronicle.sources.codex.records import Payload, block_texts
from chronicle.sources.kit.segments import Segment
from chronicle.sources.kit.tools import ToolCalls

SHELL_ESCAPE_OPENING = "<user_shell_command>"

_SHELL_ESCAPE = re.compile(r"<command>(.*?)</command>\s*(?:<result>\n?(.*?)\n?</result>\s*</user_shell)?", re.DOTALL)
_ECHOED_RESULT = re.compile(r'\{\}$|\{"(?:chunk_id|wall_time_seconds|content)":|Warning: truncated output')
_SCRIPT_CALL = re.compile(r"\btools\.(\w+)\s*\(")


class _Script(Struct):
    code: str
    time: float | None
    position: int  # Where its call belongs among the messages.
    actions: list[ToolAction]


class RolloutTools:
    """Appends one rollout's tool calls and results to its list of messages."""

    def __init__(self, messages: list[Message], shell_escapes: dict[tuple[str, str], int], segment: Segment) -> None:
        self._messages, self._shell_escapes, self._segment = messages, shell_escapes, segment
        self._tool_calls = ToolCalls()
        self._direct_calls: dict[str, ToolCall] = {}
        # By the id of each direct call that has no result yet, the output of its action.
        self._unanswered: dict[str, str] = {}
        self._scripts: dict[str, _Script] = {}
        self._first_outputs: dict[str, str] = {}  # By the id of each direct call that was left running.

    @property
    def is_waiting(self) -> bool:
        """Whether a call of this turn has no result yet."""
        return bool(self._unanswered or self._scripts)

    def add_call(self, payload: Payload, time: float | None) -> None:
        call_id, name = payload.call_id or "", _tool_name(payload)
        if name == "exec" and isinstance(payload.input, str):
            self._scripts[call_id] = _Script(payload.input, time, len(self._messages), [])
            return
        message = self._tool_calls.call(name, payload.arguments or payload.input or payload.action, call_id, time)
        self._messages.append(message)
        if message.tool and call_id:
            self._direct_calls[call_id] = message.tool
            self._unanswered[call_id] = ""

    def add_output(self, payload: Payload, time: float | None) -> None:
        call_id = payload.call_id or ""
        if call_id in self._scripts:
            self._add_script_output(call_id, block_texts(payload.output), time)
            return
        text = _output_text(payload.output)
        if not call_id and payload.name:  # It answers no call. Codex uses this form to pass on context.
            self._messages.append(Message("tool", text, time, kind="tool_result", tool=ToolCall(str(payload.name))))
            return
        action_output, tool = self._unanswered.pop(call_id, ""), self._direct_calls.get(call_id)
        if action_output or (tool and tool.outcome != "unknown"):
            text = max(read_output(text).text, action_output, key=len)
        elif "Process running with" in text:
            self._first_outputs[call_id] = read_output(text).text
        self._messages.append(self._tool_calls.result(text, call_id, time))

    def add_action(self, action: ToolAction, time: float | None) -> None:
        if action.name == USER_SHELL:
            self._add_shell_escape(action, "action", time)
            return
        if call_id := self._find_direct_call(action):
            self._direct_calls[call_id].outcome = action.outcome
            if call_id in self._unanswered:
                self._unanswered[call_id] = action.output
            elif call_id in self._first_outputs:
                self._add_last_output(call_id, action, time)
            return
        self._add_call_and_result(action, time)
        for script in self._scripts.values():
            script.actions.append(action)

    def add_shell_escape(self, markup: str, record: str, time: float | None) -> None:
        """Add a command that the user ran, from the markup in which the model was told of it."""
        if match := _SHELL_ESCAPE.search(markup):
            output, call_id = read_output(match[2] or ""), f"shell-{zlib.crc32(markup.encode(errors='replace')):x}"
            action = ToolAction(call_id, USER_SHELL, {"command": match[1].strip()}, output.text, output.outcome)
            self._add_shell_escape(action, record, time)

    def end_turn(self) -> None:
        """Close the calls that an interrupted turn left without a result."""
        for call_id in list(self._scripts):
            script = self._scripts.pop(call_id)
            if not script.actions:
                self._add_script(call_id, script)
        self._unanswered.clear()

    def _add_call_and_result(self, action: ToolAction, time: float | None) -> None:
        self._messages.append(self._tool_calls.call(action.name, action.arguments, action.id, time))
        self._messages.append(self._tool_calls.result(action.output, action.id, time, action.outcome))

    def _add_shell_escape(self, action: ToolAction, record: str, time: float | None) -> None:
        """Add it, unless another kind of record already told of this run."""
        command, counts = action.command.strip(), self._shell_escapes
        count = counts[command, record] = counts.get((command, record), 0) + 1
        if count > counts.get((command, "added"), 0):
            counts[command, "added"] = count
            self._add_call_and_result(action, time)

    def _add_last_output(self, call_id: str, action: ToolAction, time: float | None) -> None:
        """Add what a command printed after its call had returned, unless a poll is about to."""
        text = action.output.removeprefix(self._first_outputs.pop(call_id))
        if text and not any(self._direct_calls[other].name == "write_stdin" for other in self._unanswered):
            result = self._tool_calls.result(text, call_id, time)
            result.key += f"{EXTRACT_SEPARATOR}end"
            self._messages.append(result)

    def _find_direct_call(self, action: ToolAction) -> str:
        """Return the id of the direct call that caused this action, or an empty string."""
        if action.id in self._direct_calls:
            return action.id
        if action.id:
            self._segment.needed.add(f"call {action.id}")
        if self._scripts:
            return ""
        for call_id in self._unanswered:
            tool = self._direct_calls[call_id]
            if tool.command == action.command if action.name == "exec_command" else tool.name == action.name:
                return call_id
        return ""

    def _add_script_output(self, call_id: str, blocks: list[str], time: float | None) -> None:
        script = self._scripts.pop(call_id)
        header = SCRIPT_HEADER.match(blocks[0]) if blocks else None
        if header and header[1] in ("completed", "failed"):
            blocks[0] = blocks[0][header.end() :]
        failed = bool(header and header[1] == "failed")
        all_shown = 0 < len(_SCRIPT_CALL.findall(script.code)) <= len(script.actions)
        if failed or not all_shown or not all(_repeats_action_output(block, script.actions) for block in blocks):
            self._add_script(call_id, script)
            text = "\n".join(filter(None, blocks))
            self._messages.append(self._tool_calls.result(text, call_id, time, "failed" if failed else "unknown"))

    def _add_script(self, call_id: str, script: _Script) -> None:
        """Insert a script's call. If it calls an MCP tool, it is named after that tool, whose output it returns."""
        name = next((name for name in _SCRIPT_CALL.findall(script.code) if name.startswith("mcp__")), "exec")
        message = self._tool_calls.call(name, None, call_id, script.time)
        message.text = script.code
        self._messages.insert(script.position, message)


def _tool_name(payload: Payload) -> str:
    name, namespace = str(payload.name or payload.type.removesuffix("_call")), str(payload.namespace)
    if namespace.startswith("mcp__"):
        return f"{namespace.rstrip('_')}__{name}"
    return f"mcp__{name}" if "__" in name and not name.startswith("mcp__") else name  # In 2025: `server__tool`.


def _output_text(output: Any) -> str:
    if isinstance(output, dict):
        output = output.get("content")
    return output if isinstance(output, str) else "\n".join(block_texts(output))


def _repeats_action_output(printed: str, actions: list[ToolAction]) -> bool:
    """Whether a script printed only an action's output: as it is, truncated, or inside the result object."""
    printed = printed.strip()
    return bool(_ECHOED_RESULT.match(printed)) or any(printed in action.output for action in actions)

"""Tool calls, which Codex records twice: as the call that the model made, and as the action that resulted.

A direct call is kept, and its action adds the outcome. An `exec` call is a JavaScript program that may do many things,
so its actions are kept instead. The script is added only if they don't show everything that it did.
"""

import re
from typing import Any
from urllib.parse import unquote

from msgspec import Struct

from chronicle.model import Message, Outcome, ToolCall
from chronicle.sources.codex.records import EventItem, Payload, block_texts, decode_raw
from chronicle.sources.kit import jsonl
from chronicle.sources.kit.tools import ToolCalls, shell_command, stated_outcome

_OUTCOMES: dict[str, Outcome] = {"completed": "ok", "failed": "failed", "declined": "failed"}
_SCRIPT_HEADER = re.compile(
    r"Script (completed|failed|running|terminated)[^\n]*\n(?:Wall time[^\n]*\n)?(?:Output:\n?)?"
)
_OUTPUT_HEADER = re.compile(
    r"(?:(?:Chunk ID|Wall time|Process|Exit code|Original token|Total output)[^\n]*\n)+Output:\n?"
)
_ECHOED_RESULT = re.compile(r'\{\}$|\{"(?:chunk_id|wall_time_seconds|content)":|Warning: truncated output')
_SCRIPT_CALL = re.compile(r"\btools\.(\w+)\s*\(")
_SCRIPT_COMMAND = re.compile(r"""\bcmd"?\s*:\s*("(?:[^"\\]|\\.)*")""")


class ToolAction(Struct):
    """Something that a tool did: a command, a file change or an MCP call."""

    id: str
    name: str
    arguments: object
    output: str
    outcome: Outcome


class _Script(Struct):
    code: str
    time: float | None
    position: int  # Where its call belongs among the messages.
    actions: list[ToolAction]


class RolloutTools:
    """Appends one rollout's tool calls and results to its list of messages."""

    def __init__(self, messages: list[Message]) -> None:
        self._messages = messages
        self._tool_calls = ToolCalls()
        self._direct_calls: dict[str, ToolCall] = {}
        # By the id of each direct call that has no result yet, the output of its action.
        self._unanswered: dict[str, str] = {}
        self._scripts: dict[str, _Script] = {}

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
        text, outcome = _unwrap_output(payload.output)
        action_output = self._unanswered.pop(call_id, "")
        self._messages.append(self._tool_calls.result(max(text, action_output, key=len), call_id, time, outcome))

    def add_action(self, action: ToolAction, time: float | None) -> None:
        if call_id := self._find_direct_call(action):
            self._direct_calls[call_id].outcome = action.outcome
            if call_id in self._unanswered:
                self._unanswered[call_id] = action.output
            return
        self._messages.append(self._tool_calls.call(action.name, action.arguments, action.id, time))
        self._messages.append(self._tool_calls.result(action.output, action.id, time, action.outcome))
        for script in self._scripts.values():
            script.actions.append(action)

    def end_turn(self) -> None:
        """Close the calls that an interrupted turn left without a result."""
        for call_id in list(self._scripts):
            script = self._scripts.pop(call_id)
            if not script.actions:
                self._add_script(call_id, script)
        self._unanswered.clear()

    def _find_direct_call(self, action: ToolAction) -> str:
        """Return the id of the direct call that caused this action, or an empty string."""
        if action.id in self._direct_calls:
            return action.id
        if self._scripts:
            return ""
        command = action.arguments.get("command") if isinstance(action.arguments, dict) else None
        for call_id in self._unanswered:
            tool = self._direct_calls[call_id]
            if tool.command == command if action.name == "exec_command" else tool.name == action.name:
                return call_id
        return ""

    def _add_script_output(self, call_id: str, blocks: list[str], time: float | None) -> None:
        script = self._scripts.pop(call_id)
        header = _SCRIPT_HEADER.match(blocks[0]) if blocks else None
        if header:
            blocks[0] = blocks[0][header.end() :]
        failed = bool(header and header[1] == "failed")
        all_shown = 0 < len(_SCRIPT_CALL.findall(script.code)) <= len(script.actions)
        if failed or not all_shown or not all(_repeats_action_output(block, script.actions) for block in blocks):
            self._add_script(call_id, script)
            text = "\n".join(filter(None, blocks))
            self._messages.append(
                self._tool_calls.result(text, call_id, time, "failed" if failed else stated_outcome(text))
            )

    def _add_script(self, call_id: str, script: _Script) -> None:
        """Insert a script's call. If it calls an MCP tool, it is named after that tool, whose output it returns."""
        name = next((name for name in _SCRIPT_CALL.findall(script.code) if name.startswith("mcp__")), "exec")
        message = self._tool_calls.call(name, None, call_id, script.time)
        message.text = script.code
        if message.tool and not script.actions:
            literals = _SCRIPT_COMMAND.findall(script.code)
            message.tool.command = "\n".join(str(jsonl.try_parse(literal) or "") for literal in literals)
        self._messages.insert(script.position, message)


def action_from_item(item: EventItem) -> ToolAction | None:
    outcome = _OUTCOMES.get(str(item.status), "unknown")
    if item.type == "CommandExecution":
        if item.exit_code is not None:
            outcome = "failed" if item.exit_code else "ok"
        arguments = {"command": shell_command(item.command), "workdir": _working_folder(item.cwd)}
        return ToolAction(
            item.id or "", "exec_command", arguments, item.aggregated_output or _stdout_and_stderr(item), outcome
        )
    if item.type == "FileChange" and isinstance(item.changes, dict):
        return ToolAction(item.id or "", "apply_patch", _format_patch(item.changes), _stdout_and_stderr(item), outcome)
    if item.type == "McpToolCall":
        result = item.result if isinstance(item.result, dict) else {}
        error = item.error.get("message") if isinstance(item.error, dict) else item.error
        output = "\n".join(block_texts(result.get("content")) + block_texts(error))
        outcome = "failed" if error or result.get("isError") else outcome
        return ToolAction(item.id or "", f"mcp__{item.server}__{item.tool}", item.arguments, output, outcome)
    return None


def item_from_event(event: Payload) -> EventItem:
    """Convert one of the older `..._end` events to the item that newer rollouts have instead."""
    item = EventItem(id=event.call_id, status="failed" if event.success is False else "completed")
    if event.type == "exec_command_end":
        item.type, item.command, item.cwd = "CommandExecution", event.command, event.cwd
        item.exit_code, item.aggregated_output = event.exit_code, event.aggregated_output
    elif event.type == "patch_apply_end":
        item.type, item.changes = "FileChange", event.changes
    elif isinstance(event.invocation, dict) and isinstance(event.result, dict):
        item.type, item.result, item.error = "McpToolCall", event.result.get("Ok"), event.result.get("Err")
        item.server, item.tool, item.arguments = map(event.invocation.get, ("server", "tool", "arguments"))
    return item


def _tool_name(payload: Payload) -> str:
    name, namespace = str(payload.name or payload.type.removesuffix("_call")), str(payload.namespace)
    if namespace.startswith("mcp__"):
        return f"{namespace.rstrip('_')}__{name}"
    return f"mcp__{name}" if "__" in name and not name.startswith("mcp__") else name  # In 2025: `server__tool`.


def _unwrap_output(output: Any) -> tuple[str, Outcome]:
    """Return a tool's output without the wrapper that states its exit code, and its outcome."""
    if isinstance(output, dict):
        output = output.get("content")
    text = output if isinstance(output, str) else "\n".join(block_texts(output))
    if text.startswith('{"output"') and isinstance(wrapped := jsonl.try_parse(text), dict) and "metadata" in wrapped:
        return str(wrapped["output"]), stated_outcome(str(wrapped["metadata"]))
    if header := _OUTPUT_HEADER.match(text):
        return text[header.end() :], stated_outcome(header[0])
    refused = text.startswith(("apply_patch verification failed", "failed in sandbox", "exec command rejected"))
    return text, "failed" if refused else "unknown"


def _repeats_action_output(printed: str, actions: list[ToolAction]) -> bool:
    """Whether a script printed only an action's output: as it is, truncated, or inside the result object."""
    printed = printed.strip()
    return bool(_ECHOED_RESULT.match(printed)) or any(printed in action.output for action in actions)


def _stdout_and_stderr(item: EventItem) -> str:
    return "\n".join(block_texts([decode_raw(item.stdout), decode_raw(item.stderr)]))


def _working_folder(cwd: object) -> str:
    if not isinstance(cwd, str) or not cwd.startswith("file://"):
        return cwd if isinstance(cwd, str) else ""
    return re.sub(r"^/(?=[A-Za-z]:)", "", unquote(cwd.removeprefix("file://")))


def _format_patch(changes: dict[str, Any]) -> str:
    """Format file changes as the patch that a direct `apply_patch` call would have."""
    lines = ["*** Begin Patch"]
    for path, change in changes.items():
        if not isinstance(change, dict):
            continue
        kind = str(change.get("type", "update"))
        lines.append(f"*** {kind.capitalize()} File: {path}")
        if change.get("move_path"):
            lines.append(f"*** Move to: {change['move_path']}")
        sign = {"add": "+", "delete": "-"}.get(kind, "")
        body = str(change.get("unified_diff") or change.get("content") or "")
        lines += (sign + line for line in body.removesuffix("\n").split("\n"))
    return "\n".join([*lines, "*** End Patch"])

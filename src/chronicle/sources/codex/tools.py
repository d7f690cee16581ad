"""Tool traffic, which Codex records twice: the call that the model made, and the action that came of it.

A direct call is kept, and its action adds the outcome. An `exec` call is JavaScript that may do many things, so there
the actions are kept, and the script only when they don't tell the whole of it.
"""

import re
from typing import Any
from urllib.parse import unquote

from msgspec import Struct

from chronicle.model import Message, Outcome, ToolCall
from chronicle.sources.codex.records import Item, Payload, decoded, texts_in
from chronicle.sources.kit import jsonl
from chronicle.sources.kit.tools import ToolCalls, outcome_in, shell_command

_OUTCOMES: dict[str, Outcome] = {"completed": "ok", "failed": "failed", "declined": "failed"}
_SCRIPT_HEADER = re.compile(
    r"Script (completed|failed|running|terminated)[^\n]*\n(?:Wall time[^\n]*\n)?(?:Output:\n?)?"
)
_OUTPUT_HEADER = re.compile(
    r"(?:(?:Chunk ID|Wall time|Process|Exit code|Original token|Total output)[^\n]*\n)+Output:\n?"
)
_ECHO = re.compile(r'\{\}$|\{"(?:chunk_id|wall_time_seconds|content)":|Warning: truncated output')
_SCRIPT_CALL = re.compile(r"\btools\.(\w+)\s*\(")
_SCRIPT_COMMAND = re.compile(r"""\bcmd"?\s*:\s*("(?:[^"\\]|\\.)*")""")


class Action(Struct):
    id: str
    name: str
    arguments: object
    output: str
    outcome: Outcome


class _Script(Struct):
    code: str
    time: float | None
    place: int
    actions: list[Action]


class Tools:
    """Adds one rollout's tool messages to its list of messages."""

    def __init__(self, messages: list[Message]) -> None:
        self._messages = messages
        self._traffic = ToolCalls()
        self._direct: dict[str, ToolCall] = {}
        self._unanswered: dict[str, str] = {}  # Direct calls, with the output of their action once it is known.
        self._scripts: dict[str, _Script] = {}

    def call(self, payload: Payload, time: float | None) -> None:
        call_id, name = payload.call_id or "", _name(payload)
        if name == "exec" and isinstance(payload.input, str):
            self._scripts[call_id] = _Script(payload.input, time, len(self._messages), [])
            return
        message = self._traffic.call(name, payload.arguments or payload.input or payload.action, call_id, time)
        self._messages.append(message)
        if message.tool and call_id:
            self._direct[call_id] = message.tool
            self._unanswered[call_id] = ""

    def output(self, payload: Payload, time: float | None) -> None:
        call_id = payload.call_id or ""
        if call_id in self._scripts:
            self._script_output(call_id, texts_in(payload.output), time)
            return
        text, outcome = _plain_output(payload.output)
        uncut = self._unanswered.pop(call_id, "")
        self._messages.append(self._traffic.result(max(text, uncut, key=len), call_id, time, outcome))

    def action(self, action: Action, time: float | None) -> None:
        if call_id := self._direct_call_behind(action):
            self._direct[call_id].outcome = action.outcome
            if call_id in self._unanswered:
                self._unanswered[call_id] = action.output
            return
        self._messages.append(self._traffic.call(action.name, action.arguments, action.id, time))
        self._messages.append(self._traffic.result(action.output, action.id, time, action.outcome))
        for script in self._scripts.values():
            script.actions.append(action)

    def end_turn(self) -> None:
        """An interrupted turn leaves calls that will never be answered."""
        for call_id in list(self._scripts):
            script = self._scripts.pop(call_id)
            if not script.actions:
                self._keep_script(call_id, script)
        self._unanswered.clear()

    def _direct_call_behind(self, action: Action) -> str:
        if action.id in self._direct:
            return action.id
        if self._scripts:
            return ""
        command = action.arguments.get("command") if isinstance(action.arguments, dict) else None
        for call_id in self._unanswered:
            tool = self._direct[call_id]
            if tool.command == command if action.name == "exec_command" else tool.name == action.name:
                return call_id
        return ""

    def _script_output(self, call_id: str, blocks: list[str], time: float | None) -> None:
        script = self._scripts.pop(call_id)
        header = _SCRIPT_HEADER.match(blocks[0]) if blocks else None
        if header:
            blocks[0] = blocks[0][header.end() :]
        failed = bool(header and header[1] == "failed")
        all_shown = 0 < len(_SCRIPT_CALL.findall(script.code)) <= len(script.actions)
        if failed or not all_shown or not all(_repeats(block, script.actions) for block in blocks):
            self._keep_script(call_id, script)
            text = "\n".join(filter(None, blocks))
            self._messages.append(self._traffic.result(text, call_id, time, "failed" if failed else outcome_in(text)))

    def _keep_script(self, call_id: str, script: _Script) -> None:
        """Named for the MCP tool that it calls, if any, since its output is then that tool's."""
        name = next((name for name in _SCRIPT_CALL.findall(script.code) if name.startswith("mcp__")), "exec")
        message = self._traffic.call(name, None, call_id, script.time)
        message.text = script.code
        if message.tool and not script.actions:
            message.tool.command = "\n".join(str(_json(each) or "") for each in _SCRIPT_COMMAND.findall(script.code))
        self._messages.insert(script.place, message)


def action_of(item: Item) -> Action | None:
    outcome = _OUTCOMES.get(str(item.status), "unknown")
    if item.type == "CommandExecution":
        if item.exit_code is not None:
            outcome = "failed" if item.exit_code else "ok"
        arguments = {"command": shell_command(item.command), "workdir": _folder(item.cwd)}
        return Action(item.id or "", "exec_command", arguments, item.aggregated_output or _printed(item), outcome)
    if item.type == "FileChange" and isinstance(item.changes, dict):
        return Action(item.id or "", "apply_patch", _patch(item.changes), _printed(item), outcome)
    if item.type == "McpToolCall":
        result = item.result if isinstance(item.result, dict) else {}
        error = item.error.get("message") if isinstance(item.error, dict) else item.error
        output = "\n".join(texts_in(result.get("content")) + texts_in(error))
        outcome = "failed" if error or result.get("isError") else outcome
        return Action(item.id or "", f"mcp__{item.server}__{item.tool}", item.arguments, output, outcome)
    return None


def item_of(event: Payload) -> Item:
    """The item that newer rollouts have in place of one of the `..._end` events."""
    item = Item(id=event.call_id, status="failed" if event.success is False else "completed")
    if event.type == "exec_command_end":
        item.type, item.command, item.cwd = "CommandExecution", event.command, event.cwd
        item.exit_code, item.aggregated_output = event.exit_code, event.aggregated_output
    elif event.type == "patch_apply_end":
        item.type, item.changes = "FileChange", event.changes
    elif isinstance(event.invocation, dict) and isinstance(event.result, dict):
        item.type, item.result, item.error = "McpToolCall", event.result.get("Ok"), event.result.get("Err")
        item.server, item.tool, item.arguments = map(event.invocation.get, ("server", "tool", "arguments"))
    return item


def _name(payload: Payload) -> str:
    name, namespace = str(payload.name or payload.type.removesuffix("_call")), str(payload.namespace)
    if namespace.startswith("mcp__"):
        return f"{namespace.rstrip('_')}__{name}"
    return f"mcp__{name}" if "__" in name and not name.startswith("mcp__") else name  # In 2025: `server__tool`.


def _json(text: str) -> Any:
    try:
        return jsonl.parse(text, jsonl.ANYTHING)
    except ValueError:
        return None


def _plain_output(output: Any) -> tuple[str, Outcome]:
    """The output without the wrapping that states its exit code."""
    if isinstance(output, dict):
        output = output.get("content")
    text = output if isinstance(output, str) else "\n".join(texts_in(output))
    if text.startswith('{"output"') and isinstance(wrapped := _json(text), dict) and "metadata" in wrapped:
        return str(wrapped["output"]), outcome_in(str(wrapped["metadata"]))
    if header := _OUTPUT_HEADER.match(text):
        return text[header.end() :], outcome_in(header[0])
    refused = text.startswith(("apply_patch verification failed", "failed in sandbox", "exec command rejected"))
    return text, "failed" if refused else "unknown"


def _repeats(printed: str, actions: list[Action]) -> bool:
    """Whether a script printed no more than an action's output: bare, cut short, or in the object that it came in."""
    printed = printed.strip()
    return bool(_ECHO.match(printed)) or any(printed in action.output for action in actions)


def _printed(item: Item) -> str:
    return "\n".join(texts_in([decoded(item.stdout), decoded(item.stderr)]))


def _folder(cwd: object) -> str:
    if not isinstance(cwd, str) or not cwd.startswith("file://"):
        return cwd if isinstance(cwd, str) else ""
    return re.sub(r"^/(?=[A-Za-z]:)", "", unquote(cwd.removeprefix("file://")))


def _patch(changes: dict[str, Any]) -> str:
    """The changes as the patch that would make them, which is how a direct call has them."""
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

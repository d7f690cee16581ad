"""Actions: Codex's own records of a command, a file change or an MCP call, in their two generations."""

import re
from typing import Any
from urllib.parse import unquote

from msgspec import Struct

from chronicle.model import Outcome
from chronicle.sources.codex.records import EventItem, Payload, block_texts, decode_raw
from chronicle.sources.kit.fields import get_str
from chronicle.sources.kit.tools import exit_outcome, shell_command

USER_SHELL = "user_shell"  # The tool name that we give a command which the user ran with `!`.

_OUTCOMES: dict[str, Outcome] = {"completed": "ok", "failed": "failed", "declined": "declined"}
_NO_EXIT_CODE = -1


class ToolAction(Struct):
    """Something that a tool did: a command, a file change or an MCP call."""

    id: str
    name: str
    arguments: object
    output: str
    outcome: Outcome

    @property
    def command(self) -> str:
        return get_str(self.arguments, "command")


def action_from_item(item: EventItem) -> ToolAction | None:
    outcome = _OUTCOMES.get(str(item.status), "unknown")
    if item.type == "CommandExecution":
        if item.exit_code == _NO_EXIT_CODE and item.process_id:
            outcome = "unknown"  # It started, and was killed: Codex ends what still runs when it quits.
        elif item.exit_code is not None and outcome != "declined":
            outcome = exit_outcome(item.exit_code)
        name = USER_SHELL if item.source == "user_shell" else "exec_command"
        arguments = {"command": shell_command(item.command), "workdir": _working_folder(item.cwd)}
        return ToolAction(item.id or "", name, arguments, item.aggregated_output or _stdout_and_stderr(item), outcome)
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
    status = event.status or ("failed" if event.success is False else "completed")
    item = EventItem(id=event.call_id, status=status, stdout=event.stdout, stderr=event.stderr)
    if event.type == "exec_command_end":
        item.type, item.command, item.cwd = "CommandExecution", event.command, event.cwd
        item.exit_code, item.aggregated_output = event.exit_code, event.aggregated_output
        item.source, item.process_id = event.source, event.process_id
    elif event.type == "patch_apply_end":
        item.type, item.changes = "FileChange", event.changes
    elif isinstance(event.invocation, dict) and isinstance(event.result, dict):
        item.type, item.result, item.error = "McpToolCall", event.result.get("Ok"), event.result.get("Err")
        item.server, item.tool, item.arguments = map(event.invocation.get, ("server", "tool", "arguments"))
    return item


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

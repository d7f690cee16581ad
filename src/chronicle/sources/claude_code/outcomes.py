"""How Claude Code's tool calls ended. It marks a result only as an error or not, so the text must tell the rest.

These rules need only the messages, so they also apply to a stored conversation whose transcript is gone.
"""

import re

from chronicle.model import Message, Outcome, ToolCall
from chronicle.sources.kit.segments import Segment
from chronicle.sources.kit.tools import attribute_to, interrupted_outcome

TASK_NOTIFICATION = "task-notification"  # Stands for a tool's name, on the notice that a background task has ended.

_POLLING_TOOLS = frozenset({"TaskOutput", "BashOutput", TASK_NOTIFICATION})
_NEVER_RAN = re.compile(
    r"(?:<tool_use_error>)?(?:The user doesn't want to |Permission for this \w+ |Claude requested permissions "
    r"|Permission to use (?s:.*) has been denied|This command requires approval|PreToolUse:\S+ hook error"
    r"|Hook PreToolUse:\S+ denied|Sibling tool call errored|Cancelled: parallel tool call"
    r"|\[Tool call (?:not made|not run|refused))"
)
_INTERRUPTED = re.compile(r"(?:Exit code \d+\n)?\[(?:Request interrupted by user|Tool call (?:interrupted|did not))")
_RECEIPT_CHARS = 2000
_RECEIPT = re.compile(
    r"^Command (?:running in background|was manually backgrounded by user|[^\n]*moved to the background)"
    r"[^\n]{0,20}ID: (\w+)",
    re.MULTILINE,
)
_POLLED_TASK = re.compile(r"(?:^task_id: |^bash_id: |<task-id>)(\w+)", re.MULTILINE)
_STATUS = re.compile(r"<status>(\w+)</status>")
_VERDICTS: dict[str, Outcome] = {"completed": "ok", "failed": "failed"}


def correct_outcomes(messages: list[Message], segment: Segment) -> list[Message]:
    """Tell refusals and interruptions from failures, and give each background command its later output and verdict."""
    background: dict[str, ToolCall] = {}  # By task id.
    started: dict[str, ToolCall] = {}  # The same commands, by the id of their own call and of each poll.
    for message in messages:
        tool = message.tool
        if tool is None:
            continue
        task = _POLLED_TASK.search(message.text, 0, 300) if tool.name in _POLLING_TOOLS else None
        if task and task[1] in background:
            started[tool.call_id] = background[task[1]]
        elif task:
            segment.needed.add(f"task {task[1]}")
        if message.kind != "tool_result":
            continue
        if tool.outcome == "failed" and _NEVER_RAN.match(message.text):
            tool.outcome = "declined"
        elif tool.outcome == "failed" and _INTERRUPTED.match(message.text):
            tool.outcome = interrupted_outcome(tool)
        elif tool.command and (receipt := _find_receipt(message.text)):
            tool.outcome = "unknown"
            background[receipt[1]] = started[tool.call_id] = tool
        elif (command := started.get(tool.call_id)) and (status := _STATUS.search(message.text, 0, 1000)):
            attribute_to(command, message, _verdict(status[1], message.text))
    segment.defined.update(f"task {task_id}" for task_id in background)
    # The remaining notices say only that a subagent has finished.
    return [message for message in messages if not message.tool or message.tool.name != TASK_NOTIFICATION]


def _find_receipt(output: str) -> re.Match[str] | None:
    """A command that was moved to the background may have printed something first."""
    return _RECEIPT.search(output, max(0, len(output) - _RECEIPT_CHARS)) if "background" in output else None


def _verdict(status: str, text: str) -> Outcome:
    exit_code = re.search(r"<exit_code>(-?\d+)<", text[:1000])
    return "failed" if exit_code and status == "completed" and int(exit_code[1]) else _VERDICTS.get(status, "unknown")

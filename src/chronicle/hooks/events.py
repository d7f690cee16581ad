"""The JSON that clients send to a hook, and the JSON that they expect back.

This runs after every command of an agent's, so it does without `typing` and `msgspec`, which are slow to import.
"""

import json
import os
import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

    from chronicle.model import Outcome

    Moment = Literal["start", "after_compaction", "before_compaction", "end", "command", "prompt"]
    EventFields = dict[str, Any]

_MOMENTS: "dict[str, Moment]" = {
    "sessionstart": "start",
    "precompact": "before_compaction",
    "precompress": "before_compaction",
    "stop": "end",
    "sessionend": "end",
    "posttooluse": "command",
    "posttoolusefailure": "command",
    "aftertool": "command",
    "userpromptsubmit": "prompt",
    "beforeagent": "prompt",
}
# Copilot CLI doesn't name its event, so it is known by the first of these keys that it has.
_COPILOT_EVENTS = {"toolResult": "postToolUse", "source": "sessionStart", "reason": "sessionEnd"}
_SHELL_TOOLS = ("bash", "powershell", "shell", "run_shell_command", "")
_MAX_OUTPUT_CHARS = 20_000  # At each end of a longer output.


class Event:
    def __init__(self, moment: "Moment", name: str, fields: "EventFields") -> None:
        self.moment, self.name = moment, name
        self.from_copilot = "sessionId" in fields
        # Cursor's own event names start in lower case, but it also runs hooks that were set up for Claude Code.
        self.from_cursor = not self.from_copilot and (name[0].islower() or "cursor_version" in fields)
        # The conversation's id in its app. A subagent's is its parent's.
        self.session = _first_string(fields, "conversation_id", "session_id", "parentAgentId", "sessionId")
        self.transcript = os.path.expanduser(_first_string(fields, "transcript_path"))
        roots = fields.get("workspace_roots")
        root = roots[0] if isinstance(roots, list) and roots and isinstance(roots[0], str) else ""
        folder = _first_string(fields, "cwd") or root or os.getcwd()
        self.folder = folder[1:] if folder[:1] + folder[2:3] == "/:" else folder  # Cursor writes /c:/dev on Windows.
        self.is_resumed = fields.get("source") in ("resume", "fork")
        # Gemini CLI puts the opening briefing before the first prompt.
        self.prompt = _first_string(fields, "prompt").rpartition("</hook_context>")[2].lstrip()
        self.command = _first_string(_object(fields.get("tool_input") or fields.get("toolArgs")), "command")
        self.outcome, output = _result(name, fields) if moment == "command" else ("unknown", "")
        is_long = len(output) > 2 * _MAX_OUTPUT_CHARS
        self.output = f"{output[:_MAX_OUTPUT_CHARS]}\n{output[-_MAX_OUTPUT_CHARS:]}" if is_long else output


def parse(data: bytes) -> Event | None:
    """Parse any client's event. Return None for an event that Chronicle doesn't handle."""
    fields = json.loads(data.decode("utf-8-sig", "replace").strip() or "null")
    if not isinstance(fields, dict):
        return None
    name = _first_string(fields, "hook_event_name")
    if not name and "sessionId" in fields:
        name = next((event for key, event in _COPILOT_EVENTS.items() if key in fields), "")
    if not (moment := _MOMENTS.get(name.casefold())):
        return None
    if name == "PreCompress" and fields.get("trigger") == "auto":
        return None  # Gemini CLI sends this before every request, to a hook that an earlier release installed.
    if moment == "command" and not _ran_a_command(fields):
        return None
    return Event(
        "after_compaction" if moment == "start" and fields.get("source") == "compact" else moment, name, fields
    )


def format_reply(event: Event, text: str) -> str:
    """The reply that adds `text` to the agent's context. It is ASCII, so that no shell's code page can garble it."""
    if event.from_cursor or event.from_copilot:
        return json.dumps({"additional_context" if event.from_cursor else "additionalContext": text})
    return json.dumps({"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": text}})


def _ran_a_command(fields: "EventFields") -> bool:
    """Not if the tool is no shell, or if the command was stopped or never allowed to run."""
    was_stopped = fields.get("is_interrupt") or _object(fields.get("tool_response")).get("interrupted")
    is_shell = _first_string(fields, "tool_name", "toolName").casefold() in _SHELL_TOOLS
    return is_shell and not was_stopped and fields.get("failure_type", "error") == "error"


def _result(name: str, fields: "EventFields") -> "tuple[Outcome, str]":
    """How the client says that a command ended, and its output without what the client adds."""
    if name.endswith("Failure"):
        return "failed", _first_string(fields, "error", "error_message")
    if isinstance(output := fields.get("tool_response"), str):  # Codex gives no exit status.
        return "unknown", output
    result = _object(output or fields.get("tool_output") or fields.get("toolResult") or fields.get("tool_result"))
    if output := _first_string(result, "llmContent"):  # Gemini CLI.
        output = output.removeprefix("<untrusted_context>\n").removesuffix("\n</untrusted_context>")
        output, _, status = output.removeprefix("Output: ").partition("\nProcess Group PGID: ")[0].rpartition("\n")
        if status.startswith("Exit Code: "):
            return "ok" if status.endswith(" 0") else "failed", output
        return "ok", f"{output}\n{status}"
    if output := _first_string(result, "textResultForLlm", "text_result_for_llm"):  # Copilot CLI.
        if ending := re.search(r"<[^<]* exit code (-?\d+)>\s*$", output[-100:]):
            return "ok" if ending[1] == "0" else "failed", output.removesuffix(ending[0])
        return "unknown", output
    output = "\n".join(filter(None, (_first_string(result, key) for key in ("stdout", "stderr", "output"))))
    return "failed" if result.get("exitCode") else "ok", output


def _object(value: object) -> "EventFields":
    """Cursor and Copilot CLI may send an object as JSON text."""
    if isinstance(value, str) and value.startswith("{"):
        try:
            value = json.loads(value)
        except ValueError:
            return {}
    return value if isinstance(value, dict) else {}


def _first_string(fields: "EventFields", *keys: str) -> str:
    text = next((value for value in map(fields.get, keys) if isinstance(value, str) and value), "")
    return text if text.isascii() else text.encode(errors="replace").decode()  # A cut emoji leaves a lone surrogate.

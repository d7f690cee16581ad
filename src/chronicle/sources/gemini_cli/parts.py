"""The parts of a message in the Gemini API: text, calls and results. Qwen Code stores its messages this way too."""

import json
import re
from collections.abc import Iterator

from chronicle.model import Message, Outcome
from chronicle.sources.kit.fields import Record, dig, get_dicts, get_str
from chronicle.sources.kit.tools import ToolCalls, interrupted_outcome

CANCELLED = "[Operation Cancelled]"
STEERING = "User steering update:\n<user_input>\n"
PLACEHOLDER_REPLIES = (
    "[The previous response was interrupted before it completed.]",
    "[Continuing from previous AI thoughts...]",
)
_ATTACHED_FILES = "--- Content from referenced files ---"
# Blank lines match by themselves too, so that a long run of them is passed over once.
_INJECTED = re.compile(
    r"^\s*+(?:<(session_context|hook_context|system-reminder|qwen:user-prompt-submit-context)>.*?(?:</\1>|\Z))?",
    re.DOTALL | re.MULTILINE,
)
AUTOMATIC_PROMPTS = (
    "System: Potential loop detected.",
    "User has manually exited Plan Mode. Switching to ",
    "- **Workspace Directories:**\n",
    "System: Please continue.",
    "This is the Gemini CLI. We are setting up the context",
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
)
_UNTRUSTED = re.compile(r'<untrusted_context(?: source="[\w-]*")?>\n')
_SHELL_HEADER = re.compile(r"\A(?:Command: .*?\nDirectory: [^\n]*\n)?(?:Output|Stdout): ", re.DOTALL)
# The lines that may follow a command's output, from the last upwards.
_SHELL_FOOTER_LABELS = ("Process Group PGID", "Background PIDs", "Signal", "Exit Code", "Error", "Stderr")


def as_parts(content: object) -> list[Record]:
    """Normalise content, which is a string, a part, or a list of either, to a list of parts."""
    elements = content if isinstance(content, list) else [content]
    return get_dicts([{"text": element} if isinstance(element, str) else element for element in elements])


def visible_text(parts: list[Record]) -> str:
    return "".join(get_str(part, "text") for part in parts if not part.get("thought")).strip()


def thought_text(parts: list[Record]) -> str:
    return "".join(get_str(part, "text") for part in parts if part.get("thought")).strip()


def typed_text(parts: list[Record], separator: str = "") -> str:
    """Return a prompt without the files and context that the app added to it."""
    if any("functionResponse" in part for part in parts):
        return ""
    texts = (_INJECTED.sub(lambda match: "" if match[1] else match[0], get_str(part, "text")) for part in parts)
    text = separator.join(texts).partition(_ATTACHED_FILES)[0].strip()
    return "" if text.startswith(AUTOMATIC_PROMPTS) else text


class FunctionCalls:
    """Builds a conversation's tool messages. The apps repeat results, so this yields each only once."""

    def __init__(self) -> None:
        self._tool_calls = ToolCalls()
        self._answered_ids: set[str] = set()

    def call(self, call: Record) -> Message:
        call_id = get_str(call, "id")
        self._answered_ids.discard(call_id)
        return self._tool_calls.call(get_str(call, "name"), call.get("args"), call_id)

    def results(self, parts: list[Record], status: str = "") -> Iterator[Message]:
        for response in get_dicts([part.get("functionResponse") for part in parts]):
            if (call_id := get_str(response, "id")) not in self._answered_ids:
                yield self.result(call_id, response.get("response"), status)

    def result(self, call_id: str, response: object, status: str) -> Message:
        self._answered_ids.add(call_id)
        message = self._tool_calls.result(_response_text(response), call_id)
        assert message.tool
        outcome: Outcome = "ok"
        if message.tool.command:
            message.text, outcome = _unwrap_shell_output(message.text)
        if status == "cancelled" and not message.text.startswith(CANCELLED):
            outcome = interrupted_outcome(message.tool)
        elif status in ("error", "cancelled") or dig(response, "error"):
            outcome = "failed"  # `correct_outcome` tells from the text whether it was refused or interrupted instead.
        message.tool.outcome = outcome
        return message


def _response_text(response: object) -> str:
    text = get_str(response) or get_str(response, "output") or get_str(response, "error")
    text = text or visible_text(as_parts(dig(response, "content")))
    if not text and isinstance(response, dict) and response.keys() - {"output"}:
        return json.dumps(response, ensure_ascii=False)
    if text.endswith("</hook_context>"):  # What hooks told the model is not the tool's output.
        text = text.rsplit("\n\n<hook_context>", 1)[0]
    return text[tag.end() :].removesuffix("\n</untrusted_context>") if (tag := _UNTRUSTED.match(text)) else text


def _unwrap_shell_output(text: str) -> tuple[str, Outcome]:
    """Return a command's output and outcome. The app's template is removed: its `Error: (none)` looks like an error.

    The call's status is `success` even when the command fails, and newer versions leave out an exit code of 0.
    """
    output, footer = text, {}
    for label in _SHELL_FOOTER_LABELS:
        rest, _, last = output.rpartition("\n")
        if last.startswith(f"{label}: "):
            output, footer[label] = rest, last.removeprefix(f"{label}: ").strip()
    if not footer.keys() & {"Process Group PGID", "Exit Code"}:
        return text, "unknown"
    stated = {label: value for label, value in footer.items() if value not in ("(none)", "(empty)", "0")}
    failed = stated.keys() & {"Exit Code", "Signal"}
    kept = [f"{label}: {stated[label]}" for label in reversed(_SHELL_FOOTER_LABELS[2:]) if label in stated]
    outcome: Outcome = "failed" if failed else "unknown" if footer.get("Exit Code") == "(none)" else "ok"
    return "\n".join([_SHELL_HEADER.sub("", output), *kept]), outcome

"""The parts of a message in the Gemini API, which Qwen Code stores too."""

import json
import re
from collections.abc import Iterator

from chronicle.model import Message, Outcome
from chronicle.sources.kit.fields import Record, dig, objects, string
from chronicle.sources.kit.tools import ToolCalls

_ATTACHED_FILES = "--- Content from referenced files ---"
_INJECTED = re.compile(
    r"^\s*<(session_context|hook_context|system-reminder|qwen:user-prompt-submit-context)>.*?(?:</\1>|\Z)",
    re.DOTALL | re.MULTILINE,
)
_NOT_TYPED = (
    "System: Please continue.",
    "This is the Gemini CLI. We are setting up the context",
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
)
_SHELL_HEAD = re.compile(r"\A(?:Command: .*?\nDirectory: [^\n]*\n)?(?:Output|Stdout): ", re.DOTALL)
# The lines that may follow a command's output, from the last upwards.
_SHELL_FOOT = ("Process Group PGID", "Background PIDs", "Signal", "Exit Code", "Error", "Stderr")


def parts_of(content: object) -> list[Record]:
    """Content is a string, a part, or a list of either."""
    listed = content if isinstance(content, list) else [content]
    return objects([{"text": each} if isinstance(each, str) else each for each in listed])


def words_in(parts: list[Record]) -> str:
    return "".join(string(part, "text") for part in parts if not part.get("thought")).strip()


def thoughts_in(parts: list[Record]) -> str:
    return "".join(string(part, "text") for part in parts if part.get("thought")).strip()


def typed_in(parts: list[Record]) -> str:
    """A prompt without the files and context that the app added to it."""
    if any("functionResponse" in part for part in parts):
        return ""
    texts = (_INJECTED.sub("", string(part, "text")) for part in parts)
    text = "".join(texts).partition(_ATTACHED_FILES)[0].strip()
    return "" if text.startswith(_NOT_TYPED) else text


class Calls:
    """A conversation's tool traffic. The apps repeat calls and results; each is given once."""

    def __init__(self) -> None:
        self._traffic = ToolCalls()
        self._answered: set[str] = set()

    def call(self, call: Record) -> Message:
        call_id = string(call, "id")
        self._answered.discard(call_id)
        return self._traffic.call(string(call, "name"), call.get("args"), call_id)

    def results(self, parts: list[Record], status: str = "") -> Iterator[Message]:
        for answer in objects([part.get("functionResponse") for part in parts]):
            if (call_id := string(answer, "id")) not in self._answered:
                yield self.result(call_id, answer.get("response"), status)

    def result(self, call_id: str, response: object, status: str) -> Message:
        self._answered.add(call_id)
        message = self._traffic.result(_text_of(response), call_id)
        assert message.tool
        outcome: Outcome = "ok"
        if message.tool.command:
            message.text, outcome = _shell_result(message.text)
        message.tool.outcome = "failed" if status in ("error", "cancelled") or dig(response, "error") else outcome
        return message


def _text_of(response: object) -> str:
    text = string(response) or string(response, "output") or string(response, "error")
    text = text or words_in(parts_of(dig(response, "content")))
    if not text and isinstance(response, dict) and response.keys() - {"output"}:
        return json.dumps(response, ensure_ascii=False)
    return text.removeprefix("<untrusted_context>\n").removesuffix("\n</untrusted_context>")


def _shell_result(text: str) -> tuple[str, Outcome]:
    """A command's output without the form around it, whose `Error: (none)` would pass for an error.

    The call's status is `success` even when the command fails, and newer versions state no exit code when it is 0.
    """
    output, foot = text, {}
    for label in _SHELL_FOOT:
        rest, _, last = output.rpartition("\n")
        if last.startswith(f"{label}: "):
            output, foot[label] = rest, last.removeprefix(f"{label}: ").strip()
    if not foot.keys() & {"Process Group PGID", "Exit Code"}:
        return text, "failed" if text.startswith("Command was") and "cancelled" in text[:50] else "unknown"
    stated = {label: value for label, value in foot.items() if value not in ("(none)", "(empty)", "0")}
    failed = stated.keys() & {"Exit Code", "Signal"}
    kept = [f"{label}: {stated[label]}" for label in reversed(_SHELL_FOOT[2:]) if label in stated]
    outcome: Outcome = "failed" if failed else "unknown" if foot.get("Exit Code") == "(none)" else "ok"
    return "\n".join([_SHELL_HEAD.sub("", output), *kept]), outcome

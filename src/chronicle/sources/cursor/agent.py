"""Messages as Cursor's agent records them, in transcripts and in the CLI's store alike."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone

from chronicle.model import Message, Outcome
from chronicle.sources.kit.builder import with_text
from chronicle.sources.kit.fields import Record, as_text, dig, objects, string
from chronicle.sources.kit.tools import ToolCalls, outcome_in
from chronicle.text.dates import parse_timestamp

_INJECTED = ("<user_info>", "<system_reminder>", "<rules>", "<git_status>", "<agent_transcripts>")
# The tag opens a line, or follows another: injected rules also speak of it in passing.
_QUERY = re.compile(r"(?:^|>)[ \t]*<user_query>(.*)</user_query>", re.DOTALL | re.MULTILINE)
_TIMESTAMP = re.compile(r"<timestamp>([^<]{1,80})</timestamp>")
_WRITTEN_TIME = re.compile(
    r"([A-Za-z]{3})\w* (\d+), (\d{4}),? (?:at )?(\d+):(\d\d)\s*([AP]M)? \(UTC(?:([+\u2212-])(\d+)(?::(\d\d))?)?\)"
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


class Turns:
    """Reads one chat's messages in order. Only prompts have a time, which the replies to them share."""

    def __init__(self) -> None:
        self._traffic = ToolCalls()
        self._time: float | None = None
        self._commands: set[str] = set()
        self.model = ""
        self.understood = 0  # The messages that had a known role and form, noise included.

    def read(self, message: Record) -> list[Message]:
        content = message.get("content", dig(message, "message", "content"))
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else objects(content)
        role = string(message, "role").lower()
        for each in (message, *blocks):
            self.model = string(each, "providerOptions", "cursor", "modelName") or self.model
        texts = [string(block, "text") for block in blocks if block.get("type") == "text"]
        if dig(message, "providerOptions", "cursor", "isSummary"):
            found = [Message("assistant", "\n".join(texts), self._time, kind="summary")]
        elif role in ("user", "assistant", "tool"):
            found = [Message("user", self._prompt(texts), self._time)] if role == "user" else []
            found += (each for block in blocks for each in self._block(block, role, message))
        else:
            found = []
        found = with_text(found)
        self.understood += bool(found or (texts and role in ("system", "user", "assistant")))
        return found

    def _prompt(self, texts: list[str]) -> str:
        whole = "\n".join(texts)
        query = _QUERY.search(whole)
        if written := _TIMESTAMP.search(whole, 0, query.start(1) if query else len(whole)):
            self._time = _moment(written[1]) or self._time
        if query:
            return query[1].strip()
        bare = (_TIMESTAMP.sub("", text).strip() for text in texts)
        return "\n".join(text for text in bare if not text.startswith(_INJECTED)).strip()

    def _block(self, block: Record, role: str, message: Record) -> Iterator[Message]:
        call_id = string(block, "toolCallId") or string(block, "tool_use_id") or string(block, "id")
        match block.get("type"):
            case "text" if role == "assistant":
                yield Message("assistant", _without_redactions(string(block, "text")), self._time)
            case "reasoning" | "thinking":
                yield Message(
                    "assistant", string(block, "text") or string(block, "thinking"), self._time, kind="thinking"
                )
            case "tool-call" | "tool_use":
                name = string(block, "toolName") or string(block, "name")
                call = self._traffic.call(name, block.get("args", block.get("input")), call_id, self._time)
                (self._commands.add if call.tool and call.tool.command else self._commands.discard)(call_id)
                yield call
            case "tool-result" | "tool_result":
                result = block.get("result", block.get("content"))
                output = "\n".join(string(each, "text") for each in objects(result)).strip() or as_text(result)
                yield self._traffic.result(output, call_id, self._time, self._outcome(block, message, call_id, output))

    def _outcome(self, block: Record, message: Record, call_id: str, output: str) -> Outcome:
        verdict = dig(message, "providerOptions", "cursor", "highLevelToolCallResult", "isError")
        if verdict or block.get("isError") or block.get("is_error"):
            return "failed"
        if call_id in self._commands:
            return outcome_in(output)
        return "failed" if output.startswith("Error") else "ok"


def _without_redactions(reply: str) -> str:
    """The mark stands for reasoning that was removed."""
    reply = reply.strip()
    while reply.endswith("[REDACTED]"):
        reply = reply.removesuffix("[REDACTED]").rstrip()
    return reply


def _moment(written: str) -> float | None:
    """From `Tuesday, Aug 18, 2026, 1:11 PM (UTC+3)`. General parsers take that offset the POSIX way, backwards."""
    if not (found := _WRITTEN_TIME.search(written)):
        return parse_timestamp(written)
    month, day, year, hour, minute, half, sign, hours, minutes = found.groups()
    hour = int(hour) % 12 + 12 * (half == "PM") if half else int(hour)
    try:
        zone = timezone(timedelta(hours=int(hours or 0), minutes=int(minutes or 0)) * (1 if sign == "+" else -1))
        local = datetime(int(year), _MONTHS.index(month.lower()) + 1, int(day), hour, int(minute), tzinfo=zone)
    except (ValueError, OverflowError):
        return None
    return parse_timestamp(local.timestamp())

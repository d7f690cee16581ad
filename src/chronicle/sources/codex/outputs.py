"""The forms in which Codex has stated how a tool call ended: a header, a JSON object, or a stock sentence."""

import json
import re
from typing import Any

from msgspec import Struct

from chronicle.model import Outcome
from chronicle.sources.kit import jsonl
from chronicle.sources.kit.fields import as_string, dig
from chronicle.sources.kit.tools import exit_outcome

SCRIPT_HEADER = re.compile(
    r"Script (completed|failed|running|terminated)(?: with cell ID (\S+))?[^\n]*\n(?:Wall time[^\n]*\n)?(?:Output:\n?)?"
)
PATCH_ERROR = re.compile(
    r"^(?:Error: )?((?:apply_patch (?:verification failed|handler received)|patch rejected|[Ii]nvalid patch"
    r"|Failed to (?:write file|delete file|read file to update|create parent dir|find expected lines)).*)",
    re.MULTILINE,
)

_HEADER_LINES = r"(?:(?:Chunk ID|Wall time|Process|Exit code|Duration|Original token|Total output)[^\n]*\n)"
_HEADER = re.compile(rf"(?:Command: (?s:.*?)\n(?=Chunk ID|Wall time))?({_HEADER_LINES}{{1,8}})Output:\n?")
_LATER_HEADER = re.compile(r"\n(?=Exit code: -?\d+\nWall time|Chunk ID: \w+\nWall time)")
_EXIT_CODE = re.compile(r"(?:Exit code:|Process exited with code) (-?\d+)")
_SESSION = re.compile(r"Process running with session ID (\d+)")
_ABORTED = re.compile(r"(?:Wall time[^\n]*\n|command )?aborted(?: by user|\s*$)|user cancelled MCP tool call")
_DECLINED = re.compile(
    r"""(?:\[\{"type":"text","text":")?(?:exec command rejected|patch rejected|rejected by (?:user|configuration)"""
    r"|user rejected MCP tool call|MCP tool call requires approval|(?:Command|Tool call) blocked by PreToolUse hook"
    r"|This action was rejected due to|automatic approval review denied|approval policy is [^\n]*; reject command"
    r"|`(?s:.*?)` rejected: "
    # Codex also calls it a rejection when it could not start the process.
    r"""|exec_command failed\b(?s:.*?): (?:CreateProcess \{ message: ")?Rejected\((?!\W*[Ff]ailed to))"""
)
_FAILED = re.compile(
    r"apply_patch verification failed|failed in sandbox|(?:exec_command|write_stdin) failed\b|execution error: "
    r"|command timed out after \d|unsupported (?:custom tool )?call: |failed to parse function arguments"
)
_PATCHED = "Success. Updated the following files:"
_JSON_START = re.compile(r'^(?:\[\s*)?\{\s*"', re.MULTILINE)
_RESULT_FIELDS = frozenset(
    {"chunk_id", "wall_time_seconds", "exit_code", "session_id", "original_token_count", "output"}
)
_JSON = json.JSONDecoder(strict=False)


class Output(Struct):
    text: str  # Without its wrapper.
    outcome: Outcome = "unknown"
    session: str = ""  # The number by which the command can be polled, if it is still running.


def read_output(text: str) -> Output:
    """Interpret the output of one call."""
    if text.startswith("{") and '"metadata"' in text and isinstance(wrapped := jsonl.try_parse(text), dict):
        inner, code = wrapped.get("output"), dig(wrapped, "metadata", "exit_code")
        if isinstance(inner, str) and len(wrapped) == 2:
            return Output(inner, "unknown" if code and is_aborted(inner) else exit_outcome(code))
    # A patch that is applied as a command has a second header inside the first.
    for _ in range(2):
        if not (header := _HEADER.match(text)):
            break
        text = text[header.end() :]
        if code := _EXIT_CODE.search(header[1]):
            return Output(text, "unknown" if code[1] != "0" and is_aborted(text) else exit_outcome(code[1]))
        if session := _SESSION.search(header[1]):
            return Output(text, session=session[1])
    if is_refusal(text):
        return Output(text, "declined")
    return Output(text, "failed" if _FAILED.match(text) else "ok" if text.startswith(_PATCHED) else "unknown")


def patch_outcome(text: str) -> Outcome:
    """Interpret the unwrapped output of a patch. It has one way to say that it applied, and many that it didn't."""
    if _PATCHED in text:
        return "ok"
    if text.strip() in ("", "{}"):
        return "unknown"
    return "declined" if is_refusal(text) or is_aborted(text) else "failed"


def split_printed(text: str) -> list[str | Output]:
    """Split what a script printed into the results of commands, and the text between them."""
    if _HEADER.match(text):
        return [read_output(part) for part in _LATER_HEADER.split(text)]
    parts: list[str | Output] = []
    done = at = 0
    while '"output"' in text and (start := _JSON_START.search(text, at)):
        try:
            value, at = _JSON.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            break
        results = [_fulfilled(each) for each in (value if isinstance(value, list) else [value])]
        if all(map(_is_result, results)):
            parts.append(text[done : start.start()].strip("\n"))
            for result in results:
                parts += (f"{name}: {member}" for name, member in result.items() if name not in _RESULT_FIELDS)
                code, session = result.get("exit_code"), as_string(result.get("session_id"))
                parts.append(Output(result["output"], exit_outcome(code), session if code is None else ""))
            done = at
    return [part for part in (*parts, text[done:].removeprefix("\n") if done else text) if part]


def is_refusal(text: str) -> bool:
    return _DECLINED.match(text) is not None


def is_aborted(text: str) -> bool:
    return _ABORTED.match(text) is not None


def _fulfilled(value: Any) -> Any:
    """Unwrap what `Promise.allSettled` returns."""
    return value.get("value") if dig(value, "status") == "fulfilled" else value


def _is_result(value: Any) -> bool:
    return isinstance(dig(value, "output"), str) and ("exit_code" in value or "session_id" in value)

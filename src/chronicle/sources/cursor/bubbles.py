"""The editor's messages, which it calls bubbles."""

from collections.abc import Iterator
from typing import Any, TypedDict

import msgspec

from chronicle.model import Message, Outcome, Role
from chronicle.sources.kit.fields import Record, as_text, dig, inner, string, unpacked
from chronicle.sources.kit.tools import ToolCalls
from chronicle.text.dates import parse_timestamp


class _Bubble(TypedDict, total=False):
    """The rest, most of a bubble's size, is attached context."""

    type: Any
    text: Any
    rawText: Any
    createdAt: Any
    modelInfo: Any
    thinking: Any
    toolFormerData: Any


DECODER = msgspec.json.Decoder(_Bubble | None)

_ROLES: dict[str, Role] = {"1": "user", "user": "user", "2": "assistant", "ai": "assistant"}
_OUTPUT_KEYS = ("output", "contents", "result")


def model_of(bubble: Record) -> str:
    return string(bubble, "modelInfo", "modelName") or string(bubble, "modelType")


def messages(bubble: Record, key: str, traffic: ToolCalls) -> Iterator[Message]:
    time = parse_timestamp(bubble.get("createdAt"))
    thought = string(bubble, "thinking", "text") or string(bubble, "thinking")
    yield Message("assistant", thought, time, key and f"{key}:thinking", "thinking")
    if role := _ROLES.get(str(bubble.get("type"))):
        yield Message(role, string(bubble, "text") or string(bubble, "rawText"), time, key)
    if name := string(bubble, "toolFormerData", "name"):
        tool = inner(bubble, "toolFormerData")
        result = unpacked(tool.get("result"))
        # What the model sent; newer tools leave that empty and have only the editor's version.
        arguments = unpacked(tool.get("rawArgs")) or _without_plumbing(unpacked(tool.get("params")))
        call = traffic.call(name, arguments, key, time)
        yield call
        ran_command = bool(call.tool and call.tool.command)
        yield traffic.result(_output(tool, result), key, time, _outcome(tool, result, ran_command))


def _without_plumbing(parameters: object) -> object:
    if not isinstance(parameters, dict):
        return parameters
    return {
        name: value for name, value in parameters.items() if name not in ("parsingResult", "requestedSandboxPolicy")
    }


def _output(tool: Record, result: object) -> str:
    error = unpacked(tool.get("error"))
    plain = next(filter(None, (string(result, key) for key in _OUTPUT_KEYS)), "")
    said = string(error, "modelVisibleErrorMessage") or string(error, "clientVisibleErrorMessage") or as_text(error)
    return "\n".join(filter(None, (plain or as_text(result), said)))


def _outcome(tool: Record, result: object, ran_command: bool) -> Outcome:
    if "error" in (tool.get("status"), dig(tool, "additionalData", "status")):
        return "failed"
    if tool.get("status") != "completed" or dig(result, "rejected") or tool.get("userDecision") == "rejected":
        return "unknown"
    for key in ("exitCodeV2", "exitCode"):
        if isinstance(code := dig(result, key), int):
            return "failed" if code else "ok"
    return "ok" if not ran_command or dig(tool, "additionalData", "status") == "success" else "unknown"

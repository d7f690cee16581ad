"""Chronicle's own JSON: a conversation with every field named, which reads back with nothing lost."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec.structs import asdict

from chronicle.errors import UnreadableError
from chronicle.model import Conversation, Message, ToolCall
from chronicle.sources.kit.fields import Fields, fields, listed
from chronicle.sources.registry import NAMES
from chronicle.text.dates import parse_timestamp

VERSION = 1

Record = TypeVar("Record", bound=msgspec.Struct)

_TIMES = ("time", "started", "ended", "snapshot_time")
_EXACT_TIME = re.compile(r"(.{19})(\.\d+)Z")


def as_json(conversation: Conversation) -> dict[str, Any]:
    record = _named(conversation)
    del record["messages"]  # They go last, where they hide nothing from a reader.
    messages = [_named(each) | {"tool": each.tool and _named(each.tool)} for each in conversation.messages]
    return {"chronicle": VERSION, "id": conversation.id, **msgspec.to_builtins(record), "messages": messages}


def is_native(entry: Fields) -> bool:
    """Other programs have a `source` and an `external_id` too, but not one of our sources."""
    return "external_id" in entry and "messages" in entry and ("chronicle" in entry or entry.get("source") in NAMES)


def from_json(entry: Fields) -> Conversation:
    """Also reads what `show --json` prints. Raises UnreadableError."""
    if entry.get("chronicle", VERSION) not in (VERSION, str(VERSION)):
        raise UnreadableError("written by a newer Chronicle; upgrade this one to import it")
    try:
        conversation = _built(Conversation, {"folder": entry.get("project")} | entry | {"messages": []})
        tools: dict[str, ToolCall] = {}
        for record in map(fields, listed(entry["messages"])):
            message = _built(Message, record | {"tool": None})
            if named := record.get("tool"):
                tool = _built(ToolCall, {"name": named} if isinstance(named, str) else fields(named))
                if tools.get(tool.call_id) != tool:
                    tools[tool.call_id] = tool
                message.tool = tools[tool.call_id]  # A call and its result share one instance.
            conversation.messages.append(message)
    except (msgspec.ValidationError, TypeError, UnicodeError) as error:
        raise UnreadableError(f"not as Chronicle exports it ({error})") from error
    return conversation


def _named(record: msgspec.Struct) -> Fields:
    return {
        name: _written(value) if name in _TIMES else list(value) if isinstance(value, tuple) else value
        for name, value in asdict(record).items()
    }


def _built(kind: type[Record], record: Fields) -> Record:
    values = {}
    for name, annotation in _annotations(kind).items():
        value = _seconds(record.get(name)) if name in _TIMES else record.get(name)
        if value is not None:
            values[name] = value if annotation is type(value) else msgspec.convert(value, annotation, strict=False)
    return kind(**values)


@cache
def _annotations(kind: type[msgspec.Struct]) -> Fields:
    return {field.name: field.type for field in msgspec.structs.fields(kind)}


def _written(seconds: float | None) -> str | None:
    """ISO 8601 with as many decimals as the number has, which `datetime` would round."""
    if seconds is None:
        return None
    whole, fraction = divmod(Decimal(repr(seconds)), 1)
    decimals = f"{fraction:f}"[1:] if fraction > 0 else ""
    return f"{datetime.fromtimestamp(int(whole), UTC):%Y-%m-%dT%H:%M:%S}{decimals}Z"


def _seconds(value: object) -> float | None:
    exact = _EXACT_TIME.fullmatch(value) if isinstance(value, str) else None
    whole = parse_timestamp(f"{exact[1]}Z") if exact else None
    return float(f"{whole:.0f}{exact[2]}") if exact and whole else parse_timestamp(value)

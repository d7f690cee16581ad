"""JSON as databases hold it: objects in objects, and often in strings."""

from typing import Any

from chronicle.sources.jsonl import ANYTHING, parse
from chronicle.sources.loose import Record, dig


def inner(value: object, *keys: str) -> Record:
    found = dig(value, *keys)
    return found if isinstance(found, dict) else {}


def unpacked(value: object) -> Any:
    """What a string holds if that is JSON, else the value as it is."""
    try:
        return parse(value, ANYTHING) if isinstance(value, str | bytes) else value
    except ValueError:
        return value


def as_text(value: object, label: str = "") -> str:
    """A tool's structured answer as lines of `name: value`."""
    if isinstance(value, dict):
        return "\n".join(filter(None, (as_text(each, name) for name, each in value.items())))
    if isinstance(value, list):
        return "\n".join(filter(None, (as_text(each, label) for each in value)))
    if value is None or value == "":
        return ""
    return f"{label}: {value}" if label else str(value)

"""JSON whose shape can't be trusted: a field of the wrong type counts as absent, and costs only itself."""

import json
import os
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from chronicle.errors import UnreadableError
from chronicle.model import Conversation, Message, Problem
from chronicle.sources.kit import jsonl
from chronicle.sources.kit.jsonl import ANYTHING, parse
from chronicle.sources.kit.source import ParseResults
from chronicle.text.dates import is_ambiguous, parse_timestamp, puts_day_first

Record = dict[str, Any]

_HEAD_BYTES = 1 << 16
_OPENING_RECORDS = 20


def dig(value: object, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def string(value: object, *keys: str) -> str:
    found = dig(value, *keys)
    return found if isinstance(found, str) else ""


def objects(value: object, *keys: str) -> list[Record]:
    found = dig(value, *keys)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def latest(records: list[Record], *keys: str) -> str:
    """The last string that any of the records has there."""
    return next(filter(None, (string(record, *keys) for record in reversed(records))), "")


def newest(records: Iterable[Record], key: str) -> float | None:
    """The latest time that the records have there. It tells a log that was rewound from an older copy of it."""
    return max(filter(None, (parse_timestamp(record.get(key)) for record in records)), default=None)


def embedded(text: str) -> Record:
    """The object in a string of JSON; an empty one if there is none."""
    try:
        return jsonl.parse(text, jsonl.OBJECTS)
    except ValueError:
        return {}


def values(path: Path | str) -> Iterator[Any]:
    """A JSON file's one value or each line's, whatever the file is called. A Problem stands for what can't be read."""
    start = head(path).lstrip()
    if not start.strip("\0 \t\r\n"):
        return
    lines = jsonl.records(path, jsonl.ANYTHING)
    first = next(lines, None)
    if first is None or isinstance(first, Problem):
        try:
            yield jsonl.document(path)
            return
        except UnreadableError as error:
            if first is None or start.partition("\n")[0].strip() in ("{", "[", "[{"):
                yield Problem(str(path), str(error))
                return
    yield first
    yield from lines


def load(path: Path | str) -> tuple[list[Record], list[Problem]]:
    """A file's objects, those of a top-level array included, and what is wrong with the rest."""
    records: list[Record] = []
    problems: list[Problem] = []
    for value in values(path):
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, dict):
                records.append(each)
            else:
                problems.append(each if isinstance(each, Problem) else Problem(str(path), "a record is not an object"))
    return records, list(dict.fromkeys(problems))


def head(path: Path | str) -> str:
    with open(path, "rb") as stream:
        data = stream.read(_HEAD_BYTES)
    return data.decode(json.detect_encoding(data), "replace")


def opening(path: Path, *signs: str) -> list[Record]:
    """The first objects of a file, for telling what it is. Without a sign near its start, it is not even parsed."""
    start = head(path)
    if not any(sign in start for sign in signs):
        return []
    found = list(islice(values(path), _OPENING_RECORDS))
    return objects(found[0] if len(found) == 1 and isinstance(found[0], list) else found)


def side_file(path: Path | str) -> Any:
    """An index or manifest, which many readings may share and all can do without. None if it can't be read."""
    try:
        status = os.stat(path)
        return _remembered(os.fspath(path), status.st_mtime_ns, status.st_size)
    except (OSError, UnreadableError):
        return None


@lru_cache(maxsize=4)
def _remembered(path: str, *_version: int) -> Any:
    return jsonl.document(path)


def as_subagent(messages: Iterable[Message], agent: str) -> list[Message]:
    """Set a subagent's messages aside, under keys that can't clash with its parent's."""
    marked = list(messages)
    for message in marked:
        message.aside = "subagent"
        message.key = message.key and f"{agent}/{message.key}"
    return marked


def finish(path: str, conversation: Conversation, problems: list[Problem], *, expected: bool) -> ParseResults:
    """End a reading. `expected` says that the file has content, so finding no message in it must be reported."""
    conversation.messages = [each for each in conversation.messages if each.tool or each.text.strip()]
    if problems:
        conversation.rewound = False  # What a damaged copy lacks was not taken back on purpose.
    if any(message.text for message in conversation.messages):
        return [conversation, *problems]
    if expected and not problems:
        return [Problem(path, "it has content but no readable message; the app's format may have changed")]
    return problems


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


Fields = dict[str, Any]


def fields(value: object) -> Fields:
    """An object with its keys in lower case. Anything else counts as empty."""
    if not isinstance(value, dict):
        return {}
    return value if "".join(value).islower() else {key.lower(): each for key, each in value.items()}


def listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def first(record: Fields, *keys: str) -> Any:
    """The value of the first of these keys that has one."""
    for key in keys:
        if (value := record.get(key)) not in (None, "", []):
            return value
    return None


def as_string(value: object) -> str:
    if isinstance(value, str):
        return value
    return str(value) if isinstance(value, int | float) and not isinstance(value, bool) else ""


def word(value: object) -> str:
    """A role, type or id, as it is compared."""
    return as_string(value).strip().lower()


def is_set(value: object) -> bool:
    return value is True or word(value) in ("true", "yes", "1")


def text_in(value: object) -> str:
    """The text of a string, or of a list of strings and `{text}` blocks."""
    if isinstance(value, list):
        return "\n\n".join(filter(None, map(text_in, value)))
    if isinstance(value, dict):
        return text_in(first(fields(value), "text", "parts", "content", "value"))
    text = as_string(value)
    return "" if text.startswith("data:") and ";base64," in text[:100] else text


class Clock:
    """Reads the times of one file, and notes those that it can't be sure of."""

    def __init__(self) -> None:
        self.day_first: bool | None = None
        self.unread: list[str] = []

    def __call__(self, value: object) -> float | None:
        if not isinstance(value, str):
            return parse_timestamp(value)
        if self.day_first is None:
            self.day_first = puts_day_first(value[:80])
        time = parse_timestamp(value, self.day_first)
        if time is None and any(digit in value for digit in "23456789"):  # Zeros and ones alone mean "never".
            self.unread.append(value[:80])
        return time

    def doubt(self) -> str:
        """What to tell the user of the times that were left out."""
        example = self.unread[0]
        cause = "could have the day or the month first" if is_ambiguous(example) else "can't be read"
        return f"the date {example!r} {cause}, so it was left out; write dates as 2026-03-20 and import again"

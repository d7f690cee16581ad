"""The event log, which the app itself damages: it breaks records over lines, cuts them off and pads with NULs."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from chronicle.model import Problem
from chronicle.sources.kit import jsonl
from chronicle.sources.kit.fields import Record, embedded

_RECORD_START = re.compile(r'\{\s*"type"\s*:\s*"\w+\.')
_LENIENT = json.JSONDecoder(strict=False)


def events(path: str) -> Iterator[Record | Problem]:
    damaged: list[bytes] = []
    number = 0
    for number, line in enumerate(jsonl.lines(path), start=1):
        try:
            event = jsonl.parse(line, jsonl.OBJECTS)
        except ValueError:
            event = None
        if damaged and (event is not None or line.startswith(b'{"type"')):
            yield from _salvaged(path, number - len(damaged), damaged)
            damaged = []
        if event is None:
            damaged.append(line)
        else:
            yield event
    yield from _salvaged(path, number + 1 - len(damaged), damaged)


def _salvaged(path: str, number: int, lines: list[bytes]) -> list[Record | Problem]:
    """The whole records in a stretch of lines that don't parse alone."""
    text = b"".join(lines).replace(b"\0", b"").decode("utf-8-sig", "replace")
    found: list[Record | Problem] = []
    end = 0
    for start in _RECORD_START.finditer(text):
        if start.start() >= end:
            with suppress(ValueError, RecursionError):
                end = _LENIENT.raw_decode(text, start.start())[1]
                found.append(embedded(text[start.start() : end]))
    # A last line with no end is still being written; the next sync gets it.
    if found or not text.strip() or "\n" not in text:
        return found
    return [Problem(path, f"line {number}: not valid JSON")]

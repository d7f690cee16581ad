"""The lines of a rollout, as far as they are wanted, from a plain or a compressed file."""

import io
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct

from chronicle import limits
from chronicle.errors import UnreadableError
from chronicle.model import Problem
from chronicle.sources.kit import jsonl
from chronicle.sources.kit.fields import string

_ZSTD = b"\x28\xb5\x2f\xfd"
_LINES_BEFORE_HEADER = 3  # Blank ones, in a copy that someone saved.


class Item(Struct, gc=False):
    """What the person was shown: a message, or something that a tool did."""

    type: str = ""
    id: str | None = None
    content: Any = None
    text: Any = None
    status: Any = None
    command: Any = None
    cwd: Any = None
    exit_code: int | None = None
    aggregated_output: str | None = None
    stdout: Raw = Raw()
    stderr: Raw = Raw()
    server: Any = None
    tool: Any = None
    arguments: Any = None
    result: Any = None
    error: Any = None
    changes: Any = None


class Payload(Struct, gc=False):
    """An event or a response item. Their many types reuse names for different shapes, hence the loose ones."""

    type: str = ""
    turn_id: str | None = None
    role: Any = None
    content: Raw = Raw()  # Mostly a second copy, so it is decoded only when needed.
    message: Any = None
    summary: Any = None
    item: Item | None = None
    name: Any = None
    namespace: Any = None
    call_id: str | None = None
    arguments: Any = None
    input: Any = None
    action: Any = None
    output: Any = None
    model: Any = None
    cwd: Any = None
    num_turns: int = 0
    thread_name: Any = None
    command: Any = None
    exit_code: int | None = None
    aggregated_output: str | None = None
    success: Any = None
    changes: Any = None
    invocation: Any = None
    result: Any = None


class Line(Payload, gc=False):
    """Until September 2025 a line was a response item itself, with no payload."""

    timestamp: Any = None
    ordinal: int | None = None
    payload: Payload | list[Raw] | str | None = None
    record_type: Any = None


class Git(Struct):
    branch: str | None = None
    repository_url: str | None = None


class Base(Struct):
    rollout: str = msgspec.field(name="thread_id")
    end_ordinal_exclusive: int


class Header(Struct):
    id: str
    timestamp: Any = None
    session_id: str | None = None
    cwd: str | None = None
    git: Git | None = None
    source: Any = None
    history_base: Base | None = None
    forked_from_id: str | None = None
    parent_thread_id: str | None = None
    subagent_history_start_ordinal: int | None = None

    @property
    def is_subagent(self) -> bool:
        return isinstance(self.source, dict) and "subagent" in self.source

    @property
    def parent(self) -> str | None:
        """The thread that started this subagent."""
        spawner = string(self.source, "subagent", "thread_spawn", "parent_thread_id")
        return self.parent_thread_id or spawner or self.forked_from_id


_LINES = msgspec.json.Decoder(Line)


def lines_of(path: str) -> Iterator[Line | Problem]:
    try:
        yield from jsonl.records(path, _LINES, _decompressed(path) if _is_compressed(path) else None)
    except UnreadableError as error:
        yield Problem(path, str(error))


def header_of(path: str) -> Header | None:
    """Only the first header describes the file; later ones are copied from a parent."""
    try:
        first = next(iter(_first_objects(path)), {})
        if first.get("type") == "session_meta":
            return msgspec.convert(first.get("payload"), Header)
        is_bare = {"id", "timestamp"} <= first.keys() <= {"id", "timestamp", "instructions", "git", "cwd"}
        return msgspec.convert(first, Header) if is_bare else None
    except (msgspec.ValidationError, UnreadableError):
        return None


def is_helper(path: Path) -> bool:
    """Whether it is the list of titles or of prompts, which lie beside the rollouts."""
    shapes = ({"id", "thread_name", "updated_at"}, {"session_id", "ts", "text"})
    return any(set(first) in shapes for first in jsonl.first_objects(path, 1))


def decoded(raw: Raw) -> Any:
    try:
        return jsonl.parse(bytes(raw), jsonl.ANYTHING) if raw else None
    except ValueError:
        return None


def texts_in(content: Any) -> list[str]:
    """The text of each block that has some."""
    blocks = content if isinstance(content, list) else [content]
    texts = (block.get("text") if isinstance(block, dict) else block for block in blocks)
    return [text for text in texts if text and isinstance(text, str)]


def _first_objects(path: str) -> list[dict[str, Any]]:
    if not _is_compressed(path):
        return jsonl.first_objects(path, _LINES_BEFORE_HEADER + 1)
    first = islice(jsonl.records(path, jsonl.OBJECTS, _decompressed(path)), 1)
    return [each for each in first if isinstance(each, dict)]


def _is_compressed(path: str) -> bool:
    with open(path, "rb") as stream:
        return stream.read(4) == _ZSTD


def _decompressed(path: str) -> Iterator[bytes]:
    import zstandard

    allowance = max(os.path.getsize(path) * limits.EXPANSION_RATIO, limits.EXPANSION_FLOOR_BYTES)
    try:
        with open(path, "rb") as packed:
            stream = io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True))
            while line := stream.readline(limits.RECORD_BYTES + 1):
                allowance -= len(line)
                if allowance < 0:
                    raise UnreadableError(limits.EXPANDS_TOO_FAR)
                yield line
    except zstandard.ZstdError as error:
        raise UnreadableError(f"the compressed data is damaged ({error})") from error

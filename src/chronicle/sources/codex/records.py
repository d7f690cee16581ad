"""The lines of a rollout, as far as they are wanted, from a plain or a compressed file."""

import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct

from chronicle.errors import UnreadableError
from chronicle.model import Problem
from chronicle.sources import jsonl

_ZSTD = b"\x28\xb5\x2f\xfd"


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
    history_mode: Any = None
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
        spawn = self.source
        for key in ("subagent", "thread_spawn", "parent_thread_id"):
            spawn = spawn.get(key) if isinstance(spawn, dict) else None
        return self.parent_thread_id or (spawn if isinstance(spawn, str) else self.forked_from_id)


_LINES = msgspec.json.Decoder(Line)


def lines_of(path: str) -> Iterator[Line | Problem]:
    try:
        yield from jsonl.records(path, _LINES, _unpacked(path))
    except UnreadableError as error:
        yield Problem(path, str(error))


def header_of(path: str) -> Header | None:
    """Only the first header describes the file; later ones are copied from a parent."""
    try:
        first = next((each for each in islice(_objects(path), 5) if isinstance(each, dict)), {})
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


def _objects(path: str) -> Iterator[dict[str, Any] | Problem]:
    return jsonl.records(path, jsonl.OBJECTS, _unpacked(path))


def _unpacked(path: str) -> Iterator[bytes] | None:
    with open(path, "rb") as stream:
        return _decompressed(path) if stream.read(4) == _ZSTD else None


def _decompressed(path: str) -> Iterator[bytes]:
    import zstandard

    try:
        with open(path, "rb") as stream:
            yield from io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True))
    except zstandard.ZstdError as error:
        raise UnreadableError(f"the compressed data is damaged ({error})") from error

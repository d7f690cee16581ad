"""JSON and JSON Lines as they lie on disk: in any encoding, damaged, or still being written."""

import io
import json
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from chronicle import limits
from chronicle.errors import UnreadableError
from chronicle.model import Problem
from chronicle.text.encoding import decode, replace_surrogates

T = TypeVar("T")

OBJECTS = msgspec.json.Decoder(dict[str, Any])
ANYTHING: msgspec.json.Decoder[Any] = msgspec.json.Decoder()

_BUFFER_BYTES = limits.MB
_GLANCE_BYTES = 16 * limits.MB


def parse(data: bytes | str, decoder: msgspec.json.Decoder[T]) -> T:
    """Decode one value, forgiving what only a strict decoder minds. Raises ValueError with the reason."""
    try:
        try:
            return decoder.decode(data)
        except msgspec.ValidationError:
            raise
        except (msgspec.DecodeError, UnicodeError):
            # Lone surrogates, stray bytes, raw control characters and NaN all come from real apps.
            text = data if isinstance(data, str) else decode_transcript(data)
            value = json.loads(text, strict=False, parse_constant=lambda _: None)
            return decoder.decode(replace_surrogates(json.dumps(value, ensure_ascii=False)))
    except msgspec.DecodeError as error:
        raise ValueError(f"unexpected shape ({error})") from error
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON ({error.msg}, character {error.pos + 1})") from error
    except RecursionError as error:
        raise ValueError(limits.TOO_DEEP) from error


def decode_transcript(data: bytes) -> str:
    """Decode what an app wrote, or what an editor saved over it."""
    codec = json.detect_encoding(data)
    return _decode_unmarked(data) if codec == "utf-8" else data.decode(codec, "replace")


def _decode_unmarked(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:  # Apps write UTF-8, so a person saved this. Only then does a sync pay for chardet.
        return decode(data)


def read_log(path: Path | str) -> str:
    """Return the text of a plain-text log. Lines are decoded one by one, so a stray byte can garble only its own."""
    return "".join(map(_decode_unmarked, lines(path)))


def document(path: Path | str) -> Any:
    """A whole JSON file."""
    if Path(path).stat().st_size > limits.WHOLE_FILE_BYTES:
        raise UnreadableError(limits.FILE_TOO_LARGE)
    try:
        return parse(Path(path).read_bytes(), ANYTHING)
    except ValueError as error:
        raise UnreadableError(str(error)) from error


def lines(path: Path | str) -> Iterator[bytes]:
    """The file's lines in UTF-8, split at line feeds alone: U+2028 may stand raw inside a record.

    Of a line past the size limit, only enough is given to show that it is.
    """
    pieces = _pieces(path, limits.RECORD_BYTES + 1)
    for line in pieces:
        yield line
        if len(line) > limits.RECORD_BYTES:
            while not line.endswith(b"\n"):
                line = next(pieces, b"\n")


def _pieces(path: Path | str, longest: int) -> Iterator[bytes]:
    """The lines, with the longer ones cut up."""
    with io.BufferedReader(io.FileIO(path), _BUFFER_BYTES) as stream:
        codec = json.detect_encoding(stream.read(4))
        stream.seek(0)
        if codec == "utf-8":
            yield from iter(partial(stream.readline, longest), b"")
        else:
            with io.TextIOWrapper(stream, codec, "replace", newline="\n") as text:
                yield from map(str.encode, iter(partial(text.readline, longest), ""))


def records(
    path: Path | str, decoder: msgspec.json.Decoder[T], content: Iterable[bytes] | None = None
) -> Iterator[T | Problem]:
    """Each line's record, or the problem with it. `content` stands in for a file that must be unpacked first."""
    for number, line in enumerate(lines(path) if content is None else content, start=1):
        if len(line) > limits.RECORD_BYTES:
            yield Problem(str(path), f"line {number}: {limits.RECORD_TOO_LARGE}")
            continue
        try:
            yield parse(line, decoder)
        except ValueError as error:
            # A last line with no end is still being written; the next sync gets it.
            if line.endswith(b"\n") and line.strip():
                yield Problem(str(path), f"line {number}: {error}")


def first_objects(path: Path | str, count: int = 20) -> list[dict[str, Any]]:
    """The objects among the first lines, for telling what a file is. It may be an export of one huge line."""
    short = (line for line in islice(_pieces(path, _GLANCE_BYTES), count) if len(line) < _GLANCE_BYTES)
    return [each for each in records(path, OBJECTS, short) if isinstance(each, dict)]

"""JSON and JSON Lines as they lie on disk: in any encoding, damaged, or still being written."""

import io
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from chronicle.errors import UnreadableError
from chronicle.model import Problem
from chronicle.text.encoding import decode, detect, well_formed

T = TypeVar("T")

OBJECTS = msgspec.json.Decoder(dict[str, Any])
ANYTHING: msgspec.json.Decoder[Any] = msgspec.json.Decoder()

_BUFFER_BYTES = 1 << 20


def parse(data: bytes | str, decoder: msgspec.json.Decoder[T]) -> T:
    """Decode one value, forgiving what only a strict decoder minds. Raises ValueError with the reason."""
    try:
        try:
            return decoder.decode(data)
        except msgspec.ValidationError:
            raise
        except (msgspec.DecodeError, UnicodeError):
            # Lone surrogates, stray bytes, raw control characters and NaN all come from real apps.
            text = data if isinstance(data, str) else decode(data)
            value = json.loads(text, strict=False, parse_constant=lambda _: None)
            return decoder.decode(well_formed(json.dumps(value, ensure_ascii=False)))
    except msgspec.DecodeError as error:
        raise ValueError(f"unexpected shape ({error})") from error
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON ({error.msg}, character {error.pos + 1})") from error
    except RecursionError as error:
        raise ValueError("JSON nested too deeply") from error


def document(path: Path | str) -> Any:
    """A whole JSON file."""
    try:
        return parse(Path(path).read_bytes(), ANYTHING)
    except ValueError as error:
        raise UnreadableError(str(error)) from error


def lines(path: Path | str) -> Iterator[bytes]:
    """The file's lines in UTF-8, split at line feeds alone: U+2028 may stand raw inside a record."""
    with open(path, "rb", buffering=_BUFFER_BYTES) as stream:
        codec, errors = detect(stream.peek(4)[:4])
        if codec == "utf-8":
            yield from stream
        else:
            with io.TextIOWrapper(stream, codec, errors, newline="\n") as text:
                yield from (line.encode() for line in text)


def records(
    path: Path | str, decoder: msgspec.json.Decoder[T], content: Iterable[bytes] | None = None
) -> Iterator[T | Problem]:
    """Each line's record, or the problem with it. `content` stands in for a file that must be unpacked first."""
    for number, line in enumerate(lines(path) if content is None else content, start=1):
        try:
            yield parse(line, decoder)
        except ValueError as error:
            # A last line with no end is still being written; the next sync gets it.
            if line.endswith(b"\n") and line.strip():
                yield Problem(str(path), f"line {number}: {error}")


def first_objects(path: Path | str, count: int = 20) -> list[dict[str, Any]]:
    """The objects among the first lines, for telling what a file is."""
    from itertools import islice

    return [each for each in islice(records(path, OBJECTS), count) if isinstance(each, dict)]

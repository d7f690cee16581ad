"""The text files inside a file: itself, or what it unpacks to. Nothing is unpacked to disk."""

import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any, TextIO

from msgspec import Struct

from chronicle import limits
from chronicle.errors import UnreadableError
from chronicle.model import Problem
from chronicle.sources.exports import is_companion
from chronicle.text.encoding import detect_encoding

_EXPORT = re.compile(r"conversations(-\d+)?\.json", re.IGNORECASE)
_BROKEN = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


class Document(Struct):
    origin: str
    text: TextIO
    expected: bool  # False for a file that merely lies in a zip: if it is no chat, that is no news.


def documents(path: Path) -> Iterator[Document | Problem]:
    """Each document must be read before the next is asked for."""
    try:
        with path.open("rb") as stream:
            allowance = max(limits.EXPANSION_FLOOR_BYTES, limits.EXPANSION_RATIO * path.stat().st_size)
            yield from _Unpacker(allowance).open(stream, str(path), expected=True, depth=0)
    except OSError as error:
        raise UnreadableError(f"can't be opened ({error.strerror}); check the path and its permissions") from error


class _Unpacker:
    def __init__(self, allowance: int) -> None:
        self.allowance = allowance

    def open(self, stream: IO[bytes], origin: str, expected: bool, depth: int) -> Iterator[Document | Problem]:
        head = _head(stream)
        if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            yield from self._zip(stream, origin, depth + 1)
            return
        source = _Metered(gzip.GzipFile(fileobj=stream) if head.startswith(b"\x1f\x8b") else stream, self)
        buffered = io.BufferedReader(source, limits.MB)
        with io.TextIOWrapper(buffered, detect_encoding(buffered.peek()), "replace") as text:
            yield Document(origin, text, expected)
        if source.failure:
            yield Problem(origin, _damaged(source.failure))

    def _zip(self, stream: IO[bytes], origin: str, depth: int) -> Iterator[Document | Problem]:
        if depth > limits.ZIP_DEPTH:
            raise UnreadableError(f"zips are nested deeper than the limit of {limits.ZIP_DEPTH}; unpack the outer one")
        try:
            archive = zipfile.ZipFile(stream)
        except _BROKEN as error:
            raise UnreadableError("the zip is damaged or incomplete; download it again") from error
        with archive:
            members = sorted(archive.infolist(), key=lambda member: member.header_offset)
            # Whatever lies beside an export's conversations is an upload, or a second copy.
            exports = [member for member in members if _EXPORT.fullmatch(_name(member).name)]
            for member in exports or [each for each in members if not each.is_dir() and not is_companion(_name(each))]:
                yield from self._member(archive, member, f"{origin}/{member.filename}", bool(exports), depth)

    def _member(
        self, archive: zipfile.ZipFile, member: zipfile.ZipInfo, origin: str, expected: bool, depth: int
    ) -> Iterator[Document | Problem]:
        if member.file_size > self.allowance:
            raise UnreadableError(limits.EXPANDS_TOO_FAR)
        if member.flag_bits & 1:
            raise UnreadableError("the zip needs a password; unpack it and import the folder")
        try:
            with archive.open(member) as stream:
                yield from self.open(stream, origin, expected, depth)
        except UnreadableError as error:
            yield Problem(origin, str(error))
        except _BROKEN as error:
            yield Problem(origin, _damaged(error))


class _Metered(io.RawIOBase):
    """Counts what is unpacked, and ends quietly at damage so that the text before it is still read."""

    def __init__(self, stream: Any, unpacker: _Unpacker) -> None:
        self._stream, self._unpacker = stream, unpacker
        self.failure: Exception | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        """Fill the whole buffer if possible, because the encoding is detected from the first one."""
        data = bytearray()
        try:
            while (
                not self.failure and len(data) < len(buffer) and (more := self._stream.read1(len(buffer) - len(data)))
            ):
                data += more
        except _BROKEN as error:
            self.failure = error
        self._unpacker.allowance -= len(data)
        if self._unpacker.allowance < 0:
            raise UnreadableError(limits.EXPANDS_TOO_FAR)
        buffer[: len(data)] = data
        return len(data)


def _head(stream: Any) -> bytes:
    return bytes(stream.peek(4)[:4])


def _name(member: zipfile.ZipInfo) -> PurePosixPath:
    return PurePosixPath(member.filename.replace("\\", "/"))


def _damaged(error: Exception) -> str:
    return f"can't be unpacked to its end ({error}); copy or download it again"

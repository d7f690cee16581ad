"""Opens the text files inside an imported file: the file itself, or its gzip or zip content.

Nothing is unpacked to disk.
"""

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

_EXPORT_FILE = re.compile(r"conversations(-\d+)?\.json", re.IGNORECASE)
_DAMAGE_ERRORS = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


class TextFile(Struct):
    origin: str
    text: TextIO
    expect_chat: bool  # False for an arbitrary member of a zip, which is no problem if it is not a chat.


def open_text_files(path: Path) -> Iterator[TextFile | Problem]:
    """Yield each text file. The caller must finish reading one before it asks for the next."""
    try:
        with path.open("rb") as stream:
            budget = max(limits.EXPANSION_FLOOR_BYTES, limits.EXPANSION_RATIO * path.stat().st_size)
            yield from _Unpacker(budget).open(stream, str(path), expect_chat=True, depth=0)
    except OSError as error:
        raise UnreadableError(f"can't be opened ({error.strerror}); check the path and its permissions") from error


class _Unpacker:
    """Unpacks nested files, within one budget of bytes for all of them."""

    def __init__(self, budget: int) -> None:
        self.budget = budget

    def open(self, stream: IO[bytes], origin: str, expect_chat: bool, depth: int) -> Iterator[TextFile | Problem]:
        magic = _peek_magic(stream)
        if magic.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            yield from self._open_zip(stream, origin, depth + 1)
            return
        source = _MeteredReader(gzip.GzipFile(fileobj=stream) if magic.startswith(b"\x1f\x8b") else stream, self)
        buffered = io.BufferedReader(source, limits.MB)
        with io.TextIOWrapper(buffered, detect_encoding(buffered.peek()), "replace") as text:
            yield TextFile(origin, text, expect_chat)
        if source.failure:
            yield Problem(origin, _describe_damage(source.failure))

    def _open_zip(self, stream: IO[bytes], origin: str, depth: int) -> Iterator[TextFile | Problem]:
        if depth > limits.ZIP_DEPTH:
            raise UnreadableError(f"zips are nested deeper than the limit of {limits.ZIP_DEPTH}; unpack the outer one")
        try:
            archive = zipfile.ZipFile(stream)
        except _DAMAGE_ERRORS as error:
            raise UnreadableError("the zip is damaged or incomplete; download it again") from error
        with archive:
            members = sorted(archive.infolist(), key=lambda member: member.header_offset)
            # If the zip is an export, its other files are uploads or duplicates.
            exports = [member for member in members if _EXPORT_FILE.fullmatch(_member_path(member).name)]
            others = (member for member in members if not member.is_dir() and not is_companion(_member_path(member)))
            for member in exports or others:
                yield from self._open_member(archive, member, f"{origin}/{member.filename}", bool(exports), depth)

    def _open_member(
        self, archive: zipfile.ZipFile, member: zipfile.ZipInfo, origin: str, expect_chat: bool, depth: int
    ) -> Iterator[TextFile | Problem]:
        if member.file_size > self.budget:
            raise UnreadableError(limits.EXPANDS_TOO_FAR)
        if member.flag_bits & 1:
            raise UnreadableError("the zip needs a password; unpack it and import the folder")
        try:
            with archive.open(member) as stream:
                yield from self.open(stream, origin, expect_chat, depth)
        except UnreadableError as error:
            yield Problem(origin, str(error))
        except _DAMAGE_ERRORS as error:
            yield Problem(origin, _describe_damage(error))


class _MeteredReader(io.RawIOBase):
    """Charges what it reads to the budget. At damage it ends without raising, so the text before is still parsed."""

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
        except _DAMAGE_ERRORS as error:
            self.failure = error
        self._unpacker.budget -= len(data)
        if self._unpacker.budget < 0:
            raise UnreadableError(limits.EXPANDS_TOO_FAR)
        buffer[: len(data)] = data
        return len(data)


def _peek_magic(stream: Any) -> bytes:
    return bytes(stream.peek(4)[:4])


def _member_path(member: zipfile.ZipInfo) -> PurePosixPath:
    return PurePosixPath(member.filename.replace("\\", "/"))


def _describe_damage(error: Exception) -> str:
    return f"can't be unpacked to its end ({error}); copy or download it again"

"""A message as bytes: the line `chronicle-exchange VERSION LENGTH`, then its JSON, compressed with Zstandard."""

import io
import re
from typing import IO, TypeVar

import msgspec
import zstandard

from chronicle import limits
from chronicle.errors import ChronicleError
from chronicle.exchange.messages import Message

VERSION = 1
MEDIA_TYPE = "application/vnd.chronicle.exchange"
FRAME_BYTES = 64 * limits.MB
UNPACKED_BYTES = limits.RECORD_BYTES
TOO_LARGE = f"larger than the limit of {FRAME_BYTES // limits.MB} MB, or {UNPACKED_BYTES // limits.MB} MB unpacked"

M = TypeVar("M", bound=Message)

_HEADER = re.compile(rb"chronicle-exchange (\d{1,9}) (\d{1,18})\n\Z")
_LINE_BYTES = 4096
_MOST_STRAY_LINES = 1000
_DECODER = msgspec.json.Decoder(Message)


class MalformedError(ChronicleError):
    """What arrived can't be taken, and none of it was stored. Read at either end."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"Can't read what was sent: {reason}. None of it was stored.")


class TooLargeError(MalformedError):
    def __init__(self) -> None:
        super().__init__(f"it is {TOO_LARGE}")


class EndedError(MalformedError):
    def __init__(self) -> None:
        super().__init__("it ends before a whole message of Chronicle's exchange format")


def encode(message: Message) -> bytes:
    plain = msgspec.json.encode(message)
    packed = zstandard.ZstdCompressor(level=3, write_checksum=True).compress(plain)
    frame = b"chronicle-exchange %d %d\n" % (VERSION, len(packed)) + packed
    if len(plain) > UNPACKED_BYTES or len(frame) > FRAME_BYTES:
        raise TooLargeError
    return frame


def read(stream: IO[bytes]) -> bytes:
    """The next frame. Lines before it are skipped, since a login shell may print a greeting."""
    for _ in range(_MOST_STRAY_LINES):
        if header := _HEADER.search(stream.readline(_LINE_BYTES)):
            break
    else:
        raise EndedError
    version, length = map(int, header.groups())
    if version != VERSION:
        raise MalformedError(f"it is in exchange format {version}, not {VERSION}; upgrade the older Chronicle")
    if length > FRAME_BYTES:
        raise TooLargeError
    packed = stream.read(length)
    if len(packed) < length:
        raise EndedError
    return header[0] + packed


def decode(frame: bytes) -> Message:
    if read(io.BytesIO(frame)) != frame:
        raise MalformedError("it holds more than one message")
    packed = frame.partition(b"\n")[2]
    try:
        # The decompressor keeps to the size that is stated, and refuses data that states none.
        if zstandard.frame_content_size(packed) > UNPACKED_BYTES:
            raise TooLargeError
        message: Message = _DECODER.decode(zstandard.ZstdDecompressor().decompress(packed, allow_extra_data=False))
    except (zstandard.ZstdError, msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise MalformedError(str(error)[:200]) from error
    return message


def expect(kind: type[M], message: Message) -> M:
    if not isinstance(message, kind):
        raise MalformedError(f"a message of the type `{message.__struct_config__.tag}` is out of place")
    return message

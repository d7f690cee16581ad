"""What two machines say to each other, over HTTP and over ssh alike."""

import io
import os
import re
from typing import IO, Annotated, TypeVar

import msgspec
import zstandard
from msgspec import Meta, Struct

from chronicle import limits
from chronicle.errors import ChronicleError
from chronicle.model import Conversation

Name = Annotated[str, Meta(min_length=1, max_length=255)]
Id = Annotated[str, Meta(pattern=r"\A[0-9a-f]{12,64}\Z")]


class Sender(Struct, frozen=True):
    id: Id
    name: Name
    others: dict[Name, Id] = {}  # The machines whose history it may pass on, by the names that it has for them.


class Offer(Struct, frozen=True):
    """Enough of a conversation to tell whether it is wanted."""

    id: Id
    digest: Id
    source: str
    host: str
    folder: str
    remote: str
    ended: float | None
    message_count: int
    annotated: bool


class ConversationCopy(Struct, frozen=True):
    digest: Id  # In the sender's archive.
    conversation: Conversation


class Offers(Struct, frozen=True, tag="offers"):
    sender: Sender
    offers: list[Offer]


class Wanted(Struct, frozen=True, tag="wanted"):
    ids: list[Id]
    host: str  # The sender's name at the receiver.
    unknown_sources: list[str] = []  # Only a newer Chronicle has them.


class TransferBatch(Struct, frozen=True, tag="batch"):
    """Stored whole or not at all."""

    sender: Sender
    copies: list[ConversationCopy]


class BatchResult(Struct, frozen=True, tag="stored"):
    received: int
    added: int
    updated: int


class End(Struct, frozen=True, tag="end"):
    """Closes a stream of batches, so that a broken one can't pass for whole."""

    too_large: list[Id] = []


Message = Offers | Wanted | TransferBatch | BatchResult | End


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


VARIABLE = "CHRONICLE_TOKEN"

_LEAST_CHARS = 32


def from_environment() -> str:
    token = os.environ.get(VARIABLE, "").strip()
    if not token:
        fault = "is not set"
    elif len(token) < _LEAST_CHARS:
        fault = "is too short"
    elif not re.fullmatch(r"[ -~]+", token):
        fault = "holds a character that HTTP can't carry"
    else:
        return token
    raise ChronicleError(
        f"{VARIABLE} {fault}. The hub and its machines need the same secret, of {_LEAST_CHARS} or more ASCII "
        "characters. `openssl rand -hex 32` makes one."
    )

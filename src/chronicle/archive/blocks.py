"""How messages are stored: in blocks that are compressed together, which halves their size.

A block has two halves. `bulk` holds the text of tool output and thinking, and `talk` all the rest,
so that most reading never unpacks the larger half.
"""

import hashlib
import threading
from collections.abc import Iterator, Sequence

import msgspec
import zstandard
from msgspec import Struct

from chronicle.archive.database import DamagedError
from chronicle.model import Message

BLOCK_CHARS = 256_000
BULKY_KINDS = ("tool_result", "thinking")

_MESSAGE_OVERHEAD = 100
_TALK = msgspec.msgpack.Decoder(tuple[str, list[Message]])
_BULK = msgspec.msgpack.Decoder(list[str])
_local = threading.local()  # A compressor is costly to make, and serves one thread.


class BlockStart(Struct, frozen=True):
    """Where a block starts: its first message's position, and the number (turn.step) of the message before."""

    position: int
    turn: int
    step: int


class Block(Struct):
    place: BlockStart
    title: str  # The first block carries the title as it was indexed.
    messages: Sequence[Message]


class PackedBlock(Struct):
    place: BlockStart
    talk: bytes
    bulk: bytes
    digest: str


def divide(title: str, messages: Sequence[Message]) -> Iterator[Block]:
    """Cut before a prompt where possible. Appending to a conversation changes only its last block."""
    place = BlockStart(0, 0, 0)
    turn = step = size = 0
    for position, message in enumerate(messages):
        speaks = message.is_dialogue
        if size >= BLOCK_CHARS and ((speaks and message.role == "user") or size >= 2 * BLOCK_CHARS):
            yield Block(place, title, messages[place.position : position])
            place, title, size = BlockStart(position, turn, step), "", 0
        turn, step = (turn + 1, 0) if speaks else (turn, step + 1)
        size += len(message.text) + _MESSAGE_OVERHEAD
    yield Block(place, title, messages[place.position :])


def pack(block: Block) -> PackedBlock:
    bulk = [message.text for message in block.messages if message.kind in BULKY_KINDS]
    talk = [
        msgspec.structs.replace(message, text="") if message.kind in BULKY_KINDS else message
        for message in block.messages
    ]
    if not hasattr(_local, "compress"):
        _local.compress = zstandard.ZstdCompressor(level=3, write_checksum=True).compress
    halves = [_local.compress(msgspec.msgpack.encode(half)) for half in ((block.title, talk), bulk)]
    # Stored hashes cover this exact string, so changing it would rewrite every block.
    start = f"Place(position={block.place.position}, turn={block.place.turn}, step={block.place.step})"
    digest = hashlib.sha256(b"".join((start.encode(), *halves))).hexdigest()[:24]
    return PackedBlock(block.place, halves[0], halves[1], digest)


def unpack(place: BlockStart, talk: bytes, bulk: bytes | None) -> Block:
    """Without `bulk`, tool results and thinking have empty text."""
    if not hasattr(_local, "decompress"):
        _local.decompress = zstandard.ZstdDecompressor().decompress
    try:
        title, messages = _TALK.decode(_local.decompress(talk))
        if bulk is not None:
            bulky = [message for message in messages if message.kind in BULKY_KINDS]
            for message, text in zip(bulky, _BULK.decode(_local.decompress(bulk)), strict=True):
                message.text = text
    except (zstandard.ZstdError, msgspec.DecodeError, ValueError, TypeError, MemoryError) as error:
        raise DamagedError(f"a block of messages doesn't unpack: {error}") from error
    return Block(place, title, messages)

"""How messages are stored: in blocks that are compressed together, which halves their size.

A block has two columns. `bulk` has the text of tool output and thinking, and `talk` has everything else,
so that most reads never decompress the larger one.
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

_MESSAGE_OVERHEAD_CHARS = 100
_TALK_DECODER = msgspec.msgpack.Decoder(tuple[str, list[Message]])
_BULK_DECODER = msgspec.msgpack.Decoder(list[str])
_local = threading.local()  # A compressor is slow to create, and is not thread-safe.


class BlockStart(Struct, frozen=True):
    """Where a block starts: its first message's position, and the number (turn.step) of the message before."""

    position: int
    turn: int
    step: int


class Block(Struct):
    place: BlockStart
    title: str  # The title as it was indexed. Only the first block has it.
    messages: Sequence[Message]


class PackedBlock(Struct):
    place: BlockStart
    talk: bytes
    bulk: bytes
    digest: str


def divide(title: str, messages: Sequence[Message]) -> Iterator[Block]:
    """Split messages into blocks, before a prompt where possible. Appending messages changes only the last block."""
    start = BlockStart(0, 0, 0)
    turn = step = size = 0
    for position, message in enumerate(messages):
        is_dialogue = message.is_dialogue
        if size >= BLOCK_CHARS and ((is_dialogue and message.role == "user") or size >= 2 * BLOCK_CHARS):
            yield Block(start, title, messages[start.position : position])
            start, title, size = BlockStart(position, turn, step), "", 0
        turn, step = (turn + 1, 0) if is_dialogue else (turn, step + 1)
        size += len(message.text) + _MESSAGE_OVERHEAD_CHARS
    yield Block(start, title, messages[start.position :])


def pack(block: Block) -> PackedBlock:
    bulk = [message.text for message in block.messages if message.kind in BULKY_KINDS]
    talk = [
        msgspec.structs.replace(message, text="") if message.kind in BULKY_KINDS else message
        for message in block.messages
    ]
    if not hasattr(_local, "compress"):
        _local.compress = zstandard.ZstdCompressor(level=3, write_checksum=True).compress
    columns = [_local.compress(msgspec.msgpack.encode(column)) for column in ((block.title, talk), bulk)]
    # Stored hashes cover this exact string, so changing it would rewrite every block.
    start = f"Place(position={block.place.position}, turn={block.place.turn}, step={block.place.step})"
    digest = hashlib.sha256(b"".join((start.encode(), *columns))).hexdigest()[:24]
    return PackedBlock(block.place, columns[0], columns[1], digest)


def unpack(start: BlockStart, talk: bytes, bulk: bytes | None) -> Block:
    """Decompress a block. Without `bulk`, the text of tool results and thinking is empty."""
    if not hasattr(_local, "decompress"):
        _local.decompress = zstandard.ZstdDecompressor().decompress
    try:
        title, messages = _TALK_DECODER.decode(_local.decompress(talk))
        if bulk is not None:
            bulky = [message for message in messages if message.kind in BULKY_KINDS]
            for message, text in zip(bulky, _BULK_DECODER.decode(_local.decompress(bulk)), strict=True):
                message.text = text
    except (zstandard.ZstdError, msgspec.DecodeError, ValueError, TypeError, MemoryError) as error:
        raise DamagedError(f"a block of messages can't be decompressed: {error}") from error
    return Block(start, title, messages)

"""Whole conversations as they were stored, unmasked. For writing them back: nothing here may reach a reader."""

import msgspec
from msgspec import Struct

from chronicle.archive.blocks import Block
from chronicle.archive.database import DamagedError, Database
from chronicle.archive.index import block_digests, read_block
from chronicle.model import Annotations, Conversation


class Origin(Struct, frozen=True):
    """Where a reading came from."""

    path: str = ""
    stamp: str = ""
    reader_version: int = 0


class Stored(Struct):
    row: int
    digest: str
    origin: Origin
    blocks: dict[int, str]
    conversation: Conversation
    contents: list[Block] = []  # Of `blocks`, in order.


_QUERY = """
SELECT c.row, digest, origin, origin_stamp, reader_version, scripted, masked, annotations, source, external_id,
       given_title AS title, path AS folder, remote, branch, model, host, started, ended, snapshot_time, label, summary
FROM conversations c JOIN folders f ON f.id = c.folder WHERE c.id = ?
"""


def load(db: Database, conversation_id: str) -> Stored | None:
    cursor = db.execute(_QUERY, (conversation_id,))
    found = cursor.fetchone()
    if found is None:
        return None
    row, digest, path, stamp, version, scripted, masked, annotations = found[:8]
    details = {column[0]: value for column, value in zip(cursor.description[8:], found[8:], strict=True)}
    blocks = block_digests(db, row)
    contents = [read_block(db, block) for block in blocks]
    conversation = Conversation(
        messages=[message for block in contents for message in block.messages],
        scripted=bool(scripted),
        masked=bool(masked),
        names=tuple(name for (name,) in db.execute("SELECT name FROM names WHERE conversation = ?", (row,))),
        annotations=parse_annotations(annotations),
        **details,
    )
    return Stored(row, digest, Origin(path, stamp, version), blocks, conversation, contents)


def parse_annotations(stored: str) -> Annotations:
    try:
        return msgspec.json.decode(stored, type=Annotations)
    except msgspec.DecodeError as error:
        raise DamagedError(f"a conversation's tags don't decode: {error}") from error

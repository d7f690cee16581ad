"""Whole conversations as they were stored, unmasked. For writing them back: nothing here may reach a reader."""

import hashlib
import os
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from chronicle.archive import blocks, index, projects
from chronicle.archive.blocks import Block
from chronicle.archive.database import DamagedError, Database, snapshot, transaction
from chronicle.archive.index import block_digests, read_block
from chronicle.archive.merge import merged, normalize, without
from chronicle.archive.passages import BlockTerms, terms_of
from chronicle.model import Annotations, Conversation, Message
from chronicle.paths import absolute
from chronicle.text.masking import mask
from chronicle.text.splitter import shorten


class Origin(Struct, frozen=True):
    """Where a reading came from."""

    path: str = ""
    stamp: str = ""
    reader_version: int = 0


class StoredConversation(Struct):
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


def load(db: Database, conversation_id: str) -> StoredConversation | None:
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
    return StoredConversation(row, digest, Origin(path, stamp, version), blocks, conversation, contents)


def parse_annotations(stored: str) -> Annotations:
    try:
        return msgspec.json.decode(stored, type=Annotations)
    except msgspec.DecodeError as error:
        raise DamagedError(f"a conversation's tags don't decode: {error}") from error


Effect = Literal["added", "updated", "unchanged", "deleted"]
"""What a reading did. `deleted`: nothing, since a tombstone stopped it."""

_TITLE_CHARS = 80
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class PreparedWrite(Struct):
    """All that must be written for one conversation."""

    id: str
    external_id: str
    effect: Effect
    basis: tuple[Any, ...]  # The state that it was prepared against.
    origin: Origin | None = None
    row: int | None = None
    columns: dict[str, Any] = {}
    folder: tuple[str, str, str] = ("", "", "")  # Path, host and remote.
    names: tuple[str, ...] = ()
    touched: dict[str, bool] = {}
    added: list[tuple[blocks.PackedBlock, BlockTerms]] = []
    removed: list[int] = []

    @property
    def size(self) -> int:
        """Roughly the bytes that it holds."""
        return 1000 + sum(
            len(packed.talk) + len(packed.bulk) + len(terms.bulk) + 1000 * len(terms.spans)
            for packed, terms in self.added
        )


def overwrite(db: Database, stored: StoredConversation, edited: Conversation, renamed: Mapping[str, str]) -> None:
    """Store an edit with no merging. Call it in the transaction that loaded `stored`."""
    stored = replace(stored, contents=[])  # The edit may have been made in those very messages.
    apply(db, [_plan(normalize(edited), stored, stored.origin, _basis(db, edited.id, edited.external_id))], renamed)


def prepare(db: Database, conversation: Conversation, origin: Origin) -> PreparedWrite:
    fresh = normalize(conversation)
    with snapshot(db):
        basis = _basis(db, fresh.id, fresh.external_id)
        stored = load(db, fresh.id) or _twin(db, fresh)
        known_as = (fresh.id, *((stored.conversation.id, *stored.conversation.names) if stored else ()))
        query = "SELECT key FROM tombstones WHERE conversation IN (SELECT value FROM json_each(?))"
        deleted = {key for (key,) in db.execute(query, (msgspec.json.encode(known_as).decode(),))}
    if "" in deleted:
        return PreparedWrite(fresh.id, fresh.external_id, "deleted", basis)
    if deleted:
        fresh = without(fresh, deleted)
    if stored is None:
        return _plan(fresh, None, origin, basis)
    same_origin = origin.path == stored.origin.path
    reread = (
        same_origin and origin.stamp == stored.origin.stamp and origin.reader_version > stored.origin.reader_version
    )
    kept, leads = merged(stored.conversation, fresh, same_origin, reread)
    if fresh.source != stored.conversation.source:
        # The id that gives way still selects it.
        kept = replace(kept, names=tuple(sorted({*kept.names, fresh.id, stored.conversation.id} - {kept.id})))
    return _plan(kept, stored, origin if leads else stored.origin, basis)


def _basis(db: Database, conversation_id: str, external_id: str) -> tuple[Any, ...]:
    query = """SELECT digest FROM conversations WHERE external_id = ?
               UNION ALL SELECT count(*) FROM tombstones WHERE conversation = ? ORDER BY 1"""
    return tuple(value for (value,) in db.execute(query, (external_id, conversation_id)))


def _twin(db: Database, fresh: Conversation) -> StoredConversation | None:
    """The same conversation under another source, such as an app's own store and a Markdown log of it."""
    if _UUID.fullmatch(fresh.external_id):
        for (other,) in db.execute(
            "SELECT id FROM conversations WHERE external_id = ?", (fresh.external_id,)
        ).fetchall():
            stored = load(db, other)
            if stored and _opening(stored.conversation.messages).split() == _opening(fresh.messages).split():
                return stored
    return None


def _opening(messages: Sequence[Message]) -> str:
    """The first prompt that says something, so not a bare `/model`."""
    dialogue = [each for each in messages if each.is_dialogue]
    prompts = (each.text for each in dialogue if each.role == "user" and not re.fullmatch(r"/[\w:-]+ ?\S*", each.text))
    return next(prompts, dialogue[0].text if dialogue else "")


def _plan(
    conversation: Conversation, stored: StoredConversation | None, origin: Origin, basis: tuple[Any, ...]
) -> PreparedWrite:
    write = PreparedWrite(
        conversation.id, conversation.external_id, "unchanged", basis, origin, stored.row if stored else None
    )
    if not conversation.messages and not stored:
        return write
    old_blocks = {digest: block for block, digest in stored.blocks.items()} if stored else {}
    earlier = iter(zip(stored.contents, stored.blocks.values(), strict=False) if stored else ())
    digests = []
    for block in blocks.divide(conversation.annotations.title or conversation.title, conversation.messages):
        was, digest = next(earlier, (None, ""))
        if block == was:  # As all but the last are after an append. Comparing is far quicker than compressing.
            digests.append(digest)
            del old_blocks[digest]
            continue
        packed = blocks.pack(block)
        digests.append(packed.digest)
        if old_blocks.pop(packed.digest, None) is None:
            write.added.append((packed, terms_of(block)))
    columns = _columns(conversation)
    state = msgspec.msgpack.encode((columns, digests, conversation.folder, conversation.host, conversation.names))
    digest = hashlib.sha256(state).hexdigest()[:24]
    if stored and stored.digest == digest and not write.added:
        return write
    was_listed = stored and any(each.is_dialogue for each in stored.conversation.messages)
    return replace(
        write,
        effect="updated" if was_listed else "added" if columns["message_count"] else "unchanged",
        columns=columns | {"digest": digest},
        folder=(conversation.folder, conversation.host, conversation.remote),
        names=conversation.names,
        touched=_touched(conversation),
        removed=list(old_blocks.values()),
    )


def _columns(conversation: Conversation) -> dict[str, Any]:
    messages = conversation.messages
    dialogue = [each for each in messages if each.is_dialogue]
    times = [each.time for each in dialogue if each.time is not None]
    summaries = (place for place, each in enumerate(messages) if each.kind == "summary" and not each.aside)
    # Masked before it is cut, or half a secret would pass for an ordinary word.
    title = conversation.annotations.title or conversation.title or shorten(mask(_opening(dialogue)), _TITLE_CHARS)
    copied = (
        "id",
        "source",
        "external_id",
        "branch",
        "model",
        "scripted",
        "masked",
        "label",
        "snapshot_time",
        "summary",
    )
    return {name: getattr(conversation, name) for name in copied} | {
        "title": title,
        "given_title": conversation.title,
        "started": min(times) if times else conversation.started or conversation.ended,
        "ended": max(times) if times else conversation.ended or conversation.started,
        "message_count": len(dialogue),
        "compacted_at": max(summaries, default=0),
        "size": sum(len(each.text) for each in messages),
        "annotations": msgspec.json.encode(conversation.annotations).decode(),
    }


def _touched(conversation: Conversation) -> dict[str, bool]:
    """Each path that a tool read or changed, and whether it was changed."""
    tools = (each.tool for each in conversation.messages if each.kind == "tool_call" and each.tool)
    uses = {(tool.folder, tool.reads, tool.writes, tool.outcome != "failed") for tool in tools}
    touched: dict[str, bool] = {}
    for folder, reads, writes, worked in uses:
        for path in (*reads, *writes):
            named = os.path.expanduser(path) if path.startswith("~/") and not conversation.host else path
            whole = absolute(named, absolute(folder, conversation.folder))
            touched[whole] = touched.get(whole, False) or (worked and path in writes)
    return touched


def apply(db: Database, writes: Sequence[PreparedWrite], renamed: Mapping[str, str]) -> list[PreparedWrite]:
    """Write in one transaction. Gives back those that another write overtook: prepare them again."""
    added: list[tuple[int, blocks.PackedBlock, BlockTerms]] = []
    overtaken, removed, learnt = [], [], False
    with transaction(db):
        for write in writes:
            if write.basis != _basis(db, write.id, write.external_id):
                overtaken.append(write)
                continue
            origin = write.origin and msgspec.structs.astuple(write.origin)
            if write.columns and origin:
                folder, is_new = projects.record(db, *write.folder)
                row = _write_row(db, write, folder, origin)
                added.extend((row, packed, terms) for packed, terms in write.added)
                removed.extend(write.removed)
                learnt |= is_new
            elif write.row and origin:
                update = "UPDATE conversations SET origin = ?, origin_stamp = ?, reader_version = ? WHERE row = ?"
                db.execute(update, (*origin, write.row))
        if learnt:
            projects.regroup(db, renamed)
        index.remove_blocks(db, removed)
        index.add_blocks(db, added)
    return overtaken


def _write_row(db: Database, write: PreparedWrite, folder: int, origin: tuple[Any, ...]) -> int:
    columns = write.columns | dict(zip(("origin", "origin_stamp", "reader_version"), origin, strict=True))
    columns |= {"row": write.row, "folder": folder, "stored_at": time.time()}
    insert = f"INSERT OR REPLACE INTO conversations ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
    row = db.execute(insert, tuple(columns.values())).lastrowid or 0
    if write.row:
        db.execute("DELETE FROM names WHERE conversation = ?", (row,))
        db.execute("DELETE FROM touched WHERE conversation = ?", (row,))
    db.executemany("INSERT OR IGNORE INTO names VALUES (?, ?)", ((row, name) for name in write.names))
    db.executemany("INSERT INTO touched VALUES (?, ?, ?)", ((row, *each) for each in write.touched.items()))
    return row

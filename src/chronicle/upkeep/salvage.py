"""Putting conversations together again from the records that a damaged archive still holds."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

from msgspec import Struct

from chronicle.archive import blocks, schema
from chronicle.archive.database import DamagedError
from chronicle.archive.originals import Origin, parse_annotations
from chronicle.archive.projects import Folder
from chronicle.model import Conversation, Message, conversation_id
from chronicle.sources.table import NAMES
from chronicle.text.encoding import fingerprint
from chronicle.upkeep.pages import Pages, Record

Row = dict[str, Any]

NAMELESS = "recovered-"  # Starts the external id of a conversation that has lost its own.

_TYPES = {"TEXT": (str,), "INTEGER": (int,), "REAL": (int, float), "BLOB": (bytes,)}
_COPIED = ("source", "external_id", "branch", "model", "started", "ended", "snapshot_time", "label", "summary")
_ID = re.compile(r"[0-9a-f]{12}")
_EARLIEST_TOMBSTONE = 1e9


class Salvaged(Struct):
    conversation: Conversation
    origin: Origin
    is_whole: bool  # None of its messages is known to be lost.
    is_placed: bool  # Its folder is known, so privacy rules can judge it.


class _Shape:
    """A table's columns. A page doesn't say which table it belongs to, but its records' types do."""

    def __init__(self, db: sqlite3.Connection, table: str) -> None:
        columns = db.execute('SELECT name, type, "notnull" FROM pragma_table_info(?)', (table,)).fetchall()
        self._types = {name: _TYPES[kind] + (() if needed else (type(None),)) for name, kind, needed in columns}

    def row(self, record: Record) -> Row | None:
        if len(record.values) == len(self._types) and all(map(isinstance, record.values, self._types.values())):
            return dict(zip(self._types, record.values, strict=True))
        return None


class Remains:
    """What one pass over the pages finds. Of a block it keeps only the place, so that memory stays small."""

    def __init__(self, pages: Pages) -> None:
        self.folders: dict[int, Folder] = {}
        self.unreadable = 0  # Conversations of which no message is left, counted by `conversations`.
        self._pages = pages
        self._rows: dict[int, Row] = {}
        self._blocks: dict[int, list[tuple[int, int, tuple[int, int]]]] = defaultdict(list)
        self._names: dict[int, set[str]] = defaultdict(set)
        self._indexed: dict[int, set[str]] = defaultdict(set)  # The indexes repeat each row's id and external id.
        self._tombstones: list[Row] = []
        with closing(sqlite3.connect(":memory:")) as db:
            db.executescript("".join(schema.MIGRATIONS))
            tables = ("conversations", "blocks", "folders", "names", "tombstones")
            self._shapes = {table: _Shape(db, table) for table in tables}
        for place in pages.places():
            if record := pages.record(*place):
                if record.rowid is None:
                    self._note_key(record)
                else:
                    self._note_row(record, record.rowid, place)

    def tombstones(self) -> list[tuple[str, str, float]]:
        """Without any that was lifted since, and lingers on a page which is no longer known to be free."""
        stored_at = {row["id"]: row["stored_at"] for row in self._rows.values()}
        return [
            (each["conversation"], each["key"], each["time"])
            for each in self._tombstones
            if each["key"] or each["time"] >= stored_at.get(each["conversation"], 0)
        ]

    def conversations(self) -> Iterator[Salvaged]:
        for number in sorted(self._rows.keys() | self._blocks.keys()):
            title, messages, is_whole = self._messages(number)
            if row := self._rows.get(number):
                self.unreadable += not messages and row["size"] > 0
                is_whole &= sum(len(each.text) for each in messages) == row["size"]
                found = Salvaged(self._described(row, messages), Origin(row["origin"]), is_whole, is_placed=False)
                if folder := self.folders.get(row["folder"]):
                    conversation, found.is_placed = found.conversation, True
                    conversation.folder, conversation.host = folder.path, folder.host
            else:
                found = Salvaged(self._undescribed(number, title, messages), Origin(), is_whole, is_placed=False)
            found.conversation.names = tuple(sorted(self._names[number]))
            if messages:
                yield found

    def _note_row(self, record: Record, rowid: int, place: tuple[int, int]) -> None:
        if row := self._shapes["blocks"].row(record):
            self._blocks[row["conversation"]].append((row["position"], -rowid, place))
        elif row := self._shapes["conversations"].row(record):
            is_sound = row["id"] == conversation_id(row["source"], row["external_id"])
            if is_sound and row["stored_at"] >= self._rows.get(rowid, row)["stored_at"]:
                self._rows[rowid] = row
        elif row := self._shapes["folders"].row(record):
            self.folders[rowid] = Folder(**{name: row[name] for name in row.keys() - {"id"}})

    def _note_key(self, record: Record) -> None:
        if row := self._shapes["tombstones"].row(record):
            if _ID.fullmatch(row["conversation"]) and row["time"] > _EARLIEST_TOMBSTONE:
                self._tombstones.append(row)
        elif row := self._shapes["names"].row(record):
            self._names[row["conversation"]].add(row["name"])
        else:
            match record.values:
                case [str(text), int(number)]:
                    self._indexed[number].add(text)

    def _messages(self, number: int) -> tuple[str, list[Message], bool]:
        title, is_whole, reached = "", True, 0
        messages: list[Message] = []
        for position, _, place in sorted(self._blocks[number]):
            if position < reached:
                continue  # An earlier version of the block just read.
            block, has_bulk = self._unpacked(place)
            is_whole &= has_bulk and position == reached
            if block:
                title, reached = title or block.title, position + len(block.messages)
                messages.extend(block.messages)
        return title, messages, is_whole

    def _unpacked(self, place: tuple[int, int]) -> tuple[blocks.Block | None, bool]:
        """The dialogue may have survived without the tool output."""
        record = self._pages.record(*place)
        if row := record and self._shapes["blocks"].row(record):
            for bulk in (row["bulk"], None):
                with suppress(DamagedError):
                    return blocks.unpack(blocks.Place(0, 0, 0), row["talk"], bulk), bulk is not None
        return None, False

    def _described(self, row: Row, messages: list[Message]) -> Conversation:
        flags = {name: bool(row[name]) for name in ("scripted", "masked")}
        details: Row = {name: row[name] for name in _COPIED} | flags
        conversation = Conversation(messages=messages, title=row["given_title"], **details)
        with suppress(DamagedError):
            conversation.annotations = parse_annotations(row["annotations"])
        return conversation

    def _undescribed(self, number: int, title: str, messages: list[Message]) -> Conversation:
        """With its old id where the indexes still give it, so that a sync mends it and doesn't add a double."""
        known = self._indexed[number]
        ids = ((source, each) for each in known for source in NAMES if conversation_id(source, each) in known)
        source, external_id = next(ids, ("generic", f"{NAMELESS}{fingerprint(*(each.text for each in messages))}"))
        return Conversation(source=source, external_id=external_id, messages=messages, title=title)

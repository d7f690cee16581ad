"""Records read straight from an SQLite file's pages.

SQLite gives up at a bad header, schema or inner page, though nearly all rows lie in leaves that need none of those.
Its own `.recover` is not part of Python's library. The format: https://www.sqlite.org/fileformat2.html
"""

import re
import sqlite3
import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from msgspec import Struct

from chronicle.archive import blocks, schema
from chronicle.archive.database import DamagedError
from chronicle.archive.write import Origin, parse_annotations
from chronicle.limits import WHOLE_FILE_BYTES
from chronicle.model import Conversation, Folder, Message, conversation_id
from chronicle.sources.registry import NAMES
from chronicle.text.encoding import fingerprint

Value = int | float | str | bytes | None

_PAGE = 8192  # That of every archive. The header says so too, but may be what is damaged.
_WAL_HEADER, _FRAME_HEADER = 32, 24
_TABLE_LEAF, _INDEX_LEAF, _INDEX_INNER = 13, 10, 2
_INTEGER_SIZES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_CONSTANTS: dict[int, Value] = {0: None, 8: 0, 9: 1}
_REAL = 7


class PageRecord(Struct):
    rowid: int | None  # None in an index, and in a table without rowids.
    values: list[Value]


class Pages:
    """A file as it stands after the last commit in its write-ahead log."""

    def __init__(self, file: BinaryIO, log: BinaryIO | None) -> None:
        self._file, self._log = file, log
        self._logged: dict[int, int] = {}
        self._count = -(-file.seek(0, 2) // _PAGE)
        if log:
            self._replay(log)

    def places(self) -> Iterator[tuple[int, int]]:
        """Each cell that holds a record, as its page and its number there. Free pages hold only what was deleted."""
        free = self._free_pages()
        for number in range(2, self._count + 1):
            page = self._page(number)
            if number not in free and page[0] in (_TABLE_LEAF, _INDEX_LEAF, _INDEX_INNER):
                yield from ((number, cell) for cell in range(min(_number(page, 3, 2), _PAGE // 4)))

    def record(self, number: int, cell: int) -> PageRecord | None:
        """None if the cell makes no sense. Where a long record's later pages are lost, zeros stand for them."""
        page = self._page(number)
        kind = page[0]
        at = _number(page, 12 + 2 * cell, 2) + 4 if kind == _INDEX_INNER else _number(page, 8 + 2 * cell, 2)
        try:
            size, at = _varint(page, at)
            rowid, at = _varint(page, at) if kind == _TABLE_LEAF else (None, at)
            return PageRecord(rowid, _values(self._payload(page, at, size)))
        except (IndexError, ValueError, struct.error):
            return None

    def _payload(self, page: bytes, at: int, size: int) -> bytes:
        most = _PAGE - 35 if page[0] == _TABLE_LEAF else (_PAGE - 12) * 64 // 255 - 23
        if size <= most:
            return page[at : at + size]
        least = (_PAGE - 12) * 32 // 255 - 23
        local = least + (size - least) % (_PAGE - 4)
        local = local if local <= most else least
        if size > WHOLE_FILE_BYTES or size != _stated_size(page[at : at + local]):
            raise ValueError("not a record")
        payload, following = bytearray(page[at : at + local]), _number(page, at + local, 4)
        while len(payload) < size and 1 < following <= self._count:
            page = self._page(following)
            payload += page[4:]
            following = _number(page, 0, 4)
        return bytes(payload[:size]).ljust(size, b"\0")

    def _page(self, number: int) -> bytes:
        file = self._log if self._log and number in self._logged else self._file
        try:
            file.seek(self._logged.get(number, (number - 1) * _PAGE))
            return file.read(_PAGE).ljust(_PAGE, b"\0")
        except OSError:  # A bad sector costs one page.
            return bytes(_PAGE)

    def _replay(self, log: BinaryIO) -> None:
        salt, size, uncommitted = log.read(_WAL_HEADER)[16:24], log.seek(0, 2), {}
        for start in range(_WAL_HEADER + _FRAME_HEADER, size - _PAGE + 1, _FRAME_HEADER + _PAGE):
            log.seek(start - _FRAME_HEADER)
            frame = log.read(_FRAME_HEADER)
            if frame[8:16] != salt:
                return  # What follows is left from before the last checkpoint.
            uncommitted[_number(frame, 0, 4)] = start
            if count := _number(frame, 4, 4):
                self._logged |= uncommitted
                self._count, uncommitted = min(count, self._count + len(self._logged)), {}

    def _free_pages(self) -> set[int]:
        """Empty unless the list agrees with the header: a wrong one would hide pages that are in use."""
        header = self._page(1)
        trunk, free = _number(header, 32, 4), set[int]()
        while 1 < trunk <= self._count and trunk not in free:
            page = self._page(trunk)
            leaves = range(min(_number(page, 4, 4), _PAGE // 4))
            free |= {trunk, *(_number(page, 8 + 4 * leaf, 4) for leaf in leaves)}
            trunk = _number(page, 0, 4)
        return free if len(free) == _number(header, 36, 4) else set()


@contextmanager
def opened(path: Path) -> Iterator[Pages]:
    """Nothing is written, to the file or beside it."""
    with ExitStack() as stack:
        log = None
        with suppress(FileNotFoundError):
            log = stack.enter_context(log_of(path).open("rb"))
        yield Pages(stack.enter_context(path.open("rb")), log)


def log_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")


def _number(data: bytes, at: int, size: int) -> int:
    return int.from_bytes(data[at : at + size])


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """Of at most eight bytes, which is more than any size or id of ours needs."""
    value = 0
    for place in range(at, at + 8):
        value = value << 7 | data[place] & 0x7F
        if data[place] < 0x80:
            return value, place + 1
    raise ValueError("too long a number")


def _layout(payload: bytes) -> Iterator[tuple[int, int, int]]:
    """Each value's serial type, start and end."""
    header_size, at = _varint(payload, 0)
    start = header_size
    while at < header_size:
        kind, at = _varint(payload, at)
        end = start + ((kind - 12) // 2 if kind >= 12 else 8 if kind == _REAL else _INTEGER_SIZES.get(kind, 0))
        yield kind, start, end
        start = end


def _stated_size(payload: bytes) -> int:
    return max((end for _, _, end in _layout(payload)), default=-1)


def _values(payload: bytes) -> list[Value]:
    values: list[Value] = []
    end = -1
    for kind, start, end in _layout(payload):
        data = payload[start:end]
        if kind >= 12:
            values.append(data.decode(errors="replace") if kind % 2 else data)
        elif kind == _REAL:
            values.append(struct.unpack(">d", data)[0])
        else:
            values.append(_CONSTANTS.get(kind, int.from_bytes(data, signed=True)))
    if end != len(payload):
        raise ValueError("not a record")
    return values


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

    def row(self, record: PageRecord) -> Row | None:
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

    def _note_row(self, record: PageRecord, rowid: int, place: tuple[int, int]) -> None:
        if row := self._shapes["blocks"].row(record):
            self._blocks[row["conversation"]].append((row["position"], -rowid, place))
        elif row := self._shapes["conversations"].row(record):
            is_sound = row["id"] == conversation_id(row["source"], row["external_id"])
            if is_sound and row["stored_at"] >= self._rows.get(rowid, row)["stored_at"]:
                self._rows[rowid] = row
        elif row := self._shapes["folders"].row(record):
            self.folders[rowid] = Folder(**{name: row[name] for name in row.keys() - {"id"}})

    def _note_key(self, record: PageRecord) -> None:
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
                    return blocks.unpack(blocks.BlockStart(0, 0, 0), row["talk"], bulk), bulk is not None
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

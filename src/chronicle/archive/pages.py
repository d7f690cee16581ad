"""Reading records straight from the pages of a damaged SQLite file.

SQLite gives up at a bad header, schema or interior page, but nearly all rows are in leaf pages that need none of those.
Its own `.recover` is not available from Python. The offsets here are from https://www.sqlite.org/fileformat2.html.
"""

import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from msgspec import Struct

from chronicle.archive.schema import PAGE_BYTES  # The file's header states it too, but may be what is damaged.
from chronicle.limits import WHOLE_FILE_BYTES

SqlValue = int | float | str | bytes | None

_WAL_HEADER_BYTES, _FRAME_HEADER_BYTES = 32, 24
_MAX_ENTRIES = PAGE_BYTES // 4  # Of cells or page numbers on one page. A higher count is damage.
# Page types.
_TABLE_LEAF, _INDEX_LEAF, _INDEX_INTERIOR = 13, 10, 2
# Serial types, which say how a value is stored. From _FIRST_SIZED on, even ones are blobs and odd ones are text.
_FIXED_SIZES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 7: 8}
_CONSTANTS: dict[int, SqlValue] = {0: None, 8: 0, 9: 1}
_FLOAT, _FIRST_SIZED = 7, 12


class CellAddress(NamedTuple):
    page: int
    cell: int


class PageRecord(Struct):
    rowid: int | None  # None in an index, and in a table without rowids.
    values: list[SqlValue]


class PageReader:
    """Reads a database as it was after the last commit in its write-ahead log."""

    def __init__(self, file: BinaryIO, wal: BinaryIO | None) -> None:
        self._file, self._wal = file, wal
        self._wal_offsets: dict[int, int] = {}  # Of the pages whose latest version is in the log.
        self._page_count = (file.seek(0, 2) + PAGE_BYTES - 1) // PAGE_BYTES
        if wal:
            self._replay(wal)

    def cells(self) -> Iterator[CellAddress]:
        """Yield each cell that should contain a record. Free pages are skipped: what they contain was deleted."""
        free = self._free_pages()
        for number in range(2, self._page_count + 1):
            page = self._page(number)
            if number not in free and page[0] in (_TABLE_LEAF, _INDEX_LEAF, _INDEX_INTERIOR):
                cell_count = min(_uint(page, 3, 2), _MAX_ENTRIES)
                yield from (CellAddress(number, cell) for cell in range(cell_count))

    def record(self, address: CellAddress) -> PageRecord | None:
        """Decode the cell, or return None if it is garbled. Lost overflow pages read as zeros."""
        page = self._page(address.page)
        if page[0] == _INDEX_INTERIOR:  # Its header is longer, and each cell starts with a child's page number.
            offset = _uint(page, 12 + 2 * address.cell, 2) + 4
        else:
            offset = _uint(page, 8 + 2 * address.cell, 2)
        try:
            size, offset = _varint(page, offset)
            rowid, offset = _varint(page, offset) if page[0] == _TABLE_LEAF else (None, offset)
            return PageRecord(rowid, _decode_values(self._payload(page, offset, size)))
        except (IndexError, ValueError, struct.error):
            return None

    def _payload(self, page: bytes, offset: int, size: int) -> bytes:
        """Join the part of a record that is on its own page with the rest, which is on a chain of overflow pages."""
        max_local = PAGE_BYTES - 35 if page[0] == _TABLE_LEAF else (PAGE_BYTES - 12) * 64 // 255 - 23
        if size <= max_local:
            return page[offset : offset + size]
        min_local = (PAGE_BYTES - 12) * 32 // 255 - 23
        local = min_local + (size - min_local) % (PAGE_BYTES - 4)
        end = offset + (local if local <= max_local else min_local)
        if size > WHOLE_FILE_BYTES or size != _size_from_header(page[offset:end]):
            raise ValueError("the cell's size is garbled")
        payload, next_page = bytearray(page[offset:end]), _uint(page, end, 4)
        while len(payload) < size and 1 < next_page <= self._page_count:
            page = self._page(next_page)
            payload += page[4:]
            next_page = _uint(page, 0, 4)
        return bytes(payload[:size]).ljust(size, b"\0")

    def _page(self, number: int) -> bytes:
        file = self._wal if self._wal and number in self._wal_offsets else self._file
        try:
            file.seek(self._wal_offsets.get(number, (number - 1) * PAGE_BYTES))
            return file.read(PAGE_BYTES).ljust(PAGE_BYTES, b"\0")
        except OSError:  # A bad sector loses only this page.
            return bytes(PAGE_BYTES)

    def _replay(self, wal: BinaryIO) -> None:
        salt, size = wal.read(_WAL_HEADER_BYTES)[16:24], wal.seek(0, 2)
        frame_bytes = _FRAME_HEADER_BYTES + PAGE_BYTES
        uncommitted = {}
        for start in range(_WAL_HEADER_BYTES, size - frame_bytes + 1, frame_bytes):
            wal.seek(start)
            header = wal.read(_FRAME_HEADER_BYTES)
            if header[8:16] != salt:
                return  # The remaining frames are left over from before the last checkpoint.
            uncommitted[_uint(header, 0, 4)] = start + _FRAME_HEADER_BYTES
            if page_count := _uint(header, 4, 4):  # Only a commit frame has one.
                self._wal_offsets |= uncommitted
                self._page_count = min(page_count, self._page_count + len(self._wal_offsets))
                uncommitted = {}

    def _free_pages(self) -> set[int]:
        """Read the freelist. It is ignored if its length differs from the header's, as it might hide pages in use."""
        header = self._page(1)
        trunk, free = _uint(header, 32, 4), set[int]()
        while 1 < trunk <= self._page_count and trunk not in free:
            page = self._page(trunk)
            leaf_count = min(_uint(page, 4, 4), _MAX_ENTRIES)
            free |= {trunk, *(_uint(page, 8 + 4 * leaf, 4) for leaf in range(leaf_count))}
            trunk = _uint(page, 0, 4)
        return free if len(free) == _uint(header, 36, 4) else set()


@contextmanager
def open_pages(path: Path) -> Iterator[PageReader]:
    """Open the database and its write-ahead log without writing to either."""
    with ExitStack() as stack:
        wal = None
        with suppress(FileNotFoundError):
            wal = stack.enter_context(wal_file(path).open("rb"))
        yield PageReader(stack.enter_context(path.open("rb")), wal)


def wal_file(database: Path) -> Path:
    return database.with_name(f"{database.name}-wal")


def _uint(data: bytes, offset: int, size: int) -> int:
    return int.from_bytes(data[offset : offset + size])


def _varint(data: bytes, offset: int) -> tuple[int, int]:
    """Return a variable-length integer and the offset after it. No size or id of ours needs the ninth byte."""
    value = 0
    for position in range(offset, offset + 8):
        value = value << 7 | data[position] & 0x7F
        if data[position] < 0x80:
            return value, position + 1
    raise ValueError("the integer is too long")


def _value_spans(payload: bytes) -> Iterator[tuple[int, int, int]]:
    """Yield each value's serial type, start and end, as the record's header states them."""
    header_size, offset = _varint(payload, 0)
    start = header_size
    while offset < header_size:
        serial_type, offset = _varint(payload, offset)
        size = (serial_type - _FIRST_SIZED) // 2 if serial_type >= _FIRST_SIZED else _FIXED_SIZES.get(serial_type, 0)
        yield serial_type, start, start + size
        start += size


def _size_from_header(payload: bytes) -> int:
    return max((end for _, _, end in _value_spans(payload)), default=-1)


def _decode_values(payload: bytes) -> list[SqlValue]:
    values: list[SqlValue] = []
    end = -1
    for serial_type, start, end in _value_spans(payload):
        data = payload[start:end]
        if serial_type >= _FIRST_SIZED:
            values.append(data.decode(errors="replace") if serial_type % 2 else data)
        elif serial_type == _FLOAT:
            values.append(struct.unpack(">d", data)[0])
        else:
            values.append(_CONSTANTS.get(serial_type, int.from_bytes(data, signed=True)))
    if end != len(payload):
        raise ValueError("the record's header disagrees with its size")
    return values

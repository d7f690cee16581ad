"""What the archive remembers of a large transcript's segments, so that a sync reads and writes only the last ones.

`sources/kit/segments.py` says when segments are independent. These records can always be dropped: a write that doesn't
keep them in step deletes them, and the next sync then reads the transcript as one segment.
"""

from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from hashlib import blake2b

import msgspec
from msgspec import Struct

from chronicle.archive.database import Database, transaction
from chronicle.archive.derived import MessageTotals, OpeningFacts
from chronicle.model import Problem
from chronicle.sources.kit.segments import Bookmark


class ParsedSegment(Struct, frozen=True):
    """What parsing a segment found, apart from its messages."""

    end: Bookmark  # Only a closed segment's has a state. The last may be open, and is then parsed again as it grows.
    identity: tuple[str, str] = ("", "")  # The conversation's external id and folder.
    files: dict[str, str] = {}
    problems: list[Problem] = []
    names: bytes = b""  # Its record ids, and what it defines. See `pack_names`.
    latest_time: float = 0  # See `Segment`.


class StoredSegment(Struct, frozen=True):
    parsed: ParsedSegment
    totals: MessageTotals = MessageTotals()
    opening: OpeningFacts = OpeningFacts()  # The conversation's, up to the end of this segment.
    keys: bytes = b""  # Of its parsed messages, before repeats were numbered.
    kept_keys: bytes = b""  # Of its other messages, such as a subagent's from another item.


def pack_names(names: Iterable[str]) -> bytes:
    """A transcript may have a million ids, so each is kept as a 64-bit hash."""
    return b"".join(blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest() for name in names)


class NameFinder:
    """Looks for a few names among the many of `pack_names`."""

    def __init__(self, names: Iterable[str]) -> None:
        distinct = list(set(names))
        self._by_hash = dict(zip(array("Q", pack_names(distinct)), distinct, strict=True))

    def count_in(self, packs: Iterable[bytes]) -> Counter[str]:
        hashes = (found for pack in packs for found in filter(self._by_hash.__contains__, array("Q", pack)))
        return Counter(map(self._by_hash.__getitem__, hashes))


def load_segments(db: Database, row: int, version: int) -> list[StoredSegment]:
    """Return a conversation's segments, if this version of its parser made them."""
    query = "SELECT data FROM segments WHERE conversation = ? AND reader_version = ? ORDER BY number"
    try:
        return [msgspec.msgpack.decode(data, type=StoredSegment) for (data,) in db.execute(query, (row, version))]
    except msgspec.DecodeError:
        return []


def forget_segments(db: Database, is_unwanted: Callable[[str], bool]) -> None:
    """Drop all the segments of each conversation that has such text in one, as it may have a former title."""
    with transaction(db):
        found = db.execute("SELECT conversation, data FROM segments")
        rows = {row for row, data in found if is_unwanted(data.decode(errors="replace"))}
        db.executemany("DELETE FROM segments WHERE conversation = ?", ((row,) for row in rows))


def replace_segments(db: Database, row: int, version: int, kept: int, added: Sequence[StoredSegment]) -> None:
    """Replace all but a conversation's first `kept` segments."""
    db.execute("DELETE FROM segments WHERE conversation = ? AND number >= ?", (row, kept))
    for number, segment in enumerate(added, start=kept):
        values = (row, number, segment.parsed.end.offset, version, msgspec.msgpack.encode(segment))
        db.execute("INSERT INTO segments VALUES (?, ?, ?, ?, ?)", values)

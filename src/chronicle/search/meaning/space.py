"""A block's dialogue as vectors: which texts are embedded, and the bytes that they become."""

import hashlib
import re
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from chronicle.archive import passages
from chronicle.archive.reading import Archive
from chronicle.search.meaning import models
from chronicle.search.meaning.choice import chosen, folder_of
from chronicle.search.meaning.models import Encoder, Vector
from chronicle.settings import Settings

ROLE_BITS = {"user": 1, "assistant": 2, "tool": 0}

_VERSION = 1  # Raise it with any change to the texts or their packing.
_WHOLE_CHARS = 600
_BREAK = re.compile(r"\n|(?<=[.?!。]) ")


class Chunk(Struct, frozen=True):
    slot: int  # Its passage's place among the block's.
    roles: int
    text: str


class Space:
    """The chosen model and settings. Vectors compare only within one space."""

    def __init__(self, settings: Settings) -> None:
        self.choice = choice = chosen(settings)
        self.encoder = models.load(folder_of(settings, choice.model), Encoder)
        card = self.encoder.card
        # Stored vectors are keyed by a hash of this exact string, so changing it would discard them all.
        recipe = (
            f"({_VERSION!r}, {passages.VERSION!r}, "
            f"Card(digest={card.digest!r}, pools_first_token={card.pools_first_token!r}), "
            f"{choice.text_prefix!r}, {choice.whole_replies!r})"
        )
        self.name = hashlib.sha256(recipe.encode()).hexdigest()[:16]
        self._record = np.dtype(
            [("slot", "<u4"), ("roles", "u1"), ("scale", "<f4"), ("vector", "i1", (self.encoder.dimensions,))]
        )

    def of_query(self, text: str) -> Vector:
        return self.encoder.vector(self.choice.query_prefix + text)

    def of_text(self, text: str) -> Vector:
        return self.encoder.vector(self.choice.text_prefix + text)

    def chunks(self, archive: Archive, block: int) -> Iterator[Chunk]:
        """None for a block that is gone."""
        spans = archive.db.execute(
            """SELECT p.id - b.first_passage, first, last, start, stop FROM blocks b CROSS JOIN passages p
               ON p.id >= b.first_passage AND p.id < b.first_passage + b.passage_count WHERE b.id = ? AND kind = ?""",
            (block, passages.PassageKind.DIALOGUE.value),
        ).fetchall()
        said = archive.block_entries(block, wanted=lambda message: message.is_dialogue) if spans else ()
        entries = {entry.position: entry for entry in said}
        for slot, first, last, start, stop in spans:
            pieces = [
                (entry.role, entry.text[start if position == first else 0 : stop if position == last else None])
                for position in range(first, last + 1)
                if (entry := entries.get(position))
            ]
            if start and pieces[0][0] == "assistant" and not self.choice.whole_replies:
                del pieces[0]
            roles = sum({ROLE_BITS[role] for role, _ in pieces})
            for text in halves("\n".join(text for _, text in pieces)):
                if text.strip():
                    yield Chunk(slot, roles, text)

    def pack(self, chunks: Sequence[Chunk], vectors: Sequence[Vector]) -> bytes:
        """A byte for each dimension: a quarter of the size, for an error of about 0.001 in a cosine."""
        records = np.zeros(len(chunks), self._record)
        for place, (chunk, vector) in enumerate(zip(chunks, vectors, strict=True)):
            scale = np.abs(vector).max() / 127
            records[place] = (chunk.slot, chunk.roles, scale, np.round(vector / scale))
        return records.tobytes()

    def unpack(self, data: bytes) -> NDArray[np.void]:
        return np.frombuffer(data, self._record, len(data) // self._record.itemsize)


def halves(text: str) -> list[str]:
    """A small model blurs a whole passage, so a long one is cut near its middle, at a line's end by preference."""
    if len(text) <= _WHOLE_CHARS:
        return [text]
    middle = len(text) // 2
    breaks = (found.start() for found in _BREAK.finditer(text))
    cut = min(breaks, key=lambda at: abs(at - middle) * (1 if text[at] == "\n" else 3), default=0)
    if abs(cut - middle) > len(text) // 4:
        cut = middle
    return [text[:cut].strip(), text[cut:].strip()]

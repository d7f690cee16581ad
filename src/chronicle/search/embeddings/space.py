"""Turning a block's dialogue into vectors: which texts are embedded, and how the vectors are stored."""

import hashlib
import re
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from chronicle.archive import passages, vectors
from chronicle.archive.reading import Archive
from chronicle.search.embeddings.config import load_config, model_folder
from chronicle.search.embeddings.models import Encoder, Vector, load
from chronicle.search.sections import is_narration
from chronicle.settings import Settings

ROLE_BITS = {"user": 1, "assistant": 2, "tool": 0}

_VERSION = 2  # Raise it with any change to the texts or their packing.
_MAX_UNSPLIT_CHARS = 600
_BREAK = re.compile(r"\n|(?<=[.?!。]) ")


class Chunk(Struct, frozen=True):
    slot: int  # Its passage's index among the block's passages.
    roles: int  # The sum of the ROLE_BITS of those who speak in it.
    text: str


class VectorSpace:
    """The configured model and its options. Vectors compare only within one space."""

    def __init__(self, settings: Settings) -> None:
        self.config = config = load_config(settings)
        self.encoder = load(model_folder(settings, config.model), Encoder)
        card = self.encoder.card
        # Stored vectors are keyed by a hash of this exact string, so changing it would discard them all.
        recipe = (
            f"({_VERSION!r}, {passages.VERSION!r}, "
            f"Card(digest={card.digest!r}, pools_first_token={card.pools_first_token!r}), "
            f"{config.text_prefix!r}, {config.whole_replies!r})"
        )
        self.name = hashlib.sha256(recipe.encode()).hexdigest()[:16]
        self._record = np.dtype(
            [("slot", "<u4"), ("roles", "u1"), ("scale", "<f4"), ("vector", "i1", (self.encoder.dimensions,))]
        )

    def embed_query(self, text: str) -> Vector:
        return self.encoder.vector(self.config.query_prefix + text)

    def embed_text(self, text: str) -> Vector:
        return self.encoder.vector(self.config.text_prefix + text)

    def chunks(self, archive: Archive, block: int) -> Iterator[Chunk]:
        """The block's texts to embed. A block that has been deleted has none."""
        spans = vectors.dialogue_spans(archive, block)
        dialogue = archive.block_messages(block, wanted=lambda message: message.is_dialogue) if spans else ()
        messages = {entry.position: entry for entry in dialogue}
        for slot, first, last, start, stop in spans:
            pieces = [
                (entry.role, _prose(entry.text, start if position == first else 0, stop if position == last else None))
                for position in range(first, last + 1)
                if (entry := messages.get(position)) and not is_narration(entry)
            ]
            if start and pieces and pieces[0][0] == "assistant" and not self.config.whole_replies:
                del pieces[0]
            roles = sum({ROLE_BITS[role] for role, _ in pieces})
            for text in split_in_half("\n".join(text for _, text in pieces)):
                if text.strip():
                    yield Chunk(slot, roles, text)

    def pack(self, chunks: Sequence[Chunk], embeddings: Sequence[Vector]) -> bytes:
        """A byte for each dimension: a quarter of the size, for an error of about 0.001 in a cosine."""
        records = np.zeros(len(chunks), self._record)
        for place, (chunk, vector) in enumerate(zip(chunks, embeddings, strict=True)):
            scale = np.abs(vector).max() / 127
            records[place] = (chunk.slot, chunk.roles, scale, np.round(vector / scale))
        return records.tobytes()

    def unpack(self, data: bytes) -> NDArray[np.void]:
        return np.frombuffer(data, self._record, len(data) // self._record.itemsize)


def _prose(text: str, start: int, stop: int | None) -> str:
    """That stretch of the text without its code blocks, which take long to embed and say little of its meaning."""
    starts_in_code = text.count("```", 0, start) % 2
    return "".join(text[start:stop].split("```")[starts_in_code::2])


def split_in_half(text: str) -> list[str]:
    """Cut a long passage near its middle, at a line end if possible: a small model's vector of all of it is vague."""
    if len(text) <= _MAX_UNSPLIT_CHARS:
        return [text]
    middle = len(text) // 2
    breaks = (found.start() for found in _BREAK.finditer(text))
    cut = min(breaks, key=lambda at: abs(at - middle) * (1 if text[at] == "\n" else 3), default=0)
    if abs(cut - middle) > len(text) // 4:
        cut = middle
    return [text[:cut].strip(), text[cut:].strip()]

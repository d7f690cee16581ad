"""Running the installed models."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from chronicle.archive import passages, vectors
from chronicle.archive.reading import Archive
from chronicle.errors import ChronicleError
from chronicle.search.embeddings.config import CARD_FILE, MODEL_FILE, TOKENIZER_FILE, Card, chosen, folder_of
from chronicle.settings import Settings
from chronicle.text.encoding import replace_surrogates

Vector = NDArray[np.float32]

_MOST_TOKENS = 320
_MOST_THREADS = 8
_REMEMBERED_TEXTS = 2048

_Result = TypeVar("_Result")


class _Network:
    """It reads one text at a time: padding would waste time, and make a result depend on the rest of its batch."""

    def __init__(self, graph: bytes, tokenizer: bytes, card: Card) -> None:
        # Unless told so before it loads, ONNX Runtime stores a device id and reports its use to its makers.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        self.card = card
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Its own threads spin while idle. `in_parallel` uses the other cores.
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        design = Tokenizer.from_str(tokenizer.decode())
        design.padding, design.truncation = None, Truncation(_MOST_TOKENS)
        self._tokenizer = design.compile()

    def _run(self, *texts: str) -> Vector:
        clean = [replace_surrogates(text) for text in texts]
        tokens = self._tokenizer.encode(clean if len(clean) > 1 else clean[0])
        known = {"input_ids": tokens.ids, "token_type_ids": tokens.type_ids, "attention_mask": tokens.attention_mask}
        output: Vector = self._session.run(None, {name: np.array([known[name]], np.int64) for name in self._inputs})[0]
        return output[0, ...]


class Encoder(_Network):
    def __init__(self, graph: bytes, tokenizer: bytes, card: Card) -> None:
        super().__init__(graph, tokenizer, card)
        # Each new message replaces its conversation's last block, most of whose texts are the same again.
        self.vector = lru_cache(_REMEMBERED_TEXTS)(self._vector)
        self.dimensions = self.vector("").size
        if self.dimensions < 16:
            raise ValueError("it gives scores, not embeddings")

    def _vector(self, text: str) -> Vector:
        output = self._run(text)
        if output.ndim == 2:
            output = output[0] if self.card.pools_first_token else output.mean(axis=0)
        return (output / np.linalg.norm(output)).astype(np.float32)


class Reranker(_Network):
    def __init__(self, graph: bytes, tokenizer: bytes, card: Card) -> None:
        super().__init__(graph, tokenizer, card)
        if self._run("", "").size != 1:
            raise ValueError("it is not a cross-encoder that gives one score")

    def relevance(self, query: str, text: str) -> float:
        """As a logit."""
        return float(self._run(query, text).item())


_Model = TypeVar("_Model", bound=_Network)
_loaded: dict[type, _Network] = {}


def load(folder: Path, kind: type[_Model]) -> _Model:
    """One model of each kind stays in memory, until `chronicle embed` installs another."""
    try:
        card = msgspec.json.decode((folder / CARD_FILE).read_bytes(), type=Card)
        model = _loaded.get(kind)
        if not isinstance(model, kind) or model.card != card:
            model = kind((folder / MODEL_FILE).read_bytes(), (folder / TOKENIZER_FILE).read_bytes(), card)
    except Exception as error:  # ONNX Runtime and the tokenizer share no narrower type.
        raise ChronicleError(f"The model in {folder} is missing or damaged. Run `chronicle embed`.") from error
    _loaded[kind] = model
    return model


def in_parallel(work: Callable[[str], _Result], texts: Iterable[str]) -> list[_Result]:
    with ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1)) as pool:
        return list(pool.map(work, texts))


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
        self.encoder = load(folder_of(settings, choice.model), Encoder)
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
        spans = vectors.dialogue_spans(archive, block)
        said = archive.block_messages(block, wanted=lambda message: message.is_dialogue) if spans else ()
        messages = {entry.position: entry for entry in said}
        for slot, first, last, start, stop in spans:
            pieces = [
                (entry.role, entry.text[start if position == first else 0 : stop if position == last else None])
                for position in range(first, last + 1)
                if (entry := messages.get(position))
            ]
            if start and pieces[0][0] == "assistant" and not self.choice.whole_replies:
                del pieces[0]
            roles = sum({ROLE_BITS[role] for role, _ in pieces})
            for text in halves("\n".join(text for _, text in pieces)):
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

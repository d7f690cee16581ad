"""Loading and running the installed models."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from chronicle.errors import ChronicleError
from chronicle.search.embeddings.config import CARD_FILE, MODEL_FILE, TOKENIZER_FILE, ModelCard
from chronicle.text.encoding import replace_surrogates

Vector = NDArray[np.float32]

_MAX_TOKENS = 320
_MAX_THREADS = 8
_CACHED_TEXTS = 2048

_Result = TypeVar("_Result")


class _Network:
    """An ONNX model. It takes one text at a time: padding would be slower, and make a result depend on its batch."""

    def __init__(self, graph: bytes, tokenizer: bytes, card: ModelCard) -> None:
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
        tokenizer_spec = Tokenizer.from_str(tokenizer.decode())
        tokenizer_spec.padding, tokenizer_spec.truncation = None, Truncation(_MAX_TOKENS)
        self._tokenizer = tokenizer_spec.compile()

    def _run(self, *texts: str) -> Vector:
        clean = [replace_surrogates(text) for text in texts]
        tokens = self._tokenizer.encode(clean if len(clean) > 1 else clean[0])
        inputs = {"input_ids": tokens.ids, "token_type_ids": tokens.type_ids, "attention_mask": tokens.attention_mask}
        output: Vector = self._session.run(None, {name: np.array([inputs[name]], np.int64) for name in self._inputs})[0]
        return output[0, ...]


class Encoder(_Network):
    def __init__(self, graph: bytes, tokenizer: bytes, card: ModelCard) -> None:
        super().__init__(graph, tokenizer, card)
        # Each new message replaces its conversation's last block, most of whose texts are the same again.
        self.vector = lru_cache(_CACHED_TEXTS)(self._vector)
        self.dimensions = self.vector("").size
        if self.dimensions < 16:
            raise ValueError("it gives scores, not embeddings")

    def _vector(self, text: str) -> Vector:
        output = self._run(text)
        if output.ndim == 2:
            output = output[0] if self.card.pools_first_token else output.mean(axis=0)
        return (output / np.linalg.norm(output)).astype(np.float32)


class Reranker(_Network):
    def __init__(self, graph: bytes, tokenizer: bytes, card: ModelCard) -> None:
        super().__init__(graph, tokenizer, card)
        if self._run("", "").size != 1:
            raise ValueError("it is not a cross-encoder that gives one score")

    def relevance(self, query: str, text: str) -> float:
        """The text's relevance to the query, as a logit."""
        return float(self._run(query, text).item())


_Model = TypeVar("_Model", bound=_Network)
_loaded: dict[type, _Network] = {}


def load(folder: Path, kind: type[_Model]) -> _Model:
    """One model of each kind stays in memory, until `chronicle embed` installs another."""
    try:
        card = msgspec.json.decode((folder / CARD_FILE).read_bytes(), type=ModelCard)
        model = _loaded.get(kind)
        if not isinstance(model, kind) or model.card != card:
            model = kind((folder / MODEL_FILE).read_bytes(), (folder / TOKENIZER_FILE).read_bytes(), card)
    except Exception as error:  # ONNX Runtime and the tokenizer share no narrower type.
        raise ChronicleError(f"The model in {folder} is missing or damaged. Run `chronicle embed`.") from error
    _loaded[kind] = model
    return model


def in_parallel(work: Callable[[str], _Result], texts: Iterable[str]) -> list[_Result]:
    with ThreadPoolExecutor(min(_MAX_THREADS, os.cpu_count() or 1)) as pool:
        return list(pool.map(work, texts))

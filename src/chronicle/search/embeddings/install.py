"""An ONNX graph with 8-bit weights for a BERT model that is published as safetensors alone.

It reads one unpadded text at a time, so it needs no attention mask.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

from chronicle.errors import ChronicleError
from chronicle.files import write_atomically
from chronicle.search.embeddings import models
from chronicle.search.embeddings.config import CARD_FILE, MODEL_FILE, TOKENIZER_FILE, Card, folder_of, models_folder
from chronicle.settings import Settings

_RUNTIME = "com.microsoft"  # The domain of ONNX Runtime's fused operators.
_LARGEST_WEIGHT = 63  # With the full 127, sums overflow on processors that have only AVX2.


def can_convert(config: dict[str, Any]) -> bool:
    design = config.get("model_type"), config.get("hidden_act"), config.get("position_embedding_type", "absolute")
    return design == ("bert", "gelu", "absolute")


def to_onnx(weights: Path, config: dict[str, Any]) -> bytes:
    """Its output is a score where the model has a classifier, and else a vector for each token."""
    graph = _Graph(weights, config)
    state = graph.embeddings()
    for number in range(config["num_hidden_layers"]):
        state = graph.layer(state, f"encoder.layer.{number}")
    return graph.finish(graph.classifier(state) if "classifier.weight" in graph.weights else state)


class _Graph:
    def __init__(self, weights: Path, config: dict[str, Any]) -> None:
        self.weights = {name.removeprefix("bert."): value for name, value in load_file(weights).items()}
        self.config = config
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def embeddings(self) -> str:
        length = self._node("Gather", self._node("Shape", "input_ids"), self._constant(np.int64(1)))
        positions = self._node("Range", self._constant(np.int64(0)), length, self._constant(np.int64(1)))
        looked_up = (
            self._node("Gather", self._weight(f"embeddings.{table}_embeddings.weight", np.float16), rows)
            for table, rows in (("word", "input_ids"), ("token_type", "token_type_ids"), ("position", positions))
        )
        word, kind, position = (self._node("Cast", each, to=TensorProto.FLOAT) for each in looked_up)
        return self._normalized_sum(self._node("Add", word, position), kind, "embeddings")

    def layer(self, state: str, name: str) -> str:
        views = (self._dense(state, f"{name}.attention.self.{view}") for view in ("query", "key", "value"))
        heads = self.config["num_attention_heads"]
        attended = self._node("MultiHeadAttention", *views, domain=_RUNTIME, num_heads=heads)
        attended = self._dense(attended, f"{name}.attention.output.dense")
        state = self._normalized_sum(attended, state, f"{name}.attention.output")
        wide = self._node("Gelu", self._dense(state, f"{name}.intermediate.dense"), domain=_RUNTIME)
        return self._normalized_sum(self._dense(wide, f"{name}.output.dense"), state, f"{name}.output")

    def classifier(self, state: str) -> str:
        first_token = self._node("Gather", state, self._constant(np.int64(0)), axis=1)
        return self._dense(self._node("Tanh", self._dense(first_token, "pooler.dense")), "classifier")

    def finish(self, output: str) -> bytes:
        inputs = [
            helper.make_tensor_value_info(name, TensorProto.INT64, [1, "tokens"])
            for name in ("input_ids", "token_type_ids")
        ]
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)]
        graph = helper.make_graph(self.nodes, "bert", inputs, outputs, self.constants)
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
        return bytes(helper.make_model(graph, opset_imports=operators, ir_version=8).SerializeToString())

    def _dense(self, state: str, name: str) -> str:
        matrix = self.weights[f"{name}.weight"].astype(np.float32).T
        scales = np.maximum(np.abs(matrix).max(axis=0), 1e-12) / _LARGEST_WEIGHT
        quantized = self._constant(np.round(matrix / scales).astype(np.int8))
        bias = self._weight(f"{name}.bias")
        return self._node("DynamicQuantizeMatMul", state, quantized, self._constant(scales), "", bias, domain=_RUNTIME)

    def _normalized_sum(self, left: str, right: str, name: str) -> str:
        gain, bias = (self._weight(f"{name}.LayerNorm.{part}") for part in ("weight", "bias"))
        total = self._node("Add", left, right)
        return self._node("LayerNormalization", total, gain, bias, epsilon=self.config.get("layer_norm_eps", 1e-12))

    def _weight(self, name: str, precision: type = np.float32) -> str:
        return self._constant(self.weights[name].astype(precision))

    def _constant(self, value: Any) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name


_QUANTIZED = ("onnx/model_quantized.onnx", "model_quantized.onnx")
_FULL_SIZE = ("onnx/model.onnx", "model.onnx")
_WEIGHTS, _CONFIG, _POOLING = "model.safetensors", "config.json", "1_Pooling/config.json"

Fetch = Callable[[str], Path]


def install(settings: Settings, model: str, kind: type[models.Encoder | models.Reranker]) -> None:
    """A copy that works is kept, so that no network is needed twice. A folder is read again, as it may have changed."""
    source, target = Path(model).expanduser(), folder_of(settings, model)
    if not source.is_dir() and _works(target, kind):
        return
    try:
        names, fetch = _in_folder(source) if source.is_dir() or source.is_absolute() else _on_hub(model)
        graph, tokenizer = _graph(names, fetch), fetch(TOKENIZER_FILE).read_bytes()
        pools_first_token = bool(_json(_POOLING, names, fetch).get("pooling_mode_cls_token"))
        card = Card(hashlib.sha256(graph + tokenizer).hexdigest()[:16], pools_first_token)
        kind(graph, tokenizer, card)
    except Exception as error:  # The hub's client, ONNX Runtime and the tokenizer share no narrower type.
        reason = " ".join(str(error).split())[:200].rstrip(".")
        raise ChronicleError(
            f"Can't use the model {model}: {reason}. Check the name and the network, or name a folder that holds "
            f"{TOKENIZER_FILE} and either {MODEL_FILE} or a BERT model's {_WEIGHTS} and {_CONFIG}."
        ) from error
    for name, content in ((MODEL_FILE, graph), (TOKENIZER_FILE, tokenizer), (CARD_FILE, msgspec.json.encode(card))):
        write_atomically(target / name, content)


def remove_all_but(settings: Settings, kept: Collection[str]) -> None:
    wanted = {folder_of(settings, model) for model in kept}
    for folder in set(models_folder(settings).glob("*/")) - wanted:
        shutil.rmtree(folder)


def _works(folder: Path, kind: type[models.Encoder | models.Reranker]) -> bool:
    try:
        models.load(folder, kind)
    except ChronicleError:
        return False
    return True


def _in_folder(folder: Path) -> tuple[Collection[str], Fetch]:
    if not folder.is_dir():
        raise ValueError("there is no such folder")
    names = (*_QUANTIZED, *_FULL_SIZE, _WEIGHTS, _CONFIG, _POOLING)
    return [name for name in names if (folder / name).is_file()], folder.joinpath


def _on_hub(model: str) -> tuple[Collection[str], Fetch]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download, model_info

    listing = model_info(model)
    names = [file.rfilename for file in listing.siblings or ()]
    return names, lambda name: Path(hf_hub_download(model, name, revision=listing.sha))


def _graph(names: Collection[str], fetch: Fetch) -> bytes:
    """The quickest form on offer."""
    config = _json(_CONFIG, names, fetch)
    convertible = [_WEIGHTS] if can_convert(config) else []
    for name in (*_QUANTIZED, *convertible, *_FULL_SIZE):
        if name in names:
            return to_onnx(fetch(name), config) if name == _WEIGHTS else fetch(name).read_bytes()
    raise ValueError("it has no weights in a form that Chronicle can run")


def _json(name: str, names: Collection[str], fetch: Fetch) -> dict[str, Any]:
    return dict(json.loads(fetch(name).read_bytes())) if name in names else {}

"""Converting a BERT model that is published only as safetensors into an ONNX graph with 8-bit weights.

The graph takes one unpadded text at a time, so it needs no attention mask.
"""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

_RUNTIME = "com.microsoft"  # The domain of ONNX Runtime's fused operators.
_MAX_WEIGHT = 63  # With the full 127, sums overflow on processors that have only AVX2.


def can_convert(config: dict[str, Any]) -> bool:
    architecture = config.get("model_type"), config.get("hidden_act"), config.get("position_embedding_type", "absolute")
    return architecture == ("bert", "gelu", "absolute")


def to_onnx(weights: Path, config: dict[str, Any]) -> bytes:
    """The graph outputs a score if the model has a classifier, and otherwise a vector for each token."""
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
        scales = np.maximum(np.abs(matrix).max(axis=0), 1e-12) / _MAX_WEIGHT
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

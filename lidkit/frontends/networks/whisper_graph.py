"""Whisper's encoder and its decoder's first step, as an ONNX graph built from a checkpoint's safetensors.

The graph takes one piece's spectrogram, (frames, bins), so a result cannot depend on a batch.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from lidkit.frontends.networks import DECODER, GRAPH, TOKENS, layer_stream
from lidkit.frontends.networks.checkpoint import Checkpoint
from lidkit.frontends.networks.whisper import SPECTROGRAM

FUSED = "com.microsoft"  # the domain of ONNX Runtime's own operators
WEIGHTS = "weights.bin"  # beside the graph, which may not itself exceed 2 GB
# Without VNNI, x86 adds two products of an 8-bit input and a weight in 16 bits. Larger weights would overflow there.
LARGEST_WEIGHT = 64
GELU_FLOOR = 0.2  # GELU stays above minus this


class _Graph:
    """An ONNX graph that is being built. Each method adds nodes, and returns the name of their result."""

    def __init__(self, checkpoint: Checkpoint, quantized: bool, folder: Path) -> None:
        self.weight, self.quantized, self.folder = checkpoint.weight, quantized, folder
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, values: np.ndarray) -> str:
        tensor = onnx.numpy_helper.from_array(values, f"constant{len(self.constants)}")
        if values.nbytes > 1024:  # written at once, so that memory holds one matrix at a time
            onnx.external_data_helper.set_external_data(tensor, WEIGHTS)
            onnx.external_data_helper.save_external_data(tensor, str(self.folder))
            tensor.ClearField("raw_data")
        self.constants.append(TensorProto.FromString(tensor.SerializeToString()))  # a copy frees the cleared bytes
        return tensor.name

    def node(self, kind: str, *inputs: str | np.ndarray | list[int], name: str = "", **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self.constant(np.asarray(value)) for value in inputs]
        self.nodes.append(helper.make_node(kind, names, [name or f"{kind}{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def product(self, rows: str, matrix: np.ndarray, bias: np.ndarray | None = None, quantized: bool = True) -> str:
        """rows @ matrix + bias."""
        bias = np.zeros_like(matrix[0]) if bias is None else bias
        if not (quantized and self.quantized):
            return self.node("Add", self.node("MatMul", rows, matrix), bias)
        scales = np.maximum(np.abs(matrix).max(axis=0), 1e-12) / LARGEST_WEIGHT
        integers = np.round(matrix / scales).astype(np.int8)
        return self.node("DynamicQuantizeMatMul", rows, integers, scales, "", bias, domain=FUSED)

    def linear(self, rows: str, name: str) -> str:
        return self.product(rows, self.weight(f"{name}.weight").T, self.weight(f"{name}.bias"))

    def normalized(self, rows: str, name: str) -> str:
        return self.node("LayerNormalization", rows, self.weight(f"{name}.weight"), self.weight(f"{name}.bias"))

    def convolution(self, rows: str, name: str, stride: int, quantized: bool) -> str:
        """A convolution over three frames, computed as one product, and then GELU."""
        padded, kernel = self.node("Pad", rows, [1, 0, 1, 0]), self.weight(f"{name}.weight")
        taps = [self.node("Slice", padded, [tap], [tap - 2 or 2**31], [0], [stride]) for tap in range(3)]
        stacked, matrix = self.node("Concat", *taps, axis=1), kernel.T.reshape(-1, len(kernel))
        return self.node("Gelu", self.product(stacked, matrix, self.weight(f"{name}.bias"), quantized), domain=FUSED)

    def feed_forward(self, rows: str, layer: str) -> str:
        hidden = self.linear(self.normalized(rows, f"{layer}.final_layer_norm"), f"{layer}.fc1")
        hidden, matrix = self.node("Gelu", hidden, domain=FUSED), self.weight(f"{layer}.fc2.weight").T
        # A few frames are far larger here than the rest, so one 8-bit scale for all would round the rest away.
        sizes = self.node("Add", self.node("ReduceMax", hidden, axes=[1]), np.array(GELU_FLOOR, np.float32))
        change = self.node("Mul", self.product(self.node("Div", hidden, sizes), matrix), sizes)
        return self.node("Add", rows, self.node("Add", change, self.weight(f"{layer}.fc2.bias")))

    def encoder_input(self) -> str:
        rows = self.convolution(SPECTROGRAM, "encoder.conv1", 1, quantized=False)
        rows = self.convolution(rows, "encoder.conv2", 2, quantized=True)
        count = self.node("Shape", rows, end=1)
        return self.node("Add", rows, self.node("Slice", self.weight("encoder.embed_positions.weight"), [0], count))

    def encoder_layer(self, rows: str, layer: str, heads: int) -> str:
        name = f"{layer}.self_attn"
        normalized = self.node("Unsqueeze", self.normalized(rows, f"{name}_layer_norm"), [0])
        attended = self.node(
            "MultiHeadAttention",
            self.linear(normalized, f"{name}.q_proj"),
            self.product(normalized, self.weight(f"{name}.k_proj.weight").T),
            self.linear(normalized, f"{name}.v_proj"),
            num_heads=heads,
            domain=FUSED,
        )
        rows = self.node("Add", rows, self.linear(self.node("Squeeze", attended, [0]), f"{name}.out_proj"))
        return self.feed_forward(rows, layer)

    def decoder_layer(self, state: str, encoded: str, layer: str, heads: int) -> str:
        """A decoder's layer for the first token alone, (1, width), which can attend to no other."""
        name = f"{layer}.self_attn"
        value = self.linear(self.normalized(state, f"{name}_layer_norm"), f"{name}.v_proj")
        state = self.node("Add", state, self.linear(value, f"{name}.out_proj"))

        # With one query, it is cheaper to take it to the frames than to project every frame to a key and a value.
        name = f"{layer}.encoder_attn"
        keys = self.weight(f"{name}.k_proj.weight")
        own = np.eye(heads, dtype=np.float32).repeat(len(keys) // heads, axis=1)  # (heads, width): each one's columns
        queries = self.node("Mul", self.linear(self.normalized(state, f"{name}_layer_norm"), f"{name}.q_proj"), own)
        queries = self.product(queries, keys * (heads / len(keys)) ** 0.5)
        shares = self.node("Softmax", self.node("Gemm", queries, encoded, transB=1))
        values = self.node("Mul", self.linear(self.node("MatMul", shares, encoded), f"{name}.v_proj"), own)
        state = self.node("Add", state, self.linear(self.node("ReduceSum", values, [0]), f"{name}.out_proj"))
        return self.feed_forward(state, layer)


def export(checkpoint: Checkpoint, layers: Sequence[int], decoder: bool, quantized: bool, folder: Path) -> None:
    """Write the graph into an empty folder, with no weights but those that these outputs need."""
    graph, config, outputs = _Graph(checkpoint, quantized, folder), checkpoint.config(), {}
    rows, languages = graph.encoder_input(), checkpoint.languages() if decoder else {}
    for index in range(config["encoder_layers"] if decoder else max(layers)):
        rows = graph.encoder_layer(rows, f"encoder.layers.{index}", config["encoder_attention_heads"])
        if index + 1 in layers:
            outputs[layer_stream(index + 1)] = rows
    if decoder:
        encoded, embeddings = graph.normalized(rows, "encoder.layer_norm"), graph.weight("decoder.embed_tokens.weight")
        start = embeddings[config["decoder_start_token_id"]] + graph.weight("decoder.embed_positions.weight")[:1]
        state = graph.constant(start)
        for index in range(config["decoder_layers"]):
            state = graph.decoder_layer(state, encoded, f"decoder.layers.{index}", config["decoder_attention_heads"])
        outputs[DECODER] = state = graph.normalized(state, "decoder.layer_norm")
        outputs[TOKENS] = graph.node("LogSoftmax", graph.node("MatMul", state, embeddings[list(languages.values())].T))

    def matrix(name: str, columns: int | None = None) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, columns])

    results = [matrix(graph.node("Identity", value, name=stream)) for stream, value in outputs.items()]
    model = helper.make_model(
        helper.make_graph(
            graph.nodes, "whisper", [matrix(SPECTROGRAM, config["num_mel_bins"])], results, graph.constants
        ),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(FUSED, 1)],
        ir_version=8,
    )
    (folder / GRAPH).write_bytes(model.SerializeToString())
    shutil.copymode(folder / GRAPH, folder / WEIGHTS)  # onnx makes that file private

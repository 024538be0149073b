"""Whisper's ONNX graph on a torch device, so that a GPU runs the same network with the same rounded weights."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
import torch
from torch.nn import functional


def _attention(*rows: torch.Tensor, num_heads: int) -> torch.Tensor:
    heads = [matrix.unflatten(2, (num_heads, -1)).transpose(1, 2) for matrix in rows]
    return functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)


# Each operator, in just the form that `whisper_graph` uses. Axes and bounds are lists.
OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": torch.add,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Div": torch.div,
    "DynamicQuantizeMatMul": lambda rows, integers, scales, _, bias: rows @ integers * scales + bias,
    "Gelu": functional.gelu,
    "Gemm": lambda left, right, transB: left @ right.T,
    "Identity": lambda rows: rows,
    "LayerNormalization": lambda rows, gain, bias: functional.layer_norm(rows, gain.shape, gain, bias),
    "LogSoftmax": lambda rows: rows.log_softmax(-1),
    "MatMul": torch.matmul,
    "Mul": torch.mul,
    "MultiHeadAttention": _attention,
    "Pad": lambda rows, pads: functional.pad(rows, (0, 0, pads[0], pads[2])),
    "ReduceMax": lambda rows, axes: rows.amax(axes, keepdim=True),
    "ReduceSum": lambda rows, axes: rows.sum(axes, keepdim=True),
    "Shape": lambda rows, end: rows.shape[:end],
    "Slice": lambda rows, start, end, axes=(0,), step=(1,): rows[start[0] : end[0] : step[0]],
    "Softmax": lambda rows: rows.softmax(-1),
    "Squeeze": lambda rows, axes: rows.squeeze(*axes),
    "Unsqueeze": lambda rows, axes: rows.unsqueeze(*axes),
}


class TorchSession:
    """As much of onnxruntime.InferenceSession as `Whisper` uses."""

    def __init__(self, path: Path, device: str) -> None:
        self.graph, self.device = onnx.load(path, load_external_data=False).graph, device
        self.constants = {
            tensor.name: self._placed(onnx.numpy_helper.to_array(tensor, str(path.parent)))
            for tensor in self.graph.initializer
        }
        self.nodes = []
        for node in self.graph.node:
            attributes = {item.name: onnx.helper.get_attribute_value(item) for item in node.attribute}
            self.nodes.append((partial(OPERATORS[node.op_type], **attributes), list(node.input), node.output[0]))

    def _placed(self, values: np.ndarray) -> Any:
        if values.dtype == np.int64:
            return values.tolist()
        return torch.tensor(values, dtype=torch.float32, device=self.device)

    def get_inputs(self) -> list[Any]:
        shapes = (value.type.tensor_type.shape.dim for value in self.graph.input)
        return [SimpleNamespace(shape=[axis.dim_value for axis in shape]) for shape in shapes]

    def get_outputs(self) -> list[Any]:
        return list(self.graph.output)

    def run(self, outputs: list[str], inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        values = self.constants | {name: self._placed(array) for name, array in inputs.items()}
        last_use = {name: output for _, names, output in self.nodes for name in names}
        for operator, names, output in self.nodes:
            values[output] = operator(*map(values.get, names))
            for name in names:
                if last_use[name] == output:
                    values.pop(name, None)
        return [values[name].cpu().numpy() for name in outputs]

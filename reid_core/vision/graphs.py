"""Reading and editing the graph of an ONNX model."""

from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

_LAYOUT = {"Identity", "Cast", "Transpose"}
_ARITHMETIC = {"Add", "Sub", "Mul", "Div"}
_STRIDES = (8, 16, 32, 64)  # of the feature maps that detectors have


class Preamble(NamedTuple):
    """What a network does to its input before its first layer.

    Each channel is multiplied by ``gain`` and then has ``offset`` added; both are (3,), in the
    order of the input's channels. ``reverses`` says whether it turns their order round.
    """

    gain: NDArray[np.float64]
    offset: NDArray[np.float64]
    reverses: bool


def preamble(content: bytes, input_name: str) -> Preamble:
    """Follow the input through changes of layout and arithmetic with constants."""
    graph = onnx.load_model_from_string(content).graph
    constants = _small_constants(graph)
    gain, offset, reverses = np.ones(3), np.zeros(3), False
    name = input_name
    for node in graph.node:  # ONNX lists them in an order in which they can run.
        if name not in node.input or node.op_type == "Shape":
            continue
        others = [constants.get(other, np.empty(0)) for other in node.input if other != name]
        values = others[0].ravel() if others else np.empty(0)
        if node.op_type == "Gather" and values.tolist() == [2, 1, 0]:
            reverses = not reverses
        elif node.op_type in _ARITHMETIC and len(values) in (1, 3):
            values = (values[::-1] if reverses else values).astype(np.float64)
            if node.op_type in ("Add", "Sub"):
                offset = offset + (values if node.op_type == "Add" else -values)
            else:
                factor = values if node.op_type == "Mul" else 1 / values
                gain, offset = gain * factor, offset * factor
        elif node.op_type not in _LAYOUT:
            break
        name = node.output[0]
    return Preamble(gain, offset, reverses)


def resized(content: bytes, old: tuple[int, int], new: tuple[int, int]) -> bytes:
    """A convolutional network for pictures of another height and width, with the same weights.

    Exporters write the input's size, and those of the feature maps, into the graph; these are
    replaced. A graph that holds its size in other ways, such as a grid of anchors, will not run.
    """
    model = onnx.load_model_from_string(content)
    graph = model.graph
    del graph.value_info[:]
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")
    constants = _small_constants(graph)
    weights = {tensor.name for tensor in graph.initializer}
    image = next(each for each in graph.input if each.name not in weights)
    height, width = image.type.tensor_type.shape.dim[2:]
    height.dim_value, width.dim_value = new

    maps = {(old[0] // s, old[1] // s): (new[0] // s, new[1] // s) for s in (1, 2, 4, *_STRIDES)}
    for node in graph.node:
        if node.op_type in ("Reshape", "Resize") and node.input[-1] in constants:
            shape = constants[node.input[-1]]
            if shape.dtype == np.int64 and (size := maps.get(tuple(shape[-2:].tolist()))):
                node.input[-1] = f"{node.output[0]}/resized"
                values = np.array([*shape[:-2], *size], np.int64)
                graph.initializer.append(onnx.numpy_helper.from_array(values, node.input[-1]))
    return bytes(model.SerializeToString())


def _small_constants(graph: onnx.GraphProto) -> dict[str, NDArray[Any]]:
    """The constants that may be shapes or have a value per channel, by name."""
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            tensors[node.output[0]] = node.attribute[0].t
    return {
        name: onnx.numpy_helper.to_array(tensor)
        for name, tensor in tensors.items()
        if np.prod(tensor.dims) <= 8 and not tensor.external_data
    }

"""Matrix products of bytes, by ONNX Runtime. With VNNI they are several times as fast as BLAS's."""

import os
from functools import cache
from importlib.resources import files
from typing import Any

from reid_core._support.types import Array

MODEL = """
<ir_version: 7, opset_import: ["" : 13]>
product (uint8[M, K] left, int8[K, N] right) => (int32[M, N] result) {
    result = MatMulInteger(left, right)
}
"""
"""The source of ``bytewise.onnx``, in ONNX's text syntax."""


def product(left: Array, right: Array) -> Array:
    """(M, N) int32 ``left @ right``, of (M, K) uint8 and (K, N) int8, on the calling thread.

    ``left`` must stay below 128: processors without VNNI add pairs of products in 16 bits.
    """
    result: Array = _session().run(None, {"left": left, "right": right})[0]
    return result


@cache
def _session() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read on import.
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = files(__package__).joinpath("bytewise.onnx").read_bytes()
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

"""Decode, detect, track and embed. Videos and ONNX models need the ``video`` extra."""

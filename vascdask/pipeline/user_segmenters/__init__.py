"""Vessels that the user segments: with a mask, an ONNX network or a Python function."""

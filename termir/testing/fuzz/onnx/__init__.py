"""Models drawn for ONNX itself, and the targets that take them. Importing a part loads onnx."""

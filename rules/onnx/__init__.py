"""Rules for what only ONNX models hold: carried nodes, and shapes computed as tensors."""

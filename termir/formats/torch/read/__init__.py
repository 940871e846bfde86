"""From PyTorch's graphs to functions."""

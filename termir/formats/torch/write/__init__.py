"""From functions to PyTorch's graphs."""

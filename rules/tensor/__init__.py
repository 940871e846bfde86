"""Passes about tensors: products, layout, precision and placement. See docs/tensor-passes.md."""

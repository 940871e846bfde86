"""Passes about tensors: products, layout, precision and placement. See docs/passes.md."""

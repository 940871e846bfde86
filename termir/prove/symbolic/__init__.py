"""Symbolic execution over integers and lists of any length. It knows nothing of tensors."""

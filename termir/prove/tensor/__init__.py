"""Proofs of rules about tensors."""

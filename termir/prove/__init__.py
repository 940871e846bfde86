"""Proofs of the rules that run, by Z3. Importing this gives the operators their "smt" facets."""

from .audit import check_meaning
from .lemmas import LEMMAS, Lemma
from .overlaps import CriticalPair, Overlaps, critical_pairs
from .prover import Proof, is_about_tensors, prove, prove_all, prove_rule
from .tensors import Result, Tensor, Unmodelled, choose, elementwise, less, same
from .termination import Termination, check_termination
from .theories import Numbers

__all__ = [
    "LEMMAS",
    "CriticalPair",
    "Lemma",
    "Numbers",
    "Overlaps",
    "Proof",
    "Result",
    "Tensor",
    "Termination",
    "Unmodelled",
    "check_meaning",
    "check_termination",
    "choose",
    "critical_pairs",
    "elementwise",
    "is_about_tensors",
    "less",
    "prove",
    "prove_all",
    "prove_rule",
    "same",
]

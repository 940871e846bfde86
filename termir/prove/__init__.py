"""Proofs of the rules that run. Importing this gives the operators their SMT meanings."""

from .errors import Unmodelled
from .ordering.overlaps import CriticalPair, Overlaps, critical_pairs
from .ordering.termination import Termination, check_termination
from .prover import prove, prove_all, prove_rule
from .symbolic.logic import less, same
from .tensor.audit import check_meaning
from .tensor.elements import choose
from .tensor.lemmas import LEMMAS
from .tensor.tensors import Result, Tensor, elementwise
from .tensor.theories import Numbers
from .verdict import Proof

__all__ = [
    "LEMMAS",
    "CriticalPair",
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
    "less",
    "prove",
    "prove_all",
    "prove_rule",
    "same",
]

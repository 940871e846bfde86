"""Passes from the literature on compiling functional languages. See docs/functional-passes.md."""

from .cps import to_cps
from .eta import eta_expand
from .inline import inline_functions, inline_private_functions
from .lifting import lambda_lift
from .normal_forms import to_a_normal_form, to_graph_normal_form
from .outputs import remove_unused_outputs
from .parameters import expand_tuple_arguments, remove_unused_parameters
from .partial_evaluation import partial_evaluate

__all__ = [
    "eta_expand",
    "expand_tuple_arguments",
    "inline_functions",
    "inline_private_functions",
    "lambda_lift",
    "partial_evaluate",
    "remove_unused_outputs",
    "remove_unused_parameters",
    "to_a_normal_form",
    "to_cps",
    "to_graph_normal_form",
]

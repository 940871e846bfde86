"""`defunctionalize` (Reynolds, 1972): function values become data, and calling one a `match`.

    def @twice(%f, %x) { %f(%f(%x)) }        type Closure { Fn_lambda(int32) }
    def @main(%n) {                    ==>   def @twice(%f, %x) { @apply(%f, @apply(%f, %x)) }
      @twice(fn (%y) { %y + %n }, 1)         def @main(%n) { @twice(Fn_lambda(%n), 1) }
    }                                        def @lambda(%n, %y) { %y + %n }
                                             def @apply(%f, %x) {
                                               match (%f) { Fn_lambda(%n) => @lambda(%n, %x) }
                                             }

A program has finitely many places that make a function, so a function value is told by its place
and by the variables that it captures there. Once the program is monomorphic:

1. Rules make each function value a closure: a name and its captures (closures.py).
2. An analysis finds which function types must share a data type (families.py).
3. A translation makes each closure a constructor, and each call a call of `apply` (records.py).
"""

from __future__ import annotations

from termir import Strategy, ops, sequence
from termir.ir import Function, FuncType, TypeVar

from ..functional.common import if_module_holds
from ..functional.function_values import refuse_hidden_closures, reopen_closure
from ..functional.monomorphize import monomorphize
from .closures import CLOSURE_CONVERSION
from .limits import is_first_order, require_first_order_entries, require_monomorphic_values
from .records import closures_to_records

__all__ = ["defunctionalize", "is_first_order"]

_DEFUNCTIONALIZE = sequence(
    require_first_order_entries,
    if_module_holds(
        (Function, FuncType, TypeVar),
        if_module_holds([ops.make_closure], reopen_closure, refuse_hidden_closures),
        monomorphize(),
        require_monomorphic_values,
        CLOSURE_CONVERSION,
    ),
    closures_to_records,
).described("defunctionalize", is_first_order)


def defunctionalize() -> Strategy:
    """Replace every function value with data, leaving a first-order program."""
    return _DEFUNCTIONALIZE

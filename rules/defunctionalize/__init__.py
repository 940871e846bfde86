"""`defunctionalize` (Reynolds, 1972): function values become data, and calling one a `match`.

    def @twice(%f, %x) { %f(%f(%x)) }        type Closure { Lambda(int32) }
    def @main(%n) {                    ==>   def @twice(%f, %x) { @apply(%f, @apply(%f, %x)) }
      @twice(fn (%y) { %y + %n }, 1)         def @main(%n) { @twice(Lambda(%n), 1) }
    }                                        def @lambda(%n, %y) { %y + %n }
                                             def @apply(%f, %x) {
                                               match (%f) { Lambda(%n) => @lambda(%n, %x) }
                                             }

Rules that keep every type do nearly all of it; one simultaneous retyping then ends it.
"""

from __future__ import annotations

from termir import Module, Strategy, sequence
from termir.rewrite import Observer

from ..functional.function_values import refuse_hidden_closures, reopen_closure
from ..functional.monomorphize import monomorphize
from .closures import Closures
from .install import install, is_first_order, require_first_order_entries


def _defunctionalize(module: Module, observer: Observer | None) -> Module:
    closures = Closures()
    steps = sequence(
        require_first_order_entries,
        reopen_closure,
        refuse_hidden_closures,
        monomorphize(),
        closures.rules,
    )
    return install(steps(module, observer), closures)


_PASS = Strategy(_defunctionalize, monomorphize(), Closures().rules)


def defunctionalize() -> Strategy:
    """Replace every function value with data, leaving a first-order program."""
    return _PASS.described("defunctionalize", is_first_order)

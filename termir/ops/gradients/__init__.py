"""The operators' derivatives, as their "gradient" facets. See docs/gradients.md.

    @ops.exp.define("gradient")
    def _(grad, result, x):
        return (grad * result,)

`import termir` leaves this package alone; importing it fills in the facets that are still unset.
"""

from . import elementwise, layers, linear, movement, reductions
from .common import Composite, summed_to, zeros_for

__all__ = [
    "Composite",
    "elementwise",
    "layers",
    "linear",
    "movement",
    "reductions",
    "summed_to",
    "zeros_for",
]

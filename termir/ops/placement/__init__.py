"""What operators say about how their tensors may be stored, as facets. See docs/tensor-passes.md.

`import termir` leaves this package alone; importing it fills in the facets that are still unset.
"""

from . import axes, layouts, precision
from .axes import Axes
from .layouts import in_layouts, plain_layout, relaid, same_axes

__all__ = [
    "Axes",
    "axes",
    "in_layouts",
    "layouts",
    "plain_layout",
    "precision",
    "relaid",
    "same_axes",
]

"""The "smt" facets of the built-in operators. Importing this package attaches them."""

from termir.ir import OPERATORS

from . import layouts, scalars, sums
from .scalars import is_pointwise

MODELLED = {
    OPERATORS[name]: facet
    for module in (scalars, layouts, sums)
    for name, facet in module.FACETS.items()
}

for _op, _facet in MODELLED.items():
    _op.facets.setdefault("smt", _facet)

__all__ = ["MODELLED", "is_pointwise"]

"""How type checkers see an operator that has a known signature. The stubs in `ops` use it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Concatenate, Generic, Never, ParamSpec, TypeAlias, TypeVar, overload

import numpy as np

from termir.rewrite import Pattern

from .attrs import Attrs
from .expr import Call, Expr
from .operator import Op
from .sizes import Size

Tensor: TypeAlias = Expr | float | np.ndarray | np.generic | Sequence[float]
Value: TypeAlias = Tensor | Size | Sequence[object]
Attributes: TypeAlias = Attrs | Mapping[str, object]

_P = ParamSpec("_P")
_F_co = TypeVar("_F_co", covariant=True)
_Holes: TypeAlias = Pattern | Sequence[Pattern]

class Operator(Op, Generic[_F_co]):
    """A call is a pattern if one of its first two arguments is. Any argument may be a pattern."""

    @overload  # type: ignore[override]
    def __call__(
        self: Operator[Callable[Concatenate[Never, _P], Call]],
        first: _Holes,
        /,
        *args: _P.args,
        **named: _P.kwargs,
    ) -> Pattern: ...
    @overload
    def __call__(
        self: Operator[Callable[Concatenate[Never, Never, _P], Call]],
        first: Value,
        second: Pattern,
        /,
        *args: _P.args,
        **named: _P.kwargs,
    ) -> Pattern: ...
    @overload
    def __call__(
        self: Operator[Callable[_P, Call]], *args: _P.args, **named: _P.kwargs
    ) -> Call: ...

def signature(function: _F_co) -> Operator[_F_co]: ...  # type: ignore[misc]

"""What an operator may say of itself besides its type: one small function for each interpretation.

Each field has a decorator that sets it:

    @exp.def_gradient
    def _(grad, result, x):
        return (grad * result,)
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, TypeAlias, TypeVar

from .expansion import run_expansion
from .expr import Call, Expr
from .types import Type

if TYPE_CHECKING:
    from .wellformed import Globals

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., object])
V = TypeVar("V", bound=Callable[..., Mapping[str, object] | None])

Shapes: TypeAlias = Sequence[tuple[int, ...]]
Cost: TypeAlias = Callable[[Call, Shapes, Shapes], int]
"""Gets a call, and the shapes of the tensors among its operands and among its results."""

Share: TypeAlias = Expr | Callable[[], Expr] | None
"""An operand's gradient: None for zero, or a function if it is to be built only when needed."""
Shares: TypeAlias = Sequence[Share]
Gradient: TypeAlias = Callable[..., Shares]

Relayout: TypeAlias = Callable[[Expr, str | None], Expr]
"""Gives an operand in a layout, or for None as the program had it."""
Relaid: TypeAlias = tuple[Expr, str | tuple[str | None, ...]] | None
"""A call on operands in other layouts, and the layout of its result or of each field of that."""
LayoutRule: TypeAlias = Callable[[Call, str, Relayout], Relaid]

Precision: TypeAlias = Literal["accumulates", "follows"]


class Composite(NamedTuple):
    """A gradient that is found by differentiating `expansion(*operands, **attributes)`."""

    expansion: Callable[..., Expr]


class AxisLabels(NamedTuple):
    """A call's axes as in Einstein's notation: for `matmul`, `ik, kj -> ij`.

    Axes with one label may be split alike. One that the results lack is reduced, so the parts'
    results are combined. An axis labelled None is needed whole.
    """

    operands: Sequence[Sequence[Hashable]]
    """For each tensor among the operands, in order. Those left out at the end are whole."""
    results: Sequence[Sequence[Hashable]]


class _Decorator(Generic[T]):
    """As the member `def_x`, the decorator that sets the field `x`."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.field = name.removeprefix("def_")

    def __get__(self, op: Interpretations, owner: type) -> Callable[[T], T]:
        return partial(_set, op, self.field)


def _set(op: Interpretations, field: str, value: T) -> T:
    setattr(op, field, value)
    return value


class Interpretations:
    """The optional fields of an `Op`."""

    compute: Callable[..., Any] | None = None
    """The meaning, in NumPy. It takes the operands' values and every attribute."""
    on_scalars: Callable[..., object] | None = None
    """The Python operator that gives the same bits on two NumPy scalars, and far sooner."""
    expansion: Callable[..., Expr] | None = None
    """Takes the operands and attributes, and says the same over the reals in simpler operators.
    It raises `UnsupportedError` if the operands' types say too little."""
    expands_exactly = False
    """The expansion is the meaning, and so the same bit for bit."""
    view: Callable[..., Mapping[str, object] | None] | None = None
    """Called as the type function is. It gives the attributes that patterns see differently (an
    axis made positive, say), or None if the types do not tell."""
    refine: Callable[[Type, tuple[Expr, ...]], Type] | None = None
    """Adds to the inferred type what depends on which terms the operands are."""
    check: Callable[[Call, Globals], None] | None = None
    """Raises if a call does not fit the module around it."""
    foldable: Callable[[Call], bool] | None = None
    """Says whether a call on constants may be run at compile time. By default it may."""
    invokes = False
    """It calls its first operand on the fields of its second, as `Apply` would."""

    gradient: Gradient | Composite | None = None
    """Takes the result's gradient, the result, the operands and the attributes, and gives a
    `Share` for each operand."""
    smt: Callable[..., object] | None = None
    """The meaning in Z3, in the vocabulary of `termir.prove`."""
    onnx: str | Callable[..., object] | None = None
    """The ONNX operator that has the same operands and attributes, or a function that writes the
    nodes, in the vocabulary of `termir.formats.onnx`."""
    examples: Mapping[str, Callable[..., object]] | None = None
    """For some parameters, a function that draws a value, to use in place of the domain."""

    flops: Cost | None = None
    """The arithmetic operations in a call. A multiply-add is two."""
    scratch: Cost | None = None
    """The elements of the temporaries that the meaning makes, if they may outgrow all else."""

    axes: Callable[[Call], AxisLabels | None] | None = None
    """Along which axes a call of known ranks may be computed in parts; None if along none."""
    layout: LayoutRule | None = None
    """Takes a call and the layout of one of its operands, and makes the call work in that."""
    layout_attrs: tuple[str, ...] = ()
    """The attributes that hold the layouts of the leading operands."""
    precision: Precision | None = None
    """One that "accumulates" takes half-precision operands and sums in `out_dtype`. One that
    "follows" is safe in half precision if its operands already are. Any other keeps its dtype."""
    channels: Callable[[Call], tuple[int, int] | None] | None = None
    """For `quantize`: the axes of the weight and of the result that hold the output channels."""
    depth: Callable[[Call, tuple[int, ...]], int] | None = None
    """For `quantize`: a bound on the terms in one sum, from a call and its weight's shape."""

    def_refine = _Decorator[Callable[[Type, tuple[Expr, ...]], Type]]()
    def_check = _Decorator["Callable[[Call, Globals], None]"]()
    def_foldable = _Decorator[Callable[[Call], bool]]()
    def_gradient = _Decorator[Gradient | Composite]()
    def_smt = _Decorator[Callable[..., object]]()
    def_onnx = _Decorator[str | Callable[..., object]]()
    def_flops = _Decorator[Cost]()
    def_scratch = _Decorator[Cost]()
    def_axes = _Decorator[Callable[[Call], AxisLabels | None]]()
    def_layout = _Decorator[LayoutRule]()
    def_channels = _Decorator[Callable[[Call], tuple[int, int] | None]]()
    def_depth = _Decorator[Callable[[Call, tuple[int, ...]], int]]()

    def meaning(self, compute: F) -> F:
        """Decorate the function that is `compute`."""
        self.compute, self.on_scalars, self.expands_exactly = compute, None, False
        return compute

    def canonical(self, view: V) -> V:
        """Decorate the function that is `view`."""
        self.view = view
        return view

    def def_expansion(self, expansion: Callable[..., Expr]) -> Callable[..., Expr]:
        """Decorate the expansion. It is the meaning and the gradient too, unless they are given."""
        self.expansion = expansion
        self.gradient = self.gradient or Composite(expansion)
        if self.compute is None:
            self.compute, self.expands_exactly = partial(run_expansion, expansion), True
        return expansion

    def define(self, field: str) -> Callable[[T], T]:
        """The decorator for a field by its name. A tool of your own may add a new one."""
        return getattr(self, f"def_{field}", partial(_set, self, field))

    @property
    def facets(self) -> dict[str, Any]:
        """The fields that are set, by name. Writing here sets them."""
        return vars(self)

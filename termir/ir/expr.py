"""Expressions that bind no variable. Each gets its type as it is made, or cannot be made."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from enum import IntEnum
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from termir.term import (
    Span,
    Term,
    Variable,
    brief,
    constructor,
    derived,
    hint,
    opaque,
    payload_key,
    substitute,
)

from . import dtypes
from .attrs import NO_ATTRS, Attrs
from .errors import TypeCheckError
from .relations import bind_sizes, conflicts
from .sizes import Shape, Size, SizeOp
from .types import ANY, AnyType, FuncType, PrimType, ShapeType, TensorType, TupleType, Type

if TYPE_CHECKING:
    from .operator import Op

OPERATORS: dict[str, Op] = {}
"""Every registered operator, by name."""


class Effect(IntEnum):
    """What is not pure occurs only as the value of a binding, and is never moved."""

    PURE = 0
    FRESH = 1
    """May be dropped when unused, but never merged: `ref`, `ref_read`, allocation, random."""
    EFFECTFUL = 2


def _call(name: str, *operands: object) -> Expr:
    call: Expr = OPERATORS[name](*operands)
    return call


def _infix(name: str) -> Callable[[Expr, object], Expr]:
    def method(self: Expr, other: object) -> Expr:
        if type(other) in _OPERANDS and type(self) in _OPERANDS:
            op = OPERATORS[name]
            return new_call(op, (self, other), op.default_attrs)
        return _call(name, self, other)

    return method


def _reflected(name: str) -> Callable[[Expr, object], Expr]:
    return lambda self, other: _call(name, other, self)


class _Typed:
    """Tells type checkers of `ty` without making it the first field of every kind."""

    __slots__ = ()
    ty: Type


class Expr(Term, _Typed, abstract=True):
    """An expression. Python's operators build calls, except `==`, which is identity."""

    if not TYPE_CHECKING:
        ty: Type = derived()

    __add__, __radd__ = _infix("add"), _reflected("add")
    __sub__, __rsub__ = _infix("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _infix("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _infix("divide"), _reflected("divide")
    __floordiv__, __rfloordiv__ = _infix("floor_divide"), _reflected("floor_divide")
    __mod__, __rmod__ = _infix("floor_mod"), _reflected("floor_mod")
    __pow__, __rpow__ = _infix("power"), _reflected("power")
    __matmul__, __rmatmul__ = _infix("matmul"), _reflected("matmul")
    __lt__, __le__ = _infix("less"), _infix("less_equal")
    __gt__, __ge__ = _infix("greater"), _infix("greater_equal")
    __iter__: ClassVar[None] = None
    __array_ufunc__: ClassVar[None] = None

    def __neg__(self) -> Expr:
        return _call("negative", self)

    def __abs__(self) -> Expr:
        return _call("abs", self)

    def __getitem__(self, index: int) -> Expr:
        return TupleGetItem(self, index)

    def __call__(self, *args: Expr) -> Expr:
        return Apply(self, args)

    if TYPE_CHECKING:

        @property
        def effect(self) -> Effect: ...

    else:
        effect = Effect.PURE


class Var(Variable, Expr):
    """A variable with its type. It is its identity: two of one name differ."""

    ty: Type
    span: Span | None = hint(default=None)

    def as_size(self) -> Size:
        """The value of a variable of primitive type, for use in a shape."""
        return SizeOp("value", (self,))


class DataflowVar(Var):
    """A variable that is visible only inside the dataflow block that binds it."""


class GlobalVar(Expr):
    """A function of the module, with its signature."""

    name: str
    ty: Type


class Constructor(Expr):
    """A constructor of a data type, as a function; one without fields takes no arguments."""

    name: str
    ty: FuncType


class ExternFunc(Expr):
    """A function that the runtime supplies under this symbol."""

    symbol: str
    ty: Type = FuncType(None, ANY, pure=False)


class Constant(Expr):
    """A tensor, kept as immutable bytes in row-major order. Make one with `const`."""

    head: ClassVar[Hashable] = "index_key"
    raw: bytes
    """Or `Borrowed` ones, for a weight that stays where another library keeps it."""
    ty: TensorType
    data: NDArray[Any] = derived()
    """A read-only view of the bytes."""
    index_key: Hashable = derived()

    def _derive(self) -> None:
        shape, dtype = self.ty.static_shape, self.ty.dtype
        if shape is None or dtype is None:
            raise TypeCheckError(f"a constant needs a static shape and a dtype, found {self.ty}")
        try:
            self.data = np.frombuffer(self.raw, dtypes.to_numpy(dtype)).reshape(shape)
        except ValueError:
            raise TypeCheckError(f"{len(self.raw)} bytes do not make a {self.ty}") from None
        if type(self.raw) is not bytes:
            self.data.flags.writeable = False
        self.index_key = Constant if shape else scalar_key(self.data.item())


def scalar_key(number: complex) -> Hashable:
    """Equal just for numbers of exactly the same value, whatever their type; -0.0 is not 0."""
    if number != number:
        return "nan"
    if number == 0 and isinstance(number, float) and payload_key(number) != payload_key(0.0):
        return "-0.0"
    return number


class PrimValue(Expr):
    """A Python number, or a size, as a value of primitive type."""

    value: Any
    dtype: str = "int64"

    def _derive(self) -> None:
        self.ty = PrimType(self.dtype)

    def as_size(self) -> Size:
        size: Size = self.value
        return size


class StringImm(Expr):
    """A string as a value."""

    value: str

    def _derive(self) -> None:
        self.ty = ANY


class DataTypeImm(Expr):
    """A dtype as a value."""

    value: str

    def _derive(self) -> None:
        self.ty = ANY


class ShapeExpr(Expr):
    """A shape as a value."""

    values: Shape

    @staticmethod
    def _prepare(values: Shape) -> tuple[object, ...]:
        return (ShapeType(values).values,)

    def _derive(self) -> None:
        if self.values is None or None in self.values:
            raise TypeCheckError(f"a shape value needs every size, found {self.values}")
        self.ty = ShapeType(self.values)


class Tuple(Expr):
    """Several values as one."""

    fields: tuple[Expr, ...] = ()

    def _derive(self) -> None:
        self.ty = TupleType(tuple([field.ty for field in self.fields]))


class TupleGetItem(Expr):
    """A field of a tuple, also written `value[index]`."""

    value: Expr
    index: int

    def _derive(self) -> None:
        ty = self.value.ty
        if type(ty) is AnyType:
            self.ty = ANY
        elif type(ty) is TupleType and 0 <= self.index < len(ty.fields):
            self.ty = ty.fields[self.index]
        else:
            raise TypeCheckError(f"expected a tuple with a field {self.index}, found {brief(ty)}")


class Call(Expr):
    """An operator applied to operands. Make one by calling the operator: `ops.add(x, y)`."""

    head: ClassVar[Hashable] = "op"
    op: Op = opaque()
    args: tuple[Expr, ...]
    attrs: Attrs = opaque(default=NO_ATTRS)
    ty_args: tuple[Type, ...] = ()

    def _derive(self) -> None:
        args = self.args
        if len(args) == 2:
            key: tuple[Hashable, ...] = (self.attrs, self.ty_args, args[0].ty, args[1].ty)
        elif len(args) == 1:
            key = (self.attrs, self.ty_args, args[0].ty)
        else:
            key = (self.attrs, self.ty_args, *[arg.ty for arg in args])
        ty = self.op.known_types.get(key)
        self.ty = self.op.result_type(args, self.attrs, self.ty_args, key) if ty is None else ty

    if not TYPE_CHECKING:
        effect = property(attrgetter("op.effect"))
        commutative = property(attrgetter("op.commutative"))


class Instantiate(Expr):
    """A polymorphic function or constructor at particular types."""

    function: Expr
    type_args: tuple[Type, ...]

    def _derive(self) -> None:
        ty = self.function.ty
        if type(ty) is not FuncType or len(ty.type_params) != len(self.type_args):
            raise TypeCheckError(
                f"expected a function of {len(self.type_args)} type parameters, found {brief(ty)}"
            )
        self.ty = substitute(ty.replace(type_params=()), dict(zip(ty.type_params, self.type_args)))


class Apply(Expr):
    """A function or constructor applied to arguments."""

    function: Expr
    args: tuple[Expr, ...] = ()

    def _derive(self) -> None:
        ty = self.function.ty
        if type(ty) is not FuncType:
            raise TypeCheckError(f"expected a function to call, found a value of type {brief(ty)}")
        if ty.type_params:
            raise TypeCheckError(f"{self._callee()} is polymorphic: instantiate it first")
        params, self.ty = ty.params, ty.ret
        if params is None:
            return
        if len(params) != len(self.args):
            raise TypeCheckError(
                f"{self._callee()} takes {len(params)} arguments, found {len(self.args)}"
            )
        if ty.sizes:
            known = bind_sizes(ty.sizes, zip(params, [arg.ty for arg in self.args]))
            params = tuple([substitute(param, known) for param in params])
            self.ty = substitute(ty.ret, known)
        for number, (arg, param) in enumerate(zip(self.args, params), 1):
            if conflicts(arg.ty, param):
                raise TypeCheckError(
                    f"argument {number} of {self._callee()}: "
                    f"expected {brief(param)}, found {brief(arg.ty)}"
                )

    def _callee(self) -> str:
        return str(getattr(self.callee, "name", "the function"))

    @property
    def callee(self) -> Expr:
        """The function without its type arguments."""
        function = self.function
        return function.function if type(function) is Instantiate else function

    @property
    def effect(self) -> Effect:
        ty = self.function.ty
        return Effect.PURE if type(ty) is FuncType and ty.pure else Effect.EFFECTFUL


new_call: Callable[..., Call] = constructor(Call)
_OPERANDS = frozenset({Var, DataflowVar, Call, Constant, TupleGetItem})

"""The types of the tensor language. None always stands for "not known"."""

from __future__ import annotations

from operator import attrgetter, index
from typing import TYPE_CHECKING, cast

from termir.term import Term, Variable, binds, derived

from .dtypes import is_dtype
from .errors import TypeCheckError
from .sizes import Shape, SizeExpr, SizeVar


class Type(Term, abstract=True):
    """A type of the tensor language. Like any term, equal ones are one object."""

    is_open: bool = derived()
    """False if no variable occurs in the type, so that no substitution can change it."""

    def _derive(self) -> None:
        self.is_open = not self.interned or any(
            getattr(child, "is_open", True) for child in self.children()
        )

    if TYPE_CHECKING:
        # Nearly every operand is a tensor, so `x.ty.shape` needs no test first. Another type has
        # no such attribute.
        @property
        def shape(self) -> Shape | None: ...
        @property
        def dtype(self) -> str | None: ...
        @property
        def ndim(self) -> int | None: ...
        @property
        def static_shape(self) -> tuple[int, ...] | None: ...


class AnyType(Type):
    """The type of every value: Relax's `R.Any`."""


def _checked_shape(shape: object) -> Shape | None:
    if shape is None:
        return None
    if type(shape) is not tuple:
        raise TypeCheckError(f"a shape is a tuple of sizes, found {shape!r}")
    return tuple([s if s is None or isinstance(s, SizeExpr) else index(s) for s in shape])


class TensorType(Type):
    """`shape` is None if even the rank is unknown; `(None, None)` is any matrix."""

    shape: Shape | None = None
    dtype: str | None = None
    vdevice: str | None = None
    """A virtual device of the module, as TVMScript names it: "llvm:0:global"."""
    sharding: tuple[str, str] | None = None
    """For a distributed tensor, its mesh and placement: ("mesh[0]", "S[0], R")."""
    shape_var: Variable | None = None
    """A variable of shape type whose value the shape is: Relax's `R.Tensor(s)`."""
    ndim: int | None = derived()
    static_shape: tuple[int, ...] | None = derived()
    """The shape, if every size is a number."""

    @staticmethod
    def _prepare(
        shape: object, dtype: object, vdevice: object, sharding: object, var: object
    ) -> tuple[object, ...]:
        if dtype is not None and not (isinstance(dtype, str) and is_dtype(dtype)):
            raise TypeCheckError(f'expected a dtype such as "float32", found {dtype!r}')
        if isinstance(var, Term) and var.interned:  # the variable was replaced by its value
            shape, var = attrgetter("ty.values")(var), None
        return _checked_shape(shape), dtype, vdevice, sharding, var

    def _derive(self) -> None:
        Type._derive(self)
        shape = self.shape
        self.ndim = None if shape is None else len(shape)
        is_static = not shape or set(map(type, shape)) == {int}
        self.static_shape = cast("tuple[int, ...] | None", shape) if is_static else None


class ShapeType(Type):
    """The type of a shape value, with what is known of it."""

    values: Shape | None = None

    @staticmethod
    def _prepare(values: object) -> tuple[object, ...]:
        return (_checked_shape(values),)

    @property
    def ndim(self) -> int | None:
        return None if self.values is None else len(self.values)


class PrimType(Type):
    """A scalar that is not a tensor: TVMScript's `T.int64`."""

    dtype: str


class TupleType(Type):
    """The type of a tuple."""

    fields: tuple[Type, ...] = ()


class RefType(Type):
    """A mutable cell."""

    content: Type


class TypeVar(Variable, Type):
    """A parameter of a polymorphic function or of a data type."""


class DataType(Type):
    """An algebraic data type, which the module defines under this name."""

    name: str
    args: tuple[Type, ...] = ()


class FuncType(Type):
    """`params` is None for a function that takes anything. A call instantiates `sizes`."""

    params: tuple[Type, ...] | None
    ret: Type
    pure: bool = True
    type_params: tuple[TypeVar, ...] = binds("params", "ret", "pure", "sizes", default=())
    sizes: tuple[SizeVar, ...] = binds("params", "ret", "pure", default=())


ANY = AnyType()
"""The type of every value."""
UNIT = TupleType()
"""The type of the empty tuple."""

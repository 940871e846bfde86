"""An operator is one record, declared by the signature of its type function.

    @operator("cumsum", kind=OpKind.OPAQUE)
    def cumsum(x: TensorType, *, axis: int = 0) -> Type:
        return x

    @cumsum.meaning
    def _(x, *, axis):
        return np.cumsum(x, axis, x.dtype)

Positional parameters are operands, and keyword-only ones are attributes. An operand's annotation
says what the type function is given, and what Python values a caller may pass:

    TensorType   its type; a number becomes a constant of the other operands' dtype
    ShapeType    its type; a sequence of sizes becomes a `ShapeExpr`
    Tensors      a tuple of tensor types; a list becomes a `Tuple`
    Static       the Python value that the operand spells (see `static_value`)
    Expr         the operand itself
    Type         its type, whatever that is

An operand that defaults to None may be left out. An attribute `ty_args` gets the call's types.
`Signature` has the parameters and their domains, and `Interpretations` all else that an operator
may define. See docs/operators.md.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from enum import IntEnum
from functools import lru_cache
from typing import Any, ClassVar, TypedDict, TypeVar, Unpack, overload

import numpy as np

from termir.term import TermirError, brief
from termir.term.payload import Hole, find_hole
from termir.term.walk import KindTest

from . import dtypes, sizes
from .attrs import Attrs
from .errors import TypeCheckError, UnsupportedError
from .expr import OPERATORS, Call, Constant, Effect, Expr, ShapeExpr, new_call
from .interpretations import Interpretations, Precision
from .signature import REQUIRED, Argument, Signature, tensors_in
from .spelling import COMPUTED, Template, spelling, template
from .types import PrimType, ShapeType, TensorType, TupleType, Type
from .values import as_expr, const, static_value

F = TypeVar("F", bound=Callable[..., Mapping[str, object]])
T = TypeVar("T")
_Named = dict[str, Any]
"""Keyword arguments as a caller wrote them: attributes, `ty_args`, and `attrs` for several."""

_IS_EXPR = KindTest(Expr)
_TENSORS = COMPUTED | {Constant}
_MEMO_LIMIT = 4096
_brief_type = lru_cache(maxsize=256)(brief)
"""Generators of programs meet many type errors over few types."""
_BAD_INPUT = (TermirError, TypeError, ValueError, LookupError, ArithmeticError, AttributeError)
"""Attributes come from files, and may be of any type, length or range."""


class OpKind(IntEnum):
    """How an operator's result depends on its operands, which decides what it fuses with."""

    ELEMENTWISE = 0
    BROADCAST = 1
    INJECTIVE = 2
    REDUCTION = 3
    CONTRACTION = 4
    """Takes elementwise operators after it, as matmul and convolution do."""
    OPAQUE = 8


class Traits(TypedDict, total=False):
    """The fields of an `Op` that its declaration may give as options."""

    kind: OpKind
    effect: Effect
    commutative: bool
    places: bool
    primitives: bool
    generated: bool
    precision: Precision | None
    onnx: str


class Op(Signature, Interpretations):
    """An operator. Calling it builds a `Call`, or a pattern if given one."""

    pattern: ClassVar[Callable[[Op, tuple[object, ...], dict[str, object]], Hole]]
    """Makes the pattern for a call. patterns.py, which is built on operators, sets it."""

    kind = OpKind.OPAQUE
    effect = Effect.PURE
    commutative = False
    """Swapping the two operands gives the same bits, so patterns try both orders."""
    places = False
    """The type function says where the result lives; otherwise it is with the operands."""
    primitives = False
    """A value of `PrimType` may stand for a tensor operand."""
    generated = True
    """Random programs may apply it: it needs no model, mesh or device around it."""

    def __init__(self, name: str, infer: Callable[..., Type], **traits: Unpack[Traits]) -> None:
        for trait in traits.keys() - Traits.__annotations__.keys():
            raise TermirError(f"{name}: an operator has no option {trait!r}")
        for trait in Traits.__annotations__:
            setattr(self, trait, traits.get(trait, getattr(self, trait)))
        super().__init__(name, infer, broadcasts=self.kind <= OpKind.BROADCAST)
        self.respell: Callable[..., Mapping[str, object]] | None = None
        self.known_types: dict[Hashable, Type] = {}
        self.__doc__ = infer.__doc__
        self.__wrapped__ = infer  # `inspect.signature` then shows the operands and attributes
        self._known_views: dict[Hashable, Attrs | None] = {}
        self._known_calls: dict[Hashable, Template | None] = {}

    def normalize(self, respell: F) -> F:
        """Decorate the function that puts a caller's arguments into the form that terms keep.

        It gets every operand and attribute by keyword, as the caller wrote it or at its default,
        and returns those that it respells (a lone axis made a tuple, say). Of a tensor that is
        computed it may read only the type, since its answer is remembered.
        """
        self.respell = respell
        self._plain_arity = -1
        return respell

    def expand(self, call: Call) -> Expr | None:
        """A call of this operator in simpler ones; None if there is no expansion at its types."""
        try:
            return self.expansion(*call.args, **call.attrs) if self.expansion else None
        except UnsupportedError:
            return None

    def arguments(self, args: Sequence[Expr], attrs: Mapping[str, object]) -> dict[str, object]:
        """Leading operands and some attributes by name, as the type function would get them."""
        seen = {self.operand(i).name: self._seen(i, arg) for i, arg in enumerate(args)}
        return seen | dict(attrs)

    @overload
    def __call__(self, *args: Argument, **named: Argument) -> Call: ...
    @overload
    def __call__(self, *args: object, **named: object) -> Any: ...
    def __call__(self, *args: Any, **named: Any) -> Any:
        if not named and len(args) == self._plain_arity:
            for arg in args:
                if not _IS_EXPR[type(arg)]:
                    break
            else:
                return new_call(self, args, self.default_attrs)
        typed = _TENSORS if self.respell is None else COMPUTED
        key = spelling(args, named, typed)
        if (known := self._known_calls.get(key)) is None:
            call = self._sorted_out(args, named)
            if key is not None and isinstance(call, Call):
                _remember(self._known_calls, key, template(call, args, typed))
            return call
        operands, attrs = known
        if operands is not None:
            args = tuple([args[each] if type(each) is int else each for each in operands])
        return new_call(self, args, attrs)

    def _sorted_out(self, args: tuple[object, ...], named: _Named) -> Call | Hole:
        is_pattern = find_hole((args, tuple(named.values()))) is not None
        operands, named = self.arrange(args, named, None if is_pattern else self.respell)
        for operand, value in zip(self.operands, operands):
            if value is None:
                raise TypeCheckError(f"{self.name} needs its operand {operand.name!r}")
        if is_pattern:
            return Op.pattern(self, operands, named)
        ty_args = named.pop("ty_args", ())
        attrs = self.fill(named)
        exprs = tuple([self.coerce(i, arg, operands) for i, arg in enumerate(operands)])
        return new_call(self, exprs, attrs, (ty_args,) if isinstance(ty_args, Type) else ty_args)

    def arrange(
        self,
        args: tuple[T, ...],
        named: _Named,
        respell: Callable[..., Mapping[str, object]] | None = None,
    ) -> tuple[tuple[T, ...], _Named]:
        """Sort a call's arguments into operands and attributes, as Python would."""
        named = dict(named)
        count = len(self.operands)
        if self.variadic is None and len(args) > count:
            if len(args) > count + len(self.attributes):
                raise TypeCheckError(f"{self.name} takes {count} operands, found {len(args)}")
            named |= zip(self.attributes, args[count:])
            args = args[:count]
        operands = [*args, *(named.pop(o.name, o.default) for o in self.operands[len(args) :])]
        for name in () if self.any_attributes else named:
            if name not in self.attributes and name not in ("ty_args", "attrs"):
                known = ", ".join(self.attributes) or "none"
                raise TypeCheckError(f"{self.name} has no attribute {name!r}; it has {known}")
        for operand, value in zip(self.operands, operands):
            if value is REQUIRED or (value is None and operand.required):
                raise TypeCheckError(f"{self.name} needs its operand {operand.name!r}")
        if respell is not None:
            names = [operand.name for operand in self.operands]
            try:
                named |= respell(**dict(zip(names, operands)), **self._completed(named))
            except _BAD_INPUT as error:
                raise TypeCheckError(f"{self.name}: {_cause(error)}") from error
            operands[:count] = [named.pop(name, value) for name, value in zip(names, operands)]
        while operands and operands[-1] is None:
            operands.pop()
        return tuple(operands), named

    def fill(self, named: _Named) -> Attrs:
        """The attributes with defaults filled in; `attrs` gives several at once."""
        given = self._completed(named)
        for name in self._reals:  # `alpha=1` and `alpha=1.0` must be one term
            if type(given[name]) is int and abs(given[name]) < 2**1023:
                given[name] = float(given[name])
            elif not isinstance(given[name], (float, np.number)):
                found = brief(given[name])
                raise TypeCheckError(f"{self.name}: expected a number for {name}, found {found}")
        return Attrs.of(given) if named else self.default_attrs

    def _completed(self, named: _Named) -> _Named:
        given = {**self.defaults, **named.get("attrs", {}), **named}
        given.pop("attrs", None)
        for name in self.attributes:
            if name not in given:
                raise TypeCheckError(f"{self.name} needs its attribute {name!r}")
        return given

    def coerce(self, position: int, value: object, others: tuple[object, ...] = ()) -> Expr:
        """A Python value as the operand at this position."""
        if isinstance(value, Expr):
            return value
        sort = self.operand(position).sort
        if sort == "ShapeType" and isinstance(value, (tuple, list)):
            return ShapeExpr(tuple(value))
        if sort != "TensorType":
            return as_expr(value)
        if isinstance(value, (np.ndarray, np.generic)):
            return const(value)
        self.refuse_bool(value)
        dtype = None
        for other in others:
            found = getattr(other.ty, "dtype", None) if isinstance(other, Expr) else None
            dtype = dtype if found in (None, "bool") else found
        if isinstance(value, float) and not value.is_integer() and dtypes.is_integer(dtype):
            raise TypeCheckError(f"{self.name}: {value} is not a value of dtype {dtype}")
        return const(value, dtype)

    def refuse_bool(self, value: object) -> None:
        if isinstance(value, bool):
            raise TypeCheckError(
                f"{self.name} was given the Python bool {value}: `==` on terms is identity, "
                f"so write ops.equal(a, b) or const({value})"
            )

    def result_type(
        self, args: tuple[Expr, ...], attrs: Attrs, ty_args: tuple[Type, ...], key: Hashable
    ) -> Type:
        """The type of a call, remembered under `key` unless it depends on more than types."""
        if self._reads_operands:
            key = (attrs, ty_args, *[self._operand_key(i, arg) for i, arg in enumerate(args)])
        elif self.refine is not None:
            key = (key,)  # out of the reach of `Call`, which would take the entry as it is
        ty = self.known_types.get(key)
        if ty is None:
            ty = self._interpret(self.infer, args, attrs, ty_args)
            if not isinstance(ty, Type):
                raise TypeCheckError(f"the type function of {self.name} gave {brief(ty)}")
            if ty.is_open and not self.takes_types:
                ty = _each_tensor(ty, _tractable)
            if not self.places:
                ty = self._placed(ty, args)
            _remember(self.known_types, key, ty)
        return ty if self.refine is None else self.refine(ty, args)

    def _operand_key(self, position: int, arg: Expr) -> Hashable:
        """What the type function learns of an operand, without keeping a large term alive."""
        if self.operand(position).sort in ("Static", "Expr"):
            if not arg.interned or isinstance(arg, Call):
                return (arg.ty, arg if not arg.interned else None)
            return (arg.ty, arg)
        return arg.ty

    def canonical_attrs(self, call: Call, attrs: Attrs) -> Attrs | None:
        """`attrs` as patterns see them on the operands of `call`; None if there is no telling."""
        if self.view is None:
            return attrs
        key = (attrs, *[self._operand_key(i, arg) for i, arg in enumerate(call.args)])
        if key not in self._known_views:
            try:
                changed = self._interpret(self.view, call.args, attrs, call.ty_args)
            except TypeCheckError:
                changed = None
            view = None if changed is None else Attrs.of(attrs, **changed)
            _remember(self._known_views, key, view)
        return self._known_views.get(key)

    def _interpret(
        self,
        function: Callable[..., T],
        args: tuple[Expr, ...],
        attrs: Attrs,
        ty_args: tuple[Type, ...],
    ) -> T:
        extra = {"ty_args": ty_args} if self.takes_types else {}
        try:
            for name, choices in self.choices.items():
                if attrs[name] not in choices:
                    raise TypeCheckError(f"{name} must be one of {', '.join(map(repr, choices))}")
            return function(*[self._seen(i, arg) for i, arg in enumerate(args)], **attrs, **extra)
        except _BAD_INPUT as error:
            shown = [_brief_type(arg.ty, 60) for arg in args]
            shown += [f"{name}={brief(value, 40)}" for name, value in attrs.items()]
            raise TypeCheckError(f"{self.name}({', '.join(shown)}): {_cause(error)}") from error

    def _seen(self, position: int, arg: Expr) -> object:
        name, sort, _ = self.operand(position)
        ty = arg.ty
        if sort == "Static":
            return static_value(arg)
        if sort == "Expr":
            return arg
        if sort == "Tensors":
            if type(ty) is TupleType and all(type(field) is TensorType for field in ty.fields):
                return ty.fields
            raise TypeCheckError(f"{name} must be a tuple of tensors")
        if self.primitives and type(ty) is PrimType:
            return ty
        for expected, noun in ((TensorType, "a tensor"), (ShapeType, "a shape")):
            if sort == expected.__name__ and type(ty) is not expected:
                raise TypeCheckError(f"{name} must be {noun}")
        return ty

    def _placed(self, ty: Type, args: tuple[Expr, ...]) -> Type:
        devices = {t.vdevice for t in tensors_in(*[arg.ty for arg in args])} - {None}
        if len(devices) > 1:
            names = " and ".join(sorted(map(str, devices)))
            raise TypeCheckError(f"{self.name}: the operands are on different devices, {names}")
        return _each_tensor(ty, lambda t: t.replace(vdevice=next(iter(devices)))) if devices else ty

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Callable[..., Op], tuple[object, ...]]:
        return get_op, (self.name,)


def _remember(memo: dict[Hashable, T], key: Hashable, value: T) -> None:
    if len(memo) >= _MEMO_LIMIT:
        memo.clear()
    memo[key] = value


def _cause(error: Exception) -> str:
    return getattr(error, "message", None) or f"invalid operands or attributes ({error})"


def _each_tensor(ty: Type, change: Callable[[TensorType], TensorType]) -> Type:
    if type(ty) is TupleType:
        return TupleType(tuple(_each_tensor(field, change) for field in ty.fields))
    return change(ty) if type(ty) is TensorType else ty


def _tractable(ty: TensorType) -> TensorType:
    shape = ty.shape and tuple(map(sizes.tractable, ty.shape))
    return ty if shape == ty.shape else ty.replace(shape=shape)


def operator(name: str, **traits: Unpack[Traits]) -> Callable[[Callable[..., Type]], Op]:
    """Decorate a type function to register an operator."""

    def register(infer: Callable[..., Type]) -> Op:
        if name in OPERATORS:
            raise TermirError(f"an operator named {name!r} is already registered")
        OPERATORS[name] = Op(name, infer, **traits)
        return OPERATORS[name]

    return register


def get_op(name: str) -> Op:
    """The operator registered under a name such as "nn.relu"."""
    if name not in OPERATORS:
        raise TermirError(f"there is no operator named {name!r}")
    return OPERATORS[name]

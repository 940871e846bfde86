"""Stand-ins for terms and their types, as a rule's Python sees them.

A type may say less than is true when the program runs. So beside each size there is an unknown for
whether the type has it as a number, as a symbol or not at all, and likewise for ranks and dtypes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Literal, NamedTuple, TypeAlias

from termir.ir import (
    Call,
    Constant,
    DataflowVar,
    Expr,
    PrimType,
    PrimValue,
    ShapeExpr,
    ShapeType,
    TensorType,
    Tuple,
    TupleGetItem,
    TupleType,
    Var,
)

from ..errors import Unmodelled
from ..symbolic import vectors
from ..symbolic.logic import (
    Bool,
    Int,
    Integer,
    Ints,
    Vector,
    both,
    every,
    inside,
    larger,
    negated,
    same,
    variable,
)
from ..symbolic.paths import path
from ..tracing import sequences, standins
from ..tracing.sequences import Listed
from ..tracing.standins import Missing, StandIn, Unknown, condition_of, number, truth
from ..tracing.tracer import operate
from .arrays import Array
from .elements import Element
from .graph import Applied, Data, Field, Filled, Group, Input, Symbolic, Table, value_of
from .tensors import Tensor, Undefined, Value, items

View: TypeAlias = Literal["declared", "defined", "complete"]
"""Whose type is seen: that of a term where it stands, that of a variable's definition, or one
that says everything, as a constant's does."""


class Alias(NamedTuple):
    """A note that an input has turned out to be another term."""

    input: Input
    term: Symbolic


def said(term: Symbolic, what: str, *position: Int, view: View = "declared") -> Int:
    """The unknown for how much a term's type says of something. 0 is all."""
    if view == "complete":
        return 0
    return variable(
        f"{what} of {term.name if isinstance(term, Input) else term.digest} {view}", *position
    )


def size_kind(term: Symbolic, count: Int, axis: Int, view: View = "declared") -> Int:
    return larger(said(term, "size", count - 1 - axis, view=view), standins.NOT_KNOWN)


@cache
def _concrete_kinds() -> list[type]:
    found: list[type[Expr]] = [Expr]
    for kind in found:
        found += [sub for sub in kind.__subclasses__() if sub not in found]
    # Each kind also has a writable twin, which declares nothing and has no terms.
    return [kind for kind in found if not kind.is_abstract and "declared" in vars(kind)]


def kind_of(term: Symbolic) -> type | None:
    """The kind of node, once variables are looked through, if that is known."""
    if isinstance(term, Input):
        return Constant if term.is_constant else None
    if isinstance(term, Data):
        return None
    kinds = {Filled: Constant, Table: Constant, Applied: Call, Group: Tuple, Field: TupleGetItem}
    return kinds.get(type(term))


class Term(StandIn):
    """A term. Unless its `kind` is given, it may be a variable that names the symbolic one."""

    knows_names_ = True

    def __init__(self, term: Symbolic, kind: type | None = None, view: View = "declared") -> None:
        self.term_, self.kind_ = term, kind
        self.view_: View = "complete" if kind is Constant else view

    def classes(self) -> Sequence[tuple[Bool, type]]:
        if self.kind_ is not None:
            return [(True, self.kind_)]
        own = kind_of(self.term_)
        kinds = _concrete_kinds() if own is None else [own, Var, DataflowVar]
        which = variable(f"kind of {self.term_.digest} {self.view_}")
        path().assume(inside(which, len(kinds)))
        return [(same(which, position), kind) for position, kind in enumerate(kinds)]

    def is_a_(self, *kinds: type) -> bool:
        return bool(standins.ClassOf(self.classes()).where(lambda kind: issubclass(kind, kinds)))

    def identical(self, other: object) -> object:
        return self.same_(other) if isinstance(other, (Term, Expr)) else False

    def same_(self, other: object) -> object:
        """Two terms may be one. If they are, they have one value."""
        if other is self or not isinstance(other, Term):
            return other is self or Unknown()
        kinds = {each.kind_ or kind_of(each.term_) for each in (self, other)}
        if len(kinds - {None}) == 2:
            return False
        a, b = _defined(self.term_), _defined(other.term_)
        if not isinstance(a, Tensor) or not isinstance(b, Tensor) or self.term_ is other.term_:
            return Unknown()
        if not truth(both(condition_of(Unknown()), vectors.same_items(a.shape, b.shape))):
            return False
        path().unify(a.dtype, b.dtype)
        for old, new in ((self.term_, other.term_), (other.term_, self.term_)):
            if isinstance(old, Input) and old.name not in new.free:
                path().note(Alias(old, new))
                break
        return True

    def __eq__(self, other: object) -> bool:
        return bool(other if isinstance(other, Unknown) else self.identical(other))

    __hash__ = StandIn.__hash__

    def part_(self, term: Symbolic) -> Term:
        is_complete = self.view_ == "complete"
        return Term(
            term, kind_of(term) if is_complete else None, "complete" if is_complete else "declared"
        )

    def __getattr__(self, name: str) -> object:
        reader = READERS.get(name)
        return self.refuse(f"`{name}`") if reader is None else reader(self)


def _defined(term: Symbolic) -> Value | None:
    try:
        return value_of(term)
    except Undefined:
        return None


READERS: dict[str, Callable[[Term], object]] = {}
"""What each attribute of a term gives."""


def reads(name: str, *kinds: type) -> Callable[[Callable[[Term], object]], None]:
    """Decorate the reader of an attribute that only some kinds of node have."""

    def register(reader: Callable[[Term], object]) -> None:
        def checked(term: Term) -> object:
            if not kinds or term.is_a_(*kinds):
                return reader(term)
            if standins.ClassOf(term.classes()).where(lambda kind: hasattr(kind, name)):
                return Unknown(f"`{name}` of such a term is not followed")
            raise Missing

        READERS[name] = checked

    return register


@reads("ty")
def _(term: Term) -> object:
    value = _defined(term.term_)
    return (
        Unknown("it looks at the type of a term that may fail")
        if value is None
        else Type(term, value)
    )


@reads("op", Call)
def _(term: Term) -> object:
    return term.term_.op if isinstance(term.term_, Applied) else Unknown()


@reads("head")
def _(term: Term) -> object:
    if isinstance(term.term_, Applied) and term.is_a_(Call):
        return term.term_.op
    return Unknown()


@reads("args", Call)
def _(term: Term) -> object:
    if not isinstance(call := term.term_, Applied):
        return Unknown()
    operands = tuple(map(term.part_, call.operands))
    return path().choose((operands, operands[::-1])) if call.op.commutative else operands


@reads("fields", Tuple)
def _(term: Term) -> object:
    whole = term.term_
    if isinstance(whole, Data) and isinstance(whole.value, (tuple, Vector)):
        return tuple([Term(Data(item, False)) for item in items(whole.value)])
    return tuple(map(term.part_, whole.fields)) if isinstance(whole, Group) else Unknown()


def sizes_of(term: Term, values: Ints) -> Listed:
    count = vectors.length(values)
    return sequences.of_integers(values, lambda a: size_kind(term.term_, count, a, term.view_))


def numbers_of(term: Term) -> object:
    """What a shape or a primitive value holds. It may be symbolic."""
    value = term.term_.value if isinstance(term.term_, Data) else None
    if isinstance(value, (tuple, Vector)):
        return sizes_of(term, value)
    if isinstance(value, (int, Integer)):
        return number(value, size_kind(term.term_, 1, 0, term.view_))
    return Array.of_float(value) if isinstance(value, Element) else Unknown()


reads("values", ShapeExpr)(numbers_of)
reads("value", PrimValue, TupleGetItem)(numbers_of)
reads("data", Constant)(lambda term: Array.of_constant(term.term_))
reads("effect")(lambda term: Unknown())


class Type(StandIn):
    knows_names_ = True

    def __init__(self, term: Term, value: Value) -> None:
        self.term_, self.value_ = term, value

    @property
    def is_complete_(self) -> bool:
        return self.term_.view_ == "complete" and self._says("dtype")

    def _says(self, what: str) -> bool:
        return path().decide(same(said(self.term_.term_, what, view=self.term_.view_), 0))

    def classes(self) -> Sequence[tuple[Bool, type]]:
        term = self.term_.term_
        if isinstance(self.value_, Tensor):
            is_tensor = same(said(term, "class", view=self.term_.view_), 0)
            return [(is_tensor, TensorType), (negated(is_tensor), PrimType)]
        if not isinstance(self.value_, (tuple, Vector)):
            return [(True, PrimType)]
        is_tuple = isinstance(self.value_, tuple) and any(
            isinstance(v, Tensor) for v in self.value_
        )
        return [
            (
                True,
                TupleType
                if is_tuple or (isinstance(term, Data) and not term.is_shape)
                else ShapeType,
            )
        ]

    def identical(self, other: object) -> object:
        """Types also say what is not modelled, such as a device."""
        if not isinstance(self.value_, Tensor) or not isinstance(other, (Type, TensorType)):
            return other is not None and Unknown()
        parts = ("dtype", "shape")
        return bool(Unknown()) and all(
            operate("eq", getattr(self, p), getattr(other, p)) for p in parts
        )

    def __eq__(self, other: object) -> bool:
        return bool(self.identical(other))

    def __getattr__(self, name: str) -> object:
        term, value = self.term_, self.value_
        if isinstance(value, Tensor):
            return self._of_tensor(value, name)
        kind = self.classes()[0][1]
        if name == "fields" and kind is TupleType and not isinstance(term.term_, Data):
            count = len(value) if isinstance(value, tuple) else 0
            return tuple([term.part_(Field(term.term_, index)).ty for index in range(count)])
        if name == "dtype" and kind is PrimType and term.view_ == "complete":
            return "float64" if isinstance(value, Element) else "int64"
        if name == "values" and kind is ShapeType and isinstance(value, (tuple, Vector)):
            return sizes_of(term, integers(value)) if self._says("rank") else None
        return Unknown()

    def _of_tensor(self, tensor: Tensor, name: str) -> object:
        if name == "dtype":
            return standins.name(tensor.dtype) if self._says("dtype") else None
        if name == "ndim":
            return number(tensor.rank) if self._says("rank") else None
        if name == "shape":
            return sizes_of(self.term_, tensor.shape) if self._says("rank") else None
        if name == "static_shape":
            is_static = self._says("rank") and path().decide(are_numbers(self.term_, tensor.rank))
            return sequences.of_integers(tensor.shape) if is_static else None
        if name == "fields":
            raise Missing
        return Unknown()


def integers(values: Value) -> Ints:
    if isinstance(values, Vector):
        return values
    found = (
        [v for v in values if isinstance(v, (int, Integer))] if isinstance(values, tuple) else []
    )
    if not isinstance(values, tuple) or len(found) != len(values):
        raise Unmodelled("a shape is compared with what is none")
    return tuple(found)


def are_numbers(term: Term, rank: Int) -> Bool:
    return every(rank, lambda a: same(size_kind(term.term_, rank, a, term.view_), 0))


class Site(StandIn):
    """A rule's `ctx`. Nothing is known of the program around the term."""

    def value(self, term: object) -> object:
        if not isinstance(term, Term):
            return Unknown()
        if term.kind_ is not None:
            return term
        return Term(term.term_, kind_of(term.term_), "defined")

    def same(self, a: object, b: object) -> object:
        return a.same_(b) if isinstance(a, Term) else Unknown()

    def __getattr__(self, name: str) -> object:
        return Unknown(f"it depends on ctx.{name}")


class Attributes(StandIn):
    """A call's attributes."""

    def __init__(self, values: dict[str, object]) -> None:
        self.keys, self.items, self.get = values.keys, values.items, values.get
        self.mapping = values

    def __getitem__(self, name: str) -> object:
        return self.mapping[name]

    def __contains__(self, name: object) -> bool:
        return name in self.mapping

    def __iter__(self) -> Iterator[str]:
        return iter(self.mapping)

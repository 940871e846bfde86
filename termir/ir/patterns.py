"""The patterns that are particular to tensors: operator calls, scalars, and types."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import product
from math import copysign, frexp, isfinite

import numpy as np

from termir.rewrite import (
    Alternatives,
    Code,
    Exact,
    Formula,
    Guarded,
    Pattern,
    RuleError,
    Wildcard,
    pattern_of,
)
from termir.rewrite.index import magnitude
from termir.rewrite.pattern import (
    Commuting,
    ListPattern,
    NodePattern,
    OfKind,
    Refinement,
    list_for_term,
)
from termir.term import Term
from termir.term.payload import Hole, find_hole

from . import dtypes
from .attrs import Attrs
from .expr import Call, Constant, Expr, PrimValue, ShapeExpr, Tuple, scalar_key
from .operator import Op, OpKind
from .types import TensorType
from .values import static_value


class ScalarPattern(Pattern):
    """A number: matches a scalar constant, of any dtype, that the number is written for."""

    def __init__(self, value: int | float) -> None:
        self.value = value
        self.key = scalar_key(value)
        self.may_round = isfinite(value) and not (frexp(value)[0] * 4).is_integer()
        """False for a number of two significant bits, which no float holds only roughly."""

    def match(self, code: Code, subject: str) -> None:
        value = code.look(subject)
        test = f"{value}.head == {code.constant(self.key)}"
        if self.may_round:
            test += f" or {code.constant(self.holds)}({value})"
        code.require(test, self, f"the scalar constant {self.value}", value)

    def holds(self, term: Term) -> bool:
        is_scalar = type(term.head) in (int, float, bool, str)
        return is_scalar and type(term) is Constant and spells(self.value, term.data.flat[0])

    def build(self, code: Code) -> str:
        return code.constant(self.value)

    def admits(self, term: Term) -> bool:
        if self.may_round and (found := magnitude(term.head)) is not None:
            return abs(found - frexp(self.value)[1]) <= 1
        return term.head == self.key

    def numbers(self) -> set[Hashable]:
        return {self.key}

    def covers(self, other: Pattern, seen: dict[str, Pattern]) -> bool:
        other = other.plain()
        return type(other) is ScalarPattern and other.key == self.key

    def __repr__(self) -> str:
        return repr(self.value)


def spells(number: int | float, element: np.generic) -> bool:
    """Whether an element is the number, or the float of its dtype that the number rounds to.

    Rounding may not lose the number altogether: 1e-50 is not 0, 1.00000001 is not 1, and 1e39 is
    not infinite. A large float, which is whole, must print as the number.
    """
    value = element.item()
    if scalar_key(value) == scalar_key(number):
        return True
    is_near = isinstance(value, float) and abs(value) / 2 <= abs(number) <= abs(value) * 2
    if not (is_near and isfinite(value) and dtypes.is_float(element.dtype.name)):
        return False
    with np.errstate(over="ignore"):
        is_nearest = np.float64(number).astype(element.dtype).item() == value
    return is_nearest and (not value.is_integer() or 0 != number == float(str(element)))


class UniformPattern(ScalarPattern):
    """See `uniform`."""

    def match(self, code: Code, subject: str) -> None:
        value = code.look(subject)
        expected = f"a constant whose elements are all {self.value}"
        code.require(f"{code.constant(self.holds)}({value})", self, expected, value)

    def holds(self, term: Term) -> bool:
        if type(term) is not Constant or not term.data.size:
            return False
        return spells(self.value, term.data.flat[0]) and _is_uniform(term)

    build = Pattern.build

    def admits(self, term: Term) -> bool:
        return term.head is Constant or super().admits(term)

    def __repr__(self) -> str:
        return f"uniform({self.value!r})"


def _is_uniform(constant: Constant) -> bool:
    return constant.raw == constant.raw[: constant.data.itemsize] * constant.data.size


def uniform(value: int | float) -> Pattern:
    """Match a constant of any shape that holds this number only. It may broadcast its neighbour."""
    return UniformPattern(value)


class PrimPattern(Exact):
    """A number where an operator takes a primitive value. Its dtype does not matter either."""

    value: PrimValue

    def match(self, code: Code, subject: str) -> None:
        value = code.look(subject)
        expected = f"a primitive value that is exactly {self.value.value}"
        code.require(f"{code.constant(self.holds)}({value})", self, expected, value)

    def holds(self, term: Term) -> bool:
        return type(term) is PrimValue and scalar_key(term.value) == scalar_key(self.value.value)


def _scalar(term: Expr) -> object:
    """The one number that a literal holds in every element; None for any other term."""
    if type(term) is Constant:
        return term.data.item(0) if term.data.size and _is_uniform(term) else None
    return term.value if type(term) is PrimValue else None


def _values(term: Expr) -> object:
    found = static_value(term)
    is_flat = isinstance(found, tuple) and not any(n is None or type(n) is tuple for n in found)
    return found if is_flat else None


def _type_attribute(name: str, term: Expr) -> object:
    return getattr(term.ty, name, None)


Pattern.default_language = Expr
_READERS: dict[str, Callable[[Expr], object]] = {
    **{name: partial(_type_attribute, name) for name in ("shape", "ndim", "dtype")},
    "scalar": _scalar,
    "values": _values,
}
Wildcard.readers[Expr] = {name: partial(Formula.reading, name, f) for name, f in _READERS.items()}


class TensorPattern(Refinement):
    """See `tensor`."""

    def __init__(self, inner: Pattern, dtype: object, shape: object, ndim: object) -> None:
        super().__init__(inner)
        given = {"dtype": dtype, "shape": shape, "ndim": ndim}
        self.constraints = {
            name: _constraint(value) for name, value in given.items() if value is not None
        }

    def parts(self) -> tuple[Pattern, ...]:
        return self.inner, *self.constraints.values()

    def match(self, code: Code, subject: str) -> None:
        self.inner.match(code, subject)
        ty = code.let(f"{subject}.ty")
        code.require(f"type({ty}) is {code.constant(TensorType)}", self, "a tensor", ty)
        for name, pattern in self.constraints.items():
            part = code.let(f"{ty}.{name}")
            known = f"{part} is not None" + (f" and None not in {part}" if name == "shape" else "")
            code.require(known, self, f"a known {name}", ty)
            pattern.match(code, part)

    def __repr__(self) -> str:
        constraints = "".join(f", {name}={_spelled(p)}" for name, p in self.constraints.items())
        return f"tensor({self.inner!r}{constraints})"


def _spelled(constraint: Pattern) -> str:
    """A predicate is shown by its name, as it was written."""
    if type(constraint) is Guarded and not constraint.names():
        return getattr(constraint.condition, "__name__", "...")
    return repr(constraint)


def _constraint(value: object) -> Pattern:
    if isinstance(value, (set, frozenset)):
        return Alternatives(*map(Exact, sorted(value)))
    if callable(value) and not isinstance(value, Hole):
        return Wildcard("_").where(value)
    return pattern_of(value)


def tensor(
    pattern: Pattern | Term, *, dtype: object = None, shape: object = None, ndim: object = None
) -> Pattern:
    """Match only a tensor of this type. Each part is a value, a set, a predicate or a pattern."""
    return TensorPattern(pattern_of(pattern), dtype, shape, ndim)


def constant(pattern: Pattern | Term) -> Pattern:
    """Match only a constant. The wildcard gets the `Constant`, whose array is `.data`."""
    return OfKind(pattern_of(pattern), (Constant,))


def _operand(op: Op, position: int, value: object) -> Pattern:
    """An operand as a pattern, reading Python's values as a call of the operator would."""
    if isinstance(value, Hole):
        return _scalars(pattern_of(value))
    sort = op.operand(position).sort
    if sort == "TensorType" and isinstance(value, (int, float)):
        op.refuse_bool(value)
        return ScalarPattern(value)
    if not isinstance(value, (list, tuple)) or find_hole(value) is None:
        literal = op.coerce(position, value)
        is_number = type(literal) is PrimValue and type(value) in (int, float)
        return PrimPattern(literal) if is_number else Exact(literal)
    if sort == "TensorType":
        raise list_for_term(op.name, list(value))
    if sort == "ShapeType":
        return pattern_of(ShapeExpr(tuple(value)))
    fields = [v if isinstance(v, (Hole, Term)) else _operand(op, position, v) for v in value]
    return NodePattern(Tuple, (tuple(fields),))


def _scalars(pattern: Pattern) -> Pattern:
    """In `x | 1`, the number means a scalar constant once it is known to be an operand."""
    if type(pattern) is Exact and (type(pattern.value) is int or type(pattern.value) is float):
        return ScalarPattern(pattern.value)
    return (
        Alternatives(*map(_scalars, pattern.options)) if type(pattern) is Alternatives else pattern
    )


class CallPattern(Commuting):
    """What an operator returns when it is given a pattern.

    An attribute that is left out must have its default, unless `attrs=` takes the rest.
    """

    language = Expr

    def __init__(
        self,
        ops: tuple[Op, ...],
        family: Wildcard | None,
        args: Sequence[object],
        named: Mapping[str, object],
    ) -> None:
        self.ops = ops
        self.only_op = ops[0] if family is None else None
        self.family = family
        self.written = tuple(args)
        self.args = ListPattern(tuple(_operand(ops[0], i, arg) for i, arg in enumerate(args)))
        self.attrs = {name: pattern_of(value) for name, value in named.items()}
        self.other_attrs = self.attrs.pop("attrs", None)
        self.ty_args = self.attrs.pop("ty_args", None)
        self.swaps = len(args) == 2 == len(self.args.leading()) and any(
            op.commutative for op in ops
        )

    @staticmethod
    def of(op: Op, args: Sequence[object], named: Mapping[str, object]) -> CallPattern:
        return CallPattern((op,), None, args, named)

    def parts(self) -> tuple[Pattern, ...]:
        parts = (self.family, self.args, *self.attrs.values(), self.other_attrs, self.ty_args)
        return tuple(part for part in parts if part is not None)

    def operand_names(self) -> list[str]:
        return [repr(arg) for arg in self.written if isinstance(arg, Formula)]

    def _keywords(self) -> dict[str, Pattern]:
        named = {**self.attrs, "attrs": self.other_attrs, "ty_args": self.ty_args}
        return {name: pattern for name, pattern in named.items() if pattern is not None}

    def fixed_attrs(self, op: Op) -> dict[str, object]:
        """The attributes whose value the pattern states or leaves at the default."""
        defaults = op.defaults if self.other_attrs is None else {}
        fixed = {name: value for name, value in defaults.items() if name not in self.attrs}
        return fixed | {name: p.value for name, p in self.attrs.items() if type(p) is Exact}

    def match(self, code: Code, subject: str) -> None:
        call = code.look(subject)
        expected = f"a call of {' or '.join(op.name for op in self.ops)}"
        if self.family is None:
            code.require(f"{call}.head is {code.constant(self.ops[0])}", self, expected, call)
        else:
            code.require(f"{call}.head in {code.constant(set(self.ops))}", self, expected, call)
            self.family.match(code, code.let(f"{call}.op"))
        self._match_attrs(code, call)
        args = code.let(f"{call}.args")
        if self.swaps and self.args.items[0] is not self.args.items[1]:
            orders = f"({args}, {args}[::-1])"
            if not all(op.commutative for op in self.ops):
                orders = f"{orders}[:1 + {call}.op.commutative]"
            self.match_either_order(code, self.args, orders)
        else:
            self.args.match_items(code, args)
        whole = code.left_side if isinstance(code.left_side, Pattern) else self
        if any(map(does_arithmetic, self.ops)) and not asks_for_unusual(whole):
            expected = "an ordinary dtype, since the rule asks for no other"
            code.require(f"{code.constant(_is_ordinary)}({call})", self, expected, call)

    def _match_attrs(self, code: Code, call: str) -> None:
        fixed = {op: Attrs.of(self.fixed_attrs(op)) for op in self.ops}
        if any(attrs.entries for attrs in fixed.values()):
            wanted = f"{code.constant(fixed)}[{call}.op]"
            test = f"{call}.attrs is {wanted} or {code.constant(has_attrs)}({call}, {wanted})"
            code.require(test, self, f"the attributes {fixed[self.ops[0]]}", f"{call}.attrs")
        if self.other_attrs is None and any(op.any_attributes and op.view for op in self.ops):
            test = f"{code.constant(self._rest_are_defaults)}({call})"
            code.require(test, self, "the default of each other attribute", f"{call}.attrs")
        open_attrs = {name: p for name, p in self.attrs.items() if type(p) is not Exact}
        if open_attrs:
            view = code.let(f"{call}.op.canonical_attrs({call}, {call}.attrs)")
            code.require(f"{view} is not None", self, "types that settle the attributes", call)
            for name, pattern in open_attrs.items():
                pattern.match(code, code.let(f"{view}.get({code.constant(name)})"))
        for field, whole in (("attrs", self.other_attrs), ("ty_args", self.ty_args)):
            if whole is not None:
                whole.match(code, code.let(f"{call}.{field}"))

    def _rest_are_defaults(self, call: Call) -> bool:
        """For an operator that takes any attribute, whose defaults only its `view` knows."""
        view, named = call.op.canonical_attrs, {*self.attrs, *call.op.attributes}
        rest = [name for name in call.attrs if name not in named]
        return not rest or view(call, call.attrs) is view(call, call.attrs.without(*rest))

    def build(self, code: Code) -> str:
        op = code.constant(self.ops[0]) if self.family is None else self.family.build(code)
        pairs = [f"{code.constant(k)}: {p.build(code)}" for k, p in self._keywords().items()]
        args = [_template(code, value) for value in self.written]
        return code.made(f"{op}({', '.join(args + [f'**{{{pair}}}' for pair in pairs])})")

    def admits(self, term: Term) -> bool:
        return type(term) is Call and term.op in self.ops

    def operands(self) -> Sequence[Sequence[Pattern]]:
        leading = self.args.leading()
        return [leading, leading[::-1]] if self.swaps else [leading]

    def covers(self, other: Pattern, seen: dict[str, Pattern]) -> bool:
        other = other.plain()
        if type(other) is not CallPattern or not set(other.ops) <= set(self.ops):
            return False
        if self.ty_args is not None or not self._covers_attrs(other, seen):
            return False
        its_op = Exact(other.only_op) if other.family is None else other.family
        if self.family is not None and not self.family.covers(its_op, seen):
            return False
        ordered = self if all(op.commutative for op in other.ops) else self.in_order()
        if other.swaps and not self.swaps:
            return False
        return ordered.covers_in_some_order(self.args, other.args, seen, it_swaps=False)

    def _covers_attrs(self, other: CallPattern, seen: dict[str, Pattern]) -> bool:
        its_rest = other if other.other_attrs is None else other.other_attrs
        if self.other_attrs is not None and not self.other_attrs.covers(its_rest, seen):
            return False
        for op in other.ops:
            mine = {k: Exact(v) for k, v in self.fixed_attrs(op).items()} | self.attrs
            its = {k: Exact(v) for k, v in other.fixed_attrs(op).items()} | other.attrs
            if not all(name in its and p.covers(its[name], seen) for name, p in mine.items()):
                return False
        return True

    def __repr__(self) -> str:
        parts = [*map(repr, self.written), *(f"{k}={p!r}" for k, p in self._keywords().items())]
        head = self.only_op or f"{self.family!r}[{'|'.join(op.name for op in self.ops)}]"
        return f"{head}({', '.join(parts)})"


Op.pattern = CallPattern.of

_UNUSUAL = frozenset(dtypes.UNUSUAL)


def does_arithmetic(op: Op) -> bool:
    return op.kind not in (OpKind.INJECTIVE, OpKind.OPAQUE) or bool(op.expansion or op.flops)


def _is_ordinary(call: Call) -> bool:
    for arg in call.args:
        if arg.ty is not call.ty and getattr(arg.ty, "dtype", None) in _UNUSUAL:
            return not does_arithmetic(call.op)
    return getattr(call.ty, "dtype", None) not in _UNUSUAL or not does_arithmetic(call.op)


def asks_for_unusual(pattern: Pattern) -> bool:
    """Whether a left side names one of `dtypes.UNUSUAL`, or has a test of a dtype that one
    passes."""
    parts = list(pattern.subpatterns())
    limits = [p.constraints.get("dtype") for p in parts if isinstance(p, TensorPattern)]
    tests = [limit.condition for limit in limits if isinstance(limit, Guarded)]
    for test, dtype in product(tests, _UNUSUAL):
        with suppress(Exception):  # a test need not be ready for a dtype that it never meets
            if test(dtype):
                return True
    named = [part.value for part in parts if isinstance(part, Exact)]
    return any((v.ty.dtype if isinstance(v, Constant) else v) in dtypes.UNUSUAL for v in named)


def _template(code: Code, value: object) -> str:
    """An operand on a right side stays as it was written, for the operator to read."""
    return pattern_of(value).build(code) if find_hole(value) is not None else code.constant(value)


def has_attrs(call: Call, wanted: Attrs) -> bool:
    """Whether giving the call these attributes would leave its meaning as it is."""
    if all(_are_alike(call.attrs.get(name), value) for name, value in wanted.items()):
        return True
    view = call.op.canonical_attrs(call, call.attrs)
    return view is not None and view is call.op.canonical_attrs(call, _with(call.attrs, wanted))


def _are_alike(a: object, b: object) -> bool:
    """The two zeros of a float differ."""
    if isinstance(a, float) and isinstance(b, (int, float)):
        return a == b and copysign(1, a) == copysign(1, b)
    return a == b


@lru_cache(maxsize=1024)
def _with(attrs: Attrs, wanted: Attrs) -> Attrs:
    return Attrs.of(attrs, **wanted)


class OpFamily:
    """Any of several operators, as in `f(x)`; the wildcard `name` gets the one that matched."""

    def __init__(self, name: str, *ops: Op) -> None:
        if not ops or not all(isinstance(op, Op) for op in ops):
            raise RuleError(f"the family {name} needs one or more operators, found {ops}")
        self.wildcard = Wildcard(name)
        self.ops = ops

    def __call__(self, *args: object, **named: object) -> CallPattern:
        return CallPattern(self.ops, self.wildcard, args, named)

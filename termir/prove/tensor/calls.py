"""Calling operators on stand-ins."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import partial
from typing import NamedTuple

import numpy as np

from termir import ops
from termir.eval import precomputed
from termir.ir import (
    Call,
    Constant,
    Expr,
    Op,
    PrimValue,
    ShapeExpr,
    Tuple,
    TupleGetItem,
    TypeCheckError,
    Var,
    as_expr,
    const,
    dtypes,
    static_value,
)

from ..errors import Unmodelled
from ..symbolic import vectors
from ..symbolic.joining import once
from ..symbolic.logic import (
    Integer,
    both,
    negated,
    same,
)
from ..symbolic.paths import path
from ..tracing import builtins, sequences, standins
from ..tracing.sequences import Items
from ..tracing.standins import Raised, StandIn, Unknown
from ..tracing.tracer import model, outcome
from .arrays import Array
from .elements import counted, literal
from .graph import (
    Applied,
    Field,
    Followed,
    Group,
    Symbolic,
    Table,
    tensor_of,
    value_of,
)
from .inference import has_its_shape, inferred, shape_and_dtype
from .leaves import any_tensor
from .meanings.onnx import CARRIED
from .meanings.reshapes import filled_in
from .tensors import AnyRank, Elementwise, Tensor, Undefined
from .terms import Attributes, Term, kind_of, reads
from .values import as_data, as_python, data_of, is_scalar, scalar


def as_term(value: object) -> Symbolic:
    """What Python gives where a term is due."""
    if isinstance(value, Term) or (isinstance(value, Array) and not value.is_python_):
        return value.term_
    if isinstance(value, (np.ndarray, np.generic, Expr)):
        return lifted(value if isinstance(value, Expr) else const(value), {})
    if isinstance(value, (tuple, list)) and any(map(_is_tensor, value)):
        return Group(tuple(map(as_term, value)))
    return data_of(value, False)


def _is_tensor(value: object) -> bool:
    return isinstance(value, (Term, Expr)) or (isinstance(value, Array) and not value.is_python_)


def lifted(term: Expr, inputs: Mapping[Var, Symbolic], is_given: bool = False) -> Symbolic:
    """A term of the IR, over these of its variables."""
    match term:
        case Var() if term in inputs:
            return inputs[term]
        case Constant():
            return Table(term)
        case PrimValue() | ShapeExpr() | Tuple() if _is_literal(term):
            return data_of(static_value(term), isinstance(term, ShapeExpr))
        case Tuple(fields):
            return Group(tuple([lifted(field, inputs, is_given) for field in fields]))
        case TupleGetItem(value, index):
            return Field(lifted(value, inputs, is_given), index)
        case Call() if not term.effect and (is_given or not term.ty_args):
            operands = [lifted(arg, inputs, is_given) for arg in term.args]
            return applied(term.op, operands, {k: as_data(v) for k, v in term.attrs.items()})
    raise Unmodelled(f"a {type(term).__name__} of type {term.ty} is not modelled")


def _is_literal(term: Expr) -> bool:
    return not isinstance(term, Tuple) or all(isinstance(f, PrimValue) for f in term.fields)


def applied(op: Op, operands: Sequence[Symbolic], attrs: Mapping[str, object]) -> Applied:
    named = {name: _as_declared(op, name, value) for name, value in attrs.items()}
    is_own = isinstance(op.smt, (AnyRank, Elementwise))
    if op.smt is None and (_expansion(op, attrs) is None or attrs.get("domain")):
        raise Unmodelled(f"the operator {op.name} has no SMT meaning")
    return Applied(op, tuple(operands), tuple(sorted(named.items())), None if is_own else _followed)


def _expansion(op: Op, attrs: Mapping[str, object]) -> Callable[..., Expr] | None:
    return CARRIED.get(str(attrs.get("op_type"))) if op is ops.onnx.node else op.expansion


def _followed(call: Applied, is_given: bool) -> Followed | None:
    """The operator's Python, on types that say everything, as they do when the call is run."""
    op, given = call.op, attributes_of(call)
    terms = [Term(operand, kind_of(operand), "complete") for operand in call.operands]
    may_be_open = op.expands_exactly and not _IS_RUN.get()

    def run() -> Followed | None:
        with_assumptions, inside = IS_GIVEN.set(is_given and op.smt is None), _IS_RUN.set(True)
        try:
            if op.smt is not None:
                return Followed(None, shape_and_dtype(inferred(op, terms, given)))
            expansion = _expanded(op, terms, given, is_given)
            is_sound = is_given or op.expansion is None or not terms
            is_sound = is_sound or has_its_shape(op, terms, given, value_of(expansion), may_be_open)
            return Followed(expansion, None) if is_sound else None
        except (Raised, Undefined):
            return None
        finally:
            IS_GIVEN.reset(with_assumptions)
            _IS_RUN.reset(inside)

    return once(run)


def _expanded(
    op: Op, terms: Sequence[Term], attrs: Mapping[str, object], is_given: bool
) -> Symbolic:
    try:
        return as_term(outcome(_expansion(op, attrs), *terms, **attrs))
    except Raised:
        if op.expands_exactly or not is_given:
            raise
    # Such an operator is computed in another way, and may take calls that its expansion refuses.
    inferred(op, terms, attrs)
    return any_tensor(op.name, None, is_constant=False)


IS_GIVEN = ContextVar("is_given", default=False)
"""Whether the Python that is followed is that of a call which is known to have a value."""
_IS_RUN = ContextVar("is_run", default=False)
"""Whether the Python that is followed is an operator's own, whose types say everything."""


def _as_declared(op: Op, name: str, value: object) -> object:
    if op.attribute_types.get(name) is not float or not isinstance(value, (int, Integer)):
        return value
    return literal(float(value), "float64") if isinstance(value, int) else counted("float64", value)


@model(Op)
def call_operator(op: Op, *args: object, **keywords: object) -> Term:
    """What `Op.__call__` does."""
    try:
        operands, named = op.arrange(args, keywords)
    except TypeCheckError:
        raise Raised from None
    others = named.pop("attrs", {})
    if not isinstance(others, (Attributes, Mapping)) or "ty_args" in named or op.effect:
        raise Unmodelled(f"this call of {op.name} is not modelled")
    attrs = {**op.defaults, **others, **named}
    for name in op.attributes:
        if name not in attrs or (attrs[name] is None and op.attribute_types[name] is str):
            raise Raised
    given = dict.fromkeys(o.name for o in op.operands) | dict(
        zip((o.name for o in op.operands), operands)
    )
    if op.respell is not None and isinstance(
        changes := outcome(op.respell, **given, **attrs), dict
    ):
        attrs |= {name: value for name, value in changes.items() if name not in given}
        operands = (
            *[changes.get(name, value) for name, value in given.items()],
            *operands[len(given) :],
        )
        operands = tuple(value for value in operands if value is not None)
    elif op.respell is not None:
        raise Unmodelled(f"how {op.name} reads its arguments is not followed")
    terms = [_operand(op, position, operands) for position in range(len(operands))]
    views = [x.view_ for x in operands if isinstance(x, Term)]
    is_static = (
        isinstance(op.smt, Elementwise) and "declared" not in views and "defined" not in views
    )
    is_complete = _IS_RUN.get() or is_static
    result = applied(op, terms, {k: as_data(v) for k, v in attrs.items()})
    if IS_GIVEN.get():
        value_of(result, is_given=True)
    return Term(result, Call, "complete" if is_complete else "declared")


@model(ops.reshape.respell)
def _(x: object, shape: object) -> object:
    """A -1 in a list of any length."""
    if not isinstance(x, Term) or not isinstance(shape, Items):
        return NotImplemented
    sizes, kinds = builtins.numbers_in(shape)
    if not path().follows(
        vectors.each(lambda n, kind: both(same(kind, 0), negated(same(n, 0))), sizes, kinds)
    ):
        return NotImplemented
    return {"shape": sequences.of_integers(filled_in(sizes, tensor_of(x.term_).shape))}


def _operand(op: Op, position: int, operands: Sequence[object]) -> Symbolic:
    value, sort = operands[position], op.operand(position).sort
    if sort == "ShapeType" and sequences.is_listed(value):
        return data_of(value, True)
    if sort != "TensorType" or not is_scalar(value):
        return as_term(value)
    dtype = None
    for other in operands:
        if isinstance(other, (Term, Expr)):
            try:
                found = tensor_of(as_term(other)).dtype
            except Undefined:
                continue
            dtype = dtype if path().test(found, "bool".__eq__) else found
    is_fraction = isinstance(value, float) and not value.is_integer()
    if dtype and is_fraction and path().test(dtype, dtypes.is_integer):
        raise Raised
    return scalar(value, dtype)


def _infix(op: Op, *operands: object) -> object:
    is_term = any(isinstance(operand, (Term, Expr)) for operand in operands)
    return call_operator(op, *operands) if is_term else NotImplemented


INFIX: dict[object, Op] = {
    operator.add: ops.add,
    operator.sub: ops.subtract,
    operator.mul: ops.multiply,
    operator.truediv: ops.divide,
    operator.floordiv: ops.floor_divide,
    operator.mod: ops.floor_mod,
    operator.pow: ops.power,
    operator.matmul: ops.matmul,
    operator.lt: ops.less,
    operator.le: ops.less_equal,
    operator.gt: ops.greater,
    operator.ge: ops.greater_equal,
    operator.neg: ops.negative,
    abs: ops.abs,
}
for _function, _op in INFIX.items():
    model(_function)(partial(_infix, _op))


@model(operator.getitem, TupleGetItem)
def _(whole: object, index: object) -> object:
    if not isinstance(whole, Term):
        return NotImplemented
    if (position := path().fix(standins.integer(index))) < 0:
        raise Raised
    return Term(Field(whole.term_, position), TupleGetItem, whole.view_)


@model(Tuple)
def _(fields: Sequence[object]) -> Term:
    return Term(
        Group(tuple(map(as_term, fields))),
        Tuple,
        "complete" if _is_complete(fields) else "declared",
    )


def _is_complete(values: Sequence[object]) -> bool:
    return all(isinstance(value, Term) and value.view_ == "complete" for value in values)


model(as_expr)(
    lambda value: value if isinstance(value, Term) else Term(as_term(value), view="complete")
)
model(ShapeExpr)(lambda values: Term(data_of(values, True), ShapeExpr))


@model(const)
def _(value: object, dtype: object = None) -> object:
    name = as_data(dtype.name if isinstance(dtype, np.dtype) else dtype)
    if not isinstance(name, (str, type(None))):
        return Unknown()
    if isinstance(value, Array) and not value.is_python_:
        return Term(value.as_dtype_(name) if name else value.term_, Constant)
    if is_scalar(value):
        return Term(scalar(value, name), Constant)
    if isinstance(value, Unknown):
        return value
    return Unknown("a constant is computed in a way that is not followed")


@model(precomputed)
def _(term: object, dtype: object, fits: object) -> object:
    """It is the term, unless it declines for a reason of its own."""
    return None if Unknown() else Term(call_operator(ops.astype, term, dtype=dtype).term_, Constant)


def attributes_of(term: Applied) -> dict[str, object]:
    return {name: as_python(name, value) for name, value in term.attrs}


class Respelled(NamedTuple):
    """A note that a call's attributes are known only as patterns see them."""

    call: Applied


@reads("attrs", Call)
def _(term: Term) -> object:
    is_known = isinstance(term.term_, Applied) and Respelled(term.term_) not in path().state.notes
    return (
        Attributes(attributes_of(term.term_))
        if is_known and isinstance(term.term_, Applied)
        else Unknown()
    )


@reads("replace", Call)
def _(term: Term) -> object:
    old = term.term_
    if not isinstance(old, Applied):
        return Unknown()
    return _Call(old).with_args


class _Call(StandIn):
    def __init__(self, old: Applied) -> None:
        self.old = old

    def with_args(self, *, args: Sequence[object]) -> Term:
        """Attributes that are spelt in another way mean the same only on operands of like types."""
        operands = list(map(as_term, args))
        for pair in (
            zip(self.old.operands, operands) if Respelled(self.old) in path().state.notes else ()
        ):
            a, b = map(value_of, pair)
            if isinstance(a, Tensor) and isinstance(b, Tensor):
                is_alike = path().leader(a.dtype) == path().leader(b.dtype)
                if not is_alike or not path().follows(vectors.same_items(a.shape, b.shape)):
                    raise Unmodelled("a call is copied, whose attributes may be spelt in any way")
        return Term(applied(self.old.op, operands, dict(self.old.attrs)), Call)

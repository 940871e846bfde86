"""Calls of any operator, from its record alone.

Operands and attributes are drawn from their domains, and the type function and the meaning throw
out those that do not fit together.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from types import MappingProxyType

from termir.eval import EvalError, compute, evaluate
from termir.ir import (
    OPERATORS,
    Attrs,
    Call,
    Constant,
    Effect,
    Expr,
    Module,
    Op,
    OpKind,
    PrimValue,
    ShapeExpr,
    SizeVar,
    TensorType,
    Tuple,
    TupleType,
    Type,
    Var,
    conflicts,
    domains,
    dtypes,
)
from termir.passes import Translation
from termir.term import TermirError, substitute

from ..case import cannot_evaluate
from ..edits import size_swaps
from .dice import Dice
from .draft import Draft, sample
from .inputs import Values
from .literals import Literals, literals_in
from .onnx_nodes import is_node, node_attribute, node_attribute_names, node_operand
from .palette import Palette, is_small, tensor_type


def default_operators() -> list[Op]:
    """The registered operators that are pure and have a meaning that needs no other function."""
    return [op for _, op in sorted(OPERATORS.items()) if is_drawn(op)]


def is_drawn(op: Op) -> bool:
    is_alone = op.generated and not (op.takes_types or op.check)
    return op.compute is not None and op.effect is Effect.PURE and (is_alone or bool(op.examples))


@cache
def _literals(op: Op) -> Literals:
    return literals_in(op.infer, op.compute)


def arity(op: Op, dice: Dice) -> int:
    """How many operands to try."""
    required = sum(operand.required for operand in op.operands)
    count = dice.between(required, len(op.operands))
    return count + (dice.between(1, 3) if op.variadic and count == len(op.operands) else 0)


def guess_operand(draft: Draft) -> Type | Expr | None:
    """The next operand, or a type for it; None if there is to be no more."""
    op, position = draft.op, len(draft.args)
    if is_node(op):
        return node_operand(draft)
    guess = _draw(draft, op.operand(position).name)
    if isinstance(guess, tuple) and guess and all(isinstance(g, (Type, Expr)) for g in guess):
        return Tuple(tuple(placeholder(g) if isinstance(g, Type) else g for g in guess))
    if guess is None or isinstance(guess, (Type, Expr)):
        return guess
    return op.coerce(position, guess, tuple(draft.args))


def fits_first(draft: Draft, ty: TensorType) -> bool:
    """Whether the first operand, for which a guess has been made, may have this type instead."""
    op = draft.op
    name = op.operand(0).name
    if is_node(op) or name in (op.examples or {}):
        return is_node(op)
    return ty in op.domain(name, draft.notes)


def attribute_names(draft: Draft) -> Sequence[str]:
    return node_attribute_names(draft) if is_node(draft.op) else draft.op.attributes


def guess_attributes(draft: Draft, keep_default: float = 0.5) -> dict[str, object]:
    for name in attribute_names(draft):
        draft.attrs[name] = guess_attribute(draft, name, keep_default)
    return draft.notes | draft.attrs


def guess_attribute(draft: Draft, name: str, keep_default: float = 0.5) -> object:
    op = draft.op
    if name in draft.notes:
        return draft.notes[name]
    if is_node(op):
        return node_attribute(draft, name)
    if name in op.defaults and name not in (op.examples or {}) and draft.dice.chance(keep_default):
        return op.defaults[name]
    return _draw(draft, name)


def _draw(draft: Draft, name: str) -> object:
    """A value for a parameter. The attributes that its domain depends on are drawn first."""
    op = draft.op
    if op.examples and name in op.examples:
        return op.examples[name](draft)
    for other in op.dependencies(name):
        if other in op.attributes and other not in draft.attrs:
            draft.notes[other] = guess_attribute(draft, other)
    if op.attribute_types.get(name) is str and not (name in op.domains or name.endswith("dtype")):
        return draft.dice.pick(_literals(op).words or (op.defaults.get(name),))
    return sample(op.domain(name, op.arguments(draft.args, draft.notes | draft.attrs)), draft)


def placeholder(ty: Type) -> Expr:
    """Stands for an operand until the type function has accepted its type."""
    if type(ty) is TupleType:
        return Tuple(tuple(map(placeholder, ty.fields)))
    return _variable(ty)


@lru_cache(maxsize=4096)
def _variable(ty: Type) -> Var:
    return Var("_", ty)


def draw_call(
    dice: Dice,
    op: Op,
    palette: Palette,
    first: Callable[[Type], Type] = lambda ty: ty,
    tries: int = 12,
    witness: Mapping[SizeVar, int] = MappingProxyType({}),
) -> Call | None:
    """A call on placeholders, or None if no guess was well typed.

    `first` may replace the guessed type of the first operand.
    """
    for _ in range(tries):
        draft = Draft(op, dice, palette)
        try:
            for position in range(arity(op, dice)):
                guess = guess_operand(draft)
                if guess is None:
                    break
                if isinstance(guess, Type):
                    guess = placeholder(guess if position else first(guess))
                draft.args.append(guess)
            call: Call = op(*draft.args, **guess_attributes(draft))
        except BAD_GUESS:
            continue
        if will_run(call, witness):
            return call
    return None


def takes(op: Op, dtype: str | None) -> bool:
    """Whether guesses with a dtype of this sort ever work, so that they are worth making."""
    sort = "float32" if dtypes.is_float(dtype) else "int32" if dtypes.is_integer(dtype) else dtype
    return sort is not None and _takes(op, sort)


@cache
def _takes(op: Op, dtype: str) -> bool:
    return draw_call(Dice(), op, Palette([2], [dtype], hostile=False), tries=20) is not None


def minds_rank(op: Op) -> bool:
    """Whether the first operand is guessed with a rank that the operator is likely to need."""
    name = op.operands[0].name if op.operands else ""
    declared = op.domains.get(name, domains.TensorOf())
    is_free = isinstance(declared, domains.TensorOf) and declared.shape is domains.SHAPE
    return name in (op.examples or {}) or not is_free


BAD_GUESS = (TermirError, LookupError, TypeError, ValueError, ArithmeticError)
"""A domain may take for granted what the type function demands, such as a rank or a static size."""


def will_run(call: Call, witness: Mapping[SizeVar, int]) -> bool:
    """Whether the call is small, and runs on tame operands, given values for its symbolic sizes.

    A type function refuses only what is certainly wrong, and leaves the rest to the meaning.
    """
    if not all(is_small(term.ty) for term in (call, *call.args)):
        return False
    is_pointwise = call.op.kind <= OpKind.BROADCAST and _keeps_shape(call)
    if is_pointwise and _runs(call.op, call.attrs, tuple([_sample(a, True) for a in call.args])):
        return True
    try:
        if witness and any(arg.ty.is_open for arg in call.args):
            claimed, call = (
                substitute(call.ty, witness),
                Translation(size_swaps(call, witness))(call),
            )
            if conflicts(call.ty, claimed):  # as where `squeeze` takes a symbol to be above 1
                return False
    except TermirError:
        return False
    if not is_bounded(call):
        return False
    ways = (True, False) if call.op.kind <= OpKind.BROADCAST else (False,)
    samples = (tuple([_sample(arg, simple) for arg in call.args]) for simple in ways)
    return any(_runs(call.op, call.attrs, each) for each in samples)


def _keeps_shape(call: Call) -> bool:
    """Whether each operand is a scalar or has the result's shape, so that no size matters."""
    ty = call.ty
    if type(ty) is not TensorType or not is_settled(ty):
        return False
    return all(getattr(arg.ty, "shape", None) in ((), ty.shape) for arg in call.args)


def is_bounded(call: Call) -> bool:
    """False if an operand that chance fills may say how large the result is."""
    if type(call.ty) is not TensorType or is_settled(call.ty):
        return True
    shapes = {arg: arg.ty.shape or () for arg in call.args if type(arg.ty) is TensorType}
    lists = [arg for arg, shape in shapes.items() if set(shape[:-1]) <= {1}]
    return all(type(a) is Constant and (abs(a.data.astype(float)) < 9).all() for a in lists)


def is_settled(ty: TensorType) -> bool:
    """Whether the dtype and every size are known, if only as symbols."""
    known = ty.dtype is not None and ty.shape is not None and None not in ty.shape
    return known and ty.shape_var is None


def _sample(arg: Expr, simple: bool) -> Expr | Type:
    """All that `_runs` needs of an operand. For most elementwise operators, a scalar will do."""
    if type(arg.ty) is TensorType and simple:
        return tensor_type((), arg.ty.dtype)
    return arg if isinstance(arg, (Constant, ShapeExpr, PrimValue)) or _spelled(arg) else arg.ty


def _spelled(arg: Expr) -> bool:
    return type(arg) is Tuple and all(type(f) in (PrimValue, Constant) for f in arg.fields)


@lru_cache(maxsize=1 << 14)
def _runs(op: Op, attrs: Attrs, operands: tuple[Expr | Type, ...]) -> bool:
    try:
        args = [x if isinstance(x, Expr) else _variable(x) for x in operands]
        given = [_tame(x) for x in operands]
        compute(Call(op, tuple(args), attrs), given)
    except EvalError as error:  # so that a rule on it is known to fire
        return cannot_evaluate(error)
    except TermirError:
        return False
    return True


@lru_cache(maxsize=4096)
def _tame(operand: Expr | Type) -> object:
    if isinstance(operand, Expr):
        return operand.data if type(operand) is Constant else evaluate(operand)
    return Values(Dice(), "positive", Module(), {}).of(operand)

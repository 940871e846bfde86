"""The statements that programs are made of, and the feature that each belongs to."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

from termir.ir import (
    ANY,
    UNIT,
    Apply,
    Call,
    Constant,
    DataType,
    DataTypeImm,
    Expr,
    ExternFunc,
    FuncType,
    If,
    MatchCast,
    Op,
    PrimValue,
    RefType,
    ShapeExpr,
    StringImm,
    TensorType,
    Tuple,
    TupleType,
    Type,
    Var,
    VarBinding,
    const,
    dtypes,
    get_op,
)

from ..case import LOG
from .arrays import next_to
from .calls import BAD_GUESS, draw_call, guess_attribute, minds_rank, takes, will_run
from .dice import Dice
from .draft import Draft
from .functions import counting_loop, global_function, list_traversal, polymorphic_function, witness
from .scope import Scope, Statement
from .terms import (
    body_of,
    condition,
    draw_tensor_type,
    draw_type,
    observe,
    take_apart,
    value_of,
    values_of,
)


def _fitting_call(scope: Scope, dice: Dice, anchor: Expr | None, op: Op | None) -> Call | None:
    """A call on placeholders, if possible with the anchor's type for its first operand."""
    palette, program = scope.palette, scope.program
    ty = palette.tensor_type(dice) if anchor is None else anchor.ty
    op = op or scope.dice.pick(program.operators)
    if not takes(op, ty.dtype):
        op = dice.pick(program.operators)

    def anchored(guess: Type) -> Type:
        if type(guess) is TupleType:
            return TupleType((ty,) * len(guess.fields))
        fits = type(guess) is TensorType and (guess.ndim == ty.ndim or not minds_rank(op))
        return ty if fits else guess

    if (
        takes(op, ty.dtype)
        and (call := draw_call(dice, op, palette, anchored, 1, program.witness)) is not None
    ):
        return call
    suitable = [dtype for dtype in (ty.dtype, *palette.dtypes) if dtype and takes(op, dtype)]
    palette = replace(palette, dtypes=suitable[:1])
    return draw_call(dice, op, palette, tries=3, witness=program.witness) if suitable else None


def apply_operator(scope: Scope, op: Op | None = None, constant: bool = False) -> None:
    """Apply an operator, if possible to a recent value."""
    anchor = None if constant else scope.find(TensorType)
    dice = scope.dice.fork()
    call = _fitting_call(scope, dice, anchor, op)
    scope.program.budget -= call is not None
    waiting = [] if anchor is None else [anchor]

    def filled(arg: Expr) -> Expr:
        if type(arg) is Tuple:
            return Tuple(tuple(map(filled, arg.fields)))
        if type(arg) is not Var:
            return arg
        if waiting and waiting[0].ty is arg.ty:
            return waiting.pop()
        if constant and type(arg.ty) is TensorType and not arg.ty.is_open:
            return scope.palette.constant(dice, arg.ty)
        return value_of(scope, arg.ty)

    if call is not None:
        _unpack(scope, scope.bind(call.replace(args=tuple(map(filled, call.args)))))
    if waiting and waiting[0] in scope.own:
        scope.program.unused[waiting[0]] = None


def _unpack(scope: Scope, value: Expr) -> None:
    if type(value.ty) is TupleType and value.ty.fields:
        scope.bind(scope.use(value)[scope.dice.below(len(value.ty.fields))])


def introduce(kind: str) -> Statement:
    """The statement that makes a value of a feature's kind of type."""

    def statement(scope: Scope) -> None:
        if kind != "references" or not scope.pure:
            value = value_of(scope, draw_type(scope, kind=kind), new=True)
            scope.program.unused[value] = None
        scope.program.budget -= 1

    return statement


def project(scope: Scope) -> None:
    value = scope.find(TupleType)
    if value is None or scope.dice.chance(0.3):
        first = scope.any_tensor()
        value = scope.bind(Tuple((first, value_of(scope, first.ty))))
    if scope.has("data") and scope.outside is None and scope.dice.chance(0.2):
        take_apart(scope, value, draw_tensor_type(scope))
    else:
        _unpack(scope, value)


def call_value(scope: Scope) -> None:
    callee = scope.find(FuncType)
    if callee is not None and isinstance(ty := callee.ty, FuncType) and (ty.pure or not scope.pure):
        scope.bind(Apply(callee, values_of(scope, ty.params or ())))


def match_value(scope: Scope) -> None:
    if (value := scope.find(DataType)) is not None:
        take_apart(scope, value, draw_type(scope, 1))


def branch(scope: Scope) -> None:
    ty, test = draw_type(scope, 1), condition(scope)
    then = body_of(scope.inner(), ty)
    scope.bind(If(test, then, body_of(scope.inner(), ty)), named=True)


def branch_for_effect(scope: Scope) -> None:
    """A branch whose value nothing uses."""
    if not scope.pure and scope.has("branches"):
        test, then = condition(scope), scope.inner()
        (report if scope.has("effects") else use_cell)(then)
        scope.use(scope.bind(If(test, then.builder.finish(Tuple()), Tuple())))


def nested_block(scope: Scope) -> None:
    block = body_of(scope.inner(), draw_tensor_type(scope))
    scope.bind(block, named=True)


def use_cell(scope: Scope) -> None:
    """A write, often with a read on either side of it."""
    if scope.pure:
        return
    cell = scope.find(RefType)
    if cell is None or scope.dice.chance(0.2):
        made = RefType(draw_tensor_type(scope))
        cell = value_of(scope, made, new=True)
    assert isinstance(cell.ty, RefType)
    content = cell.ty.content
    for step in scope.dice.pick(("w", "wr", "rwr", "r", "ww")):
        if step == "r":
            scope.bind(get_op("ref_read")(cell))
        else:
            scope.call("ref_write", cell, value_of(scope, content))


def twin_cells(scope: Scope) -> None:
    """Two cells that start alike, and must stay two."""
    if not scope.pure:
        start = scope.any_tensor()
        cells = [scope.call("ref", start, ty_args=start.ty) for _ in range(2)]
        scope.call("ref_write", cells[0], value_of(scope, start.ty))
        scope.bind(get_op("ref_read")(cells[1]))


def report(scope: Scope) -> None:
    if not scope.pure:
        value = scope.any_tensor()
        log = ExternFunc(LOG, FuncType((ANY,), UNIT, pure=False))
        effect = get_op("print")(value) if scope.dice.chance(0.3) else Apply(log, (value,))
        for _ in range(scope.dice.pick((1, 1, 2))):
            scope.program.budget -= 1
            scope.use(scope.bind(effect))


def dataflow_block(scope: Scope) -> None:
    inside: list[Statement] = [apply_operator] * 6
    inside += [match_cast] * scope.has("match_cast") + [repeat, alias] * scope.has("redundancy")
    inside += [introduce("tuples"), project] * scope.has("tuples")
    features = scope.program.features
    scope.program.features = features - {"closures", "data", "references"}
    with scope.dataflow():
        for _ in range(scope.dice.between(1, 7)):
            scope.dice.pick(inside)(scope)
    scope.program.features = features


def match_cast(scope: Scope) -> None:
    """Forget some of a tensor's type, then check it again, binding new sizes for some axes."""
    dice, program = scope.dice, scope.program
    value = scope.any_tensor()
    ty, shape = value.ty, value.ty.shape or ()
    if dice.chance(0.6):
        vague = [TensorType((None,) * len(shape), ty.dtype), TensorType(None, ty.dtype), ANY]
        value = scope.builder.add(VarBinding(scope.variable(dice.pick(vague)), value))
    new = {}
    if scope.has("symbolic"):
        named = dice.subset(dict.fromkeys(shape), 0.75)
        new = {size: program.new_size(witness(scope, size)) for size in named}
    ty = ty.replace(shape=tuple(new.get(size, size) for size in shape))
    cast = scope.offer(scope.builder.add(MatchCast(scope.variable(ty), value, tuple(new.values()))))
    if scope.has("redundancy") and dice.chance(0.3):
        for _ in range(2):
            scope.offer(scope.builder.add(MatchCast(scope.variable(ty), value)))
    elif new and dice.chance(0.6):  # the cast then lives on through its sizes alone
        scope.use(cast)
        scope.values.pop()
        scope.bind(ShapeExpr(tuple(new.values())))


def literal(scope: Scope) -> None:
    """A value that is no tensor."""
    size, dtype = scope.palette.size(scope.dice), scope.palette.dtypes[0]
    options = (ShapeExpr((size, 2)), PrimValue(size), StringImm("text"), DataTypeImm(dtype))
    scope.bind(scope.dice.pick(options), named=True)


def repeat(scope: Scope) -> None:
    """Compute again what has been computed."""
    if scope.calls:
        scope.program.budget -= 1
        scope.bind(scope.dice.recent(scope.calls), named=True)


def nearly_repeat(scope: Scope) -> None:
    """A call beside one that differs from it only in attributes, in operand order or in a sign.

    A pass that tells calls apart by too little confuses the two.
    """
    dice = scope.dice.fork()
    if not scope.calls or dice.chance(0.5):
        apply_operator(scope, dice.pick(_with_attributes(scope.program.all_operators) or [None]))
    if scope.calls:
        call = scope.calls[-1] if dice.chance(0.7) else dice.recent(scope.calls)
        twins = [
            twin
            for twin in (_near_duplicate(scope, call, dice) for _ in range(4))
            if twin is not None
        ]
        if twins:
            scope.program.budget -= 1
            scope.bind(min(twins, key=lambda twin: twin.ty is not call.ty), named=True)


@cache
def _with_attributes(operators: tuple[Op, ...]) -> list[Op]:
    return [op for op in operators if op.attributes and len(op.operands) <= 2]


def _near_duplicate(scope: Scope, call: Call, dice: Dice) -> Call | None:
    op, args, attrs = call.op, list(call.args), dict(call.attrs.mapping)
    position = dice.below(len(args)) if args else None
    try:
        if op.attributes and dice.chance(0.7):
            del attrs[name := dice.pick(op.attributes)]
            attrs[name] = guess_attribute(
                Draft(op, dice, scope.palette, args, notes=attrs), name, 0
            )
        elif position is not None and dice.chance(0.5):
            args[position] = _nearly(args[position], dice)
        else:
            args.reverse()
        twin = op(*args, **attrs)
    except BAD_GUESS:
        return None
    return twin if twin is not call and will_run(twin, scope.program.witness) else None


def _nearly(operand: Expr, dice: Dice) -> Expr:
    """A literal with another sign, or with one element changed by the least amount."""
    if isinstance(operand, PrimValue):
        return operand.replace(value=operand.value + 1)
    if isinstance(operand, Tuple) and operand.fields:
        return Tuple((*operand.fields[:-1], _nearly(operand.fields[-1], dice)))
    if not isinstance(operand, Constant) or not dtypes.is_float(operand.ty.dtype):
        return operand
    data, at = operand.data.copy(), dice.below(operand.data.size)
    data.flat[at] = next_to(data.flat[at : at + 1], 1)[0]
    return const(-operand.data if dice.chance(0.5) else data)


def mirror(scope: Scope) -> None:
    """`a - b` and `b - a`: few other calls have two operands that could change places."""
    a = scope.any_tensor()
    subtract = get_op("subtract")
    if subtract in scope.program.operators and a.ty.dtype not in (None, "bool"):
        b = scope.tensor(a.ty)
        scope.program.budget -= 2
        scope.bind(subtract(a, b), named=True)
        scope.bind(subtract(b, a), named=True)


def alias(scope: Scope) -> None:
    scope.bind(scope.any_tensor(), named=True)


def constant_call(scope: Scope) -> None:
    apply_operator(scope, constant=True)


def dead_code(scope: Scope) -> None:
    before = len(scope.own)
    apply_operator(scope)
    for value in scope.own[before:]:
        scope.use(value)


def identity(scope: Scope) -> None:
    """Arithmetic with a neutral or absorbing number, which may or may not change the value."""
    value = scope.any_tensor()
    names = [op.name for op in scope.program.operators if op.name in _ARITHMETIC]
    if names and getattr(value.ty, "dtype", None) != "bool":
        operands = [value, scope.dice.pick((1, 0, value))]
        scope.program.budget -= 1
        scope.bind(get_op(scope.dice.pick(names))(*operands[:: scope.dice.pick((1, 1, -1))]))


def consume(scope: Scope) -> None:
    """Use the latest value that is no tensor, so that what comes out feeds later code."""
    waiting = [value for value in scope.leftovers() if type(value.ty) is not TensorType]
    for part in observe(scope, waiting[-1]) if waiting else ():
        scope.program.unused[part] = None


_ARITHMETIC = ("add", "subtract", "multiply", "divide")

STATEMENTS: dict[str, list[Statement]] = {
    "tuples": [introduce("tuples"), project],
    "branches": [branch],
    "closures": [introduce("closures"), introduce("closures"), call_value, consume],
    "data": [introduce("data"), match_value, consume],
    "recursion": [counting_loop],
    "polymorphism": [polymorphic_function],
    "references": [introduce("references"), use_cell, use_cell, twin_cells, branch_for_effect],
    "effects": [report, report, branch_for_effect],
    "dataflow": [dataflow_block, dataflow_block],
    "match_cast": [match_cast, match_cast],
    "symbolic": [],
    "literals": [literal],
    "nesting": [nested_block],
    "functions": [global_function, global_function],
    "redundancy": [
        repeat,
        nearly_repeat,
        nearly_repeat,
        nearly_repeat,
        mirror,
        alias,
        constant_call,
        dead_code,
        identity,
    ],
}
FEATURES = tuple(STATEMENTS)


def statements_for(features: frozenset[str]) -> list[Statement]:
    special = [s for feature, each in STATEMENTS.items() if feature in features for s in each]
    if features >= {"data", "closures", "recursion", "polymorphism"}:
        special.append(list_traversal)
    return [apply_operator] * max(6, len(special)) + special

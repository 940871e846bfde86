"""Statements that define a function and call it: global, polymorphic or recursive."""

from __future__ import annotations

from dataclasses import replace

from termir.ir import (
    Apply,
    Clause,
    ConstructorPattern,
    DataType,
    Expr,
    Function,
    FuncType,
    GlobalVar,
    If,
    Instantiate,
    Match,
    Size,
    SizeExpr,
    SizeVar,
    TensorType,
    TupleType,
    Type,
    TypeVar,
    Var,
    VarBinding,
    const,
    sizes,
)
from termir.term import substitute

from .scope import Scope
from .terms import (
    LIST,
    body_of,
    call_each,
    construct,
    draw_tensor_type,
    draw_type,
    has_cells,
    instance,
    parameters,
    result_of,
    value_of,
    values_of,
)

_COUNTER = TensorType((), "int32")


def global_function(scope: Scope) -> None:
    """A function of tensors in scope, which may take them at any size; called up to twice."""
    dice, program = scope.dice, scope.program
    args = [scope.any_tensor() for _ in range(dice.between(1, 3))]
    symbols: dict[Size, Size] = {}
    types = []
    for arg in args:
        ty, shape = arg.ty, arg.ty.shape or ()
        for size in shape:
            if size not in symbols:
                general = type(size) is not int or (scope.has("symbolic") and dice.chance(0.4))
                symbols[size] = program.new_size(witness(scope, size)) if general else size
        types.append(ty.replace(shape=tuple(symbols[size] for size in shape)))
    params = parameters(scope, types)
    inner = scope.inner(*params, pure=scope.pure or not dice.chance(0.3), closed=True)
    bound = tuple(size for size in symbols.values() if isinstance(size, SizeVar))
    inner.palette = replace(inner.palette, sizes=[*inner.palette.sizes, *bound])
    inner.fill(dice.between(1, 4))
    body = inner.builder.finish(result_of(inner, dice.pick(types)))
    callee = program.define(program.name("f"), Function(params, body, pure=inner.pure, sizes=bound))
    for _ in range(dice.pick((1, 1, 2, 1, 2, 0))):
        scope.bind(Apply(callee, tuple(args)))
        args = list(values_of(scope, [arg.ty for arg in args]))


def witness(scope: Scope, size: Size) -> int:
    """What a size will be when the program runs."""
    if isinstance(size, SizeExpr):
        size = sizes.simplify(substitute(size, scope.program.witness))
    assert isinstance(size, int)
    return size


def polymorphic_function(scope: Scope) -> None:
    """A function of values of any types `A` and `B`, used at one or two choices of them."""
    dice = scope.dice
    a, b = TypeVar("A"), TypeVar("B")
    offered: list[Type] = [a, TupleType((b, a))]
    results: list[Type] = [a, b, TupleType((b, a))]
    if scope.has("closures"):
        offered += [FuncType((a,), b), FuncType((a,), a), FuncType((b, a), a)]
        results += [FuncType((a,), b), FuncType((), a)]
    if scope.has("data"):
        scope.program.types[LIST.name] = LIST
        results.append(DataType(LIST.name, (a,)))
    params = parameters(scope, [a, b, *dice.subset(offered, 0.4)])
    closed = not dice.chance(0.4)
    inner = scope.inner(*params, pure=True, closed=closed)
    call_each(inner, params)
    ret = dice.pick(results)
    function = Function(params, inner.builder.finish(value_of(inner, ret)), ret, type_params=(a, b))
    callee: Expr
    if closed:
        callee = scope.program.define(scope.program.name("poly"), function)
    else:
        callee = scope.builder.emit(function, scope.program.name("poly"))
    for _ in range(dice.pick((1, 2, 1, 2, 0))):
        chosen = Instantiate(callee, tuple(draw_type(scope, 1, pure=True) for _ in "ab"))
        assert isinstance(chosen.ty, FuncType)
        scope.bind(Apply(chosen, values_of(scope, chosen.ty.params or ())))


def counting_loop(scope: Scope) -> None:
    """`f(k, x) = if k <= 0 then ... else ... g(k - 1, ...)`, where `g` is `f` or calls it."""
    dice, program = scope.dice, scope.program
    state = draw_type(scope, 1)
    pure = scope.pure or not (has_cells(state) or dice.chance(0.4))
    ty = FuncType((_COUNTER, state), state, pure)
    closed = not state.is_open and not dice.chance(0.5)
    names = [program.name("loop") for _ in range(1 + (closed and dice.chance(0.3)))]
    callees = [GlobalVar(name, ty) if closed else Var(name, ty) for name in names]
    for callee, following in zip(callees, callees[::-1]):
        count, value = parameters(scope, (_COUNTER, state))
        inner = scope.inner(value, pure=ty.pure, closed=closed)
        done = inner.call("less_equal", count, const(0))
        step = inner.inner()
        step.fill(dice.below(3))
        args = (step.call("subtract", count, const(1)), result_of(step, state))
        result = step.bind(Apply(following, args))
        again = step.builder.finish(_after(step, result))
        body = inner.builder.finish(If(done, body_of(inner.inner(value), state), again))
        function = Function((count, value), body, state, ty.pure)
        if type(callee) is Var:
            scope.builder.add(VarBinding(callee, function))
        else:
            program.define(callee.name, function)
    turns: Expr = const(dice.below(4))
    if dice.chance(0.5):
        turns = scope.call("minimum", scope.tensor(_COUNTER), const(3))
    scope.bind(Apply(callees[0], (turns, value_of(scope, state))))


def _after(scope: Scope, result: Expr) -> Expr:
    """The result of a recursive call as it is, or with work left to do after it."""
    return result_of(scope, result.ty) if scope.dice.chance(0.4) else scope.use(result)


def list_traversal(scope: Scope) -> None:
    """A list, perhaps mapped, and then folded, by polymorphic functions that recurse on it."""
    scope.program.types[LIST.name] = LIST
    element = draw_type(scope, 1, pure=True)
    items = construct(scope, DataType(LIST.name, (element,)), 3)
    if scope.dice.chance(0.5):
        image = draw_type(scope, 1, pure=True)
        mapper = Instantiate(_library(scope, "map"), (element, image))
        items = scope.bind(Apply(mapper, (value_of(scope, FuncType((element,), image)), items)))
        element = image
    total = draw_tensor_type(scope)
    args = values_of(scope, (FuncType((total, element), total), total))
    folder = Instantiate(_library(scope, "fold"), (element, total))
    scope.bind(Apply(folder, (*args, scope.use(items))))


def _library(scope: Scope, name: str) -> GlobalVar:
    """`map(f, items)` or `fold(f, start, items)`, defined on first use."""
    if name in scope.program.functions:
        return GlobalVar(name, scope.program.functions[name].ty)
    a, b = TypeVar("A"), TypeVar("B")
    nil, cons = LIST.constructors
    source, image = DataType(LIST.name, (a,)), DataType(LIST.name, (b,))
    head, tail, items = Var("head", a), Var("tail", source), Var("items", source)
    f = Var("f", FuncType((a,) if name == "map" else (b, a), b))
    params = (f, items) if name == "map" else (f, Var("start", b), items)
    ret = image if name == "map" else b
    signature = FuncType(tuple(param.ty for param in params), ret, type_params=(a, b))
    recur = Instantiate(GlobalVar(name, signature), (a, b))
    if name == "map":
        empty, more = instance(nil, image)(), instance(cons, image)(f(head), recur(f, tail))
    else:
        empty, more = params[1], recur(f, f(params[1], head), tail)
    clauses = (
        Clause(ConstructorPattern(nil), empty),
        Clause(ConstructorPattern(cons, (head, tail)), more),
    )
    function = Function(params, Match(items, clauses), ret, type_params=(a, b))
    return scope.program.define(name, function)

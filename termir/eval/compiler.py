"""Compiles a function to basic blocks, with one case for each kind of expression.

`_compute` gives the register that holds an expression's value. `_deliver` sends the value of a
body or a branch to its destination. A shared term is computed in the scope that first needs it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import singledispatch
from operator import attrgetter
from typing import NamedTuple, NoReturn, TypeAlias

from termir.ir import (
    Apply,
    Binding,
    Call,
    Constant,
    Constructor,
    ConstructorPattern,
    DataTypeImm,
    Expr,
    Function,
    If,
    Instantiate,
    Match,
    MatchCast,
    PrimValue,
    SeqExpr,
    ShapeExpr,
    SizeVar,
    StringImm,
    Tuple,
    TupleGetItem,
    TuplePattern,
    TupleType,
    Var,
)
from termir.term import Task, Term, collector_paused, trampoline

from .code import MACHINE, BasicBlock, Builder, Code, Register
from .kernels import check_kernel, operator_kernel, runtime_vars, size_kernel
from .values import Closure, Data, EvalError, Value


class Join(NamedTuple):
    """Where the branches of an expression leave its value, and where they go on."""

    target: Register
    block: BasicBlock


Destination: TypeAlias = Join | None
"""None is the caller: the value is returned."""


@collector_paused()
def compile_function(function: Function) -> Code:
    params = function.params
    code = Builder([*params, *runtime_vars(function)])
    if params:
        code.span = params[0].span
        _check(params, "the parameter", code.lookup(params), function.sizes, code)
    trampoline(_result(function.body, None, code))
    return code.finish(len(params))


def _check(
    typed: Sequence[Var], role: str, values: list[Register], sizes: Sequence[SizeVar], code: Builder
) -> None:
    """Check values against the types of some variables, and bind the sizes that those tell."""
    kernel, known = check_kernel(typed, role, sizes)
    found = code.compute(kernel, values + code.lookup(known))
    for index, size in enumerate(sizes):
        code.registers[size] = code.field(found, index)


# Values


def _values(terms: Iterable[Expr], code: Builder) -> Task[list[Register]]:
    found = []
    for term in terms:
        register = code.registers.get(term)
        if register is None:
            made = _compute(term, code)
            register = made if isinstance(made, int) else (yield made)
            if not term.effect:
                code.registers[term] = register
        found.append(register)
    return found


def _value(term: Expr, code: Builder) -> Task[Register]:
    return (yield from _values((term,), code))[0]


@singledispatch
def _compute(term: Expr, code: Builder) -> Task[Register] | Register:
    """Globals, constructors and extern functions stand for themselves until they are called."""
    return code.register(term)


@_compute.register
def _(term: Var, code: Builder) -> Register:
    return code.lookup([term])[0]


@_compute.register
def _(term: Constant, code: Builder) -> Register:
    return code.register(term.data)


@_compute.register
def _(term: StringImm | DataTypeImm, code: Builder) -> Register:
    return code.register(term.value)


@_compute.register
def _(term: ShapeExpr | PrimValue, code: Builder) -> Register:
    return code.compute(size_kernel(term), code.lookup(runtime_vars(term)))


@_compute.register
def _(term: Function, code: Builder) -> Register:
    return code.compute(lambda *captures: Closure(term, captures), code.lookup(runtime_vars(term)))


@_compute.register
def _(term: Instantiate, code: Builder) -> Task[Register]:
    return _value(term.function, code)


@_compute.register
def _(term: Tuple, code: Builder) -> Task[Register]:
    return code.compute(lambda *fields: fields, (yield from _values(term.fields, code)))


@_compute.register
def _(term: TupleGetItem, code: Builder) -> Task[Register]:
    return code.field((yield from _value(term.value, code)), term.index)


@_compute.register
def _(term: Call, code: Builder) -> Task[Register]:
    sources = yield from _values(term.args, code)
    if term.op.invokes and isinstance(packed := term.args[1].ty, TupleType):
        args = [code.field(sources[1], index) for index in range(len(packed.fields))]
        return code.invoke([sources[0], *args])
    kernel, sizes = operator_kernel(term)
    return code.compute(
        kernel, sources if sizes is None else [MACHINE, *sources, *code.lookup(sizes)]
    )


@_compute.register
def _(term: Apply, code: Builder) -> Task[Register]:
    if isinstance(callee := term.callee, Constructor):
        fields = yield from _values(term.args, code)
        return code.compute(lambda *values: Data(callee.name, values), fields)
    return code.invoke((yield from _values((callee, *term.args), code)))


@_compute.register
def _(term: If | Match | SeqExpr, code: Builder) -> Task[Register]:
    join = Join(code.register(), BasicBlock())
    yield _result(term, join, code)
    code.block = join.block
    return join.target


# Bodies and branches


def _result(term: Expr, to: Destination, code: Builder) -> Task[None]:
    if isinstance(term, (If, Match, SeqExpr)):
        if term in code.emitted:  # shared between branches: more copies could be exponential
            term = Apply(Function((), term, pure=not term.effect))
        code.emitted.add(term)
    return _deliver(term, to, code)


@singledispatch
def _deliver(term: Expr, to: Destination, code: Builder) -> Task[None]:
    if to is None and isinstance(term, Apply) and term not in code.registers:
        code.invoke((yield from _values((term.callee, *term.args), code)), is_tail=True)
    elif to is None:
        code.leave((yield from _value(term, code)))
    else:
        code.compute(lambda value: value, [(yield from _value(term, code))], to.target)
        code.jump(to.block)


@_deliver.register
def _(term: If, to: Destination, code: Builder) -> Task[None]:
    then, otherwise = BasicBlock(), BasicBlock()
    code.branch((yield from _value(term.cond, code)), lambda holds: then if holds else otherwise)
    for code.block, body in ((then, term.then), (otherwise, term.otherwise)):
        with code.scope():
            yield _result(body, to, code)


@_deliver.register
def _(term: Match, to: Destination, code: Builder) -> Task[None]:
    subject = yield from _value(term.value, code)
    tries = [BasicBlock() for _ in range(len(term.clauses) + 1)]
    # An `apply` may have thousands of clauses: start at the first that has the constructor.
    starts: dict[str, BasicBlock] = {}
    for clause, start in zip(term.clauses, tries):
        if not isinstance(clause.pattern, ConstructorPattern):
            break
        starts.setdefault(clause.pattern.constructor.name, start)
    first = tries[0]
    code.branch(subject, lambda data: starts.get(data.constructor, first) if starts else first)
    for clause, code.block, failure in zip(term.clauses, tries, tries[1:]):
        with code.scope():
            yield _match(clause.pattern, subject, failure, code)
            yield _result(clause.body, to, code)
    code.block = tries[-1]
    code.leave(code.compute(_no_clause, [subject]))


def _no_clause(value: Value) -> NoReturn:
    raise EvalError(
        f"no clause matches {value.constructor if isinstance(value, Data) else 'the value'}"
    )


def _match(pattern: Term, source: Register, failure: BasicBlock, code: Builder) -> Task[None]:
    """Test a value against a pattern, and bind the pattern's variables."""
    if isinstance(pattern, Var):
        code.registers[pattern] = source
    if isinstance(pattern, ConstructorPattern):
        name, success = pattern.constructor.name, BasicBlock()
        code.branch(source, lambda data: success if data.constructor == name else failure)
        code.block = success
        source = code.compute(attrgetter("fields"), [source])
    if isinstance(pattern, (ConstructorPattern, TuplePattern)):
        for index, field in enumerate(pattern.fields):
            yield _match(field, code.field(source, index), failure, code)


@_deliver.register
def _(term: SeqExpr, to: Destination, code: Builder) -> Task[None]:
    bindings, body, span = list(term.bindings()), term.body, None
    last = bindings[-1] if bindings and bindings[-1].var is body else None
    if (
        last is not None
        and not isinstance(last, MatchCast)
        and not isinstance(last.value, Function)
    ):
        # `let t = f(x); t` is how a tail call with effects is written.
        body, span = bindings.pop().value, last.var.span
    with code.scope():
        for binding in bindings:
            yield from _bind(binding, code)
        code.span = span or code.span
        yield _result(body, to, code)


def _bind(binding: Binding, code: Builder) -> Task[None]:
    var, value = binding.var, binding.value
    code.span = var.span or code.span
    captures = runtime_vars(value) if isinstance(value, Function) else ()
    if is_recursive := var in captures:
        code.registers[var] = code.register()
    (code.registers[var],) = registers = yield from _values((value,), code)
    if is_recursive:
        position = captures.index(var)
        code.compute(lambda closure: closure.captures.__setitem__(position, closure), registers)
    if isinstance(binding, MatchCast):
        _check([var], "the cast to", registers, binding.sizes, code)

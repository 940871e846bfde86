"""Runs a function on PyTorch's tensors. Traced on fake ones, that leaves its graph.

Tuples and functions exist only while it runs: a graph holds their fields, and their bodies inline.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import singledispatch
from typing import NamedTuple, TypeAlias

import torch
from torch.fx import traceback
from torch.utils import _pytree as pytree

from termir import ops
from termir.ir import (
    Apply,
    Call,
    Constant,
    Expr,
    Function,
    GlobalVar,
    If,
    Instantiate,
    MatchCast,
    Module,
    PrimType,
    PrimValue,
    SeqExpr,
    ShapeExpr,
    ShapeType,
    Size,
    SizeOp,
    SizeVar,
    TensorType,
    Tuple,
    TupleGetItem,
    TupleType,
    Type,
    UnsupportedError,
    Var,
    sizes,
)
from termir.ops.aten import targets
from termir.ops.aten.runtime import first_line
from termir.ops.aten.tensors import ORDINARY, torch_dtype
from termir.ops.operands import need
from termir.term import Task, Term, TermirError, brief, find_all, postorder, reach, trampoline

from . import layers, pointwise, shapes  # noqa: F401 (they fill the tables)
from .common import LOWERINGS, ON_NUMBERS, TAKES_SCALAR, WRITERS, Tensor

Value: TypeAlias = "Tensor | int | float | Closure | tuple[Value, ...] | None"
Environment: TypeAlias = dict[Term, Value]
"""The value of each variable, size, weight and pure term that is at hand."""

_MAX_CALLS = 100_000
_MAX_SPELT = 64
"""A constant that an expansion makes is no input of the graph, so it is made number by number."""
_CARRIED = (ops.aten.node, ops.aten.effectful_node)
_MOVES = (ops.astype, ops.reshape, ops.permute_dims, ops.expand_dims, ops.squeeze, ops.copy)
"""What PyTorch can do with any of its dtypes."""
_ON_SIZES: dict[str, Callable[..., int]] = {
    **{name: sizes.FUNCTIONS[name] for name in ("add", "sub", "mul", "floordiv", "floormod")},
    **{name: sizes.FUNCTIONS[name] for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{"min": torch.sym_min, "max": torch.sym_max, "not": torch.sym_not},
    **{"and": operator.and_, "or": operator.or_, "if_then_else": torch.sym_ite},
}


class Closure(NamedTuple):
    function: Function
    environment: Environment


def reachable(module: Module, *roots: Term) -> list[Term]:
    """These terms, and the functions of the module that they come to call."""
    return reach(roots, lambda term: [module[used.name] for used in find_all(term, GlobalVar)])


def bind_sizes(wanted: Iterable[SizeVar], ty: Type, value: Value, env: Environment) -> None:
    missing, pairs = set(wanted), [(ty, value)]
    for ty, value in pairs if missing else ():
        if isinstance(ty, TupleType) and isinstance(value, tuple):
            pairs += zip(ty.fields, value)
        elif isinstance(ty, (TensorType, ShapeType)):
            stated = ty.values if isinstance(ty, ShapeType) else ty.shape
            actual = value.shape if isinstance(value, torch.Tensor) else value
            for size, found in zip(stated or (), actual if isinstance(actual, tuple) else ()):
                if isinstance(size, SizeVar) and size in missing:
                    missing.remove(size)
                    env[size] = found


def size_value(size: Size | float, env: Environment) -> Value:
    if not isinstance(size, Term):
        return size
    for part in postorder(size, enter=lambda s: s not in env and isinstance(s, SizeOp)):
        if isinstance(part, SizeOp) and part not in env:
            args = [env[arg] if isinstance(arg, Term) else arg for arg in part.args]
            if part.op == "value":
                env[part] = args[0]
            elif part.op in sizes.FUNCTIONS and all(isinstance(arg, int) for arg in args):
                env[part] = sizes.FUNCTIONS[part.op](*args)
            else:
                need(part.op in _ON_SIZES, f"PyTorch cannot compute the size {brief(part)}")
                env[part] = _ON_SIZES[part.op](*args)
    return env[size]


def _converted(value: Value, ty: Type) -> Value:
    if isinstance(ty, TupleType) and isinstance(value, (tuple, list)):
        return tuple(map(_converted, value, ty.fields))
    if isinstance(ty, TensorType) and isinstance(value, torch.Tensor):
        dtype = torch_dtype(ty.dtype)
        return value if value.dtype == dtype else value.to(dtype)
    return value


def _check_dtypes(call: Call) -> None:
    for ty in find_all(TupleType((call.ty, *[arg.ty for arg in call.args])), TensorType):
        torch_dtype(ty.dtype)
        need(ty.dtype in ORDINARY or call.op in _MOVES, f"PyTorch does not have it for {ty.dtype}")


class Interpreter:
    def __init__(self, module: Module) -> None:
        self.module = module
        self._running: set[Function] = set()
        self._calls = 0

    def apply(self, closure: Value, args: Sequence[Value]) -> Task[Value]:
        need(isinstance(closure, Closure), "a PyTorch graph cannot take a function as an input")
        assert isinstance(closure, Closure)
        function, env = closure.function, dict(closure.environment)
        self._calls += 1
        if function in self._running or self._calls > _MAX_CALLS:
            raise UnsupportedError(
                f"a PyTorch graph has no recursion, and at most {_MAX_CALLS:,} calls are inlined"
            )
        self._running.add(function)
        env.update(zip(function.params, args))
        types = TupleType(tuple([param.ty for param in function.params]))
        bind_sizes(function.sizes, types, tuple(args), env)
        result: Value = yield self.value(function.body, env)
        self._running.remove(function)
        return result

    def close(self, function: Function, env: Environment) -> Closure:
        """It keeps the variables and weights that it may need, and no others."""
        needed = [t for f in reachable(self.module, function) for t in postorder(f) if t in env]
        kept = (Var, SizeVar, Constant)
        return Closure(function, {term: env[term] for term in needed if isinstance(term, kept)})

    def value(self, expr: Expr, env: Environment) -> Task[Value]:
        if expr in env:
            return env[expr]
        result: Value = yield _evaluate(expr, self, env)
        if not expr.effect and not isinstance(expr, Constant):
            env[expr] = result
        return result

    def call(self, call: Call, env: Environment) -> Task[Value]:
        """By the operator's lowering, its writer or its expansion."""
        op, shape = call.op, call.ty.shape if isinstance(call.ty, TensorType) else None
        _check_dtypes(call)
        if shape and 0 in shape and None not in shape:  # PyTorch refuses many of these
            return torch.zeros(
                [size_value(n, env) for n in shape], dtype=torch_dtype(call.ty.dtype)
            )
        lowered = LOWERINGS[op](call) if op in LOWERINGS else None
        if lowered is None and op in WRITERS:
            operands: list[Value] = []
            for arg in call.args:
                is_scalar = len(operands) == 1 and (op in TAKES_SCALAR or op is ops.take)
                if is_scalar and isinstance(arg, Constant) and arg not in env and not arg.ty.ndim:
                    operands.append(arg.data.item() * 1)
                else:
                    operands.append((yield self.value(arg, env)))
            if (result := self._write(call, operands)) is not NotImplemented:
                return _converted(result, call.ty)
        lowered = op.expand(call) if lowered is None else lowered
        if lowered is None:
            raise UnsupportedError("PyTorch has no counterpart of it")
        expanded: Value = yield self.value(lowered, env)
        return expanded

    @staticmethod
    def _write(call: Call, operands: list[Value]) -> Value:
        takes_numbers = call.op.primitives and any(isinstance(x.ty, PrimType) for x in call.args)
        need(not takes_numbers, "PyTorch has it only for tensors")
        if call.op in ON_NUMBERS:
            operands = [
                x.to(torch.uint8) if isinstance(x, torch.Tensor) and x.dtype == torch.bool else x
                for x in operands
            ]
        return WRITERS[call.op](*operands, **call.attrs.mapping)

    def carry(self, call: Call, env: Environment) -> Task[Value]:
        operands = []
        for arg in call.args:
            operands.append((yield self.value(arg, env)))
        target = call.attrs["target"]
        if target in targets.LOOPS:
            operands = self._with_bodies(operands, as_lists=target != "higher_order.while_loop")
        else:
            operands = [list(x) if type(x) is tuple else x for x in operands]
        result = targets.apply(target, operands, call.attrs.without("target"))
        return () if result is None else _converted(result, call.ty)

    def _with_bodies(self, operands: list[Value], as_lists: bool) -> list[object]:
        """The operands of a loop. What its functions capture joins its last, further inputs."""
        closures = [x for x in operands if isinstance(x, Closure)]
        *leading, further = operands[len(closures) :]
        bodies, captured = self.lifted(closures)
        assert isinstance(further, tuple)
        inputs = [*leading, (*further, *captured)]
        return [*bodies, *[list(x) if as_lists and isinstance(x, tuple) else x for x in inputs]]

    def lifted(self, closures: list[Closure]) -> tuple[list[Callable[..., Value]], list[Value]]:
        """Python functions for subgraphs, and what those take after their own arguments."""
        leaves, tree = pytree.tree_flatten(closures)
        symbolic = {id(x): x for x in leaves if isinstance(x, (torch.Tensor, torch.SymInt))}

        def body(number: int) -> Callable[..., Value]:
            def run(*args: Value) -> Value:
                own = len(args) - len(symbolic)
                inner = dict(zip(symbolic, args[own:]))
                closure = pytree.tree_unflatten([inner.get(id(x), x) for x in leaves], tree)[number]
                result = trampoline(self.apply(closure, args[:own]))
                fields = pytree.tree_leaves(pytree.tree_map_only(Tensor, fresh, result))
                return tuple(fields) if isinstance(result, tuple) else fields[0]

            return run

        return list(map(body, range(len(closures)))), list(symbolic.values())


def fresh(x: Tensor) -> Tensor:
    """A contiguous tensor that shares its memory with no other."""
    return x.clone(memory_format=torch.contiguous_format)


def nested(ty: Type, leaf: Callable[[Type], Value]) -> Task[Value]:
    """A value of a type, with a tensor or a number for each leaf. A shape is a tuple of those."""
    if isinstance(ty, ShapeType) and ty.values is not None:
        return tuple([leaf(ShapeType((size,))) for size in ty.values])
    if isinstance(ty, (TensorType, PrimType)):
        return leaf(ty)
    if not isinstance(ty, TupleType):
        raise UnsupportedError(f"PyTorch has no values of type {brief(ty)}")
    fields = []
    for field in ty.fields:
        fields.append((yield nested(field, leaf)))
    return tuple(fields)


@singledispatch
def _evaluate(expr: Expr, run: Interpreter, env: Environment) -> Task[Value]:
    """The leaves are here. Each kind that has operands to evaluate has a function below."""
    yield from ()
    match expr:
        case Constant(data=data) if data.size <= _MAX_SPELT:
            dtype = torch_dtype(expr.ty.dtype)
            parts = [torch.scalar_tensor(item, dtype=dtype) for item in data.ravel().tolist()]
            whole = torch.stack(parts) if parts and data.ndim else torch.zeros(0, dtype=dtype)
            return whole.reshape(data.shape) if data.ndim else parts[0]
        case ShapeExpr(values):
            return tuple([size_value(size, env) for size in values])
        case PrimValue(value):
            return size_value(value, env)
        case Function():
            return run.close(expr, env)
        case Instantiate(function):
            instance: Value = yield run.value(function, env)
            return instance
        case GlobalVar(name) if isinstance(definition := run.module[name], Function):
            return run.close(definition, env)
    raise UnsupportedError(f"PyTorch has no counterpart of the {type(expr).__name__} {brief(expr)}")


@_evaluate.register
def _(expr: Call, run: Interpreter, env: Environment) -> Task[Value]:
    for arg in expr.args:  # now, so that an error in one is not put down to this call
        if not isinstance(arg, Constant):
            yield run.value(arg, env)
    name = expr.attrs["target"] if expr.op in _CARRIED else expr.op.name
    try:
        return (yield from (run.carry if expr.op in _CARRIED else run.call)(expr, env))
    except TermirError as error:
        raise UnsupportedError(f"{name}: {error.message}") from error
    except Exception as error:  # each operator has its own ways to refuse
        raise UnsupportedError(f"{name}: PyTorch refuses it: {first_line(error)}") from error


@_evaluate.register
def _(expr: SeqExpr, run: Interpreter, env: Environment) -> Task[Value]:
    for binding in expr.bindings():
        var = binding.var
        line = f'  File "{var.span.source}", line {var.span.line}, in forward\n' if var.span else ""
        traceback.set_stack_trace([line])
        try:
            env[var] = yield run.value(binding.value, env)
        except TermirError as error:
            raise error.at(var.span) from error.__cause__
        if isinstance(binding, MatchCast):
            bind_sizes(binding.sizes, var.ty, env[var], env)
    result: Value = yield run.value(expr.body, env)
    return result


@_evaluate.register
def _(expr: Tuple, run: Interpreter, env: Environment) -> Task[Value]:
    fields = []
    for field in expr.fields:
        fields.append((yield run.value(field, env)))
    return tuple(fields)


@_evaluate.register
def _(expr: TupleGetItem, run: Interpreter, env: Environment) -> Task[Value]:
    whole: tuple[Value, ...] = yield run.value(expr.value, env)
    return whole[expr.index]


@_evaluate.register
def _(expr: Apply, run: Interpreter, env: Environment) -> Task[Value]:
    parts = []
    for part in (expr.callee, *expr.args):
        parts.append((yield run.value(part, env)))
    return (yield from run.apply(parts[0], parts[1:]))


@_evaluate.register
def _(expr: If, run: Interpreter, env: Environment) -> Task[Value]:
    test = yield run.value(expr.cond, env)
    branches = [Function((), branch, pure=False) for branch in (expr.then, expr.otherwise)]
    closures = [run.close(branch, env) for branch in branches]
    if isinstance(test, (int, float)):
        return (yield from run.apply(closures[not test], ()))
    trampoline(nested(expr.ty, lambda ty: None))  # refuse it before the branches are traced
    bodies, captured = run.lifted(closures)
    test = test.reshape(()).bool() if isinstance(test, torch.Tensor) else test
    flat = [lambda *args, body=body: tuple(pytree.tree_leaves(body(*args))) for body in bodies]
    try:
        results = iter(torch.ops.higher_order.cond(test, *flat, tuple(captured)))
    except (RuntimeError, AssertionError) as error:
        raise UnsupportedError(f"if: PyTorch refuses it: {first_line(error)}") from error
    return (yield from nested(expr.ty, lambda ty: next(results)))

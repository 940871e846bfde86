"""Where tensors flow in a module in normal form, and the module with their types changed.

A slot is one tensor in the type of a variable or of a function's result: the whole type, a field
of a tuple, or a parameter or result of a function. Passes that place tensors put slots that must
agree in one class, give each class a place, and retype all the slots at once.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, islice
from typing import NamedTuple

from termir import Strategy, sequence
from termir.ir import (
    Apply,
    Binding,
    Call,
    Expr,
    Function,
    FuncType,
    GlobalVar,
    If,
    Instantiate,
    Match,
    Module,
    Op,
    SeqExpr,
    TensorType,
    Tuple,
    TupleGetItem,
    TupleType,
    Type,
    UnsupportedError,
    Var,
)
from termir.passes import Translation, map_functions, rebuilt
from termir.rewrite import staged
from termir.term import Task, Term, postorder, trampoline

from .stored import in_normal_form

MAX_PARTS = 100_000
"""Tuples of tuples can double with each binding, so a larger type is refused."""


class Slot(NamedTuple):
    owner: Var | Function | object
    """For a tensor that has no name, it is a new object."""
    position: int
    ty: TensorType

    def __str__(self) -> str:
        if isinstance(self.owner, Var):
            return self.owner.name
        return "the result" if isinstance(self.owner, Function) else "a constant"


class Step(NamedTuple):
    """A call of an operator; or, with no `call`, values that are passed on as they are."""

    var: Var | None
    call: Call | None
    operands: list[Slot]
    results: list[Slot]

    def error(self, cause: str) -> UnsupportedError:
        what = "" if self.call is None else f"{self.call.op.name} "
        if self.var is None:
            return UnsupportedError(f"{what}where a function returns: {cause}")
        return UnsupportedError(f"{what}at {self.var.name}: {cause}", self.var.span)


def placing(
    operators: Collection[Op], is_placed: Callable[[TensorType], object], *passes: Strategy
) -> Strategy:
    """The passes on the normal form, if one of these operators or a type places anything."""
    strategy = in_normal_form(*passes)

    def plan(module: Module) -> Strategy:
        terms = postorder(*module.values())
        used = {term.op for term in terms if type(term) is Call}
        types = [term for term in terms if type(term) is TensorType]
        return (
            sequence()
            if used.isdisjoint(operators) and not any(map(is_placed, types))
            else strategy
        )

    return staged(plan, strategy).changing_meaning()


def _parts(ty: Type) -> tuple[Type, ...]:
    """The types whose slots a type has."""
    match ty:
        case TupleType(fields):
            return fields
        case FuncType(params, ret) if params is not None:
            return (*params, ret)
    return ()


@lru_cache(maxsize=1024)
def tensors_in(ty: Type) -> tuple[TensorType, ...]:
    """The tensors in the slots of a type, in order."""
    found, stack = [], [ty]
    for _ in range(MAX_PARTS):
        if isinstance(part := stack.pop(), TensorType):
            found.append(part)
        stack += _parts(part)[::-1]
        if not stack:
            return tuple(found)
    raise UnsupportedError(f"cannot place the tensors of a type of over {MAX_PARTS:,} parts")


@lru_cache(maxsize=1024)
def _offsets(ty: Type) -> tuple[int, ...]:
    return (0, *accumulate(len(tensors_in(part)) for part in _parts(ty)))


def _slots(owner: object, ty: Type, start: int = 0) -> list[Slot]:
    if isinstance(ty, TensorType):
        return [Slot(owner, start, ty)]
    return [Slot(owner, position, part) for position, part in enumerate(tensors_in(ty), start)]


def _held(module: Module, *atoms: Expr) -> list[Slot]:
    """The slots of some atoms or functions, or of the atoms that some bodies end in."""
    found: list[Slot] = []
    stack: list[Expr | list[Slot]] = list(atoms[::-1])
    while stack:
        match atom := stack.pop():
            case Var():
                found += _slots(atom, atom.ty)
            case list():
                found += atom
            case SeqExpr(_, result) | Instantiate(result):
                stack.append(result)
            case Tuple(fields):
                stack += fields[::-1]
            case GlobalVar(name) if isinstance(module.get(name), Function):
                stack.append(module[name])
            case Function():
                stack += [_slots(atom, atom.ret_ty), *atom.params[::-1]]
            case _:
                found += _slots(object(), atom.ty)
    return found


def _passed(module: Module, value: Expr, own: list[Slot]) -> list[tuple[list[Slot], list[Slot]]]:
    """The slots that a value other than an operator's passes on, and the slots that get them."""
    match value:
        case Apply(_, args):
            callee = iter(_held(module, value.callee))
            parts = [list(islice(callee, len(tensors_in(ty)))) for ty in _parts(value.callee.ty)]
            given = [_held(module, arg) for arg in args]
            return [*zip(given, parts), (parts[-1], own)] if parts else []
        case If(_, then, otherwise):
            return [(_held(module, arm), own) for arm in (then, otherwise)]
        case Match(_, clauses):
            return [(_held(module, clause.body), own) for clause in clauses]
        case TupleGetItem(Tuple(fields), index):
            return [(_held(module, fields[index]), own)]
        case TupleGetItem(whole, index):
            is_typed = isinstance(whole.ty, TupleType)
            return [(_slots(whole, value.ty, _offsets(whole.ty)[index]), own)] if is_typed else []
    return [(_held(module, value), own)]


def _moves(var: Var | None, pairs: Sequence[tuple[list[Slot], list[Slot]]]) -> list[Step]:
    """Where one side's type is polymorphic or unknown, the slots do not correspond."""
    return [Step(var, None, old, new) for old, new in pairs if len(old) == len(new)]


def steps(module: Module) -> Iterator[Step]:
    """What each binding does with tensors, in order, and what each function returns."""
    for term in postorder(*(function for _, function in module.functions())):
        if isinstance(term, Binding):
            var, value = term.var, term.value
            if isinstance(value, Call):
                yield Step(var, value, _held(module, *value.args), _slots(var, var.ty))
            else:
                yield from _moves(var, _passed(module, value, _slots(var, var.ty)))
        elif isinstance(term, Function):
            yield from _moves(None, [(_held(module, term.body), _slots(term, term.ret_ty))])


def with_tensors(ty: Type, tensors: Iterator[TensorType]) -> Type:
    """The type with these tensors in its slots."""

    def refill(ty: Type) -> Task[Type]:
        parts = []
        for part in _parts(ty):
            parts.append(next(tensors) if isinstance(part, TensorType) else (yield refill(part)))
        if isinstance(ty, FuncType) and parts:
            return ty.replace(params=tuple(parts[:-1]), ret=parts[-1])
        return TupleType(tuple(parts)) if parts else ty

    return next(tensors) if isinstance(ty, TensorType) else trampoline(refill(ty))


def retyped(
    module: Module, place: Callable[[Slot], TensorType], value_of: Callable[[Var, Expr], Expr]
) -> Module:
    """The module with a new type in each slot. `value_of` has the last word on each binding."""
    translate = Translation()

    def placed(owner: Term, ty: Type) -> Type:
        ty = with_tensors(ty, map(place, _slots(owner, ty)))
        return translate(ty) if ty.is_open else ty

    @translate.register(Var)
    def variable(var: Var) -> Var:
        ty = placed(var, var.ty)
        return var if ty is var.ty else type(var)(var.name, ty, var.span)

    @translate.register(Binding)
    def binding(old: Binding) -> Task[Binding]:
        var, value, *sizes = yield old.children()
        return old.rebuild((var, value_of(var, value), *sizes))

    @translate.register(Function)
    def function(old: Function) -> Task[Function]:
        new = yield from rebuilt(old)
        return new.replace(ret_ty=placed(old, old.ret_ty))

    return map_functions(module, lambda name, function: translate(function))

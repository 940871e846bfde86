"""Where tensors flow in a module in normal form, and the module with their types changed.

A slot is one tensor in the type of a variable or of a function's result: the whole type, a field
of a tuple, or a parameter or result of a function. Passes that place tensors put slots that must
agree in one class, give each class a place, and retype all the slots at once.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, chain, islice
from typing import NamedTuple, TypeAlias

from termir import Strategy, sequence
from termir.ir import (
    Apply,
    Binding,
    Block,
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
from termir.passes import Translation, holds, map_functions
from termir.rewrite import staged
from termir.term import Task, postorder, trampoline

from ..functional.common import arms, bindings_and_result
from .stored import in_normal_form

MAX_PARTS = 100_000
"""Tuples of tuples can double with each binding, so a larger type is refused."""


class Slot:
    """One tensor in the type of its owner. It is its identity."""

    __slots__ = ("owner", "ty")

    def __init__(self, owner: Expr, ty: TensorType) -> None:
        self.owner, self.ty = owner, ty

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


Passing: TypeAlias = tuple[list[Slot], list[Slot]]
"""Slots whose tensors are passed on, and the slots that get them."""


def placing(
    operators: Collection[Op], is_placed: Callable[[TensorType], object], *passes: Strategy
) -> Strategy:
    """The passes on the normal form, if one of these operators or a type places anything."""
    strategy = in_normal_form(*passes)

    def plan(module: Module) -> Strategy:
        has_work = holds(module, *operators) or any(
            is_placed(ty) for ty in postorder(*module.values()) if type(ty) is TensorType
        )
        return strategy if has_work else sequence()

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


class Slots(dict[Expr, list[Slot]]):
    """The slots of each variable, and of each function's result."""

    def __missing__(self, owner: Expr) -> list[Slot]:
        ty = owner.ret_ty if type(owner) is Function else owner.ty
        own = [Slot(owner, ty)] if type(ty) is TensorType else _new_slots(owner, ty)
        self[owner] = own
        return own


def _new_slots(owner: Expr, ty: Type) -> list[Slot]:
    return [Slot(owner, part) for part in tensors_in(ty)]


class Flow:
    """The slots of a module, and the steps that tie them together."""

    def __init__(self, module: Module) -> None:
        self.module, self.slots = module, Slots()
        self._unnamed: list[Slot] = []
        self.steps: list[Step] = []
        """What each binding does with tensors, in order, and what each function returns."""
        for _, function in module.functions():
            for term in _bindings_and_functions(function):
                if isinstance(term, Binding):
                    self._add(term.var, term.value)
                else:
                    self._moves(None, [(self._held(term.body), self.slots[term])])

    @property
    def every(self) -> list[Slot]:
        """The slots that the steps use. Each use of a constant or of a foreign name has its own."""
        return [*chain.from_iterable(self.slots.values()), *self._unnamed]

    def _add(self, var: Var, value: Expr) -> None:
        slots = self.slots
        if type(value) is not Call:
            return self._moves(var, self._passed(value, slots[var]))
        operands: list[Slot] = []
        for arg in value.args:
            operands += self._held(arg) if arg.interned else slots[arg]
        self.steps.append(Step(var, value, operands, slots[var]))

    def _moves(self, var: Var | None, pairs: Sequence[Passing]) -> None:
        """Where one side's type is polymorphic or unknown, the slots do not correspond."""
        self.steps += [Step(var, None, old, new) for old, new in pairs if len(old) == len(new)]

    def _held(self, *atoms: Expr) -> list[Slot]:
        """The slots of some atoms or functions, or of the atoms that some bodies end in."""
        found: list[Slot] = []
        stack: list[Expr | list[Slot]] = list(atoms[::-1])
        while stack:
            match atom := stack.pop():
                case Var():
                    found += self.slots[atom]
                case list():
                    found += atom
                case SeqExpr(_, result) | Instantiate(result):
                    stack.append(result)
                case Tuple(fields):
                    stack += fields[::-1]
                case GlobalVar(name) if isinstance(self.module.get(name), Function):
                    stack.append(self.module[name])
                case Function():
                    stack += [self.slots[atom], *atom.params[::-1]]
                case _:
                    found += (new := _new_slots(atom, atom.ty))
                    self._unnamed += new
        return found

    def _passed(self, value: Expr, own: list[Slot]) -> list[Passing]:
        """The slots that a value other than an operator's passes on, and those that get them."""
        match value:
            case Apply(_, args):
                callee, types = iter(self._held(value.callee)), _parts(value.callee.ty)
                parts = [list(islice(callee, len(tensors_in(ty)))) for ty in types]
                return [*zip(map(self._held, args), parts), (parts[-1], own)] if parts else []
            case If() | Match():
                return [(self._held(arm), own) for arm in arms(value)]
            case TupleGetItem(Tuple(fields), index):
                return [(self._held(fields[index]), own)]
            case TupleGetItem(whole, index):
                if not isinstance(whole.ty, TupleType):
                    return []
                start, end = _offsets(whole.ty)[index : index + 2]
                return [(self.slots[whole][start:end], own)]
        return [(self._held(value), own)]

    def retyped(
        self, place: Callable[[Slot], TensorType], value_of: Callable[[Var, Expr], Expr]
    ) -> Module:
        """The module with a new type in each slot. `value_of` has the last word on each binding."""
        translate = Translation()

        def placed(owner: Expr, ty: Type) -> Type:
            own = self.slots[owner]
            ty = place(own[0]) if type(ty) is TensorType else with_tensors(ty, map(place, own))
            return translate(ty) if ty.is_open else ty

        @translate.register(Var)
        def variable(var: Var) -> Var:
            ty = placed(var, var.ty)
            return var if ty is var.ty else var.replace(ty=ty)

        @translate.register(Block)
        def block(old: Block) -> Task[Block]:
            variables = yield [binding.var for binding in old.bindings]
            values = yield [binding.value for binding in old.bindings]
            new = [
                binding.replace(var=var, value=value_of(var, value))
                for binding, var, value in zip(old.bindings, variables, values)
            ]
            return old.rebuild(tuple(new))

        @translate.register(Function)
        def function(old: Function) -> Task[Function]:
            *params, body = yield (*old.params, old.body)
            attrs = yield old.attrs
            ret_ty = placed(old, old.ret_ty)
            return old.replace(params=tuple(params), body=body, ret_ty=ret_ty, attrs=attrs)

        has_calls = holds(self.module, GlobalVar)
        return map_functions(self.module, lambda _, f: translate(f), relink=has_calls)


def _bindings_and_functions(function: Function) -> list[Binding | Function]:
    """Each after those inside it. Straight-line code needs no walk."""
    if holds(function, If, Match, Function):
        return [term for term in postorder(function) if isinstance(term, Binding | Function)]
    return [*bindings_and_result(function.body)[0], function]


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

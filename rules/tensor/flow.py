"""Where tensors flow in a module in normal form, and the module with their types changed.

A slot is one tensor in the type of a variable or of a function's result. Passes that place tensors
put slots that must agree in one class, give classes a place, and retype all the slots at once.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

from termir.ir import (
    Apply,
    Binding,
    Call,
    Expr,
    Function,
    GlobalVar,
    If,
    Match,
    Module,
    SeqExpr,
    TensorType,
    Tuple,
    TupleGetItem,
    TupleType,
    Type,
    UnsupportedError,
    Var,
)
from termir.term import Task, find_all, postorder, trampoline


class Slot(NamedTuple):
    owner: Any
    """A variable or a function; or, for a tensor that has no name, any new object."""
    position: int
    ty: TensorType

    @property
    def key(self) -> Hashable:
        return self.owner, self.position

    def __str__(self) -> str:
        if isinstance(self.owner, Var):
            return self.owner.name
        return "the result" if type(self.owner) is Function else "a constant"


class Step(NamedTuple):
    """A call of an operator; or, with no `call`, values that are passed on as they are."""

    var: Var | None
    call: Call | None
    operands: list[Slot]
    results: list[Slot]

    def error(self, cause: str) -> UnsupportedError:
        where = "where a function returns" if self.var is None else f"at {self.var.name}"
        what = "" if self.call is None else f"{self.call.op.name} "
        return UnsupportedError(f"{what}{where}: {cause}", getattr(self.var, "span", None))


class Classes(dict[Hashable, Hashable]):
    """Disjoint sets. Each member points toward the one that stands for its set."""

    def find(self, item: Hashable) -> Hashable:
        path = []
        while item in self:
            path.append(item)
            item = self[item]
        self.update(dict.fromkeys(path, item))
        return item

    def join(self, a: Hashable, b: Hashable) -> None:
        if (a := self.find(a)) != (b := self.find(b)):
            self[b] = a


@lru_cache(maxsize=1024)
def _tensors(ty: Type) -> tuple[TensorType, ...]:
    found, stack = [], [ty]
    while stack:
        if type(part := stack.pop()) is TupleType:
            stack += part.fields[::-1]
        elif type(part) is TensorType:
            found.append(part)
    return tuple(found)


@lru_cache(maxsize=1024)
def _offsets(ty: Any) -> tuple[int, ...]:
    return (0, *accumulate(len(_tensors(field)) for field in ty.fields))


def slots(owner: Any, ty: Type, start: int = 0) -> list[Slot]:
    return [Slot(owner, i, part) for i, part in enumerate(_tensors(ty), start)]


def _held(*atoms: Any) -> list[Slot]:
    """The slots of some atoms, or of the atoms that some bodies end in."""
    found, stack = [], list(atoms[::-1])
    while stack:
        atom = stack.pop()
        if type(atom) is SeqExpr:
            stack.append(atom.body)
        elif type(atom) is Tuple:
            stack += atom.fields[::-1]
        else:
            found += slots(atom if isinstance(atom, Var) else object(), atom.ty)
    return found


def steps(module: Module) -> Iterator[Step]:
    """What each binding does with tensors, in order, and then what each function returns."""
    local: dict[Any, Function] = {}
    for _, whole in module.functions():
        bindings = find_all(whole, Binding)
        local |= {b.var: b.value for b in bindings if type(b.value) is Function}
        for binding in bindings:
            var, value = binding.var, binding.value
            own = slots(var, var.ty)
            if type(value) is Call:
                yield Step(var, value, _held(*value.args), own)
                continue
            callee = getattr(value, "callee", None)
            function = module.get(callee.name) if type(callee) is GlobalVar else local.get(callee)
            if type(value) is Apply and type(function) is Function:
                passed = [(_held(a), _held(p)) for a, p in zip(value.args, function.params)]
                passed.append((slots(function, function.ret_ty), own))
            else:
                passed = [(source, own) for source in _sources(value)]
            yield from (Step(var, None, *pair) for pair in passed if len(pair[0]) == len(pair[1]))
        for function in find_all(whole, Function):
            pair = _held(function.body), slots(function, function.ret_ty)
            yield from [Step(None, None, *pair)] * (len(pair[0]) == len(pair[1]))


def _sources(value: Any) -> list[list[Slot]]:
    """The slots whose tensors a value may be."""
    if type(value) is If:
        return [_held(arm) for arm in value.children()[1:]]
    if type(value) is Match:
        return [_held(clause.body) for clause in value.clauses]
    if type(value) is not TupleGetItem:
        return [] if type(value) is Apply else [_held(value)]
    whole, index = value.value, value.index
    if type(whole) is Tuple:
        return [_held(whole.fields[index])]
    return [slots(whole, value.ty, _offsets(whole.ty)[index])] if _tensors(value.ty) else []


def placed_type(owner: Any, ty: Type, place: Callable[[Slot], TensorType]) -> Type:
    """The type with each of its slots replaced."""
    new = iter(map(place, slots(owner, ty)))

    def visit(part: Type) -> Task[Type]:
        if type(part) is not TupleType:
            return next(new) if type(part) is TensorType else part
        fields = []
        for field in part.fields:
            fields.append((yield visit(field)))
        return TupleType(tuple(fields))

    return next(new) if type(ty) is TensorType else trampoline(visit(ty))


def retyped(
    function: Function, place: Callable[[Slot], TensorType], value_of: Callable[[Any], Expr]
) -> Function:
    """The function with new types. `value_of` gives the final value of each retyped binding."""
    done: dict[Any, Any] = {}
    for term in postorder(function):
        parts = tuple([done[part] for part in term.children()])
        done[term] = new = term if parts == term.children() else term.rebuild(parts)
        if isinstance(term, Var):
            ty = placed_type(term, new.ty, place)
            done[term] = new if ty is new.ty else new.replace(ty=ty)
        elif isinstance(term, Binding):
            done[term] = new.replace(value=value_of(new))
        elif type(term) is Function:
            done[term] = new.replace(ret_ty=placed_type(term, new.ret_ty, place))
    return done[function]  # type: ignore[no-any-return]

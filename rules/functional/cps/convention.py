"""The calling convention for one module: its answer type, and where direct style remains."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeGuard

from termir import Module, ops
from termir.analysis import entry_points
from termir.ir import (
    ANY,
    Apply,
    Call,
    Definition,
    ExternFunc,
    Function,
    FuncType,
    GlobalVar,
    Type,
    UnsupportedError,
    globals_used,
)
from termir.term import Term

from ..common import belongs_to_backend, terms_of
from ..function_values import (
    has_function_type,
    has_type_variables,
    is_name,
    uses_cell,
    without_types,
)


class Convention(NamedTuple):
    module: Module
    wrapped: dict[str, Function]
    """The functions that something calls in direct style."""
    first_order: bool
    """Whether no function value goes to or comes from code in direct style."""
    answer: Type
    """What every continuation returns."""
    pure: bool
    """A continuation has all the effects to come, so one impure function makes all so."""

    def continuation(self, result: Type) -> FuncType:
        return FuncType((result,), self.answer, self.pure)


def is_foreign(definition: Definition | None) -> bool:
    """Whether it stays in direct style."""
    return not isinstance(definition, Function) or belongs_to_backend(definition)


def is_foreign_name(name: Term, module: Module) -> bool:
    if isinstance(name, GlobalVar):
        return is_foreign(module[name.name])
    return isinstance(name, ExternFunc)


def is_direct_call(term: Term, module: Module) -> TypeGuard[Apply | Call]:
    """Whether it calls an operator or a foreign function. A cell takes either style."""
    if isinstance(term, Apply):
        return is_foreign_name(term.callee, module)
    return isinstance(term, Call) and not uses_cell(term)


def _refuse_generic_closures(calls: Sequence[Call], module: Module) -> None:
    """A function that enters a closure as a value of a type variable gets no wrapper there."""
    is_generic = any(c.op is ops.make_closure and has_type_variables(c) for c in calls)
    invoked = [c for c in calls if c.op in (ops.invoke_closure, ops.invoke_pure_closure)]
    crossing = [ty for call in invoked for ty in (call.ty, call.args[1].ty)]
    if is_generic and any(has_function_type(ty, module) for ty in crossing):
        raise UnsupportedError("functions pass through an untyped closure that may be polymorphic")


def convention_for(module: Module) -> Convention:
    terms = terms_of(module)
    direct = [term for term in terms if is_direct_call(term, module)]
    named = [without_types(arg) for call in direct if isinstance(call, Call) for arg in call.args]
    exposed = [
        *entry_points(module),
        *(name.name for name in named if isinstance(name, GlobalVar)),
        *(name for f in module.values() if is_foreign(f) for name in globals_used(f)),
    ]
    own = {name: function for name, function in module.functions() if not is_foreign(function)}
    wrapped = {name: own[name] for name in exposed if name in own}

    crossing = {part.ty for call in direct for part in (call, *call.args) if not is_name(part)}
    crossing |= {ty for f in wrapped.values() for ty in (*(f.ty.params or ()), f.ty.ret)}
    first_order = not any(has_function_type(ty, module) for ty in crossing)
    _refuse_generic_closures([call for call in direct if isinstance(call, Call)], module)
    results = list({function.ty.ret for function in wrapped.values()})
    has_one_answer = first_order and len(results) == 1 and not results[0].is_open
    functions = [term for term in terms if isinstance(term, Function)]
    pure = first_order and all(f.pure and "relax.force_pure" not in f.attrs for f in functions)
    return Convention(module, wrapped, first_order, results[0] if has_one_answer else ANY, pure)

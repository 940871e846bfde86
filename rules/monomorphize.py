"""`monomorphize`: each polymorphic function gets a copy for each type that it is used at.

def @id[A](%x: A) { %x }  @id[int32](1)   ==>   def @id_int32(%x: int32) { %x }  @id_int32(1)
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from termir import Module, RuleSet, Strategy, rule, sequence, wildcards
from termir.ir import (
    NO_ATTRS,
    Binding,
    Expr,
    Function,
    GlobalVar,
    Instantiate,
    Type,
    TypeVar,
    UnsupportedError,
    Var,
    let,
)
from termir.passes import DROP, Site
from termir.rewrite import Named
from termir.term import brief, find_all, free_vars, postorder, refresh, transform

from .beta import beta_literal, instantiated, name_alias
from .bindings import alias, project
from .captures import closed_over
from .dead_code import unused_definitions

b, f, types, use = wildcards("b f types use")


def has_type_variables(*types: Type) -> bool:
    return any(type(var) is TypeVar for ty in types if ty.is_open for var in free_vars(ty))


@rule(Instantiate(f.is_a(GlobalVar), types))
def specialize_global(f: GlobalVar, types: tuple[Type, ...], ctx: Site) -> Expr | None:
    function = ctx.lookup(f)
    if type(function) is not Function or has_type_variables(*types):
        return None
    copy = instantiated(function, types)
    closed, captured = closed_over(copy)
    spelling = "_".join(re.findall(r"\w+", " ".join(brief(ty, 40) for ty in types)))
    name = ctx.define(ctx.fresh_name(f"{f.name}_{spelling}"[:60], (f.name, types)), closed)
    if not captured:
        return name
    # The types mention sizes of the caller, which it must pass.
    return copy.replace(body=let((), name(*captured, *copy.params)), attrs=NO_ATTRS)


@rule(Named(Instantiate(f.is_a(Function), types), use))
def specialize_local(use: Instantiate, f: Function, types: tuple[Type, ...]) -> Expr | None:
    if has_type_variables(*types):
        return None
    copy, itself = instantiated(f, types), Var(getattr(use.function, "name", "f"), use.ty)
    tied = transform(refresh(copy), lambda part: part, {use: itself})  # `use` again is recursion
    return let([(itself, tied)], itself) if itself in free_vars(tied) else copy


@rule(b.is_a(Binding), backward=True)
def unused_polymorphic(b: Binding, ctx: Site) -> Any:
    is_polymorphic = getattr(b.var.ty, "type_params", ()) and not b.value.effect
    return DROP if is_polymorphic and not ctx.is_live(b.var) else None


def _flows(module: Module) -> Iterator[tuple[TypeVar, TypeVar, Instantiate, bool]]:
    """Each type parameter that is passed on to another, and whether inside a larger type."""
    terms = postorder(*module.values())
    values = {term.var: term.value for term in terms if isinstance(term, Binding)}
    for use in (term for term in terms if type(term) is Instantiate):
        callee: Any = use.function
        callee = module[callee.name] if type(callee) is GlobalVar else values.get(callee, callee)
        for param, ty in zip(getattr(callee, "type_params", ()), use.type_args):
            yield from ((var, param, use, var is not ty) for var in find_all(ty, TypeVar))


def refuse_polymorphic_recursion(module: Module) -> Module:
    """Copies never end if a type parameter comes back to itself inside a larger type."""
    flows = list(_flows(module))
    onward: dict[TypeVar, list[TypeVar]] = {}
    for source, target, *_ in flows:
        onward.setdefault(source, []).append(target)
    for source, target, use, grows in flows:
        reached, frontier = set(), {target} if grows else set()
        while frontier:
            reached |= frontier
            frontier = {var for at in frontier for var in onward.get(at, ())} - reached
        if source in reached:
            raise UnsupportedError(
                f"polymorphic recursion: {brief(use)} calls itself at ever larger types, "
                "so no finite number of copies will do"
            )
    return module


_PASS = sequence(
    RuleSet(unused_definitions()),
    refuse_polymorphic_recursion,
    RuleSet(
        alias,
        name_alias,
        project,
        specialize_global,
        specialize_local,
        beta_literal,
        unused_polymorphic,
        unused_definitions(),
    ),
)


def monomorphize() -> Strategy:
    """Copy each polymorphic function for the types that it is used at, and drop what is unused."""
    return _PASS

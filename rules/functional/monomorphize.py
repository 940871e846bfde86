"""`monomorphize`: each polymorphic function gets a copy for each type that it is used at.

def @id[A](%x: A) { %x }  @id[int32](1)   ==>   def @id_int32(%x: int32) { %x }  @id_int32(1)
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from termir import Module, RuleSet, Strategy, parse, rule, sequence, var, wildcards
from termir.analysis import reachable
from termir.ir import (
    NO_ATTRS,
    Apply,
    Binding,
    Expr,
    Function,
    FuncType,
    GlobalVar,
    Instantiate,
    Tuple,
    TupleGetItem,
    TupleType,
    Type,
    TypeVar,
    UnsupportedError,
    Var,
    VarBinding,
    let,
)
from termir.passes import DROP, Alias, Define, Site
from termir.rewrite import Named
from termir.term import brief, find_all, free_vars, postorder, refresh, transform

from ..cleanup.beta import applied, beta_literal, instantiated, recursive_names
from .captures import closed_over
from .function_values import has_type_variables, is_polymorphic

b, f, types, use, name, fields, index = wildcards("b f types use name fields index")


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
    is_unused = not b.value.effect and not any(map(ctx.is_live, (b.var, *b.sizes)))
    return DROP if is_unused and any(map(is_polymorphic, find_all(b.var.ty, FuncType))) else None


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


def _takes_polymorphic(ty: Any) -> bool:
    return type(ty) is FuncType and any(map(is_polymorphic, ty.params or ()))


def _is_template(ty: Type) -> bool:
    """Whether a function of this type is of use only through the copies that are made of it."""
    return is_polymorphic(ty) or _takes_polymorphic(ty)


def _lifted_example() -> list[Module]:
    text = """def @both(%f: fn [A](A) -> A, %x: int32) { (%f(%x), %f(True)) }
    def @main(%x: int32) { @both(&@id, %x) }"""
    return [parse(text)]


@rule(use.is_a(Apply), when=lambda use: _takes_polymorphic(use.callee.ty), examples=_lifted_example)
def polymorphic_argument(use: Apply, ctx: Site) -> Expr | None:
    """Only the callee's body tells at which types it uses a polymorphic argument."""
    if type(use.callee) is not GlobalVar or use.callee.name in ctx.module_fact(recursive_names):
        return None
    function = ctx.lookup(use.callee)
    if type(function) is not Function or function.body.effect > use.effect:
        return None
    if type(use.function) is Instantiate:
        function = instantiated(function, use.function.type_args)
    return applied(function, use.args, ctx)


def _needed(module: Module) -> set[str]:
    roots = [name for name in module if name == "main" or not _is_template(module[name].ty)]
    return set(reachable(module, *roots, *filter(module.is_public, module)))


@rule(Define(name, f), alone=False)
def unused_polymorphic_definition(name: str, f: Any, ctx: Site) -> Any:
    return DROP if _is_template(f.ty) and name not in ctx.module_fact(_needed) else None


def _examples() -> list[Expr]:
    """It is built from parts, since reading a text instantiates each function that is stored."""
    same = parse("def @same[A](%y: A) { %y }")["same"].replace(attrs=NO_ATTRS)
    x = var("x", (), "int32")
    first, pair = Var("first", same.ty), Var("pair", TupleType((same.ty, x.ty)))
    second, third = Var("second", same.ty), Var("third", same.ty)
    steps = [(first, same), (second, first), (pair, Tuple((second, x))), (third, pair[0])]
    return [let(steps, Apply(Instantiate(third, (x.ty,)), (x,)))]


@rule(VarBinding(b, f.is_a(Var)), examples=_examples)
def polymorphic_alias(f: Var) -> Alias | None:
    return Alias(f) if is_polymorphic(f.ty) else None


@rule(TupleGetItem(Tuple(fields), index), examples=_examples)
def polymorphic_field(fields: tuple[Expr, ...], index: int) -> Expr | None:
    return fields[index] if is_polymorphic(fields[index].ty) else None


_PASS = sequence(
    unused_polymorphic_definition,
    refuse_polymorphic_recursion,
    RuleSet(polymorphic_argument, drop_orphans=False),  # before copies hide what is recursive
    RuleSet(
        polymorphic_alias,
        polymorphic_field,
        specialize_global,
        specialize_local,
        beta_literal,
        unused_polymorphic,
        unused_polymorphic_definition,
    ),
)


def monomorphize() -> Strategy:
    """Copy each polymorphic function for the types that it is used at."""
    return _PASS

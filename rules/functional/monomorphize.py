"""`monomorphize`: each polymorphic function gets a copy for each type that it is used at.

def @id[A](%x: A) { %x }  @id[int32](1)   ==>   def @id_int32(%x: int32) { %x }  @id_int32(1)
"""

from __future__ import annotations

import re
from collections import defaultdict
from sys import maxsize

from pyrsistent import PMap, pmap

from termir import Module, RuleSet, Strategy, innermost, parse, rule, sequence, var, wildcards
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
from termir.passes import DROP, Alias, Define, Drop, Site, Translation, holds
from termir.rewrite import Named
from termir.term import (
    Task,
    Term,
    brief,
    find_all,
    free_vars,
    postorder,
    reach,
    refresh,
    trampoline,
)

from ..cleanup.beta import applied, beta_literal, instantiated, recursive_names
from .captures import closed_over
from .common import callee_name, if_module_holds, terms_of
from .function_values import has_type_variables, is_polymorphic, type_args

BUDGET, BUDGET_PER_NODE = 500_000, 50
"""The copies may double with each function, so they get this many nodes, and more for each of the
module's."""
COPY_COST = 100
"""What a copy counts for beside its nodes."""

b, f, types, use, name, fields, index = wildcards("b f types use name fields index")


def _size(module: Module) -> int:
    return len(terms_of(module))


def _pay_for_copy(function: Function, use: Expr, ctx: Site) -> None:
    cost = COPY_COST + len(postorder(function))
    if not ctx.spend("copies", cost, BUDGET):  # few modules need to be measured
        limit = BUDGET + BUDGET_PER_NODE * ctx.module_fact(_size)
        if not ctx.spend("copies", cost, limit):
            raise UnsupportedError(
                f"monomorphize explodes: its copies of polymorphic functions pass the limit of "
                f"{limit:,} nodes at {brief(use, 60)}, as when each is used at two new types"
            )


@rule(Named(Instantiate(f.is_a(GlobalVar), types), use))
def specialize_global(use: Expr, f: GlobalVar, types: tuple[Type, ...], ctx: Site) -> Expr | None:
    """@f[T]  ==>  @f_T"""
    function = ctx.lookup(f)
    if not isinstance(function, Function) or has_type_variables(*types):
        return None
    spelling = "_".join(re.findall(r"\w+", " ".join(brief(ty, 40) for ty in types)))
    name = ctx.fresh_name(f"{f.name}_{spelling}"[:60], (f.name, types))
    if ctx.lookup(name) is None:
        _pay_for_copy(function, use, ctx)
    copy = instantiated(function, types)
    closed, captured = closed_over(copy)
    callee = ctx.define(name, closed)
    if not captured:
        return callee
    # The types mention sizes of the caller, which it must pass.
    return copy.replace(body=let((), callee(*captured, *copy.params)), attrs=NO_ATTRS)


@rule(Named(Instantiate(f.is_a(Function), types), use))
def specialize_local(
    use: Instantiate, f: Function, types: tuple[Type, ...], ctx: Site
) -> Expr | None:
    """(fn [A] (x) { e })[T]  ==>  fn (x) { e[T/A] }"""
    if has_type_variables(*types):
        return None
    if not isinstance(use.function, Var) or use.function not in free_vars(f):
        _pay_for_copy(f, use, ctx)
        return instantiated(f, types)
    return trampoline(_recursive_copy(f, use, pmap(), ctx))


def _recursive_copy(
    f: Function, use: Instantiate, around: PMap[Term, Var], ctx: Site
) -> Task[Expr]:
    """Inside it, `f` at these types is the copy itself, and at others a copy around or within."""
    _pay_for_copy(f, use, ctx)
    copy, itself = (
        refresh(instantiated(f, use.type_args)),
        Var(getattr(use.function, "name", "f"), use.ty),
    )
    around = around.set(use, itself)
    copies: dict[Term, Expr] = dict(around)
    for other in find_all(copy, Instantiate):
        is_new = other.function is use.function and other not in around
        if is_new and not has_type_variables(*other.type_args):
            copies[other] = yield _recursive_copy(f, other, around, ctx)
    return let([(itself, Translation(copies)(copy))], itself)


@rule(b.is_a(Binding), backward=True)
def unused_polymorphic(b: Binding, ctx: Site) -> Drop | None:
    is_unused = not b.value.effect and not any(map(ctx.is_live, (b.var, *b.sizes)))
    return DROP if is_unused and any(map(is_polymorphic, find_all(b.var.ty, FuncType))) else None


def refuse_polymorphic_recursion(module: Module) -> Module:
    """Copies never end if a type parameter comes back to itself inside a larger type."""
    # Two functions may share a type parameter, so each is given its own.
    apart = {name: refresh(f) for name, f in module.definitions if holds(f, TypeVar)}
    terms = postorder(*apart.values())
    values: dict[Expr, Expr] = {t.var: t.value for t in terms if isinstance(t, Binding)}
    passed_to: dict[TypeVar, list[TypeVar]] = defaultdict(list)
    growing: list[tuple[TypeVar, TypeVar, Instantiate]] = []
    for use in (term for term in terms if isinstance(term, Instantiate)):
        name = use.function
        callee = apart.get(name.name) if isinstance(name, GlobalVar) else values.get(name, name)
        for param, ty in zip(
            callee.type_params if isinstance(callee, Function) else (), use.type_args
        ):
            for source in find_all(ty, TypeVar):
                passed_to[source].append(param)
                if source is not ty:
                    growing.append((source, param, use))
    for source, param, use in growing:
        if source in reach([param], passed_to.__getitem__):
            raise UnsupportedError(
                f"polymorphic recursion: {brief(use)} calls itself at ever larger types, "
                "so no finite number of copies will do"
            )
    return module


def _takes_polymorphic(ty: Type) -> bool:
    return isinstance(ty, FuncType) and any(map(is_polymorphic, ty.params or ()))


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
    name = callee_name(use)
    function = ctx.lookup(name) if name and name not in ctx.module_fact(recursive_names) else None
    if not isinstance(function, Function) or function.body.effect > use.effect:
        return None
    _pay_for_copy(function, use, ctx)
    return applied(instantiated(function, type_args(use.function)), use.args, ctx)


def _shared_literal() -> list[Module]:
    text = """def @main(%x: int32) {
      %0 = fn (%f: fn [A](A) -> A) { (%f(%x), %f(True)) };
      (%0(&@id), %0(&fn [B](%y: B) { @id(%y) }))
    }"""
    return [parse(text)]


@rule(Named(Apply(f.is_a(Function), fields), use), examples=_shared_literal)
def polymorphic_parameter(use: Apply, f: Function, ctx: Site) -> Expr | None:
    """The same for a literal, even one that `beta_literal` would not copy."""
    if use.function is not f or not _takes_polymorphic(f.ty):
        return None
    _pay_for_copy(f, use, ctx)
    return applied(f, use.args, ctx)


def _needed(module: Module) -> set[str]:
    roots = [name for name in module if name == "main" or not _is_template(module[name].ty)]
    return set(reachable(module, *roots, *filter(module.is_public, module)))


@rule(Define(name, f), alone=False)
def unused_polymorphic_definition(name: str, f: Expr, ctx: Site) -> Drop | None:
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


_SPECIALIZE = RuleSet(
    polymorphic_alias,
    polymorphic_field,
    specialize_global,
    specialize_local,
    polymorphic_parameter,
    unused_polymorphic,
    unused_polymorphic_definition,
    max_firings=maxsize,  # the budget for copies bounds them
)

_PASS = sequence(
    if_module_holds(
        [TypeVar],
        unused_polymorphic_definition,
        refuse_polymorphic_recursion,
        # First, before copies hide what is recursive.
        innermost(RuleSet(polymorphic_argument, max_firings=maxsize), keep_orphans=True),
        _SPECIALIZE,
    ),
    # Apart from the copying, so that equal copies are still one literal, which is not inlined.
    if_module_holds([Function], beta_literal),
    if_module_holds([TypeVar], _SPECIALIZE),  # a literal may have returned a polymorphic function
)


def monomorphize() -> Strategy:
    """Copy each polymorphic function for the types that it is used at."""
    return _PASS

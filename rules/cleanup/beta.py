"""Beta reduction, wherever it repeats no work and copies little code.

    let %f = fn (%x) { g(%x) }; %f(%a)   ==>   let %x = %a; g(%x)

A function with attributes is a unit that some backend wants, and stays.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from math import inf

from termir import Module, RuleSet, parse, rule, wildcards
from termir.analysis import recursive_groups
from termir.ir import (
    Apply,
    Call,
    Constant,
    Constructor,
    Expr,
    Function,
    GlobalVar,
    If,
    Instantiate,
    Match,
    Tuple,
    Type,
    Var,
    VarBinding,
    bind_sizes,
    is_subtype,
    let,
)
from termir.passes import Alias, Site, is_flat, operands
from termir.rewrite import Named
from termir.term import Term, free_vars, postorder, refresh, substitute

from .bindings import holds_function

SMALL = 32
"""A function of fewer nodes than this, which calls no other, is inlined at every call."""

v, f, e, args, types, call = wildcards("v f e args types call")


def applied(function: Function, args: Sequence[Expr], ctx: Site) -> Expr | None:
    """The body with the parameters bound to `args`; None if that would lose a size or purity."""
    if function.pure and function.body.effect:
        return None
    has_literal = Function in map(type, args)
    if has_literal or any(map(ctx.is_bound, function.params)):  # an argument might mention one
        function = refresh(function)
    if function.sizes:
        known = bind_sizes(function.sizes, [(p.ty, a.ty) for p, a in zip(function.params, args)])
        if None in known.values():
            return None
        function = substitute(function.replace(sizes=()), known)
    pairs = list(zip(function.params, args))
    moved = [_goes_to_call(param, arg, function) for param, arg in pairs]
    body = substitute(function.body, dict(compress(pairs, moved)))
    return let([pair for pair, is_moved in zip(pairs, moved) if not is_moved], body)


def _goes_to_call(param: Var, arg: Expr, function: Function) -> bool:
    """A literal that is only called, once, needs no name. A continuation is mostly such."""
    if not isinstance(arg, Function) or not is_subtype(arg.ty, param.ty):
        return False
    parts = tree_of(function.body, 8 * SMALL) or []
    calls = [part for part in parts if isinstance(part, Apply) and part.function is param]
    return len(calls) == 1 == parts.count(param)


def tree_of(root: Term, limit: int) -> list[Term] | None:
    """The nodes of a term written out in full, without types; None if there are more than this."""
    parts = [root]
    for part in parts:
        if len(parts) > limit:
            return None
        if part.interned:
            parts += [child for child in part.children() if not isinstance(child, Type)]
    return parts


def instantiated(function: Function, types: Sequence[Type]) -> Function:
    """A polymorphic function at these types."""
    return substitute(function.replace(type_params=()), dict(zip(function.type_params, types)))


def recursive_names(module: Module) -> set[str]:
    """The globals that reach themselves, so that unfolding them might never end."""
    return {name for group in recursive_groups(module) for name in group}


def is_small(function: Function) -> bool:
    budget = SMALL
    stack: list[Term] = [function.body]
    while stack and (budget := budget - 1):
        match stack.pop():
            case Apply(callee=callee) if not isinstance(callee, Constructor):
                return False
            case Call(args=operands):
                stack += operands
            case part if part.interned and not isinstance(part, Constant):
                stack += part.children()
    return not stack


def regions(root: Term) -> dict[Term, Term]:
    """For each term, the nearest one at or above it that several branches or functions share.

    Such a node is one use of its parts, but code in each of those scopes.
    """
    places: dict[Term, tuple[Term, object]] = {root: (root, None)}  # the region and the scope
    for term in reversed(postorder(root)):
        region, scope = places[term]
        first_arm = len(operands(term)) if isinstance(term, (If, Match, Function)) else inf
        for index, child in enumerate(term.children()):
            place = region, ((term, index) if index >= first_arm else scope)
            if places.setdefault(child, place) != place:
                places[child] = child, None
    return {term: region for term, (region, _) in places.items()}


def shared_literals(root: Term) -> set[Term]:
    """The function literals that stand in several places, or in a node that is code in several.

    That is a node that several scopes share, or one with an effect that several bindings have.
    """
    region = regions(root)
    uses = Counter(child for term in region for child in term.children())
    shared = [term for term in uses if uses[term] > 1]
    starts = [t for t in shared if region[t] is t or (isinstance(t, Expr) and t.effect)]
    repeated = postorder(*starts, enter=lambda term: not isinstance(term, Function))
    return {term for term in (*shared, *repeated) if isinstance(term, Function)}


def can_move(literal: Function, ctx: Site) -> bool:
    """Whether putting the body in place of a call makes no copy of it.

    If the sweep has already met the literal, the next one will know whether that was elsewhere.
    """
    if literal.attrs.entries:
        return False
    return literal not in ctx.fact(shared_literals) and not any(map(ctx.is_bound, literal.params))


@rule(Named(Apply(f.is_a(Function), args), call))
def beta_literal(call: Apply, f: Function, args: tuple[Expr, ...], ctx: Site) -> Expr | None:
    return applied(f, args, ctx) if call.function is f and can_move(f, ctx) else None


@rule(Apply(f.is_a(Function), args))
def beta_small(f: Function, args: tuple[Expr, ...], ctx: Site) -> Expr | None:
    return applied(f, args, ctx) if is_small(f) and not f.attrs.entries else None


@rule(Named(Instantiate(f.is_a(Function), types), e))
def instantiate(e: Instantiate, f: Function, types: tuple[Type, ...], ctx: Site) -> Expr | None:
    is_alone = e.function is f and f not in ctx.fact(shared_literals)
    return instantiated(f, types) if is_alone or is_small(f) else None


def called_in_one_scope(root: Term) -> set[Expr]:
    """The variables that are called, unless by a node that several branches or functions share."""
    region = regions(root)
    bound: dict[Expr, Term] = {b.var: region[b] for b in region if isinstance(b, VarBinding)}
    calls = [term for term in region if isinstance(term, Apply)]
    apart = {call.callee for call in calls if bound.get(call.callee) is not region[call]}
    return {call.callee for call in calls} - apart


@rule(Named(VarBinding(v, f.is_a(Function)), e))
def single_call(e: VarBinding, v: Var, f: Function, ctx: Site) -> Alias | None:
    """A function that is only called, once, moves to its call."""
    if e.value is not f or v in free_vars(f) or ctx.uses(v) != 1:
        return None
    return Alias(f) if can_move(f, ctx) and v in ctx.fact(called_in_one_scope) else None


@rule(VarBinding(v, f.is_a(GlobalVar, Constructor)))
def name_alias(f: Expr) -> Alias:
    return Alias(f)


def _stored_function() -> list[Module]:
    return [parse("def @main(%x: int32) { let %t = (fn (%y: int32) { %y * %x }, 2); %t.0(%t.1) }")]


@rule(Named(VarBinding(v, f.is_a(Tuple, Apply)), e), examples=_stored_function)
def name_stored_function(e: VarBinding, ctx: Site) -> Expr | None:
    """A function inside a tuple or data value gets a name, so that it can be taken out."""
    if is_flat(e.value) or not holds_function(e.value):
        return None
    return ctx.flatten(e.value)


BETA = RuleSet(beta_literal, beta_small, instantiate, single_call, name_alias, name_stored_function)

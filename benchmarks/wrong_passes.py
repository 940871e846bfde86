"""Small passes with one slip each, beside the same passes without it.

They are plain functions, as a user's might be, so that the engine's own checks do not stop them.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from termir.eval import EvalError, compute
from termir.ir import (
    Apply,
    Binding,
    Call,
    Constant,
    DataflowVar,
    Effect,
    Function,
    If,
    Match,
    MatchCast,
    SeqExpr,
    Tuple,
    TupleGetItem,
    Var,
    VarBinding,
    const,
    seq,
)
from termir.rewrite import as_strategy
from termir.term import find_all, free_vars, refresh, substitute, transform

from .wrong_rules import Pair

PASSES: list[Pair] = []


def sabotaged(fault):
    """Decorate `change(term, function, slip)`, which is applied to every node of every function."""

    def add(change):
        def apply(module, slip):
            functions = module.functions()
            return module.updated(
                {n: transform(f, partial(change, function=f, slip=slip)) for n, f in functions}
            )

        wrong, right = (as_strategy(partial(apply, slip=slip)) for slip in (True, False))
        name = change.__name__
        PASSES.append(Pair(fault, wrong.described(name), right.described(f"{name}_corrected")))

    return add


def each_block(term, edit):
    if type(term) is not SeqExpr:
        return term
    return seq([type(b)(tuple(edit(list(b.bindings)))) for b in term.blocks], term.body)


def merged(term, key):
    """Each binding with the same key as an earlier one becomes an alias of it."""

    def edit(bindings):
        seen = {}
        for b in bindings:
            found = (
                key(b.value) if type(b) is VarBinding and type(b.value) in (Call, Apply) else None
            )
            first = b.var if found is None else seen.setdefault(found, b.var)
            yield b if first is b.var else VarBinding(b.var, first)

    return each_block(term, edit)


def unused_dropped(term, may_go):
    if type(term) is not SeqExpr:
        return term
    parts = [term.body, *(b.value for b in term.bindings())]
    used = {var for part in parts for var in free_vars(part)}
    used |= {var for b in term.bindings() for var in free_vars(b.var.ty) if var not in b.sizes}
    return each_block(term, lambda all: [b for b in all if b.var in used or not may_go(b, used)])


def definitions(function):
    return {b.var: b.value for b in find_all(function, VarBinding)}


@sabotaged("merged effects")
def merge_cells(term, function, slip):
    return merged(term, lambda v: v if v.effect <= (Effect.FRESH if slip else 0) else None)


@sabotaged("merged effects")
def merge_calls_with_effects(term, function, slip):
    return merged(term, lambda v: v if not v.effect or (slip and type(v) is Apply) else None)


@sabotaged("attribute")
def merge_ignoring_operand_order(term, function, slip):
    def key(value):
        if type(value) is Call and not value.effect:
            unordered = value.op.commutative or slip
            return value.op, value.attrs, value.ty, (frozenset if unordered else tuple)(value.args)

    return merged(term, key)


@sabotaged("dropped effect")
def drop_unused_effects(term, function, slip):
    return unused_dropped(term, lambda b, _: not b.sizes and (slip or not b.value.effect))


@sabotaged("dropped effect")
def drop_unused_branches(term, function, slip):
    return unused_dropped(term, lambda b, _: type(b.value) is If and (slip or not b.value.effect))


@sabotaged("match_cast")
def drop_cast_whose_sizes_live(term, function, slip):
    return unused_dropped(term, lambda b, used: type(b) is MatchCast and (slip or not b.sizes))


@sabotaged("effect order")
def swap_independent_bindings(term, function, slip):
    def edit(bindings):
        for at in range(0, len(bindings) - 1, 2):
            a, b = bindings[at : at + 2]
            independent = a.var not in free_vars(b.value) and not a.sizes
            if independent and (slip or not (a.value.effect and b.value.effect)):
                bindings[at : at + 2] = b, a
        return bindings

    return each_block(term, edit)


@sabotaged("effect order")
def read_the_initial_value(term, function, slip):
    def edit(bindings):
        fresh = {}
        for b in bindings:
            name = b.value.op.name if type(b.value) is Call else None
            if name == "ref_read" and b.value.args[0] in fresh:
                b = b.replace(value=fresh[b.value.args[0]])
            if b.value.effect is Effect.EFFECTFUL and not slip:
                fresh.clear()
            if name == "ref" and type(b.value.args[0]) in (Var, Constant):
                fresh[b.var] = b.value.args[0]
            yield b

    return each_block(term, edit)


@sabotaged("capture")
def substitute_by_name(term, function, slip):
    if type(term) is not Function or term is function:
        return term
    outer = [var for var in free_vars(term) if type(var) is Var]
    clashes = {v: p for v in outer for p in term.params if (v.name, v.ty) == (p.name, p.ty)}
    return term.replace(body=substitute(term.body, clashes)) if slip else refresh(term)


@sabotaged("capture")
def float_lambdas_to_the_top(term, function, slip):
    def edit(bindings):
        def floats(b):
            return type(b.value) is Function and (slip or not free_vars(b.value))

        return sorted(bindings, key=lambda b: not floats(b))

    return each_block(term, edit)


@sabotaged("scope")
def hide_dataflow_outputs(term, function, slip):
    if type(term) is not Function:
        return term
    old, new = (Var, DataflowVar) if slip else (DataflowVar, Var)
    outputs = [b.var for b in find_all(term, Binding) if type(b.var) is old]
    chosen = [v for v in outputs if not v.ty.is_open and (v.name.startswith("out") or not slip)]
    return transform(term, lambda part: part, {v: new(v.name, v.ty) for v in chosen})


@sabotaged("structure")
def pass_arguments_backwards(term, function, slip):
    swappable = type(term) is Apply and len(term.args) == 2 and term.args[0].ty is term.args[1].ty
    return term.replace(args=term.args[::-1]) if swappable and slip else term


@sabotaged("structure")
def take_the_constant_branch(term, function, slip):
    if type(term) is not If or type(term.cond) is not Constant:
        return term
    branch = term.then if term.cond.data or slip else term.otherwise
    return term.replace(then=branch, otherwise=refresh(branch))


@sabotaged("structure")
def reorder_clauses(term, function, slip):
    if type(term) is not Match:
        return term
    heads = [getattr(clause.pattern, "constructor", None) for clause in term.clauses]
    disjoint = None not in heads and len(set(heads)) == len(heads)
    return term.replace(clauses=term.clauses[::-1]) if slip or disjoint else term


@sabotaged("structure")
def project_from_the_end(term, function, slip):
    source = definitions(function).get(term.value) if type(term) is TupleGetItem else None
    if type(source) is not Tuple:
        return term
    field = source.fields[-1 - term.index if slip else term.index]
    return field if type(field) in (Var, Constant) and field.ty is term.ty else term


@sabotaged("rounding")
def fold_through_half_precision(term, function, slip):
    if type(term) is not Call or term.effect or {type(a) for a in term.args} != {Constant}:
        return term
    try:
        value = compute(term, [arg.data for arg in term.args])
    except EvalError:
        return term
    if not isinstance(value, np.ndarray) or const(value).ty is not term.ty:
        return term
    with np.errstate(all="ignore"):
        return const(value.astype("float16").astype(value.dtype) if slip else value)

"""Saturation on tensor programs: each run of pure bindings is one e-graph.

The variables from before the run, and whatever is not a pure call or a tuple, are its leaves. So no
work crosses an effect, a cast, the end of a block, a branch or a function.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import groupby

from termir.analysis import variables_used
from termir.analysis.operations import call_flops
from termir.ir import (
    Binding,
    Block,
    Call,
    Constant,
    DataflowBlock,
    DataflowVar,
    Expr,
    SeqExpr,
    TensorType,
    Tuple,
    TupleGetItem,
    TupleType,
    Type,
    Var,
    VarBinding,
    seq,
    tensors_in,
)
from termir.passes import Site, Translation, is_atom, lawful, operands, with_operands
from termir.rewrite import Context
from termir.term import Task, Term, Variable, free_vars, postorder, substitute

from .egraph import EGraph
from .extraction import Cost
from .search import Search

NOMINAL_SIZE = 128
"""What a size that is symbolic or unknown counts as in "flops"."""

Optimise = Callable[[Sequence[Expr]], list[Expr]]
"""Gives equal terms for some pure terms of one scope."""


def is_leaf(term: Term) -> bool:
    return not (isinstance(term, (Call, Tuple, TupleGetItem)) and not term.effect)


def size(node: Term) -> int:
    """One for each call of an operator."""
    return int(type(node) is Call)


def flops(node: Term) -> int:
    if type(node) is not Call:
        return 0
    return call_flops(node, _shapes(*[arg.ty for arg in node.args]), _shapes(node.ty))


def program_cost(root: Term, cost: Cost) -> float:
    """A value counts at each of its bindings, and a nested one once."""
    terms = postorder(root)
    bound = [term.value for term in terms if isinstance(term, Binding)]
    nested = {c: None for t in terms if not isinstance(t, Binding) for c in t.children()}
    return sum(cost(term) for term in (root, *bound, *nested) if not is_leaf(term))


@lru_cache(maxsize=4096)
def _shapes(*types: Type) -> list[tuple[int, ...]]:
    known = [substitute(ty, dict.fromkeys(_sizes(ty), NOMINAL_SIZE)) for ty in tensors_in(*types)]
    return [tuple(n if isinstance(n, int) else NOMINAL_SIZE for n in t.shape or ()) for t in known]


def _sizes(ty: Type) -> list[Term]:
    return [var for var in free_vars(ty) if not isinstance(var, Var)]


class _Site(Site):
    """A node has no place in a block, so nothing is named."""

    def __init__(self, root: Term, graph: EGraph) -> None:
        super().__init__(root)
        self._graph = graph

    def uses(self, term: Term) -> int:
        """Extraction weighs shared work. A leaf, such as a weight, may be used elsewhere."""
        return 2 if is_leaf(term) else 1

    def bind(self, value: Expr, name: str = "lv") -> Expr:
        return value

    def flatten(self, value: Expr) -> Expr:
        return value

    def _same_terms(self, a: Term, b: Term) -> bool:
        return self._graph.equal(a, b)


class TensorSearch(Search):
    sort = Expr

    def context(self, root: Term) -> Context:
        return _Site(root, self.graph)

    def is_root(self, node: Term) -> bool:
        return isinstance(node, (Var, Constant)) or not is_leaf(node)

    def accept(self, before: Term, after: object) -> Term | None:
        """A class has one type, and an answer with bindings has no place for them."""
        answer = lawful(before, after)
        if isinstance(before, Expr) and isinstance(answer, Expr) and answer.ty is before.ty:
            return None if isinstance(answer, SeqExpr) else answer
        return None


def region_translation(optimise: Optimise) -> Translation:
    """Passes each run of pure bindings, and each pure term outside one, through `optimise`."""
    translate = Translation()

    def with_leaves_translated(values: Sequence[Expr], known: dict[Expr, Expr]) -> Task[list[Expr]]:
        """`known` has terms to put for variables, and gains each part of the values."""
        parts = postorder(*values, enter=lambda term: term not in known and not is_leaf(term))
        for part in parts:
            if isinstance(part, Expr) and part not in known:
                if is_leaf(part):
                    known[part] = (yield part) if part.interned else part
                else:
                    known[part] = with_operands(part, tuple([known[p] for p in operands(part)]))
        return [known[value] for value in values]

    @translate.register(Call, Tuple, TupleGetItem)
    def pure_term(term: Expr) -> Task[Expr]:
        if term.effect:
            return with_operands(term, tuple((yield operands(term))))
        return optimise((yield from with_leaves_translated([term], {})))[0]

    @translate.register(SeqExpr)
    def blocks(term: SeqExpr) -> Task[Expr]:
        """From the end, so that it is known which variables of a run are used after it."""
        body, last = term.body, term.blocks[-1]
        joins_run = not is_leaf(body) and not isinstance(last, DataflowBlock)
        result = Var("result", body.ty)
        if joins_run:
            last = type(last)((*last.bindings, VarBinding(result, body)))
        body = result if joins_run else (yield body)
        live, new_blocks = {*free_vars(body)}, []
        for block in reversed([*term.blocks[:-1], last]):
            runs: list[list[Binding]] = []
            for is_pure, run in reversed(
                [(k, list(g)) for k, g in groupby(block.bindings, _is_pure)]
            ):
                if is_pure:
                    known: dict[Expr, Expr] = {}
                    for binding in run:
                        (known[binding.var],) = yield from with_leaves_translated(
                            [binding.value], known
                        )
                    runs.append(_optimised(run, known, live, block, optimise))
                else:
                    values = yield [binding.value for binding in run]
                    runs.append([b.replace(value=value) for b, value in zip(run, values)])
                live.update(var for binding in runs[-1] for var in variables_used(binding))
            new_blocks.append(type(block)(tuple(b for run in reversed(runs) for b in run)))
        *earlier, last = reversed(new_blocks)
        if joins_run and last.bindings[-1].var is result:
            last, body = type(last)(last.bindings[:-1]), last.bindings[-1].value
        return seq((*earlier, last), body)

    return translate


def _is_pure(binding: Binding) -> bool:
    """Whether the binding only names a value. A type may name a shape, so that stays bound."""
    value = binding.value
    is_plain = isinstance(binding, VarBinding) and binding.var.ty is value.ty
    is_node = isinstance(value, (Var, Constant)) or not is_leaf(value)
    if not (is_plain and is_node and isinstance(value.ty, (TensorType, TupleType))):
        return False
    parts = postorder(value, enter=lambda part: not is_leaf(part))
    return all(is_atom(part) for part in parts if isinstance(part, Expr) and is_leaf(part))


def _optimised(
    run: list[Binding],
    known: dict[Expr, Expr],
    live: set[Variable],
    block: Block,
    optimise: Optimise,
) -> list[Binding]:
    """Bindings for the variables of a run that are used later. `known` has their whole terms."""
    outputs = [binding.var for binding in run if binding.var in live]
    before = [known[var] for var in outputs]
    after = optimise(before)
    if after == before:
        return run
    kind = DataflowVar if isinstance(block, DataflowBlock) else Var
    names = {known[b.var]: b.var for b in reversed(run) if known[b.var].interned}
    names = {term: var for term, var in names.items() if var not in live}
    names |= {term: var for term, var in zip(after[::-1], outputs[::-1]) if term.interned}
    bindings: list[Binding] = []
    atoms: dict[Expr, Expr] = {}
    for term in postorder(*after, enter=lambda part: not is_leaf(part)):
        if isinstance(term, Expr):
            flat = (
                term
                if is_leaf(term)
                else with_operands(term, tuple([atoms[p] for p in operands(term)]))
            )
            if term in names or isinstance(term, (Call, TupleGetItem)):
                var = names[term] if term in names else kind("lv", term.ty)
                bindings.append(VarBinding(var, flat))
                flat = var
            atoms[term] = flat
    aliases = [VarBinding(v, atoms[t]) for v, t in zip(outputs, after) if atoms[t] is not v]
    return bindings + aliases

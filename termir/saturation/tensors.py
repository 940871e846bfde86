"""Saturation on tensor programs: the pure bindings of each block are one e-graph.

Its leaves are the variables from outside the block, and whatever is not a pure call or a tuple.
So no work crosses the end of a block, a branch or a function, and other bindings keep their order.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache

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
from termir.passes import Site, Translation, is_atom, operands, with_operands
from termir.rewrite import Context
from termir.sweep.law import lawful
from termir.term import Task, Term, Variable, binders, free_vars, postorder, substitute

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
    """Passes the pure bindings of each block, and each other pure term, through `optimise`."""
    translate = Translation()

    def expanded(value: Expr, known: dict[Expr, Expr]) -> Task[Expr]:
        """The value with what is `known` of its variables, and with its other leaves translated."""
        for part in postorder(value, enter=lambda term: term not in known and not is_leaf(term)):
            if isinstance(part, Expr) and part not in known:
                if is_leaf(part):
                    known[part] = (yield part) if part.interned else part
                else:
                    known[part] = with_operands(part, tuple([known[p] for p in operands(part)]))
        return known[value]

    @translate.register(Call, Tuple, TupleGetItem)
    def pure_term(term: Expr) -> Task[Expr]:
        if term.effect:
            return with_operands(term, tuple((yield operands(term))))
        return optimise([(yield from expanded(term, {}))])[0]

    def block(old: Block, live: set[Variable]) -> Task[Block]:
        """`live` has the variables that are used after the block, and gains those that it uses."""
        known: dict[Expr, Expr] = {}
        bindings = []
        for binding in old.bindings:
            if _is_pure(binding):
                known[binding.var] = yield from expanded(binding.value, known)
            else:
                binding = binding.replace(value=(yield binding.value))
                live.update(variables_used(binding))
            bindings.append(binding)
        outputs = {b.var: known[b.var] for b in bindings if b.var in live and _is_pure(b)}
        best = dict(zip(outputs, optimise(list(outputs.values()))))
        if best != outputs:
            kind = DataflowVar if isinstance(old, DataflowBlock) else Var
            bindings = _bound_again(bindings, known, best, kind) or bindings
        live.update(var for binding in bindings for var in variables_used(binding))
        return type(old)(tuple(bindings))

    @translate.register(SeqExpr)
    def blocks(term: SeqExpr) -> Task[Expr]:
        """From the end, so that it is known what is used after each. The result joins the last."""
        *earlier, last = term.blocks
        result = VarBinding(Var("result", term.body.ty), term.body)
        joins = _is_pure(result) and not is_leaf(term.body) and not isinstance(last, DataflowBlock)
        if joins:
            last = type(last)((*last.bindings, result))
        body: Expr = result.var if joins else (yield term.body)
        live, done = {*free_vars(body)}, []
        for old in (last, *reversed(earlier)):
            done.append((yield from block(old, live)))
        last, *earlier = done
        if joins and last.bindings[-1].var is body:
            last, body = type(last)(last.bindings[:-1]), last.bindings[-1].value
        return seq((*reversed(earlier), last), body)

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


def _bound_again(
    old: list[Binding], known: dict[Expr, Expr], best: dict[Var, Expr], kind: type[Var]
) -> list[Binding] | None:
    """The bindings with the `best` term for each output; None if one needs a later variable.

    A step that was there before, whose whole term is `known`, keeps its name.
    """
    others = dict.fromkeys(binding for binding in old if not _is_pure(binding))
    later = {var for binding in others for var in binders(binding)}
    steps = [binding.var for binding in old if binding not in others and binding.var not in best]
    named = [
        *((known[var], var) for var in reversed(steps)),
        *((best[v], v) for v in reversed(best)),
    ]
    names = {term: var for term, var in named if term.interned}
    new: list[Binding] = []
    atoms: dict[Term, Expr] = {}
    for binding in old:
        if binding in others:
            later.difference_update(binders(binding))
            new.append(binding)
        elif (root := best.get(binding.var)) is not None:
            for term in postorder(root, enter=lambda t: t not in atoms and not is_leaf(t)):
                if is_leaf(term) and not later.isdisjoint(free_vars(term)):
                    return None
                if isinstance(term, Expr) and term not in atoms:
                    parts = () if is_leaf(term) else tuple([atoms[part] for part in operands(term)])
                    atoms[term] = flat = with_operands(term, parts)
                    if term in names or isinstance(term, (Call, TupleGetItem)):
                        atoms[term] = var = names[term] if term in names else kind("lv", term.ty)
                        new.append(VarBinding(var, flat))
            if atoms[root] is not binding.var:
                new.append(VarBinding(binding.var, atoms[root]))
    return new

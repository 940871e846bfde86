"""Nodes that a user exempts from a pass. While it runs, each is hidden in an opaque operator.

let %t = permute_dims(W); ...   ==>   let %t = hidden(W, op="permute_dims"); ...
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeAlias

from termir import RuleSet, Strategy, TermirError, bottom_up, innermost, rule, wildcards
from termir.analysis import bindings
from termir.formats.onnx.selection import bindings_by_node
from termir.ir import Attrs, Call, Constant, Expr, Module, Op, Type, VarBinding, get_op
from termir.rewrite import staged
from termir.term import Term, brief

Selector: TypeAlias = str | Op | Callable[[Call], bool]
"""The name of a variable, operator, ONNX node or node type; an operator; or a test of a call."""

v, e = wildcards("v e")


def _result(*args: Type, op: Op | None, own: Attrs | None, ty_args: tuple[Type, ...] = ()) -> Type:
    """The types are the result's, and then the call's own. Without `op`, it hides a constant."""
    return ty_args[0]


hidden = Op("hidden", _result, places=True)


def _hidden(node: Call | Constant) -> Call:
    if isinstance(node, Constant):
        return Call(hidden, (node,), Attrs.of(op=None, own=None), (node.ty,))
    return Call(hidden, node.args, Attrs.of(op=node.op, own=node.attrs), (node.ty, *node.ty_args))


@rule(e.is_a(Call), when=lambda e: e.op is hidden)
def reveal(e: Call) -> Expr:
    op = e.attrs["op"]
    return e.args[0] if op is None else Call(op, e.args, e.attrs["own"], e.ty_args[1:])


def _operator(name: str) -> Op:
    try:
        return get_op(name)
    except TermirError:
        hint = "`termir opt` prints the program with the names of both"
        raise TermirError(f"keep: no binding and no operator is named {name!r}; {hint}") from None


def exempting(keep: Selector | Iterable[Selector], rules: RuleSet) -> Strategy:
    """The rules, applied to all but the nodes that `keep` selects."""
    selectors = list(keep) if isinstance(keep, (list, tuple, set, frozenset)) else [keep]
    if not all(isinstance(each, str) or callable(each) for each in selectors):
        raise TermirError(f"keep is a list of names, operators or functions, found {brief(keep)}")
    names = {each for each in selectors if isinstance(each, str)}
    tests = [each for each in selectors if callable(each) and not isinstance(each, Op)]

    def plan(program: Module | Term) -> Strategy:
        others = names - {binding.var.name for binding in bindings(program)}
        nodes = bindings_by_node(program) if others and isinstance(program, Module) else {}
        chosen, others = names.union(*[nodes.get(name, ()) for name in others]), others - {*nodes}
        operators = {*map(_operator, others), *(s for s in selectors if isinstance(s, Op))}

        @rule(VarBinding(v, e.is_a(Call, Constant)), when=lambda v: v.name in chosen)
        def hide_named(e: Call | Constant) -> Expr | None:
            return None if e.effect or e.head is hidden else _hidden(e)

        @rule(e.is_a(Call))
        def hide_selected(e: Call) -> Expr | None:
            is_selected = e.op in operators or any(test(e) for test in tests)
            return _hidden(e) if is_selected and not e.effect else None

        hide = bottom_up(hide_named, hide_selected, keep_orphans=True)
        return hide >> rules >> innermost(reveal, keep_orphans=True)

    return staged(plan, rules)

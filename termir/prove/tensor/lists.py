"""The lists of operands for which one item can stand, however many they have.

`concat` is associative. So if a rule only ever joins `*xs` along one axis, and nothing looks at
them, they may as well be their own concatenation: one tensor, or none.
"""

from __future__ import annotations

from collections import Counter

from termir import ops
from termir.ir.patterns import CallPattern
from termir.rewrite import Exact, Formula, Guarded, Pattern, Rule, Wildcard
from termir.rewrite.formula import Computed
from termir.rewrite.pattern import ListPattern, NodePattern, Rest


def only_joined(rule: Rule) -> set[str]:
    """The names of those lists."""
    if not isinstance(rule.rhs, Pattern) or not isinstance(rule.when, (Formula, type(None))):
        return set()
    parts = [*rule.lhs.subpatterns(), *rule.rhs.subpatterns()]
    uses = Counter(part.name for part in parts if isinstance(part, Wildcard))
    joins = [(name, axis) for part in parts for name, axis in _joined_by(part)]
    seen = {
        name for part in parts if isinstance(part, (Guarded, Computed)) for name in part.names()
    }
    seen |= set(rule.when.names()) if rule.when is not None else set()
    return {
        name for name, axis in joins if name not in seen and joins.count((name, axis)) == uses[name]
    }


def _joined_by(call: Pattern) -> list[tuple[str, str]]:
    """Each `*xs` among the tensors of a `concat`, with the text of its axis."""
    if (
        not isinstance(call, CallPattern)
        or tuple(call.ops) != (ops.concat,)
        or call.other_attrs is not None
    ):
        return []
    axis = call.attrs.get("axis", Exact(ops.concat.defaults["axis"]))
    if not isinstance(axis, (Exact, Wildcard)) or repr(axis) == "_":
        return []
    match call.args.items:
        case (NodePattern(fields=(ListPattern(items=items),)),):
            return [(item.wildcard.name, repr(axis)) for item in items if isinstance(item, Rest)]
    return []

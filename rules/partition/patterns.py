"""`fuse_ops_by_pattern`: each match of a backend's pattern becomes a composite function.

With the pattern `("dnnl.dense_relu", ops.nn.relu(x @ w))`:

    nn.relu(matmul(%a, %b))   ==>   @fused(%a, %b)

    def @fused(%a, %b, Composite="dnnl.dense_relu") { nn.relu(matmul(%a, %b)) }
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache, lru_cache, partial
from itertools import chain
from typing import NamedTuple, TypeAlias

from termir import Module, Rule, Strategy, TermirError, wildcards
from termir.ir import (
    Apply,
    Attrs,
    Call,
    Function,
    OpFamily,
    Var,
    get_op,
    let,
)
from termir.passes import Site, names_option
from termir.rewrite import Guarded, Pattern, parameters_of
from termir.term import Term, brief, refresh

from .graph import COMPUTED, Graph, Quotient
from .outline import Chooser, Group, exhaustive, partitioning
from .units import backend_of


class FusionPattern(NamedTuple):
    """`check` and `attrs_getter` take the wildcards that they name, and `ctx`, as guards do."""

    name: str
    """The `Composite` attribute. What precedes its first dot names the backend."""
    pattern: Pattern | str
    """A pattern; or operators that feed one another, as in `"matmul add nn.relu"`."""
    check: Callable[..., object] | None = None
    attrs_getter: Callable[..., Mapping[str, object]] | None = None
    """Gives further attributes for the function."""


Entry: TypeAlias = FusionPattern | Sequence[str | Pattern | Callable[..., object] | None]


def fuse_ops_by_pattern(
    patterns: Sequence[Entry] | Mapping[str, Pattern | str],
    bind_constants: bool = True,
    annotate_codegen: bool = False,
    entry_functions: Sequence[str] | None = None,
) -> Strategy:
    """Make a composite function of each match of these named patterns, the earliest first."""
    entries = names_option("entry_functions", entry_functions)
    finish = _for_codegen if annotate_codegen else lambda function, module: function

    def strategy(rules: list[Rule]) -> Strategy:
        def analysis(module: Module, name: str) -> Chooser:
            return partial(matched_groups, rules, Site.throughout(module, name))

        return partitioning("outline_matches", analysis, not bind_constants, finish, entries)

    rules = _as_rules(patterns)
    certain = [rule for rule in rules if rule.when is None and not _has_guard(rule.lhs)]
    return strategy(rules).described("fuse_ops_by_pattern", exhaustive(strategy(certain)))


def matched_groups(rules: list[Rule], ctx: Site, graph: Graph) -> list[Group]:
    """Disjoint matches. Those that make a cycle only together with others give way."""
    refused: set[tuple[int, ...]] = set()
    while True:
        groups = _disjoint_matches(rules, graph, ctx, refused)
        if not (cyclic := _cyclic(groups, graph)):
            return groups
        refused.update(cyclic)


def _disjoint_matches(
    rules: list[Rule], graph: Graph, ctx: Site, refused: set[tuple[int, ...]]
) -> list[Group]:
    """Pattern by pattern, in program order. A match may swallow whole ones of its own pattern."""
    by_head: dict[Hashable, list[int]] = {}
    for node, value in enumerate(graph.values):
        if node not in graph.fixed and value.interned:
            by_head.setdefault(value.head, []).append(node)
    owners: dict[int, tuple[Rule, Group]] = {}
    quotient = cache(lambda: Quotient(graph))  # most matches need no search for a cycle
    for rule in rules:
        heads = [ns for ns in by_head.values() if rule.lhs.admits(graph.values[ns[0]])]
        for root in sorted(node for node in chain(*heads) if node not in owners):
            for found, trail in rule.traces(graph.values[root], ctx):
                members = _members(root, trail, graph, ctx)
                if not members or members in refused or not graph.outputs(members):
                    continue
                rivals = [owners[node] for node in members if node in owners]
                swallows = all(r is rule and {*g.members} <= {*members} for r, g in rivals)
                if swallows and (
                    not _leaks(members, graph)
                    or quotient().is_convex(members[:-1], members, members[-1])
                ):
                    attrs = _attrs(rule, members, graph, found | {"ctx": ctx})
                    owners.update(dict.fromkeys(members, (rule, Group(members, attrs))))
                    break
    return [group for node, (_, group) in sorted(owners.items()) if node == group.members[-1]]


def _members(root: int, trail: Sequence[Term], graph: Graph, ctx: Site) -> tuple[int, ...]:
    """The bindings that a match looked into. Empty, if one cannot move or if none is a call."""
    members = {root}
    for var in trail:
        if isinstance(var, Var) and isinstance(ctx.value(var), COMPUTED):
            while isinstance(var, Var):  # through aliases, to the binding that does the work
                node = graph.definitions.get(var)
                if node is None or node in graph.fixed:
                    return ()
                members.add(node)
                var = graph.values[node]
    does_work = any(type(graph.values[node]) in (Call, Apply) for node in members)
    return tuple(sorted(members)) if does_work else ()


def _leaks(members: Sequence[int], graph: Graph) -> bool:
    """Whether a member is used from outside before the last, which a cycle would take."""
    last = members[-1]
    return any(u < last and u not in members for node in members[:-1] for u in graph.users[node])


def _cyclic(groups: list[Group], graph: Graph) -> list[tuple[int, ...]]:
    """The groups that cannot be contracted once those before them are."""
    if not any(_leaks(group.members, graph) for group in groups):
        return []
    quotient, found = Quotient(graph), []
    for members, _ in groups:
        if quotient.is_convex(members[:-1], members, members[-1]):
            quotient.contract(members)
        else:
            found.append(tuple(members))
    return found


def _attrs(rule: Rule, members: Sequence[int], graph: Graph, found: dict[str, object]) -> Attrs:
    values = [graph.values[node] for node in members]
    operators = "".join(f"{value.op.name}_" for value in values if type(value) is Call)
    attrs = _labels(rule.name, operators)
    if rule.rhs is _no_attrs:
        return attrs
    more = rule.rhs(**{name: found[name] for name in parameters_of(rule.rhs) if name in found})
    if not isinstance(more, Mapping | None):
        raise TermirError(
            f"expected a dict from the attrs_getter of {rule.name}, found {brief(more)}"
        )
    return Attrs.of({**(more or {}), **attrs})


@lru_cache(maxsize=1024)
def _labels(name: str, operators: str) -> Attrs:
    return Attrs.of(Composite=name, PartitionedFromPattern=operators, Primitive=True)


def _no_attrs() -> None:
    """The right side of a pattern that has no `attrs_getter`."""


def _for_codegen(composite: Function, module: Module) -> Function:
    """A function for the backend's code generator, which holds the composite and calls it."""
    inner = refresh(composite.replace(sizes=(), attrs=composite.attrs.without("Primitive")))
    local = Var("local_func", inner.ty)
    call = Apply(local, composite.params)
    output = Var("output", composite.ret_ty)
    backend = Attrs.of(Codegen=backend_of(composite.attrs["Composite"]))
    return composite.replace(body=let([(local, inner), (output, call)], output), attrs=backend)


def _has_guard(pattern: Pattern) -> bool:
    return isinstance(pattern, Guarded) or any(map(_has_guard, pattern.parts()))


def _as_rules(patterns: Sequence[Entry] | Mapping[str, Pattern | str]) -> list[Rule]:
    """A rule for each pattern, so that mistakes in it are reported as they are for rules."""
    items = list(patterns.items()) if isinstance(patterns, Mapping) else patterns
    return [_as_rule(item) for item in (items if isinstance(items, list | tuple) else [items])]


def _as_rule(entry: object) -> Rule:
    match entry:
        case [str(name), pattern, *rest] if backend_of(name) and len(rest) <= 2:
            if not isinstance(pattern, str | Pattern | Term):
                raise TermirError(f"expected a pattern for {name}, found {brief(pattern)}")
            check, attrs_getter = [*rest, None, None][:2]
            if attrs_getter is None:
                attrs_getter = _no_attrs
            if callable(attrs_getter) and (check is None or callable(check)):
                lhs = _chain(pattern) if isinstance(pattern, str) else pattern
                return Rule(name, lhs, attrs_getter, when=check)
    expected = "(name, pattern[, check[, attrs_getter]])"
    raise TermirError(f"expected {expected} for each pattern, found {brief(entry)}")


def _chain(names: str) -> Pattern:
    """Each operator, with any attributes, on the result of the one before."""
    (anything,) = wildcards("_")
    pattern: Pattern = anything
    for op in map(get_op, names.split()):
        rest = [anything] if op.commutative else [*anything]
        pattern = OpFamily("_", op)(pattern, *rest, attrs=anything)
    if pattern is anything:
        raise TermirError(f"expected a pattern or the names of operators, found {names!r}")
    return pattern

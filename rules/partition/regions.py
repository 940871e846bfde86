"""`merge_composite_functions`: neighbouring composites of one backend become one function for it.

@relu(@conv(%x, %w))   ==>   @fused_conv_relu_dnnl(%x, %w)

def @fused_conv_relu_dnnl(%x, %w, Codegen="dnnl") {
  let %conv = fn (.., Composite="dnnl.conv") {..}; let %a = %conv(%x, %w);
  let %relu = fn (.., Composite="dnnl.relu") {..}; %relu(%a)
}
"""

from __future__ import annotations

from functools import partial

from termir import Module, RuleSet, Strategy, bottom_up, parse, rule, wildcards
from termir.analysis import reachable
from termir.ir import (
    Apply,
    Attrs,
    Expr,
    Function,
    GlobalVar,
    SeqExpr,
    TupleGetItem,
    TupleType,
    Var,
    let,
)
from termir.passes import DROP, Define, Site, holds
from termir.term import Term, refresh, transform

from ..functional.captures import closed_over
from .graph import Graph, Quotient
from .outline import Group, exhaustive, partitioning
from .units import Library, backend_of, can_close, closures, in_unit

f, args, name = wildcards("f args name")


def merge_composite_functions() -> Strategy:
    """Merge connected calls of one backend's composite functions into a function for it."""
    return _MERGE


def regions(module: Module, graph: Graph) -> list[Group]:
    """In program order, a node joins each region of its backend that it uses, short of a cycle."""
    backends = [
        None if node in graph.fixed else _backend(value, module)
        for node, value in enumerate(graph.values)
    ]
    if not any(backends):
        return []
    quotient, whole = Quotient(graph), _wanted_whole(graph)
    for node, value in enumerate(graph.values):
        # An alias goes with its value; a field with its tuple, unless that is also wanted whole.
        operand = value.value if type(value) is TupleGetItem else value
        if isinstance(operand, Var) and operand in graph.definitions and node not in graph.fixed:
            source = graph.definitions[operand]
            if operand is value or source not in whole:
                backends[node] = backends[source]
            if source in whole:
                whole.add(node)
        region = node
        for need in graph.needs[node] if backends[node] else ():
            other = quotient.sets.find(need)
            is_kin = backends[need] == backends[node] and other != region
            if is_kin and quotient.is_convex([other], [region], node):
                region = quotient.contract([other, region])
    return [
        Group(members, Attrs.of(Codegen=backends[leader]))
        for leader, members in quotient.sets.groups(range(len(backends))).items()
        if backends[leader] and any(type(graph.values[node]) is Apply for node in members)
    ]


def _composite(value: Expr, module: Module) -> tuple[GlobalVar, Function] | None:
    """The composite function of the module that the value calls, with its name."""
    if type(value) is Apply and type(callee := value.callee) is GlobalVar:
        function = module.get(callee.name)
        if type(function) is Function and function.attrs.get("Composite"):
            return callee, function
    return None


def _backend(value: Expr, module: Module) -> str | None:
    called = _composite(value, module)
    return None if called is None else backend_of(str(called[1].attrs["Composite"]))


def _wanted_whole(graph: Graph) -> set[int]:
    """The tuples that are used, themselves or by an alias, other than by taking a field."""
    whole: set[int] = set()

    def takes_whole(user: int) -> bool:
        value = graph.values[user]
        return user in whole if isinstance(value, Var) else type(value) is not TupleGetItem

    for node in reversed(range(len(graph.bindings))):
        is_tuple = type(graph.bindings[node].var.ty) is TupleType
        if is_tuple and (graph.escapes[node] or any(map(takes_whole, graph.users[node]))):
            whole.add(node)
    return whole


def _self_contained(region: Function, module: Module) -> Function:
    """The region in one plain block, with a copy of each composite before its first call."""
    assert type(region.body) is SeqExpr
    new: dict[Term, Term] = {}
    bindings: list[tuple[Var, Expr]] = []
    for binding in region.body.bindings():
        var, value = binding.var, binding.value
        if (called := _composite(value, module)) and called[0] not in new:
            callee, composite = called
            attrs = composite.attrs.without("Primitive", "global_symbol")
            local = refresh(composite.replace(attrs=attrs))
            new[callee] = name = Var("composite", local.ty)
            bindings.append((name, local))
        new[var] = plain = Var(var.name, var.ty, var.span)
        bindings.append((plain, transform(value, lambda part: part, new)))
    return region.replace(body=let(bindings, transform(region.body.body, lambda part: part, new)))


def _examples() -> list[Module]:
    text = """def @square(%x: int32, Composite="cc.square") { %x * %x }
    def @spare(%x: int32, Composite="cc.double") { %x + %x }
    def @main(%a: int32) {
      let %b = @square(%a);
      let %c = @square(%b);
      let %d = fn (%x: int32, Composite="cc.less") { %x - %a }(%c);
      (%b, %d + 1)
    }"""
    return [parse(text)]


@rule(
    Apply(f.is_a(Function), args),
    when=lambda f: f.attrs.get("Composite") and f.pure,
    examples=_examples,
)
def lift_composite(f: Function, args: tuple[Expr, ...], ctx: Site) -> Expr | None:
    """Relay writes a composite where it is called. As a global it is merged like any other."""
    library, known = ctx.module_fact(Library), ctx.module_fact(closures)
    if in_unit(ctx) or not can_close(f):
        return None
    if f not in known:
        closed, captured = closed_over(f)
        words = [str(f.attrs["Composite"]).rpartition(".")[2]]
        symbol = library.share(refresh(closed), words).name
        known[f] = ctx.define(symbol, library.added[symbol]), tuple(captured)
    callee, extra = known[f]
    return Apply(callee, (*extra, *args))


def _needed(module: Module) -> set[str]:
    def is_spare(name: str) -> bool:
        function = module[name]
        is_composite = type(function) is Function and "Composite" in function.attrs
        return is_composite and name != "main" and not module.is_public(name)

    return set(reachable(module, *[name for name in module if not is_spare(name)]))


unused_composite = rule(
    "unused_composite",
    Define(name, f.is_a(Function)),
    lambda name, ctx: None if name in ctx.module_fact(_needed) else DROP,
    examples=_examples,
    alone=False,
)

_OUTLINE = partitioning(
    "outline_regions",
    lambda module, name: partial(regions, module) if holds(module[name], Apply) else None,
    lift_constants=True,
    finish=_self_contained,
)
_MERGE = (RuleSet(lift_composite) >> _OUTLINE >> bottom_up(unused_composite)).described(
    "merge_composite_functions", exhaustive(_OUTLINE)
)

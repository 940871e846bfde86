"""`merge_composite_functions`: neighbouring composites of one backend become one function for it.

@relu(@conv(%x, %w))   ==>   @fused_conv_relu_dnnl(%x, %w)

def @fused_conv_relu_dnnl(%x, %w, Codegen="dnnl") {
  let %conv = fn (.., Composite="dnnl.conv") {..}; let %a = %conv(%x, %w);
  let %relu = fn (.., Composite="dnnl.relu") {..}; %relu(%a)
}
"""

from __future__ import annotations

from typing import Any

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
from termir.passes import DROP, Define, Site
from termir.term import refresh, transform

from ..functional.captures import closed_over
from .graph import VARIABLES, Graph, Quotient
from .outline import Group, exhaustive, outlining, partitioning
from .units import Library, backend_of, can_close, in_unit

f, args, name = wildcards("f args name")


def merge_composite_functions() -> Strategy:
    """Merge connected calls of one backend's composite functions into a function for it."""
    return _MERGE


def regions(graph: Graph, ctx: Site) -> list[Group]:
    """In program order, a node joins each region of its backend that it uses, short of a cycle."""
    backends = [_backend(node, graph, ctx) for node in range(len(graph.bindings))]
    if not any(backends):
        return []
    quotient, whole = Quotient(graph), _wanted_whole(graph)
    for node, binding in enumerate(graph.bindings):
        if node not in graph.fixed and _is_plumbing(binding.value):
            _adopt(node, graph, backends, whole)
        region = node
        for need in graph.needs[node] if backends[node] else ():
            other = quotient.leader(need)
            is_kin = backends[need] == backends[node] and other != region
            if is_kin and quotient.is_convex([other], [region], node):
                region = quotient.contract([other, region])
    return [
        Group(members, Attrs.of(Codegen=backends[leader]))
        for leader, members in quotient.members().items()
        if backends[leader] and any(type(graph.bindings[n].value) is Apply for n in members)
    ]


def _backend(node: int, graph: Graph, ctx: Site) -> str | None:
    value = graph.bindings[node].value
    composite = _composite(value, ctx) if node not in graph.fixed else None
    return None if composite is None else backend_of(composite.attrs["Composite"])


def _composite(value: Expr, ctx: Site) -> Function | None:
    """The composite function of the module that the value calls."""
    is_global = type(value) is Apply and type(value.callee) is GlobalVar
    callee = ctx.lookup(value.callee) if is_global else None  # type: ignore[attr-defined]
    return callee if type(callee) is Function and callee.attrs.get("Composite") else None


def _is_plumbing(value: Expr) -> bool:
    return type(value) in VARIABLES or type(value) is TupleGetItem


def _adopt(node: int, graph: Graph, backends: list[str | None], whole: set[int]) -> None:
    """An alias goes with its value; a field with its tuple, unless that is also wanted whole."""
    value: Any = graph.bindings[node].value
    operand: Any = value.value if type(value) is TupleGetItem else value
    source = graph.nodes.get(operand)
    if source is not None and (type(value) is not TupleGetItem or source not in whole):
        backends[node] = backends[source]
    if source in whole:
        whole.add(node)


def _wanted_whole(graph: Graph) -> set[int]:
    """The tuples that are used, themselves or by an alias, other than by taking a field."""
    whole: set[int] = set()
    for node in reversed(range(len(graph.bindings))):
        if type(graph.bindings[node].var.ty) is TupleType:
            uses = ((user, type(graph.bindings[user].value)) for user in graph.users[node])
            if graph.escapes[node] or any(
                user in whole if kind in VARIABLES else kind is not TupleGetItem
                for user, kind in uses
            ):
                whole.add(node)
    return whole


def _self_contained(region: Function, ctx: Site) -> Function:
    """The region in one plain block, with a copy of each composite before its first call."""
    assert type(region.body) is SeqExpr
    new: dict[Any, Any] = {}
    bindings: list[tuple[Var, Expr]] = []
    for binding in region.body.bindings():
        var, value = binding.var, binding.value
        composite = _composite(value, ctx)
        if composite is not None and (callee := value.callee) not in new:  # type: ignore[attr-defined]
            attrs = composite.attrs.without("Primitive", "global_symbol")
            local = refresh(composite.replace(attrs=attrs))
            new[callee] = Var("composite", local.ty)
            bindings.append((new[callee], local))
        new[var] = Var(var.name, var.ty, var.span)
        bindings.append((new[var], transform(value, lambda part: part, new)))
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
    library = ctx.module_fact(Library)
    if in_unit(ctx) or not can_close(f):
        return None
    if f not in library.forms:
        closed, captured = closed_over(f)
        words = [str(f.attrs["Composite"]).rpartition(".")[2]]
        library.forms[f] = library.share(refresh(closed), words, ctx), tuple(captured)
    callee, extra = library.forms[f]
    return Apply(callee, (*extra, *args))


def _needed(module: Module) -> set[str]:
    def is_spare(name: str) -> bool:
        attrs = getattr(module[name], "attrs", {})
        return "Composite" in attrs and name != "main" and not module.is_public(name)

    return set(reachable(module, *[name for name in module if not is_spare(name)]))


@rule(Define(name, f.is_a(Function)), examples=_examples, alone=False)
def unused_composite(name: str, ctx: Site) -> Any:
    return None if name in ctx.module_fact(_needed) else DROP


_OUTLINE = partitioning(
    outlining(
        "outline_regions", regions, lift_constants=True, finish=_self_contained, examples=_examples
    )
)
_MERGE = (RuleSet(lift_composite) >> _OUTLINE >> bottom_up(unused_composite)).described(
    "merge_composite_functions", exhaustive(_OUTLINE)
)

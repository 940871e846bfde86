"""The rule that makes a function of each group of bindings that an analysis chose.

    let %a = exp(%x); let %b = add(%a, %y); %b   ==>   let %b = @fused(%x, %y); %b

    def @fused(%x, %y, Primitive=True) { let %a = exp(%x); let %b = add(%a, %y); %b }

A group with several results returns a tuple. Groups that are alike share one function.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

from termir import Module, RuleSet, Strategy, bottom_up, rule, wildcards
from termir.ir import (
    Apply,
    Attrs,
    Binding,
    Call,
    Constant,
    DataflowBlock,
    DataflowVar,
    Expr,
    Function,
    GlobalVar,
    SeqExpr,
    ShapeExpr,
    ShapeType,
    SizeVar,
    TensorType,
    Tuple,
    TupleType,
    Var,
    VarBinding,
    seq,
    sizes_bound_by,
)
from termir.passes import Site, operands, with_operands
from termir.rewrite import Observer, Rule
from termir.term import free_vars, postorder, refresh, transform

from ..cleanup.normal_form import NORMAL_FORM
from .graph import VARIABLES, Graph, graphs, is_static_literal, parts
from .units import Library, in_unit

(code,) = wildcards("code")


class Group(NamedTuple):
    """Nodes in order, which no path leaves and enters again, and their function's attributes."""

    members: Sequence[int]
    attrs: Attrs


Chooser = Callable[[Graph, Site], Iterable[Group]]
Finisher = Callable[[Function, Site], Function]


def outlining(
    name: str,
    choose: Chooser,
    lift_constants: bool = False,
    finish: Finisher | None = None,
    **options: Any,
) -> Rule:
    """The rule for the groups that `choose` finds. `finish` may remake each new function."""

    @rule(code.is_a(SeqExpr), name=name, when=lambda ctx: not in_unit(ctx), **options)
    def outline(code: SeqExpr, ctx: Site) -> Expr:
        literals = {b.var: b.value for b in code.bindings() if is_static_literal(b.value)}
        outliner = _Outliner(ctx, literals, lift_constants, finish)
        blocks = [g.kind(outliner.bindings(g, choose(g, ctx))) for g in graphs(code)]
        return seq(blocks, code.body)

    return outline


def partitioning(outline: Rule, entries: Collection[str] = ()) -> Strategy:
    """Name each step, then outline. A function in which nothing is outlined stays as it was."""
    rules = bottom_up(RuleSet(outline, drop_orphans=False))

    def apply(module: Any, observer: Observer | None) -> Any:
        if not isinstance(module, Module):
            return rules(module, observer)  # which says that it needs a module
        for name in entries:
            module.global_var(name)  # an unknown name is an error
        named = NORMAL_FORM(module, observer)
        result = rules(named, observer)
        if result is named:
            return module
        return result.updated({n: f for n, f in module.functions() if result[n] is named[n]})

    return Strategy(apply, rules)


def exhaustive(strategy: Strategy) -> Callable[[Module], bool]:
    """The contract that the strategy has nothing left to do."""
    return lambda module: strategy(module) is module


class _Outliner(NamedTuple):
    ctx: Site
    literals: dict[Var, Expr]
    """Variables for static shapes and numbers, which are written out in the function."""
    lift_constants: bool
    finish: Finisher | None

    def bindings(self, graph: Graph, chosen: Iterable[Group]) -> tuple[Binding, ...]:
        """The graph's bindings, with a call for each group. One that nothing uses stays."""
        live = [(group, graph.outputs(group.members)) for group in chosen]
        groups = {group.members[0]: (group, outputs) for group, outputs in live if outputs}
        if not groups:
            return tuple(graph.bindings)
        bindings: list[Binding] = []
        for node in graph.schedule([group.members for group, _ in groups.values()]):
            bindings += (
                self.call(graph, *groups[node]) if node in groups else [graph.bindings[node]]
            )
        return tuple(bindings)

    def call(self, graph: Graph, group: Group, outputs: list[int]) -> list[Binding]:
        """The bindings that give the group's outputs their values."""
        results = [graph.bindings[node].var for node in outputs]
        steps, inputs = self.opened([graph.bindings[node] for node in group.members])
        library = self.ctx.module_fact(Library)
        form = (graph.kind, group.attrs, *_form(steps, inputs, results))
        if form not in library.forms:
            function, sizes = _function(graph.kind, steps, inputs, results, group.attrs)
            function = self.finish(function, self.ctx) if self.finish else function
            # Forms tell sizes apart by identity, so two of them may yet give one function.
            define = library.share if function.sizes else library.add
            library.forms[form] = define(function, _title(steps), self.ctx), sizes
        callee, sizes = library.forms[form]
        call = Apply(callee, (*inputs.values(), *sizes))
        if len(results) == 1:
            return [VarBinding(results[0], call)]
        both = (DataflowVar if graph.kind is DataflowBlock else Var)("lv", call.ty)
        taken = [
            VarBinding(results[i], both[i]) for _, i in sorted(zip(outputs, range(len(outputs))))
        ]
        return [VarBinding(both, call), *taken]

    def opened(self, members: list[Binding]) -> tuple[list[Binding], dict[Var, Expr]]:
        """The members over variables for their inputs, and the argument for each of those."""
        lifted: dict[Var, Expr] = {}
        steps = [self.step(binding, lifted) for binding in members]
        own = {binding.var for binding in steps}
        used = [part for b in steps for part in parts(b.value) if type(part) in VARIABLES]
        return steps, {var: lifted.get(var, var) for var in used if var not in own}

    def step(self, binding: Binding, lifted: dict[Var, Expr]) -> Binding:
        """A member with literals written out, and with a variable for each operand to lift."""

        def inside(atom: Expr, may_lift: bool) -> Expr:
            lifts = self.lift_constants and type(atom) is Constant
            if not (may_lift and lifts) or is_static_literal(atom):
                return self.literals.get(atom, atom)  # type: ignore[call-overload, no-any-return]
            lifted[var := Var(f"param_{len(lifted)}", atom.ty)] = atom
            return var

        value = binding.value
        if not self.literals and VARIABLES.issuperset(map(type, operands(value))):
            return binding
        new: list[Expr] = []
        for position, operand in enumerate(operands(value)):
            # Some type functions read the operand itself, and so must go on seeing it.
            is_read = type(value) is Call and value.op.operand(position).sort in ("Static", "Expr")
            if type(operand) is Tuple:
                new.append(Tuple(tuple([inside(field, not is_read) for field in operand.fields])))
            else:
                new.append(inside(operand, not is_read))
        return VarBinding(binding.var, with_operands(value, tuple(new))) if new else binding


def _form(steps: list[Binding], inputs: Iterable[Var], results: list[Var]) -> list[Any]:
    """What decides a group's function, with numbers for variables. It is cheaper than making it."""
    number: dict[Any, Any] = {var: position for position, var in enumerate(inputs)}
    form: list[Any] = [var.ty for var in number]
    for binding in steps:
        value = binding.value
        for part in parts(value):
            if part.interned and (part is value or operands(part)):
                number[part] = len(form)
                form.append((part.label(), *[number.get(c, c) for c in part.children()]))
        number[binding.var] = len(form)
        form.append((number[value], binding.var.ty))
    return [*form, *[number[var] for var in results]]


def _function(
    kind: Any, steps: list[Binding], inputs: Iterable[Var], results: list[Var], attrs: Attrs
) -> tuple[Function, tuple[Expr, ...]]:
    """The closed function; and, if its parameters do not give every size, a shape that does."""
    new: dict[Any, Any] = {var: Var(var.name, var.ty, var.span) for var in inputs}
    params, kept, bindings = tuple(new.values()), set(results), []
    for step in steps:
        var, value = step.var, transform(step.value, lambda part: part, new)
        is_local = kind is DataflowBlock and var not in kept
        new[var] = (DataflowVar if is_local else Var)(var.name, var.ty, var.span)
        bindings.append(VarBinding(new[var], value))
    result = new[results[0]] if len(results) == 1 else Tuple(tuple(new[var] for var in results))
    function = Function(params, seq([kind(tuple(bindings))], result), attrs=attrs)
    if not (free := free_vars(function)):
        return function, ()
    fields = postorder(*(param.ty for param in params), enter=lambda ty: type(ty) is TupleType)
    given = sizes_bound_by(ty for ty in fields if type(ty) in (TensorType, ShapeType))
    missing = tuple(size for size in free if type(size) is SizeVar and size not in given)
    shape = [Var("sizes", ShapeType(missing))] if missing else []
    closed = function.replace(params=(*params, *shape), sizes=(*given, *missing))
    return refresh(closed), (ShapeExpr(missing),) * len(shape)


def _title(steps: list[Binding]) -> list[str]:
    """What each call is called in the function's name, as TVM would have it."""
    words = []
    for value in (binding.value for binding in steps):
        if type(value) is Call or type(value) is Apply:
            first = next(iter(operands(value)), None)
            if type(first) is GlobalVar:
                words.append(first.name.removeprefix("fused_"))
            elif type(value) is Call:
                words.append(f"relax_{value.op.name}")
    return words

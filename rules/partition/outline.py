"""The translation that makes a function of each group of bindings that an analysis chose.

    let %a = exp(%x); let %b = add(%a, %y); %b   ==>   let %b = @fused(%x, %y); %b

    def @fused(%x, %y, Primitive=True) { let %a = exp(%x); let %b = add(%a, %y); %b }

A group with several results returns a tuple. Groups that are alike share one function.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

from termir import Module, Strategy
from termir.ir import (
    Apply,
    Attrs,
    Binding,
    Block,
    Call,
    Constant,
    DataflowBlock,
    DataflowVar,
    Expr,
    Function,
    GlobalVar,
    PrimValue,
    SeqExpr,
    ShapeExpr,
    ShapeType,
    SizeVar,
    TensorType,
    Tuple,
    TupleType,
    Type,
    Var,
    VarBinding,
    seq,
    sizes_bound_by,
)
from termir.passes import Translation, module_pass, operands, rebuilt, with_operands
from termir.term import Task, Term, free_vars, postorder, refresh, transform

from ..cleanup.normal_form import normalize
from .graph import Graph, graphs, parts
from .units import Library, is_unit


class Group(NamedTuple):
    """Nodes in order, which no path leaves and enters again, and their function's attributes."""

    members: Sequence[int]
    attrs: Attrs


Chooser: TypeAlias = Callable[[Graph], Iterable[Group]]
Analysis: TypeAlias = Callable[[Module, str], Chooser | None]
"""Chooses the groups in the graphs of a function, given its A-normal module and its name.
None says that it has none."""
Finisher: TypeAlias = Callable[[Function, Module], Function]
"""Remakes each new function."""


def partitioning(
    step: str,
    analysis: Analysis,
    lift_constants: bool = False,
    finish: Finisher = lambda function, module: function,
    entries: Collection[str] = (),
) -> Strategy:
    """Name each step, then outline. A function in which nothing is outlined stays as it was."""

    def partition(module: Module) -> Module:
        for name in entries:
            module.global_var(name)  # an unknown name is an error
        normal, changed = normalize()(module), {}
        outliner = _Outliner(Library(normal), lift_constants, finish)
        for name, function in normal.functions():
            if (name in entries or not entries) and not is_unit(function):
                choose = analysis(normal, name)
                if choose and (result := _outlining(choose, outliner)(function)) is not function:
                    changed[name] = result
        return module.updated(changed | outliner.library.added) if changed else module

    return module_pass(partition, step)


def _outlining(choose: Chooser, outliner: _Outliner) -> Translation:
    translate = Translation()
    translate.register(Var, Type)(lambda term: term)

    @translate.register(Function)
    def _(function: Function) -> Task[Function] | Function:
        return function if is_unit(function) else rebuilt(function)

    @translate.register(SeqExpr)
    def _(code: SeqExpr) -> Task[Expr]:
        """Branches and lambdas are partitioned by themselves, first."""
        runs, blocks = graphs(code), []
        inner = [graph.bindings[node] for graph in runs for node in sorted(graph.fixed)]
        translated = dict(zip(inner, (yield inner)))
        literals = {b.var: b.value for b in inner if _is_literal(b.value)}
        for graph in runs:
            bindings = outliner.bindings(graph, choose(graph), literals)
            blocks.append(graph.kind(tuple([translated.get(b, b) for b in bindings])))
        return seq(blocks, code.body)

    return translate


def _is_literal(value: Expr) -> bool:
    """Whether it is written out in a function: TVM's operators take no variable for a shape."""
    return type(value) is ShapeExpr or (type(value) is PrimValue and not free_vars(value))


def exhaustive(strategy: Strategy) -> Callable[[Module], bool]:
    """The contract that the strategy has nothing left to do."""
    return lambda module: strategy(module) is module


class _Outliner:
    def __init__(self, library: Library, lift_constants: bool, finish: Finisher) -> None:
        self.library, self.lift_constants, self.finish = library, lift_constants, finish
        self.functions: dict[Hashable, tuple[GlobalVar, tuple[Expr, ...]]] = {}
        """For the key of a group, its function and the further arguments that this takes."""

    def bindings(
        self, graph: Graph, chosen: Iterable[Group], literals: dict[Var, Expr]
    ) -> Sequence[Binding]:
        """The graph's bindings, with a call for each group. One that nothing uses stays."""
        live = [(group, graph.outputs(group.members)) for group in chosen]
        groups = {group.members[0]: (group, outputs) for group, outputs in live if outputs}
        if not groups:
            return graph.bindings
        bindings: list[Binding] = []
        for node in graph.schedule([group.members for group, _ in groups.values()]):
            if node in groups:
                bindings += self.call(graph, *groups[node], literals)
            else:
                bindings.append(graph.bindings[node])
        return bindings

    def call(
        self, graph: Graph, group: Group, outputs: list[int], literals: dict[Var, Expr]
    ) -> list[Binding]:
        """The bindings that give the group's outputs their values."""
        results = [graph.bindings[node].var for node in outputs]
        lifted: dict[Var, Expr] = {}
        steps = [self.step(graph.bindings[node], literals, lifted) for node in group.members]
        own = {binding.var for binding in steps}
        used = [part for b in steps for part in parts(b.value) if isinstance(part, Var)]
        inputs = {var: lifted.get(var, var) for var in used if var not in own}
        key = (graph.kind, group.attrs, *_key(steps, inputs, results))
        if key not in self.functions:
            function, sizes = _function(graph.kind, steps, inputs, results, group.attrs)
            function = self.finish(function, self.library.module)
            # Keys tell sizes apart by identity, so two of them may yet give one function.
            define = self.library.share if function.sizes else self.library.add
            self.functions[key] = define(function, _title(steps)), sizes
        callee, sizes = self.functions[key]
        call = Apply(callee, (*inputs.values(), *sizes))
        if len(results) == 1:
            return [VarBinding(results[0], call)]
        both = (DataflowVar if graph.kind is DataflowBlock else Var)("lv", call.ty)
        taken = [
            VarBinding(results[i], both[i]) for _, i in sorted(zip(outputs, range(len(outputs))))
        ]
        return [VarBinding(both, call), *taken]

    def step(self, binding: Binding, literals: dict[Var, Expr], lifted: dict[Var, Expr]) -> Binding:
        """A member with literals written out, and with a variable for each operand to lift."""
        value = binding.value
        if all(isinstance(x, Var) and x not in literals for x in operands(value)):
            return binding

        def inside(atom: Expr, position: int) -> Expr:
            if isinstance(atom, Var):
                return literals.get(atom, atom)
            is_symbolic = type(atom) is ShapeExpr and atom.ty.is_open
            lifts = self.lift_constants if type(atom) is Constant else is_symbolic
            sort = value.op.operand(position).sort if lifts and type(value) is Call else None
            if not lifts or sort in ("Static", "Expr", "ShapeType"):  # these are read as written
                return atom
            lifted[var := Var(f"param_{len(lifted)}", atom.ty)] = atom
            return var

        new = [
            Tuple(tuple([inside(field, i) for field in x.fields]))
            if type(x) is Tuple
            else inside(x, i)
            for i, x in enumerate(operands(value))
        ]
        return VarBinding(binding.var, with_operands(value, tuple(new)))


def _key(steps: list[Binding], inputs: Collection[Var], results: list[Var]) -> list[Hashable]:
    """What decides a group's function, with numbers for variables. It is cheaper than making it."""
    number: dict[Term, int] = {var: position for position, var in enumerate(inputs)}
    key: list[Hashable] = [var.ty for var in inputs]
    for binding in steps:
        value = binding.value
        for part in parts(value):
            if part.interned and (part is value or (isinstance(part, Expr) and operands(part))):
                number[part] = len(key)
                key.append((part.label(), *[number.get(c, c) for c in part.children()]))
        number[binding.var] = len(key)
        key.append((number[value], binding.var.ty))
    return [*key, *[number[var] for var in results]]


def _function(
    kind: type[Block], steps: list[Binding], inputs: Iterable[Var], results: list[Var], attrs: Attrs
) -> tuple[Function, tuple[Expr, ...]]:
    """The closed function; and, if its parameters do not give every size, a shape that does."""
    params = {var: Var(var.name, var.ty, var.span) for var in inputs}
    new: dict[Term, Term] = dict(params.items())
    kept, bindings = set(results), []
    for step in steps:
        var, value = step.var, transform(step.value, lambda part: part, new)
        is_local = kind is DataflowBlock and var not in kept
        new[var] = local = (DataflowVar if is_local else Var)(var.name, var.ty, var.span)
        bindings.append(VarBinding(local, value))
    result = results[0] if len(results) == 1 else Tuple(tuple(results))
    body = seq([kind(tuple(bindings))], transform(result, lambda part: part, new))
    function = Function(tuple(params.values()), body, attrs=attrs)
    if not (free := free_vars(function)):
        return function, ()
    fields = postorder(*(param.ty for param in params), enter=lambda ty: type(ty) is TupleType)
    given = sizes_bound_by(ty for ty in fields if isinstance(ty, TensorType | ShapeType))
    missing = tuple(size for size in free if type(size) is SizeVar and size not in given)
    shape = [Var("sizes", ShapeType(missing))] if missing else []
    closed = function.replace(params=(*function.params, *shape), sizes=(*given, *missing))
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

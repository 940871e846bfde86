"""`partial_evaluate`: online partial evaluation (Jones, Gomard and Sestoft, 1993).

    def @power(%x, %n) { if (%n == 0) { 1 } else { %x * @power(%x, %n - 1) } }
    def @main(%x) { @power(%x, 2) }   ==>   def @main(%x) { %x * (%x * 1) }

The clean-ups already compute constants, take known branches and look into known data. With a
store, and a rule that unfolds calls, they are an evaluator that leaves behind what it cannot do.
A recursive call is unfolded only if that decides its first branch, and fuel bounds the rest.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from functools import cache, partial
from sys import maxsize
from typing import Any

from termir import Module, RuleSet, Strategy, TermirError, ops, rule, wildcards
from termir.ir import (
    Apply,
    Call,
    Constructor,
    Expr,
    Function,
    FuncType,
    GlobalVar,
    If,
    Match,
    RefType,
    SeqExpr,
    ShapeExpr,
    Tuple,
    TypeCheckError,
    Var,
    conflicts,
)
from termir.passes import Site, is_value, operands
from termir.rewrite import Observer, staged
from termir.term import brief, free_vars, postorder

from ..cleanup.beta import recursive_names, tree_of
from ..cleanup.canonicalize import CANONICALIZE
from .common import annotated, internal_functions, on_demand, terms_of
from .function_values import bound_name, lifted_closures, reopen_closure
from .inline import can_unfold, unfolded
from .store import STORE, known_content

FUEL = 40_000
LARGE = 64
"""A local function of more nodes than this is copied only for a call with a known argument."""
MAX_GUESSES = 32
"""How often a function is unfolded, with nothing decided, in code that may not run."""
MAX_SWEEPS = 50
"""After this many sweeps over one function, no more of its calls are unfolded."""

(call,) = wildcards("call")


def deciders(function: Function) -> list[Var] | None:
    """The variables from outside its body on which the function's first branch depends."""
    values: dict[Var, Expr] = {}
    stack: list[Any] = [function.body]
    seen = set()
    while stack:
        if (term := stack.pop()) in seen:
            continue
        seen.add(term)
        if type(term) is SeqExpr:
            values |= {binding.var: binding.value for binding in term.bindings()}
            stack += [term.body, *reversed([binding.value for binding in term.bindings()])]
        elif type(term) is If or type(term) is Match:
            found = dict.fromkeys(free_vars(operands(term)[0]))
            pending = list(found)
            for var in pending:
                new = [v for v in free_vars(values[var]) if v not in found] if var in values else []
                found |= dict.fromkeys(new)
                pending += new
            return [var for var in found if isinstance(var, Var) and var not in values]
        else:
            stack += operands(term)[::-1]
    return None


def is_static(value: Expr, ctx: Site) -> bool:
    """Whether enough is known of a value to branch on it, or to call it."""
    if type(value.ty) is RefType:
        content = known_content(value, ctx)
        return content is not None and _is_known(content, ctx)
    return _is_known(value, ctx)


def _is_known(value: Expr, ctx: Site) -> bool:
    value = ctx.value(value)
    if type(value) is Tuple:
        return any(
            ctx.value(field).interned and is_value(ctx.value(field)) for field in value.fields
        )
    if type(value) is Apply:
        return type(value.callee) is Constructor
    return (
        value.interned and is_value(value) and not (type(value) is ShapeExpr and value.children())
    )


@rule(call.is_a(Call), when=lambda call: "invokes" in call.op.facets, examples=lifted_closures)
def invoke_known_closure(call: Call, ctx: Site) -> Expr | None:
    """invoke_closure(make_closure(@g, (c,)), (x,))  ==>  @g(x, c)"""
    closure, args = map(ctx.value, call.args)
    if getattr(closure, "op", None) is not ops.make_closure or type(args) is not Tuple:
        return None
    function, captured = closure.args[0], ctx.value(closure.args[1])
    try:
        direct = (
            Apply(function, (*args.fields, *captured.fields)) if type(captured) is Tuple else None
        )
    except TypeCheckError:  # it fails when it is run, if it ever is
        return None
    if direct is None or direct.effect > call.effect or conflicts(direct.ty, call.ty):
        return None
    return annotated(direct, call.ty)


class Unfolding:
    """One attempt on one module. Unfolding a function costs its size, in nodes."""

    def __init__(self, module: Module, fuel: int, barred: frozenset[str] = frozenset()) -> None:
        self.module = module
        self.recursive = recursive_names(module)
        self.allowance = fuel + 4 * len(terms_of(module))
        """For each function; all together get four times as much."""
        self.barred = barred
        self.spent: Counter[str | None] = Counter()
        self.guesses: Counter[str] = Counter()
        self.exhausted: set[str] = set()
        self.sweeps: dict[str, set[Expr]] = defaultdict(set)
        self.cost = cache(lambda function: len(postorder(function)))
        self.deciders = cache(deciders)
        rules = RuleSet(
            CANONICALIZE,
            STORE,
            bound_name,
            reopen_closure,
            invoke_known_closure,
            rule(call.is_a(Apply), alone=False)(self.unfold_call),
            max_firings=maxsize,
        )
        self.rules = on_demand(internal_functions(module), rules)

    def unfold_call(self, call: Apply, ctx: Site) -> Expr | None:
        callee: Any = call.callee
        if type(callee) is GlobalVar:
            function: Any = self.module[callee.name]
            name, is_recursive = f"@{callee.name}", callee.name in self.recursive
        else:
            function = ctx.value(callee)
            name = getattr(callee, "name", "fn")
            is_recursive = type(function) is Function and callee in free_vars(function)
        if not can_unfold(function) or _is_unit(function) or name in self.barred:
            return None
        if not self.is_decided(function, call, ctx):
            if is_recursive or not (type(callee) is GlobalVar or _is_cheap(function, call, ctx)):
                return None
            if ctx.frame.is_branch or len(ctx.functions) > 1:
                self.guesses[name] += 1  # it may yet be recursive, through a cell or through data
                if self.guesses[name] > MAX_GUESSES:
                    return None
        return unfolded(function, call, ctx) if self.pays(name, function, ctx) else None

    def is_decided(self, function: Function, call: Apply, ctx: Site) -> bool:
        """Whether the first branch's way is known; without a branch, whether some data is."""
        needs, given = self.deciders(function), dict(zip(function.params, call.args))
        if needs is None:
            return any(type(arg.ty) is not FuncType and is_static(arg, ctx) for arg in call.args)
        return all(is_static(given.get(var, var), ctx) for var in needs)

    def pays(self, name: str, function: Function, ctx: Site) -> bool:
        self.sweeps[ctx.name].add(ctx.root)
        has_fuel = self.spent[name] < self.allowance and self.spent[None] < 4 * self.allowance
        if not has_fuel or len(self.sweeps[ctx.name]) > MAX_SWEEPS:
            self.exhausted.add(name)
            return False
        self.spent.update(dict.fromkeys((name, None), self.cost(function)))
        return True


def _is_cheap(function: Function, call: Apply, ctx: Site) -> bool:
    return any(is_static(arg, ctx) for arg in call.args) or bool(tree_of(function.body, LARGE))


def _is_unit(function: Function) -> bool:
    return "Primitive" in function.attrs or "Composite" in function.attrs


def partial_evaluate(fuel: int = FUEL) -> Strategy:
    """Run at compile time what does not depend on the inputs: calls, branches, data and cells."""
    if type(fuel) is not int or fuel < 0:
        raise TermirError(f"fuel is a number of nodes, found {brief(fuel)}")

    def plan(module: Module) -> Strategy:
        return Strategy(partial(_evaluated, fuel))

    parts = Unfolding(Module(), fuel).rules
    return staged(plan, parts).described("partial_evaluate", _is_reduced)


def _evaluated(fuel: int, module: Module, observer: Observer | None) -> Module:
    first = Unfolding(module, fuel)
    unrolled = first.rules(module, observer)
    if not first.exhausted:
        return unrolled
    # A loop that was cut short is left rolled up, unless unrolling made the program smaller.
    rolled = Unfolding(module, fuel, frozenset(first.exhausted)).rules(module, observer)
    return min(rolled, unrolled, key=lambda result: len(terms_of(result)))


def _is_reduced(module: Module) -> bool:
    """Whether nothing is left that can be done without unfolding a call."""
    return _REDUCTIONS(module) == module


_REDUCTIONS = CANONICALIZE + STORE

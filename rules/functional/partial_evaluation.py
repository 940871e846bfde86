"""`partial_evaluate`: online partial evaluation (Jones, Gomard and Sestoft, 1993).

    def @power(%x, %n) { if (%n == 0) { 1 } else { %x * @power(%x, %n - 1) } }
    def @main(%x) { @power(%x, 2) }   ==>   def @main(%x) { %x * (%x * 1) }

The clean-ups already compute constants, take known branches and look into known data. With a
store, and a rule that unfolds calls, they are an evaluator that leaves behind what it cannot do.
A recursive call is unfolded only if that decides its first branch, and fuel bounds the rest.
"""

from __future__ import annotations

from collections.abc import Container
from functools import cache
from math import inf
from sys import maxsize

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
from termir.rewrite import Observer
from termir.term import Term, Variable, brief, free_vars, postorder, reach

from ..cleanup.beta import recursive_names, tree_of
from ..cleanup.canonicalize import CANONICALIZE
from ..cleanup.folding import FOLDING
from .common import annotated, internal_functions, terms_of
from .function_values import bound_name, lifted_closures, reopen_closure
from .inline import can_unfold, on_demand, unfolded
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
    values: dict[Term, Expr] = {}

    def needs(var: Variable) -> tuple[Variable, ...]:
        return free_vars(values[var]) if var in values else ()

    stack, seen = [function.body], set()
    while stack:
        if (term := stack.pop()) in seen:
            continue
        seen.add(term)
        match term:
            case SeqExpr():
                values |= {binding.var: binding.value for binding in term.bindings()}
                stack += [term.body, *reversed([binding.value for binding in term.bindings()])]
            case If(subject) | Match(subject):
                used = reach(free_vars(subject), needs)
                return [var for var in used if isinstance(var, Var) and var not in values]
            case _:
                stack += operands(term)[::-1]
    return None


def is_static(value: Expr, ctx: Site) -> bool:
    """Whether enough is known of a value to branch on it, or to call it."""
    known = known_content(value, ctx) if isinstance(value.ty, RefType) else value
    match None if known is None else ctx.value(known):
        case None | Var():
            return False
        case Tuple(fields):
            return any(f.interned and is_value(f) for f in map(ctx.value, fields))
        case Apply() as data:
            return isinstance(data.callee, Constructor)
        case ShapeExpr() as shape:
            return not shape.children()
        case other:
            return is_value(other)


@rule(call.is_a(Call), when=lambda call: call.op.invokes, examples=lifted_closures)
def invoke_known_closure(call: Call, ctx: Site) -> Expr | None:
    """invoke_closure(make_closure(@g, (c,)), (x,))  ==>  @g(x, c)"""
    match tuple(map(ctx.value, call.args)):
        case Call(ops.make_closure, (function, captured)), Tuple(args):
            if not isinstance(captures := ctx.value(captured), Tuple):
                return None
            try:
                direct = function(*args, *captures.fields)
            except TypeCheckError:  # it fails when it is run, if it ever is
                return None
            if direct.effect <= call.effect and not conflicts(direct.ty, call.ty):
                return annotated(direct, call.ty)
    return None


def _unfolding(module: Module, fuel: int, barred: Container[str], exhausted: set[str]) -> Strategy:
    """One attempt. It unfolds nothing `barred`, and adds what runs out of fuel to `exhausted`."""
    recursive = recursive_names(module)
    allowance = fuel + 4 * len(terms_of(module))
    size, decided_by = cache(lambda function: len(postorder(function))), cache(deciders)

    def is_decided(function: Function, call: Apply, ctx: Site) -> bool:
        """Whether the first branch's way is known; without a branch, whether some data is."""
        needs, given = decided_by(function), dict(zip(function.params, call.args))
        if needs is None:
            return any(not isinstance(a.ty, FuncType) and is_static(a, ctx) for a in call.args)
        return all(is_static(given.get(var, var), ctx) for var in needs)

    def has_fuel(name: str, function: Function, ctx: Site) -> bool:
        """Unfolding a function costs its size, of its own allowance and of one for all."""
        is_new_sweep = ctx.spend(("sweep", ctx.name, ctx.root), 1, 1)
        ctx.spend(("sweeps", ctx.name), is_new_sweep, inf)
        return (
            ctx.spend(("sweeps", ctx.name), 0, MAX_SWEEPS)
            and ctx.spend(("fuel", name), size(function), allowance)
            and ctx.spend("fuel", size(function), 4 * allowance)
        )

    @rule(call.is_a(Apply), alone=False)
    def unfold_call(call: Apply, ctx: Site) -> Expr | None:
        callee = call.callee
        function: Expr
        if isinstance(callee, GlobalVar):
            function, name = module[callee.name], f"@{callee.name}"
        else:
            function, name = ctx.value(callee), getattr(callee, "name", "fn")
        if not can_unfold(function) or _is_unit(function) or name in barred:
            return None
        if not is_decided(function, call, ctx):
            if isinstance(callee, GlobalVar):
                is_worthwhile = callee.name not in recursive
            else:
                is_recursive = isinstance(callee, Var) and callee in free_vars(function)
                is_worthwhile = not is_recursive and _is_cheap(function, call, ctx)
            # Code that may not run may yet be recursive, through a cell or through data.
            is_guess = ctx.in_branch or len(ctx.functions) > 1
            if not is_worthwhile or (is_guess and not ctx.spend(("guesses", name), 1, MAX_GUESSES)):
                return None
        if has_fuel(name, function, ctx):
            return unfolded(function, call, ctx)
        exhausted.add(name)
        return None

    closures = RuleSet(bound_name, reopen_closure, invoke_known_closure)
    rules = RuleSet(CANONICALIZE, STORE, closures, unfold_call, max_firings=maxsize)
    return on_demand(internal_functions(module), rules)


def _is_cheap(function: Function, call: Apply, ctx: Site) -> bool:
    return any(is_static(arg, ctx) for arg in call.args) or bool(tree_of(function.body, LARGE))


def _is_unit(function: Function) -> bool:
    return "Primitive" in function.attrs or "Composite" in function.attrs


def partial_evaluate(fuel: int = FUEL) -> Strategy:
    """Run at compile time what does not depend on the inputs: calls, branches, data and cells."""
    if type(fuel) is not int or fuel < 0:
        raise TermirError(f"fuel is a number of nodes, found {brief(fuel)}")

    def evaluate(module: Module, observer: Observer | None) -> Module:
        exhausted: set[str] = set()
        unrolled = _unfolding(module, fuel, (), exhausted)(module, observer)
        if not exhausted:
            return unrolled
        # A loop that was cut short is left rolled up, unless unrolling made the program smaller.
        rolled = _unfolding(module, fuel, exhausted, set())(module, observer)
        return min(rolled, unrolled, key=lambda result: len(terms_of(result)))

    rules = _unfolding(Module(), fuel, (), set())
    return Strategy(evaluate, rules).described("partial_evaluate", _is_reduced)


def _is_reduced(module: Module) -> bool:
    """Whether nothing is left that can be done without a budget: for calls, or for folding."""
    return _REDUCTIONS(module) == module


_REDUCTIONS = RuleSet(*[rule for rule in CANONICALIZE if rule not in FOLDING.rules], STORE)

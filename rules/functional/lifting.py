"""`lambda_lift` (Johnsson, 1985): each local function becomes a global, which takes its captures.

    def @main(%n) {                   def @main_f(%x, %n) { %x + %n }
      let %f = fn (%x) { %x + %n };   def @main(%n) {
      %f(1)                     ==>     let %f = make_closure(@main_f, (%n,));
    }                                   invoke_pure_closure(%f, (1,))
                                      }

A closure is first declared with the function's type, so that every rule keeps types. Where
nothing needs that type it then goes, since Relax's closures have none.
"""

from __future__ import annotations

from collections import Counter
from typing import Any

from termir import Module, RuleSet, Strategy, ops, rule, sequence, wildcards
from termir.ir import (
    ANY,
    Apply,
    Binding,
    Call,
    DataflowBlock,
    Expr,
    Function,
    FuncType,
    GlobalVar,
    SeqExpr,
    ShapeExpr,
    Tuple,
    TypeVar,
    Var,
    VarBinding,
    erase,
    let,
    sizes_bound_by,
)
from termir.passes import Site
from termir.rewrite import staged
from termir.term import Term, free_vars, postorder

from .captures import closed_over
from .common import (
    Convention,
    Conventions,
    annotated,
    callee_name,
    known_functions,
    mentions,
    terms_of,
)
from .function_values import at_types, bound_name, is_polymorphic, without_types

v, f, g, e, args, captured = wildcards("v f g e args captured")


def _stays(function: Function) -> bool:
    """A fused or offloaded function is one operation to its backend."""
    return "Primitive" in function.attrs or "Compiler" in function.attrs


def _taking_captures(function: Function, itself: Var | None) -> tuple[Function, list[Expr]]:
    """Captures go last. Sizes need no parameter of their own if the others bind them."""
    closed, passed = closed_over(function, itself)
    extra, own = closed.params[: len(passed)], function.params
    bound = sizes_bound_by(param.ty for param in (*own, *extra[1:]))
    if passed and type(passed[0]) is ShapeExpr and {*free_vars(passed[0])} <= {*bound}:
        extra, passed = extra[1:], passed[1:]
    body = function.body
    if any(erase(param.ty, extra) is not param.ty for param in own):  # it would come too early
        own = tuple(Var(p.name, erase(p.ty, (*own, *extra))) for p in own)
        body = let(zip(function.params, own), body)
    return closed.replace(params=(*own, *extra), body=body), passed


def lifted(function: Function, itself: Var | None, ctx: Site) -> Expr:
    """fn (x) { e }  ==>  make_closure(@g, (c,)), with  def @g(x, c) { e }"""
    types = tuple(var for var in free_vars(function) if type(var) is TypeVar)
    new, passed = _taking_captures(function, itself)
    new = new.replace(type_params=(*types, *function.type_params))
    name = ctx.fresh_name(f"{ctx.name}_{getattr(itself, 'name', 'lambda')}")
    value: Expr = GlobalVar(name, new.ty)
    if not passed and not (types and function.type_params):
        value = at_types(value, types)
    else:  # the closure is as polymorphic as the function was, whatever stands in here
        callee = at_types(value, (*types, *[ANY] * len(function.type_params)))
        value = ops.make_closure(callee, Tuple(tuple(passed)))
    if itself is not None and itself in free_vars(function):
        new = new.replace(body=let([(itself, value)], new.body))
    ctx.define(name, new)
    return value


@rule(VarBinding(v, f.is_a(Function)), when=lambda v, f, ctx: v is ctx.itself and not _stays(f))
def lift_named(v: Var, f: Function, ctx: Site) -> Binding:
    return VarBinding(v, lifted(f, v, ctx))


@rule(f.is_a(Function), when=lambda f, ctx: ctx.functions and ctx.itself is None and not _stays(f))
def lift_anonymous(f: Function, ctx: Site) -> Expr:
    return annotated(lifted(f, None, ctx), f.ty)


@rule(Apply(ops.make_closure(g, Tuple(captured)), args))
def call_itself(g: Any, captured: tuple[Expr, ...], args: tuple[Expr, ...], ctx: Site) -> Any:
    """Inside @g,  make_closure(@g, (c,))(x)  ==>  @g(x, c)"""
    is_recursive = getattr(without_types(g), "name", None) == ctx.name
    return Apply(g, (*args, *captured)) if is_recursive else None


def _is_closure(binding: Any) -> bool:
    """One that is or holds a polymorphic function is beyond Relax, and keeps its type."""
    is_typed = type(binding) is VarBinding and type(binding.var.ty) is FuncType
    if not is_typed or binding.value.ty is not ANY:
        return False
    held = free_vars(binding.value) if type(binding.value) is Call else ()
    return not any(is_polymorphic(var.ty) for var in (binding.var, *held) if isinstance(var, Var))


def _untyped_results(module: Module) -> Strategy:
    """A function that makes a closure, for callers who only call it, says no more than Relax."""
    known = {n: f for n, f in known_functions(module).items() if type(f.ret_ty) is FuncType}
    terms = terms_of(module) if known else []
    uses = mentions(terms)
    blocks = [term for term in terms if type(term) is DataflowBlock]
    outputs = {b for block in blocks for b in block.bindings if type(b.var) is Var}
    for b in terms:
        if type(b) is VarBinding and b.var.ty is b.value.ty and b not in outputs:
            uses[b.value] -= uses[b.var] == 1 and callee_name(b.value) in known
    passed_on = {callee_name(term) for term in terms if uses[term]}
    new = Conventions()
    for name, function in known.items():
        body: Any = function.body
        is_fresh = type(body) is SeqExpr and uses[body.body] == 2 and name not in passed_on
        if is_fresh and any(b.var is body.body and _is_closure(b) for b in body.bindings()):
            new[name] = Convention(function.replace(ret_ty=ANY))
    return new.installed(new.calls())


def only_called(root: Term) -> dict[Var, bool]:
    """The closures that need no function type, and whether a plain call of each is left."""
    terms = postorder(root)
    uses: Counter[Any] = mentions(terms)
    for term in terms:
        if type(term) is Call and "invokes" in term.op.facets:
            uses[term.args[0]] -= 1
        elif type(term) is Function and term.ret_ty is ANY and type(term.body) is SeqExpr:
            uses[term.body.body] -= 1
    called = {term.function for term in terms if type(term) is Apply}
    return {b.var: b.var in called for b in terms if _is_closure(b) and uses[b.var] == 1}


@rule(
    e.is_a(Apply),
    when=lambda e, ctx: not e.function.interned and e.function in ctx.fact(only_called),
)
def invoke(e: Apply) -> Any:
    op = ops.invoke_closure if e.effect else ops.invoke_pure_closure
    return op(e.function, Tuple(e.args), ty_args=(e.ty,))


@rule(
    e.is_a(VarBinding),
    when=lambda e, ctx: _is_closure(e) and ctx.fact(only_called).get(e.var) is False,
)
def forget_type(e: VarBinding) -> Binding:
    return VarBinding(type(e.var)(e.var.name, ANY, e.var.span), e.value)


def has_no_lambdas(module: Module) -> bool:
    inner = [part for term in terms_of(module) for part in term.children()]
    return all(_stays(part) for part in inner if type(part) is Function)


_PASS = sequence(
    RuleSet(lift_named, lift_anonymous, bound_name, call_itself),
    staged(_untyped_results),
    RuleSet(invoke, forget_type),
).described("lambda_lift", has_no_lambdas)


def lambda_lift() -> Strategy:
    """Make every local function a global one, and a closure of it if it captures anything."""
    return _PASS

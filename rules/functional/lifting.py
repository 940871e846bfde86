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

from termir import Module, RuleSet, Strategy, ops, rule, wildcards
from termir.ir import (
    ANY,
    Apply,
    Binding,
    Call,
    DataflowBlock,
    DataflowVar,
    Expr,
    Function,
    FuncType,
    GlobalVar,
    MatchCast,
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
from termir.term import Term, free_vars, postorder

from .captures import closed_over
from .common import annotated, callee_name, if_module_holds, terms_of
from .function_values import at_types, bound_name, is_polymorphic, without_types
from .signatures import (
    Redefinition,
    Redefinitions,
    changing_signatures,
    following_calls,
    known_functions,
    mentions,
)

v, f, g, e, args, captured = wildcards("v f g e args captured")


def _stays(function: Function) -> bool:
    """A fused or offloaded function is one operation to its backend."""
    return "Primitive" in function.attrs or "Compiler" in function.attrs


def _taking_captures(function: Function, itself: Var | None) -> tuple[Function, list[Expr]]:
    """Captures go last. Sizes need no parameter of their own if the others bind them."""
    closed, passed = closed_over(function, itself)
    extra, own = closed.params[: len(passed)], function.params
    bound = sizes_bound_by(param.ty for param in (*own, *extra[1:]))
    if passed and isinstance(passed[0], ShapeExpr) and {*free_vars(passed[0])} <= {*bound}:
        extra, passed = extra[1:], passed[1:]
    body = function.body
    if any(erase(param.ty, extra) is not param.ty for param in own):  # it would come too early
        own = tuple(Var(p.name, erase(p.ty, (*own, *extra))) for p in own)
        body = let(zip(function.params, own), body)
    return closed.replace(params=(*own, *extra), body=body), passed


def lifted(function: Function, itself: Var | None, ctx: Site) -> Expr:
    """fn (x) { e }  ==>  make_closure(@g, (c,)), with  def @g(x, c) { e }"""
    types = tuple(var for var in free_vars(function) if isinstance(var, TypeVar))
    new, passed = _taking_captures(function, itself)
    new = new.replace(type_params=(*types, *function.type_params))
    name = ctx.fresh_name(f"{ctx.name}_{'lambda' if itself is None else itself.name}")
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
def call_itself(
    g: Expr, captured: tuple[Expr, ...], args: tuple[Expr, ...], ctx: Site
) -> Expr | None:
    """Inside @g,  make_closure(@g, (c,))(x)  ==>  @g(x, c)"""
    name = without_types(g)
    return g(*args, *captured) if isinstance(name, GlobalVar) and name.name == ctx.name else None


def _is_closure(binding: Binding) -> bool:
    """One that is or holds a polymorphic function is beyond Relax, and keeps its type."""
    var, value = binding.var, binding.value
    if value.ty is not ANY or not isinstance(var.ty, FuncType) or isinstance(binding, MatchCast):
        return False
    held = free_vars(value) if isinstance(value, Call) else ()
    return not any(isinstance(v, Var) and is_polymorphic(v.ty) for v in (var, *held))


def _untyped_results(module: Module) -> Redefinitions:
    """A function that makes a closure, for callers who only call it, says no more than Relax."""
    known = known_functions(module, lambda function: isinstance(function.ret_ty, FuncType))
    terms = terms_of(module) if known else []
    uses = mentions(terms)  # a binding counts as one use of its variable, and one of its value
    blocks = [term for term in terms if isinstance(term, DataflowBlock)]
    outputs = {b for block in blocks for b in block.bindings if not isinstance(b.var, DataflowVar)}
    for b in terms:
        if isinstance(b, VarBinding) and b.var.ty is b.value.ty and b not in outputs:
            uses[b.value] -= uses[b.var] == 1 and callee_name(b.value) in known
    passed_on = {callee_name(term) for term in terms if uses[term]}

    def returns_new_closure(body: Expr) -> bool:
        if not isinstance(body, SeqExpr) or uses[body.body] != 2:
            return False
        return any(b.var is body.body and _is_closure(b) for b in body.bindings())

    return {
        name: Redefinition(function.replace(ret_ty=ANY))
        for name, function in known.items()
        if name not in passed_on and returns_new_closure(function.body)
    }


def only_called(root: Term) -> dict[Expr, bool]:
    """The closures that need no function type, and whether a plain call of each is left."""
    terms = postorder(root)
    uses = mentions(terms)
    uses.subtract(term.args[0] for term in terms if type(term) is Call and term.op.invokes)
    untyped = [term.body for term in terms if type(term) is Function and term.ret_ty is ANY]
    uses.subtract(body.body for body in untyped if isinstance(body, SeqExpr))
    called = {term.function for term in terms if type(term) is Apply}
    closures = [term.var for term in terms if type(term) is VarBinding and _is_closure(term)]
    return {var: var in called for var in closures if uses[var] == 1}


@rule(e.is_a(Apply), when=lambda e: isinstance(e.function, Var))
def invoke(e: Apply, ctx: Site) -> Expr | None:
    """f(x)  ==>  invoke_closure(f, (x,))"""
    if e.function not in ctx.fact(only_called):
        return None
    op = ops.invoke_closure if e.effect else ops.invoke_pure_closure
    return op(e.function, Tuple(e.args), ty_args=(e.ty,))


@rule(e.is_a(VarBinding), when=lambda e: _is_closure(e))
def forget_type(e: VarBinding, ctx: Site) -> Binding | None:
    """let f: fn(A) -> B = make_closure(...)  ==>  let f: Any = ...,  once it is only invoked"""
    is_only_invoked = ctx.fact(only_called).get(e.var) is False
    return VarBinding(e.var.replace(ty=ANY), e.value) if is_only_invoked else None


def has_no_lambdas(module: Module) -> bool:
    inner = postorder(*(function.body for _, function in module.functions()))
    return all(_stays(term) for term in inner if isinstance(term, Function))


_PASS = if_module_holds(
    (Function, FuncType),
    RuleSet(lift_named, lift_anonymous, bound_name, call_itself),
    changing_signatures(_untyped_results, lambda new: RuleSet(following_calls(new))),
    if_module_holds([FuncType], RuleSet(invoke, forget_type)),
).described("lambda_lift", has_no_lambdas)


def lambda_lift() -> Strategy:
    """Make every local function a global one, and a closure of it if it captures anything."""
    return _PASS

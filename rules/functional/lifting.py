"""`lambda_lift` (Johnsson, 1985): each local function becomes a global, which takes its captures.

    def @main(%n) {                   def @main_f(%x, %n) { %x + %n }
      let %f = fn (%x) { %x + %n };   def @main(%n) {
      %f(1)                     ==>     let %f = make_closure(@main_f, (%n,));
    }                                   invoke_pure_closure(%f, (1,))
                                      }

It has three steps, each of which changes types:

1. Literals become globals, outermost first. A closure keeps the function's type.
2. A function that makes a closure, for callers who only call it, returns an `Any`.
3. A closure that is only called loses its type too, since Relax's closures have none.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TypeGuard

from termir import Module, RuleSet, Strategy, ops, rule, sequence, wildcards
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
    ShapeType,
    Tuple,
    TypeVar,
    Var,
    VarBinding,
    erase,
    is_subtype,
    let,
    seq,
    sizes_bound_by,
)
from termir.passes import (
    Site,
    Translation,
    holds,
    is_straight,
    map_functions,
    module_pass,
    operands,
    rebuilt,
)
from termir.term import NameSupply, Task, Term, free_vars, postorder, substitute

from ..cleanup.normal_form import merge_blocks
from .captures import Captures, captures_of
from .common import annotated, bindings_and_result, callee_name, name_supply, terms_of
from .function_values import at_types, is_name, is_polymorphic, signature, without_types
from .signatures import (
    Redefinition,
    Redefinitions,
    changing_signatures,
    following_calls,
    known_functions,
    mentions,
)

g, args, captured = wildcards("g args captured")


def _stays(function: Function) -> bool:
    """A fused or offloaded function is one operation to its backend."""
    return "Primitive" in function.attrs or "Compiler" in function.attrs


def _is_lambda(term: Term) -> TypeGuard[Function]:
    return type(term) is Function and not _stays(term)


def _has_literal(function: Function) -> bool:
    """A glance mostly finds one, or shows straight-line code."""
    values = [binding.value for binding in bindings_and_result(function.body)[0]]
    if Function in map(type, values):
        return True
    return not is_straight(function.body) and holds(function, Function)


def _closed(function: Function, captures: Captures) -> tuple[Function, tuple[Expr, ...]]:
    """The function with its captures as last parameters, and what to pass for them."""
    own, body, (sizes, extra, types) = function.params, function.body, captures
    passed: tuple[Expr, ...] = extra
    if sizes and not {*sizes} <= {*sizes_bound_by(param.ty for param in (*own, *extra))}:
        passed, extra = (ShapeExpr(sizes), *passed), (Var("sizes", ShapeType(sizes)), *extra)
    if any(erase(param.ty, extra) is not param.ty for param in own):  # it would come too early
        own = tuple(Var(p.name, erase(p.ty, (*own, *extra))) for p in own)
        body = let(zip(function.params, own), body)
    closed = function.replace(
        params=(*own, *extra),
        body=body,
        attrs=function.attrs.without("global_symbol"),
        type_params=(*types, *function.type_params),
        sizes=(*sizes, *function.sizes),
    )
    return closed, passed


def _closure(name: GlobalVar, passed: tuple[Expr, ...], types: tuple[TypeVar, ...]) -> Expr:
    """It is as polymorphic as the function was, whatever stands in for its own type parameters."""
    own = len(signature(name).type_params) - len(types)
    if not passed and not (types and own):
        return at_types(name, types)
    return Call(ops.make_closure, (at_types(name, (*types, *[ANY] * own)), Tuple(passed)))


@rule(Apply(ops.make_closure(g, Tuple(captured)), args))
def call_itself(
    g: Expr, captured: tuple[Expr, ...], args: tuple[Expr, ...], ctx: Site
) -> Expr | None:
    """Inside @g,  make_closure(@g, (c,))(x)  ==>  @g(x, c)"""
    is_own = ctx.functions and without_types(g).ty is ctx.functions[0].ty
    return g(*args, *captured) if is_own else None


_CALL_ITSELF, _MERGE = RuleSet(call_itself), RuleSet(merge_blocks)


def _with_names(value: Expr, names: Mapping[Term, Expr]) -> Expr:
    used = [var for var in free_vars(value) if var in names] if names else ()
    return substitute(value, {var: names[var] for var in used}) if used else value


class _Lifter:
    """Lifts the literals of one global, then those in what it has lifted, and so on."""

    def __init__(self, root: str, function: Function, names: NameSupply) -> None:
        self.root, self.names = root, names
        self.functions = [(root, function)]
        """The global and those made from it. The list grows as it is worked through."""
        self.recursive: set[str] = set()

    def lifted(self) -> Iterator[tuple[str, Function]]:
        for name, function in self.functions:
            if _has_literal(function):
                function = self.without_lambdas(function)
            yield name, _CALL_ITSELF(function) if name in self.recursive else function

    def lift(self, function: Function, itself: Var | None) -> Expr:
        """fn (x) { e }  ==>  make_closure(@g, (c,)),  with  def @g(x, c) { e }"""
        captures = captures_of(function, itself)
        new, passed = _closed(function, captures)
        name = self.names.fresh(f"{self.root}_{'lambda' if itself is None else itself.name}")
        value = _closure(GlobalVar(name, new.ty), passed, captures.types)
        if itself is not None and itself in free_vars(function):
            if is_name(value):
                new = new.replace(body=substitute(new.body, {itself: value}))
            else:
                new = new.replace(body=let([(itself, value)], new.body))
                self.recursive.add(name)
        self.functions.append((name, new))
        return value

    def without_lambdas(self, function: Function) -> Function:
        translate, unnamed = Translation(), []

        @translate.register(Function)
        def literal(old: Function) -> Task[Function] | Expr:
            if _stays(old):
                return rebuilt(old)
            unnamed.append(old)
            return annotated(self.lift(old, None), old.ty)

        @translate.register(SeqExpr)
        def code(old: SeqExpr) -> Task[Expr]:
            """A variable for a name gives way to that name, and so is never captured."""
            blocks = []
            names: dict[Term, Expr] = {}
            for block in old.blocks:
                bindings = []
                for binding in block.bindings:
                    names.pop(var := binding.var, None)  # it was local to an earlier block
                    value = _with_names(binding.value, names)
                    is_let = type(binding) is VarBinding
                    value = self.lift(value, var) if is_let and _is_lambda(value) else (yield value)
                    if is_let and is_name(value) and is_subtype(value.ty, var.ty):
                        names[var] = value
                    else:
                        bindings.append(binding.replace(value=value))
                blocks.append(block.rebuild(tuple(bindings)))
            return seq(blocks, (yield _with_names(old.body, names)))

        result = function.replace(body=translate(function.body))
        return _MERGE(result) if unnamed else result


@module_pass
def lift_lambdas(module: Module) -> Module:
    names = name_supply(module)
    lifters = [_Lifter(name, f, names) for name, f in module.functions() if _has_literal(f)]
    lifted = {name: function for lifter in lifters for name, function in lifter.lifted()}
    return module.updated(lifted) if lifted else module


def _is_closure(binding: Binding) -> bool:
    """One that is or holds a polymorphic function is beyond Relax, and keeps its type."""
    var, value = binding.var, binding.value
    if value.ty is not ANY or not isinstance(var.ty, FuncType) or isinstance(binding, MatchCast):
        return False
    held = operands(value.args[1]) if type(value) is Call and value.op is ops.make_closure else ()
    return not any(type(v) is Var and is_polymorphic(v.ty) for v in (var, *held))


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


def _may_bind_closure(function: Function) -> bool:
    body = function.body
    return (
        any(map(_is_closure, body.bindings())) if is_straight(body) else holds(function, FuncType)
    )


def only_called(function: Function) -> list[Var]:
    """The closures that need no function type."""
    if not _may_bind_closure(function):
        return []
    terms = [*postorder(function.body), function]
    uses = mentions(terms)
    uses.subtract([term.args[0] for term in terms if type(term) is Call and term.op.invokes])
    untyped = [term.body for term in terms if type(term) is Function and term.ret_ty is ANY]
    uses.subtract([body.body for body in untyped if isinstance(body, SeqExpr)])
    closures = [term.var for term in terms if type(term) is VarBinding and _is_closure(term)]
    return [var for var in closures if uses[var] == 1]


def _with_untyped_closures(name: str, function: Function) -> Function:
    """let f: fn(A) -> B = c; f(x)  ==>  let f: Any = c; invoke_closure(f, (x,))"""
    if not (untyped := {var: var.replace(ty=ANY) for var in only_called(function)}):
        return function
    translate = Translation(untyped)

    @translate.register(Apply)
    def invoke(call: Apply) -> Task[Expr]:
        if not isinstance(call.function, Var) or call.function not in untyped:
            return (yield from rebuilt(call))
        op = ops.invoke_closure if call.effect else ops.invoke_pure_closure
        args = Tuple(tuple((yield call.args)))
        return Call(op, (untyped[call.function], args), ty_args=(call.ty,))

    return function.replace(body=translate(function.body))


@module_pass
def forget_closure_types(module: Module) -> Module:
    return map_functions(module, _with_untyped_closures, relink=False)


def has_no_lambdas(module: Module) -> bool:
    inner = postorder(*(function.body for _, function in module.functions()))
    return all(_stays(term) for term in inner if isinstance(term, Function))


_STEPS = sequence(
    lift_lambdas,
    changing_signatures(_untyped_results, lambda new: RuleSet(following_calls(new))),
    forget_closure_types,
).described("lambda_lift", has_no_lambdas)


def lambda_lift() -> Strategy:
    """Make every local function a global one, and a closure of it if it captures anything."""
    return _STEPS

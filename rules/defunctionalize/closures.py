"""The rules of defunctionalization, all of which keep types.

A function value becomes a constructor applied to what it captures, and a call of one a call of
`apply`. Both still have the types of before; they are defined when those change.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from termir import Module, RuleSet, parse, rule, wildcards
from termir.ir import (
    Apply,
    Binding,
    Call,
    Constructor,
    Expr,
    Function,
    FuncType,
    GlobalVar,
    ShapeExpr,
    ShapeType,
    Type,
    TypeVar,
    UnsupportedError,
    Var,
    VarBinding,
    erase,
    let,
)
from termir.passes import Site
from termir.rewrite import Named
from termir.term import brief, free_vars

from ..functional.captures import closed_over
from ..functional.function_values import is_name, uses_cell, value_rules

v, b, e, f, args = wildcards("v b e f args")


class Closure(NamedTuple):
    """The value of `constructor(*captures)` is `target` with these as its first arguments."""

    constructor: Constructor
    target: Expr


def _require_monomorphic(term: Expr) -> None:
    ty: Any = term.ty
    if ty.type_params or any(type(var) is TypeVar for var in free_vars(ty)):
        raise UnsupportedError(
            f"the function value {brief(term, 60)} has the polymorphic type {ty}; "
            "only its instances at known types can become data"
        )


def _closed(ty: Type) -> Type:
    return erase(ty, free_vars(ty))


def _returned_name() -> list[Module]:
    text = """def @double(%x: int32) { %x + %x }
    def @choose() { @double }
    def @main(%x: int32) { @choose()(%x) }"""
    return [parse(text)]


def _function_operand() -> list[Module]:
    return [parse("def @main(%x: int32) { invoke_pure_closure[int32](fn () { %x }, ()) }")]


@rule(e.is_a(Call), examples=_function_operand)
def refuse_function_operands(e: Call) -> None:
    """An operator such as `call_tir` takes a name as it is; only a cell stores a function."""
    for part in () if uses_cell(e) else e.args:
        if type(part.ty) is FuncType and not is_name(part):
            raise UnsupportedError(f"{e.op.name} takes a function, which cannot be data")


class Closures:
    """The rules for one module, and the constructors and `apply`s that they have promised."""

    def __init__(self) -> None:
        self.closures: dict[str, Closure] = {}
        self.applies: dict[FuncType, GlobalVar] = {}
        self.rules = RuleSet(
            rule(Named(VarBinding(v, f.is_a(Function)), b), alone=False)(self.lift_bound_lambda),
            rule(f.is_a(Function), alone=False)(self.lift_lambda),
            rule(Apply(f, args), alone=False)(self.call_through_apply),
            refuse_function_operands,
            value_rules("close", self.close, alone=False, examples=_returned_name),
            drop_orphans=False,
        )

    def closure(self, ty: Type, target: Expr, captured: list[Expr], ctx: Site) -> Expr:
        hint = getattr(getattr(target, "function", target), "name", "extern")
        name = ctx.fresh_name(f"Fn_{hint}", target)
        constructor = Constructor(name, FuncType(tuple(_closed(c.ty) for c in captured), ty))
        self.closures[name] = Closure(constructor, target)
        return Apply(constructor, tuple(captured))

    def lift(self, function: Function, itself: Var | None, ctx: Site) -> Expr:
        """fn (x) { body }  ==>  Fn_g(captures), with  def @g(captures, x) { body }"""
        _require_monomorphic(function)
        if any(type(var) is TypeVar for var in free_vars(function)):
            raise UnsupportedError(f"{brief(function, 60)} uses a type parameter of an entry point")
        lifted, captured = closed_over(function, itself)
        name = ctx.fresh_name(itself.name if itself is not None else "lambda", (function, itself))
        closure = self.closure(function.ty, GlobalVar(name, lifted.ty), captured, ctx)
        if itself is not None and itself in free_vars(function):
            lifted = lifted.replace(body=let([(itself, closure)], function.body))
        ctx.define(name, lifted)
        return closure

    def lift_bound_lambda(self, b: Binding, v: Var, f: Function, ctx: Site) -> Expr | None:
        return self.lift(f, v, ctx) if b.value is f else None

    def lift_lambda(self, f: Function, ctx: Site) -> Expr | None:
        return self.lift(f, None, ctx) if ctx.functions else None

    def call_through_apply(self, f: Expr, args: tuple[Expr, ...], ctx: Site) -> Expr | None:
        """f(x)  ==>  @apply(f, x), with an `apply` for each type of `f`"""
        if is_name(f) or type(f) is Function:
            return None
        _require_monomorphic(f)
        ty: Any = f.ty
        if ty.params is None:
            ty = ty.replace(params=tuple(arg.ty for arg in args))
        ty = erase(ty, [var for var in free_vars(ty) if isinstance(var, Var)])
        sizes = free_vars(ty)
        if ty not in self.applies:
            params = (ty, *[ShapeType(sizes)] * bool(sizes), *ty.params)
            signature = FuncType(params, ty.ret, ty.pure, sizes=(*sizes, *ty.sizes))
            self.applies[ty] = GlobalVar(ctx.fresh_name("apply"), signature)
        return Apply(self.applies[ty], (f, *[ShapeExpr(sizes)] * bool(sizes), *args))

    def close(self, value: Expr, ctx: Site) -> Expr:
        """@g  ==>  Fn_g(), and likewise for constructors and extern functions"""
        if not is_name(value):
            return value
        _require_monomorphic(value)
        return self.closure(value.ty, value, [], ctx)

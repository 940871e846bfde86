"""Closure conversion: every function value becomes a name, with the values that it captures.

    fn (%y) { %y + %n }   ==>   closure(@lambda, (%n,))      def @lambda(%n, %y) { %y + %n }
    @double               ==>   closure(@double, ())

A closure has the type of the function that it replaces, so these are ordinary rules.
"""

from __future__ import annotations

from collections.abc import Iterable

from termir import Module, innermost, parse, rule, wildcards
from termir.ir import Call, Expr, Function, GlobalVar, Op, Tuple, Type, Var, VarBinding, let
from termir.passes import Site
from termir.rewrite import Named
from termir.term import free_vars

from ..functional.captures import closed_over
from ..functional.function_values import is_name, value_rules
from .limits import require_monomorphic

b, v, f = wildcards("b v f")


def _closure_type(code: Type, captures: Type, *, ty_args: tuple[Type, ...] = ()) -> Type:
    """The function `code`, with `captures` as its first arguments."""
    return ty_args[0]


CLOSURE = Op("closure", _closure_type)


def closure(code: Expr, captures: Iterable[Expr], ty: Type) -> Call:
    return Call(CLOSURE, (code, Tuple(tuple(captures))), ty_args=(ty,))


def _lifted(function: Function, itself: Var | None, ctx: Site) -> Expr:
    """A closure of a new global. A recursive function makes its own closure again on entry."""
    code, captures = closed_over(function, itself)
    name = ctx.fresh_name("lambda" if itself is None else itself.name, (function, itself))
    value = closure(GlobalVar(name, code.ty), captures, function.ty)
    if itself is not None and itself in free_vars(function):
        code = code.replace(body=let([(itself, value)], function.body))
    ctx.define(name, code)
    return value


@rule(Named(VarBinding(v, f.is_a(Function)), b), when=lambda b, f: b.value is f, alone=False)
def lift_bound_lambda(v: Var, f: Function, ctx: Site) -> Expr:
    """let g = fn (x) { e }  ==>  let g = closure(@g, c),  with  def @g(c, x) { e }"""
    return _lifted(f, v, ctx)


def _is_nested(ctx: Site) -> bool:
    """A global function is a literal too, but is inside no other."""
    return bool(ctx.functions)


@rule(f.is_a(Function), when=_is_nested, alone=False)
def lift_lambda(f: Function, ctx: Site) -> Expr:
    """fn (x) { e }  ==>  closure(@lambda, c),  with  def @lambda(c, x) { e }"""
    return _lifted(f, None, ctx)


def _closed_name(value: Expr, ctx: Site) -> Expr:
    """@g  ==>  closure(@g, ()),  and likewise for constructors and extern functions"""
    if not is_name(value):
        return value
    require_monomorphic(value)
    return closure(value, (), value.ty)


def _returned_name() -> list[Module]:
    text = """def @double(%x: int32) { %x + %x }
    def @choose() { @double }
    def @main(%x: int32) { (@choose()(%x), (@double,).0(%x)) }"""
    return [parse(text)]


CLOSURE_CONVERSION = innermost(
    lift_bound_lambda,
    lift_lambda,
    value_rules("close", _closed_name, alone=False, examples=_returned_name),
    keep_orphans=True,
)

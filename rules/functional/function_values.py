"""Functions as values: where a name is one, and the literal that stands for it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from termir import Module, RuleSet, get_pass, ops, parse, rule, wildcards
from termir.ir import (
    ANY,
    Apply,
    Binding,
    Call,
    Constructor,
    DataType,
    Expr,
    ExternFunc,
    Function,
    FuncType,
    GlobalVar,
    Instantiate,
    Tuple,
    TupleType,
    Type,
    UnsupportedError,
    Var,
    VarBinding,
    let,
)
from termir.passes import Alias, Result, Site, operands, with_operands
from termir.term import brief, postorder, refresh

v, b, e, f, captured = wildcards("v b e f captured")


def without_types(expr: Expr) -> Expr:
    return expr.function if type(expr) is Instantiate else expr


def is_name(expr: Expr) -> bool:
    """Whether it names a function, so that calling it is first order."""
    return type(without_types(expr)) in (GlobalVar, Constructor, ExternFunc)


def has_function_type(ty: Type, module: Module) -> bool:
    """Whether a value of this type may hold a function, in a field of a data type too."""
    seen, stack = set(), [ty]
    while stack:
        for part in postorder(stack.pop()):
            if type(part) is FuncType:
                return True
            if type(part) is DataType and part.name not in seen:
                seen.add(part.name)
                cases = getattr(module.type_def(part.name), "constructors", ())
                stack += [field for case in cases for field in case.ty.params]
    return False


def uses_cell(call: Call) -> bool:
    return call.op in (ops.ref, ops.ref_read, ops.ref_write)


def value_rules(name: str, change: Callable[[Expr, Site], Expr], **options: Any) -> RuleSet:
    """Rules that put `change(value, ctx)` wherever a value is passed, stored, bound or returned.

    A callee is no value, and neither is the name that an operator such as `call_tir` takes.
    """

    @rule(e.is_a(Apply, Tuple, Call), name=f"{name}_operands", **options)
    def in_operands(e: Expr, ctx: Site) -> Any:
        if type(e) is Call and not uses_cell(e):
            return None
        parts, start = operands(e), int(type(e) is Apply)
        return with_operands(e, (*parts[:start], *[change(part, ctx) for part in parts[start:]]))

    return RuleSet(
        in_operands,
        rule(b.is_a(Binding), name=f"{name}_bound", **options)(lambda b, ctx: change(b.value, ctx)),
        rule(Result(e), name=f"{name}_result", **options)(lambda e, ctx: change(e, ctx)),
        drop_orphans=False,
    )


def literal_of(ty: FuncType, body: Callable[[tuple[Var, ...], tuple[Type, ...]], Expr]) -> Function:
    """A function of this type; `body` gets its parameters and its type parameters."""
    ty = refresh(ty)
    params = tuple(Var("x", param) for param in ty.params or ())
    code = let((), body(params, ty.type_params))
    return Function(params, code, ty.ret, ty.pure, type_params=ty.type_params, sizes=ty.sizes)


def at_types(function: Expr, types: tuple[Type, ...]) -> Expr:
    return Instantiate(function, types) if types else function


def eta(name: Expr) -> Expr:
    """f  ==>  fn (x) { f(x) }"""
    ty: Any = name.ty
    return literal_of(ty, lambda params, types: Apply(at_types(name, types), params))


@rule(VarBinding(v, f.is_a(GlobalVar, Constructor, ExternFunc, Instantiate)))
def bound_name(f: Expr) -> Alias | None:
    return Alias(f) if is_name(f) else None


def lifted_closures() -> list[Module]:
    """An example with a closure that is only called, and one that is passed on."""
    text = """def @main(%x: int32) {
      let %f = fn (%y: int32) { %y * %x };
      @iterate(fn (%y: int32) { %y + %x }, 2)(%f(%x))
    }"""
    return [get_pass("lambda_lift")(parse(text))]


@rule(
    VarBinding(v, ops.make_closure(f, captured)),
    when=lambda v: type(v.ty) is FuncType,
    examples=lifted_closures,
)
def reopen_closure(v: Var, f: Expr, captured: Expr) -> Expr | None:
    """let g: fn(A) -> B = make_closure(@f, (c,))  ==>  let g = fn (x) { @f(x, c) }"""
    ty: Any = v.ty
    if ty.params is None or not is_name(f) or type(captured.ty) is not TupleType:
        return None
    values = getattr(captured, "fields", None) or [
        captured[i] for i in range(len(captured.ty.fields))
    ]
    names = [value if type(value) is Var else Var("c", value.ty) for value in values]
    given = getattr(f, "type_args", ())

    def call(params: tuple[Var, ...], own: tuple[Type, ...]) -> Expr:
        callee = at_types(without_types(f), (*given[: len(given) - len(own)], *own))
        return Apply(callee, (*params, *names))

    return let(
        [pair for pair in zip(names, values) if pair[0] is not pair[1]], literal_of(ty, call)
    )


def refuse_hidden_closures(module: Module) -> Module:
    """What `make_closure` makes as an `Any` keeps its form, so it must not become a function."""
    terms = postorder(*module.values())
    if any(type(term) is Call and term.op is ops.make_closure for term in terms):
        for term in terms:
            flows = [(term.value, term.var.ty)] if isinstance(term, Binding) else []
            if type(term) is Apply:
                flows = list(zip(term.args, getattr(term.function.ty, "params", None) or ()))
            elif type(term) is Function:
                flows = [(term.body, term.ret_ty)]
            for value, ty in flows:
                if value.ty is ANY and type(ty) is FuncType:
                    raise UnsupportedError(
                        f"{brief(value, 60)} may be an untyped closure, but is used as a {ty}"
                    )
    return module

"""Functions as values: where a name is one, and the literal that stands for it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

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
    TypeCheckError,
    TypeVar,
    UnsupportedError,
    Var,
    VarBinding,
    let,
)
from termir.passes import Alias, Result, Site, holds, operands, with_operands
from termir.term import Term, brief, free_vars, postorder, reach, refresh

v, b, e, f, captured = wildcards("v b e f captured")


def signature(function: Expr) -> FuncType:
    """The type of an expression that is a function."""
    if not isinstance(function.ty, FuncType):
        raise TypeCheckError(f"expected a function, found a value of type {brief(function.ty)}")
    return function.ty


def at_types(function: Expr, types: tuple[Type, ...]) -> Expr:
    return Instantiate(function, types) if types else function


def without_types(function: Expr) -> Expr:
    return function.function if isinstance(function, Instantiate) else function


def type_args(function: Expr) -> tuple[Type, ...]:
    return function.type_args if isinstance(function, Instantiate) else ()


def is_polymorphic(ty: Type) -> bool:
    return isinstance(ty, FuncType) and bool(ty.type_params)


def has_type_variables(*terms: Term) -> bool:
    return any(isinstance(var, TypeVar) for term in terms for var in free_vars(term))


def is_name(expr: Expr) -> bool:
    """Whether it names a function, so that calling it is first order."""
    return isinstance(without_types(expr), (GlobalVar, Constructor, ExternFunc))


def calls_value(call: Apply) -> bool:
    return not is_name(call.function)


def has_function_type(ty: Type, module: Module) -> bool:
    """Whether a value of this type may hold a function, in a field of a data type too."""

    def parts(part: Term) -> Sequence[Term]:
        definition = module.type_def(part.name) if isinstance(part, DataType) else None
        cases = () if definition is None else definition.constructors
        return [*part.children(), *(field for case in cases for field in case.ty.params or ())]

    held: list[Term] = reach([ty], parts)
    return any(isinstance(part, FuncType) for part in held)


def uses_cell(call: Call) -> bool:
    return call.op in (ops.ref, ops.ref_read, ops.ref_write)


def value_rules(
    name: str,
    change: Callable[[Expr, Site], Expr],
    alone: bool = True,
    examples: Callable[[], Iterable[Module]] = tuple,
) -> RuleSet:
    """Rules that put `change(value, ctx)` wherever a value is passed, stored, bound or returned.

    A callee is no value, and neither is the name that an operator such as `call_tir` takes.
    """

    @rule(e.is_a(Apply, Tuple, Call), name=f"{name}_operands", alone=alone, examples=examples)
    def in_operands(e: Apply | Tuple | Call, ctx: Site) -> Expr | None:
        if isinstance(e, Call) and not uses_cell(e):
            return None
        if isinstance(e, Apply):
            return e.function(*[change(arg, ctx) for arg in e.args])
        return with_operands(e, tuple([change(part, ctx) for part in operands(e)]))

    @rule(b.is_a(Binding), name=f"{name}_bound", alone=alone, examples=examples)
    def in_binding(b: Binding, ctx: Site) -> Expr:
        return change(b.value, ctx)

    @rule(Result(e), name=f"{name}_result", alone=alone, examples=examples)
    def in_result(e: Expr, ctx: Site) -> Expr:
        return change(e, ctx)

    return RuleSet(in_operands, in_binding, in_result)


def literal_of(ty: FuncType, body: Callable[[tuple[Var, ...], tuple[Type, ...]], Expr]) -> Function:
    """A function of this type; `body` gets its parameters and its type parameters."""
    ty = refresh(ty)
    params = tuple(Var("x", param) for param in ty.params or ())
    code = let((), body(params, ty.type_params))
    return Function(params, code, ty.ret, ty.pure, type_params=ty.type_params, sizes=ty.sizes)


def eta(name: Expr) -> Function:
    """f  ==>  fn (x) { f(x) }"""
    return literal_of(signature(name), lambda params, types: at_types(name, types)(*params))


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
    when=lambda v: isinstance(v.ty, FuncType),
    examples=lifted_closures,
)
def reopen_closure(v: Var, f: Expr, captured: Expr) -> Expr | None:
    """let g: fn(A) -> B = make_closure(@f, (c,))  ==>  let g = fn (x) { @f(x, c) }"""
    ty, given = signature(v), type_args(f)
    if ty.params is None or not is_name(f) or not isinstance(captured.ty, TupleType):
        return None
    fields = [captured[index] for index in range(len(captured.ty.fields))]
    values = captured.fields if isinstance(captured, Tuple) else fields
    names = [value if type(value) is Var else Var("c", value.ty) for value in values]

    def call(params: tuple[Var, ...], own: tuple[Type, ...]) -> Expr:
        return at_types(without_types(f), (*given[: len(given) - len(own)], *own))(*params, *names)

    bindings = [(name, value) for name, value in zip(names, values) if name is not value]
    return let(bindings, literal_of(ty, call))


def _expectations(term: Term) -> Iterable[tuple[Expr, Type]]:
    """The parts of a term that are declared to have a type, each with that type."""
    match term:
        case Binding():
            return [(term.value, term.var.ty)]
        case Apply(function, args):
            return zip(args, signature(function).params or ())
        case Function():
            return [(term.body, term.ret_ty)]
    return ()


def refuse_hidden_closures(module: Module) -> Module:
    """What `make_closure` makes as an `Any` keeps its form, so it must not become a function."""
    for term in postorder(*module.values()) if holds(module, ops.make_closure) else ():
        for value, ty in _expectations(term):
            if value.ty is ANY and isinstance(ty, FuncType):
                raise UnsupportedError(
                    f"{brief(value, 60)} may be an untyped closure, but is used as a {ty}"
                )
    return module

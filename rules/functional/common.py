"""What the functional passes share: who may see a function, and a few small helpers."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from termir import Module, Rule, Strategy, sequence
from termir.analysis import entry_points
from termir.ir import (
    Apply,
    Binding,
    BindingBlock,
    Expr,
    Function,
    GlobalVar,
    If,
    Match,
    Op,
    SeqExpr,
    Type,
    Var,
    VarBinding,
    is_subtype,
    seq,
)
from termir.passes import holds
from termir.rewrite import staged
from termir.term import NameSupply, Term, postorder

Step = Strategy | Rule | Callable[[Module], Module]


def terms_of(subject: Module | Term) -> list[Term]:
    """Each distinct term of the ordinary functions, children first."""
    return postorder(*functions_of(subject))


def functions_of(subject: Module | Term) -> list[Term]:
    """The ordinary functions of a module; or a term alone."""
    return [f for _, f in subject.functions()] if isinstance(subject, Module) else [subject]


def if_module_holds(wanted: Sequence[type[Term] | Op], *steps: Step) -> Strategy:
    """The steps, for a module that has one of these kinds or operators. No other is swept."""
    strategy = sequence(*steps)
    return staged(lambda module: strategy if holds(module, *wanted) else sequence(), strategy)


def name_supply(module: Module, *reserved: str) -> NameSupply:
    """Names that no function, constructor or data type of a module has."""
    cases = [case.name for data in module.types for case in data.constructors]
    return NameSupply([*module, *(data.name for data in module.types), *cases, *reserved])


def belongs_to_backend(function: Function) -> bool:
    return any(name in function.attrs for name in ("Codegen", "Compiler", "Extern"))


def internal_functions(module: Module) -> dict[str, Function]:
    """The functions that nothing outside the module can see."""
    entries = set(entry_points(module))
    return {n: f for n, f in module.functions() if n not in entries and not belongs_to_backend(f)}


def callee_name(term: Term) -> str:
    """The global that a term calls. If it is no such call, the name is empty."""
    callee = term.callee if isinstance(term, Apply) else None
    return callee.name if isinstance(callee, GlobalVar) else ""


def bindings_and_result(body: Expr) -> tuple[list[Binding], Expr]:
    """What a function's body or a branch binds itself, and what it ends in."""
    if not isinstance(body, SeqExpr):
        return [], body
    return [binding for block in body.blocks for binding in block.bindings], body.body


def arms(term: Term) -> list[Expr]:
    """The bodies of which an `if` or a `match` runs one."""
    match term:
        case If(_, then, otherwise):
            return [then, otherwise]
        case Match(_, clauses):
            return [clause.body for clause in clauses]
    return []


def annotated(value: Expr, ty: Type) -> Expr:
    """The value, declared to have this type if its own says less."""
    if is_subtype(value.ty, ty):
        return value
    blocks, result = (value.blocks, value.body) if isinstance(value, SeqExpr) else ((), value)
    var = Var("result", ty)
    return seq((*blocks, BindingBlock((VarBinding(var, result),))), var)

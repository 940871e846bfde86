"""`remove_unused_outputs`: a private function returns only the fields that some caller reads.

def @f(%x) { (g(%x), h(%x)) }   @f(%a).1   ==>   def @f(%x) { h(%x) }   @f(%a)
"""

from __future__ import annotations

from collections import defaultdict
from sys import maxsize
from typing import Any

from termir import Module, RuleSet, Strategy, fixpoint, rule, wildcards
from termir.ir import (
    Binding,
    Expr,
    Function,
    SeqExpr,
    Tuple,
    TupleGetItem,
    TupleType,
    Var,
    VarBinding,
    let,
    seq,
)
from termir.passes import Site
from termir.rewrite import staged

from ..bindings import alias, project, refine_result
from ..dead_code import unused_binding
from ..normal_form import merge_blocks
from .common import (
    Convention,
    Conventions,
    annotated,
    callee_name,
    known_functions,
    terms_of,
)

b, e = wildcards("b e")

_TIDY = RuleSet(merge_blocks, project, alias, refine_result, unused_binding)


def read_outputs(module: Module) -> dict[str, list[int]]:
    """For each function that returns a tuple of which only some fields are read, those fields."""
    known = {n: f for n, f in known_functions(module).items() if type(f.ret_ty) is TupleType}
    terms = terms_of(module) if known else []
    source: dict[Any, Any] = {
        term: callee_name(term) for term in terms if callee_name(term) in known
    }
    read: dict[str, set[int]] = defaultdict(set)
    whole = set()
    for term in terms:
        name = callee_name(term.value) if type(term) is VarBinding else None
        if name in known and source.setdefault(term.var, name) == name:
            read.setdefault(name, set())
        elif type(term) is TupleGetItem and term.value in source:
            read[source[term.value]].add(term.index)
        elif source:
            whole.update([source[part] for part in term.children() if part in source])
    return {
        name: sorted(fields)
        for name, fields in read.items()
        if name not in whole and len(fields) < len(known[name].ret_ty.children())
    }


def _returning(function: Function, fields: list[int]) -> Function:
    """One field is returned as it is, and several as a tuple."""
    body, types = function.body, function.ret_ty.children()
    blocks, result = (body.blocks, body.body) if type(body) is SeqExpr else ((), body)
    values = tuple(result[index] for index in fields)
    if len(fields) == 1:
        return function.replace(body=seq(blocks, values[0]), ret_ty=types[fields[0]])
    ret_ty = TupleType(tuple(types[index] for index in fields))
    return function.replace(body=seq(blocks, Tuple(values)), ret_ty=ret_ty)


def _remove_outputs(module: Module) -> Strategy:
    kept = read_outputs(module)
    functions: Any = module
    new = Conventions({n: Convention(_returning(functions[n], kept[n])) for n in kept})

    def field(result: Expr, name: str, index: int) -> Expr:
        return result if len(kept[name]) == 1 else result[kept[name].index(index)]

    @rule(e.is_a(TupleGetItem), when=lambda e: new.is_stale(e.value))
    def read_output(e: Any) -> Expr:
        return annotated(field(new.call(e.value), e.value.callee.name, e.index), e.ty)

    @rule(b.is_a(VarBinding), when=lambda b: new.is_stale(b.value))
    def bind_outputs(b: Any, ctx: Site) -> Binding:
        """let t = @f(x)  ==>  let r = @f(x); let t = (r.0, (), r.1)"""
        call, name = new.call(b.value), b.value.callee.name
        result = Var(b.var.name, call.ty)
        fields: list[Expr] = [Tuple()] * len(b.value.ty.fields)
        for index in kept[name]:
            fields[index] = field(result, name, index)
        value = let([(result, call)], Tuple(tuple(fields)))
        return VarBinding(type(b.var)(b.var.name, value.ty), value)

    return new.installed(read_output, bind_outputs, _TIDY)


_PASS = fixpoint(staged(_remove_outputs), max_rounds=maxsize).described(
    "remove_unused_outputs", lambda module: not read_outputs(module)
)


def remove_unused_outputs() -> Strategy:
    """Remove the fields of private functions' results that no caller reads."""
    return _PASS

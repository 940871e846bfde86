"""`remove_unused_outputs`: a private function returns only the fields that some caller reads.

def @f(%x) { (g(%x), h(%x)) }   @f(%a).1   ==>   def @f(%x) { h(%x) }   @f(%a)
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterator
from sys import maxsize
from typing import Any

from termir import Module, RuleSet, Strategy, fixpoint, rule, wildcards
from termir.analysis import call_groups, recursive_groups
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
from termir.term import postorder

from ..cleanup.bindings import alias, project, refine_result
from ..cleanup.dead_code import unused_binding
from ..cleanup.normal_form import merge_blocks
from .common import (
    Convention,
    Conventions,
    annotated,
    callee_name,
    known_functions,
)

b, e = wildcards("b e")

_WHOLE = -1
_TIDY = RuleSet(merge_blocks, project, alias, refine_result, unused_binding)


def _reads(function: Function, known: Container[str]) -> Iterator[tuple[str, int | None]]:
    """Each known function that is called here, with a field that is read, `_WHOLE`, or None."""
    terms = postorder(function)
    source: dict[Any, Any] = {
        term: callee_name(term) for term in terms if callee_name(term) in known
    }
    for term in terms if source else ():
        name: Any = callee_name(term.value) if type(term) is VarBinding else None
        if name in known and source.setdefault(term.var, name) == name:
            yield name, None
        elif type(term) is TupleGetItem and term.value in source:
            yield source[term.value], term.index
        else:
            yield from ((source[part], _WHOLE) for part in term.children() if part in source)


def trimmed(module: Module) -> dict[str, tuple[Function, list[int]]]:
    """Each function of whose result only some fields are read, returning those, and the fields.

    Callers go first, so that what only a removed field read does not count as read.
    """
    known = {n: f for n, f in known_functions(module).items() if type(f.ret_ty) is TupleType}
    read: dict[str, set[int | None]] = defaultdict(set)
    found: dict[str, tuple[Function, list[int]]] = {}

    def note_reads(function: Any) -> None:
        for name, index in _reads(function, known) if type(function) is Function else ():
            read[name].add(index)

    recursive = set(recursive_groups(module)) if known else set()
    for group in call_groups(module)[::-1] if known else ():
        for name in group if group in recursive else ():
            note_reads(module[name])
        for name in group:
            function = module[name]
            fields = sorted(index for index in read.get(name, ()) if index is not None)
            is_taken_apart = name in read and _WHOLE not in fields
            if is_taken_apart and len(fields) < len(known[name].ret_ty.children()):
                function = _TIDY(_returning(known[name], fields))
                found[name] = function, fields
            note_reads(function)
    return found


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
    found = trimmed(module)
    kept = {name: fields for name, (_, fields) in found.items()}
    new = Conventions({name: Convention(function) for name, (function, _) in found.items()})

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
    "remove_unused_outputs", lambda module: not trimmed(module)
)


def remove_unused_outputs() -> Strategy:
    """Remove the fields of private functions' results that no caller reads."""
    return _PASS

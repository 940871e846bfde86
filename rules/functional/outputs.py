"""`remove_unused_outputs`: a private function returns only the fields that some caller reads.

def @f(%x) { (g(%x), h(%x)) }   @f(%a).1   ==>   def @f(%x) { h(%x) }   @f(%a)
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from sys import maxsize

from termir import Module, RuleSet, Strategy, fixpoint, rule, wildcards
from termir.analysis import call_groups, recursive_groups
from termir.ir import (
    Apply,
    Binding,
    Expr,
    Function,
    SeqExpr,
    Tuple,
    TupleGetItem,
    TupleType,
    Var,
    VarBinding,
    globals_used,
    let,
    seq,
)
from termir.term import Term, postorder

from ..cleanup.bindings import alias, project, refine_result
from ..cleanup.dead_code import unused_binding
from ..cleanup.normal_form import merge_blocks
from .common import annotated, callee_name
from .signatures import (
    Redefinition,
    Redefinitions,
    changing_signatures,
    is_stale,
    known_functions,
    updated_call,
    wasteful_signatures,
)

b, e = wildcards("b e")

_TIDY = RuleSet(merge_blocks, project, alias, refine_result, unused_binding)


def _reads(caller: Term, widths: Mapping[str, int]) -> Iterator[tuple[str, range]]:
    """Each of these functions that is called here, with some fields of its result that are read."""
    terms = postorder(caller)
    result_of = {term: name for term in terms if (name := callee_name(term)) in widths}
    for term in terms if result_of else ():
        match term:
            case VarBinding(var, Apply() as call) if call in result_of:
                name = result_of[call]
                is_only_value = result_of.setdefault(var, name) == name
                for source in {name, result_of[var]}:
                    yield source, range(0 if is_only_value else widths[source])
            case TupleGetItem(whole, index) if whole in result_of:
                yield result_of[whole], range(index, index + 1)
            case _:
                wholes = [result_of[part] for part in term.children() if part in result_of]
                yield from ((name, range(widths[name])) for name in wholes)


def trimmed(module: Module) -> Redefinitions:
    """Each function of whose result only some fields are read, returning just those.

    Callers go first, so that what only a removed field read does not count as read.
    """
    known = known_functions(module, lambda function: isinstance(function.ret_ty, TupleType))
    if not known:
        return {}
    widths = {name: len(function.ret_ty.children()) for name, function in known.items()}
    read: dict[str, set[int]] = defaultdict(set)
    found: dict[str, Redefinition] = {}

    def calls_known(caller: Term) -> bool:
        return not widths.keys().isdisjoint(globals_used(caller))

    def note_reads(caller: Term) -> None:
        for name, fields in _reads(caller, widths):
            read[name].update(fields)

    recursive = set(recursive_groups(module))
    for group in reversed(call_groups(module)):
        for name in group if group in recursive else ():
            note_reads(module[name])
        for name in group:
            function = old = module[name]
            if name in read and len(fields := tuple(sorted(read[name]))) < widths[name]:
                function = _returning(known[name], fields)
                if calls_known(old):
                    function = _TIDY(function)
                found[name] = Redefinition(function, fields=fields)
            if calls_known(old):
                note_reads(function)
    return found


def _returning(function: Function, fields: tuple[int, ...]) -> Function:
    """One field is returned as it is, and several as a tuple."""

    def kept(whole: Expr) -> Expr:
        parts = [whole[index] for index in fields]
        return parts[0] if len(parts) == 1 else Tuple(tuple(parts))

    body, ty = function.body, kept(Var("result", function.ret_ty)).ty
    if not isinstance(body, SeqExpr):
        return function.replace(body=kept(body), ret_ty=ty)
    *blocks, last = body.blocks
    match last.bindings:
        case (*others, VarBinding(var, Tuple() as whole)) if var is body.body:
            # Outside a dataflow block, no rule could see the fields of its output.
            output = var.replace(ty=kept(var).ty)
            last = last.rebuild((*others, VarBinding(output, kept(whole))))
            return function.replace(body=seq((*blocks, last), output), ret_ty=ty)
    return function.replace(body=seq(body.blocks, kept(body.body)), ret_ty=ty)


def _reading_outputs(new: Redefinitions) -> RuleSet:
    def field(stale: Apply, result: Expr, index: int) -> Expr:
        """What stands for a field of the old result, given the new one. An unread field is ()."""
        kept = new[callee_name(stale)].fields
        if index not in kept:
            return Tuple()
        return result if len(kept) == 1 else result[kept.index(index)]

    @rule(e.is_a(TupleGetItem), alone=False, examples=wasteful_signatures)
    def read_output(e: TupleGetItem) -> Expr | None:
        """@f(x).1  ==>  @f(x).0"""
        if not is_stale(e.value, new):
            return None
        return annotated(field(e.value, updated_call(e.value, new), e.index), e.ty)

    @rule(b.is_a(VarBinding), alone=False, examples=wasteful_signatures)
    def bind_outputs(b: VarBinding) -> Binding | None:
        """let t = @f(x)  ==>  let r = @f(x); let t = (r.0, (), r.1)"""
        if not is_stale(b.value, new):
            return None
        call = updated_call(b.value, new)
        result = Var(b.var.name, call.ty)
        fields = [field(b.value, result, index) for index in range(len(b.value.ty.children()))]
        value = let([(result, call)], Tuple(tuple(fields)))
        return VarBinding(b.var.replace(ty=value.ty), value)

    return RuleSet(read_output, bind_outputs, _TIDY)


_REMOVE = fixpoint(changing_signatures(trimmed, _reading_outputs), max_rounds=maxsize).described(
    "remove_unused_outputs", lambda module: not trimmed(module)
)


def remove_unused_outputs() -> Strategy:
    """Remove the fields of private functions' results that no caller reads."""
    return _REMOVE

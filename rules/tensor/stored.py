"""Values that are kept in another form than their type says: another layout, or fewer bits.

A rule replaces a variable by `stored(y, form)`, which has the old type. Its users' rules see the
marker and work on `y` if they can. At the end each marker that is left becomes a conversion:

    a = conv(x)         a' = conv_nhwc(to_nhwc(x))                     a' = conv_nhwc(to_nhwc(x))
    b = relu(a)   ==>   b = relu(stored(a'))           ==>   ...  ==>  b' = relu(a')
    f(b)                f(b)                                           f(to_nchw(b'))
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from termir import Rule, Strategy, bottom_up, innermost, rule, wildcards
from termir.ir import (
    Call,
    DataflowVar,
    Expr,
    Function,
    Op,
    SeqExpr,
    Tuple,
    TupleGetItem,
    TupleType,
    Type,
    Var,
    VarBinding,
    is_subtype,
)
from termir.passes import Alias, Site, is_atom, operands
from termir.rewrite import Observer, as_strategy
from termir.term import free_vars, postorder

from ..cleanup.normal_form import NORMAL_FORM

v, e, form, types = wildcards("v e form types")

MAX_NESTING = 4
"""How deep in tuples a value stays in its other form."""


def _marked(value: Type, *, form: Any, ty_args: tuple[Type, ...] = ()) -> Type:
    """`form` is a string for a tensor, None for what is as it was, and a tuple for a tuple."""
    return ty_args[0]


stored = Op("stored", _marked, places=True)


def in_normal_form(*steps: Any) -> Strategy:
    """The steps on the normal form of a program, which stays as it was if they do nothing."""
    parts = [as_strategy(step) for step in steps]

    def apply(subject: Any, observer: Observer | None) -> Any:
        result = normal = NORMAL_FORM(subject, observer)
        for part in parts:
            result = part(result, observer)
        return subject if result is normal else result

    return Strategy(apply, *parts)


def opened(value: Any) -> tuple[Any, Any]:
    """What is really computed for a value, and its form."""
    if type(value) is Call and value.op is stored:
        return value.args[0], value.attrs["form"]
    return value, None


def forms(value: Any) -> list[Any]:
    """The form of a tensor, or of each field of a tuple."""
    if type(value) is Tuple:
        return [opened(field)[1] for field in value.fields]
    found = opened(value)[1]
    if type(found) is tuple:
        return list(found)
    return [found] * (len(value.ty.fields) if type(value.ty) is TupleType else 1)


def fields(value: Any) -> list[Any]:
    """The fields of a tuple, each with a marker of its own."""
    if type(value) is Tuple:
        return list(value.fields)
    inner, _ = opened(value)
    return [marked(inner[i], *pair) for i, pair in enumerate(zip(forms(value), value.ty.fields))]


def marked(value: Expr, form: Any, ty: Type) -> Any:
    is_plain = form is None or (type(form) is tuple and not any(form))
    return value if is_plain else stored(value, form=form, ty_args=(ty,))


def _nesting(form: Any) -> int:
    return 1 + max(map(_nesting, form), default=0) if type(form) is tuple else 0


def _leaving(root: Expr) -> set[Any]:
    """The variables that a block returns or that a function captures."""
    scopes = [term for term in postorder(root) if type(term) in (SeqExpr, Function)]
    ends = [scope.body if type(scope) is SeqExpr else scope for scope in scopes]
    return {var for end in ends if end is not root for var in free_vars(end)}


def leaves_block(var: Var, ctx: Site) -> bool:
    """Whether the variable must hold its value in the plain form."""
    return (ctx.in_dataflow and type(var) is not DataflowVar) or var in ctx.fact(_leaving)


class Storage:
    """One way to keep tensors. `convert(x, have, want, ty)` changes the form of one of type `ty`.

    With `shares`, a conversion that is in scope is not made again.
    """

    def __init__(self, convert: Callable[[Any, Any, Any, Any], Expr], shares: bool) -> None:
        self.convert, self.shares = convert, shares

    def view(self, value: Any, want: Any) -> Any:
        """A tensor, or each tensor of a tuple, in the form `want`; the plain one for None."""
        inner, have = opened(value)
        if type(value.ty) is not TupleType:
            return inner if have == want else self.convert(inner, have, want, value.ty)
        if want is None and have is None:
            return value
        if type(value) is not Tuple and all(each == want for each in forms(value)):
            return inner
        return Tuple(tuple([self.view(field, want) for field in fields(value)]))

    def keep(self, var: Var, value: Expr, form: Any, ctx: Site) -> Expr | Alias | None:
        """The answer for a binding whose value is now computed in this form."""
        whole = marked(value, form, var.ty)
        if not is_subtype(self.view(whole, None).ty, var.ty):
            return None
        value = self._flat(value, ctx)
        if opened(whole)[1] is None:
            return value
        name = "lv" if leaves_block(var, ctx) else var.name
        return _bound(var, marked(ctx.bind_anew(value, name), form, var.ty), ctx)

    def _flat(self, value: Any, ctx: Site) -> Expr:
        if self.shares:
            return ctx.flatten(value)
        done: dict[Any, Expr] = {}
        for term in postorder(value, enter=lambda term: bool(operands(term))):
            parts = term.children() if operands(term) else ()
            new = term.rebuild(tuple([done[part] for part in parts])) if parts else term
            is_named = parts and term is not value and not is_atom(new)
            done[term] = ctx.bind_anew(new) if is_named else new
        return done[value]

    def strategy(self, *rules: Rule, before: Any = ()) -> Strategy:
        """The whole pass: `rules` once on each binding, and then the conversions."""

        @rule(stored(e, form=form, ty_args=types))
        def restore(e: Expr, form: Any, types: tuple[Type]) -> Any:
            return self.view(marked(e, form, types[0]), None)

        sweep = bottom_up(*rules, self._carrying(), keep_orphans=True)
        finish = innermost(restore, NORMAL_FORM, keep_orphans=True)
        return in_normal_form(*before, sweep, finish)

    def _carrying(self) -> Rule:
        @rule(VarBinding(v, e))
        def carry_stored(v: Var, e: Any, ctx: Site) -> Any:
            """Tuples, their fields and copies keep the form of what they are made from."""
            if type(e) is TupleGetItem:
                inner, form = opened(e.value)
                return form and self.keep(v, inner[e.index], form[e.index], ctx)
            if type(e) is not Tuple:
                return _bound(v, e, ctx) if opened(e)[1] else None
            form = tuple(forms(e))
            if not any(form) or leaves_block(v, ctx) or _nesting(form) > MAX_NESTING:
                return None
            return self.keep(v, Tuple(tuple([opened(f)[0] for f in e.fields])), form, ctx)

        return carry_stored


def _bound(var: Var, marker: Expr, ctx: Site) -> Expr | Alias:
    return marker if leaves_block(var, ctx) else Alias(marker)

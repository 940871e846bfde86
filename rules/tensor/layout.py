"""`convert_layout`: chosen operators work in another layout, and their neighbours follow.

    relu(conv2d(x, w))   ==>   to_nchw(relu(conv2d(to_nhwc(x), to_ohwi(w), data_layout="NHWC")))

It is a change of representation (see stored.py), in which a form is a layout of the plain axes.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from types import NoneType
from typing import TypeAlias

from termir import Strategy, TermirError
from termir.ir import (
    Call,
    Expr,
    Function,
    MatchCast,
    Op,
    OpKind,
    TensorType,
    TypeCheckError,
    UnsupportedError,
    Var,
    get_op,
)
from termir.ops.nn.layout import in_layouts, relaid, same_axes
from termir.ops.placement import plain_layout
from termir.passes import holds, map_functions, module_pass, require_option

from .stored import Form, Representation, Scope, Stored, in_normal_form, represented

Layouts: TypeAlias = Mapping[str, Sequence[str]] | Mapping[Op, Sequence[str]]


def _converted(stored: Stored, form: Form) -> Expr:
    have, want = (each if isinstance(each, str) else "" for each in (stored.form, form))
    plain = plain_layout(sum(map(str.isupper, have or want)))
    return relaid(stored.value, have or plain, want or plain)


def _form(layout: Form) -> Form:
    """A layout as a form: the plain one is None."""
    if isinstance(layout, tuple):
        forms = tuple(map(_form, layout))
        return forms if any(forms) else None
    return None if layout is None or layout == plain_layout(len(layout)) else layout


def _call(
    choose: Callable[[Call], Sequence[str] | None], _: Var, call: Call, scope: Scope
) -> tuple[Expr, Form] | None:
    """A call works in the layouts that are asked for, or in that of its first operand with one."""

    def laid(operand: Expr, layout: str | None) -> Expr:
        return scope.view(operand, _form(layout))

    op, found = call.op, None
    if op.layout_attrs and (wanted := choose(call)) is not None:
        own = [call.attrs[name] for name in op.layout_attrs]
        if own != list(wanted[: len(own)]) and not "".join(own).isalpha():
            raise UnsupportedError(f"{op.name} is in {own[0]}, whose blocks cannot be laid anew")
        with suppress(TypeCheckError):  # an operand does not split into the layout's blocks
            found = in_layouts(call, wanted, laid)
    if found is None and op.layout is not None:
        leading = call.args if op.kind <= OpKind.BROADCAST else call.args[:1]
        forms = (tensor.form for arg in leading for tensor in scope.stored(arg).tensors())
        if isinstance(layout := next(filter(None, forms), None), str):
            with suppress(TypeCheckError):
                found = op.layout(call, layout, laid)
    return found and (found[0], _form(found[1]))


def _cast(cast: MatchCast, scope: Scope) -> tuple[MatchCast, Form] | None:
    """A cast checks the sizes where the layout has them."""
    (value, layout, _), ty = scope.stored(cast.value), cast.ty
    if not isinstance(layout, str) or not layout.isalpha():
        return None
    if not isinstance(ty, TensorType) or ty.ndim != len(layout) or ty.shape_var is not None:
        return None
    var = cast.var.replace(ty=scope.view(cast.var, layout).ty)
    if _converted(Stored(var, layout, ty), None).ty is not ty:
        return None
    order = {size: position for position, size in enumerate(var.ty.shape or ())}
    return MatchCast(var, value, tuple(sorted(cast.sizes, key=order.__getitem__))), layout


def _default_kernel(model: str, data_layout: str) -> str:
    """As in Relay, the kernel's channels come last if the data's do."""
    return model[2:] + model[1::-1] if str(data_layout).endswith("C") else model


def _checked(layouts: Layouts) -> dict[Op, Sequence[str]]:
    if not isinstance(layouts, Mapping):
        raise TermirError(f"expected layouts by operator name, found {layouts!r}")
    checked: dict[Op, Sequence[str]] = {}
    for key, wanted in layouts.items():
        op = key if isinstance(key, Op) else get_op(str(key).removeprefix("relax."))
        if not (names := op.layout_attrs):
            raise UnsupportedError(f"{op.name} has no layout to choose")
        models = [op.defaults[name] for name in (*names, names[0])]
        most = len(names) + ("out_layout" in op.attributes)
        if not isinstance(wanted, (list, tuple)) or not len(names) <= len(wanted) <= most:
            raise TermirError(f"{op.name} takes a list of {', '.join(names)}, found {wanted!r}")
        if "kernel_layout" in names and wanted[1] == "default":
            wanted = [wanted[0], _default_kernel(models[1], wanted[0]), *wanted[2:]]
        for model, layout in zip(models, wanted):
            if not same_axes(model, layout):
                raise TermirError(f"{op.name}: expected a layout of {model}, found {layout!r}")
        checked[op] = wanted
    return checked


def convert_layout(
    desired_layouts: Layouts | None, layout_cb: Callable[[Call], Layouts] | None = None
) -> Strategy:
    """Give operators the layouts asked for, and convert tensors only where that is needed."""
    if desired_layouts is None and layout_cb is None:
        raise TermirError(
            'convert_layout needs desired_layouts, as {"nn.conv2d": ["NHWC", "OHWI"]}'
        )
    if not callable(layout_cb):
        require_option("layout_cb", layout_cb, NoneType, "a function")
    desired = _checked({} if desired_layouts is None else desired_layouts)

    def choose(call: Call) -> Sequence[str] | None:
        return (_checked(layout_cb(call) or {}) if layout_cb else desired).get(call.op)

    # As in TVM, each use converts anew.
    layouts = Representation(partial(_call, choose), _converted, _cast, shares=False)

    def lay_out(_: str, function: Function) -> Function:
        return (
            represented(function, layouts) if layout_cb or holds(function, *desired) else function
        )

    choose_layouts = module_pass(partial(map_functions, change=lay_out), "choose_layouts")
    return in_normal_form(choose_layouts).inexact()

"""`convert_layout`: chosen operators work in another layout, and their neighbours follow.

relu(conv2d(x, w))   ==>   to_nchw(relu(conv2d(to_nhwc(x), to_ohwi(w), data_layout="NHWC", ...)))
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from types import NoneType
from typing import Any

from termir import Strategy, TermirError, rule, wildcards
from termir.ir import (
    Call,
    Expr,
    MatchCast,
    Op,
    OpKind,
    SizeVar,
    TensorType,
    TypeCheckError,
    UnsupportedError,
    Var,
    VarBinding,
    get_op,
)
from termir.ops.nn.layout import in_layouts, relaid, same_axes
from termir.ops.placement import plain_layout
from termir.passes import Alias, Site, require_option

from .stored import Storage, forms, leaves_block, marked, opened

v, e, sizes = wildcards("v e sizes")

Layouts = Mapping[Any, Sequence[str]]


def _converted(x: Expr, have: str | None, want: str | None, ty: TensorType) -> Any:
    plain = plain_layout(sum(map(str.isupper, have or want or "")))
    return relaid(x, have or plain, want or plain)


LAYOUTS = Storage(_converted, shares=False)


def _form(layout: Any) -> Any:
    """A layout as a form: the plain one is None."""
    if type(layout) is tuple:
        return tuple(map(_form, layout))
    return None if layout is None or layout == plain_layout(len(layout)) else layout


def _laid(operand: Expr, layout: str | None) -> Any:
    return LAYOUTS.view(operand, _form(layout))


def _moved(var: Var, move: Callable[[], Any], ctx: Site) -> Any:
    try:
        found = move()
    except TypeCheckError:  # an operand does not split into the layout's blocks
        return None
    return found and LAYOUTS.keep(var, found[0], _form(found[1]), ctx)


@rule(VarBinding(v, e), when=lambda e: type(e) is Call and e.op.layout is not None, exact=False)
def follow_layout(v: Var, e: Call, ctx: Site) -> Any:
    """A call works in the layout of the first operand that has one."""
    leading = e.args if e.op.kind <= OpKind.BROADCAST else e.args[:1]
    layout = next((form for arg in leading for form in forms(arg) if form), None)
    return layout and _moved(v, lambda: e.op.layout(e, layout, _laid), ctx)


@rule(MatchCast(v, e, sizes), exact=False)
def follow_cast(v: Any, e: Expr, sizes: tuple[SizeVar, ...], ctx: Site) -> Alias | None:
    """A cast checks the sizes where the layout has them."""
    inner, layout = opened(e)
    if type(layout) is not str or not layout.isalpha() or leaves_block(v, ctx):
        return None
    if type(v.ty) is not TensorType or v.ty.ndim != len(layout) or v.ty.shape_var is not None:
        return None
    var = v.replace(ty=_laid(v, layout).ty)
    order = {size: position for position, size in enumerate(var.ty.shape)}
    result = marked(var, layout, v.ty)
    if LAYOUTS.view(result, None).ty is not v.ty:
        return None
    cast = MatchCast(var, inner, tuple(sorted(sizes, key=order.__getitem__)))
    return Alias(result, instead=cast)


def _default_kernel(model: str, data_layout: Any) -> str:
    """As in Relay, the kernel's channels come last if the data's do."""
    return model[2:] + model[1::-1] if str(data_layout).endswith("C") else model


def _checked(layouts: Layouts) -> dict[Op, Sequence[str]]:
    if not isinstance(layouts, Mapping):
        raise TermirError(f"expected layouts by operator name, found {layouts!r}")
    checked: dict[Op, Sequence[str]] = {}
    for key, wanted in layouts.items():
        op = key if isinstance(key, Op) else get_op(str(key).removeprefix("relax."))
        if not op.layout_attrs:
            raise UnsupportedError(f"{op.name} has no layout to choose")
        names = op.layout_attrs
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
    require_option("layout_cb", layout_cb, (Callable, NoneType), "a function")
    desired = _checked({} if desired_layouts is None else desired_layouts)

    @rule(VarBinding(v, e), when=_has_layouts, exact=False)
    def choose_layout(v: Var, e: Call, ctx: Site) -> Any:
        wanted = (_checked(layout_cb(e) or {}) if layout_cb else desired).get(e.op)
        if wanted is None:
            return None
        own = [e.attrs[name] for name in e.op.layout_attrs]
        if own != list(wanted[: len(own)]) and not "".join(own).isalpha():
            raise UnsupportedError(f"{e.op.name} is in {own[0]}, whose blocks cannot be laid anew")
        return _moved(v, lambda: in_layouts(e, wanted, _laid), ctx)

    return LAYOUTS.strategy(choose_layout, follow_layout, follow_cast)


def _has_layouts(e: Expr) -> bool:
    return type(e) is Call and bool(e.op.layout_attrs)

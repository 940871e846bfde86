"""From sizes that tensors hold to sizes that types hold.

onnx.reshape(x, t)   ==>   onnx.reshape(x, t, ty_args=Tensor[(n, 6)])   ==>   reshape(x, (n, 6))
"""

from __future__ import annotations

from collections.abc import Sequence

from termir.ir import Call, Expr, Shape, ShapeExpr, TensorType, TypeCheckError, is_subtype

from .. import create, index, manipulate
from ..broadcast import broadcast_to
from ..common import static
from ..nn.reshaping import pad
from ..operands import shape_in
from . import sized
from .facts import Facts, may_be_copied
from .operands import Known
from .resizing import as_image, resize

STATING = (
    sized.reshape,
    sized.expand,
    sized.full,
    sized.tile,
    sized.pad,
    sized.slice,
    sized.range,
    resize,
)
"""The operators whose calls may state the shape of their result."""


def with_stated_shape(call: Call, operands: Sequence[Known], facts: Facts) -> Call:
    """The call, stating what follows from the elements of its operands, if that is more."""
    op, ty = call.op, call.ty
    try:
        if op is sized.reshape:
            target = sized.requested(operands[1])
            shape = target and facts.reshaped(operands[0].ty.shape, target, **call.attrs)
        else:
            seen = [x if op.operand(at).sort == "Known" else x.ty for at, x in enumerate(operands)]
            shape = op.infer(*seen, **call.attrs).shape
            shape = shape and tuple(map(facts.canonical, shape))
    except TypeCheckError:  # it fails when it is run
        return call
    found = TensorType(shape, ty.dtype)
    is_better = found is not ty and (is_subtype(found, ty) or not call.ty_args)
    return Call(op, call.args, call.attrs, (found,)) if is_better else call


def with_static_sizes(call: Call, operands: Sequence[Known] = ()) -> Expr | None:
    """Relax's spelling of a call whose sizes are known, if any. `operands` may know more of them
    than their types and constants show."""
    op, x, new = call.op, call.args[0], call.ty.shape
    known = operands or [Known.of(arg) for arg in call.args]
    if op is sized.slice:
        starts, ends = (sized.requested(bound) or (None,) for bound in known[1:])
        if None in (*starts, *ends):
            return None
        sliced: Expr = index.strided_slice(x, call.attrs["axes"], starts, ends, call.attrs["steps"])
        return sliced
    if op is sized.pad:
        return _with_constant_pads(x, *known[1:], **call.attrs)
    if new is None or None in new:
        return None
    if op is resize:
        return as_image(call)
    if op is sized.full:
        return create.full(ShapeExpr(new), call.args[1])
    if op is sized.tile and all(isinstance(count, int) for count in known[1].elements):
        return manipulate.tile(x, repeats=list(map(static, known[1].elements)))
    if op is sized.expand or (
        op is sized.tile and all(a in (1, b) for a, b in zip(shape_in(x.ty), new))
    ):
        return broadcast_to(x, ShapeExpr(new))
    if op is sized.reshape:
        at_hand = *known[1].elements, *(x.ty.shape or ())
        if any(may_be_copied(size) and size not in at_hand for size in new):
            return None  # ONNX's operator chooses between the two sizes with no further node
        return manipulate.reshape(x, ShapeExpr(new))
    return None


def _with_constant_pads(
    x: Expr, pads: Known, value: Known | None = None, *, mode: sized.PadMode
) -> Expr | None:
    if pads.constant is None or (value is not None and value.constant is None):
        return None
    fill = 0 if value is None or value.constant is None else value.constant.data.item()
    widths: list[int] = pads.constant.data.reshape(2, -1).T.ravel().tolist()
    if float(fill) != fill or (mode != "constant" and min(widths, default=0) < 0):
        return None
    return pad(x, pad_width=widths, pad_mode=sized.PAD_MODES[mode], pad_value=float(fill))


def constant_target(old: Shape | None, new: Shape, facts: Facts | None = None) -> list[int] | None:
    """The numbers with which `onnx.reshape` turns one shape into another, if there are any.

    Beside an empty axis -1 would be ambiguous, so it is written only beside sizes that are not 0.
    """
    numbers = []
    for axis, size in enumerate(new):
        copied = old is not None and axis < len(old) and size is not None and size == old[axis]
        numbers.append(size if isinstance(size, int) and size else 0 if copied else -1)
    copies = [size for size, number in zip(new, numbers) if number == 0]
    is_clear = numbers.count(-1) == 1 and all(map((facts or Facts()).is_nonzero, copies))
    return numbers if -1 not in numbers or is_clear else None

"""Loss functions."""

from __future__ import annotations

from typing import Literal

import numpy as np

from termir.ir import Expr, TensorType, Type, TypeCheckError, dtypes, operator
from termir.ir import domains as dom

from ..arrays import cast, quotient, wide, widened
from ..broadcast import sum
from ..common import Array, common_dtype, indices_of, require_integer
from ..create import per_element
from ..manipulate import reshaped
from ..operands import dtype_of, need, rank, shape_in
from ..unary import in_wide_floats
from .checks import common_shape

Reduction = Literal["mean", "sum", "none"]


@operator("nn.cross_entropy_with_logits")
def cross_entropy_with_logits(predictions: TensorType, labels: TensorType) -> Type:
    """`-sum(predictions * labels)`, divided by the batch size if there is a batch axis."""
    common_shape(predictions.shape, labels.shape, "predictions and labels")
    return TensorType((), common_dtype(predictions, labels))


cross_entropy_with_logits.def_domains(
    labels=lambda predictions: dom.like(predictions, *predictions.shape)
)


@cross_entropy_with_logits.meaning
@widened
def _(x: Array, y: Array) -> Array:
    return quotient(-np.sum(x * y), len(x) if x.ndim > 1 else 1)


@cross_entropy_with_logits.def_expansion
@in_wide_floats
def _(x: Expr, labels: Expr) -> Expr:
    need(dtypes.is_float(dtype_of(x)), "it needs floats")
    total = -sum(x * labels)
    return (
        reshaped(per_element(total, sum(x, range(1, rank(x))), (0,)), ()) if rank(x) > 1 else total
    )


def _class_axis(ndim: int) -> int:
    """Predictions are `(classes,)` or `(batch, classes, ...)`."""
    return min(ndim - 1, 1)


@operator("nn.nll_loss")
def nll_loss(
    predictions: TensorType,
    targets: TensorType,
    weights: TensorType | None = None,
    *,
    reduction: Reduction = "mean",
    ignore_index: int = -100,
) -> Type:
    """Minus the weighted prediction for each target's class. A mean is over the weights."""
    require_integer(targets, "targets")
    classes, items = None, targets.shape
    if predictions.shape == ():
        raise TypeCheckError("predictions need an axis of classes")
    if predictions.shape is not None:
        shape, at = predictions.shape, _class_axis(len(predictions.shape))
        classes = shape[at]
        items = common_shape(shape[:at] + shape[at + 1 :], items, "predictions and targets")
    if weights is not None:
        common_shape(weights.shape, (classes,), "weights and classes")
    dtype = predictions.dtype if weights is None else common_dtype(predictions, weights)
    return TensorType(items if reduction == "none" else (), dtype)


def targets_for(predictions: TensorType, ignore_index: int) -> dom.Domain:
    shape = list(shape_in(predictions))
    classes = shape.pop(_class_axis(len(shape)))
    valid = dom.Ints(0, classes - 1) if isinstance(classes, int) else dom.Ints(0)
    return indices_of(dom.each(*shape), valid.rarely(dom.one_of(ignore_index)))


def weights_for(predictions: TensorType) -> dom.Domain:
    shape = shape_in(predictions)
    return dom.like(predictions, shape[_class_axis(len(shape))])


nll_loss.def_domains(predictions=dom.ranked(1), targets=targets_for, weights=weights_for)


def chosen_classes(
    predictions: Array, targets: Array, weights: Array | None, ignore_index: int
) -> tuple[tuple[Array, ...], Array, Array]:
    """The index in `predictions` of each target, whether it counts, and its weight."""
    at, targets = _class_axis(predictions.ndim), targets.astype(np.int64)
    counted = targets != ignore_index
    classes = np.where(counted, targets, 0)
    if np.any((classes < 0) | (classes >= predictions.shape[at])):
        raise ValueError(f"a target is not one of the {predictions.shape[at]} classes")
    index: list[Array] = list(np.indices(targets.shape, sparse=True))
    index.insert(at, classes)
    weight = np.where(counted, 1 if weights is None else weights[classes], 0)
    return tuple(index), counted, wide(weight, predictions.dtype.name)


@nll_loss.meaning
def _(
    x: Array, targets: Array, weights: Array | None = None, *, reduction: str, ignore_index: int
) -> Array:
    index, counted, weight = chosen_classes(x, targets, weights, ignore_index)
    loss = np.where(counted, -wide(x)[index] * weight, 0)
    if reduction != "none":
        loss = loss.sum() if reduction == "sum" else quotient(loss.sum(), weight.sum())
    return cast(loss, x.dtype.name)

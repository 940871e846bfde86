"""Better guesses for the built-in operators whose operands must fit together closely.

They only raise the share of guesses that are well typed and run; see `Draft` for their form.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from termir.ir import Expr, ShapeExpr, Size, TensorType, TupleType, Type, const, sizes

from .draft import Draft

Hint: TypeAlias = Callable[[Draft], Any]


def _one_of(*options: Any) -> Hint:
    return lambda d: d.dice.pick(options)


def _ranked(low: int, high: int | None = None) -> Hint:
    return lambda d: d.palette.tensor_type(d.dice, d.dice.between(low, high or low))


def _dtype(d: Draft) -> str:
    known = [ty.dtype for ty in d.tensors() if ty.dtype is not None]
    return d.dice.pick([*d.palette.dtypes, *known])


def _same(d: Draft) -> Type:
    return d.like(*d.shape)


def _scalar(d: Draft) -> Type:
    return d.like()


def _indices(d: Draft, shape: tuple[Size, ...], limit: Any) -> Expr:
    """A constant, since an index out of range stops the program."""
    count = sizes.product(shape)
    flat = [d.dice.below(limit) for _ in range(count)]  # type: ignore[arg-type]
    return const(np.array(flat, d.dice.pick(("int64", "int32"))).reshape(shape))


def _reshaped(d: Draft) -> tuple[Size, ...]:
    shape = list(d.shape)
    for _ in range(d.dice.below(3)):
        at, style = d.dice.below(len(shape) + 1), d.dice.below(4)
        if style == 0:
            shape[at : at + 2] = [sizes.product(shape[at : at + 2])]
        elif style == 1:
            shape = d.dice.shuffled(shape)
        elif style == 2 and at < len(shape) and type(shape[at]) is int and shape[at] % 2 == 0:
            shape[at : at + 1] = [2, shape[at] // 2]
        else:
            shape = [size for size in shape if size != 1]
    return tuple(shape)


def _permutation(d: Draft) -> tuple[int, ...] | None:
    if d.dice.chance(0.15):
        return None
    return tuple(axis - d.rank * d.dice.chance(0.1) for axis in d.dice.shuffled(range(d.rank)))


def _matrix(d: Draft) -> Type:
    batch = (
        d.narrower(d.shape[:-2])
        if d.dice.chance(0.5)
        else d.palette.shape(d.dice, 1)[: d.dice.below(4) // 3]
    )
    return d.like(d.shape[-1]) if d.dice.chance(0.15) else d.like(*batch, d.shape[-1], d.size())


def _joined(d: Draft) -> Type:
    """Tensors that differ only along the axis of concatenation."""
    first = d.palette.tensor_type(d.dice, d.dice.between(1, 3))
    shape = first.shape or ()
    axis = d.note(axis=d.axis(len(shape))) % len(shape)
    others = [(*shape[:axis], d.size(), *shape[axis + 1 :]) for _ in range(d.dice.below(3))]
    return TupleType((first, *[first.replace(shape=other) for other in others]))


def _vector(d: Draft, *options: int, dtype: str = "int64") -> Expr:
    return const(np.array([d.dice.pick(options) for _ in d.shape], dtype))


def _bounds(*options: int) -> Hint:
    """One number for each axis that is sliced."""
    return lambda d: tuple(d.dice.pick(options) for _ in d.args[1].children())


def _taken(d: Draft) -> Expr:
    axis = d.note(axis=None if d.dice.chance(0.15) else d.axis())
    limit = sizes.product(d.shape) if axis is None else d.shape[axis]
    shape = tuple(d.dice.between(1, 3) for _ in range(d.dice.pick((1, 0, 1, 2))))
    return _indices(d, shape, limit if type(limit) is int else 1)


def _elementwise_indices(d: Draft) -> Expr:
    return _indices(d, d.shape, d.shape[d.note(axis=d.axis())])


def _tiles(d: Draft) -> tuple[int, ...]:
    """Fewer counts than axes, as many, or one more, which adds an axis."""
    return tuple(d.dice.pick((2, 1)) for _ in range(d.dice.between(1, d.rank + 1)))


def _sections(d: Draft) -> Any:
    size = d.shape[d.note(axis=d.axis())]
    return d.dice.pick((2, 1, (1,), (1, 2), size))


def _quantization(stored: str) -> dict[str, Hint]:
    return {
        "data": lambda d: TensorType(d.palette.shape(d.dice, 2), stored),
        "scale": lambda d: const(d.dice.pick((0.5, 2.0))),
        "zero_point": lambda d: const(d.dice.below(2), "int8"),
    }


def _along(name: str) -> Hint:
    """A vector as long as the axis that the attribute will name."""
    return lambda d: d.like(d.shape[d.note(**{name: d.dice.pick((1 % d.rank, d.axis()))})])


def _over_axes(d: Draft) -> Type:
    return d.like(*[d.shape[axis] for axis in d.note(axes=d.dice.pick(((-1,), d.axes())))])


def _channels(d: Draft) -> Type:
    d.note(channel_axis=1, axes=tuple(range(2, d.rank)), num_groups=d.dice.pick((1, d.shape[1])))
    return d.like(d.shape[1])


def _variance(d: Draft) -> Any:
    ty = _along("axis")(d)
    return ty if ty.is_open else const(np.abs(d.palette.constant(d.dice, ty).data))


def _kernel(transposed: bool) -> Hint:
    def hint(d: Draft) -> Type:
        window = [d.dice.between(1, min(size, 3) if type(size) is int else 1) for size in d.shape]
        groups = d.note(groups=d.shape[1] if type(d.shape[1]) is int and d.dice.chance(0.2) else 1)
        if transposed:
            return d.like(d.shape[1], d.size(), *window[2:])
        outputs = d.size() if groups == 1 else groups
        return d.like(outputs, d.shape[1] if groups == 1 else 1, *window[2:])

    return hint


def _spatial(*options: int) -> Hint:
    return lambda d: tuple(d.dice.pick(options) for _ in d.shape[2:])


BY_NAME: dict[str, Hint] = {
    "axis": lambda d: d.axis(),
    "dtype": _dtype,
    "out_dtype": lambda d: _dtype(d) if d.dice.chance(0.3) else None,
    "epsilon": _one_of(1e-5, 0.01, 1.0),
}
"""For an attribute of any operator, unless it keeps its default."""

BY_OPERATOR: dict[str, dict[str, Hint] | None] = {
    "reshape": {"shape": _reshaped},
    "permute_dims": {"axes": _permutation},
    "matmul": {"x1": _ranked(1, 3), "x2": _matrix},
    "where": {
        "condition": lambda d: TensorType(d.palette.shape(d.dice), "bool"),
    },
    "ewise_fma": {"x2": _same, "x3": _same},
    "clip": {"min": _one_of(0, -1, 1, -2), "max": _one_of(1, 6, 2, 0)},
    "broadcast_to": {"shape": lambda d: d.wider(d.shape)},
    "collapse_sum_to": {"shape": lambda d: d.narrower(d.shape)},
    "concat": {"tensors": _joined},
    "expand_dims": {"axis": lambda d: d.dice.pick(((d.axis(d.rank + 1),), d.axes(d.rank + 2)[:2]))},
    "squeeze": {
        "axis": lambda d: d.dice.pick([None, *[(i,) for i, s in enumerate(d.shape) if s == 1] * 2])
    },
    "split": {"indices_or_sections": _sections},
    "repeat": {"repeats": _one_of(2, 1, 3)},
    "tile": {"repeats": _tiles},
    "strided_slice": {
        "axes": lambda d: d.axes(),
        "begin": _bounds(0, 0, 1, -1, 2),
        "end": _bounds(2, 1, 3, -1, 100, 4, -100),
        "strides": _bounds(1, 1, 1, 2, -1),
        "assume_inbound": _one_of(False),
    },
    "dynamic_strided_slice": {
        "begin": lambda d: _vector(d, 0, 1),
        "end": lambda d: _vector(d, 2, 1, 3),
        "strides": lambda d: _vector(d, 1, 2),
    },
    "slice_scatter": {
        "src": lambda d: d.like(1, *d.shape[1:]),
        **dict.fromkeys(("start", "axis"), _one_of(0)),
        **dict.fromkeys(("end", "step"), _one_of(1)),
    },
    "take": {"indices": _taken, "mode": _one_of("fast", "fast", "wrap", "clip")},
    "gather_elements": {"indices": _elementwise_indices},
    "scatter_elements": {"indices": _elementwise_indices, "updates": _same},
    "gather_nd": {"indices": lambda d: _indices(d, (2, 1), d.shape[0])},
    "scatter_nd": {
        "indices": lambda d: _indices(d, (2, 1), d.shape[0]),
        "updates": lambda d: d.like(2, *d.shape[1:]),
    },
    "index_tensor": {"indices": lambda d: [_indices(d, (2,), d.shape[0])]},
    "index_put": {
        "indices": lambda d: [_indices(d, (2,), size) for size in d.shape],
        "values": lambda d: d.like(2),
    },
    "reverse_sequence": {
        "data": _ranked(2, 3),
        "seq_lengths": lambda d: _indices(d, d.shape[:1], d.shape[1] + 1),
    },
    "layout_transform": {
        "index_map": lambda d: (d.rank, tuple(("axis", i) for i in d.dice.shuffled(range(d.rank)))),
        "pad_value": _one_of(None),
    },
    "one_hot": {
        "indices": lambda d: TensorType(d.palette.shape(d.dice), "int32"),
        "on_value": _one_of(1.0, 2.0),
        "off_value": _one_of(0.0, -1.0),
        "depth": _one_of(2, 3),
    },
    "full": {"fill_value": _scalar},
    "full_like": {"fill_value": _scalar},
    "hamming_window": {
        "window_size": _one_of(2, 3, 4),
        "periodic": _one_of(False, True),
        "alpha": _one_of(0.54),
        "beta": _one_of(0.46),
    },
    "bucketize": {"boundaries": lambda d: const([0, 1, 2], d.dtype)},
    "outer": {"x1": _ranked(1), "x2": lambda d: d.like(d.size())},
    "meshgrid": {"tensors": lambda d: TupleType((d.like(d.size()), d.like(d.size())))},
    "einsum": {
        "operands": lambda d: TupleType((d.like(*d.palette.shape(d.dice, 2)),) * 2),
        "subscripts": _one_of("ij,ij->ij", "ij,kj->ik", "ij,ij->", "ij,ik->kj"),
    },
    "multinomial_from_uniform": {
        "prob": lambda d: const([[0.5, 0.25, 0.25]]),
        "uniform_sample": lambda d: const([[d.dice.below(8) / 8]]),
        "sample_indices": lambda d: const([[0]], "int64"),
    },
    "quantize": _quantization("float32"),
    "dequantize": _quantization("int8"),
    "nn.prelu": {"alpha": _along("axis")},
    "nn.layer_norm": {"gamma": _over_axes, "beta": _over_axes},
    "nn.rms_norm": {"weight": _over_axes},
    "nn.batch_norm": {
        **dict.fromkeys(("gamma", "beta", "moving_mean"), _along("axis")),
        "moving_var": _variance,
        "momentum": _one_of(0.1, 0.5),
    },
    "nn.nll_loss": {
        "predictions": _ranked(2, 3),
        "targets": lambda d: _indices(d, (d.shape[0], *d.shape[2:]), d.shape[1]),
        "weights": lambda d: d.like(d.shape[1]),
        "reduction": _one_of("mean", "sum", "none"),
    },
    "nn.pad": {
        "pad_width": lambda d: tuple(d.dice.pick((0, 1, 0, 2)) for _ in range(2 * d.rank)),
        "pad_mode": _one_of("constant", "constant", "constant", "reflect", "replicate", "circular"),
    },
    "nn.pixel_shuffle": {
        "data": lambda d: d.like(4, d.size(), d.size()),
        "upscale_factor": _one_of(2, 1),
    },
    "image.resize2d": {"size": lambda d: ShapeExpr(_spatial(1, 2, 3, 4)(d))},
    "image.resize3d": {"size": lambda d: ShapeExpr(_spatial(1, 2, 3)(d))},
    "image.affine_grid": {
        "data": lambda d: d.like(d.size(), 2, 3),
        "size": lambda d: ShapeExpr((d.size(), 2)),
    },
    "image.grid_sample": {"grid": lambda d: d.like(d.shape[0], 2, 2, 2)},
    "grad.take_backward": {"indices": lambda d: _indices(d, (2,), 1), "axis": _one_of(0)},
    "inspect.tensor_shape_i": {"axis": lambda d: d.dice.below(d.rank)},
    "inspect.tensor_stride_i": {"axis": lambda d: d.dice.below(d.rank)},
    "memory.view": {"shape": _reshaped, "dtype": _one_of(None)},
    "grad.nll_loss_backward": {
        "output_grad": _scalar,
        "predictions": lambda d: d.like(2, 3),
        "targets": lambda d: _indices(d, (2,), 3),
        "weights": lambda d: d.like(3),
    },
    "tensor_to_shape": {"expr": lambda d: const(np.array(d.palette.shape(d.dice, 2), "int64"))},
    # These refer to a device of the module, or to a function.
    **dict.fromkeys(("hint_on_device", "to_vdevice", "make_closure")),
}
"""None for an operator that generated programs do not apply at random."""

for _name in ("nn.group_norm", "nn.instance_norm"):
    BY_OPERATOR[_name] = {"data": _ranked(3, 4), "gamma": _channels, "beta": _channels}
for _rank in (1, 2, 3):
    BY_OPERATOR[f"nn.conv{_rank}d"] = {"weight": _kernel(False)}
    BY_OPERATOR[f"nn.conv{_rank}d_transpose"] = {"weight": _kernel(True)}
    BY_OPERATOR[f"nn.adaptive_avg_pool{_rank}d"] = {"output_size": _spatial(1, 2, 3)}

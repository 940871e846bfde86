"""Calls of the tensor operators, written once for both `termir.ops` and `tvm.relax.op`."""

from typing import Any, NamedTuple

import numpy as np

_RANDOM = np.random.default_rng(0)


def floats(*shape, low=-3.0, high=3.0):
    return np.asarray(_RANDOM.uniform(low, high, shape), "float32")


def ints(*shape, low=-9, high=9, dtype="int32"):
    return np.asarray(_RANDOM.integers(low, high, shape), dtype)


def indices(*shape, below):
    return ints(*shape, low=0, high=below, dtype="int64")


def bools(*shape):
    return ints(*shape) > 0


class Case(NamedTuple):
    """Each array among the arguments stands for a parameter, and is its value."""

    name: str
    args: tuple[Any, ...]
    named: dict[str, Any]

    def build(self, namespace, parameter):
        def convert(value):
            if isinstance(value, list):
                return list(map(convert, value))
            return parameter(value) if isinstance(value, np.ndarray) else value

        return getattr(namespace, self.name)(*map(convert, self.args), **self.named)


def each(names, *args, **named):
    return [Case(name, args, named) for name in names.split()]


X, N = floats(2, 3, 4), ints(2, 3, 4)
HALVES = np.array([-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 0.3], "float32")
SPECIAL = np.array([np.nan, np.inf, -np.inf, 0], "float32")
DIVISORS = np.array([-4, 3, -1, 2], "int32")
TIES = ints(3, 6, low=0, high=3)
SCALES = floats(3, low=0.01, high=0.1)
COMPARISONS = "equal not_equal greater greater_equal less less_equal"
REDUCTIONS = "sum prod max min mean variance std"

CASES = [
    *each("copy abs negative sign square asinh atan cos cosh erf exp sigmoid sin sinh tan tanh", X),
    *each("abs negative sign square bitwise_not ceil floor round", N),
    *each("ceil floor round trunc", HALVES),
    *each("acos asin atanh log rsqrt sqrt", floats(5, low=0.1, high=0.9)),
    *each("acosh", floats(5, low=1)),
    *each("isfinite isinf isnan", SPECIAL),
    *each("logical_not bitwise_not", bools(5)),
    *each("clip", X, -1, 2.5),
    *each("clip", N, 3, -2),
    *each("astype wrap_param", X, "int8"),
    *each("astype", N, "bool"),
    *each("add subtract multiply divide floor_divide mod floor_mod", X, floats(3, 1)),
    *each("atan2 log_add_exp maximum minimum", X, floats(4)),
    *each("divide floor_divide mod floor_mod bitwise_and bitwise_or bitwise_xor", N, DIVISORS),
    *each("power", floats(2, 3, low=0.1), floats(3)),
    *each(COMPARISONS, TIES, ints(6, low=0, high=3)),
    *each("logical_and logical_or logical_xor", bools(3, 4), bools(4)),
    *each("left_shift right_shift", N, ints(4, low=0)),
    *each("where", bools(3, 1), X, floats(4)),
    *each("ewise_fma", X, floats(2, 3, 4), floats(2, 3, 4)),
    *each("matmul", X, floats(5, 1, 4, 2)),
    *each("matmul", X, floats(4)),
    *each("matmul outer", floats(4), floats(4)),
    *each("matmul", ints(3, 9, dtype="int8"), ints(9, 2, high=99, dtype="int8"), "int32"),
    *each("linear", X, floats(5, 4), floats(5)),
    *each("einsum", [X, floats(4, 5)], "...j,jk->k..."),
    *each("einsum", [floats(3, 3), floats(2)], "ii,a"),
    *each("reshape", X, (0, -1, 2)),
    *each("permute_dims flatten size zeros_like ones_like nonzero", N),
    *each("permute_dims", X, [1, -1, 0]),
    *each("expand_dims", X, [-1, 1]),
    *each("squeeze", floats(1, 3, 1)),
    *each("squeeze", floats(1, 3, 1), -1),
    *each("broadcast_to", floats(3, 1), (2, 3, 4)),
    *each("collapse_sum_to", X, (3, 1)),
    *each("collapse_sum_like", X, floats(1, 4)),
    *each("repeat tile", X, 2),
    *each("repeat", X, 2, -2),
    *each("tile", floats(2), [2, 3]),
    *each("flip", X, -2),
    *each("reverse_sequence", X, np.array([3, 2])),
    *each("concat", [X, floats(2, 1, 4)], -2),
    *each("stack", [X, floats(2, 3, 4)], -1),
    *each("split", floats(2, 10), 3, 1),
    *each("split", floats(10), [2, 7]),
    *each("meshgrid", [floats(2), floats(3)]),
    *each("meshgrid", [floats(2), floats(3), floats(4)], "xy"),
    *each("full", (2, 3), floats(), "int32"),
    *each("full_like", N, floats()),
    *each("masked_fill", X, bools(4), floats()),
    *each("zeros ones", (2, 3), "int8"),
    *each("eye", 3),
    *each("eye", 3, 5, -1, "int32"),
    *each("eye_like", floats(3, 4), 1),
    *each("arange", 5),
    *each("arange", 9, 0, -2),
    *each("arange", 0.5, 3, 0.75),
    *each("hamming_window", 6, True, 0.54, 0.46, "float32"),
    *each("hamming_window", 6, False, 0.54, 0.46, "float32"),
    *each("tril triu", X, 1),
    *each("one_hot", indices(2, 3, below=5), 3, -1, 4, 1),
    *each("strided_slice", X, [-1, 1], [-3, 0], [99, 2]),
    *each("strided_slice", X, [2, 0], [9, 1], [-9, 0], [-3, -1]),
    *each("strided_slice", X, [2], [1], [4], [2], assume_inbound=True),
    *each("dynamic_strided_slice", X, *np.array([[0, 2, -3], [2, 0, 9], [1, -1, 2]])),
    *each("take", X, indices(2, 2, below=3), 1),
    *[Case("take", (X, DIVISORS, 1, mode), {}) for mode in ("clip", "wrap", "nan")],
    *each("gather_elements", X, indices(1, 5, 3, below=3), 1),
    *each("gather_nd", X, indices(5, 2, below=2)),
    *each("gather_nd", X, indices(2, 5, 1, below=3), 1),
    *each("index_tensor", X, [indices(5, 1, below=2), indices(2, below=3)]),
    *[
        Case("scatter_elements", (X, indices(2, 3, 3, below=4), floats(2, 3, 3), 2, how), {})
        for how in ("update", "add", "mul", "mean", "min", "max")
    ],
    *each("scatter_nd", X, np.array([[1, 2], [0, 0]]), floats(2, 4)),
    *each("scatter_nd", X, indices(5, 2, below=2), floats(5, 4), "add"),
    *each("index_put", floats(2, 3), [indices(5, below=2), indices(5, below=3)], floats(5), True),
    *each("slice_scatter", X, floats(2, 3, 2), 1, 4, 2, 2),
    *each(f"{REDUCTIONS} median argmax argmin cumsum cumprod", X),
    *each(f"{REDUCTIONS} median argmax argmin", X, -1, True),
    *each(REDUCTIONS, X, [2, 0]),
    *each("sum mean max argmax argmin", N, 1),
    *each("cumsum cumprod", N, 1, "int64", True),
    *each("sort argsort", TIES),
    *each("sort argsort", TIES, 0, True),
    *each("topk", TIES, 2),
    *each("topk", X, 0, 1, "indices", False, "int64"),
    *each("bucketize", TIES, np.arange(2, dtype="int32")),
    *each("bucketize", TIES, np.arange(2, dtype="int32"), True, True),
    *each("unique", TIES.ravel()),
    *each("unique", TIES.ravel(), False, True, True, True),
    *each("unique", TIES[:2], True, False, False, True, 1),
    *each(
        "multinomial_from_uniform",
        np.array([[0.1, 0.5, 0.4], [0.7, 0, 0.3]], "float32"),
        floats(6, 1, low=0, high=1),
        indices(6, 1, below=2),
    ),
    *each("quantize", X, SCALES, ints(3, dtype="int8"), 1),
    *each("dequantize", ints(2, 3, dtype="int8"), SCALES, ints(3, dtype="int8")),
    *each("layout_transform", X, lambda a, b, c: (c // 2, a * 3 + b, c % 2)),
    *each("layout_transform", X, lambda a, b, c: (a, b, c // 3, c % 3), 7),
]

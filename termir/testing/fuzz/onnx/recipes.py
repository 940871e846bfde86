"""Recipes for the operators that compute elementwise, move data or reduce it."""

from __future__ import annotations

from math import prod

import numpy as np
from onnx import numpy_helper

from .builder import Value
from .draft import ANY_RANK, Draft, Like, Operands, Params, recipe

NOT_SCALAR = tuple(rank for rank in ANY_RANK if rank)
_END = 2**63 - 1

UNARY = """Neg Abs Relu Sigmoid Tanh Exp Log Sqrt Reciprocal Erf Floor Ceil Round Sign Sin Cos Tan
    Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Elu Selu Celu LeakyRelu ThresholdedRelu HardSigmoid
    HardSwish Softplus Softsign Mish Gelu Swish Shrink Identity"""
RANDOM = "RandomUniformLike RandomNormalLike Bernoulli Multinomial RandomUniform RandomNormal"


@recipe(UNARY)
@recipe("Not BitwiseNot IsNaN IsInf Size NonZero DynamicQuantizeLinear CastLike")
@recipe("Add Sub Mul Div Pow Mod")
@recipe("Equal Less Greater LessOrEqual GreaterOrEqual")
@recipe("And Or Xor BitwiseAnd BitwiseOr BitwiseXor")
@recipe("StringConcat SequenceLength ConcatFromSequence")
@recipe("Optional OptionalGetElement OptionalHasElement")
@recipe("Softmax LogSoftmax Hardmax Flatten", NOT_SCALAR)
@recipe("ArgMax ArgMin", NOT_SCALAR)
@recipe("GlobalAveragePool GlobalMaxPool GlobalLpPool", (4, 3, 5))
@recipe("StringNormalizer", (1,))
def by_schema(d: Draft, x: Value) -> Params:
    return {}


@recipe("Sum Mean Max Min")
def variadic(d: Draft, x: Value) -> Params:
    count = max(d.dice.pick((1, 1, 1, 0, 2)), len(d.given) - 1)
    return {"data_0": Operands([x, *(Like(d.broadcastable(x.shape)) for _ in range(count))])}


@recipe("Where", draws_first=True)
def where(d: Draft, x: Value) -> Params:
    other = Like(d.broadcastable(x.shape))
    return {"x": other if d.fixed(0) else x, "y": Like(d.broadcastable(x.shape))}


@recipe("PRelu")
def prelu(d: Draft, x: Value) -> Params:
    return {"slope": Like(d.broadcastable(x.shape, may_grow=False))}


@recipe("BitShift")
def bit_shift(d: Draft, x: Value) -> Params:
    return {"y": d.integers(d.broadcastable(x.shape), 0, 4)}


@recipe("Clip")
def clip(d: Draft, x: Value) -> Params:
    return {"min": d.maybe(Like(()), 0.75), "max": d.maybe(Like(()), 0.75)}


@recipe("Cast BitCast")
def cast(d: Draft, x: Value) -> Params:
    return {"to": d.element_type()}


@recipe("Dropout")
def dropout(d: Draft, x: Value) -> Params:
    """One that trains drops nothing, unless a pattern asks for it."""
    ratio = d.dice.pick((None, 0.0, 0.5))
    training = d.maybe(np.array(ratio == 0 and d.dice.chance(0.5)))
    return {"ratio": ratio, "training_mode": training, "outputs": 1 if d.opset < 12 else None}


@recipe("Shape")
def shape(d: Draft, x: Value) -> Params:
    start, end = d.integers((2,), -x.rank - 1, x.rank + 2).tolist()
    return {"start": d.maybe(start, 0.3), "end": d.maybe(end, 0.3)}


def regrouped(d: Draft, sizes: tuple[int, ...]) -> list[int]:
    """Another shape with as many elements."""
    dice, shape = d.dice, list(sizes)
    for _ in range(dice.between(0, 2)):
        at = dice.below(len(shape))
        match dice.below(5):
            case 0 | 1 if shape:
                shape[at : at + 2] = [prod(shape[at : at + 2])]
            case 2 if shape and shape[at] % 2 == 0:
                shape[at : at + 1] = dice.shuffled([2, shape[at] // 2])
            case 3:
                shape = dice.shuffled(shape)
            case _:
                shape.insert(dice.below(len(shape) + 1), 1)
    return shape


@recipe("Reshape")
def reshape(d: Draft, x: Value) -> Params:
    sizes = regrouped(d, x.shape)
    if 0 in sizes:
        return {"shape": sizes, "allowzero": 1}
    if copies := d.dice.chance(0.25):
        sizes = [0 if x.shape[a : a + 1] == (n,) else n for a, n in enumerate(sizes)]
    if sizes and d.dice.chance(0.35):
        sizes[d.dice.below(len(sizes))] = -1
    return {"shape": np.array(sizes, "int64")} | ({"allowzero": None} if copies else {})


@recipe("Transpose")
def transpose(d: Draft, x: Value) -> Params:
    axes = list(range(x.rank))
    common = [axes[:-2] + axes[:-3:-1], axes[:1] + axes[2:] + axes[1:2], axes]
    return {"perm": d.maybe(d.dice.pick([*common, *[d.dice.shuffled(axes)] * 6]) or None, 0.85)}


@recipe("Squeeze")
def squeeze(d: Draft, x: Value) -> Params:
    return {
        "axes": d.maybe(d.axes(x.rank, [a for a, n in enumerate(x.shape) if n == 1]) or None, 0.8)
    }


@recipe("Unsqueeze")
def unsqueeze(d: Draft, x: Value) -> Params:
    count = d.dice.pick((1, 1, 2))
    return {"axes": d.axes(x.rank + count, count=count)}


@recipe("Expand")
def expand(d: Draft, x: Value) -> Params:
    return {"shape": np.array(d.broadcastable(x.shape), "int64")}


@recipe("Tile", NOT_SCALAR)
def tile(d: Draft, x: Value) -> Params:
    return {"repeats": [d.dice.pick((1, 1, 2, 3)) for _ in x.shape]}


@recipe("Concat", NOT_SCALAR)
def concat(d: Draft, x: Value) -> Params:
    axis, parts = d.axis(x.rank), Operands([x])
    for _ in range(max(d.dice.pick((1, 1, 2, 0)), len(d.given) - 1)):
        sizes = list(x.shape)
        sizes[axis % x.rank] = d.dice.pick((sizes[axis % x.rank], d.graph.size(), 1, 1, 0))
        parts.append(Like(sizes))
    return {"axis": axis, "inputs": parts if d.fixed(0) else d.dice.shuffled(parts)}


def _parts(d: Draft, size: int) -> list[int]:
    cuts = sorted(d.dice.below(size + 1) for _ in range(d.dice.pick((1, 1, 2, 0))))
    return [end - start for start, end in zip([0, *cuts], [*cuts, size])]


@recipe("Split", NOT_SCALAR)
def split(d: Draft, x: Value) -> Params:
    axis = d.axis(x.rank)
    parts = _parts(d, x.shape[axis % x.rank])
    return {
        "axis": axis,
        "outputs": len(parts),
        **d.dice.pick(({"split": parts}, {"num_outputs": len(parts)})),
    }


@recipe("Slice", NOT_SCALAR)
def slice_(d: Draft, x: Value) -> Params:
    dice, has_axes = d.dice, d.dice.chance(0.85)
    axes = d.axes(x.rank) if has_axes else list(range(dice.between(1, x.rank)))
    ranges = []
    for size in [x.shape[axis] for axis in axes]:
        start = dice.pick((0, dice.below(size), dice.below(size) - size))
        end = dice.pick((size, _END, -1, dice.between(start % max(size, 1) + 1, size + 1)))
        step = dice.pick((1, 1, 1, 1, 2, -1)) if d.opset > 9 else 1
        if step < 0:
            start, end = dice.pick((-1, size - 1, size)), dice.pick((-_END - 1, -size - 1, 0))
        ranges.append((start, end, step))
    starts, ends, steps = zip(*ranges)
    return {
        "starts": starts,
        "ends": ends,
        "axes": axes if has_axes else None,
        "steps": d.maybe(steps, 0.6, always=set(steps) != {1}),
    }


@recipe("Pad", NOT_SCALAR)
def pad(d: Draft, x: Value) -> Params:
    dice = d.dice
    axes = d.axes(x.rank) if d.opset >= 18 and dice.chance(0.25) else None
    amounts = dice.pick(((0, 1, 1, 2), (0, 1), (0, 1), (0,), (0, 1, -1)))
    kept = dice.pick((2, 2, 0)) if x.rank > 2 else 0
    pads = [dice.pick(amounts) * (axis % x.rank >= kept) for axis in [*(axes or range(x.rank))] * 2]
    mode = d.maybe(
        dice.pick(("constant", "constant", "reflect", "edge", "wrap")[: 4 + (d.opset > 18)])
    )
    if min(pads) < 0 or max(pads) >= min(x.shape[kept:]):
        mode = None
    value = dice.pick((None, None, 0, 0, Like(())))
    return {"pads": pads, "axes": axes, "mode": mode, "value": value, "constant_value": value}


@recipe("CenterCropPad", NOT_SCALAR)
def center_crop_pad(d: Draft, x: Value) -> Params:
    axes = d.axes(x.rank)
    return {"axes": axes, "shape": d.graph.shape(len(axes))}


def _indices(d: Draft, shape: tuple[int, ...], size: int) -> np.ndarray:
    return d.integers(shape, -size if d.opset >= 11 and d.dice.chance(0.3) else 0, size)


@recipe("Gather", NOT_SCALAR)
def gather(d: Draft, x: Value) -> Params:
    axis = d.axis(x.rank)
    size = x.shape[axis % x.rank]
    indices = _indices(d, d.dice.pick(((), (), (1,), (2,), d.graph.shape(2))), size)
    return {
        "axis": axis or d.maybe(0),
        "indices": np.arange(size) if d.dice.chance(0.1) else indices,
    }


@recipe("GatherElements ScatterElements Scatter", NOT_SCALAR)
def by_elements(d: Draft, x: Value) -> Params:
    """No index comes twice along the axis, as the order of updates is open."""
    axis = d.axis(x.rank)
    order = np.argsort(d.graph.array(x.shape, "float32", "benign"), axis % x.rank)
    indices = order[tuple(slice(d.dice.pick((n, 1))) for n in x.shape)]
    return {"axis": axis, "indices": indices, "updates": Like(indices.shape), **_reduction(d)}


def _reduction(d: Draft) -> Params:
    words = ("none", "add", "mul", "max", "min")[: 5 if d.opset >= 18 else 3]
    return {"reduction": d.maybe(d.dice.pick(words))}


@recipe("GatherND", NOT_SCALAR)
def gather_nd(d: Draft, x: Value) -> Params:
    batch = d.dice.below(min(x.rank, 2)) if d.opset > 11 else 0
    lead = (*x.shape[:batch], *d.graph.shape(d.dice.below(2)))
    columns = [_indices(d, lead, n) for n in x.shape[batch : d.dice.between(batch + 1, x.rank)]]
    return {"indices": np.stack(columns, -1), "batch_dims": batch or None}


@recipe("ScatterND", NOT_SCALAR)
def scatter_nd(d: Draft, x: Value) -> Params:
    depth = d.dice.pick((1, 1, d.dice.between(1, x.rank)))
    places = list(np.ndindex(*x.shape[:depth]))
    if d.dice.chance(0.5):
        places = d.dice.shuffled(places)[: d.graph.size()]
    indices = np.array(places, "int64").reshape(-1, depth)
    return {"indices": indices, "updates": Like((len(places), *x.shape[depth:])), **_reduction(d)}


@recipe("Compress", NOT_SCALAR)
def compress(d: Draft, x: Value) -> Params:
    axis = d.axis(x.rank)
    return {"axis": d.maybe(axis, 0.7), "condition": Like([x.shape[axis % x.rank]])}


@recipe("Unique", NOT_SCALAR)
def unique(d: Draft, x: Value) -> Params:
    return {"sorted": d.maybe(d.dice.below(2))}


@recipe("TopK", NOT_SCALAR)
def top_k(d: Draft, x: Value) -> Params:
    axis = d.axis(x.rank)
    k = d.dice.between(1, x.shape[axis % x.rank])
    return {"axis": axis, "k": [k] if d.opset > 9 else k}


@recipe("OneHot", draws_first=True)
def one_hot(d: Draft, x: Value) -> Params:
    depth = d.graph.size() + 1
    indices = _indices(d, x.shape, depth)
    return {"indices": indices, "depth": depth, "values": Like([2]), "axis": d.axis(x.rank + 1)}


@recipe("Trilu EyeLike", (2, 2, 3))
def diagonal(d: Draft, x: Value) -> Params:
    return {"k": d.maybe(d.dice.between(-2, 2)), "dtype": d.maybe(d.element_type())}


@recipe("CumSum CumProd", NOT_SCALAR)
def cumulative(d: Draft, x: Value) -> Params:
    return {"axis": d.axis(x.rank)}


@recipe("ReverseSequence", (2, 3))
def reverse_sequence(d: Draft, x: Value) -> Params:
    batch = d.dice.below(2)
    lengths = d.integers([x.shape[batch]], 1, x.shape[1 - batch] + 1)
    return {"batch_axis": batch, "time_axis": 1 - batch, "sequence_lens": lengths}


@recipe("""ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceLogSum
    ReduceLogSumExp ReduceSumSquare""")
def reduce(d: Draft, x: Value) -> Params:
    ones = [axis for axis, size in enumerate(x.shape) if size == 1]
    return {"axes": d.maybe(d.axes(x.rank, d.dice.pick((None, None, ones))) or None, 0.85)}


@recipe("ConstantOfShape", draws_first=True)
def constant_of_shape(d: Draft, x: Value) -> Params:
    dtype = x.dtype.replace("object", "int64")
    value = d.dice.pick((d.graph.array([1], dtype), np.ones(1, dtype), np.zeros(1, dtype)))
    return {
        "input": np.array(x.shape, "int64"),
        "value": d.maybe(numpy_helper.from_array(value), 0.8),
    }


@recipe("Range", draws_first=True)
def range_(d: Draft, x: Value) -> Params:
    start, delta = d.dice.pick((0, 0, 1, -2)), d.dice.pick((1, 1, 2, -1, 0.5))
    return {"start": start * delta, "limit": (start + d.graph.size()) * delta, "delta": delta}


@recipe(RANDOM)
def random(d: Draft, x: Value) -> Params:
    return {"shape": x.shape or [1], **dict.fromkeys(("low", "high", "scale", "sample_size"))}


@recipe("SequenceConstruct")
def sequence_construct(d: Draft, x: Value) -> Params:
    return {"inputs": Operands([x, *[Like(x.shape)] * d.dice.below(3)])}


@recipe("SequenceEmpty")
def sequence_empty(d: Draft, x: Value) -> Params:
    return {"dtype": x.type.tensor_type.elem_type}


@recipe("SequenceAt SequenceErase SequenceInsert")
def sequence_position(d: Draft, x: Value) -> Params:
    length = len(x.data) if isinstance(x.data, list) else 0
    position = d.maybe(d.dice.between(-length, length - 1), 0.7, always=d.op == "SequenceAt")
    return {"position": position, "tensor": Like(x.shape)}


@recipe("SplitToSequence", NOT_SCALAR)
def split_to_sequence(d: Draft, x: Value) -> Params:
    axis = d.axis(x.rank)
    return {"axis": axis, "split": d.dice.pick((None, 1, 2, _parts(d, x.shape[axis % x.rank])))}


@recipe("RegexFullMatch StringSplit")
def strings(d: Draft, x: Value) -> Params:
    return {"pattern": d.dice.pick(("a.*", "[A-Z]")), "delimiter": d.maybe(" ")}


@recipe("TfIdfVectorizer", (1, 2))
def tf_idf(d: Draft, x: Value) -> Params:
    lengths = {"min_gram_length": 1, "max_gram_length": 2, "max_skip_count": d.dice.below(2)}
    grams = {"ngram_counts": [0, 2], "ngram_indexes": [0, 1, 2], "pool_int64s": [0, 1, 1, 2]}
    return {"mode": d.dice.pick(("TF", "IDF", "TFIDF")), **lengths, **grams}

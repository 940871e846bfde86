"""Writes recorded.jsonl: calls as Relay prints them, with what Relay computes.

Run it with a Python that has a TVM with Relay (up to v0.19); it does not import termir. The file
was made by v0.16.dev0, as built in the package hhb-tvm, compiling for x86-64.
"""

import json
from pathlib import Path

import numpy as np
import tvm
from tvm import relay as r

TARGET = "llvm -mtriple=x86_64-linux-gnu"
nn, qnn, image, vision, c = r.nn, r.qnn.op, r.image, r.vision, r.const
rng = np.random.RandomState(0)


def real(*shape):
    return np.float32(rng.randint(-40, 40, shape) / 4)


def whole(*shape, dtype="int8", low=None, high=None):
    limits = np.iinfo(dtype)
    low, high = limits.min if low is None else low, limits.max if high is None else high
    return rng.randint(low, high, shape).astype(dtype)


def i32(*values):
    return np.int32(values)


def q(*numbers):
    """Scales and zero points, in turn."""
    return [c(n, "int32" if at % 2 else "float32") for at, n in enumerate(numbers)]


X, M, V, BYTES = real(1, 4, 2, 3), real(3, 4), real(6), whole(2, 6)
ODD = np.float32([np.nan, -0.0, -np.inf, -2.5, 0.5, 1.5])
SUMS, SCALES = whole(2, 6, dtype="int32", low=-300, high=300), np.float32([0.5, 0.3])
PICTURE, BOXES = whole(1, 2, 3, 3, dtype="uint8"), real(1, 3, 6)
SUMMANDS, FACTORS = q(0.5, 3, 0.3, -2, 0.7, 1), [c(3), c(-2), c(0.5), c(0.5)]
CASES = [
    (r.sign, ODD), (r.round, ODD), (r.log2, np.float32([8, 3])), (r.log10, np.float32([1000, 2])),
    (r.trunc_mod, V, real(6) + 0.125), (lambda x: r.reinterpret(x, "int32"), V),
    (r.annotation.stop_fusion, V), (lambda x: r.cumsum(x, 1, exclusive=True), M),
    (lambda x: r.cumprod(x), V), (lambda x: r.variance(x, 1, unbiased=True), M),
    (lambda x: r.argmax(x, [0, 1], select_last_index=True), M), (lambda x: r.squeeze(x, []), X),
    (lambda x: r.topk(x, 2, is_ascend=True).astuple(), M), (lambda x: r.repeat(x, 2, -1), M),
    (lambda x: r.split(x, [1, 3], 1).astuple(), M), (lambda x: r.stack([x, x], -1), V),
    (lambda x, y: r.meshgrid([x, y], "xy").astuple(), real(2), real(3)),
    (lambda x, y: r.searchsorted(r.sort(x), y, right=True), V, V),
    (lambda x, y: r.searchsorted(r.sort(x), y, dtype="int64"), M, real(3, 2)),
    (lambda x: r.take(r.unique(x, False, True)[4], c([0, 1, 2])), i32(4, 5, 1, 4, 5, 4)),
    (lambda x: r.Tuple([r.unique(x)[n] for n in (2, 3)]), i32(4, 5, 1, 4, 5, 4)),
    (lambda x: r.arange(c(1), x, c(2), "int32"), np.int32(6)),
    (lambda x: r.arange(x, c(1.0), c(-2.0)), np.float32(6)),
    (lambda x: r.reverse_reshape(x, (-1, 0)), X),
    (lambda x: r.layout_transform(x, "NCHW", "NHWC"), X),
    (lambda x: r.dft(x, x).astuple(), V),
    (lambda x: r.dft(x, -x, True).astuple(), M),
    (lambda i: r.one_hot(i, c(1), c(0), 3, -1, "int32"), np.float32([2, 0.5])),
    # Indexing
    (lambda x, i: r.gather(x, 1, i), M, i32([3, 0], [1, 1], [2, 0])),
    (lambda x, i, j: r.adv_index([x, i, j]), M, np.int64([[0], [2]]), np.int64([1, 3])),
    (r.argwhere, i32([0, 1], [2, 0])), (r.invert_permutation, i32(2, 0, 3, 1)),
    (lambda x, y: r.slice_like(x, y, [-1]), M, real(2, 2)), (r.slice_like, X, real(1, 2)),
    (lambda x, i: r.take(x, i, axis=2, batch_dims=1), real(2, 2, 3), i32([0, 7], [2, -1])),
    (lambda x, i, u: r.scatter_elements(x, i, u, 1, "mul"), M, i32([1], [0], [3]), real(3, 1)),
    (lambda x, i, u: r.scatter_nd(x, i, u, "add"), M, i32([0, 2], [1, 3]), real(2)),
    (lambda x, v: r.strided_set(x, v, c([1, 0]), c([3, 4]), c([1, 2])), M, real(2, 2)),
    (lambda i, v: r.sparse_to_dense(i, [2, 3], v, c(7.0)), i32([0, 1], [1, 2]), real(2)),
    (r.unravel_index, i32(5, 22), i32(2, 3, 4)), (r.unravel_index, np.int32(5), i32(2, 3)),
    (lambda x, k: r.trilu(x, k, False), M, np.int32(-1)), (lambda x: r.trilu(x, c(1)), M),
    (r.matrix_set_diag, M, real(3)),
    (lambda x, d: r.matrix_set_diag(x, d, (-1, 2), "RIGHT_LEFT"), M, real(4, 3)),
    (lambda x, d: r.matrix_set_diag(x, d, (-1, 2), "LEFT_RIGHT"), M, real(4, 3)),
    (lambda x, n: r.sequence_mask(x, n, 9, 1), M, i32(1, 4, 0)),
    (lambda x, n: r.reverse_sequence(x, n), M, i32(1, 4, 3)),
    (lambda x: r.sliding_window(x, 0, [2, 2], [1, 2]), M),
    (lambda x, b: nn.fifo_buffer(x, b, 1), real(3, 1), M),
    (lambda x, v: nn.pad(x, [[1, 0], [-1, 2]], v), M, np.float32(7)),
    (lambda x: nn.mirror_pad(x, [[1, 0], [2, 2]]), M),
    (lambda x: nn.mirror_pad(x, [[1, 0], [2, 2]], "REFLECT"), M),
    (lambda x: nn.dilate(x, [2, 3], 1.0), real(2, 2)),
    # Layers
    (lambda x: nn.lrn(x, 3, alpha=0.1), X), (lambda x: nn.lrn(x, 3, 3, 1, 0.2, 0.5), X),
    (lambda x: nn.l2_normalize(x, 50, [1]), M), (lambda x, y: nn.cross_entropy(r.exp(x), y), M, M),
    (lambda x: nn.adaptive_max_pool2d(x, (1, 2)), X), (nn.adaptive_max_pool2d, X),
    (lambda x: nn.adaptive_max_pool1d(x, [3], "NWC"), real(1, 7, 2)),
    (lambda x: nn.adaptive_avg_pool2d(x, (1, 2)), X), (lambda x: nn.dropout(x), V),
    (lambda x: nn.avg_pool2d(x, (2, 2), (2, 2), padding=(1, 1), ceil_mode=True), X),
    (lambda x, a: nn.prelu(x, a), X, real(4)), (lambda x: nn.log_softmax(x, 0), M),
    (lambda x, w: nn.conv2d(x, w, groups=2, channels=4, kernel_size=(1, 1), data_layout="NHWC",
                            kernel_layout="HWOI"), real(1, 1, 2, 2), real(1, 1, 2, 2)),
    (lambda x, w: nn.conv2d_transpose(x, w, (2, 2), output_padding=(1, 0)), X, real(4, 1, 1, 2)),
    (lambda x, w: nn.conv2d_transpose(x, w, (2, 2), (0, 1, -1, -2)), X, real(4, 1, 1, 2)),
    # Images
    (lambda x: nn.upsampling(x, 2, 1), X), (lambda x: nn.upsampling(x, 1.25, 1.5), X),
    (lambda x: nn.upsampling(x, 2, 1, "NHWC", "bilinear", True), X),
    (lambda x: nn.upsampling(x, 1, 2, method="bicubic"), X),
    (lambda x: nn.upsampling(x, 1, 2, align_corners=True), X),
    (lambda x: nn.upsampling3d(x, 2, 1, 1.5), real(1, 1, 2, 2, 2)),
    (lambda x: nn.upsampling3d(x, 2, 1, 1.5, method="trilinear"), real(1, 1, 2, 2, 2)),
    (lambda x: image.resize1d(x, [5]), real(1, 2, 3)),
    (lambda x: image.resize1d(x, [6], method="nearest_neighbor", rounding_method="ceil",
                              coordinate_transformation_mode="asymmetric"), real(1, 2, 3)),
    (lambda x, b, i: image.crop_and_resize(x, b, i, (2, 2), "NHWC", extrapolation_value=9),
     real(2, 3, 3, 1), np.float32([[0.1, 0.2, 0.8, 1.2], [0, 0, 0.5, 1]]), i32(1, 0)),
    (lambda x: nn.depth_to_space(x, 2), real(1, 8, 1, 2)),
    (lambda x: nn.depth_to_space(x, 2, "NHWC", "CRD"), real(1, 1, 2, 8)),
    (lambda x: nn.space_to_depth(x, 2), real(1, 2, 2, 4)),
    (lambda x: nn.space_to_batch_nd(x, [2, 2], [[0, 0], [1, 1]], 5), X),
    (lambda x: nn.batch_to_space_nd(x, [2, 2], [[0, 1], [1, 0]]), real(8, 1, 2, 1)),
    # Dynamic
    (r.reshape, X, i32(0, -1, 3)), (r.tile, real(2), i32(2, 2)), (r.broadcast_to, V, i32(2, 6)),
    (lambda s: r.zeros(s, "int8"), i32(2, 1)), (lambda s: r.ones(s, "float32"), i32(2)),
    (lambda v, s: r.full(v, s, "int32"), np.int32(2), i32(2, 2)),
    (r.expand_dims, M, np.int32(1)), (r.squeeze, X, i32(0)),
    (lambda x, k: r.topk(x, k).astuple(), M, np.int32(2)),
    (lambda i, n: r.one_hot(i, c(1.0), c(0.0), n, 0, "float32"), i32(0, 2), np.int32(3)),
    (r.strided_slice, M, i32(1, -3), i32(3, 9), i32(1, 2)),
    (lambda x, w: nn.pad(x, w, 2.0), M, i32([1, 0], [0, 1])),
    (lambda x, s: image.resize2d(x, s), X, i32(3, 2)),
    (nn.upsampling, X, np.float32(2), np.float32(1)),
    (lambda i, v, s: r.sparse_to_dense(i, s, v, c(0.0)), i32(0, 2), real(2), i32(4)),
    # Quantised
    (lambda x: qnn.quantize(x, *q(0.5, 3), out_dtype="uint8"), M),
    (lambda x: qnn.quantize(x, c(SCALES), c(i32(1, -1)), 0, "int8"), real(2, 6)),
    (lambda x: qnn.dequantize(x, c(SCALES), c(2), 0), BYTES),
    (lambda x: qnn.requantize(x, *q(0.25, 3, 0.5, -2)), SUMS),
    (lambda x: qnn.requantize(x, *q(0.25, 3, 0.5, -2), rounding="TONEAREST"), SUMS),
    (lambda x: qnn.requantize(x, *q(0.7, 0, 0.3, 9), out_dtype="int32"), SUMS),
    (lambda x: qnn.requantize(x, *q(0.25, 3, 0.5, 1), compute_dtype="float32"), SUMS),
    (lambda x: qnn.requantize(x, c(SCALES), c(0), *q(1, 7), 0, out_dtype="uint8"), SUMS),
    (lambda x: r.fixed_point_multiply(x, 1395864320, -2), SUMS),
    (lambda x, y: qnn.add(x, y, *SUMMANDS), BYTES, whole(6)),
    (lambda x, y: qnn.subtract(x, y, *SUMMANDS), BYTES, whole(6)),
    (lambda x, y: qnn.mul(x, y, *q(0.1, 3, 0.3, -2, 1.7, 1)), BYTES, whole(6)),
    (lambda x: qnn.concatenate([x, x], q(0.5) + q(0.3), [c(1), c(2)], *q(0.5, 1), 1), BYTES),
    *[(lambda x, f=f: f(x, *q(0.02, -128, 0.03, -100)), BYTES)
      for f in (qnn.sqrt, qnn.rsqrt, qnn.exp, qnn.log)],
    *[(lambda x, f=f: f(x, *q(0.03, 2, 0.02, 1)), BYTES)
      for f in (qnn.erf, qnn.tanh, qnn.sigmoid, qnn.hardswish, qnn.abs)],
    (lambda x: qnn._make.leaky_relu(x, 0.1, *q(0.5, 3, 0.7, 9)), BYTES),
    (lambda x: qnn._make.softmax(x, -1, *q(0.02, 3, 2**-8, -128)), BYTES),
    (lambda x: qnn._make.avg_pool2d(x, *q(0.5, 3, 0.7, 1), (2, 2), (1, 1), (0, 0), (1, 1), False,
                                    False, "NCHW", ""), PICTURE),
    (lambda x, w: qnn.conv2d(x, w, *FACTORS, (2, 2), 2, padding=(1, 0)),
     PICTURE, whole(2, 2, 2, 2)),
    (lambda x, w: qnn.conv2d(x, w, c(3), c(i32(1, 2)), c(1.0), c(SCALES), (2, 2), 2),
     PICTURE, whole(2, 2, 2, 2)),
    (lambda x, w: qnn.conv2d_transpose(x, w, *FACTORS, channels=1, kernel_size=(1, 2)),
     PICTURE, whole(2, 1, 1, 2)),
    (lambda x, w: qnn.dense(x, w, *FACTORS, 3), BYTES, whole(3, 6)),
    (lambda x, w: qnn.batch_matmul(x, w, *FACTORS), whole(1, 2, 3), whole(1, 2, 3)),
]  # fmt: skip

KEY, SPARSE = np.zeros(10, "uint64"), (real(3), i32(0, 1, 2), i32(0, 1, 3))
TYPED_ONLY = [
    (lambda x: vision.get_valid_counts(x, 0.5).astuple(), BOXES),
    (lambda *xs: vision.non_max_suppression(*xs).astuple(), BOXES, i32(3), i32([0, 1, 2])),
    (lambda x, s: vision.regular_non_max_suppression(x, s, 2, 3, 2, 0.5, 0.1).astuple(),
     real(1, 3, 4), real(1, 3, 2)),
    (lambda x: vision.multibox_prior(x, (0.5, 0.2), (1.0, 2.0)), X),
    (lambda *xs: vision.multibox_transform_loc(*xs).astuple(), real(1, 2, 3), real(1, 12),
     real(1, 3, 4)),
    (lambda *xs: vision.proposal(*xs, [4.0], [1.0], 16, 0.7, 9, 5, 16, False), real(1, 2, 2, 2),
     real(1, 4, 2, 2), real(1, 3)),
    (lambda x, b: vision.roi_align(x, b, (2, 2), 1.0), X, real(2, 5)),
    (lambda x: vision.yolo_reorg(x, 2), real(1, 4, 2, 2)),
    (lambda *xs: nn.deformable_conv2d(*xs, channels=3, kernel_size=(1, 1)), X, real(1, 2, 2, 3),
     real(3, 4, 1, 1)),
    (lambda x: nn.correlation(x, x, 1, 1, 1, 1, 2, True, "NCHW"), X),
    (image.dilation2d, X, real(4, 2, 2)), (lambda x, *w: nn.sparse_dense(x, w), M, *SPARSE),
    (lambda k: r.random.uniform(k, (2, 3)), KEY), (r.random.threefry_split, KEY),
    (lambda k, p: r.random.multinomial(k, p, 2), KEY, M),
]  # fmt: skip


def listed(value):
    if isinstance(value, (list, tvm.runtime.container.ADT)):
        return [part for field in value for part in listed(field)]
    return [value.numpy().tolist()]


def record(build, args, runs):
    params = [r.var(name, shape=a.shape, dtype=str(a.dtype)) for name, a in zip("abcd", args)]
    module = r.transform.InferType()(tvm.IRModule.from_expr(r.Function(params, build(*params))))
    text, mark, graph = module.astext(show_meta_data=True).partition("#[metadata]")
    entry = {"text": text + mark + (graph and json.dumps(json.loads(graph), separators=",:"))}
    if runs:
        results = r.create_executor("vm", module, target=TARGET).evaluate()(*args)
        entry.update(args=[a.tolist() for a in args], results=listed(results))
    return json.dumps(entry, separators=",:")


if __name__ == "__main__":
    with Path(__file__).with_name("recorded.jsonl").open("w") as file:
        for cases in (CASES, TYPED_ONLY):
            for build, *args in cases:
                file.write(record(build, args, cases is CASES) + "\n")

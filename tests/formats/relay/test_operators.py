"""Relay's operators mean what they do in TVM v0.19.0, with the defaults that its printer omits."""

import numpy as np
import pytest

from termir import run
from termir.formats.relay import parse
from tests.support.relay import round_trip

F, I = np.float32, np.int32  # noqa: E741
X = np.arange(24, dtype=F).reshape(1, 4, 2, 3)
M, ROW, TIES = F([[0, 1], [2, 3]]), F([[[1, 2, 3, 4]]]), F([[1, 5, 5], [5, 0, 2]])
ONES, ZEROS = np.ones(4, F), np.zeros(4, F)
NEAREST = 'method="nearest_neighbor"'


def standardized(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + F(1e-5))


CASES = [
    ("round(%a)", [F([-2.5, -0.5, 0.49999997, 0.5, 2.5, 2**23 + 1, np.inf])],
     F([-3, -1, 0, 1, 3, 2**23 + 1, np.inf])),
    ("trunc_divide(%a, 2f)", [F([-3, 3])], F([-1, 1])),
    ("trunc_divide(%a, 2)", [I([-3, 3])], I([-1, 1])),
    ("trunc_mod(%a, 2f)", [F([-3, 3.5])], F([-1, 1.5])),
    ("where(%a, 1f, 2f)", [I([0, -7])], F([2, 1])),
    ("clip(%a, a_min=2f, a_max=5f)", [X], X.clip(2, 5)),
    ("nn.leaky_relu(%a)", [F([-4, 4])], F([-1, 4])),
    ("sum(%a, axis=[-1], exclude=True)", [X], X.sum((0, 1, 2))),
    ("sum(%a, axis=[])", [M], F(6)),
    ("all(%a > 0f, axis=[1])", [M], np.array([False, True])),
    ("any(%a > 1f, axis=[1])", [M], np.array([False, True])),
    ("variance(%a, 0f, axis=[1])", [M], F([0.5, 6.5])),
    ("variance(%a, mean(%a), unbiased=True)", [M], M.var(ddof=1)),
    ("argmax(%a, axis=[1])", [TIES], I([1, 0])),
    ("argmax(%a, axis=[1], select_last_index=True)", [TIES], I([2, 0])),
    ("argmin(%a, axis=[0], exclude=True, keepdims=True)", [-X], I([[[[23]]]])),
    ("sort(%a, is_ascend=False)", [TIES], F([[5, 5, 1], [5, 2, 0]])),
    ('argsort(%a, is_ascend=False, dtype="int32")', [TIES], I([[1, 2, 0], [0, 2, 1]])),
    ('topk(%a, k=1, is_ascend=True, dtype="int32").1', [TIES], I([[0], [1]])),
    ('cumsum(%a, dtype="", exclusive=None)', [M], F([0, 1, 3, 6])),
    ('einsum((%a, %a), equation="ij,jk")', [M], M @ M),
    ('full(2f, shape=[2], dtype="float32")', [], F([2, 2])),
    ('ones(shape=[2], dtype="int32")', [], I([1, 1])),
    ('arange(1, 6, 2, start=1, stop=6, step=2, dtype="int32")', [], I([1, 3, 5])),
    ('one_hot(%a, 5, 2, depth=2, dtype="float32")', [I([1, 2])], F([[2, 5], [2, 2]])),
    ('shape_of(%a, dtype="int32")', [X], I(X.shape)),
    ('ndarray_size(%a, dtype="int32")', [X], I(24)),
    ("broadcast_to(%a, shape=[1, 2, 2])", [M], M[None]),
    ("collapse_sum_to(%a, %b, shape=[2])", [M, I([2])], F([2, 4])),
    ("reshape(%a, newshape=[0, -3, -1])", [X], X.reshape(1, 8, 3)),
    ("reshape(%a, newshape=[0, -4, -1, 2, -2])", [X], X.reshape(1, 2, 2, 2, 3)),
    ("reshape(%a, newshape=[0, 5], allowzero=True)", [np.ones((2, 0), F)], np.ones((0, 5), F)),
    ("reshape_like(%a, %b, lhs_begin=1, lhs_end=2)", [X, M], X.reshape(1, 2, 2, 2, 3)),
    ("transpose(%a, axes=[3, 2, 0, 1])", [X], X.transpose(3, 2, 0, 1)),
    ("expand_dims(%a, axis=-2, num_newaxis=2)", [X], X[..., None, None, :]),
    ("split(%a, indices_or_sections=1).0", [X], X),
    ("strided_slice(%a, begin=[0, 1], end=[1, -1], strides=[1], axes=None)", [X], X[:, 1:-1]),
    ("strided_slice(%a, begin=[0], end=[1, 2], strides=[1], axes=None)", [X], X[:, :2]),
    ('strided_slice(%a, begin=[1], end=[2], strides=[1], slice_mode="size", axes=[1])', [X],
     X[:, 1:3]),
    ("take(%a, 99)", [X], X.flat[-1]),
    ("gather_nd(%a, %b)", [M, I([[1, 1], [0, 1]])], F([2, 3])),
    ("gather_nd(%a, %b, batch_dims=1)", [M, I([[1, 0]])], F([1, 2])),
    ('scatter_nd(%a, %b, %c, mode="add")', [M, I([[1, 1], [0, 1]]), F([10, 20])],
     F([[0, 1], [12, 23]])),
    ('layout_transform(%a, src_layout="NCHW", dst_layout="NCHW2c")', [X],
     X.reshape(1, 2, 2, 2, 3).transpose(0, 1, 3, 4, 2)),
    ("nn.bias_add(%a, %b)", [X, ONES.cumsum()], X + ONES.cumsum()[:, None, None]),
    ("%0 = nn.batch_flatten(%a); nn.dense(%0, %0, units=None)", [X], (X * X).sum().reshape(1, 1)),
    ("nn.batch_matmul(%a, %a, transpose_b=True)", [X[0]], X[0] @ X[0].transpose(0, 2, 1)),
    ("nn.conv2d(%a, %b, groups=2, channels=4, kernel_size=[1, 1])",
     [F([1, 10]).reshape(1, 2, 1, 1), M[..., None, None]], F([0, 1, 20, 30]).reshape(1, 4, 1, 1)),
    ("nn.global_avg_pool2d(%a)", [X], X.mean((2, 3), keepdims=True)),
    ("nn.avg_pool1d(%a, pool_size=[3], padding=[1, 1])", [ROW], F([[[1.5, 2, 3, 3.5]]])),
    ("nn.avg_pool3d(%a, pool_size=[1, 1, 3], padding=[0, 0, 1, 0, 0, 1])", [ROW[None, None]],
     F([[[[[1.5, 2, 3, 3.5]]]]])),
    ("nn.avg_pool1d(%a, pool_size=[1], strides=[2], padding=[0, 0], ceil_mode=True)", [ROW],
     F([[[1, 3, 0]]])),
    ("nn.avg_pool1d(%a, pool_size=[2], strides=[2], padding=[1, 1], ceil_mode=True, "
     "count_include_pad=True)", [ROW[..., :3]], F([[[0.5, 2.5, 0]]])),
    ("nn.max_pool1d(%a, pool_size=[1], strides=[2], padding=[0, 0], ceil_mode=True)", [ROW],
     F([[[1, 3, np.finfo(F).min]]])),
    ("nn.pad(%a, 1, pad_width=[[0, 1], [0, 0]])", [M], F([[0, 1], [2, 3], [1, 1]])),
    ("nn.instance_norm(%a, %b, %c)", [X, ONES, ZEROS], standardized(X, (2, 3))),
    ("nn.group_norm(%a, %b, %c, num_groups=2)", [X, ONES, ZEROS],
     standardized(X.reshape(2, -1), 1).reshape(X.shape)),
    ("nn.layer_norm(%a, %b, %c, axis=1)", [X, ONES, ZEROS], standardized(X, 1)),
    ("nn.batch_norm(%a, %b, %c, %b, %b, epsilon=0f).0", [X, ONES, ZEROS], X - 1),
    ("image.grid_sample(%a, %b)", [M[None, None], np.ones((1, 2, 1, 1), F)], F([[[[3]]]])),
    ("image.affine_grid(%a, target_shape=[2, 2])", [F([[[1, 0, 0], [0, 1, 0]]])],
     F([[[[-1, 1], [-1, 1]], [[-1, -1], [1, 1]]]])),
    (f"image.resize2d(%a, size=[1, 2], roi=[0f, 0f, 0f, 0f], {NEAREST})", [ROW[None]],
     F([[[[2, 4]]]])),
    (f"image.resize2d(%a, size=[4, 3], roi=[0f, 0f, 0f, 0f], {NEAREST}, "
     'coordinate_transformation_mode="asymmetric")', [M[None, None]],
     F([[[[0, 1, 1], [0, 1, 1], [2, 3, 3], [2, 3, 3]]]])),
    ('image.resize2d(%a, size=[1, 2], roi=[0f, 0f, 0f, 0f], method="cubic")', [ROW[None]],
     F([[[[1.4375, 3.5625]]]])),
    ("stft(%a, %b, n_fft=2, hop_length=2, win_length=2)", [ROW[0], F([1, 2])],
     F([[[[5, 0], [11, 0]], [[-3, 0], [-5, 0]]]])),
    ("dyn.image.resize2d(%a, %b, %c, size=[], roi=[])",
     [F([[[[1, 2, 3, 4], [5, 6, 7, 8]]]]), F([1.2, 2.4]), ZEROS], F([[[[8 / 3, 13 / 3]]]])),
    ("scatter_add(%a, %b, %a, axis=1)", [M, I([[0, 0], [1, 0]])], F([[1, 1], [5, 5]])),
    ("qnn.avg_pool2d(%a, 1f, 0, 0.5f, 1, pool_size=[2, 2], padding=[0, 0, 0, 0])",
     [np.int8([[[[0, 1], [2, 4]]]])], np.int8([[[[4]]]])),
    ("qnn.softmax(%a, 0.1f, 0, 0.0078125f, 0)", [np.int8([3, 3, 3, 3])], np.int8([31] * 4)),
    ("qnn.leaky_relu(%a, 1f, 0, 0.5f, 4, alpha=0.5f)", [np.int8([-6, 6])], np.int8([-2, 16])),
    ("qnn.dequantize(%a, 1000f, 0, out_dtype=\"float16\")", [np.int8([2, 99])],
     np.float16([2000, 65504])),
]  # fmt: skip


def program(call, args):
    types = [f"Tensor[({', '.join(map(str, a.shape))}), {a.dtype}]" for a in args]
    params = ", ".join(f"%{name}: {ty}" for name, ty in zip("abc", types))
    return f'#[version = "0.0.5"]\ndef @main({params}) {{\n  {call}\n}}\n'


@pytest.mark.parametrize(("call", "args", "expected"), CASES, ids=[case[0] for case in CASES])
def test_meaning(call, args, expected):
    module = parse(program(call, args))
    round_trip(module)
    np.testing.assert_allclose(run(module, *args), expected, rtol=1e-6, atol=1e-6, strict=True)


def test_relax_attributes_name_the_operator_of_relax():
    module = parse(program('scatter_nd(%a, %b, %c, reduction="add")', [M, I([[1, 0]]), F([10])]))
    assert run(module, M, I([[1, 0]]), F([10])).tolist() == [[0, 1], [12, 3]]

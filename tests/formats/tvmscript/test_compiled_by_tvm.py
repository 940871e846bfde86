"""What is written as TVMScript computes in compiled TVM what it does in termir."""

import re
from itertools import product

import numpy as np
import pytest

import termir
from termir import Module, RuleSet, ops, rule, wildcards
from termir.ir import SizeVar, Tuple, UnsupportedError, const, function
from termir.testing import Tolerance, difference
from termir.testing.fuzz import Campaign, Job
from tests.support.outside import needs_tvm


def in_tvm(module, *inputs):
    from termir.testing.fuzz import tvm_driver

    return tvm_driver.execute(tvm_driver.read(termir.dumps(module, "tvmscript")), inputs)


def agrees(build, *inputs, symbolic=False):
    """`build` gives the results. With `symbolic`, the first size is known only at run time."""
    shapes = [array.shape for array in inputs]
    if symbolic:
        shapes[0] = (SizeVar("n"), *shapes[0][1:])
    params = [termir.var("x", shape, array.dtype.name) for shape, array in zip(shapes, inputs)]
    module = Module({"main": function(params, Tuple(tuple(build(*params))))})
    expected = termir.run(module, *inputs)
    reread = termir.parse(termir.dumps(module, "tvmscript"), "tvmscript")
    assert difference(expected, termir.run(reread, *inputs)) is None
    assert difference(expected, in_tvm(module, *inputs), Tolerance()) is None


X = np.arange(12, dtype="float32").reshape(4, 3) ** 2
both_sizes = pytest.mark.parametrize("symbolic", [False, True])


@needs_tvm
@both_sizes
def test_negative_indices_count_from_the_end(symbolic):
    def build(x, given):
        for i in (given, const(np.int32([[-1, 0], [-3, 2]]))):
            column, pair = (
                ops.take(i, const(0), axis=1),
                ops.strided_slice(x, [0, 1], [0, 0], [2, 2]),
            )
            yield ops.take(x, i, axis=0)
            yield ops.gather_elements(x, i, axis=0)
            yield ops.gather_nd(x, i)
            yield ops.index_tensor(x, [column, ops.take(i, const(1), axis=0) // 2])
            yield ops.index_put(x, [column], const(7.0), accumulate=True)
            yield ops.scatter_nd(x, i, const(np.float32([5, 6])), reduction="add")
            yield ops.scatter_elements(x, i, pair, axis=0, reduction="add")
            yield ops.grad.take_backward(const(1.0), x, i, axis=-2)
        yield ops.take(x, termir.ir.PrimValue(-1), axis=0)

    agrees(build, X, np.int32([[-2, 1], [3, -3]]), symbolic=symbolic)


@needs_tvm
@both_sizes
def test_slices_are_pythons(symbolic):
    bounds = [-(2**63) + 1, -2, 1, 9]

    def build(x):
        cuts = product(bounds, bounds[1:] if symbolic else bounds, [1, -2])
        slices = [ops.strided_slice(x, [-2], [a], [b], [step]) for a, b, step in cuts]
        return [*slices, ops.strided_slice(x, [0], [-3], [4], assume_inbound=True)]

    agrees(build, X, symbolic=symbolic)


@needs_tvm
def test_bounds_that_are_computed_are_pythons():
    cuts = np.int64([[[-3, 9], [9, -9], [1, -1]], [[3, -1], [1, 0], [2, -2]]])

    def build(x, *bounds):
        return [
            ops.dynamic_strided_slice(x, *bounds[:3]),
            ops.dynamic_strided_slice(x, *bounds[3:]),
        ]

    agrees(build, X, *cuts.reshape(6, 2))


@needs_tvm
@both_sizes
def test_pieces_may_be_empty_or_beyond_the_end(symbolic):
    def build(x):
        rows = ops.strided_slice(x, [0], [-1], [-9], [-2])
        yield ops.slice_scatter(x, -rows, -1, -9, -2, axis=0)
        yield ops.nn.pad(x, pad_width=[9, -1, 0, 0], pad_mode="reflect")
        yield ops.nn.pad(x, pad_width=[5, 2, 0, 0], pad_mode="circular")
        yield from (ops.split(x, cuts) for cuts in ([0], [2, 2], [1, 9], [3, 1], 1))

    agrees(build, X, symbolic=symbolic)


@needs_tvm
def test_attributes_that_tvm_ignores_or_misreads():
    def build(x, square):
        row, grid = ops.sum(x, axis=[0]), ops.reshape(x, (1, 4, 3))
        column = ops.sum(x, axis=[1])
        yield ops.nn.layer_norm(x, row, row, axes=[-1], center=False, scale=False)
        yield ops.nn.layer_norm(square, square, -square, axes=[1, 0])
        yield ops.nn.group_norm(grid, column, column, 2, 1, [2], center=False)
        yield ops.nn.instance_norm(grid, column, column, 1, [2], scale=False)
        yield ops.eye_like(x, 1, dtype="int32")
        yield ops.nn.pad(x, pad_width=[5, -1, 0, 7], pad_mode="reflect")
        yield ops.nn.pad(x, pad_width=[0, 9, 4, 0], pad_mode="circular")
        yield ops.nn.pixel_shuffle(ops.reshape(x, (4, 1, 3)), 2)
        yield ops.median(grid, axis=[2, 0], keepdims=True)
        yield ops.unique(x, return_inverse=True)
        image = ops.reshape(x, (1, 1, 4, 3))
        yield ops.nn.conv2d(image, ops.reshape(row, (1, 1, 3, 1)), kernel_layout="OIWH")
        yield ops.image.resize2d(ops.astype(image, "int32"), (3, 5), out_dtype="float32")
        queries, keys = ops.reshape(ops.sin(x), (1, 2, 2, 3)), ops.reshape(square, (1, 3, 1, 3))
        yield ops.nn.attention(queries, ops.cos(keys), keys)
        crop = {
            "coordinate_transformation_mode": "tf_crop_and_resize",
            "roi": [0.5, 0.2, 0.5, 1, 0.9, 1],
        }
        yield ops.image.resize3d(ops.reshape(x, (1, 1, 2, 2, 3)), (2, 2, 2), **crop)
        yield ops.arange(8, 1, -3)
        yield ops.one_hot(ops.argmax(x, axis=0), 1, 0, depth=4, axis=-2)

    agrees(build, X, X[:3])


@needs_tvm
def test_dtypes_that_tvm_lacks_or_gets_wrong():
    def build(b, u):
        yield from (ops.equal(b, ops.logical_not(b)), b + b, ops.max(b), ops.argmax(b))
        yield from (ops.logical_xor(u, u + u), ops.logical_not(u), -u, ops.clip(u, -1, 300))
        yield from (ops.mean(u), ops.std(u), ops.argmax(u - u), ops.sort(u))

    agrees(build, np.array([False, True]), np.uint8([200, 0, 255]))


@needs_tvm
def test_calls_that_tvm_has_no_kernel_for():
    def build(x, i, n):
        image = ops.reshape(x, (1, 2, 2, 3))
        blocked = ops.reshape(x, (1, 1, 2, 3, 2))
        yield from (ops.power(i, n), ops.power(i, const(3, "int8")), ops.log_add_exp(n, n))
        yield ops.nn.conv2d(blocked, image, data_layout="NCHW2c", out_layout="NHWC")
        yield ops.nn.max_pool2d(image, pool_size=(2, 2), out_layout="NCWH")
        yield ops.nn.adaptive_avg_pool1d(ops.reshape(x, (1, 4, 3)))
        yield ops.image.resize2d(image, (2, 4), layout="WHNC")
        yield ops.dequantize(i, const(0.5, "float64"), const(1, "int8"), out_dtype="float64")

    agrees(build, X, np.int8([3, -1, -1, 2, 0, -5]), np.int8([7, -3, -2, -1, 0, 3]))


@needs_tvm
def test_tensors_without_elements():
    def build(x):
        yield from (ops.max(x, axis=[0]), ops.collapse_sum_to(x, (1, 2)), ops.permute_dims(x) @ x)
        yield ops.concat([x, const(np.zeros((0, 2), "int32"))])

    agrees(build, np.zeros((0, 2), "int32"))


def test_a_function_that_was_written_for_tvm_keeps_its_spelling():
    text = """@R.function
def main(x: R.Tensor((4,), "float32"), i: R.Tensor((2,), "int64")):
    return R.take(x, i)"""
    module = termir.get_pass("simplify")(termir.parse(text, "tvmscript"))
    assert 'mode="fast"' in termir.dumps(module, "tvmscript")
    assert 'mode="wrap"' in termir.dumps(termir.parse(termir.dumps(module)), "tvmscript")


def test_what_tvm_has_no_spelling_for_is_refused_by_name():
    x, i = termir.var("x", (2, 3), "float32"), termir.var("i", (2, 2), "int64")
    partial = ops.scatter_elements(x, i, ops.astype(i, "float32"), reduction="mean")
    with pytest.raises(UnsupportedError, match="scatter_elements by mean"):
        termir.dumps(Module({"main": function([x, i], partial)}), "tvmscript")
    volume = ops.reshape(x, (1, 1, 1, 2, 3))
    resized = ops.image.resize3d(volume, (2, 2, 2), method="cubic", cubic_exclude=1)
    with pytest.raises(UnsupportedError, match="resize3d with cubic_exclude"):
        termir.dumps(Module({"main": function([x], resized)}), "tvmscript")


IN_PLACE = """
@I.ir_module
class Module:
    @T.prim_func(private=True, s_tir=True)
    def bump(A: T.Buffer((2,), "float32")):
        for i in range(2):
            A[i] = A[i] + T.float32(1)

    @R.function(private=True)
    def helper(y: R.Tensor((2,), "float32")):
        z = BUMP(y)
        return z

    @R.function
    def main(x: R.Tensor((2,), "float32")):
        with R.dataflow():
            {}
            R.output(out)
        return out
"""
BUMP = r'R.call_tir_inplace(Module.bump, (\1,), [0], R.Tensor((2,), "float32"))'


def in_place(body):
    text = IN_PLACE.format(body.replace("; ", "\n" + " " * 12))
    return termir.parse(re.sub(r"BUMP\((\w+)\)", BUMP, text), "tvmscript")


(x,) = wildcards("x")
USERS_RULE = RuleSet(
    rule("twice", ops.square(ops.abs(x)), ops.square(x)), rule("both", x * x, ops.square(x))
)


@needs_tvm
@pytest.mark.parametrize(
    "body",
    [
        "a = -(-x); b = BUMP(a); out = b + x",
        "a = -(-x); out = BUMP(a)",
        "a = R.square(x); c = R.square(x); b = BUMP(a); out = b + c",
        "a = R.abs(x) * R.abs(x); c = R.square(x); b = BUMP(a); out = b + c",
        "a = R.const([1.0, 2.0]) + R.const(1.0); b = BUMP(a); out = b + x",
        "c = x + x; m = R.reshape(-(-c), (1, 2)); a = R.reshape(m, (2,)); b = BUMP(a); out = b + c",
        "c = x + x; a = -(-c); b = Module.helper(a); out = b + c",
        "a = x + x; b = BUMP(a); c = BUMP(a); d = BUMP(b); out = a + c + d",
        "c = x + x; t = (c, -(-c)); a = t[1]; b = BUMP(a); out = b + t[0]",
    ],
)
def test_no_pass_makes_a_call_in_place_overwrite_what_is_wanted(body):
    import tvm

    module, given = in_place(body), np.float32([10, 20])
    expected = termir.run(module, given, externs={"bump": lambda a: np.add(a, 1, out=a)})
    optimise = USERS_RULE >> termir.get_pass("simplify") >> termir.get_pass("fold_constant")
    built = tvm.compile(tvm.script.from_source(termir.dumps(optimise(module), "tvmscript")), "llvm")
    main, argument = tvm.relax.VirtualMachine(built, tvm.cpu())["main"], tvm.runtime.tensor(given)
    for _ in range(2):  # the second call sees a constant or an argument that the first changed
        np.testing.assert_array_equal(main(argument).numpy(), expected)


@pytest.mark.parametrize(
    "body, copies",
    [
        ("a = x + x; c = a * a; b = BUMP(a); out = b + c", 0),
        ("a = BUMP(x); out = BUMP(a)", 0),
        ("out = Module.helper(x)", 0),
        ("t = (x + x, x * x); a = t[0]; b = BUMP(a); out = b + t[1]", 0),
        ("a = x + x; b = BUMP(a); c = BUMP(a); out = b + c", 1),
        ("b = BUMP(x); out = b + x", 1),
    ],
)
def test_an_operand_is_copied_only_if_it_must_be(body, copies):
    text = termir.dumps(in_place(body), "tvmscript")
    assert text.count("R.where") == copies
    assert termir.dumps(termir.parse(text, "tvmscript"), "tvmscript").count("R.where") == copies


def test_an_object_that_two_calls_in_place_have_come_to_share_is_refused():
    text = """@R.function
def main(x: R.Tensor((2,), "float32")):
    a = R.call_pure_packed("create", x, ty_args=R.Any)
    b = R.call_pure_packed("create", x, ty_args=R.Any)
    c = R.call_inplace_packed("append", a, x, inplace_indices=[0], ty_args=R.Any)
    return (b, c)"""
    module = termir.parse(text, "tvmscript")
    externs = {"create": lambda x: [], "append": lambda cache, x: cache.append(1) or cache}
    assert "where" not in termir.dumps(module, "tvmscript")
    shared = termir.get_pass("eliminate_common_subexpr")(module)
    assert termir.run(shared, np.float32([1, 2]), externs=externs) == ([], [1])
    with pytest.raises(UnsupportedError, match="used after a call in place"):
        termir.dumps(shared, "tvmscript")


@needs_tvm
def test_a_fused_reshape_to_a_symbolic_shape_compiles():
    text = """@R.function
def main(x: R.Tensor(("n", 3), "float32")):
    n = T.int64()
    shape = R.shape([3, n])
    return R.nn.relu(R.reshape(R.reshape(x, (n * 3,)), shape))"""
    fused = termir.get_pass("fuse_ops")(termir.parse(text, "tvmscript"))
    assert len(fused) == 2
    np.testing.assert_array_equal(in_tvm(fused, X), X.reshape(3, 4))


@needs_tvm
def test_random_programs_before_and_after_each_pass(tmp_path):
    """For a longer run: `termir fuzz --target tvmscript --seconds 600`."""
    campaign = Campaign(tmp_path, Job("tvmscript", timeout=120))
    assert [(group.signature, group.reason) for group in campaign.run(trials=60, workers=1)] == []
    assert campaign.verdicts["declined"] < 27


@needs_tvm
def test_a_bound_beyond_the_range_of_float32():
    agrees(lambda x: [ops.clip(x, -1e300, 1e300)], np.float64([-1e305, 2, 1e305]))


@needs_tvm
def test_causal_attention_with_low_scores():
    query, value = np.full((1, 2, 1, 1), 20, "float32"), np.float32([1, 3]).reshape(1, 2, 1, 1)
    agrees(lambda q, v: [ops.nn.attention(q, -q, v, causal_mask="TopLeft")], query, value)

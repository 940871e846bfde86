import numpy as np
import pytest

import termir
from termir import Module, TermirError, get_pass, ops
from tests.support.compiled import compiled_by_tvm
from tests.support.networks import assert_close, calls_of, network
from tests.support.outside import needs_tvm

X = np.random.default_rng(0).uniform(-1, 1, (4, 8)).astype("float32")


def layer(weight):
    x = termir.var("x", (4, len(weight)))
    return Module({"main": termir.function([x], x @ termir.const(weight), global_symbol="main")})


def test_a_constant_weight_is_stored_in_int8_and_the_error_is_reported():
    reports, module = [], layer(X.T)
    result = get_pass("quantize", calibration=[X], report=reports.append)(module)
    (product,) = calls_of(result, ops.matmul)
    assert (product.args[1].data.dtype, product.ty.dtype) == ("int8", "int32")
    error = np.abs(termir.run(result, X).astype(float) - termir.run(module, X)).max()
    assert 0 < error == reports[0].max_error == result.attrs["quantize.max_error"] < 0.05


def test_scales_by_channel_keep_a_small_channel():
    module = layer(X.T * np.float32([1, 1e-4, 1, 0]))
    results = [
        get_pass("quantize", calibration=[X], per_channel=on)(module) for on in (True, False)
    ]
    fine, coarse = (termir.run(result, X)[:, 1] for result in results)
    np.testing.assert_allclose(fine, termir.run(module, X)[:, 1], atol=3e-6)
    assert not coarse.any()


def test_random_networks_stay_close():
    for module, inputs in map(network, range(40)):
        termir.check(result := get_pass("quantize", calibration=[inputs])(module))
        assert all(call.ty.dtype == "int32" for call in calls_of(result, ops.nn.conv2d))
        assert_close(termir.run(result, *inputs), termir.run(module, *inputs), 0.06)


def test_a_branch_that_is_never_taken_stays_in_floats():
    text = "def @main(%x: Tensor[(2, 2), float32]) { if (True) { %x } else { matmul(%x, %x) } }"
    module = termir.parse(text)
    assert get_pass("quantize", calibration=[X[:2, :2]])(module) is module


def test_a_sum_that_could_overflow_stays_in_floats():
    module = layer(np.ones((140_000, 1), "float32"))
    assert get_pass("quantize", calibration=[np.ones((4, 140_000), "float32")])(module) is module


def test_inputs_come_from_a_file(tmp_path):
    np.savez(tmp_path / "inputs.npz", x=X)
    results = [
        get_pass("quantize", calibration=c)(layer(X.T)) for c in ([X], tmp_path / "inputs.npz")
    ]
    assert termir.alpha_equal(*results)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"calibration": []}, "needs calibration"),
        ({"calibration": "absent.npz"}, "expected an .npz"),
        ({"calibration": [{"y": X}]}, "no value for 'x'"),
        ({"calibration": [X * np.float32("inf")]}, "matmul at .* infinity"),
        ({"calibration": [X], "max_relative_error": 1e-6}, "relative error"),
    ],
)
def test_what_cannot_be_done_is_refused(options, message):
    with pytest.raises(TermirError, match=message):
        get_pass("quantize", **options)(layer(X.T))


def test_onnxruntime_runs_the_result(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    x, data = termir.var("x", (1, 2, 4, 4)), X.reshape(1, 2, 4, 4)
    body = ops.nn.conv2d(x, termir.const(X.reshape(4, 2, 2, 2))) @ termir.const(X[:3])
    result = get_pass("quantize", calibration=[data])(Module({"main": termir.function([x], body)}))
    termir.save(result, tmp_path / "small.onnx")
    found = onnxruntime.InferenceSession(tmp_path / "small.onnx").run(None, {"x": data})
    assert_close(found, [termir.run(result, data)], 1e-5)


@needs_tvm
def test_tvm_compiles_the_result():
    module, inputs = network(1)
    result = get_pass("quantize", calibration=[inputs])(module)
    assert_close(compiled_by_tvm(result)(*inputs), termir.run(result, *inputs), 2e-2)

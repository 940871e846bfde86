import numpy as np
import pytest

import termir
from termir import TermirError, get_pass, ops
from termir.testing import check_pass
from tests.support.compiled import compiled_by_tvm
from tests.support.networks import assert_close, calls_of, network
from tests.support.outside import needs_tvm
from tests.support.passes import rewrites

HEAD = "def @main(%x: Tensor[(2, 2), float32], %w: Tensor[(2, 2), float32])"


def test_results_stay_narrow_while_that_is_safe():
    rewrites(
        "to_mixed_precision",
        HEAD + "{ exp(nn.relu(matmul(%x, %w))) }",
        HEAD
        + """{
            let %a = astype(%x, dtype="float16");
            let %b = astype(%w, dtype="float16");
            let %c = matmul(%a, %b, out_dtype="float32");
            let %d = astype(%c, dtype="float16");
            let %e = nn.relu(%d);
            let %f = astype(%e, dtype="float32");
            let %g = exp(%f);
            %g
        }""",
    )


@pytest.mark.parametrize(("number", "dtype"), [(2, "float16"), (1e6, "float32"), (1e-8, "float32")])
def test_a_constant_out_of_range_keeps_its_operator_wide(number, dtype):
    x = termir.var("x", (2, 2))
    module = termir.Module({"main": termir.function([x], ops.exp(x @ x + number))})
    (call,) = calls_of(get_pass("to_mixed_precision")(module), ops.add)
    assert call.ty.dtype == dtype


@pytest.mark.parametrize("dtype", ["float64", "int32", "float16"])
def test_other_dtypes_are_left(dtype):
    rewrites("to_mixed_precision", f"def @main(%x: Tensor[(2, 2), {dtype}]) {{ matmul(%x, %x) }}")


def test_named_inputs_become_half():
    module = termir.parse(HEAD + "{ (matmul(%x, %w), exp(%w)) }")
    result = get_pass("to_mixed_precision", fp16_input_names=["w"])(module)
    termir.check(result)
    x = np.eye(2, dtype="float32")
    assert_close(termir.run(result, x, x.astype("float16")), termir.run(module, x, x), 0)
    with pytest.raises(TermirError, match="parameter 'v'"):
        get_pass("to_mixed_precision", fp16_input_names=["v"])(module)
    with pytest.raises(TermirError, match="out_dtype"):
        get_pass("to_mixed_precision", out_dtype="int8")


@pytest.mark.parametrize("out_dtype", ["float32", "float16"])
def test_random_networks_stay_close(out_dtype):
    mixed = get_pass("to_mixed_precision", out_dtype=out_dtype)
    for module, inputs in map(network, range(60)):
        termir.check(result := mixed(module))
        assert all(call.args[0].ty.dtype == "float16" for call in calls_of(result, ops.nn.conv2d))
        assert_close(termir.run(result, *inputs), termir.run(module, *inputs), 1e-2)


def test_random_programs_stay_close():
    smooth = ("matmul", "add", "nn.relu", "concat", "split", "tanh", "permute_dims")
    options = {"operators": smooth, "dtypes": ("float32",), "without": ("recursion",)}
    assert check_pass("to_mixed_precision", examples=40, tolerance=2e-2, **options).changed


@needs_tvm
def test_tvm_compiles_the_result():
    module, inputs = network(1)
    result = get_pass("to_mixed_precision")(module)
    assert_close(compiled_by_tvm(result)(*inputs), termir.run(module, *inputs), 1e-2)


@pytest.mark.parametrize(
    "use",
    [
        "if (%c) { %y } else { %x }",
        "if (%c) { let %z = nn.relu(%y); %z } else { exp(%y) }",
        "let %t = ((%y, %x), %y); let %u = %t.0; nn.relu(%u.0) + %t.1",
        "let %t = (%y, %x); let %u = (%t, %y); let %v = %u.0; %v.0 + %v.1",
        "match ((%y, %x)) { (%a, %b) => %a + %b }",
        "let %f = fn () { %y + %w }; %f() + %f()",
    ],
)
@pytest.mark.parametrize("names", [[], ["w"]])
def test_a_narrow_value_reaches_every_kind_of_use(use, names):
    module = termir.parse(HEAD[:-1] + ", %c: bool) { let %y = matmul(%x, %w); " + use + " }")
    termir.check(result := get_pass("to_mixed_precision", fp16_input_names=names)(module))
    x = np.float32([[1, 2], [0, -1]])
    for c in (False, True):
        w = x.astype("float16") if names else x
        assert_close(termir.run(result, x, w, c), termir.run(module, x, x, c), 0)

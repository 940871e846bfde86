"""Each operator's derivative, with static, symbolic and unknown sizes."""

from operator import attrgetter

import numpy as np
import pytest

import termir
from termir import ops
from termir.ir import Module, SizeVar, UnsupportedError, function
from tests.conformance.cases import compare_values
from tests.support import nn_cases, op_cases
from tests.support.compiled import compiled_by_tvm
from tests.support.gradients import check_gradient, floats_in, with_loss
from tests.support.op_cases import each, floats, indices
from tests.support.outside import needs_tvm

WITH_ZEROS = np.array([[2, 0, 3, 0, 1], [0, 1, 2, 3, 4], [1, 2, 3, 4, 5]], "float32")
MORE = [
    *each("prod", WITH_ZEROS, 1),
    *each("cumprod", WITH_ZEROS, 1),
    *each("cumprod cumsum", WITH_ZEROS, -1, None, True),
    *each("matmul", floats(4), floats(2, 4, 3)),
    *each("einsum", [floats(2, 1, 3), floats(4, 3)], "...i,...i->..."),
    *each("sort", floats(3, 5), 0, True),
    *each("topk", floats(3, 5), 2),
    *each("split", floats(6), [4, 2]),
    *each("take", floats(5), indices(below=5)),
    *each("scatter_elements", floats(3), indices(7, below=3), floats(7)),
    *each("collapse_sum_to", floats(3), (1, 3)),
    *each("full", (2, 3), floats()),
]
LAYERS = [op_cases.Case(*param.values) for param in nn_cases.CASES]
LAYERS += [
    op_cases.Case(
        "nn.max_pool3d", (floats(1, 2, 4, 5, 6),), {"pool_size": 2, "strides": (1, 2, 3)}
    ),
    op_cases.Case("nn.adaptive_avg_pool2d", (floats(2, 3, 4, 5),), {"output_size": 1}),
    op_cases.Case(
        "nn.conv2d", (floats(2, 4, 8, 8), floats(6, 2, 3, 3)), {"strides": 2, "groups": 2}
    ),
    op_cases.Case("nn.pixel_shuffle", (floats(1, 8, 2, 3),), {"upscale_factor": 2}),
    op_cases.Case(
        "nn.nll_loss", (floats(5, 3), indices(5, below=3), floats(3)), {"reduction": "none"}
    ),
    op_cases.Case(
        "nn.attention",
        (floats(1, 4, 4, 3), floats(1, 4, 2, 3), floats(1, 4, 2, 2)),
        {"causal_mask": "TopLeft", "window_size": 2, "scale": 0.3},
    ),
]
WITHOUT = ("image.resize3d", "image.affine_grid", "image.grid_sample")
WITHOUT += ("grad.max_pool2d_backward", "grad.take_backward")
MODES_WITHOUT = ("nan", "mul", "mean", "min", "max", "tf_crop_and_resize")


def program(case, size=lambda n: n, dtype="float64"):
    params, inputs = [], []

    def parameter(array):
        inputs.append(array.astype(dtype) if array.dtype.kind == "f" else array)
        shape = [
            size(n) if array.dtype.kind == "f" and not i else n for i, n in enumerate(array.shape)
        ]
        params.append(termir.var("x", shape, inputs[-1].dtype.name))
        return params[-1]

    owner, _, name = case.name.rpartition(".")
    call = case._replace(name=name).build(attrgetter(owner)(ops) if owner else ops, parameter)
    return Module({"main": function(params, call, global_symbol="main")}), inputs


def has_gradient(case):
    options = [v for v in (*case.args, *case.named.values()) if isinstance(v, str)]
    if case.name == "grad.nll_loss_backward":
        return len(case.args) == 3  # without weights
    return not case.name.startswith(WITHOUT) and not set(options) & set(MODES_WITHOUT)


def takes_floats(case):
    module, inputs = program(case)
    return floats_in(tuple(inputs)) and floats_in(termir.run(module, *inputs))


def in_double(case):
    """Finite differences need a result that is not rounded to float32."""
    is_rounded = case.name == "dequantize"
    return case._replace(args=case.args[:4], named={"out_dtype": "float64"}) if is_rounded else case


CASES = [in_double(case) for case in (*op_cases.CASES, *MORE, *LAYERS) if takes_floats(case)]
SMOOTH = [case for case in CASES if has_gradient(case)]
FLAT = ("ceil", "floor", "round", "trunc", "sign", "floor_divide", "eye_like")


def named(cases):
    return pytest.mark.parametrize("case", cases, ids=[case.name for case in cases])


@named(SMOOTH)
def test_agrees_with_finite_differences(case):
    module, inputs = program(case)
    assert check_gradient(with_loss(module), *inputs) == (case.name not in FLAT)


@pytest.mark.parametrize("size", [lambda n: SizeVar("n"), lambda n: None], ids=["named", "unknown"])
def test_sizes_that_are_not_static_give_the_gradient_or_an_error_that_asks_for_them(size):
    refused = 0
    for case in (case for case in SMOOTH if case.name != "reshape" and "collapse" not in case.name):
        symbols = {}
        module, inputs = program(case, lambda n, s=symbols: s.setdefault(n, size(n)))
        try:
            check_gradient(with_loss(module), *inputs)
        except UnsupportedError as error:
            assert f"cannot differentiate {case.name}: it needs" in str(error)
            refused += 1
    assert refused < len(SMOOTH) / 6


@named([case for case in CASES if not has_gradient(case)])
def test_an_operator_without_a_gradient_is_named(case):
    with pytest.raises(UnsupportedError, match=f"cannot differentiate {case.name}"):
        termir.get_pass("gradient")(with_loss(program(case)[0]))


@needs_tvm
@named([c for c in SMOOTH if c.name in ("nn.rms_norm", "gather_elements", "nn.conv1d")])
def test_tvm_compiles_the_derivative(case):
    module, inputs = program(case, dtype="float32")
    main = module["main"]
    body = ops.sum(ops.sin(main.body))
    module = Module({"main": main.replace(body=body, ret_ty=body.ty)})
    module = termir.get_pass("gradient")(termir.get_pass("normalize")(module))
    found = compiled_by_tvm(module)(*inputs, entry="main_adjoint")
    compare_values(found, termir.run(module, *inputs, entry="main_adjoint"))

import pytest

import termir
from termir import TermirError, get_pass, ops
from termir.testing import Case, check_pass
from tests.support.compiled import compiled_by_tvm
from tests.support.networks import assert_close, calls_of, network
from tests.support.outside import needs_tvm
from tests.support.passes import rewrites

NHWC = get_pass("convert_layout", desired_layouts={"relax.nn.conv2d": ["NHWC", "OHWI"]})
HEAD = "def @main(%x: Tensor[(1, 4, 5, 6), float32], %w: Tensor[(4, 4, 1, 1), float32])"
CONVERTED = """
    let %a = permute_dims(%x, axes=[0, 2, 3, 1]);
    let %b = permute_dims(%w, axes=[0, 2, 3, 1]);
    let %c = nn.conv2d(%a, %b, data_layout="NHWC", kernel_layout="OHWI", out_layout="NHWC");
"""


def test_neighbours_follow_a_convolution():
    rewrites(
        NHWC,
        HEAD + "{ sum(nn.relu(nn.conv2d(%x, %w)), axis=[2, 3]) }",
        HEAD + "{" + CONVERTED + "let %d = nn.relu(%c); let %e = sum(%d, axis=[1, 2]); %e }",
    )


def test_a_flattening_repeat_gets_its_operand_back_in_order():
    back = "let %d = permute_dims(%c, axes=[0, 3, 1, 2]); let %e = repeat(%d, repeats=2); %e }"
    rewrites(NHWC, HEAD + "{ repeat(nn.conv2d(%x, %w), repeats=2) }", HEAD + "{" + CONVERTED + back)


def test_a_program_without_the_operator_is_returned():
    rewrites(NHWC, HEAD + "{ nn.relu(permute_dims(%x, axes=[0, 2, 3, 1])) }")


def test_a_conversion_stays_out_of_a_function_that_captures_it():
    text = HEAD + "{ let %y = nn.conv2d(%x, %w); let %f = fn () { exp(%y) }; (%f(), %f()) }"
    inner, _ = termir.term.find_all(NHWC(termir.parse(text))["main"], termir.ir.Function)
    assert not calls_of({"main": inner}, ops.permute_dims)


def test_blocks_are_kept_from_one_convolution_to_the_next():
    blocked = get_pass("convert_layout", desired_layouts={"nn.conv2d": ["NCHW2c", "OIHW2i2o"]})
    result = blocked(termir.parse(HEAD + "{ nn.conv2d(nn.relu(nn.conv2d(%x, %w)), %w) }"))
    assert len(calls_of(result, ops.layout_transform)) == 3


def test_a_callback_chooses_for_each_call():
    def choose(call):
        return {"nn.conv2d": ["NHWC", "HWIO"]} if call.attrs["strides"] == (2, 2) else {}

    module = termir.parse(HEAD + "{ (nn.conv2d(%x, %w), nn.conv2d(%x, %w, strides=[2, 2])) }")
    result = get_pass("convert_layout", desired_layouts=None, layout_cb=choose)(module)
    assert [c.attrs["kernel_layout"] for c in calls_of(result, ops.nn.conv2d)] == ["OIHW", "HWIO"]


@pytest.mark.parametrize(
    "layouts",
    [
        {"nn.conv2d": ["NHWC", "OHWI"], "nn.conv2d_transpose": ["NHWC", "HWOI"]},
        {"nn.conv2d": ["WCNH", "HWIO", "CHWN"], "nn.max_pool2d": ["NWHC"]},
        {"nn.conv2d": ["NCHW2c", "OIHW2o"]},
    ],
)
def test_random_networks_keep_their_values(layouts):
    programs = [Case(module, tuple(inputs)) for module, inputs in map(network, range(60))]
    report = check_pass("convert_layout", desired_layouts=layouts, programs=programs, examples=15)
    assert report.changed >= 60


@pytest.mark.parametrize(
    ("layouts", "message"),
    [
        ({"nn.relu": ["NHWC"]}, "nn.relu has no layout"),
        ({"nn.conv2d": ["NHWC"]}, "kernel_layout"),
        ({"nn.conv2d": ["NHW", "OIHW"]}, "expected a layout of NCHW"),
        ({"nn.conv9d": []}, "no operator"),
        (None, "needs desired_layouts"),
    ],
)
def test_bad_layouts_are_refused(layouts, message):
    with pytest.raises(TermirError, match=message):
        get_pass("convert_layout", desired_layouts=layouts)


@needs_tvm
@pytest.mark.parametrize("seed", [1, 2])
def test_tvm_compiles_the_result(seed):
    module, inputs = network(seed)
    result = get_pass("convert_layout", desired_layouts={"nn.conv2d": ["NHWC", "HWIO"]})(module)
    assert_close(compiled_by_tvm(result)(*inputs), termir.run(module, *inputs), 1e-4)


@pytest.mark.parametrize(("data", "kernel"), [("NHWC", "HWIO"), ("NCHW", "OIHW")])
def test_the_default_kernel_layout_follows_the_data(data, kernel):
    module = termir.parse(HEAD + "{ nn.conv2d(%x, %w) }")
    result = get_pass("convert_layout", desired_layouts={"nn.conv2d": [data, "default"]})(module)
    assert [call.attrs["kernel_layout"] for call in calls_of(result, ops.nn.conv2d)] == [kernel]

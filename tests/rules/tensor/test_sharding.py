import numpy as np
import pytest

import termir
from termir import TermirError, get_pass, ops
from termir.ir import OPERATORS, Call, Var
from termir.term import find_all
from tests.conformance.programs import read_with_tvm
from tests.support.networks import assert_close, calls_of, network
from tests.support.outside import needs_tvm

PROPAGATE = get_pass("propagate_sharding")


def script(*lines, mesh="(2,), I.Range(0, 2)"):
    params = ", ".join(f'{name}: R.Tensor((4, 4), "float32")' for name in "xvw")
    body = "\n        ".join(lines)
    text = f"""
@I.ir_module
class Module:
    I.module_global_infos({{"mesh": [R.device_mesh({mesh})]}})

    @R.function
    def main({params}):
        {body}
"""
    return termir.parse(text, format="tvmscript")


def split(value, placement):
    return f'R.dist.annotate_sharding({value}, device_mesh="mesh[0]", placement="{placement}")'


def placements(module):
    termir.check(module)
    found = find_all(module["main"], Var)
    return {var.name: var.ty.sharding[1] for var in found if var.ty.sharding}


PERCEPTRON = ["h = R.matmul(x, v)", f"a = {split('h', 'S[1]')}", "y = R.matmul(a, w)", "return y"]


def test_one_annotation_shards_both_weights():
    result = PROPAGATE(script(*PERCEPTRON))
    assert placements(result) == {"x": "R", "v": "S[1]", "h": "S[1]", "w": "S[0]", "y": "R"}


def test_a_mesh_of_two_axes_and_a_reshape():
    lines = [f"a = {split('x', 'S[1], S[0]')}", "b = R.reshape(a, (4, 2, 2))"]
    module = script(
        *lines, "c = R.permute_dims(b, [2, 0, 1])", "return c", mesh="(2, 2), I.Range(0, 4)"
    )
    assert placements(PROPAGATE(module)) == {
        "x": "S[1], S[0]",
        "b": "S[1], S[0]",
        "c": "S[2], S[1]",
    }


def test_a_second_annotation_redistributes():
    result = PROPAGATE(script(f"a = {split('x', 'S[0]')}", f"b = {split('a', 'S[1]')}", "return b"))
    assert placements(result) == {"x": "S[0]", "b": "S[1]"}
    assert len(calls_of(result, ops.dist.redistribute)) == 1


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([f"b = {split('v', 'S[1]')}", "y = R.add(a, b)"], "conflict: axis 0 of b must be whole"),
        (["y = R.nn.softmax(a, axis=0)"], r"nn\.softmax at y: sharding conflict"),
        (["y = R.tril(a)"], "tril at y: sharding conflict"),
        (["y = R.matmul(a, R.permute_dims(a))"], "two axes of y"),
        (["y = R.reshape(a, (1, 16))", f"z = {split('y', 'S[0]')}"], "no 2 equal parts"),
        ([f"y = {split('a', 'S[2]')}"], r"expected one of R, S\[0\], S\[1\]"),
    ],
)
def test_conflicts_are_reported(lines, message):
    with pytest.raises(TermirError, match=message):
        PROPAGATE(script(f"a = {split('x', 'S[0]')}", *lines, "return y"))


def test_a_program_without_annotations_is_returned():
    module = script("return R.add(R.exp(x), v)")
    assert PROPAGATE(module) is module


def test_random_networks_are_split_by_batch_or_refused():
    infos, split_up = script("return x").global_infos, 0
    for module, inputs in (network(seed, depth=4) for seed in range(0, 80, 2)):
        main = module["main"]
        asked = ops.dist.annotate_sharding(main.params[0], device_mesh="mesh[0]", placement="S[0]")
        body = termir.term.substitute(main.body, {main.params[0]: asked})
        try:
            result = PROPAGATE(
                module.updated({"main": main.replace(body=body)}, global_infos=infos)
            )
        except TermirError as error:
            assert "conflict" in str(error) or "equal parts" in str(error)
            continue
        termir.check(result)
        split_up += result["main"].params[0].ty.sharding == ("mesh[0]", "S[0]")
        assert_close(termir.run(result, *inputs), termir.run(module, *inputs), 0)
    assert split_up > 10


def test_what_the_facets_call_splittable_can_be_computed_in_halves():
    numbers, checked = np.random.default_rng(0), set()
    for call in (c for seed in range(80) for c in find_all(network(seed)[0]["main"], Call)):
        is_plain = all(type(part.ty) is termir.ir.TensorType for part in (call, *call.args))
        axes = call.op.facets["axes"](call) if is_plain and "axes" in call.op.facets else None
        if axes is None or call.op is ops.squeeze:  # a half may have more to squeeze
            continue
        arrays = [numbers.random(arg.ty.shape, "float32") for arg in call.args]
        labels = [*map(list, axes.operands), *[[]] * len(arrays)]

        def computed(parts, call=call):
            return termir.eval.evaluate(call.replace(args=tuple(map(termir.const, parts))))

        for axis, label in enumerate(axes.results[0]):
            if label is not None and call.ty.shape[axis] % 2 == 0:
                halves = [
                    np.split(array, 2, own.index(label)) if label in own else [array] * 2
                    for array, own in zip(arrays, labels)
                ]
                joined = np.concatenate([computed(parts) for parts in zip(*halves)], axis)
                assert_close([joined], [computed(arrays)], 1e-5)
                checked.add(call.op)
    assert checked >= {OPERATORS[name] for name in ("matmul", "nn.conv2d", "add", "mean")}


@needs_tvm
def test_tvm_reads_the_result_and_agrees():
    import tvm

    module = script(*PERCEPTRON)
    ours, given = (read_with_tvm(termir.dumps(m, "tvmscript")) for m in (PROPAGATE(module), module))
    tvm.ir.assert_structural_equal(ours, tvm.relax.distributed.transform.PropagateSharding()(given))

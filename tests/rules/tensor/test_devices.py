import dataclasses

import numpy as np
import pytest

import termir
from termir import TermirError, get_pass, ops
from termir.ir import Function, TensorType, VarBinding
from termir.term import find_all
from termir.testing import Dice, Generator, Options, difference
from tests.support.compiled import compiled_by_tvm
from tests.support.networks import calls_of
from tests.support.outside import needs_tvm

REALIZE = get_pass("realize_vdevice")
CPU, GPU = "llvm:0:global", "cuda:0:global"


def script(*lines, devices=("llvm", "cuda")):
    listed = ", ".join(f'I.vdevice("{kind}")' for kind in devices)
    body = "\n        ".join(lines)
    text = f"""
@I.ir_module
class Module:
    I.module_global_infos({{"vdevice": [{listed}]}})

    @R.function(private=True)
    def double(a: R.Tensor((2,), "float32")):
        b = R.add(a, a)
        return b

    @R.function
    def main(x: R.Tensor((2,), "float32"), y: R.Tensor((2,), "float32")):
        cls = Module
        {body}
"""
    return termir.parse(text, format="tvmscript")


def hint(value, device):
    return f"R.hint_on_device({value}, R.device(device_type={device}, index=0))"


def devices(function):
    return [param.ty.vdevice for param in function.params]


def test_a_hint_spreads_both_ways_through_tuples_and_calls():
    result = REALIZE(script("t = (x, y)", f"a = {hint('t[0]', 2)}", "return cls.double(a)"))
    termir.check(result)
    assert (devices(result["main"]), devices(result["double"])) == ([GPU, None], [GPU])
    assert result["main"].ret_ty.vdevice == GPU
    assert not calls_of(result, ops.hint_on_device)


def test_a_hint_on_a_tensor_that_is_elsewhere_copies_it():
    result = REALIZE(script(f"a = {hint('x', 1)}", f"b = {hint('a', 2)}", "return R.add(b, y)"))
    assert devices(result["main"]) == [CPU, GPU]
    assert [call.attrs["dst_vdevice"] for call in calls_of(result, ops.to_vdevice)] == [GPU]


def test_a_conflict_names_the_operator():
    with pytest.raises(TermirError, match=f"add at c: .* both .*{GPU}"):
        REALIZE(script(f"a = {hint('x', 1)}", f"b = {hint('y', 2)}", "c = R.add(a, b)", "return c"))


def test_a_device_that_the_module_lacks_is_refused():
    with pytest.raises(TermirError, match=r"hint_on_device at a: .* no virtual device of type 8"):
        REALIZE(script(f"a = {hint('x', 8)}", "return a"))


def hinted(module, devices=("llvm", "cuda")):
    """The module with a hint on the first tensor that `main` takes; None if it takes none."""
    main = module["main"]
    old = next((param for param in main.params if type(param.ty) is TensorType), None)
    if old is None:
        return None
    new = old.replace()
    body = termir.ir.let([VarBinding(old, ops.hint_on_device(new, device_type=1))], main.body)
    params = tuple(new if param is old else param for param in main.params)
    infos = script("return x", devices=devices).global_infos
    return module.updated({"main": main.replace(params=params, body=body)}, global_infos=infos)


def test_random_programs_keep_their_values():
    cases = [Generator(Options(size=15)).case(Dice(seed)) for seed in range(50)]
    placed = 0
    for case in cases:
        if (module := hinted(case.module)) is None:
            continue
        termir.check(result := REALIZE(module))
        placed += CPU in devices(result["main"])
        assert not any(
            calls_of({"main": f}, ops.hint_on_device) for f in find_all(result["main"], Function)
        )
        try:
            expected = termir.run(module, *case.inputs)
        except TermirError:
            continue
        assert difference(expected, termir.run(result, *case.inputs)) is None
    assert placed > 20


@needs_tvm
def test_tvm_compiles_the_result():
    module = script(
        f"a = {hint('x', 1)}", "return R.add(R.add(a, y), R.add(a, y))", devices=["llvm"]
    )
    x = np.ones(2, "float32")
    assert compiled_by_tvm(REALIZE(module))(x, x).tolist() == [4, 4]


@needs_tvm
@pytest.mark.parametrize(
    "lines",
    [
        ["a = cls.double(R.add(x, y))"],
        ["a = cls.double(R.const([2.0, 2.0]))"],
        ["c = R.const([2.0, 2.0])", "a = cls.double(c)"],
        ["t = (R.add(x, y), R.const([2.0, 2.0]))", "a = cls.double(t[1])"],
        [
            "@R.function",
            'def f(z: R.Tensor((2,), "float32")) -> R.Tensor((2,), "float32"):',
            "    return R.add(z, z)",
            "a = f(R.add(x, y))",
        ],
    ],
)
def test_tvm_compiles_calls_of_placed_functions(lines):
    module = script(*lines, f"return R.multiply({hint('a', 1)}, x)", devices=["llvm"])
    x = np.ones(2, "float32")
    assert compiled_by_tvm(REALIZE(module))(x, x).tolist() == [4, 4]


@needs_tvm
def test_tvm_compiles_random_programs():
    from termir.testing.fuzz.apache_tvm import TVMTarget

    features = ("tuples", "dataflow", "nesting", "functions")
    options = dataclasses.replace(
        TVMTarget.options, operators=[ops.add, ops.multiply, ops.negative], features=features
    )
    cases = [Generator(options).case(Dice(seed)) for seed in range(20)]
    compared = 0
    for case in cases:
        if (module := hinted(case.module, devices=["llvm"])) is not None:
            expected = compiled_by_tvm(case.module)(*case.inputs)
            assert difference(expected, compiled_by_tvm(REALIZE(module))(*case.inputs)) is None
            compared += 1
    assert compared > 10


def test_tuples_that_double_are_refused():
    doubling = [f"t{i + 1} = (t{i}, t{i})" for i in range(40)]
    with pytest.raises(TermirError, match="over 100,000 parts"):
        REALIZE(script(f"t0 = {hint('x', 1)}", *doubling, "return x"))


def test_a_hint_spreads_through_a_function_value():
    result = REALIZE(script("f = cls.double", f"return {hint('f(x)', 2)}"))
    termir.check(result)
    assert (devices(result["main"]), devices(result["double"])) == ([GPU, None], [GPU])


def test_a_hint_may_name_its_device_as_python_does():
    written = script("return R.hint_on_device(x, tvm.cuda(0))")
    assert termir.alpha_equal(written, script(f"return {hint('x', 2)}"))

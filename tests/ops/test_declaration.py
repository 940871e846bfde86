"""One declaration in one file gives an operator that every tool can work with."""

from typing import Literal

import numpy as np
import pytest

import termir
from termir import analysis, ops
from termir.ir import OpKind, TensorType, TypeCheckError, domains, operator
from termir.prove import elementwise, prove_rule
from termir.testing import Dice, Generator, Options, Refuted, check_rule

VALUES = np.float32([-1, 3])
(a,) = termir.wildcards("a")


@pytest.fixture
def ramp():
    @operator("test.ramp", kind=OpKind.ELEMENTWISE)
    def ramp(x: TensorType, *, power: Literal[1, 2] = 2):
        return x

    ramp.def_domains(x=domains.TensorOf(dtype=domains.FLOAT))

    @ramp.def_expansion
    def _(x, *, power):
        return ops.nn.relu(x) * ops.nn.relu(x) if power == 2 else ops.nn.relu(x)

    @ramp.def_smt
    @elementwise
    def _(numbers, x, *, power):
        positive = numbers.maximum(x, numbers.literal(0))
        return numbers.multiply(positive, positive) if power == 2 else positive

    return ramp


@pytest.fixture
def module(ramp):
    x = termir.var("x", (2,), "float32")
    return termir.Module({"main": termir.function([x], ops.sum(ramp(x)))})


def right_and_wrong(ramp):
    right = termir.rule("right", ramp(ops.nn.relu(a)), ramp(a))
    return right, termir.rule("wrong", ramp(ops.abs(a)), ramp(a))


def test_it_is_typed(ramp):
    x = termir.var("x", ("n", 3), "float16")
    assert ramp(x).ty is x.ty
    with pytest.raises(TypeCheckError, match="power must be one of 1, 2"):
        ramp(x, power=3)


def test_it_runs_at_a_known_cost(module):
    assert termir.run(module, VALUES) == 9
    assert analysis.flops(module).amount == 2 + 2 + 2


def test_it_is_generated(ramp):
    generator, dice = Generator(Options(operators=[ramp], dtypes=("float32",))), Dice(0)
    calls = [call for _ in range(10) for call in generator.case(dice).operators()]
    assert {call.attrs["power"] for call in calls if call.op is ramp} == {1, 2}
    right, wrong = right_and_wrong(ramp)
    check_rule(right)
    with pytest.raises(Refuted):
        check_rule(wrong)


def test_it_is_proved(ramp):
    right, wrong = map(prove_rule, right_and_wrong(ramp))
    assert right.verdict in ("proved", "bounded")
    assert wrong.verdict == "refuted"


def test_it_is_differentiated(module):
    _, (slopes,) = termir.run(termir.get_pass("gradient")(module), VALUES, entry="main_adjoint")
    assert slopes.tolist() == [0, 6]


def test_it_is_exported(module, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    termir.save(module, path := tmp_path / "ramp.onnx")
    assert onnxruntime.InferenceSession(path).run(None, {"x": VALUES}) == [9]

"""An operator's expansion says what its meaning does, and stands in for what is not given."""

import numpy as np
import pytest

import termir
from termir import analysis, ops
from termir.ir import OPERATORS, Call, Module, Tuple, Var, function
from termir.term import find_all
from termir.testing import Dice, Palette
from termir.testing.generate.calls import draw_call

COMPOSITE = [op for op in OPERATORS.values() if op.expansion and op.generated]


def on_inputs(call, rng):
    """The call on a new variable for each placeholder, and a value for each."""
    values = {}

    def filled(arg):
        if type(arg) is Tuple:
            return Tuple(tuple(map(filled, arg.fields)))
        if type(arg) is not Var:
            return arg
        values[new := Var("x", arg.ty)] = rng.uniform(-3, 3, arg.ty.shape).astype(arg.ty.dtype)
        return new

    return call.replace(args=tuple(map(filled, call.args))), values


@pytest.mark.parametrize("dtype", ["float64", "float16"])
@pytest.mark.parametrize("op", COMPOSITE, ids=str)
def test_the_expansion_computes_what_the_call_does(op, dtype):
    dice, rng = Dice(op.name), np.random.default_rng(0)
    for _ in range(8):
        call, values = on_inputs(draw_call(dice, op, Palette([2, 3, 1], [dtype]), tries=40), rng)
        expansion = op.expand(call)
        assert expansion.ty is call.ty
        assert op not in {step.op for step in find_all(expansion, Call)}
        module = Module({"main": function(list(values), Tuple((call, expansion)))})
        ours, theirs = termir.run(module, *values.values())
        tolerance = 0 if op.expands_exactly else 1e-9 if dtype == "float64" else 2e-3
        for a, b in zip(*[x if type(x) is tuple else (x,) for x in (ours, theirs)], strict=True):
            np.testing.assert_allclose(a.astype(float), b.astype(float), tolerance, tolerance)


def test_there_is_no_expansion_where_the_types_say_too_little():
    assert ops.nn.gelu.expand(ops.nn.gelu(termir.var("x", (2,), None))) is None
    assert ops.variance.expand(ops.variance(termir.var("x", (2,), "int32"))) is None


def test_the_cost_is_that_of_the_expansion():
    x = termir.var("x", (4, 8))
    assert analysis.flops(ops.nn.silu(x)).amount == analysis.flops(x * ops.sigmoid(x)).amount == 64

"""Each operator's SMT meaning is its NumPy meaning."""

import subprocess
import sys
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from termir import ops, var
from termir.ir import dtypes
from termir.prove import LEMMAS, check_meaning
from termir.prove.tensor.audit import disagreement
from termir.prove.tensor.meanings import BUILT_IN
from termir.testing.generate.arrays import cast, edge_values

SOME = "float32", "int8", "uint4", "bool", "bfloat16", "float8_e4m3fnuz"


@pytest.mark.parametrize("op", BUILT_IN, ids=repr)
def test_on_drawn_calls(op):
    assert check_meaning(op, dtypes=SOME, calls=1) is None
    assert check_meaning(op, exact=False, dtypes=("float64",), calls=3) is None


def corners(dtype):
    if dtypes.is_float(dtype):
        return cast([0.0, -0.0, -1.5, np.inf, np.nan], dtype)
    return cast([0, -1, 3, np.iinfo(dtype).min], dtype)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "float16"])
@pytest.mark.parametrize("name", ["maximum", "minimum", "divide", "floor_divide", "floor_mod"])
def test_on_every_pair_of_corners(name, dtype):
    values = corners(dtype)
    a, b = var("a", (len(values), 1), dtype), var("b", values.shape, dtype)
    assert disagreement(getattr(ops, name)(a, b), {a: values[:, None], b: values}) is None


@pytest.mark.parametrize(
    ("source", "target"), list(product(("int64", "float64", "bfloat16"), dtypes.ORDINARY))
)
def test_conversions_of_edge_values(source, target):
    twice_rounded = cast([2**30 + 2**22 + 1], source)
    values = np.concatenate([edge_values(source)[::2], twice_rounded])
    a = var("a", values.shape, source)
    assert disagreement(ops.astype(a, dtype=target), {a: values}) is None


A, B = var("a", (2, 3), "int8"), var("b", (3,), "int8")
BOUND, WIDTH, AXIS = st.integers(-5, 5), st.integers(-1, 3), st.integers(-2, 1)
CALLS = st.one_of(
    st.builds(
        lambda axis, a, b, s: ops.strided_slice(A, [axis], [a], [b], [s]),
        *(AXIS, BOUND, BOUND, st.sampled_from([1, 2, -1, -3])),
    ),
    st.builds(
        lambda a, b, mode: ops.nn.pad(A, pad_width=[0, 0, a, b], pad_mode=mode),
        *(WIDTH, WIDTH, st.sampled_from(["constant", "reflect", "replicate", "circular"])),
    ),
    st.builds(lambda cuts: ops.split(A, cuts, -1), st.sampled_from([2, 3, (1,), (2, 1)])),
    st.builds(
        lambda k, axis, mode: ops.take(A, [k], axis=axis, mode=mode),
        *(BOUND, AXIS, st.sampled_from(["fast", "clip", "wrap"])),
    ),
    st.builds(
        lambda op, axis, keep: op(A, axis=axis, keepdims=keep),
        *(st.sampled_from([ops.sum, ops.max, ops.prod]), st.none() | AXIS, st.booleans()),
    ),
    st.sampled_from(
        [
            *(A + B, A @ B, ops.concat([A, A], axis=-1), ops.stack([A, A]), ops.reshape(A, (3, 2))),
            *(
                ops.broadcast_to(A, (2, 2, 3)),
                ops.expand_dims(A, axis=[0, -1]),
                ops.flip(A + B, -1),
            ),
            *(ops.tile(A, repeats=[2, 1, 2]), ops.repeat(A, repeats=2), ops.tril(A, -1)),
            *(ops.permute_dims(A), ops.squeeze(ops.expand_dims(B, 0), axis=0), ops.flatten(A)),
        ]
    ),
)


@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(CALLS)
def test_at_an_unknown_rank(term):
    inputs = {A: np.arange(1, 7, dtype="int8").reshape(2, 3), B: np.int8([-1, 2, 5])}
    assert disagreement(term, inputs, any_rank=True) is None


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_first_power_changes_no_short_float(dtype):
    every = np.arange(2**16, dtype="uint16").view(dtypes.to_numpy(dtype))
    with np.errstate(all="ignore"):
        result = ops.power.compute(every, np.ones_like(every))
        assert ((result.view("uint16") == every.view("uint16")) | (every != every)).all()


@pytest.mark.parametrize("lemma", LEMMAS, ids=lambda lemma: lemma.name)
def test_a_lemma_holds_for_short_floats(lemma):
    assert lemma.holds("float16")


def test_facets_come_with_the_prover_and_not_before():
    code = "import termir as t; a = 'smt' in t.ops.add.facets; import termir.prove"
    code += "; print(a, 'smt' in t.ops.add.facets)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [
        "False",
        "True",
    ]

"""Each operator's SMT meaning is its NumPy meaning."""

import subprocess
import sys
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from termir import ops, var
from termir.ir import SizeVar, dtypes
from termir.prove import LEMMAS, check_meaning
from termir.prove.audit import disagreement
from termir.prove.meanings import MODELLED
from termir.prove.theories import DTYPES
from termir.testing.generate.arrays import cast, edge_values


@pytest.mark.parametrize("op", MODELLED, ids=repr)
def test_on_drawn_calls(op):
    few = "conv" in op.name
    assert check_meaning(op, dtypes=("float32", "int8") if few else DTYPES, calls=2) is None
    assert check_meaning(op, exact=False, dtypes=("float64",), calls=1 if few else 3) is None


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
    ("source", "target"), list(product(("int64", "float64", "bfloat16"), DTYPES))
)
def test_conversions_of_edge_values(source, target):
    twice_rounded = cast([2**30 + 2**22 + 1], source)
    values = np.concatenate([edge_values(source)[::2], twice_rounded])
    a = var("a", values.shape, source)
    assert disagreement(ops.astype(a, dtype=target), {a: values}) is None


n, m = SizeVar("n"), SizeVar("m")
A, B = var("a", (n, m), "int8"), var("b", (m, n), "int8")
BOUND, WIDTH = st.integers(-5, 5), st.integers(-1, 3)
LAYOUTS = st.one_of(
    st.builds(
        lambda a, b, s: ops.strided_slice(A, [1], [a], [b], [s]),
        *(BOUND, BOUND, st.sampled_from([1, 2, -1, -3])),
    ),
    st.builds(
        lambda a, b, mode: ops.nn.pad(A, pad_width=[0, 0, a, b], pad_mode=mode),
        *(WIDTH, WIDTH, st.sampled_from(["constant", "reflect", "replicate", "circular"])),
    ),
    st.builds(lambda cuts: ops.split(A, cuts), st.sampled_from([2, 3, (1,), (2, 1)])),
    st.builds(
        lambda k, mode: ops.take(A, [k], axis=0, mode=mode),
        *(BOUND, st.sampled_from(["fast", "clip", "wrap"])),
    ),
    st.sampled_from(
        [
            *(A + B, ops.concat([A, B]), ops.stack([A, B]), ops.reshape(A, (m, n))),
            *(ops.broadcast_to(A, (2, m, m)), ops.squeeze(A, axis=0), ops.flip(A + B, axis=1)),
            *(ops.tile(A, repeats=[2, 1]), ops.repeat(A, repeats=2), ops.tril(A, -1)),
        ]
    ),
)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(LAYOUTS, st.integers(0, 3), st.integers(0, 3))
def test_with_symbolic_sizes(term, rows, columns):
    numbers = np.arange(1, rows * columns + 1, dtype="int8")
    inputs = {A: numbers.reshape(rows, columns), B: -numbers.reshape(columns, rows)}
    assert disagreement(term, inputs, known={n: rows, m: columns}) is None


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

"""Generated programs compute in PyTorch what `termir.run` does, or are refused by name.

Each operator is tried alone, on extreme values too; but PyTorch's `gelu` overflows on those.
Longer programs are of integers, or of continuous functions of floats,
so that a difference in rounding stays small.
"""

from collections import Counter

import numpy as np
import pytest

import termir
from termir import ops
from termir.formats.torch import to_exported
from termir.ir import Call, UnsupportedError
from termir.term import find_all
from termir.testing import Dice, Generator, Options
from termir.testing.generate.calls import default_operators
from tests.formats.torch.support import SCALE, arrays

from torch.utils._pytree import tree_leaves, tree_map_only  # isort: skip
from termir.ops.aten.tensors import from_array  # isort: skip

FEATURES = ("tuples", "branches", "dataflow", "match_cast", "symbolic", "nesting", "functions")
SHARED = """add subtract multiply negative abs maximum minimum reshape permute_dims matmul concat
    split stack sum cumsum expand_dims squeeze broadcast_to strided_slice tile repeat flip flatten
    zeros_like ones_like full_like tril triu nn.relu nn.pad clip"""
INTEGER = f"""{SHARED} mean prod max min sign square astype where equal not_equal less less_equal
    greater logical_and logical_not bitwise_xor divide mod floor_divide floor_mod power"""
REAL = f"{SHARED} tanh sigmoid nn.softmax nn.silu nn.leakyrelu"
FAMILIES = {
    "integers": Options(FEATURES, (), INTEGER.split(), ("int32", "int64", "int8", "uint8"), size=8),
    "floats": Options(FEATURES, (), REAL.split(), ("float32",), 8, hostile=False, empty=False),
}
TOLERANCES = {"float64": 1e-8, "float32": 1e-3, "float16": 3e-2, "bfloat16": 1e-1}


def outcome(case):
    try:
        expected = tree_leaves(termir.run(case.module, *case.inputs))
    except termir.TermirError:
        return "fails"
    try:
        program = to_exported(case.module)
    except UnsupportedError:
        return "refused"
    inputs = tree_map_only(np.ndarray, from_array, tuple(case.inputs))
    try:
        found = arrays(program.module()(*inputs))
    except AssertionError as error:
        if "Guard failed" not in str(error):
            raise
        return "guarded"
    assert len(found) == len(expected)
    for ours, theirs in zip(map(np.asarray, expected), map(np.asarray, found)):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        if (bound := TOLERANCES.get(ours.dtype.name)) is None:
            np.testing.assert_array_equal(theirs, ours)
        else:
            ours, theirs = ours.astype(float), theirs.astype(float)
            scale = np.abs(ours[np.isfinite(ours)]).max(initial=1)
            np.testing.assert_allclose(theirs, ours, rtol=bound, atol=bound * scale)
    return "agreed"


def tally(cases):
    outcomes, failures = Counter(), []
    for case in cases:
        try:
            outcomes[outcome(case)] += 1
        except Exception as error:
            cause = " ".join(repr(error).split())[:400]
            failures.append(f"{termir.dumps(case.module)[-500:]}{str(case.inputs)[:200]}\n{cause}")
    print(outcomes)
    assert not failures, "\n\n".join(failures)
    return outcomes


def test_each_operator_alone():
    def cases():
        for op in default_operators():
            generator = Generator(
                Options(["symbolic"], (), [op], size=1, hostile=op is not ops.nn.gelu)
            )
            for seed in range(2 * SCALE):
                case = generator.case(Dice(f"{op.name} {seed}"))
                if len(find_all(case.module["main"], Call)) == 1:
                    yield case

    outcomes = tally(cases())
    assert outcomes["agreed"] > 0.7 * outcomes.total()


@pytest.mark.parametrize("family", FAMILIES)
def test_programs(family):
    generator = Generator(FAMILIES[family])
    outcomes = tally(generator.case(Dice(seed)) for seed in range(15 * SCALE))
    assert outcomes["agreed"] > 0.6 * outcomes.total()

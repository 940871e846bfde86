"""Generated programs compute in onnxruntime what `termir.run` does, or are refused by name.

Each operator is tried alone. Longer programs are of integers, or of continuous functions of floats,
so that a difference in rounding stays small. What docs/onnx.md lists as left open is not drawn.
"""

import numpy as np
import pytest

import termir
from termir.formats.onnx import to_proto
from termir.ir import Call, UnsupportedError
from termir.term import find_all
from termir.testing import Dice, Generator, Options
from termir.testing.discovery import plain_passes
from termir.testing.generate.calls import default_operators
from tests.formats.onnx.support import REFUSALS, assert_close, leaves, onnx, run, seeds

FEATURES = ("tuples", "branches", "dataflow", "match_cast", "symbolic", "nesting", "functions")
FEATURES += ("redundancy",)
RUN_TIME_LIMITS = (" by zero", "Pad reflect")
SHARED = """add subtract multiply negative abs maximum minimum reshape permute_dims matmul concat
    split stack sum cumsum expand_dims squeeze broadcast_to strided_slice tile repeat flip flatten
    zeros_like ones_like full_like tril triu nn.relu nn.pad clip"""
INTEGER = f"""{SHARED} mean prod max min sign square astype where equal not_equal less less_equal
    greater greater_equal logical_and logical_or logical_not bitwise_and bitwise_xor bitwise_not"""
REAL = f"{SHARED} tanh sigmoid nn.softmax nn.silu nn.leakyrelu"
FAMILIES = {
    "integers": Options(
        FEATURES, (), INTEGER.split(), ("int32", "int64", "int8", "uint8", "int16"), size=8
    ),
    "floats": Options(FEATURES, (), REAL.split(), ("float32",), 8, hostile=False, empty=False),
}


def check(module, inputs, expected, tally):
    try:
        saved = to_proto(module)
    except UnsupportedError:
        tally["refused"] += 1
        return
    onnx.checker.check_model(saved, full_check=True)
    try:
        found = run(saved, *[leaf for value in inputs for leaf in leaves(value)])
    except REFUSALS as error:
        dtypes = {getattr(x.ty, "dtype", None) for x in find_all(module["main"], termir.ir.Expr)}
        lacks_double = "NOT_IMPLEMENTED" in str(error) and "float64" in dtypes
        if not lacks_double and not any(words in str(error) for words in RUN_TIME_LIMITS):
            raise
        tally["left open"] += 1
        return
    assert_close(found, expected)
    tally["agreed"] += 1


def results(case):
    """None unless the program gives tensors, all finite."""
    try:
        values = leaves(termir.run(case.module, *case.inputs))
    except termir.TermirError:
        return None
    return values if all(np.isfinite(value.astype(float)).all() for value in values) else None


def test_each_operator_alone(tally):
    for op in default_operators():
        generator = Generator(Options(["symbolic"], (), [op], size=1, hostile=False, empty=False))
        for seed in seeds(8):
            case = generator.case(Dice(seed))
            calls = find_all(case.module["main"], Call)
            if len(calls) == 1 and (expected := results(case)) and all(y.size for y in expected):
                try:
                    check(case.module, case.inputs, expected, tally)
                except Exception as error:
                    error.add_note(f"seed {seed}:\n{case.module}\n{case.inputs}")
                    raise
    assert tally["agreed"] > tally["refused"]


@pytest.mark.parametrize("family", FAMILIES)
def test_programs_before_and_after_each_pass(family, tally):
    generator, names = Generator(FAMILIES[family]), plain_passes()
    for seed in seeds(3 * len(names)):
        case = generator.case(Dice(seed))
        if (expected := results(case)) is None:
            continue
        for name in (None, "simplify", names[seed % len(names)]):
            module = termir.get_pass(name)(case.module) if name else case.module
            try:
                check(module, case.inputs, expected, tally)
            except Exception as error:
                error.add_note(f"seed {seed}, after {name}:\n{module}\n{case.inputs}")
                raise
    assert tally["agreed"] > 2 * tally["refused"]

"""What holds of every tensor operator, checked on a table of calls."""

import sys

import numpy as np
import pytest

from termir import ops
from termir.eval import evaluate, run
from termir.ir import (
    OPERATORS,
    Module,
    SizeVar,
    TensorType,
    TupleType,
    Var,
    conflicts,
    const,
    function,
)
from termir.term import TermirError, substitute
from tests.support.op_cases import CASES
from tests.support.outside import needs_tvm

every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
FAMILIES = """unary binary broadcast linear_algebra manipulate combine create index scatter
    statistical sorting quantization layout"""
TVM_CANNOT_COMPILE = ("wrap_param", "ewise_fma", "copy")


def arrays(value):
    return value if isinstance(value, tuple) else (value,)


def type_of(value):
    if isinstance(value, tuple):
        return TupleType(tuple(map(type_of, value)))
    return TensorType(value.shape, value.dtype.name)


def bits(value):
    return [(array.shape, array.dtype, array.tobytes()) for array in arrays(value)]


def with_parameters(case, type_for):
    """The call on variables, those variables, and their values."""
    given = {}

    def parameter(array):
        given[param := Var(f"p{len(given)}", type_for(array))] = array
        return param

    return case.build(ops, parameter), list(given), list(given.values())


def test_the_table_has_every_operator():
    modules = [sys.modules[f"termir.ops.{family}"] for family in FAMILIES.split()]
    defined = {name for module in modules for name in vars(module) if name in OPERATORS}
    assert defined <= {case.name for case in CASES}


@every_case
def test_the_result_has_the_inferred_type(case):
    call = case.build(ops, const)  # constants are read-only, so no meaning writes to an operand
    assert not conflicts(type_of(evaluate(call)), call.ty)


@every_case
def test_memory_layout_does_not_change_the_result(case):
    call, params, values = with_parameters(case, type_of)
    transposed = [np.array(value, order="F") for value in values]
    found = run(Module({"main": function(params, call)}), *transposed)
    assert bits(found) == bits(evaluate(case.build(ops, const)))


@every_case
@pytest.mark.parametrize(
    "vague",
    [
        lambda a: TensorType(None, a.dtype.name),
        lambda a: TensorType((None,) * a.ndim, None),
        lambda a: TensorType((*[None][: a.ndim], *a.shape[1:]), a.dtype.name),
    ],
    ids=["no rank", "rank only", "partial"],
)
def test_knowing_less_gives_a_type_that_still_holds(case, vague):
    if case.name in ("reshape", "layout_transform", "full", "full_like", "masked_fill"):
        vague = type_of  # their Python forms need to know the operand
    call, _, _ = with_parameters(case, vague)
    assert not conflicts(type_of(evaluate(case.build(ops, const))), call.ty)


@pytest.mark.parametrize(  # collapse_sum_to needs sizes that are provably the target's
    "case", [case for case in CASES if case.name != "collapse_sum_to"], ids=lambda case: case.name
)
def test_symbolic_sizes_give_the_sizes_of_the_result(case):
    names = {size: SizeVar(f"n{size}") for size in range(2, 11)}
    call, _, _ = with_parameters(
        case, lambda a: TensorType(tuple(names.get(s, s) for s in a.shape), a.dtype.name)
    )
    found = substitute(call.ty, {name: size for size, name in names.items()})
    assert not conflicts(type_of(evaluate(case.build(ops, const))), found)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_other_floats_keep_their_dtype(dtype):
    def convert(array):
        return const(array, dtype if array.dtype == "float32" else None)

    for case in CASES:
        call = case.build(ops, convert)
        assert not conflicts(type_of(evaluate(call)), call.ty), case.name


@pytest.mark.parametrize("junk", [None, "x", -7, 2.5, (), (9, 9), ((),), 1 << 70])
def test_a_bad_attribute_is_a_termir_error_or_a_true_type(junk):
    for case in CASES:
        call = case.build(ops, const)
        for name in call.op.attributes:
            try:
                changed = call.op(*call.args, **{**call.attrs, name: junk})
                value = evaluate(changed)
            except TermirError:
                continue
            assert not conflicts(type_of(value), changed.ty), (case.name, name)


@needs_tvm
@pytest.mark.parametrize("start", range(4))
def test_tvm_computes_the_same(start):
    import tvm
    from tvm import relax

    cases = [case for case in CASES[start::4] if case.name not in TVM_CANNOT_COMPILE]
    given = {}

    def parameter(array):
        param = relax.Var(f"p{len(given)}", relax.TensorType(array.shape, array.dtype.name))
        given[param] = tvm.runtime.tensor(array)
        return param

    calls = [case.build(relax.op, parameter) for case in cases]
    builder = relax.BlockBuilder()
    with builder.function("main", list(given)):
        builder.emit_func_output([builder.emit(call) for call in calls])
    with tvm.target.Target("llvm"):
        module = relax.backend.DispatchSortScan()(relax.backend.DispatchSampling()(builder.get()))
    results = relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())["main"](*given.values())
    for case, theirs in zip(cases, results, strict=True):
        theirs = [theirs] if hasattr(theirs, "numpy") else theirs
        for ours, expected in zip(arrays(evaluate(case.build(ops, const))), theirs, strict=True):
            assert ours.shape == expected.shape, case.name
            np.testing.assert_allclose(ours, expected.numpy(), 1e-4, 1e-5, err_msg=case.name)

"""Whole programs that leave as TVMScript and come back, or are compiled by TVM."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings

import termir
from termir import testing
from tests.conformance.programs import read_with_tvm
from tests.support.outside import SHARED, needs_tvm

GENERATOR = SHARED / "bench" / "gen_transformer.py"


@settings(
    phases=[Phase.generate],
    max_examples=60,
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(testing.cases(without=["data", "polymorphism", "references"], size=10))
def test_a_random_program_does_the_same_once_printed_and_read(case):
    again = termir.parse(termir.dumps(case.module, "tvmscript"), "tvmscript")
    assert repr(case.run(again)) == repr(case.run())


@needs_tvm
@pytest.mark.skipif(not GENERATOR.exists(), reason="the benchmark's generator is not here")
def test_tvm_compiles_an_optimised_transformer_to_what_termir_computes():
    import tvm

    text = subprocess.check_output([sys.executable, GENERATOR, "90"], text=True)
    module = termir.parse(text, "tvmscript")
    optimised = termir.get_pass("canonicalize")(module)
    assert len(list(optimised["main"].body.bindings())) < 90

    rng = np.random.default_rng(0)
    inputs = [rng.standard_normal(p.ty.shape, "float32") for p in module["main"].params]
    executable = tvm.compile(read_with_tvm(termir.dumps(optimised, "tvmscript")), "llvm")
    main = tvm.relax.VirtualMachine(executable, tvm.cpu())["main"]
    found = main(*map(tvm.runtime.tensor, inputs)).numpy()
    np.testing.assert_allclose(found, termir.run(module, *inputs), atol=1e-4)


PACKED_CALLS = """
@R.function(pure=False)
def main(x: R.Tensor((4,), "float32"), cache: R.Any):
    parts = R.split(x, 2)
    pair = (x, x)
    y = R.call_dps_packed("f", (parts[0], parts[1]), R.Tensor((4,), "float32"))
    z = R.call_dps_packed("f", (x, x), R.Tensor((4,), "float32"))
    more = R.call_inplace_packed("append", cache, y, inplace_indices=[0], ty_args=R.Any)
    view = R.call_builtin_with_ctx("view", pair, ty_args=R.Tensor)
    closure = R.make_closure(cache, pair)
    result = R.invoke_closure(closure, parts, R.Any)
    return (z, more, view, result)
"""


@needs_tvm
def test_tvm_reads_calls_whose_arguments_a_pass_has_packed():
    module = termir.get_pass("canonicalize")(termir.parse(PACKED_CALLS, "tvmscript"))
    text = termir.dumps(module, "tvmscript")
    read_with_tvm(text)
    again = termir.get_pass("canonicalize")(termir.parse(text, "tvmscript"))
    assert termir.alpha_equal(again, module)

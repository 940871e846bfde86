"""Modules and passes, to and from the TVM in this process."""

import ast
import pickle

import numpy as np
import pytest

import termir
from termir import Module, Pipeline, TermirError, const, ops, rule, wildcards
from termir.ir import PrimFunc, Tuple, UnsupportedError, dtypes, function
from termir.testing import Dice, Generator, Options, difference
from tests.support.lowered import with_kernel

tvm = pytest.importorskip("tvm")
tvm_ffi = pytest.importorskip("tvm_ffi")
bridge = pytest.importorskip("termir.formats.tvm")
detach_params = pytest.importorskip("tvm.relax.frontend").detach_params

LAYER = """
@R.function
def main(x: R.Tensor(("n", 2), "float32")):
    with R.dataflow():
        product = R.matmul(-(-x), R.const([[1, 2], [3, -4]], "float32"))
        y = R.nn.relu(product + R.const(1, "float32"))
        R.output(y)
    return y
"""
X = np.float32([[1, 2], [3, 0], [0, 1]])
FUSION = "tvm.LegalizeOps,tvm.AnnotateTIROpPattern,tvm.FuseOps(fuse_opt_level=2),tvm.FuseTIR"


def layer():
    return termir.parse(LAYER, "tvmscript")


def kernels(module):
    return [name for name in module if isinstance(module[name], PrimFunc)]


@pytest.mark.parametrize("seed", range(12))
def test_a_live_module_is_what_tvm_reads_from_the_text(seed):
    features = ("tuples", "branches", "dataflow", "symbolic", "functions")
    operators = [ops.add, ops.multiply, ops.matmul, ops.reshape, ops.sum]
    case = Generator(Options(features=features, operators=operators, empty=False)).case(Dice(seed))
    live = bridge.to_tvm(case.module)
    assert tvm_ffi.structural_equal(
        live, tvm.script.from_source(termir.dumps(case.module, "tvmscript"))
    )
    assert difference(case.run().value, case.run(bridge.from_tvm(live)).value) is None


def test_weights_keep_their_bits_and_are_in_no_text(monkeypatch):
    noise = np.random.default_rng(0).bytes(1 << 16)
    kinds = ["float32", "float16", "bfloat16", "int8", "uint64", "float64"]
    weights = [const(np.frombuffer(noise, dtypes.to_numpy(kind))) for kind in kinds]
    weights += [const(np.int64([0])), const(np.int64([1])), const(-0.0), const([True, False])]
    module = Module({"main": function([], Tuple((*weights, weights[0])))})
    lengths, read = [], ast.parse

    def measured(source, *args, **options):
        lengths.append(len(source))
        return read(source, *args, **options)

    monkeypatch.setattr(ast, "parse", measured)
    back = bridge.from_tvm(bridge.to_tvm(module))
    assert [const(array) for array in termir.run(back)] == [*weights, weights[0]]
    assert 0 < max(lengths) < len(noise)


def test_the_weights_that_a_frontend_attaches_can_still_be_detached():
    live = bridge.to_tvm(layer())
    live["main"] = live["main"].with_attr("params", [tvm.runtime.tensor(X)])
    _, params = detach_params(bridge.as_tvm_pass("simplify")(live))
    assert (params["main"][0].numpy() == X).all()


def test_a_distributed_module():
    tensor = 'R.DTensor((4,), "float32", "mesh[0]", "S[0]")'
    module = termir.parse(
        f"""
@I.ir_module
class Module:
    I.module_global_infos({{"mesh": [R.device_mesh((2,), I.Range(0, 2))]}})

    @R.function
    def main(x: {tensor}) -> {tensor}:
        return x
""",
        "tvmscript",
    )
    assert termir.alpha_equal(bridge.from_tvm(bridge.to_tvm(module)), module)


def test_one_pipeline_has_our_passes_and_tvms():
    pipeline = Pipeline(f"simplify,{FUSION},dead_code_elimination,tvm.RewriteCUDAGraph", check=True)
    lowered = pickle.loads(pickle.dumps(pipeline))(layer())
    assert kernels(lowered) == ["fused_matmul_add_relu"]
    assert (termir.run(lowered, X) == termir.run(layer(), X)).all()
    assert termir.alpha_equal(pickle.loads(pickle.dumps(lowered)), lowered)


def test_every_stage_of_tvms_lowering_computes_the_same():
    module, expected = layer(), termir.run(layer(), X)
    for name in (
        *("LegalizeOps", "ToNonDataflow", "RemovePurityChecking", "CallTIRRewrite"),
        *("StaticPlanBlockMemory", "LowerAllocTensor", "KillAfterLastUse"),
    ):
        module = termir.get_pass(f"tvm.{name}")(module)
        assert (termir.run(module, X) == expected).all()
        assert (termir.run(Pipeline("simplify,dead_code_elimination")(module), X) == expected).all()
    module = Pipeline("tvm.LowerRuntimeBuiltin,tvm.VMShapeLower")(module)
    assert (bridge.compile(module)(X) == expected).all()


def test_a_strategy_is_one_of_tvms_passes():
    (x,) = wildcards("x")
    ours = bridge.as_tvm_pass(rule("twice", ops.negative(-x), x), "dead_code_elimination")
    live = bridge.to_tvm(layer())
    lowered = tvm.transform.Sequential([ours, tvm.relax.transform.LegalizeOps()])(live)
    assert sorted(kernels(bridge.from_tvm(lowered))) == ["add", "matmul", "relu"]
    assert "negative" in live.script()


def test_any_pass_object_is_a_strategy():
    step = bridge.from_tvm_pass(tvm.relax.get_pipeline("zero"))
    assert len(kernels((termir.get_pass("simplify") >> step)(layer()))) == 1


def test_a_pass_that_changes_nothing_gives_its_input():
    module = with_kernel()
    assert termir.get_pass("tvm.LegalizeOps")(module) is module


def test_a_main_without_a_symbol_is_kept():
    module = termir.parse("def @main(%x: Tensor[(2), float32]) { exp(%x) + %x }")
    lowered = Pipeline(FUSION, "tvm.DeadCodeElimination")(module)
    assert termir.run(lowered, [0, 0]).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("passes", "message"),
    [
        ("tvm.LegalizeOp", "did you mean tvm.LegalizeOps"),
        ("tvm.FusionPattern", "there is no pass named"),
        ("tvm.FuseOps(level=1)", "its options are: fuse_opt_level"),
        ("tvm.FuseOps(fuse_opt_level='a')", "tvm.FuseOps does not take these options"),
        ("tvm.Gradient(func_name='other')", "tvm.Gradient failed: .*other"),
    ],
)
def test_errors_name_the_pass(passes, message):
    with pytest.raises(TermirError, match=message):
        Pipeline(passes)(layer())


def test_a_call_without_a_kernel_is_named():
    text = '@R.function\ndef main(x: R.Tensor((2,), "int32")):\n    return R.power(x + x, x)'
    with pytest.raises(UnsupportedError, match=r"in @main, there is no kernel for power\(.*int32"):
        termir.get_pass("tvm.LegalizeOps")(termir.parse(text, "tvmscript"))

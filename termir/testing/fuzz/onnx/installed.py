"""The ONNX targets that are built in, and how each is made to skip a step."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack
from copy import deepcopy
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from unittest.mock import patch

from onnx import ModelProto

from .graphs import Data, Feed, run
from .script import Call
from .target import OnnxTarget

_FUSIONS = """
    FuseReluClip GemmSumFusion GemmTransposeFusion NotWhereFusion DivMulFusion ConvAddFusion
    ConvMulFusion ConvBNFusion Pad_Fusion MatMul_BatchNormalization_Fusion ClipQuantRewrite
    ReluQuantRewrite ConvAddActivationFusion ConvActivationFusion GemmActivationFusion
    MatMulActivationFusion DoubleQDQPairsRemover ReshapeFusion BiasGeluFusion FastGeluFusion
    QuickGeluFusion SwiGluFusion GeluFusionL2 GeluFusionL1 BiasSkipLayerNormFusion
    SkipLayerNormFusion EmbedLayerNormFusion AttentionFusion SimplifiedLayerNormFusion
    LayerNormFusionL2 LayerNormFusionL1 BiasSoftmaxFusion BiasDropoutFusion MatMulScaleFusion
    MatmulTransposeFusion MatMulIntegerToFloatFusion DynamicQuantizeMatMulFusion MatMulAddFusion
    GatherSliceToSplitFusion GatherToSliceFusion SliceConcatToSpaceToDepthFusion NchwcTransformer
    NhwcTransformer QDQSelectorActionTransformer QDQS8ToU8Transformer QDQPropagationTransformer
    QDQFinalCleanupTransformer WeightBiasQuantization WhereDummyDq EliminateSlice
    UnsqueezeElimination EliminateDropout ExpandElimination CastChainElimination CastElimination
    PreShapeNodeElimination NoopElimination EliminateIdentity TransposeOptimizer
    TransposeOptimizer_CPUExecutionProvider CommonSubexpressionElimination ConstantSharing
    FuseFp16InitializerToFp32NodeTransformer ConstantFolding
"""


class OnnxRuntime(OnnxTarget):
    package = "onnxruntime"
    passes = ("basic", "extended", "all")
    """Its levels of optimisation."""
    multipurpose_steps = ("ConstantFolding", "TransposeOptimizer", "QDQSelectorActionTransformer")

    def call(self, passes: Sequence[str]) -> Call:
        return Call(self.package, level=_level(passes))

    def results(
        self, model: ModelProto, feed: Feed, passes: Sequence[str], skipped: Sequence[str]
    ) -> list[Data]:
        return run(model, feed, _level(passes), skipped)

    def steps(self) -> Sequence[str]:
        return _FUSIONS.split()


def _level(passes: Sequence[str]) -> str:
    return f"ENABLE_{passes[0].upper()}" if passes else "DISABLE_ALL"


def _folders(package: str, part: str = "") -> list[str]:
    found = find_spec(package)
    places = found.submodule_search_locations if found else None
    return [os.path.join(place, part) for place in places or ()]


class _Package(OnnxTarget):
    passes = ("optimise",)
    module: str
    expression: str

    def __init__(self) -> None:
        self.sources = _folders(self.package)

    def start(self) -> None:
        super().start()
        import_module(self.module)
        self.steps()

    def call(self, passes: Sequence[str]) -> Call:
        return Call(self.package, f"import {self.module}\n", self.expression)


class OnnxSim(_Package):
    package = module = "onnxsim"
    expression = "onnxsim.simplify(model)[0]"
    multipurpose_steps = ("constant_folding", "shape_inference")

    def __init__(self) -> None:
        """Its passes are in C++, so there are no lines to watch."""

    def optimised(self, model: ModelProto, skipped: Sequence[str]) -> ModelProto:
        result: ModelProto = import_module("onnxsim").simplify(
            deepcopy(model),
            certify=False,  # which only adds a note, and takes ten times as long
            skipped_optimizers=[step for step in skipped if step not in self.multipurpose_steps],
            **{f"skip_{step}": step in skipped for step in self.multipurpose_steps},
        )[0]
        return result

    def steps(self) -> Sequence[str]:
        names = import_module("onnxsim.onnxsim_cpp2py_export")._list_optimizers()
        names = {*names, "fuse_matmul_add_bias_into_gemm_batched"}
        last = ["eliminate_identity", "eliminate_deadend", "extract_constant_to_initializer"]
        last.insert(0, "eliminate_unused_initializer")
        return [
            *sorted(names - {*last}, reverse=True),
            *self.multipurpose_steps[:1],
            *last,
            *self.multipurpose_steps[1:],
        ]


class OnnxSlim(_Package):
    package = module = "onnxslim"
    expression = "onnxslim.slim(model)"
    multipurpose_steps = ("dead_node_elimination", "constant_folding", "shape_inference")
    _STAGES = ("weight_tying", "subexpression_elimination", *multipurpose_steps)

    def optimised(self, model: ModelProto, skipped: Sequence[str]) -> ModelProto:
        result: ModelProto = import_module("onnxslim").slim(
            deepcopy(model),
            skip_fusion_patterns=skipped,
            skip_optimizations=skipped,
            no_shape_infer="shape_inference" in skipped,
        )
        return result

    def steps(self) -> Sequence[str]:
        patterns = import_module("onnxslim.core.pattern.registry").get_fusion_patterns()
        return [*sorted(patterns, reverse=True), *self._STAGES]


class OnnxScript(_Package):
    package, module = "onnxscript", "onnxscript.optimizer"
    helpers = ("onnx-ir", *OnnxTarget.helpers)
    expression = "onnxscript.optimizer.optimize(model)"
    multipurpose_steps = ("reference evaluator", "FoldConstantsPass")

    def __init__(self) -> None:
        self.sources = _folders(self.package) + _folders("onnx_ir", "passes")

    def optimised(self, model: ModelProto, skipped: Sequence[str]) -> ModelProto:
        with ExitStack() as patches:
            for each in [each for step in skipped for each in _onnxscript_steps()[step]]:
                patches.enter_context(patch.object(*each))
            result: ModelProto = import_module(self.module).optimize(deepcopy(model))
        return result

    def steps(self) -> Sequence[str]:
        return list(_onnxscript_steps())


_Patches = dict[str, list[tuple[object, str, object]]]


@cache
def _onnxscript_steps() -> _Patches:
    """It has no switches, so for each step: objects, their attributes, and idle stand-ins."""
    folding = import_module("onnxscript.optimizer._constant_folding")
    common = import_module("onnx_ir.passes.common")
    result = import_module("onnx_ir.passes").PassResult

    def nothing(*args: object, **named: object) -> None:
        return None

    def passes(*classes: type) -> _Patches:
        return {c.__name__: [(c, "call", lambda _, model: result(model, False))] for c in classes}

    steps: _Patches = {}
    for rule in import_module("onnxscript.rewriter")._DEFAULT_REWRITE_RULES:
        name = rule.name or rule._replacement_pattern._function.__module__.rpartition("._")[2]
        steps.setdefault(name, []).append((rule, "try_rewrite", nothing))
    steps |= passes(common.CommonSubexpressionEliminationPass, common.DeduplicateInitializersPass)
    steps |= passes(common.LiftSubgraphInitializersToMainGraphPass)
    steps |= passes(common.LiftConstantsToInitializersPass)
    evaluators = folding.registry.op_evaluators
    for key in sorted(evaluators, key=lambda key: key[1] in ("Shape", "Identity", "Gather")):
        steps[f"folding of {key[1]}"] = [(each, "function", nothing) for each in evaluators[key]]
    steps["reference evaluator"] = [(folding._reference_evaluator, "evaluate", nothing)]
    steps |= passes(folding.FoldConstantsPass, common.RemoveUnusedNodesPass, common.InlinePass)
    return steps | passes(common.OutputFixPass, common.NameFixPass)

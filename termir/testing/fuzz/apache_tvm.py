"""The target that is Apache TVM: its Relax passes, and its compiler."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from termir import ops
from termir.formats import dumps, parse
from termir.ir import (
    Call,
    Constant,
    OpFamily,
    OpKind,
    TensorType,
    Tuple,
    UnsupportedError,
)
from termir.ir.patterns import constant
from termir.rewrite import Pattern, wildcards
from termir.term import TermirError, find_all

from ..case import Case
from ..compare import Tolerance
from ..generate.calls import default_operators
from ..generate.dice import Dice
from ..generate.programs import Options
from .compiler import Compiler, has_floats, open_floats
from .report import Report
from .tvm_script import COMPILE, script, steps
from .verdict import Verdict

if TYPE_CHECKING:
    from tvm import IRModule

_FOREIGN = ("inspect.", "memory.", "grad.", "builtin.", "vision.", "null_value", "wrap_")
_PARTIAL = (ops.divide, ops.mod, ops.floor_divide, ops.floor_mod, ops.left_shift, ops.right_shift)
_FRACTIONAL = (ops.nn.nll_loss, ops.image.affine_grid, ops.image.resize2d, ops.image.resize3d)
_OPERATORS = [op for op in default_operators() if not op.name.startswith(_FOREIGN)]
_MOVERS = [op for op in _OPERATORS if op.kind in (OpKind.INJECTIVE, OpKind.REDUCTION)]

_LAYERS = [op for op in _OPERATORS if op.name.startswith(("nn.", "image."))]
_LOWERING = {COMPILE, "Fuse", "LegalizeOps"}
_FREEZING = {"DecomposeOpsForInference", "FoldBatchnormToConv2D"}
_PLANNER = "StaticPlanBlockMemory"
_LIMITS = ("CodeGenVM cannot emit", "not supported yet")
"""How TVM says that it has no kernel for a call."""


def _baits() -> dict[str, list[Pattern]]:
    x, y, z, w, v, rest, a, b = wildcards("x y z w v rest a b")
    image, permuted = ops.nn.conv2d(x, w), ops.permute_dims
    statistics = map(constant, wildcards("gamma beta mean variance"))
    activation = OpFamily("activation", ops.nn.relu, ops.nn.gelu, ops.nn.silu)
    return {
        "AdjustMatmulOrder": [(x @ y) @ z, x @ (y @ z), permuted(x @ y, attrs=a) @ z],
        "CombineParallelMatmul": [
            Tuple((ops.matmul(x, y, attrs=a), ops.matmul(x, z, attrs=b))),
            Tuple((x @ y + w, x @ z + v)),
            Tuple((activation(x @ y), activation(x @ z))),
        ],
        "ConvertLayout": [
            OpFamily("mover", *_MOVERS)(image, *rest, attrs=a),
            OpFamily("layer", *_LAYERS)(image, *rest, attrs=a),
            image + y,
        ],
        "DataflowUseInplaceCalls": [(ops.reshape(-x, y) + z) * -x, (-x + y) * z],
        "DecomposeOpsForInference": [ops.nn.batch_norm(x, y, z, w, v, training=False)],
        "ExpandMatmulOfSum": [ops.matmul(x, y + z, attrs=a), x @ permuted(y + z, attrs=a)],
        "FoldBatchnormToConv2D": [
            ops.nn.batch_norm(ops.nn.conv2d(x, constant(w), attrs=a), *statistics, training=False)[
                0
            ]
        ],
        "FuseTransposeMatmul": [x @ permuted(y, attrs=a)],
        "RemoveRedundantReshape": [ops.reshape(ops.reshape(x, y), z)],
        "ReorderPermuteDimsAfterConcat": [
            ops.concat([permuted(x, attrs=a), permuted(y, attrs=a)], attrs=b)
        ],
        "ReorderTakeAfterMatmul": [ops.matmul(x, ops.take(y, z, attrs=a), attrs=b)],
    }


def _is_undefined(call: Call) -> bool:
    """Whether TVM leaves the result on integers open: as C does, or by truncating a float."""
    if call.op not in (*_PARTIAL, *_FRACTIONAL) or has_floats(call):
        return False
    by = call.args[1]
    is_small = isinstance(by, Constant) and ((by.data > 0) & (by.data < 8)).all()
    return call.op in _FRACTIONAL or not is_small


def _has_unknown_sizes(call: Call) -> bool:
    types = [ty for term in (call, *call.args) for ty in find_all(term.ty, TensorType)]
    return any(ty.shape is None or None in ty.shape for ty in types)


def _is_built(passes: Sequence[str]) -> bool:
    return not passes or not _LOWERING.isdisjoint(passes)


def _inference_error(name: str, error: Exception, case: Case) -> Verdict:
    """Type inference has many words for one badly built call. Those of legalization tell more."""
    if name == "LegalizeOps" or "Cannot treat type" in str(error):
        raise error
    reason = f"{name} raises {type(error).__name__}"
    message = f"{type(error).__name__}: {error}".partition("\n")[0]
    return Verdict("raises", reason, f"{reason}: {error}\n{case}", error=message)


class TVMTarget(Compiler):
    package = "tvm"
    passes: Sequence[str] = (
        *("AdjustMatmulOrder", "CanonicalizeBindings", "CombineParallelMatmul", "ConvertLayout"),
        *("ConvertToDataflow", "DataflowUseInplaceCalls", "DeadCodeElimination"),
        *("DecomposeOpsForInference", "EliminateCommonSubexpr", "ExpandMatmulOfSum"),
        *("ExpandTupleArguments", "FoldConstant", "Fuse", "InlinePrivateFunctions", "LegalizeOps"),
        *("Normalize", "RemoveRedundantReshape", "RemoveUnusedOutputs", "RemoveUnusedParameters"),
        *("ReorderPermuteDimsAfterConcat", "ReorderTakeAfterMatmul", "ToNonDataflow", COMPILE),
        *("FoldBatchnormToConv2D", "FuseTransposeMatmul", "LambdaLift", "TopologicalSort"),
    )
    options = Options(
        features=(
            *("tuples", "branches", "dataflow", "match_cast"),
            *("symbolic", "nesting", "functions", "redundancy"),
        ),
        operators=_OPERATORS,
        dtypes=("float32", "float32", "int32", "float32", "float64", "int64"),
        size=8,
        hostile=False,
        empty=False,
    )
    tolerance = Tolerance(3e-4)
    """That of float32, in which TVM does some steps on float64 too."""
    baits = _baits()

    def start(self) -> None:
        self.driver = import_module(f"{__package__}.tvm_driver")

    def order(self, dice: Dice, passes: Sequence[str]) -> list[str]:
        """Most of TVM's passes see only dataflow blocks."""
        chosen = sorted(super().order(dice, passes), key=COMPILE.__eq__)
        return ["ConvertToDataflow"] * dice.chance(0.85) + list(dict.fromkeys(chosen))

    def objection(self, call: Call, passes: Sequence[str]) -> str | None:
        if _is_undefined(call):
            return "TVM does not define what the program may do with integers"
        if call.op is ops.nn.batch_norm and call.attrs["training"] and _FREEZING & set(passes):
            return "the pass is for inference"
        if _is_built(passes) and _has_unknown_sizes(call):
            return "TVM has no kernels for tensors of unknown sizes"
        return None

    def loaded(self, case: Case) -> IRModule:
        try:
            return self.driver.read(dumps(case.module, "tvmscript"))
        except Exception as error:
            raise UnsupportedError(f"TVM does not take the program: {error}") from error

    def run(self, case: Case, passes: Sequence[str]) -> object:
        after = self.driver.optimise(self.loaded(case), passes)
        return self.driver.execute(after, case.inputs)

    def examine(self, case: Case, passes: Sequence[str]) -> Verdict:
        """Building is slow, so the evaluator first tries the output of the passes by itself."""
        self.require_suitable(case, passes)
        expected, module = self.expected(case), self.loaded(case)
        for name, arguments in steps(passes):
            try:
                module = self.driver.apply(module, name, arguments)
            except (ValueError, TypeError) as error:
                return _inference_error(name, error, case)
            if flaw := self.driver.flaw_in(module):
                line, details = flaw.partition("\n")[0], f"{name}: {flaw}\n{case}"
                return Verdict("ill-formed", f"{name}: {line}", details, error=line)
        verdict = None if _is_built(passes) else self.evaluated(case, expected, module)
        if verdict is not None and not verdict.is_fault:
            return verdict
        try:
            return self.verdict(case, expected, self.driver.execute(module, case.inputs))
        except Exception as error:
            if any(words in str(error) for words in _LIMITS):
                raise UnsupportedError("TVM has no kernel for one of the calls") from None
            raise

    def evaluated(self, case: Case, expected: object, after: IRModule) -> Verdict | None:
        try:
            module = parse(after.script(show_meta=True), "tvmscript")
            return self.verdict(case, expected, case.run(module).value)
        except TermirError:  # only TVM can tell
            return None

    def verdict(self, case: Case, expected: object, actual: object) -> Verdict:
        """TVM leaves open how NaNs compare, and what becomes of a float that no integer holds."""
        verdict = super().verdict(case, expected, actual)
        return (verdict.is_fault and open_floats(case, lambda call: True)) or verdict

    def culprit(self, case: Case, passes: Sequence[str], verdict: Verdict) -> str:
        if verdict.kind == "raises":
            name: str = self.driver.failing_pass(self.loaded(case), passes)
            return name
        with suppress(Exception):  # then the planner is not all that is wrong
            after = self.driver.optimise(self.loaded(case), passes)
            unplanned = self.driver.execute(after, case.inputs, [_PLANNER])
            is_cured = not self.verdict(case, self.expected(case), unplanned).is_fault
            if is_cured and verdict.kind != "ill-formed":
                return _PLANNER
        return ""

    def standalone_script(self, case: Case, report: Report) -> str | None:
        return script(case, report)

"""The target that is `torch.compile`, against eager PyTorch.

A trial goes through each stage up to its last. Reduction then drops the stages and FX passes that
the fault does not need, so the last one left is to blame. With none left, dynamo is.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from traceback import format_exc
from typing import TYPE_CHECKING

from termir import ops
from termir.ir import Call, OpFamily, Tuple, UnsupportedError
from termir.ir.patterns import constant, tensor
from termir.rewrite import Pattern, wildcards

from ..case import Case
from ..compare import Tolerance
from ..generate.calls import default_operators
from ..generate.dice import Dice
from ..generate.palette import Palette
from ..generate.programs import Options
from .compiler import Compiler, has_floats, open_floats
from .report import Report
from .verdict import Verdict

if TYPE_CHECKING:
    from .inductor_driver import Program

FX_PASSES = (
    *("remove_noop_ops", "constant_fold_uniform_value"),
    *("pattern_matcher", "reinplace_inplaceable_ops"),
)
STAGES = ("aot_eager", "decompositions", *FX_PASSES, "codegen")
MODES = ("dynamic", "strided")
"""As passes: every size is symbolic; the inputs are in column-major order."""

_LACKING = (
    *("inspect.", "memory.", "grad.", "builtin.", "vision.", "onnx.", "null_value", "wrap_"),
    *("image.resize3d", "image.grid_sample", "image.affine_grid", "layout_transform", "unique"),
    *("reverse_sequence", "multinomial", "tensor_to_shape", "dynamic_strided_slice", "bucketize"),
    *("nn.nll_loss", "nn.cross_entropy", "hamming_window"),
)
_ON_FLOATS = ("nn.conv", "nn.avg_pool", "nn.adaptive", "variance", "std", "atan2", "log_add_exp")
_ENABLING = {"pointless_view", "pointless_view_pair", "pointless_permute_pair", "bmm_to_mm"}
"""Patterns that match in most programs, and that others need to have gone first."""
_SCATTERS = {
    ops.scatter_nd: ("update", "add"),
    ops.scatter_elements: ("update", "add", "mul", "min", "max"),
}
_SAMPLINGS = (("linear", "half_pixel", True), ("linear", "align_corners", True))
_OPERATORS = [op for op in default_operators() if not op.name.startswith(_LACKING)]


def _attentions() -> list[Pattern]:
    """On axes of one size, so that near misses in a permutation or an axis are well typed."""
    q, k, v, mask = (tensor(x, dtype="float32", shape=(3,) * 4) for x in wildcards("q k v mask"))
    number, a, b = wildcards("number a b")
    scale, heads = tensor(constant(number), shape=()), partial(ops.permute_dims, axes=(0, 2, 1, 3))
    transposed = partial(ops.permute_dims, axes=(0, 1, 3, 2))
    forms = [
        (q @ transposed(k), v),
        (q @ ops.permute_dims(k, attrs=b), v),
        (heads(q) @ transposed(heads(k)), heads(v)),
    ]
    return [
        ops.nn.softmax(weights, attrs=a) @ values
        for scores, values in forms
        for weights in (scores * scale, scores / scale, scores / scale + mask)
    ]


def _baits() -> dict[str, list[Pattern]]:
    x, y, z, a, b, c = wildcards("x y z a b c")
    k = constant(wildcards("k")[0])
    scaled = OpFamily("scaled", ops.multiply, ops.divide)
    uniform = OpFamily("uniform", ops.zeros_like, ops.ones_like)
    arithmetic = OpFamily("arithmetic", ops.add, ops.subtract, ops.multiply, ops.divide)
    scatter = OpFamily("scatter", ops.slice_scatter, ops.scatter_elements, ops.index_put)
    (rest,) = wildcards("rest")
    full = ops.full_like(x, k, attrs=a)
    return {
        "decompositions": [
            x @ y + z,
            ops.concat([x, x], attrs=a),
            ops.fused.gemm(x, y, z, attrs=a),
        ],
        "remove_noop_ops": [scatter(x, *rest, attrs=a) + x, ops.tile(x, attrs=a) * y],
        "constant_fold_uniform_value": [arithmetic(y, uniform(x)), arithmetic(y, full), x * k],
        "pattern_matcher": [
            *_attentions(),
            tensor(x, ndim=2) @ tensor(y, ndim=2) + z,
            ops.nn.softmax(scaled(x, y), attrs=a),
            scaled(x, k) - ops.max(scaled(x, k), attrs=a),
            ops.astype(ops.astype(x, attrs=a), attrs=b),
            ops.permute_dims(ops.permute_dims(x, attrs=a), attrs=b),
            ops.reshape(ops.reshape(x, y), z),
            ops.cumsum(full, attrs=b),
            ops.split(ops.concat([x, y], attrs=a), attrs=b),
            ops.concat([ops.split(x, attrs=a)[0], ops.split(x, attrs=a)[1]], attrs=b),
            Tuple((ops.max(x, attrs=a), ops.max(x))),
        ],
        "reinplace_inplaceable_ops": [
            scatter(x, *rest, attrs=a),
            scatter(-x, *rest, attrs=a) + -x,
            scatter(ops.broadcast_to(-x, y), *rest, attrs=c),
        ],
    }


class _Options(Options):
    def palette(self, dice: Dice) -> Palette:
        """At times with an axis that is long enough for a vectorised loop and its tail."""
        palette = super().palette(dice)
        if dice.chance(0.3):
            palette.sizes.append(dice.pick((9, 17, 19)))
        return palette


class InductorTarget(Compiler):
    package = "torch"
    passes: Sequence[str] = (*STAGES, *MODES)
    options = _Options(
        features=("tuples", "symbolic", "nesting", "redundancy"),
        operators=_OPERATORS,
        dtypes=("float32", "float32", "int32", "float32", "float64", "int64", "uint8", "bool"),
        size=12,
    )
    tolerance = Tolerance()
    baits = _baits()
    multipurpose_steps = ("pattern_matcher", "constant_fold_uniform_value")

    def start(self) -> None:
        self.driver = import_module(f"{__package__}.inductor_driver")
        self.driver.warm_up(STAGES)

    def order(self, dice: Dice, passes: Sequence[str]) -> list[str]:
        """One trial in five generates code, unless nothing else is asked for."""
        stages = [name for name in STAGES if name in passes] or STAGES
        last = stages[
            -2 if len(stages) > 1 and stages[-1] == "codegen" and dice.chance(0.8) else -1
        ]
        modes = [name for name in MODES if name in passes and dice.chance(0.25)]
        return [*modes, *STAGES[: STAGES.index(last) + 1]]

    def objection(self, call: Call, passes: Sequence[str]) -> str | None:
        if call.op.name.startswith(_ON_FLOATS) and not has_floats(call.args[0]):
            return f"PyTorch has {call.op.name} only for floats"
        if call.op is ops.mean and call.ty.dtype == "int64":
            return "PyTorch's sum of int64 may overflow"
        if call.op is ops.image.resize2d and _sampling(call) not in _SAMPLINGS:
            return "PyTorch has no sampling of this kind"
        if not all(call.attrs[name].isupper() for name in call.op.layout_attrs):
            return "PyTorch has no blocked layouts"
        if call.op in _SCATTERS and call.attrs["reduction"] not in _SCATTERS[call.op]:
            return f"PyTorch has no {call.op.name} by {call.attrs['reduction']}"
        return None

    def program(self, case: Case, passes: Sequence[str]) -> Program:
        from .inductor_driver import Program

        return Program(case, "dynamic" in passes, "strided" in passes)

    def run(self, case: Case, passes: Sequence[str]) -> object:
        program = self.program(case, passes)
        with self.driver.fx_passes(passes):
            return program.run(program.compiled(_backend(passes), "codegen" in passes)).results

    def examine(self, case: Case, passes: Sequence[str], skipped: str = "") -> Verdict:
        """`skipped` is a pattern to do without."""
        self.require_suitable(case, passes)
        program = self.program(case, passes)
        try:
            eager = program.run(program.graph)
        except self.driver.REFUSALS as error:
            raise UnsupportedError(f"eager PyTorch refuses it: {error}") from None
        with self.driver.fx_passes(passes, skipped) as matched:
            try:
                got = program.run(program.compiled(_backend(passes), "codegen" in passes))
            except Exception as error:
                cause = getattr(error, "inner_exception", error)  # what the backend raised
                reason = f"{type(cause).__name__}: {cause}".partition("\n")[0]
                diagnostic = re.findall(r"error: .*", str(cause))[:1]  # of the C++ compiler
                words, details = ": ".join([reason, *diagnostic]), f"{case}\n{format_exc()}"
                return Verdict("raises", reason, details, tuple(matched), error=words)
        verdict = self.verdict(case, eager.results, got.results)
        if verdict.is_fault:
            verdict = open_floats(case, lambda call: not has_floats(call)) or verdict
        elif got.side_effect and not eager.side_effect:
            verdict = Verdict("effects", got.side_effect, f"{got.side_effect}\n{case}")
        return verdict._replace(covered=tuple(matched))

    def culprit(self, case: Case, passes: Sequence[str], verdict: Verdict) -> str:
        """The pattern or the FX pass without which the fault goes away."""
        patterns = [name for name in dict.fromkeys(verdict.covered) if name not in _ENABLING]
        for name in (*patterns, *[name for name in FX_PASSES if name in passes]):
            if self.examine(case, [p for p in passes if p != name], name).kind != verdict.kind:
                return name
        return ""

    def standalone_script(self, case: Case, report: Report) -> str | None:
        return self.program(case, report.passes).script(_backend(report.passes), report)


def _sampling(call: Call) -> tuple[str, str, bool]:
    return call.attrs["method"], call.attrs["coordinate_transformation_mode"], has_floats(call)


def _backend(passes: Sequence[str]) -> str:
    stages = set(passes) & set(STAGES)
    return "inductor" if stages - {"aot_eager"} else "aot_eager" if stages else "eager"

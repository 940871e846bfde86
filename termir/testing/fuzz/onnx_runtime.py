"""The target that is onnxruntime: a model's results with its optimiser on, against it off."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from termir import ops
from termir.formats.onnx import to_proto
from termir.ir import UnsupportedError, constant
from termir.rewrite import wildcards
from termir.term import TermirError

from ..case import Case
from ..compare import Tolerance
from ..generate.calls import default_operators
from ..generate.dice import Dice
from ..generate.programs import Options
from .target import Target

if TYPE_CHECKING:
    from onnx import ModelProto

x, y, z, w, c, d, p, q = wildcards("x y z w c d p q")

_DRAWS = 10

BAITS = [
    ops.permute_dims(ops.permute_dims(x, axes=p) + y, axes=q),
    ops.permute_dims(x, axes=p) @ y,
    x @ y + z,
    (x * constant(c)) @ y,
    (x @ y) / constant(c),
    (constant(c) / x) * y,
    x + constant(c),
    ops.astype(ops.astype(x, dtype=p), dtype=q),
    ops.reshape(ops.reshape(x, p), q),
    ops.clip(ops.nn.relu(x), p, q),
    ops.where(ops.logical_not(x), y, z),
    ops.nn.conv2d(x, constant(w), attrs=p) * constant(c) + constant(d),
    ops.nn.conv2d(ops.nn.pad(x, attrs=q), constant(w), attrs=p),
    ops.nn.max_pool2d(ops.nn.pad(x, attrs=q), attrs=p),
]


class OnnxRuntimeTarget(Target):
    package = "onnxruntime"
    passes: Sequence[str] = ("basic", "extended", "all")
    """Its levels of optimisation."""
    options = Options(
        features=("tuples", "symbolic", "nesting", "redundancy"),
        operators=[op for op in default_operators() if op.name.count(".") == op.name.count("nn.")],
        dtypes=(*["float32"] * 5, "int32", "int64"),
        size=8,
        hostile=False,
        empty=False,
    )
    tolerance = Tolerance()
    baits = dict.fromkeys(passes, BAITS)

    def start(self) -> None:
        self.runtime = import_module("onnxruntime")
        self.runtime.set_default_logger_severity(4)

    def order(self, dice: Dice, passes: Sequence[str]) -> list[str]:
        return [dice.pick(passes)]

    def draw_case(self, dice: Dice, passes: Sequence[str], size: int | None) -> Case:
        """ONNX cannot express about a third of the programs, so those are drawn again."""
        for _ in range(_DRAWS):
            case = super().draw_case(dice, passes, size)
            with suppress(TermirError):
                to_proto(case.module)
                break
        return case

    def run(self, case: Case, passes: Sequence[str]) -> object:
        model = to_proto(case.module)
        level = f"ORT_ENABLE_{passes[0].upper()}" if passes else "ORT_DISABLE_ALL"
        return self.results(model, self.named_inputs(model, case), level)

    def named_inputs(self, model: ModelProto, case: Case) -> dict[str, object]:
        return {value.name: array for value, array in zip(model.graph.input, case.inputs)}

    def results(self, model: ModelProto, inputs: Mapping[str, object], level: str) -> object:
        """An optimiser may have dropped inputs that the model does not use."""
        settings = self.runtime.SessionOptions()
        settings.graph_optimization_level = getattr(self.runtime.GraphOptimizationLevel, level)
        settings.intra_op_num_threads = 1
        session = self.runtime.InferenceSession(
            model.SerializeToString(), settings, ["CPUExecutionProvider"]
        )
        feed = {value.name: inputs[value.name] for value in session.get_inputs()}
        return tuple(session.run(None, feed))

    def expected(self, case: Case) -> object:
        try:
            return self.run(case, ())
        except Exception as error:
            raise UnsupportedError(f"it does not run unoptimised: {error}") from error

    def files(self, case: Case, passes: Sequence[str]) -> Mapping[str, str | bytes]:
        return {"model.onnx": to_proto(case.module).SerializeToString()}

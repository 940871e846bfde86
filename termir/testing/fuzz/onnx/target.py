"""What the targets that take ONNX models share."""

from __future__ import annotations

import io
import traceback
from abc import abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from copy import deepcopy
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import onnx
from onnx import ModelProto

from termir.formats import dumps
from termir.formats.onnx import from_proto
from termir.ir import UnsupportedError
from termir.term import TermirError

from ...generate.dice import Dice
from ..report import Report
from ..target import Sandboxed, Subject
from ..verdict import Verdict
from . import models
from .bait_parser import parse_bait
from .baits import BAITS
from .draft import RECIPES
from .graphs import (
    Data,
    Feed,
    Refused,
    before_each_run,
    check,
    fits,
    inferred_types,
    nodes_in,
    opset_of,
    run,
    values_in,
)
from .judge import by_reference, cause_in, mismatch, permitted, undefined
from .models import OnnxCase
from .reduce import reduce, without
from .script import UNOPTIMISED, Call, model_text, script

_SIZE = 4
_PIECE = 6
_BROKEN = ("ill-formed", "fails", "type")
_CHILD_SECONDS = 5.0
"""For how long a child that may crash is awaited."""


class OnnxTarget(Subject[OnnxCase]):
    """The right results are those of onnxruntime, with its optimiser off, on the model as drawn."""

    helpers: Sequence[str] = ("onnx", "onnxruntime")
    draws_in_sandbox = True
    baits: Sequence[str] = BAITS

    @abstractmethod
    def call(self, passes: Sequence[str]) -> Call | None:
        """How a script does what `optimised` and `results` do, if it can."""

    def optimised(self, model: ModelProto, skipped: Sequence[str]) -> ModelProto:
        return model

    def results(
        self, model: ModelProto, feed: Feed, passes: Sequence[str], skipped: Sequence[str]
    ) -> list[Data]:
        return run(model, feed)

    def steps(self) -> Sequence[str]:
        """The parts that can be skipped. Those that prepare the way for others come last."""
        return ()

    def start(self) -> None:
        """One trial loads what the libraries load late."""
        case = self.draw_case(Dice(), self.passes, 1)
        by_reference(case.model, case.feeds[0])

    def order(self, dice: Dice, passes: Sequence[str]) -> list[str]:
        return [dice.pick(passes)]

    def draw_case(self, dice: Dice, passes: Sequence[str], size: int | None) -> OnnxCase:
        return models.draw_case(dice, list(map(parse_bait, self.baits)), size or _SIZE)

    def vary_case(
        self, dice: Dice, parent: OnnxCase, passes: Sequence[str], size: int | None
    ) -> OnnxCase:
        piece = parent.pieces.draw(dice, dice.between(2, _PIECE + (size or _SIZE)))
        baits = list(map(parse_bait, self.baits))
        return models.draw_case(dice, baits, size or _SIZE, piece, opset_of(parent.model))

    def recording(self, record: Callable[[OnnxCase], object]) -> AbstractContextManager[object]:
        def record_typed(model: ModelProto, feed: Feed) -> None:
            model, types = deepcopy(model), inferred_types(model)
            for output in model.graph.output:
                output.type.CopyFrom(types.get(output.name, output.type))
            if all(isinstance(data, np.ndarray) for data in feed.values()):  # as inputs.npz needs
                record(OnnxCase(model, [feed]))

        return before_each_run(record_typed)

    def load_example(self, path: str) -> OnnxCase:
        model = _load(path)
        if not any(node.op_type in RECIPES for node in nodes_in(model)):
            raise TermirError(f"{path} has no node of ONNX's own operators")
        return OnnxCase(model)

    def examine(
        self, case: OnnxCase, passes: Sequence[str], skipped: Sequence[str] = ()
    ) -> Verdict:
        try:
            expected = [run(case.model, feed) for feed in case.feeds]
        except Refused as error:
            return Verdict("declined", f"it does not run unoptimised: {cause_in(str(error))}")
        if not passes:
            return Verdict()
        try:
            after = self.optimised(case.model, skipped)
        except UnsupportedError:
            raise
        except Exception as error:
            return _raised(error, f"{traceback.format_exc()}\n{case}")
        verdicts = [
            self._compared(case.model, after, feed, outputs, passes, skipped)
            for feed, outputs in zip(case.feeds, expected)
        ]
        verdict = min(verdicts, key=lambda v: (not v.is_fault, v.kind == "agrees"))
        if verdict.kind != "value" and after is not case.model:
            verdict = _ill_formed(case.model, after) or verdict
        if not verdict.is_fault:
            return verdict
        changed = "" if after is case.model else f"\n\nIt becomes:\n{model_text(after)}"
        return verdict._replace(details=f"{verdict.reason}\n{verdict.details}\n{case}{changed}")

    def _compared(
        self,
        before: ModelProto,
        after: ModelProto,
        feed: Feed,
        expected: Sequence[Data],
        passes: Sequence[str],
        skipped: Sequence[str],
    ) -> Verdict:
        frozen = {t.name for t in before.graph.initializer} - {v.name for v in after.graph.input}
        if not frozen.isdisjoint(feed):
            return Verdict()  # it takes defaults for constants, and the new inputs say so
        try:
            results = self.results(after, feed, passes, skipped)
        except Refused as error:
            if "NOT_IMPLEMENTED" in str(error) and after is not before:
                return Verdict("unspecified", "onnxruntime has no kernel for the optimised model")
            if reason := undefined(before, values_in(before, feed)):
                return Verdict("unspecified", reason)
            return Verdict("fails", cause_in(str(error)), str(error))
        verdict = Verdict()
        for index, (output, want, got) in enumerate(zip(after.graph.output, expected, results)):
            if reason := mismatch(want, got, f"output {index}"):
                wrong = Verdict("value", reason, f"expected: {want!r}\ngot: {got!r}\n")
                verdict = permitted(before, after, feed, index, want, got) or wrong
            elif isinstance(got, np.ndarray) and not fits(got, output.type):
                reason = f"an output is not of its declared type (its shape is {got.shape})"
                verdict = Verdict("type", reason)
            if verdict.is_fault:
                break
        return verdict

    def may_turn_into(self, before: Verdict, after: Verdict) -> bool:
        """A wrong value or shape often breaks the nodes after it, which are then needless."""
        return before.kind in _BROKEN and after.kind in (*_BROKEN, "value")

    def culprit(self, case: OnnxCase, passes: Sequence[str], verdict: Verdict) -> str:
        """Skip ever more steps: the one with which the fault goes is to blame."""
        steps = self.steps()

        def is_cured(count: int) -> bool:
            arguments = case, passes, steps[: count + 1]
            if verdict.kind != "crash":
                return self.examine(*arguments).kind != verdict.kind
            child = get_context("fork").Process(target=self.examine, args=arguments)
            child.start()
            child.join(_CHILD_SECONDS)
            child.kill()
            return child.exitcode == 0

        if verdict.kind == "hang":
            return ""
        return [*steps, ""][bisect_left(range(len(steps)), True, key=is_cured)]

    def operators_in(self, case: OnnxCase) -> set[str]:
        return {node.op_type for node in nodes_in(case.model) if not node.domain}

    def shrink_case(
        self,
        case: OnnxCase,
        still_fails: Callable[[OnnxCase], bool],
        deadline: float,
        sandboxed: Sandboxed[OnnxCase],
    ) -> None:
        reduce(case, still_fails, deadline, sandboxed)

    def case_without(self, case: OnnxCase, operators: Collection[str]) -> OnnxCase | None:
        return without(case, operators)

    def finding_files(self, case: OnnxCase, report: Report) -> Mapping[str, str | bytes]:
        arrays = {name: np.asarray(data) for name, data in case.feeds[0].items()}
        plain = {k: v.astype(str) if v.dtype == object else v for k, v in arrays.items()}
        np.savez(inputs := io.BytesIO(), allow_pickle=False, **plain)
        files: dict[str, str | bytes] = {
            "model.onnx": case.model.SerializeToString(),
            "inputs.npz": inputs.getvalue(),
        }
        with suppress(TermirError):
            files["program.rly"] = dumps(from_proto(case.model))
        if call := self.call(report.passes) if report.passes else UNOPTIMISED:
            files[f"with_{call.tool}_alone.py"] = script(case, call, report)
        return files

    def load_case(self, folder: Path, program: str | None) -> OnnxCase:
        model = _load(program or str(folder / "model.onnx"))
        with np.load(folder / "inputs.npz") as arrays:
            names = {f"arr_{n}": each.name for n, each in enumerate(model.graph.input)}
            feed = {names.get(name, name): array for name, array in arrays.items()}
        return OnnxCase(
            model, [{k: v.astype(object) if v.dtype.kind == "U" else v for k, v in feed.items()}]
        )


def _load(path: str) -> ModelProto:
    try:
        return onnx.load(path, load_external_data=False)
    except Exception as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not an ONNX model"
        raise TermirError(f"{path}: {cause}") from None


def _ill_formed(before: ModelProto, after: ModelProto) -> Verdict | None:
    try:
        check(after)
    except Refused as error:
        return Verdict("ill-formed", cause_in(str(error)), str(error))
    names = [[each.name for each in model.graph.output] for model in (before, after)]
    if names[0] != names[1]:
        return Verdict("contract", "the outputs have other names: {} for {}".format(*names[::-1]))
    return None


def _raised(error: BaseException, details: str) -> Verdict:
    """The reason is the root cause and its function, which for a `RecursionError` is chance."""
    while error.__cause__ is not None:
        error = error.__cause__
    name, message = type(error).__name__, cause_in(str(error))
    frames = [] if isinstance(error, RecursionError) else traceback.extract_tb(error.__traceback__)
    place = f" in {frames[-1].name}" if frames else ""
    return Verdict("raises", f"{name}{place}: {message}", details, error=f"{name}: {message}")

"""Targets that use Apache TVM: its own Relax passes, and termir's as TVM compiles their output."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from termir import ops
from termir.formats import dumps, parse
from termir.ir import Call, Constant, OpFamily, OpKind, Tuple, UnsupportedError, dtypes
from termir.passes import get_pass
from termir.rewrite import Rule, wildcards
from termir.term import TermirError

from ..case import Case
from ..compare import Tolerance
from ..discovery import plain_passes
from ..generate.calls import default_operators
from ..generate.dice import Dice
from ..generate.programs import Options
from .target import Target, Verdict

COMPILE = "compile"
"""As a last pass: build and run the result, even if the evaluator could run it."""
REREAD = "reread"
"""As a pass: write the program as TVMScript and read that."""

_FOREIGN = ("inspect.", "memory.", "grad.", "builtin.", "vision.", "null_value", "wrap_")
_PARTIAL = ("divide", "mod", "floor_divide", "floor_mod", "left_shift", "right_shift")
_OPERATORS = [op for op in default_operators() if not op.name.startswith(_FOREIGN)]
_MOVERS = [op for op in _OPERATORS if op.kind in (OpKind.INJECTIVE, OpKind.REDUCTION)]

x, y, z, w, rest, attrs = wildcards("x y z w rest attrs")
_image = ops.nn.conv2d(x, w)


def _is_undefined(call: Call) -> bool:
    """Whether TVM leaves the result on integers open, as C does."""
    if call.op.name not in _PARTIAL or dtypes.is_float(call.ty.dtype):
        return False
    by = call.args[1]
    return type(by) is not Constant or not ((by.data > 0) & (by.data < 8)).all()


def _require_defined(case: Case) -> None:
    if any(map(_is_undefined, case.operators())):
        raise UnsupportedError("TVM does not define what the program may do with integers")


class TVMTarget(Target):
    package = "tvm"
    passes = (
        *("AdjustMatmulOrder", "CanonicalizeBindings", "CombineParallelMatmul", "ConvertLayout"),
        *("ConvertToDataflow", "DataflowUseInplaceCalls", "DeadCodeElimination"),
        *("DecomposeOpsForInference", "EliminateCommonSubexpr", "ExpandMatmulOfSum"),
        *("ExpandTupleArguments", "FoldConstant", "Fuse", "InlinePrivateFunctions", "LegalizeOps"),
        *("Normalize", "RemoveRedundantReshape", "RemoveUnusedOutputs", "RemoveUnusedParameters"),
        *("ReorderPermuteDimsAfterConcat", "ReorderTakeAfterMatmul", "ToNonDataflow", COMPILE),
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
    tolerance = Tolerance()
    baits = {  # noqa: RUF012
        "AdjustMatmulOrder": [(x @ y) @ z, x @ (y @ z), ops.permute_dims(x @ y, attrs=attrs) @ z],
        "CombineParallelMatmul": [Tuple((x @ y, x @ z)), Tuple((x @ y + w, x @ z + w))],
        "ConvertLayout": [OpFamily("f", *_MOVERS)(_image, *rest, attrs=attrs), _image + y],
        "ExpandMatmulOfSum": [x @ (y + z)],
        "RemoveRedundantReshape": [ops.reshape(ops.reshape(x, y), z)],
        "ReorderPermuteDimsAfterConcat": [
            ops.concat([ops.permute_dims(x), ops.permute_dims(y)], attrs=attrs)
        ],
        "ReorderTakeAfterMatmul": [x @ ops.take(y, z, attrs=attrs)],
    }

    def start(self) -> None:
        self.driver = import_module(f"{__package__}.tvm_driver")

    def order(self, dice: Dice, passes: Sequence[str]) -> list[str]:
        """Most of TVM's passes see only dataflow blocks."""
        chosen = sorted(super().order(dice, passes), key=COMPILE.__eq__)
        return ["ConvertToDataflow"] * dice.chance(0.85) + list(dict.fromkeys(chosen))

    def loaded(self, case: Case) -> Any:
        try:
            return self.driver.read(dumps(case.module, "tvmscript"))
        except Exception as error:
            raise UnsupportedError(f"TVM does not take the program: {error}") from error

    def run(self, case: Case, passes: Sequence[str]) -> Any:
        after = self.driver.optimise(self.loaded(case), passes)
        return self.driver.execute(after, case.inputs)

    def examine(self, case: Case, passes: Sequence[str]) -> Verdict:
        """Building is slow, so the evaluator first tries the output of the passes by itself."""
        _require_defined(case)
        expected, before = self.expected(case), self.loaded(case)
        try:
            after = self.driver.optimise(before, passes)
            is_built = COMPILE in passes or not passes
            verdict = None if is_built else self.evaluated(case, expected, after)
            if verdict is None or verdict.is_fault:
                verdict = self.verdict(case, expected, self.driver.execute(after, case.inputs))
        except Exception:
            try:
                self.driver.execute(self.loaded(case), case.inputs)
            except Exception as error:
                raise UnsupportedError(
                    f"TVM cannot run it without passes either: {error}"
                ) from None
            raise
        return verdict

    def evaluated(self, case: Case, expected: Any, after: Any) -> Verdict | None:
        try:
            module = parse(after.script(show_meta=True), "tvmscript")
            return self.verdict(case, expected, case.run(module).value)
        except TermirError:  # it holds low-level functions
            return None

    def files(self, case: Case, passes: Sequence[str]) -> Mapping[str, str | bytes]:
        return {
            "program.tvmscript": dumps(case.module, "tvmscript"),
            "passes.txt": "\n".join(passes) + "\n",
            "expected.txt": f"{case.run()}\n",
            "with_tvm_alone.py": Path(__file__).with_name("tvm_driver.py").read_text("utf-8"),
        }


class ScriptTarget(TVMTarget):
    """termir's passes and its TVMScript, which must compute in TVM what it does here."""

    options = replace(
        TVMTarget.options, dtypes=(*TVMTarget.options.dtypes, "uint8", "bool"), size=6
    )

    def __init__(self) -> None:
        self.passes = (REREAD, *plain_passes())

    def order(self, dice: Dice, passes: Sequence[str]) -> list[str]:
        rereads = REREAD in passes and dice.chance(0.3)
        return [REREAD, dice.pick(passes)] if rereads else [dice.pick(passes)]

    def rules(self, name: str) -> Sequence[Rule]:
        return () if name == REREAD else get_pass(name).rules

    def transformed(self, case: Case, passes: Sequence[str]) -> Case:
        module = case.module
        for name in passes:
            reread = name == REREAD
            module = (
                parse(dumps(module, "tvmscript"), "tvmscript") if reread else get_pass(name)(module)
            )
        return case._replace(module=module)

    def run(self, case: Case, passes: Sequence[str]) -> Any:
        text = dumps(self.transformed(case, passes).module, "tvmscript")
        return self.driver.execute(self.driver.read(text), case.inputs)

    def examine(self, case: Case, passes: Sequence[str]) -> Verdict:
        """A program that TVM refuses is declined, but not one that only a pass has made so."""
        _require_defined(case)
        expected = self.expected(case)
        try:
            before = self.run(case, ())
        except Exception as error:
            raise UnsupportedError(f"TVM cannot run it without passes: {error}") from None
        verdict, after = self.verdict(case, expected, before), self.transformed(case, passes)
        if verdict.is_fault or after.module is case.module:
            return verdict
        return self.verdict(after, self.expected(after), self.run(after, ()))

    def files(self, case: Case, passes: Sequence[str]) -> Mapping[str, str | bytes]:
        return super().files(self.transformed(case, passes), ())

"""Targets that use Apache TVM: its own Relax passes, and termir's as TVM compiles their output."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from termir import formats, ops
from termir.formats import dumps, parse
from termir.ir import (
    Call,
    Constant,
    FuncType,
    Op,
    OpFamily,
    OpKind,
    TensorType,
    Tuple,
    Type,
    UnsupportedError,
    dtypes,
)
from termir.passes import get_pass, map_functions
from termir.rewrite import Rule, wildcards
from termir.term import Term, TermirError, find_all, transform

from ..case import Case
from ..compare import Tolerance
from ..discovery import plain_passes
from ..generate.calls import default_operators
from ..generate.dice import Dice
from ..generate.programs import Options
from .target import Target, Verdict

if TYPE_CHECKING:
    from tvm import IRModule

COMPILE = "compile"
"""As a last pass: build and run the result, even if the evaluator could run it."""
REREAD = "reread"
"""As a pass: write the program as TVMScript and read that."""

_FOREIGN = ("inspect.", "memory.", "grad.", "builtin.", "vision.", "null_value", "wrap_")
_PARTIAL = (ops.divide, ops.mod, ops.floor_divide, ops.floor_mod, ops.left_shift, ops.right_shift)
_FRACTIONAL = (ops.nn.nll_loss, ops.image.affine_grid, ops.image.resize2d, ops.image.resize3d)
_OPERATORS = [op for op in default_operators() if not op.name.startswith(_FOREIGN)]
_MOVERS = [op for op in _OPERATORS if op.kind in (OpKind.INJECTIVE, OpKind.REDUCTION)]

x, y, z, w, rest, attrs = wildcards("x y z w rest attrs")
_image = ops.nn.conv2d(x, w)


def _is_undefined(call: Call) -> bool:
    """Whether TVM leaves the result on integers open: as C does, or by truncating a float."""
    if call.op in _FRACTIONAL:
        return not dtypes.is_float(call.ty.dtype)
    if call.op not in _PARTIAL or dtypes.is_float(call.ty.dtype):
        return False
    by = call.args[1]
    return type(by) is not Constant or not ((by.data > 0) & (by.data < 8)).all()


def _require_defined(case: Case) -> None:
    if any(map(_is_undefined, case.operators())):
        raise UnsupportedError("TVM does not define what the program may do with integers")


def _same_type(x: TensorType) -> Type:
    return x


_ordinary = Op("ordinary", _same_type)


@_ordinary.meaning
def _(x: NDArray[np.float64]) -> NDArray[np.float64]:
    if not (np.abs(x) < 2**31).all():
        raise UnsupportedError("it is a NaN, an infinity or beyond the range of a conversion")
    return x


def _require_ordinary_floats(case: Case) -> None:
    """TVM leaves open how NaNs compare, and what becomes of a float that no integer can hold."""

    def watched(term: Term) -> Term:
        if type(term) is not Call:
            return term
        floats = [type(x.ty) is TensorType and dtypes.is_float(x.ty.dtype) for x in term.args]
        if any(floats) and (term.ty.dtype or "").startswith("uint"):
            raise UnsupportedError("it may convert a negative float to an unsigned integer")
        return term.replace(args=tuple(_ordinary(x) if f else x for x, f in zip(term.args, floats)))

    try:
        case.run(map_functions(case.module, lambda _, function: transform(function, watched)))
    except TermirError as error:
        raise UnsupportedError(f"TVM leaves the result open: {error}") from None


def _standalone_driver() -> str:
    here = Path(__file__)
    vm = (here.parents[2] / "formats" / "tvm" / "vm.py").read_text("utf-8")
    driver = here.with_name("tvm_driver.py").read_text("utf-8")
    return re.sub(r"from termir\..*", lambda _: vm, driver)


class TVMTarget(Target):
    package = "tvm"
    passes: Sequence[str] = (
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

    def evaluated(self, case: Case, expected: object, after: IRModule) -> Verdict | None:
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
            "with_tvm_alone.py": _standalone_driver(),
        }


class ScriptTarget(TVMTarget):
    """termir's passes and its TVMScript, which must compute in TVM what it does here."""

    options = replace(
        TVMTarget.options, dtypes=(*TVMTarget.options.dtypes, "uint8", "bool"), size=6
    )

    tolerance = Tolerance(3e-4)
    """That of float32, in which TVM does some steps on float64 too."""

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

    def run(self, case: Case, passes: Sequence[str]) -> object:
        text = dumps(self.transformed(case, passes).module, "tvmscript")
        without = formats.tvm.faulty_passes(case.module)
        return self.driver.execute(self.driver.read(text), case.inputs, without)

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
        if any(type(p.ty) is FuncType for _, f in after.module.functions() for p in f.params):
            raise UnsupportedError("TVM passes no closure as an argument")
        if any(not c.data.size for f in after.module.values() for c in find_all(f, Constant)):
            raise UnsupportedError("TVM cannot load every constant without elements")
        return self.verdict(after, self.expected(after), self.run(after, ()))

    def verdict(self, case: Case, expected: object, actual: object) -> Verdict:
        verdict = super().verdict(case, expected, actual)
        if verdict.is_fault:
            _require_ordinary_floats(case)
        return verdict

    def files(self, case: Case, passes: Sequence[str]) -> Mapping[str, str | bytes]:
        return super().files(self.transformed(case, passes), ())

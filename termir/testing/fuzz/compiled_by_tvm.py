"""The target `tvmscript`: what termir's passes make must compute in TVM what it does here."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from termir import formats, ops
from termir.formats import dumps, parse
from termir.ir import Call, Constant, FuncType, GlobalVar, TensorType, UnsupportedError
from termir.passes import get_pass
from termir.rewrite import Rule
from termir.term import find_all

from ..case import Case
from ..discovery import plain_passes
from ..generate.dice import Dice
from .apache_tvm import TVMTarget
from .compiler import has_floats
from .report import Report
from .tvm_script import COMPILE
from .verdict import Verdict

REREAD = "reread"
"""As a pass: write the program as TVMScript and read that."""

_ON_NUMBERS = ("nn.", "image.", "matmul", "einsum", "cum", "clip")


class CompiledByTVM(TVMTarget):
    options = replace(
        TVMTarget.options, dtypes=(*TVMTarget.options.dtypes, "uint8", "bool"), size=6
    )

    def __init__(self) -> None:
        self.passes = (REREAD, *plain_passes())

    def order(self, dice: Dice, passes: Sequence[str]) -> list[str]:
        """TVM passes no closure as an argument, so continuations are then evaluated away."""
        first = [REREAD] if REREAD in passes and dice.chance(0.3) else []
        name = dice.pick(passes)
        return [*first, name, "partial_evaluate"] if name == "to_cps" else [*first, name]

    def objection(self, call: Call, passes: Sequence[str]) -> str | None:
        tensors = [ty for term in (call, *call.args) for ty in find_all(term.ty, TensorType)]
        if call.op is ops.make_closure and not isinstance(call.args[0], GlobalVar):
            return "TVM makes closures only of global functions"
        if call.op.name.startswith(_ON_NUMBERS) and any(ty.dtype == "bool" for ty in tensors):
            return f"TVM has no {call.op.name} of bool"
        if call.op is ops.atan2 and not has_floats(call):
            return "TVM has atan2 only for floats"
        if any(0 in (ty.shape or ()) for ty in tensors):
            return "TVM cannot load every constant without elements"
        return super().objection(call, [COMPILE])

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
        self.require_suitable(case, passes)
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

    def culprit(self, case: Case, passes: Sequence[str], verdict: Verdict) -> str:
        return ""

    def standalone_script(self, case: Case, report: Report) -> str | None:
        with suppress(Exception):  # then termir is what fails, and TVM has nothing to show
            after = self.transformed(case, report.passes)
            return super().standalone_script(after, report._replace(passes=()))
        return None

"""What the targets that generate machine code share: they avoid programs that prove nothing."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from termir.ir import Call, Expr, Op, TensorType, Type, UnsupportedError, dtypes
from termir.passes import map_functions
from termir.term import Term, TermirError, transform

from ..case import Case, outcome_of
from ..generate.dice import Dice
from .report import Report
from .target import Target
from .verdict import Verdict

_DRAWS = 20


class Compiler(Target):
    @abstractmethod
    def objection(self, call: Call, passes: Sequence[str]) -> str | None:
        """Why a program with this call would be declined, if its type tells."""

    @abstractmethod
    def standalone_script(self, case: Case, report: Report) -> str | None: ...

    def finding_files(self, case: Case, report: Report) -> Mapping[str, str | bytes]:
        files = dict(super().finding_files(case, report))
        if script := self.standalone_script(case, report):
            files[f"with_{self.package}_alone.py"] = script
        return files

    def objections(self, case: Case, passes: Sequence[str]) -> list[str]:
        return [reason for call in case.operators() if (reason := self.objection(call, passes))]

    def draw_case(self, dice: Dice, passes: Sequence[str], size: int | None) -> Case:
        """Drawing again costs far less than a trial."""
        for _ in range(_DRAWS):
            case = super().draw_case(dice, passes, size)
            if not self.objections(case, passes) and outcome_of(case) is not None:
                break
        return case

    def require_suitable(self, case: Case, passes: Sequence[str]) -> None:
        """Reduction makes programs that were never drawn."""
        if reasons := self.objections(case, passes):
            raise UnsupportedError(reasons[0])


def has_floats(term: Expr) -> bool:
    return isinstance(term.ty, TensorType) and dtypes.is_float(term.ty.dtype)


def _same_type(x: TensorType, *, signed: bool) -> Type:
    return x


_ordinary = Op("ordinary", _same_type)


@_ordinary.meaning
def _(x: NDArray[np.float64], *, signed: bool) -> NDArray[np.float64]:
    if not (np.abs(x) < 2**31 if signed else (x >= 0) & (x < 256)).all():
        raise UnsupportedError("a float is a NaN, an infinity or beyond the range of a conversion")
    return x


def open_floats(case: Case, is_watched: Callable[[Call], bool]) -> Verdict | None:
    """The verdict if such a call gets a NaN, or a float that an integer may not hold."""

    def watched(term: Term) -> Term:
        if not isinstance(term, Call) or not is_watched(term):
            return term
        signed = not (isinstance(term.ty, TensorType) and (term.ty.dtype or "").startswith("uint"))
        args = [_ordinary(x, signed=signed) if has_floats(x) else x for x in term.args]
        return term.replace(args=tuple(args))

    try:
        case.run(map_functions(case.module, lambda _, function: transform(function, watched)))
    except TermirError as error:
        return Verdict("unspecified", error.message.rpartition(": ")[2])
    return None

"""TVM's exceptions as termir's errors."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

import tvm
import tvm_ffi
from tvm import relax

from termir.ir import UnsupportedError
from termir.term import TermirError

_MAX_LENGTH = 600
_FAILED_CHECK = re.compile(r"^(?:\w*Error: )?Check failed: .*? (?:is false|vs\. .*?\)) ?: (?=\S)")
"""The C++ condition with which a message begins. The words that follow it are the cause."""


class TVMError(UnsupportedError):
    """TVM refused a program, or failed on it. Its own exception is the `__cause__`."""


@contextmanager
def reported_as(
    failure: str, kind: type[TermirError] = TVMError, lowering: tvm.IRModule | None = None
) -> Iterator[None]:
    """TVM raises exceptions of a dozen classes, Python's own among them.

    They do not name a call that has no kernel, so it is looked for in a module that is `lowering`.
    """
    try:
        yield
    except TermirError:
        raise
    except Exception as error:
        cause = _cause_of(error)
        failures = () if lowering is None else _failures(lowering)
        culprit = next((f"{call}: " for call, why in failures if why == cause), "")
        raise kind(f"{failure}: {culprit}{cause}") from error


def _cause_of(error: Exception) -> str:
    """What an exception says, on one line."""
    text = _FAILED_CHECK.sub("", " ".join(str(error).split())) or type(error).__name__
    return text if len(text) <= _MAX_LENGTH else text[:_MAX_LENGTH] + "..."


def _failures(module: tvm.IRModule) -> Iterator[tuple[str, str]]:
    """Each call that TVM cannot lower on its own, and why not."""
    for var, function in module.functions_items():
        calls: list[tvm.ir.Call] = []
        tvm_ffi.structural_walk(function, (tvm.ir.Call, calls.append))
        for call in calls:
            lower = isinstance(call.op, tvm.ir.Op) and call.op.get_attr("FLegalize")
            try:
                if lower:
                    lower(relax.BlockBuilder(), call)
            except Exception as error:
                name, types = call.op.name.removeprefix("relax."), [str(x.ty) for x in call.args]
                where = f"in @{var.name_hint}, there is no kernel for {name}({', '.join(types)})"
                yield where, _cause_of(error)

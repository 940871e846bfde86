"""The corpus's records, and what all kinds of comparison share."""

import importlib.util
import json
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

import termir
from termir.formats import tvmscript
from termir.term import TermirError
from tests.support.outside import CORPUS

RELAX = CORPUS / "relax"
TOLERANCES = {"float16": 2e-2, "bfloat16": 5e-2, "float32": 1e-4, "float64": 1e-9}
"""Relative to the largest magnitude, or 1: LLVM and NumPy add in different orders."""


class Differs(Exception):
    """termir and the record disagree."""


class Absent(Exception):
    """What the case is about is not there: a pass, or TVM."""


def require_tvm():
    if not importlib.util.find_spec("tvm"):
        raise Absent("TVM is not installed")


class Case(NamedTuple):
    id: str
    check: Callable[[], object]
    ops: tuple[str, ...] = ()
    group: str = ""


@cache
def records(*kinds):
    """All that is known of each case of these kinds, with the stem of its files as `path`."""
    index = map(json.loads, (RELAX / "index.jsonl").read_text("utf-8").splitlines())
    return [
        json.loads((RELAX / f"{line['path']}.json").read_text("utf-8")) | {"path": line["path"]}
        for line in index
        if line["kind"] in kinds
    ]


def case(record, check, *args, group=""):
    return Case(record["id"], lambda: check(record, *args), tuple(record["features"]["ops"]), group)


def file_of(record, side="input"):
    suffix = {"input": ".before", "output": ".after"}[side] if record.get("pass") else ""
    return RELAX / f"{record['path']}{suffix}.tvmscript"


def module_of(record, side="input"):
    return _read(file_of(record, side), record.get(f"{side}_well_formed", True))


@cache
def _read(path, well_formed):
    return tvmscript.parse(path.read_text("utf-8"), path.name, check=well_formed)


def refusal(action):
    """The error with which an action is refused."""
    try:
        action()
    except TermirError as error:
        return error
    raise Differs("TVM refuses this, and termir does not")


def recorded_run(record):
    """The recorded inputs, and what TVM computed from them."""
    with np.load(RELAX / f"{record['path']}.npz") as arrays:
        return _nested(record["run"]["inputs"], arrays), _nested(record["run"]["output"], arrays)


def check_values(record, module, tolerance=None):
    """Run a module on the recorded inputs, and compare with what TVM computed."""
    inputs, expected = recorded_run(record)
    compare_values(termir.run(module, *inputs, entry=record["run"]["entry"]), expected, tolerance)


def _nested(layout, arrays):
    if isinstance(layout, list):
        return tuple(_nested(part, arrays) for part in layout)
    ((sort, key),) = layout.items()
    value = arrays[key]
    return value if sort == "tensor" else tuple(value.tolist()) if sort == "shape" else value.item()


def compare_values(found, expected, tolerance=None):
    if isinstance(expected, tuple):
        if not isinstance(found, tuple) or len(found) != len(expected):
            raise Differs(f"expected a tuple of {len(expected)}, found {found!r}")
        for pair in zip(found, expected):
            compare_values(*pair, tolerance)
        return
    found, expected = np.asarray(found), np.asarray(expected)
    if (found.shape, found.dtype) != (expected.shape, expected.dtype):
        raise Differs(
            f"expected {expected.dtype}{expected.shape}, found {found.dtype}{found.shape}"
        )
    if expected.dtype.name in TOLERANCES:
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
        slack = max(tolerance or 0, TOLERANCES[expected.dtype.name]) * float(scale)
        close = np.isclose(found, expected, rtol=0, atol=slack, equal_nan=True)
    else:
        close = found == expected
    if not close.all():
        raise Differs(f"expected {expected[~close][:4]}, found {found[~close][:4]}")

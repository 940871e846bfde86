"""`quantize`: products and convolutions in int8, with scales from runs on calibration inputs.

matmul(x, w)   ==>   dequantize(matmul(quantize(x, s), quantize(w, t), out_dtype="int32"), s * t)

The scales are symmetric, so zero is exact and padding needs no correction.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from numbers import Real
from os import PathLike
from types import NoneType
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from termir import RuleSet, Strategy, TermirError, bottom_up, const, ops, rule, run, wildcards
from termir.eval import evaluate
from termir.ir import (
    Attrs,
    Call,
    Constant,
    Expr,
    Function,
    Module,
    Op,
    TensorType,
    Type,
    UnsupportedError,
    Var,
    VarBinding,
    dtypes,
)
from termir.passes import Site, require_option
from termir.rewrite import Observer

from .stored import in_normal_form

v, e = wildcards("v e")

LEVELS = 127
MAX_TERMS = (2**31 - 1) // (LEVELS + 1) ** 2
"""A longer sum of products could overflow int32."""


class Report(NamedTuple):
    """How far the results are from the original's, over the calibration inputs."""

    operators: int
    """How many calls were quantized."""
    max_error: float
    relative_error: float
    """The root of the summed squared errors, over that of the summed squared results."""


def _is_product(e: Any) -> bool:
    if type(e) is not Call or e.op.channels is None:
        return False
    return all(getattr(part.ty, "dtype", None) in ("float32", "float16") for part in (e, *e.args))


def _channels(call: Any, per_channel: bool) -> tuple[int, int] | None:
    axes = call.op.channels(call) if per_channel else None
    return axes if axes and type(call.args[1].ty.shape[axes[0]]) is int else None


class _Calibration:
    """The largest magnitudes that the operands of each product take, by its variable."""

    def __init__(self, per_channel: bool) -> None:
        self.per_channel = per_channel
        self.sites: dict[Var, int] = {}
        self.ranges: dict[int, list[Any]] = {}
        self.depths: dict[int, Callable[[Any], int]] = {}
        self.terms: dict[int, int] = {}
        """At least the number of products in any one sum."""
        self.observe = Op("observe", _observed)
        self.observe.meaning(self.note)

    def note(self, result: Any, x: Any, w: Any, *, site: int, axis: int | None) -> Any:
        over = None if axis is None else tuple(i for i in range(w.ndim) if i != axis)
        found = [np.abs(x).max(initial=0), np.abs(w).max(over, initial=0)]
        self.ranges[site] = list(map(np.maximum, found, self.ranges.get(site, found)))
        self.terms[site] = max(self.terms.get(site, 0), self.depths[site](w.shape))
        return result

    def observing(self) -> RuleSet:
        @rule(VarBinding(v, e), when=_is_product)
        def observe_product(v: Var, e: Call) -> Any:
            axes = _channels(e, self.per_channel)
            site = self.sites.setdefault(v, len(self.sites))
            self.depths[site] = partial(e.op.depth, e)
            return self.observe(e, *e.args, site=site, axis=axes and axes[0])

        return bottom_up(observe_product, keep_orphans=True)

    def quantizing(self, done: set[Var]) -> RuleSet:
        @rule(VarBinding(v, e), when=_is_product, exact=False)
        def quantize_product(v: Var, e: Any, ctx: Site) -> Any:
            """One that no calibration input reaches stays as it is."""
            ranges = self.ranges.get(self.sites.get(v, -1))
            if ranges is None:
                return None
            if not all(np.isfinite(each).all() for each in ranges):
                raise UnsupportedError(f"{e.op.name} at {v.name} was given an infinity or a NaN")
            axes = _channels(e, self.per_channel) or (-1, -1)
            scales = [np.float32(np.where(r > 0, r, LEVELS)) / np.float32(LEVELS) for r in ranges]
            if self.terms[self.sites[v]] > MAX_TERMS or not np.all(scales[0] * scales[1]):
                return None
            done.add(v)
            args = map(_in_int8, e.args, scales, (-1, axes[0]))
            whole = e.op(*args, **{**e.attrs, "out_dtype": "int32"})
            scale = _scale(scales[0] * scales[1])
            return ctx.flatten(ops.dequantize(whole, *scale, axis=axes[1], out_dtype=e.ty.dtype))

        return bottom_up(quantize_product)


def _observed(result: TensorType, x: Type, w: Type, *, site: int, axis: int | None) -> Type:
    return result


def _scale(scale: Any) -> tuple[Constant, Constant]:
    """A scale and its zero point."""
    return const(scale, "float32"), const(np.zeros(np.shape(scale), np.int8))


def _in_int8(x: Expr, scale: Any, axis: int) -> Any:
    wide = x if x.ty.dtype == "float32" else ops.astype(x, dtype="float32")  # type: ignore[attr-defined]
    call = ops.quantize(wide, *_scale(scale), axis=axis if np.ndim(scale) else -1)
    return const(evaluate(call)) if type(x) is Constant else call


def _floats(result: Any) -> Iterator[Any]:
    stack = [result]
    while stack:
        value = stack.pop()
        if isinstance(value, np.ndarray):
            if dtypes.is_float(dtypes.from_numpy(value.dtype)):
                yield value.astype(np.float64)
        elif isinstance(value, tuple):
            stack += value


def _report(count: int, expected: Any, found: Any) -> Report:
    """A result whose shape changed, or that is no longer finite, is infinitely far off."""
    largest = errors = total = 0.0
    for old, new in zip(_floats(expected), _floats(found)):
        kept = np.isfinite(old)
        error = np.abs(new[kept] - old[kept]) if new.shape == old.shape else np.array([np.inf])
        error[np.isnan(error)] = np.inf
        largest = max(largest, float(error.max(initial=0)))
        errors += float(np.square(error).sum())
        total += float(np.square(old[kept]).sum())
    return Report(count, largest, (errors / total) ** 0.5 if total else largest)


def _samples(calibration: Any, function: Any) -> list[Sequence[Any]]:
    """The arguments of each run."""
    if isinstance(calibration, (str, PathLike)):
        try:
            with np.load(calibration) as arrays:
                calibration = [dict(arrays)]
        except (OSError, ValueError, TypeError, EOFError, BadZipFile) as error:
            raise TermirError(f"{calibration}: expected an .npz file of inputs ({error})") from None
    names = [param.name for param in function.params]
    samples: list[Sequence[Any]] = []
    for sample in calibration:
        if isinstance(sample, Mapping):
            for missing in (name for name in names if name not in sample):
                raise TermirError(f"a calibration input has no value for {missing!r}")
            sample = [sample[name] for name in names]
        samples.append(sample if isinstance(sample, (list, tuple)) else [sample])
    return samples


def quantize(
    calibration: Iterable[Any] | str | PathLike[str],
    entry: str = "main",
    per_channel: bool = True,
    max_relative_error: float | None = None,
    report: Callable[[Report], Any] | None = None,
) -> Strategy:
    """Run products and convolutions in int8, scaled for `calibration`, and report the error."""
    require_option("entry", entry, str, "the name of a function")
    require_option("max_relative_error", max_relative_error, Real | None, "a number")
    require_option("report", report, (Callable, NoneType), "a function")
    if not isinstance(calibration, (str, PathLike)):
        calibration = list(calibration) if isinstance(calibration, Iterable) else []
        if not calibration:
            raise TermirError("quantize needs calibration inputs: a list, or an .npz file")

    def calibrated(module: Module, observer: Observer | None) -> Module:
        if not isinstance(module, Module) or type(module[entry]) is not Function:
            raise UnsupportedError(f"quantize needs a module with a function {entry} to run")
        samples, seen = _samples(calibration, module[entry]), _Calibration(per_channel)

        def results(program: Module) -> tuple[Any, ...]:
            return tuple(run(program, *sample, entry=entry) for sample in samples)

        done: set[Var] = set()
        expected = results(seen.observing()(module))
        result = seen.quantizing(done)(module, observer)
        found = _report(len(done), expected, results(result) if done else expected)
        if report is not None:
            report(found)
        if max_relative_error is not None and found.relative_error > max_relative_error:
            limit = f"more than {max_relative_error}"
            raise TermirError(f"int8 makes a relative error of {found.relative_error:.3g}, {limit}")
        notes = {f"quantize.{name}": value for name, value in found._asdict().items()}
        return result.updated(attrs=Attrs.of(result.attrs, **notes)) if done else module

    listed = _Calibration(per_channel).quantizing(set())
    return in_normal_form(Strategy(calibrated, listed)).changing_meaning()

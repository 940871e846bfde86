"""`quantize`: products and convolutions in int8, with scales from runs on calibration inputs.

    x @ w   ==>   dequantize(matmul(quantize(x, s), quantize(w, t), out_dtype="int32"), s * t)

The analysis runs a copy of the program in which each product reports its operands, and the
translation replaces the products that were reached. The scales are symmetric, so zero is exact and
padding needs no correction.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from numbers import Real
from os import PathLike
from types import NoneType
from typing import NamedTuple, TypeAlias
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from termir import RuleSet, Strategy, TermirError, const, ops, run
from termir.analysis import bindings
from termir.eval import Value, evaluate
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
    dtypes,
)
from termir.passes import map_functions, module_pass, require_option

from .stored import Representation, in_normal_form, open_gemm, represented

Floats: TypeAlias = NDArray[np.floating]
Calibration: TypeAlias = Iterable[object] | str | PathLike[str]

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


class Product(NamedTuple):
    """A binding that may be quantized."""

    var: Var
    call: Call
    axes: tuple[int, int] | None
    """Those of the weight and of the result that hold the channels, if each is to have a scale."""


class Ranges(NamedTuple):
    """What calibration saw of a product."""

    data: Floats
    weight: Floats
    """The largest magnitudes of its operands."""
    terms: int
    """At least the number of products in any one sum."""


def _products(module: Module, per_channel: bool) -> Iterator[Product]:
    for binding in bindings(module):
        if not isinstance(call := binding.value, Call) or call.op.channels is None:
            continue
        if all(part.ty.dtype in ("float32", "float16") for part in (call, *call.args)):
            axes, shape = call.op.channels(call) if per_channel else None, call.args[1].ty.shape
            is_static = axes and shape and isinstance(shape[axes[0]], int)
            yield Product(binding.var, call, axes if is_static else None)


def _replacing(module: Module, values: Mapping[Product, Expr]) -> Module:
    """The module with other values for these products, in normal form."""
    table = {(var, call): (value, None) for (var, call, _), value in values.items()}
    new = Representation(lambda var, call, _: table.get((var, call)))
    return map_functions(module, lambda _, function: represented(function, new))


def _first(result: TensorType, x: Type, w: Type, *, site: int) -> Type:
    return result


def _calibrate(
    module: Module, products: Sequence[Product], results: Callable[[Module], Value]
) -> tuple[Value, dict[Product, Ranges]]:
    """The results of the program, and the ranges of the products that were run for them."""
    seen: dict[Product, Ranges] = {}
    observe = Op("observe", _first)

    @observe.meaning
    def _(result: Floats, x: Floats, w: Floats, *, site: int) -> Floats:
        _, call, axes = product = products[site]
        over = tuple(axis for axis in range(w.ndim) if not axes or axis != axes[0])
        terms = call.op.depth(call, w.shape) if call.op.depth else w.size
        data, weight = np.abs(x).max(initial=0), np.abs(w).max(over, initial=0)
        old = seen.get(product, Ranges(data, weight, terms))
        seen[product] = Ranges(
            np.maximum(old.data, data), np.maximum(old.weight, weight), max(old.terms, terms)
        )
        return result

    watched = {p: observe(p.call, *p.call.args, site=n) for n, p in enumerate(products)}
    return results(_replacing(module, watched)), seen


def _scale(scale: Floats) -> tuple[Constant, Constant]:
    """A scale and its zero point."""
    return const(scale, "float32"), const(np.zeros(np.shape(scale), np.int8))


def _in_int8(x: Expr, scale: Floats, axis: int) -> Expr:
    wide = x if x.ty.dtype == "float32" else ops.astype(x, dtype="float32")
    call = ops.quantize(wide, *_scale(scale), axis=axis if np.ndim(scale) else -1)
    return const(evaluate(call)) if isinstance(x, Constant) else call


@np.errstate(all="ignore")
def _quantized(product: Product, ranges: Ranges) -> Expr | None:
    """None if the sum could overflow, or a scale is no normal float32."""
    (var, call, axes), largest = product, ranges[:2]
    if not all(np.isfinite(each).all() for each in largest):
        raise UnsupportedError(f"{call.op.name} at {var.name} was given an infinity or a NaN")
    s, t = (np.where(each > 0, each, LEVELS).astype(np.float32) / LEVELS for each in largest)
    limits = np.finfo(np.float32)
    in_range = all(np.all((limits.tiny <= each) & (each <= limits.max)) for each in (s, t, s * t))
    if ranges.terms > MAX_TERMS or not in_range:
        return None
    weight_axis, axis = axes or (-1, -1)
    args = map(_in_int8, call.args, (s, t), (-1, weight_axis))
    whole: Expr = call.op(*args, **{**call.attrs, "out_dtype": "int32"})
    return ops.dequantize(whole, *_scale(s * t), axis=axis, out_dtype=call.ty.dtype or "float32")


def _floats(result: Value) -> Iterator[Floats]:
    stack = [result]
    while stack:
        value = stack.pop()
        if isinstance(value, np.ndarray):
            if dtypes.is_float(dtypes.from_numpy(value.dtype)):
                yield value.astype(np.float64)
        elif isinstance(value, tuple):
            stack += value


def _report(count: int, expected: Value, found: Value) -> Report:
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


def _samples(calibration: Calibration, function: Function) -> list[Sequence[object]]:
    """The arguments of each run."""
    if isinstance(calibration, (str, PathLike)):
        try:
            with np.load(calibration) as arrays:
                calibration = [dict(arrays)]
        except (OSError, ValueError, TypeError, EOFError, BadZipFile) as error:
            raise TermirError(f"{calibration}: expected an .npz file of inputs ({error})") from None
    names = [param.name for param in function.params]
    samples: list[Sequence[object]] = []
    for sample in calibration:
        if isinstance(sample, Mapping):
            for missing in (name for name in names if name not in sample):
                raise TermirError(f"a calibration input has no value for {missing!r}")
            sample = [sample[name] for name in names]
        samples.append(sample if isinstance(sample, (list, tuple)) else [sample])
    return samples


def quantize(
    calibration: Calibration,
    entry: str = "main",
    per_channel: bool = True,
    max_relative_error: float | None = None,
    report: Callable[[Report], object] | None = None,
) -> Strategy:
    """Run products and convolutions in int8, scaled for `calibration`, and report the error."""
    require_option("entry", entry, str, "the name of a function")
    require_option("max_relative_error", max_relative_error, Real | None, "a number")
    if not callable(report):
        require_option("report", report, NoneType, "a function")
    if not isinstance(calibration, (str, PathLike)):
        calibration = list(calibration) if isinstance(calibration, Iterable) else []
        if not calibration:
            raise TermirError("quantize needs calibration inputs: a list, or an .npz file")

    def quantize_products(module: Module) -> Module:
        if not isinstance(function := module[entry], Function):
            raise UnsupportedError(f"quantize needs a module with a function {entry} to run")
        samples = _samples(calibration, function)

        def results(program: Module) -> Value:
            return tuple(run(program, *sample, entry=entry) for sample in samples)

        expected, seen = _calibrate(module, list(_products(module, per_channel)), results)
        done = {p: value for p in seen if (value := _quantized(p, seen[p])) is not None}
        result = _replacing(module, done)
        found = _report(len(done), expected, results(result) if done else expected)
        if report is not None:
            report(found)
        if max_relative_error is not None and found.relative_error > max_relative_error:
            limit = f"more than {max_relative_error}"
            raise TermirError(f"int8 makes a relative error of {found.relative_error:.3g}, {limit}")
        notes = {f"quantize.{name}": value for name, value in found._asdict().items()}
        return result.updated(attrs=Attrs.of(result.attrs, **notes)) if done else module

    steps = RuleSet(open_gemm), module_pass(quantize_products)
    return in_normal_form(*steps).inexact().changing_meaning()

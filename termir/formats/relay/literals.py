"""Numbers and constants as text, both ways and bit for bit."""

from __future__ import annotations

import base64
import math
import re
from functools import lru_cache
from typing import SupportsFloat

import numpy as np

from termir.ir import Constant, TensorType, const, dtypes
from termir.term import ParseError

_NUMBER = re.compile(
    r"(?:([0-9]{1,400})|([0-9]+(?:\.[0-9]*)?(?:[eE][+-]?[0-9]+)?|inf|nan))"
    r"(?:([iu])(8|16|32|64)?|(f)(16|32|64)?)?"
)
_KINDS = {"i": "int", "u": "uint", "f": "float"}
_SUFFIXES = {
    f"{kind}{bits}": f"{letter}{bits}"
    for letter, kind in _KINDS.items()
    for bits in (8, 16, 32, 64)
} | {"int32": "", "float32": "f"}
_MAX_LISTED = 64
"""A constant of more elements is written in base 64."""

NAMED_NUMBERS = frozenset(f"{n}f{bits}" for n in ("inf", "nan") for bits in ("", 16, 32, 64))


def is_number(token: str) -> bool:
    return "0" <= token[:1] <= "9" or token in NAMED_NUMBERS


def read_number(token: str, negative: bool) -> tuple[int | float, str]:
    """The value and dtype of a number such as `1`, `1i64` or `1e-3f16`."""
    found = _NUMBER.fullmatch(token)
    if not found or (found[2] and found[3]):
        raise ParseError(f"`{token[:40]}` is not a number: expected one like 1, 1i64, 1.5f or 1f16")
    if found[2] or found[5]:
        real = float(found[1] or found[2])
        if math.isinf(real) and found[2] != "inf":
            raise ParseError(f"{token[:40]} is out of range for every dtype")
        return -real if negative else real, f"float{found[6] or 32}"
    whole = -int(found[1]) if negative else int(found[1])
    if found[3]:
        return whole, f"{_KINDS[found[3]]}{found[4] or 32}"
    return whole, "int32" if -(2**31) <= whole < 2**31 else "int64"


@lru_cache(maxsize=1024)
def read_scalar(token: str, negative: bool) -> Constant:
    value, dtype = read_number(token, negative)
    limits = np.finfo(dtype) if dtypes.is_float(dtype) else np.iinfo(dtype)
    finite = isinstance(value, int) or math.isfinite(value)
    if finite and not int(limits.min) <= value <= int(limits.max):
        raise ParseError(f"{'-' * negative}{token[:40]} is out of range for {dtype}")
    return const(value, dtype)


def read_constant(ty: TensorType, content: object) -> Constant:
    """A tensor from a number, from nested lists of them, or from its bytes in base 64."""
    if ty.static_shape is None or ty.dtype is None:
        raise ParseError("a constant needs a static shape and a dtype")
    try:
        if isinstance(content, str):
            return Constant(base64.b64decode(content, validate=True), ty)
        given = np.array(content, object).reshape(ty.static_shape)
        allowed = (int,) if dtypes.is_integer(ty.dtype) or ty.dtype == "bool" else (int, float)
        if not all(isinstance(element, allowed) for element in given.flat):
            raise ValueError(f"they are not all of dtype {ty.dtype}")
        with np.errstate(over="raise", invalid="ignore"):
            return Constant(np.array(given.tolist(), dtypes.to_numpy(ty.dtype)).tobytes(), ty)
    except (ValueError, TypeError, ArithmeticError) as error:
        raise ParseError(f"these are not the elements of the constant: {error}") from None


def real_text(value: SupportsFloat) -> str:
    """The shortest digits that tell a Python or NumPy float from others of its type."""
    if math.isnan(value):
        return "-nan" if math.copysign(1, value) < 0 else "nan"
    return str(value).removesuffix(".0")


def scalar_text(constant: Constant) -> str | None:
    """The constant as one literal, if one has exactly its bits."""
    dtype = constant.ty.dtype or ""
    if constant.ty is not TensorType((), dtype):
        return None
    value = constant.data[()]
    if dtype == "bool":
        return str(value) if constant is const(bool(value)) else None
    if dtype not in _SUFFIXES:
        return None
    if dtypes.is_integer(dtype):
        return f"{value}{_SUFFIXES[dtype]}"
    # The short form of the largest float is beyond it, and so out of range.
    text = real_text(float(value) if abs(value) == np.finfo(dtype).max else value)
    text += _SUFFIXES[dtype]
    return text if read_scalar(text.lstrip("-"), text[0] == "-") is constant else None


def elements_text(constant: Constant, weights: bool = True) -> str:
    """What `read_constant` takes: the elements if they are few and exact, else the bytes.

    Without `weights`, dots stand for many elements, and the text is only for people.
    """
    data = constant.data
    if 0 < data.size <= _MAX_LISTED and data.dtype.kind != "c":
        real = dtypes.is_float(constant.ty.dtype)
        texts = [real_text(x) if real else str(x) for x in data.flat]
        values = [float(text) for text in texts] if real else data.ravel().tolist()
        if not weights or read_constant(constant.ty, values) is constant:
            texts = [text + "f" if text[-1] in "fn" or text == "-0" else text for text in texts]
            return str(np.array(texts).reshape(data.shape).tolist()).replace("'", "")
    return f'"{base64.b64encode(constant.raw).decode()}"' if weights else "..."

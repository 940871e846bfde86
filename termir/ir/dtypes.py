"""Element types, which are strings as in TVM: "float32", "int8", "bool", "bfloat16"."""

from __future__ import annotations

import re
from functools import lru_cache

import numpy as np

from .errors import TypeCheckError

_DTYPE = re.compile(r"(bool|handle|string|(u?int|b?float|complex)\d+(_\w+?)?)(x\d+)?")

ORDINARY = (
    "bool",
    *[f"{kind}{bits}" for kind in ("int", "uint") for bits in (4, 8, 16, 32, 64)],
    *("float16", "bfloat16", "float32", "float64"),
    *[f"float8_{form}" for form in ("e3m4", "e4m3", "e4m3fn", "e4m3fnuz", "e4m3b11fnuz")],
    *("float8_e5m2", "float8_e5m2fnuz"),
)
UNUSUAL = (
    *("complex64", "complex128", "complex256", "float128", "float8_e8m0fnu"),
    *("float6_e2m3fn", "float6_e3m2fn", "float4_e2m1fn", "int2", "uint2"),
)
"""A rule matches arithmetic on these only if it asks for them. In them, `x * 1` or `--x` may not
be `x`."""


def is_dtype(name: str) -> bool:
    return _DTYPE.fullmatch(name) is not None


def is_float(dtype: str | None) -> bool:
    return dtype is not None and dtype.startswith(("float", "bfloat"))


def is_integer(dtype: str | None) -> bool:
    """Whether it is a signed or unsigned integer; `bool` is neither."""
    return dtype is not None and dtype.startswith(("int", "uint"))


@lru_cache(maxsize=256)
def to_numpy(dtype: str) -> np.dtype[np.generic]:
    """The NumPy dtype that holds these elements."""
    if is_dtype(dtype):
        if dtype in np.sctypeDict:
            return np.dtype(dtype)
        import ml_dtypes

        if hasattr(ml_dtypes, dtype):
            scalar_type: type[np.generic] = getattr(ml_dtypes, dtype)
            return np.dtype(scalar_type)
    raise TypeCheckError(f"there are no values of dtype {dtype!r}")


@lru_cache(maxsize=256)
def from_numpy(dtype: np.dtype[np.generic]) -> str:
    if not is_dtype(dtype.name):
        raise TypeCheckError(f"expected an array of numbers or booleans, found dtype {dtype}")
    return dtype.name


_DLPACK_CODES = {
    **{"int": 0, "uint": 1, "float": 2, "bfloat": 4, "complex": 5, "bool": 6},
    **{"float8_e3m4": 7, "float8_e4m3": 8, "float8_e4m3b11fnuz": 9, "float8_e4m3fn": 10},
    **{"float8_e4m3fnuz": 11, "float8_e5m2": 12, "float8_e5m2fnuz": 13, "float8_e8m0fnu": 14},
}


def dlpack(dtype: str) -> tuple[int, int]:
    """The type code and the width in bits that DLPack gives these elements."""
    bits = to_numpy(dtype).itemsize * 8
    code = _DLPACK_CODES.get(dtype, _DLPACK_CODES.get(dtype.removesuffix(str(bits))))
    if code is None:
        raise TypeCheckError(f"elements of dtype {dtype!r} do not fill whole bytes")
    return code, bits

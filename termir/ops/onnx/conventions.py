"""What the parts that handle carried nodes agree on. It needs no `onnx` package."""

from __future__ import annotations

from importlib.util import find_spec

from termir.ir import UnsupportedError

RESERVED = frozenset(
    {"op_type", "domain", "opset", "outputs", "absent", "skipped", "graphs", "encoded"}
    | {"functions", "overload", "attrs", "ty_args", "machine"}
)

MICROSOFT = "com.microsoft"
"""The domain of onnxruntime's own operators."""

FIRST_OPSET = 7
"""Earlier ones broadcast by other rules, so their nodes are only ever carried."""

RANDOM = frozenset(
    {"Bernoulli", "Dropout", "Multinomial"}
    | {f"Random{kind}{like}" for kind in ("Normal", "Uniform") for like in ("", "Like")}
)


def require_onnx(package: str = "onnx") -> None:
    if find_spec(package) is None:
        raise UnsupportedError(f"ONNX needs the {package} package: install termir's extra `onnx`")

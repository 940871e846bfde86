"""Any ONNX node, carried as it is, typed by the `onnx` package and run by onnxruntime.

    ops.onnx.node(a, b, op_type="Gemm", opset=13, transB=1)

Besides the node's own attributes, a call has these, of which the last six are often left out:

    op_type, domain   the operator
    opset             a version of its domain that has this definition of it
    outputs           how many outputs the node lists; more than one makes the result a tuple
    absent, skipped   the positions of the optional inputs and outputs that it leaves out
    graphs            the attributes that are subgraphs: the last operands, which are functions
    encoded           attributes that are not numbers or text, as `AttributeProto`s in base 64
    functions         the local functions that the node needs, as `FunctionProto`s in base 64
    overload          which of the local functions of its name it calls

`ty_args` may give a type for each output, which holds where `onnx` infers none.
"""

from __future__ import annotations

from importlib.util import find_spec
from typing import TYPE_CHECKING

from termir.ir import ANY, Attrs, Call, Effect, Op, TupleType, Type, UnsupportedError

from .operands import Known, reading_constants

if TYPE_CHECKING:
    from .runtime import Closure, Machine, Value

RESERVED = frozenset(
    {"op_type", "domain", "opset", "outputs", "absent", "skipped", "graphs", "encoded"}
    | {"functions", "overload", "attrs", "ty_args", "machine"}
)

FIRST_OPSET = 7
"""Earlier ones broadcast by other rules, so their nodes are only ever carried."""

RANDOM = frozenset(
    {"Bernoulli", "Dropout", "Multinomial"}
    | {f"Random{kind}{like}" for kind in ("Normal", "Uniform") for like in ("", "Like")}
)


def require_onnx(package: str = "onnx") -> None:
    if find_spec(package) is None:
        raise UnsupportedError(f"ONNX needs the {package} package: install termir's extra `onnx`")


def _carrier(name: str, effect: Effect, doc: str) -> Op:
    def infer(
        *inputs: Known,
        op_type: str,
        opset: int,
        domain: str = "",
        ty_args: tuple[Type, ...] = (),
        **others: object,
    ) -> Type:
        require_onnx()
        from . import inference

        attrs = Attrs.of(others, op_type=op_type, opset=opset, domain=domain)
        types, _ = inference.infer(attrs, inputs)
        if ty_args:
            pairs = zip(types, ty_args, strict=True)
            types = tuple([declared if found is ANY else found for found, declared in pairs])
        return types[0] if len(types) == 1 else TupleType(types)

    def compute(*inputs: Value | Closure, machine: Machine, **attrs: object) -> object:
        require_onnx("onnxruntime")
        from . import runtime

        return runtime.evaluate(Attrs.of(attrs), inputs, machine)

    infer.__doc__ = doc
    op = reading_constants(name, effect=effect)(infer)
    op.meaning(compute)
    op.def_foldable(_foldable)
    return op


def _foldable(call: Call) -> bool:
    require_onnx("onnxruntime")
    from . import runtime

    return runtime.can_fold(call)


node = _carrier("onnx.node", Effect.PURE, "An ONNX node that always gives the same result.")
fresh_node = _carrier(
    "onnx.fresh_node", Effect.FRESH, "An ONNX node that is random, or unknown: it is never merged."
)

"""Any ONNX node, carried as it is, and typed and evaluated by the `onnx` package.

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

from importlib import import_module
from types import ModuleType
from typing import Any

from termir.ir import ANY, Attrs, Call, Effect, Expr, Op, TupleType, Type, UnsupportedError

from .operands import Known, reading_constants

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

_FOLDED = frozenset(
    """Abs Add And ArgMax ArgMin Cast CastLike Ceil Clip Compress Concat ConstantOfShape CumSum Div
    Einsum Equal Expand EyeLike Flatten Floor Gather GatherElements GatherND Gemm Greater
    GreaterOrEqual Less LessOrEqual Max Mean Min Mod Mul Neg NonZero Not Or Pow Range Reciprocal
    ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Reshape
    ScatterElements ScatterND Shape Size Split Sqrt Squeeze Sub Sum Tile Transpose Trilu
    Unsqueeze Where Xor""".split()  # noqa: SIM905
)
"""Only these are evaluated at compile time. Runtimes differ from the reference evaluator on some
of the others, and folding `DequantizeLinear` would undo a model's quantisation."""


def needing_onnx(module: str) -> ModuleType:
    """Import one of our modules that import the `onnx` package."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if error.name != "onnx":
            raise
        raise UnsupportedError(
            "ONNX needs the onnx package: install termir's extra `onnx`"
        ) from None


def _carrier(name: str, effect: Effect, doc: str) -> Op:
    def infer(
        *inputs: Known,
        op_type: str,
        opset: int,
        domain: str = "",
        ty_args: tuple[Type, ...] = (),
        **others: Any,
    ) -> Type:
        attrs = Attrs.of(others, op_type=op_type, opset=opset, domain=domain)
        types, _ = needing_onnx(f"{__package__}.reference").infer(attrs, inputs)
        if ty_args:
            pairs = zip(types, ty_args, strict=True)
            types = tuple([declared if found is ANY else found for found, declared in pairs])
        return types[0] if len(types) == 1 else TupleType(types)

    def compute(*inputs: Any, machine: Any, **attrs: Any) -> Any:
        return needing_onnx(f"{__package__}.reference").evaluate(Attrs.of(attrs), inputs, machine)

    infer.__doc__ = doc
    op = reading_constants(name, effect=effect)(infer)
    op.meaning(compute)
    op.facets["foldable"] = _foldable
    return op


def recognized(call: Call) -> Expr | None:
    """Our own operators for a carried node, if some now mean exactly the same."""
    return needing_onnx(f"{__package__}.recognize").recognize(call)  # type: ignore[no-any-return]


def _foldable(call: Call) -> bool:
    attrs = call.attrs
    standard = not attrs["domain"] and attrs["opset"] >= FIRST_OPSET and "functions" not in attrs
    return standard and attrs["op_type"] in _FOLDED and call.ty is not ANY


node = _carrier("onnx.node", Effect.PURE, "An ONNX node that always gives the same result.")
fresh_node = _carrier(
    "onnx.fresh_node", Effect.FRESH, "An ONNX node that is random, or unknown: it is never merged."
)

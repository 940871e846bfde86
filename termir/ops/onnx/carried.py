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

`ty_args` may give a type for each output, which holds where it says more than is inferred.
To a pattern, an attribute that a node leaves out has the default of its schema.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from termir.ir import Attrs, Call, Effect, Op, TupleType, Type, is_subtype

from .conventions import require_onnx
from .costs import node_flops
from .operands import Known, reading_constants

if TYPE_CHECKING:
    from .runtime import Closure, Machine, Value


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
            types = tuple([given if is_subtype(given, found) else found for found, given in pairs])
        return types[0] if len(types) == 1 else TupleType(types)

    infer.__doc__ = doc
    op = reading_constants(name, effect=effect)(infer)
    op.canonical(_as_patterns_see_it)
    op.meaning(run_node)
    op.def_flops(node_flops)
    op.def_foldable(_foldable)
    return op


def _as_patterns_see_it(*inputs: Known, ty_args: object, **attrs: object) -> Mapping[str, object]:
    from .protos import effective_attributes

    return effective_attributes(Attrs.of(attrs))


def run_node(*inputs: Value | Closure, machine: Machine | None = None, **attrs: object) -> object:
    """What onnxruntime makes of one node. A random one, or one with subgraphs, needs `machine`."""
    require_onnx("onnxruntime")
    from . import runtime

    return runtime.evaluate(Attrs.of({"domain": ""}, **attrs), inputs, machine)


def _foldable(call: Call) -> bool:
    require_onnx("onnxruntime")
    from . import runtime

    return runtime.can_fold(call)


node = _carrier("onnx.node", Effect.PURE, "An ONNX node that always gives the same result.")
fresh_node = _carrier(
    "onnx.fresh_node", Effect.FRESH, "An ONNX node that is random, or unknown: it is never merged."
)

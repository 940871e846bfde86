"""The text of a call of an operator, as TVM's Python functions take it."""

from __future__ import annotations

import keyword
import re

from termir import ops
from termir.formats.relay.deferred import DeferredOp
from termir.ir import Attrs, Call, ExternFunc, Op, Tuple, TupleType, UnsupportedError
from termir.ops.calls import CallingOp
from termir.term import free_vars

from .older import CALL_TIR_WITH_VARS
from .operators import TIR_CALLS
from .spelling import Speller, tupled


class CallWriter:
    """Writes calls, given the text of their operands."""

    def __init__(self, speller: Speller) -> None:
        self.speller = speller
        self.writes_in_place = False
        """Whether a call that was written overwrites an operand."""
        self._known: dict[tuple[Op, Attrs], list[str]] = {}

    def text(self, call: Call, args: list[str]) -> str:
        op = call.op
        if op is ops.copy:  # Relax has none, and its values are immutable
            return args[0]
        if op is CALL_TIR_WITH_VARS:
            types = call.ty.fields if type(call.ty) is TupleType else call.ty_args
            results = ", ".join(map(self.speller.type, types))
            return f"R.call_tir({args[0]}, {args[1]}, out_sinfo=[{results}], tir_vars={args[2]})"
        attrs = self._known.get((op, call.attrs))
        if attrs is None:
            attrs = self._attributes(call)
            if not free_vars(call.attrs):
                self._known[op, call.attrs] = attrs
        if type(op) is CallingOp:
            return self._calling(call, args, attrs)
        if op is ops.assert_op and len(args) > 1:
            args = [args[0], f"[{', '.join(args[1:])}]"]
        return f"R.{op.name}({', '.join(args + attrs)})"

    def _attributes(self, call: Call) -> list[str]:
        op, values, data = call.op, call.attrs, self.speller.data
        if op.infer.__module__.startswith(_NOT_IN_RELAX) or isinstance(op, DeferredOp):
            what = "references" if op.name.startswith("ref") else f"operator {op.name}"
            raise UnsupportedError(f"TVMScript has no {what}")
        for word in (*op.name.split("."), *values):
            if not word.isidentifier() or keyword.iskeyword(word):
                raise UnsupportedError(f"TVMScript cannot spell {word!r}, in a call of {op.name!r}")
        if op is ops.hint_on_device:
            device = f"R.device({data(values['device_type'])}, {data(values['index'])})"
            return [device, data(values["memory_scope"])]
        names = dict.fromkeys((*op.attributes, *values))
        special = {"index_map": self.speller.index_map} if op is ops.layout_transform else {}
        return [f"{name}={special.get(name, data)(values[name])}" for name in names]

    def _calling(self, call: Call, args: list[str], attrs: list[str]) -> str:
        op, name, func = call.op, call.op.name, call.args[0]
        self.writes_in_place |= "inplace_indices" in call.attrs
        if type(func) is ExternFunc:
            args = [self.speller.data(func.symbol), *args[1:]]
        elif op is ops.call_packed:
            raise UnsupportedError("R.call_packed takes a symbol, and no other function")
        if op.variadic is None and type(listed := call.args[1].ty) is TupleType:
            if type(call.args[1]) is not Tuple and args[1].isidentifier():  # TVM needs a literal
                fields = [f"{args[1]}[{index}]" for index in range(len(listed.fields))]
                args = [args[0], tupled(fields)]
            if op is ops.call_py_func:
                args = [args[0], f"*{args[1]}"] if listed.fields else args[:1]
        key, types = "ty_args", call.ty_args
        if op.name in _DESTINATION_PASSING:
            key, types = "out_ty", getattr(call.ty, "fields", ())
            types = types if len(types) > 1 else call.ty_args
            if op is ops.call_tir and any(getattr(ty, "sharding", None) for ty in types):
                name = "dist.call_tir"
        spelled = [self.speller.type(ty) for ty in types]
        if op.name in _CALLED_TYPES:
            spelled = [f"{text}()" if re.fullmatch(r"R\.\w+", text) else text for text in spelled]
        declared = ", ".join(spelled)
        if op.takes_types:
            attrs = [*attrs, f"{key}={declared if len(types) == 1 else f'[{declared}]'}"]
        return f"R.{name}({', '.join(args + attrs)})"


_NOT_IN_RELAX = tuple(
    f"termir.ops.{name}" for name in ("reference", "relay", "onnx", "fused", "aten")
)
_DESTINATION_PASSING = {*TIR_CALLS, "call_dps_packed", "call_py_func"}
_CALLED_TYPES = {
    "call_builtin_with_ctx",
    "call_inplace_packed",
    "invoke_closure",
    "invoke_pure_closure",
}
"""TVM's wrappers of these take `R.Any()`, but not `R.Any`."""

"""The text of a call of an operator, as TVM's Python functions take it."""

from __future__ import annotations

import keyword
from typing import Any

from termir import ops
from termir.ir import Attrs, Call, ExternFunc, Op, Tuple, UnsupportedError
from termir.ops.calls import CallingOp
from termir.term import free_vars

from .operators import TIR_CALLS
from .spelling import Speller


class CallWriter:
    """Writes calls, given the text of their operands."""

    def __init__(self, speller: Speller) -> None:
        self.speller = speller
        self._known: dict[tuple[Op, Attrs], list[str]] = {}

    def text(self, call: Call, args: list[Any]) -> str:
        op = call.op
        if op is ops.copy:  # Relax has none, and its values are immutable
            return str(args[0])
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
        if op.infer.__module__.startswith(_NOT_IN_RELAX):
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
        if type(func) is ExternFunc:
            args = [self.speller.data(func.symbol), *args[1:]]
        elif op is ops.call_packed:
            raise UnsupportedError("R.call_packed takes a symbol, and no other function")
        if op is ops.call_py_func and type(call.args[1]) is Tuple:
            args = [args[0], f"*{args[1]}"] if call.args[1].fields else args[:1]
        key, types = "ty_args", call.ty_args
        if op.name in _DESTINATION_PASSING:
            key, types = "out_ty", getattr(call.ty, "fields", ())
            types = types if len(types) > 1 else call.ty_args
            if op is ops.call_tir and any(getattr(ty, "sharding", None) for ty in types):
                name = "dist.call_tir"
        declared = ", ".join(map(self.speller.type, types))
        if op in (ops.invoke_closure, ops.invoke_pure_closure) and declared == "R.Any":
            declared = "R.Any()"  # TVM's wrappers of these two take no type that is not called
        if op.takes_types:
            attrs = [*attrs, f"{key}={declared if len(types) == 1 else f'[{declared}]'}"]
        return f"R.{name}({', '.join(args + attrs)})"


_NOT_IN_RELAX = ("termir.ops.reference", "termir.ops.relay", "termir.ops.onnx")
_DESTINATION_PASSING = {*TIR_CALLS, "call_dps_packed", "call_py_func"}

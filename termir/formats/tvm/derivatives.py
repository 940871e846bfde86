"""The derivatives that were registered with TVM's `register_te_gradient`."""

from __future__ import annotations

import tvm
from tvm import relax

from termir.analysis import reachable
from termir.ir import Call, Module, Tuple, TupleType, Var, function, globals_used
from termir.term import NameSupply

from .convert import from_tvm, to_tvm
from .errors import reported_as

_PREFIX = "tvm.relax.te_grad._register."


def te_derivative(call: Call, module: Module) -> Module | None:
    """The derivative of a `call_tir_with_grad`, if TVM has one under its `te_grad_name`.

    It is `main`, from the gradient and the arguments to theirs, with the kernels that it calls.
    """
    name, (kernel, listed) = call.attrs["te_grad_name"], call.args
    handler = tvm.get_global_func(_PREFIX + name, allow_missing=True)
    if handler is None or not isinstance(listed.ty, TupleType):
        return None
    args = [Var("x", ty) for ty in listed.ty.fields]
    forward = function(
        [Var("grad", call.ty), *args], call.replace(args=(kernel, Tuple(tuple(args))))
    )
    callees = {used: module[used] for used in reachable(module, *globals_used(forward))}
    entry = NameSupply(callees).fresh("forward")
    live = to_tvm(Module({**callees, entry: forward}))[entry]
    binding = live.body.blocks[-1].bindings[-1]
    builder = relax.BlockBuilder()
    with reported_as(f"the derivative {name} failed"), builder.function("main", live.params):
        builder.emit_func_output(handler(binding.var, binding.value, live.params[0], builder))
    return from_tvm(builder.get())

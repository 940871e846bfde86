"""The derivative of `call_tir_with_grad`, which the user gives under the call's `te_grad_name`.

%y = call_tir_with_grad(@mul, (%a, %b), te_grad_name="mul_grad")
    ==>   (%a_adjoint, %b_adjoint) = @mul_grad(%y_adjoint, %a, %b)
"""

from __future__ import annotations

import sys
from functools import partial

from termir import ops
from termir.ir import (
    Call,
    Expr,
    GlobalVar,
    Module,
    PrimFunc,
    TensorType,
    TupleType,
    UnsupportedError,
)
from termir.passes import Translation

from .definitions import Definitions
from .leaves import field


def tensor_arguments(call: Call) -> list[Expr]:
    """Those that get a gradient. The others are sizes."""
    return [arg for arg in _fields(call.args[1]) if isinstance(arg.ty, TensorType)]


def kernel_gradients(call: Call, grad: Expr, definitions: Definitions) -> Expr:
    """The gradients of the tensors that a call is given: a tuple, unless there is only one."""
    name, module = call.attrs["te_grad_name"], definitions.module
    args, wanted = _fields(call.args[1]), [arg.ty for arg in tensor_arguments(call)]
    if (registered := _from_tvm(call, module)) is not None:
        result = _adopted(registered, name, definitions)(grad, *args)
    elif name not in module:
        raise UnsupportedError(
            f"define its derivative as the function @{name}, or with TVM's register_te_gradient"
        )
    elif call.attrs["te_grad_kwargs"] and call.attrs["te_grad_kwargs"].entries:
        raise UnsupportedError(f"the function @{name} cannot be given te_grad_kwargs")
    elif isinstance(module[name], PrimFunc):
        result = ops.call_tir(module.global_var(name), [*_fields(grad), *args], out_ty=wanted)
    else:
        result = module.global_var(name)(grad, *args)
    if len(_fields(result)) != len(wanted):
        raise UnsupportedError(f"expected {len(wanted)} gradients from {name}, found {result.ty}")
    return result


def _fields(value: Expr) -> list[Expr]:
    if not isinstance(value.ty, TupleType):
        return [value]
    return [field(value, index) for index in range(len(value.ty.fields))]


def _from_tvm(call: Call, module: Module) -> Module | None:
    if "tvm" not in sys.modules:  # so nothing has been registered with it
        return None
    from termir.formats.tvm import te_derivative

    return te_derivative(call, module)


def _adopted(derivative: Module, hint: str, definitions: Definitions) -> GlobalVar:
    """The `main` of another module, which is added to this one with its kernels."""
    kernels = {
        derivative.global_var(name): definitions.function(
            kernel, name, kernel.ty, partial(derivative.__getitem__, name)
        )
        for name, kernel in derivative.definitions
        if isinstance(kernel, PrimFunc)
    }
    ((_, main),) = derivative.functions()
    private = Translation(kernels)(main.replace(attrs=main.attrs.without("global_symbol")))
    return definitions.function(private, f"call_{hint}", private.ty, lambda: private)

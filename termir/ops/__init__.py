"""Every operator, under its name in Relax: `ops.add`, `ops.nn.relu`.

Calling one builds a typed `Call`, or a pattern if it is given one. See docs/operators.md.
"""

# ruff: noqa: F401
from termir.ir import Op

from . import (
    aten,
    builtin,
    ccl,
    dist,
    fused,
    grad,
    gradients,
    image,
    inspect,
    memory,
    nn,
    onnx,
    relay,
    vision,
    vm,
)
from .binary import (
    add,
    atan2,
    bitwise_and,
    bitwise_or,
    bitwise_xor,
    clip,
    divide,
    equal,
    ewise_fma,
    floor_divide,
    floor_mod,
    greater,
    greater_equal,
    left_shift,
    less,
    less_equal,
    log_add_exp,
    logical_and,
    logical_or,
    logical_xor,
    maximum,
    minimum,
    mod,
    multiply,
    not_equal,
    power,
    right_shift,
    subtract,
    where,
)
from .broadcast import broadcast_to, collapse_sum_like, collapse_sum_to, sum
from .calls import (
    call_builtin_with_ctx,
    call_dps_packed,
    call_inplace_packed,
    call_packed,
    call_pure_packed,
    call_py_func,
    call_tir,
    call_tir_inplace,
    call_tir_with_grad,
    invoke_closure,
    invoke_pure_closure,
    make_closure,
)
from .combine import concat, meshgrid, split, stack
from .create import (
    arange,
    eye,
    eye_like,
    full,
    full_like,
    hamming_window,
    masked_fill,
    one_hot,
    ones,
    ones_like,
    tril,
    triu,
    zeros,
    zeros_like,
)
from .index import (
    dynamic_strided_slice,
    gather_elements,
    gather_nd,
    index_tensor,
    strided_slice,
    take,
)
from .layout import layout_transform
from .linear_algebra import einsum, linear, matmul, outer
from .manipulate import (
    expand_dims,
    flatten,
    flip,
    permute_dims,
    repeat,
    reshape,
    reverse_sequence,
    size,
    squeeze,
    tile,
)
from .opaque import OpaqueOp, opaque_op
from .quantization import dequantize, quantize
from .reference import ref, ref_read, ref_write
from .runtime import (
    assert_op,
    hint_on_device,
    null_value,
    print,
    shape_of,
    shape_to_tensor,
    tensor_to_shape,
    to_vdevice,
)
from .scatter import index_put, scatter_elements, scatter_nd, slice_scatter
from .sorting import argsort, bucketize, multinomial_from_uniform, nonzero, sort, topk, unique
from .statistical import (
    argmax,
    argmin,
    cumprod,
    cumsum,
    max,
    mean,
    median,
    min,
    prod,
    std,
    variance,
)
from .unary import (
    abs,
    acos,
    acosh,
    asin,
    asinh,
    astype,
    atan,
    atanh,
    bitwise_not,
    ceil,
    copy,
    cos,
    cosh,
    erf,
    exp,
    floor,
    isfinite,
    isinf,
    isnan,
    log,
    logical_not,
    negative,
    round,
    rsqrt,
    sigmoid,
    sign,
    sin,
    sinh,
    sqrt,
    square,
    tan,
    tanh,
    trunc,
    wrap_param,
)

__all__ = [name for name, value in globals().items() if isinstance(value, Op)]
__all__ += ["OpaqueOp", "linear", "masked_fill", "opaque_op"]
__all__ += ["aten"]
__all__ += ["builtin", "ccl", "dist", "grad", "image", "inspect", "memory", "nn", "onnx", "relay"]
__all__ += ["fused", "vision", "vm"]

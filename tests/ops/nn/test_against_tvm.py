"""Each meaning against its inferred type, and against the same call compiled by TVM."""

from operator import attrgetter

import numpy as np
import pytest

from termir import ops
from termir.eval import evaluate
from termir.ir import const
from tests.support.nn_cases import CASES
from tests.support.outside import needs_tvm


def compiled_by_tvm(name, args, attrs):
    import tvm
    from tvm import relax

    arrays = [arg for arg in args if isinstance(arg, np.ndarray)]
    params = [relax.Var("x", relax.TensorType(a.shape, a.dtype.name)) for a in arrays]
    builder = relax.BlockBuilder()
    with builder.function("main", params):
        make = attrgetter(name)(relax.op)
        builder.emit_func_output(builder.emit(make(*params, *args[len(arrays) :], **attrs)))
    machine = relax.VirtualMachine(tvm.compile(builder.get(), "llvm"), tvm.cpu())
    result = machine["main"](*map(tvm.runtime.tensor, arrays))
    return [part.numpy() for part in ([result] if hasattr(result, "numpy") else result)]


def computed(name, args, attrs):
    call = attrgetter(name)(ops)(
        *[const(a) if isinstance(a, np.ndarray) else a for a in args], **attrs
    )
    result = evaluate(call)
    return zip(result, call.ty.fields) if isinstance(result, tuple) else [(result, call.ty)]


@pytest.mark.parametrize(("name", "args", "attrs"), CASES)
def test_value_has_the_inferred_type(name, args, attrs):
    for value, ty in computed(name, args, attrs):
        assert (value.shape, value.dtype.name) == (ty.shape, ty.dtype)


@needs_tvm
@pytest.mark.parametrize(("name", "args", "attrs"), CASES)
def test_value_is_what_tvm_computes(name, args, attrs):
    expected = compiled_by_tvm(name, args, attrs)
    for (value, _), wanted in zip(computed(name, args, attrs), expected, strict=True):
        np.testing.assert_allclose(value, wanted, rtol=1e-4, atol=1e-5, strict=True)

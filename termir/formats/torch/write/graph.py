"""A function, as a graph of ATen operators."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._prims_common import is_contiguous_or_false
from torch.export._trace import _ignore_backend_decomps
from torch.fx import GraphModule, traceback
from torch.fx.experimental.proxy_tensor import make_fx
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._pytree import tree_leaves

from termir.ir import Constant, Function, Module, TupleType, UnsupportedError
from termir.term import collector_paused, find_all, trampoline

from .common import Tensor
from .interpreter import Closure, Interpreter, Value, fresh, nested, reachable
from .whole import WHOLE_LAYERS


def entry_of(module: Module) -> Function:
    """`main`, or the only function."""
    found = module[next(iter(module))] if len(module) == 1 else module["main"]
    if not isinstance(found, Function):
        raise UnsupportedError("PyTorch has no counterpart of an extern or low-level function")
    return found


def weights_of(module: Module, named: Collection[Constant] = ()) -> list[Constant]:
    """The constants that are inputs of the graph. Other scalars are written as numbers."""
    used = [c for f in reachable(module, entry_of(module)) for c in find_all(f, Constant)]
    return list(dict.fromkeys(c for c in used if c.ty.ndim or c in named))


def storage(x: Tensor) -> StorageWeakRef:
    return StorageWeakRef(x.untyped_storage())


def unshared(results: Sequence[Value], inputs: Sequence[Value]) -> list[Value]:
    """Our values have no places. Each result gets its own, for its caller to write to or view."""
    taken = {storage(x) for x in inputs if isinstance(x, torch.Tensor)}
    made = []
    for x in results:
        if isinstance(x, torch.Tensor):
            x = fresh(x) if storage(x) in taken or not is_contiguous_or_false(x) else x
            taken.add(storage(x))
        made.append(x)
    return made


def trace(
    module: Module,
    weights: Sequence[Constant],
    fakes: Sequence[Value],
    finish: Callable[[Sequence[Value], Sequence[Value]], Sequence[Value]] = unshared,
) -> GraphModule:
    """The graph from the weights and the flattened parameters to the flattened result.

    `fakes` are its inputs, in the mode that is on. `finish(results, inputs)` gives its outputs.
    """
    module = WHOLE_LAYERS(module)
    function = entry_of(module)
    signature = TupleType(tuple([param.ty for param in function.params]))
    trampoline(nested(function.ret_ty, lambda ty: None))

    def run(*inputs: Value) -> tuple[Value, ...]:
        given = iter(inputs)
        closure = Closure(function, dict(zip(weights, given)))
        args = trampoline(nested(signature, lambda ty: next(given)))
        assert isinstance(args, tuple)
        result = trampoline(Interpreter(module).apply(closure, args))
        return tuple(finish(tree_leaves(result), inputs))

    # PyTorch's choice among its kernels would otherwise put guards on sizes.
    with (
        _ignore_backend_decomps(),
        enable_python_dispatcher(),
        traceback.preserve_node_meta(),
        torch.no_grad(),
        collector_paused(),
    ):
        graph = make_fx(run, pre_dispatch=True)(*fakes)
    for part in graph.modules():
        part.graph.eliminate_dead_code()
        part.recompile()
    return graph

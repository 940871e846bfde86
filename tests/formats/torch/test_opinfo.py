"""On PyTorch's OpInfo samples, each operator that we map agrees with eager PyTorch.

A sample is run once to collect the ATen calls that it makes, at every level of decomposition. Each
is then read, run by `termir.run`, written back and run by PyTorch. `TERMIR_TRIALS=5` takes more.
"""

import random
import warnings
from collections import Counter
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from operator import getitem

import pytest

import termir
from termir.formats.torch import to_exported
from termir.ir import UnsupportedError
from tests.formats.torch.support import SCALE, calls, run, torch

pytest.importorskip("expecttest")

from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from termir.formats.torch.read.common import READERS
from termir.formats.torch.read.graph import read_graph
from termir.formats.torch.read.sizes import Symbols

aten = torch.ops.aten

TOLERANCES = {
    torch.float64: 1e-9,
    torch.float32: 1e-4,
    torch.float16: 1e-2,
    torch.bfloat16: 5e-2,
}
DTYPES = (*TOLERANCES, torch.int64, torch.int32, torch.int8, torch.uint8, torch.bool)
UNSPECIFIED = (aten.empty.memory_format, aten.empty_strided.default)
SYNONYMS = {
    aten.fill_.Scalar: [aten.fill.Scalar],
    aten.copy_.default: [aten.copy.default],
    aten.neg.default: [aten.alias.default, aten.lift_fresh_copy.default],
    aten.bitwise_and.Tensor: [aten.__and__.Tensor],
    aten.bitwise_or.Tensor: [aten.__or__.Tensor],
}
FAMILIES = ("linalg", "special", "masked.", "sparse", "fft", "signal", "jiterator")
"""Their samples are slow to make, and add no operator."""


def core_overloads():
    names = [
        name[6:] for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::")
    ]
    parts = [name.partition(".") for name in names]
    found = [getattr(getattr(aten, name), overload or "default") for name, _, overload in parts]
    return [op for op in found if torch.Tag.core in op.tags]


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        for variant, operands, named in variants(op, args, kwargs or {}):
            if variant in READERS:
                self.calls.append(
                    (variant, *tree_map_only(torch.Tensor, torch.clone, (operands, named)))
                )
        if op._can_decompose():
            with self:
                return op.decompose(*args, **kwargs or {})
        return op(*args, **kwargs or {})


def variants(op, args, kwargs):
    """A call, and the same in overloads that only PyTorch's decompositions and exporter use."""
    yield op, args, kwargs
    overload = str(op).split(".")[2]
    scalar = getattr(op.overloadpacket, overload.replace("Tensor", "Scalar"), op)
    if scalar is not op and len(args) > 1 and getattr(args[1], "ndim", 0) == 0:
        yield scalar, (args[0], args[1].item() if torch.is_tensor(args[1]) else args[1]), kwargs
    if op is aten.batch_norm.default and args[3] is not None:
        yield aten._native_batch_norm_legit_no_training.default, (*args[:5], *args[6:8]), {}
        yield aten._native_batch_norm_legit.no_stats, (*args[:3], True, *args[6:8]), {}
    if op is aten.arange.start:
        yield aten.arange.start_step, (*args, 2), kwargs
    if op is aten.where.self:
        yield aten.where.ScalarOther, (*args[:2], 0.5), {}
        yield aten.where.Scalar, (args[0], 1, 2.5), {}
    if op is aten.pow.Tensor_Tensor:
        yield aten.pow.Scalar, (2, args[1]), {}
    if op is aten.scatter.src:
        yield aten.scatter.value, (*args[:3], 1), {}
    for synonym in SYNONYMS.get(op, ()):
        yield synonym, args, {}


def sampled_calls(info, dtype, dice):
    with warnings.catch_warnings(action="ignore"):
        samples = list(islice(info.sample_inputs("cpu", dtype), 60))
        for sample in dice.sample(samples, min(len(samples), 8 * SCALE)):
            with torch.inference_mode(), Recorder() as recorder, suppress(RuntimeError):
                info.op(sample.input, *sample.args, **sample.kwargs)
            yield from recorder.calls


def as_module(op, args, kwargs, result):
    """The module of one call, and its inputs. A pool's indices are left out."""
    graph, inputs = torch.fx.Graph(), []

    def placeholder(x):
        inputs.append(x)
        (node := graph.placeholder(f"x{len(inputs)}")).meta["val"] = x
        return node

    node = graph.call_function(op, *tree_map_only(torch.Tensor, placeholder, (args, kwargs)))
    node.meta["val"], outputs = result, [node]
    if not torch.is_tensor(result):
        is_partial = any(word in str(op) for word in ("with_indices", "no_training", "flash"))
        outputs = []
        for index, field in enumerate(result[:1] if is_partial else result):
            outputs.append(graph.call_function(getitem, (node, index)))
            outputs[-1].meta["val"] = field
    graph.output(outputs)
    root = torch.fx.GraphModule({}, graph)
    main = read_graph(root, graph.find_nodes(op="placeholder"), outputs, {}, Symbols())
    return termir.Module({"main": main}), inputs, [node.meta["val"] for node in outputs]


def compare(op, found, expected, inputs):
    assert [(x.shape, x.dtype) for x in found] == [(x.shape, x.dtype) for x in expected]
    if op in UNSPECIFIED:
        return
    if op in (aten.topk.default, aten.sort.default):  # ties may be broken either way
        (x,), (values, indices) = inputs, found
        axes = [axis for axis in range(x.ndim) if indices.numel() and indices.max() < x.shape[axis]]
        assert not axes or any(torch.equal(x.gather(axis, indices), values) for axis in axes)
        found, expected = found[:1], expected[:1]
    for ours, theirs in zip(found, expected):
        bound = 0
        if theirs.is_floating_point():
            bound = max(TOLERANCES.get(x.dtype, 0) for x in (theirs, *inputs))
        scale = theirs.double().nan_to_num(0, 0, 0).abs().max().item() if theirs.numel() else 0
        torch.testing.assert_close(
            ours, theirs, rtol=bound, atol=bound * max(scale, 1), equal_nan=True
        )


def check(op, args, kwargs):
    """Each run starts from one seed, since some operators are random."""
    try:
        torch.default_generator.manual_seed(0)

        result = op(*args, **kwargs)
    except (RuntimeError, TypeError, ValueError):
        return "invalid"
    if sum(x.numel() for x in tree_leaves((args, result)) if torch.is_tensor(x)) > 50_000:
        return "large"
    try:
        module, inputs, expected = as_module(op, args, kwargs, result)
    except UnsupportedError:
        return "refused"
    for function in (partial(run, module), to_exported(module).module()):
        torch.default_generator.manual_seed(0)
        compare(op, tree_leaves(function(*inputs)), expected, inputs)
    return "carried" if str(op) in calls(module) else "mapped"


def relevant_infos():
    """Those whose names have the name of a mapped operator in them, and a few others."""
    names = {str(op).split(".")[1].strip("_") for op in READERS} | {"interpolate", "pad", "getitem"}
    for info in op_db:
        own = info.name.rpartition(".")[2].strip("_")
        is_named = own in names or any(name in own for name in names if len(name) > 2)
        if is_named and not info.name.startswith(FAMILIES):
            yield own, info


@cache
def survey():
    """The outcomes of each overload, and the failures. An operator's own samples count most."""
    dice = random.Random(0)
    outcomes, failures, tried = {op: Counter() for op in READERS}, [], Counter()
    for name, info in relevant_infos():
        dtypes = [dtype for dtype in DTYPES if dtype in info.supported_dtypes("cpu")]
        for dtype in dice.sample(dtypes, min(len(dtypes), 3 * SCALE)):
            for op, args, kwargs in sampled_calls(info, dtype, dice):
                is_sated = tried[op] >= 5 * SCALE and name not in str(op)
                if outcomes[op]["mapped"] and (is_sated or tried[op, dtype, info.name] >= SCALE):
                    continue
                tried.update([op, (op, dtype, info.name)])
                try:
                    outcomes[op][check(op, args, kwargs)] += 1
                except Exception as error:
                    shown = tree_map_only(torch.Tensor, lambda x: (x.dtype, *x.shape), args)
                    failures.append(f"{op}{shown}{kwargs}: {' '.join(str(error).split())[:250]}")
    print(sum(outcomes.values(), Counter()))
    return outcomes, failures


def test_mapped_operators_agree_with_pytorch():
    assert not survey()[1], "\n".join(survey()[1])


def test_every_reader_is_exercised():
    missed = [str(op) for op, outcomes in survey()[0].items() if not outcomes["mapped"]]
    assert not missed, " ".join(missed)


def test_most_of_core_aten_is_mapped():
    core = core_overloads()
    assert len(set(core) & READERS.keys()) >= 150

"""PyTorch's models there and back, and fifty rules beside PyTorch's own two pattern matchers.

python -m benchmarks pytorch
"""

import time
from collections import Counter

import termir
from termir import ops
from termir.ir import Call
from termir.term import find_all

from . import exports
from .measure import Job, agree, installed, race
from .report import ratio, skipped, table

MODELS = ("distilgpt2", "smollm2", "vit", "whisper", "resnet")
_CHECKPOINTS = {"vit": "google/vit-base-patch16-224"}
_CARRIED = (ops.aten.node, ops.aten.effectful_node)
_LAYERS = {
    "norms": (ops.nn.layer_norm, ops.nn.rms_norm),
    "attention": (ops.nn.attention, ops.fused.attention),
}


def exported(name, small=False, eager=False):
    """A model, its program with dynamic sizes, and a function that makes inputs of other sizes."""
    import torch

    family = exports.FAMILIES[name]
    family = family._replace(checkpoint=_CHECKPOINTS.get(name, family.checkpoint))
    model = exports.model_of(family, small, eager)
    declared = exports.inputs_of(model, family.task)
    declared = {name: shape for name, shape in declared.items() if not name.startswith("past")}
    axes = [
        {axis: torch.export.Dim.DYNAMIC for axis, size in enumerate(shape) if isinstance(size, str)}
        for shape in declared.values()
    ]

    def inputs(**sizes):
        return tuple(map(torch.from_numpy, exports.feeds(declared, **sizes).values()))

    flat = exports.on_tensors(model, list(declared))
    return flat, torch.export.export(flat, inputs(), dynamic_shapes=(tuple(axes),)), inputs


def count(module, *operators):
    calls = Counter(call.op for call in find_all(module["main"], Call))
    return sum(calls[op] for op in operators) if operators else calls.total()


def _timed(function, *args):
    start = time.process_time()
    return function(*args), time.process_time() - start


def round_trip(name, small, eager):
    """Figures of a model that is read, fused and written back, and run at other sizes."""
    import torch

    from termir.formats.torch import from_exported, to_exported

    model, program, inputs = exported(name, small, eager)
    module, reading = _timed(from_exported, program)
    fused = termir.get_pass("fuse_layers")(module)
    back, writing = _timed(to_exported, module)
    given = inputs(batch=17 if small else 3, length=7)
    with torch.no_grad():
        expected = model(*given)
        found = [each.module()(*given) for each in (back, to_exported(fused))]
    found.append(torch.tensor(termir.run(module, *[x.numpy() for x in given])))
    return {
        "calls": count(module),
        "carried": count(module, *_CARRIED),
        **{kind: (count(module, *its), count(fused, *its)) for kind, its in _LAYERS.items()},
        "reading": reading,
        "writing": writing,
        "error": max(float((x - expected).abs().max() / expected.abs().max()) for x in found),
    }


def _fifty(library):
    """Pairs of functions on tensors, written once for PyTorch and for termir.

    Two match GPT-2's GELU. The others start at operators that it has, and fail further in.
    """
    unary = [getattr(library, name) for name in ("sin", "cos", "exp", "sqrt", "erf", "tan")]
    unary += [getattr(library, name) for name in ("log", "abs", "sinh", "cosh", "asin", "atan")]
    tanh = library.tanh
    pairs = [(lambda x: x**3.0, lambda x: x * x * x)]
    pairs.append((lambda x: tanh(x) + 1.0, lambda x: library.sigmoid(x + x) * 2.0))

    def about(f):
        yield lambda x: f(x) + f(-x), lambda x: f(-x) + f(x)
        yield lambda x: f(x) * -f(x), lambda x: -(f(x) * f(x))
        yield lambda x: tanh(-f(x)), lambda x: -tanh(f(x))
        yield lambda x: f(x) * 2.0 + x, lambda x: f(x) + f(x) + x

    return pairs + [pair for f in unary for pair in about(f)]


def _termir_job(program):
    from termir.formats.torch import from_exported

    (x,) = termir.wildcards("x")
    pairs = enumerate(_fifty(ops))
    rules = [termir.rule(f"rule{n}", old(x), new(x), exact=False) for n, (old, new) in pairs]
    return Job(
        lambda given: termir.bottom_up(given[0])(given[1]),
        lambda: (termir.RuleSet(*rules), from_exported(program)),  # a set remembers its results
        lambda module: (count(module, ops.power), count(module, ops.sigmoid)),
    )


def _fx_jobs(program):
    import copy

    import torch
    from torch._inductor import pattern_matcher as inductor
    from torch.fx.experimental.proxy_tensor import make_fx

    aten, example = torch.ops.aten, torch.ones(2, 3)
    pairs, patterns = _fifty(torch), inductor.PatternMatcherPass()
    traced = [[make_fx(f)(example) for f in pair] for pair in pairs]
    for old, new in pairs:
        inductor.register_replacement(old, new, [example], inductor.fwd_only, patterns)

    def graph():
        return torch.fx.GraphModule(program.graph_module, copy.deepcopy(program.graph))

    def with_inductor(root):
        with torch._guards.detect_fake_mode([node.meta.get("val") for node in root.graph.nodes]):
            patterns.apply(root.graph)
        return root

    def with_fx(root):
        for old, new in traced:
            torch.fx.replace_pattern(root, old, new)
        return root

    def digest(root):
        found = Counter(node.target for node in root.graph.nodes)
        return found[aten.pow.Tensor_Scalar], found[aten.sigmoid.default]

    return Job(with_inductor, graph, digest), Job(with_fx, graph, digest)


def _rule_rows(small):
    from termir.formats.torch import from_exported, to_exported
    from termir.formats.torch.read.program import functional

    program = functional(exported("distilgpt2", small)[1])
    ours, *theirs = race(_termir_job(program), *_fx_jobs(program))
    yield "termir", ours.seconds * 1000
    for name, peer in zip(("`register_replacement`", "`replace_pattern`"), theirs):
        agree(peer.digest == ours.digest and ours.digest[1], f"{peer.digest} and {ours.digest}")
        yield name, peer.seconds * 1000, ratio(ours.seconds, peer.seconds)
    module, reading = _timed(from_exported, program)
    yield "`from_exported`", reading * 1000
    yield "`to_exported`", _timed(to_exported, module)[1] * 1000


def _model_rows(small):
    for name in MODELS[:1] if small else MODELS:
        found = round_trip(name, small, eager=True)
        layers = [" to ".join(map(str, found[kind])) for kind in _LAYERS]
        times = found["reading"], found["writing"]
        yield name, found["calls"], found["carried"], *layers, *times, f"{found['error']:.0e}"


def report(quick):
    if missing := [name for name in ("torch", "transformers") if not installed(name)]:
        yield from skipped("this section", ", ".join(missing))
        return
    yield from table("Fifty rules on distilgpt2|ms|termir is faster by", _rule_rows(quick))
    columns = "Model|Calls|Carried|Norms|Attention|Read, s|Write, s|Relative error"
    yield from table(columns, _model_rows(quick))

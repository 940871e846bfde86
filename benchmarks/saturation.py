"""Equality saturation: a sum under commutativity and associativity, with terms in and out."""

from functools import partial, reduce
from pathlib import Path
from tempfile import TemporaryDirectory

import termir
from termir import rule, wildcards
from termir.term import Symbol, Term

from .measure import Job, agree, installed, race
from .report import skipped, table, versus


class Add(Term):
    left: Term
    right: Term


def always(a):
    return True


def saturated(count, guard, _):
    a, b, c = wildcards("a b c")
    strategy = termir.saturate(
        rule("commute", Add(a, b), Add(b, a), when=guard),
        rule("associate", Add(Add(a, b), c), Add(a, Add(b, c)), when=guard),
        max_nodes=10**7,
        max_rounds=1000,
        max_seconds=600,
    )
    strategy(reduce(Add, [Symbol(f"v{index}") for index in range(count)]))
    return strategy.report.nodes


def _rows(quick):
    for count in (5,) if quick else (8, 10):
        for title, guard in (("A Python guard on each match", always), ("No guard", None)):
            jobs = [Job(partial(saturated, count, guard), digest=int)]
            if installed("egglog"):
                from .peers import egglog_saturation

                jobs.append(
                    Job(lambda _, n=count, g=guard: egglog_saturation.saturated(n, g), digest=int)
                )
            ours, *theirs = race(*jobs, repeats=1 if quick else 3)
            agree(all(peer.digest == ours.digest for peer in theirs), "the number of e-nodes")
            yield (
                title,
                ours.digest,
                *versus(ours.seconds, theirs[0].seconds if theirs else None, ours.digest),
            )


def model_rows(names, folder):
    """Under the default limits. onnxruntime runs each result beside the original."""
    from . import onnx_models, taso_search

    fast_math, taso = termir.get_pass("fast_math"), taso_search.rules()
    for name in names:
        path, saved = onnx_models.model_path(name, folder), Path(folder, "saturated.onnx")
        module, expected = fast_math(termir.load(path)), onnx_models.outputs(path, name)[0]
        strategy = termir.saturate(fast_math, *taso)
        termir.save(strategy(module), saved)
        difference = onnx_models.largest_difference(onnx_models.outputs(saved, name)[0], expected)
        done = strategy.report
        counts = done.nodes, done.cost_before, done.cost_after
        yield (
            name,
            f"its own and {len(taso)} of TASO's",
            done.stop.value,
            done.seconds,
            *counts,
            difference,
        )


def report(quick):
    yield from table("Rules|E-nodes|termir, µs an e-node|egglog|Ratio", _rows(quick))
    if not installed("egglog"):
        yield from skipped("the comparison", "egglog")
    if quick or not (installed("onnxruntime") and installed("huggingface_hub")):
        return
    columns = "Model after `fast_math`|Rules|Outcome|Seconds|E-nodes|Calls before|after|Difference"
    with TemporaryDirectory() as folder:
        yield from table(columns, model_rows(("minilm", "resnet.script"), folder))

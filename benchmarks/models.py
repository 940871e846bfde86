"""The measurements of onnx_models.py, with a row for each model."""

from collections import defaultdict
from math import inf
from tempfile import TemporaryDirectory

from . import onnx_models
from .measure import installed
from .report import figure, skipped, table

_NEEDS = ("onnxruntime", "onnxsim", "onnxslim", "onnxscript", "torch", "transformers")
_OURS, _PEERS = ("fast_math", "fuse_layers"), ("onnxsim", "onnxslim", "onnxscript")


def _work(row):
    if row["Nodes"] == "failed":
        return "failed"
    return f"{figure(row['Nodes'])} in {figure(row['Seconds'])} s"


def _running(model):
    """The latencies, and how far our two results are from the original's."""
    latencies = {tool: row["Latency ms"] for tool, row in model.items() if row["Latency ms"]}
    fastest = min((latencies[peer] for peer in _PEERS if peer in latencies), default=None)
    differences = [float(model[tool]["Difference"]) for tool in _OURS if tool in latencies]
    return *map(latencies.get, ("none", *_OURS)), fastest, f"{max(differences, default=inf):.0e}"


def tables(rows):
    models = defaultdict(dict)
    for name, tool, *cells in rows:
        models[name][tool] = dict(zip(onnx_models.COLUMNS.split("|")[2:], cells))
    work = [
        (name, model["none"]["Nodes"], *(_work(model[tool]) for tool in (*_OURS, *_PEERS)))
        for name, model in models.items()
    ]
    yield from table("Model|Nodes|`fast_math`|`fuse_layers`|onnxsim|onnxslim|onnxscript", work)
    columns = "Model|Latency, ms|after `fast_math`|`fuse_layers`|the best peer|Our difference"
    yield from table(columns, [(name, *_running(model)) for name, model in models.items()])


def report(quick):
    if missing := [name for name in _NEEDS if not installed(name)]:
        yield from skipped("this section", ", ".join(missing))
        return
    rows = []
    with TemporaryDirectory() as folder:
        for name in ["minilm.dynamic"] if quick else onnx_models.MODELS:
            try:
                rows += onnx_models.rows([name], folder)
            except OSError:
                yield from skipped(name, "its download")
    yield from tables(rows)

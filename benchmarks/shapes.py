"""The same operations on modules of other shapes, and on models from TVM's own front ends."""

from . import programs
from .measure import installed
from .relax import COLUMNS, compared, operations, sides
from .report import skipped, table, versus
from .tasks import size


def _texts(bindings):
    yield "Small functions", programs.small_functions(bindings)
    yield "Nested branches", programs.nested_branches(bindings)
    yield "Wide tuples", programs.wide_tuples(bindings)
    if installed("tvm"):
        from .peers import apache_tvm

        yield "Encoder from `frontend.nn`", apache_tvm.nn_model(bindings)
        if installed("onnx"):
            yield "SqueezeNet from `frontend.onnx`", apache_tvm.onnx_model("squeezenet")


def _rows(quick):
    for shape, text in _texts(30 if quick else 2_000):
        contestants = sides(text)
        bindings = size(contestants[0].module())
        for name, job_of in operations(bindings):
            if not name.startswith(("User rules", "Build", "The same")):
                times = compared(f"{shape}: {name}", job_of, contestants, quick)
                yield shape, name, bindings, *versus(*times, bindings)


def report(quick):
    yield from table(f"Module|Work|{COLUMNS}", _rows(quick))
    if not installed("tvm"):
        yield from skipped("the comparison and the front ends' models", "TVM")

"""Bytes a node, weights that are not copied, and the time to start."""

import gc
import os
import resource
import subprocess
import sys
import tracemalloc
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import termir
from termir import BlockBuilder, ops
from termir.ir import Constant
from termir.term import find_all

from . import arithmetic, programs, tasks
from .algebra import workload
from .measure import agree, apart, installed
from .report import skipped, table

_MATRIX = (1024, 1024)


def _resident():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def _bytes_each(build, recipe, nodes):
    """How far the process grows, which counts intern tables and memory outside Python's heap."""
    before = _resident()
    _kept = build(recipe)
    return (_resident() - before) / nodes


def _sizes(nodes):
    work, steps = workload(nodes), tasks.layers(nodes)
    yield "Bytes a node of arithmetic", apart(_bytes_each, arithmetic.built, work, nodes)
    if installed("tinygrad"):
        from .peers.with_tinygrad import built

        yield "The same in tinygrad", apart(_bytes_each, built, work, nodes)
    each = apart(_bytes_each, tasks.built, steps, nodes)
    yield "Bytes a binding, which is three nodes: variable, call and binding", each
    if installed("tvm"):
        from .peers.apache_tvm import built

        yield "The same in TVM", apart(_bytes_each, built, steps, nodes)


def _copied(matrices):
    """The megabytes that a pipeline allocates at its peak, on a model of 4 MB matrices."""
    builder = BlockBuilder([value := termir.var("x", (1, _MATRIX[0]))])
    for n in range(matrices):
        weight = builder.emit(termir.const(np.full(_MATRIX, n + 2, "float32")))
        value = builder.emit(ops.nn.relu(builder.emit(builder.emit(value @ weight) * 1)))
    module = termir.Module({"main": builder.function(value)})
    pipeline = termir.Pipeline(*tasks.CLEAN_UPS, "fold_constant", "simplify", "canonicalize")
    tracemalloc.start()
    result = pipeline(module)
    peak = tracemalloc.get_traced_memory()[1]
    before, after = (
        [c for c in find_all(m["main"], Constant) if c.data.ndim] for m in (module, result)
    )
    agree(result is not module and before == after, "the weights before and after")
    return peak / 2**20


def _start_ups(commands, repeats):
    """The least CPU milliseconds of each Python command, once its bytecode is cached."""
    with TemporaryDirectory() as folder:
        environment = os.environ | {"PYTHONPYCACHEPREFIX": folder, "OPENBLAS_NUM_THREADS": "1"}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)

        def once(command):
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            subprocess.run(
                [sys.executable, *command], env=environment, capture_output=True, check=True
            )
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            return 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)

        return list(map(min, zip(*[list(map(once, commands)) for _ in range(repeats + 1)])))


def _rows(quick):
    if sys.platform == "linux":
        yield from _sizes(5_000 if quick else 100_000)
    matrices = 2 if quick else 256
    yield f"MB allocated as {4 * matrices:,} MB of weights pass through", apart(_copied, matrices)

    small = str(programs.ROOT / "examples" / "continuations.rly")
    commands = [["-c", "import numpy"], ["-c", "import termir"]]
    commands += [["-m", "termir", "opt", small, "-p", "canonicalize"]]
    commands += [["-c", "import tvm"]] * installed("tvm")
    numpy, package, opt, *tvm = _start_ups(commands, 1 if quick else 9)
    yield "ms to start Python and import NumPy", numpy
    yield "ms that `import termir` adds", package - numpy
    yield "ms of `termir opt` on a small file", opt
    for peer in tvm:
        yield "ms of `import tvm`", peer


def report(quick):
    yield from table("Measure|Figure", _rows(quick))
    if missing := [name for name in ("tinygrad", "tvm") if not installed(name)]:
        yield from skipped("some rows", ", ".join(missing))

"""Real ONNX models through termir, onnxsim, onnxslim and onnxscript's optimizer, side by side.

    python -m benchmarks.onnx_models [--folder FOLDER] [MODEL ...]

Each tool loads, optimises and saves a model in a process of its own, whose CPU time (after its
imports) and peak memory are measured. onnxruntime then runs the result on one thread, with its own
optimisations on: for the latency, and to compare with the original on inputs of two sizes.
"""

import argparse
import json
import logging
import resource
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from .onnx_zoo import MODELS, inputs, model_path

COLUMNS = "Model|Tool|Nodes|MB|Seconds|Peak MB|Latency ms|Difference"
_RUNS, _ENOUGH_SECONDS = 5, 0.5


def _termir(passes, opset=None):
    import termir
    import termir.formats.onnx.files
    import termir.ops.onnx.runtime

    optimise = termir.get_pass(passes)
    return lambda source, target: termir.save(optimise(termir.load(source)), target, opset=opset)


def _onnxsim():
    import onnx
    import onnxsim

    return lambda source, target: onnx.save(onnxsim.simplify(onnx.load(source))[0], target)


def _onnxslim():
    import onnx
    import onnxslim

    return lambda source, target: onnx.save(onnxslim.slim(onnx.load(source)), target)


def _onnxscript():
    import onnx_ir
    from onnxscript import optimizer

    return lambda source, target: onnx_ir.save(optimizer.optimize(onnx_ir.load(source)), target)


TOOLS = {
    "fast_math": partial(_termir, "fast_math"),
    "fuse_layers": partial(_termir, "fuse_layers", 23),
    "onnxsim": _onnxsim,
    "onnxslim": _onnxslim,
    "onnxscript": _onnxscript,
}


def _work(tool, source, target):
    logging.disable(logging.WARNING)
    job = TOOLS[tool]()
    start = time.process_time()
    job(source, target)
    print(json.dumps([time.process_time() - start, _peak_megabytes()]))


def _peak_megabytes():
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, `ru_maxrss` starts at the parent's
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024**2


def outputs(path, name):
    """What onnxruntime computes, and the least CPU time in which it ran the last inputs."""
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    session = ort.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    results, times = [], []
    for feeds in inputs(name, {each.name: each.shape for each in session.get_inputs()}):
        results += session.run(None, feeds)
    while len(times) < _RUNS and sum(times) < _ENOUGH_SECONDS:
        start = time.process_time()
        session.run(None, feeds)
        times.append(time.process_time() - start)
    return results, min(times)


def largest_difference(found, expected):
    """As a share of the largest element of its tensor."""
    if [x.shape for x in found] != [x.shape for x in expected]:
        return float("inf")
    return max(float(abs(x - y).max() / abs(y).max()) for x, y in zip(found, expected))


def _size(path):
    """The nodes, those of subgraphs too, and the megabytes."""
    from termir.cli.summary import census

    operators, size = census(str(path))
    return operators.total(), round(size / 1e6, 2)


def rows(names, folder, tools=TOOLS):
    """For each model as it is and after each tool, a value for each of `COLUMNS`."""
    for name in names:
        source = model_path(name, folder)
        expected, latency = outputs(source, name)
        yield name, "none", *_size(source), "", "", round(latency * 1e3, 1), ""
        for tool in tools:
            with TemporaryDirectory() as scratch:
                target = Path(scratch, "model.onnx")
                command = [sys.executable, "-m", __spec__.name, "--work", tool, source, target]
                done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
                try:
                    done.check_returncode()
                    found, latency = outputs(target, name)
                except Exception as error:  # onnxruntime's errors have no common base
                    print(f"{tool} on {name}: {error}", file=sys.stderr)
                    yield name, tool, "failed", *[""] * 5
                    continue
                seconds, megabytes = json.loads(done.stdout.splitlines()[-1])
                measured = round(seconds, 2), round(megabytes), round(latency * 1e3, 1)
                difference = f"{largest_difference(found, expected):.0e}"
                yield name, tool, *_size(target), *measured, difference


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("models", nargs="*", metavar="model", help=", ".join(MODELS))
    parser.add_argument("--folder", type=Path, help="where exported models are kept between runs")
    parser.add_argument("--tool", action="append", choices=TOOLS, help="default: all")
    parser.add_argument("--work", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.work:
        return _work(*args.work)
    if not set(args.models) <= set(MODELS):
        parser.error(f"the models are: {', '.join(MODELS)}")
    with TemporaryDirectory() as scratch:
        print(COLUMNS)
        for row in rows(args.models or MODELS, args.folder or scratch, args.tool or TOOLS):
            print(*row, sep="|", flush=True)


if __name__ == "__main__":
    main()

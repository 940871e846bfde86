"""Real ONNX models through termir, onnxsim and onnxscript's optimizer, side by side.

    python benchmarks/onnx_models.py [MODEL ...]

Each tool loads, optimises and saves a model in a process of its own, whose CPU time (after its
imports) and peak memory are measured. onnxruntime then runs the result beside the original.
MiniLM and Piper are downloaded with `huggingface_hub`.
"""

import json
import logging
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

REPEATS, ENOUGH_SECONDS = 3, 6
MODELS = {"minilm": "simplify", "piper": "simplify", "resnet50": "fast_math"}
"""Each model, and the pass of ours that it is given."""


def _resnet50(path):
    """The one in the onnx package, with random weights in place of its `ConstantOfShape`s."""
    import numpy as np
    import onnx

    model = onnx.load(Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx")
    graph, rng = model.graph, np.random.default_rng(0)
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        shape = onnx.numpy_helper.to_array(tensors[node.input[0]])
        low, high = (0.5, 1) if len(shape) == 1 else np.array([-1, 1]) * shape[1:].prod() ** -0.5
        weight = rng.uniform(low, high, shape).astype("float32")
        graph.initializer.append(onnx.numpy_helper.from_array(weight, node.output[0]))
        graph.node.remove(node)
    inputs = [info for info in graph.input if info.name not in tensors]
    graph.ClearField("input")
    graph.input.extend(inputs)
    model.ir_version = 4
    onnx.save(model, path)
    return path


def model_path(name, folder="."):
    """A model that is made rather than downloaded goes in `folder`."""
    if name == "resnet50":
        return _resnet50(Path(folder, "resnet50.onnx"))
    from huggingface_hub import hf_hub_download

    if name == "minilm":
        return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    return Path(hf_hub_download("rhasspy/piper-voices", voice))


def inputs(name):
    """Inputs of several sizes. Piper's noise is scaled to zero, so that its output is fixed."""
    import numpy as np

    rng = np.random.default_rng(0)
    if name == "resnet50":
        return [{"gpu_0/data_0": rng.normal(size=(1, 3, 224, 224)).astype("float32")}]
    found = []
    for shape in ((1, 1), (1, 7), (2, 24), (3, 61)):
        ids = rng.integers(1, 100, shape)
        if name == "minilm":
            mask = (rng.random(shape) < 0.8).astype("int64")
            found.append({"input_ids": ids, "attention_mask": mask, "token_type_ids": ids % 2})
        else:
            lengths, scales = shape[1] - np.arange(shape[0]), np.array([0, 1, 0], "float32")
            found.append({"input": ids, "input_lengths": lengths, "scales": scales})
    return found


def outputs(path, name):
    """What onnxruntime computes with its own optimisations off."""
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    session = ort.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    return [result for feeds in inputs(name) for result in session.run(None, feeds)]


def largest_difference(found, expected):
    if [x.shape for x in found] != [x.shape for x in expected]:
        return float("inf")
    return max(float(abs(x - y).max()) for x, y in zip(found, expected))


def _termir(name):
    import termir
    import termir.formats.onnx.files

    optimise = termir.get_pass(MODELS[name])
    return lambda source, target: termir.save(optimise(termir.load(source)), target)


def _onnxsim(name):
    import onnx
    import onnxsim

    return lambda source, target: onnx.save(onnxsim.simplify(onnx.load(source))[0], target)


def _onnxscript(name):
    import onnx_ir
    from onnxscript import optimizer

    return lambda source, target: onnx_ir.save(optimizer.optimize(onnx_ir.load(source)), target)


TOOLS = {"termir": _termir, "onnxsim": _onnxsim, "onnxscript": _onnxscript}


def _work(tool, name, source, target):
    logging.disable(logging.WARNING)
    job = TOOLS[tool](name)
    start = time.process_time()
    job(source, target)
    print(json.dumps([time.process_time() - start, _peak_megabytes()]))


def _peak_megabytes():
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, `ru_maxrss` starts at the parent's
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024**2


def _measure(*arguments):
    command = [sys.executable, __file__, "--work", *map(str, arguments)]
    runs = []
    while len(runs) < REPEATS and sum(seconds for seconds, _ in runs) < ENOUGH_SECONDS:
        printed = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
        runs.append(json.loads(printed.splitlines()[-1]))
    return min(runs)


def _nodes(path):
    import onnx

    return len(onnx.load(path).graph.node)


def rows(names=MODELS):
    """For each model and tool, a dict of what was measured; the time is the best of a few runs."""
    for name in names:
        with TemporaryDirectory() as folder:
            source, target = model_path(name, folder), Path(folder, "model.onnx")
            expected, before = outputs(source, name), _nodes(source)
            for tool in TOOLS:
                seconds, megabytes = _measure(tool, name, source, target)
                yield {
                    "model": name,
                    "tool": tool,
                    "nodes before": before,
                    "nodes after": _nodes(target),
                    "seconds": round(seconds, 3),
                    "peak MB": round(megabytes),
                    "difference": largest_difference(outputs(target, name), expected),
                }


def main(arguments):
    if arguments[:1] == ["--work"]:
        return _work(*arguments[1:])
    if not set(arguments) <= set(MODELS):
        sys.exit(f"the models are: {', '.join(MODELS)}")
    for number, row in enumerate(rows(arguments or MODELS)):
        if not number:
            print("".join(f"{column:>14}" for column in row))
        cells = [f"{value:.3g}" if type(value) is float else value for value in row.values()]
        print("".join(f"{cell:>14}" for cell in cells), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

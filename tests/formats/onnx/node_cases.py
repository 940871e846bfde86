"""ONNX's own node cases, through load, `simplify` and save.

    python -m tests.formats.onnx.node_cases

A case counts if onnx's reference evaluator passes it as it is. The saved model must pass the
checker, have no more nodes than the original, and give the expected values in that evaluator,
or else in onnxruntime: the evaluator misreads the uneven `pads` of a `MaxPool`.
`termir.run` on the loaded module gives those or onnxruntime's. The cases are also tried with
inputs turned into weights, since only then are most operators recognized, or folded.
"""

import sys
import warnings
from collections import Counter
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.reference import ReferenceEvaluator

import termir
from termir.formats.onnx import from_proto, to_proto
from termir.ops.onnx.protos import nodes_within
from tests.formats.onnx import support

TWO_STEPS = {"bfloat16": 2**-6, "float16": 2**-9}
"""Two units in the last place: the cases' own tolerance can be less than one."""
STAGES = ("run", "load, save", "load, simplify, save")


def all_cases():
    with warnings.catch_warnings(action="ignore"):
        return collect_testcases(None)


def _plain(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def _agree(found, expected, case):
    expected = _plain(expected)
    if isinstance(expected, (list, tuple)):
        pairs = zip(found, expected)
        return len(found) == len(expected) and all(_agree(*pair, case) for pair in pairs)
    if expected is None:
        return found is None
    found = np.asarray(found)
    if found.shape != expected.shape:
        return False
    if expected.dtype.kind in "OUS":
        return found.tolist() == expected.tolist()
    rtol = max(case.rtol, TWO_STEPS.get(expected.dtype.name, 0))
    wide = [x.astype(np.complex128) for x in (found, expected)]
    close = np.allclose(*wide, rtol=rtol, atol=case.atol, equal_nan=True)
    return found.dtype == expected.dtype and close


def _passes(run, case):
    with warnings.catch_warnings(action="ignore"):
        return all(_agree(run(*map(_plain, xs)), ys, case) for xs, ys in case.data_sets)


def _runner(model):
    evaluator = ReferenceEvaluator(model)
    return lambda *inputs: evaluator.run(None, dict(zip(evaluator.input_names, inputs)))


def _as_onnxruntime_has_it(case):
    runs = [(xs, support.run(case.model, *map(_plain, xs))) for xs, _ in case.data_sets]
    return replace(case, data_sets=runs)


def counts(case):
    """Whether the reference evaluator passes the case, other than by the luck of a draw."""
    if "bernoulli" in case.name:
        return False
    try:
        return _passes(_runner(case.model), case)
    except Exception:  # it raises whatever its NumPy code does
        return False


def _with_weights(case, kept):
    """The case with all but its first `kept` inputs as weights, and their sizes dynamic."""
    model, (inputs, outputs) = deepcopy(case.model), case.data_sets[0]
    inputs, graph = list(map(_plain, inputs)), model.graph
    if not all(info.type.HasField("tensor_type") for info in graph.input):
        return case
    model.ir_version = max(model.ir_version, 4)
    for info, value in list(zip(graph.input, inputs))[kept:]:
        graph.initializer.append(numpy_helper.from_array(value, info.name))
    del graph.input[kept:]
    for info in graph.input:
        for axis, dim in enumerate(info.type.tensor_type.shape.dim):
            dim.dim_param = f"size{axis}"
    return replace(case, model=model, data_sets=[(inputs[:kept], outputs)])


FORMS = {
    "as given": lambda case: case,
    "one dynamic input": lambda case: _with_weights(case, 1),
    "only weights": lambda case: _with_weights(case, 0),
}


def node_count(model):
    return sum(1 for _ in nodes_within(model.graph.node))


def verdict(case, stage):
    """ "passed", "wrong", "more nodes", or the error with which the case was refused."""
    try:
        module = from_proto(case.model)
        termir.check(module)
        if stage == "run":
            single = len(case.model.graph.output) == 1
            run = lambda *xs: [termir.run(module, *xs)] if single else termir.run(module, *xs)  # noqa: E731
            passes = _passes(run, case) or _passes(run, _as_onnxruntime_has_it(case))
            return "passed" if passes else "wrong"
        saved = to_proto(termir.get_pass("simplify")(module) if "simplify" in stage else module)
    except termir.TermirError as error:
        return f"refused: {error}"
    onnx.checker.check_model(saved)
    if not (_passes(_runner(saved), case) or _passes(partial(support.run, saved), case)):
        return "wrong"
    return "more nodes" if node_count(saved) > node_count(case.model) else "passed"


def main():
    cases = all_cases()
    counted = list(filter(counts, cases))
    print(f"onnx {onnx.__version__}: its evaluator passes {len(counted)} of {len(cases)} cases\n")
    columns, failed = ("passed", "refused", "more nodes", "wrong"), False
    print(f"{'':42}" + "".join(f"{column:>12}" for column in columns))
    details = []
    for form, stage in product(FORMS, STAGES):
        verdicts = {case.name: verdict(FORMS[form](case), stage) for case in counted}
        tally = Counter(found.partition(":")[0] for found in verdicts.values())
        print(f"{form:20}{stage:22}" + "".join(f"{tally[column]:12}" for column in columns))
        details += [
            f"{form}; {stage}: {name}: {v}" for name, v in verdicts.items() if v != "passed"
        ]
        saves = stage != "run"
        failed |= tally["passed"] < 0.95 * len(counted)
        failed |= saves and bool(tally["wrong"] or tally["more nodes"])
    print("", *details, sep="\n")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

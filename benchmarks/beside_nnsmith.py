"""termir's ONNX models beside NNSmith's, against onnxscript's optimiser, at the same time.

    pip install nnsmith==0.1.0
    python -m benchmarks.beside_nnsmith [SECONDS [FOLDER]]

Only the models differ: both sides have termir's oracle, reducer and grouping, and count every line
of onnxscript and of onnx-ir's passes that runs. NNSmith has its default settings, and first tries
out which dtypes onnxruntime takes, off the clock.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from math import inf
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import onnx

from termir.testing.fuzz import Campaign, Job
from termir.testing.fuzz.onnx.installed import OnnxScript
from termir.testing.fuzz.onnx.models import OnnxCase
from termir.testing.generate.dice import SEEDS


class Termir(OnnxScript):
    idle_calls = inf


class NNSmith(Termir):
    def start(self):
        import torch
        from nnsmith.backends import BackendFactory
        from nnsmith.materialize import Model
        from nnsmith.narrow_spec import auto_opset

        # NNSmith was written for the earlier exporter, and for a function that onnx has dropped.
        torch.onnx.export = partial(torch.onnx.export, dynamo=False)
        onnx._serialize = onnx.ModelProto.SerializeToString
        torch.set_num_threads(1)
        self.model_type = Model.init("onnx", backend_target="cpu")
        self.model_type.add_seed_setter()
        runtime = BackendFactory.init("onnxruntime", target="cpu", optmax=False)
        self.operators = auto_opset(self.model_type, runtime)
        self.steps()

    def draw_case(self, dice, passes, size):
        from nnsmith.graph_gen import model_gen
        from nnsmith.util import set_seed

        set_seed(seed := dice.below(SEEDS))
        drawn = model_gen(
            self.operators, "symbolic-cinit", 5, seed, timeout_ms=10_000, max_elem_per_tensor=65536
        )
        model = self.model_type.from_gir(drawn.make_concrete())
        model.refine_weights()
        feed = {name: np.asarray(data) for name, data in model.make_oracle().input.items()}
        return OnnxCase(model.native_model, [feed])

    def vary_case(self, dice, parent, passes, size):
        """Coverage does not steer NNSmith."""
        return self.draw_case(dice, passes, size)


ours, theirs = Termir(), NNSmith()


def run(name, folder, seconds):
    campaign = Campaign(folder / name, Job(f"{__file__}:{name}"))
    with ThreadPoolExecutor(1) as executor:
        campaign.run(trials=1, executor=executor, workers=1)
        yield
        campaign.run(seconds, executor=executor, workers=1)
        yield campaign


def main(seconds=600, folder=None):
    folder = Path(folder or mkdtemp())
    runs = [run(name, folder, float(seconds)) for name in ("ours", "theirs")]
    with ThreadPoolExecutor(2) as both:
        list(both.map(next, runs))  # each has started
        campaigns = list(both.map(next, runs))
    print("| Models | Trials | Declined | Operators | Lines | Findings | Wrong results |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for name, campaign in zip(("termir", "NNSmith"), campaigns):
        operators = sum(key.startswith("operator") for key in campaign.coverage)
        wrong = sum(signature.kind == "value" for signature in campaign.groups)
        counts = campaign.trials, campaign.verdicts["declined"], operators, len(campaign.lines)
        print(f"| {' | '.join(map(str, (name, *counts, len(campaign.groups), wrong)))} |")
    print(f"The findings are in {folder}.")


if __name__ == "__main__":
    main(*sys.argv[1:])

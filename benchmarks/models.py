"""The table of onnx_models.py."""

from . import onnx_models
from .measure import installed
from .report import skipped, table

_NEEDS = ("onnx", "onnxruntime", "onnxsim", "onnxscript", "huggingface_hub")
_COLUMNS = "Model|Tool|Nodes before|Nodes after|Seconds|Peak MB|Largest difference"


def report(quick):
    if missing := [name for name in _NEEDS if not installed(name)]:
        yield from skipped("this section", ", ".join(missing))
        return
    at_hand = []
    for name in ["resnet50"] if quick else onnx_models.MODELS:
        try:
            if name != "resnet50":  # which is made, not downloaded
                onnx_models.model_path(name)
            at_hand.append(name)
        except OSError:
            yield from skipped(name, "its download")
    yield from table(_COLUMNS, (row.values() for row in onnx_models.rows(at_hand)))

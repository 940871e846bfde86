"""The table of onnx_models.py."""

from tempfile import TemporaryDirectory

from . import onnx_models
from .measure import installed
from .report import skipped, table

_NEEDS = ("onnxruntime", "onnxsim", "onnxslim", "onnxscript", "torch", "transformers")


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
    yield from table(onnx_models.COLUMNS, rows)

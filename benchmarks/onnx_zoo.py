"""The models of the benchmark: exported, downloaded or quantised, each with inputs for it."""

from pathlib import Path

import numpy as np

from . import exports

FAMILIES = [name for name, family in exports.FAMILIES.items() if family.checkpoint]
EXPORTED = [f"{family}.{exporter}" for family in FAMILIES for exporter in exports.EXPORTERS]
DOWNLOADED = {
    "kokoro": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "minilm.dynamic": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
}
MODELS = [*EXPORTED, *DOWNLOADED, "resnet.static"]


def model_path(name, folder):
    """A model that is made rather than downloaded is kept in `folder`."""
    if name in DOWNLOADED:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(*DOWNLOADED[name]))
    if not (path := Path(folder, f"{name}.onnx")).exists():
        if name in EXPORTED:
            exports.export(*name.split("."), path)
        else:
            _quantise(model_path("resnet.script", folder), path)
    return path


def _quantise(source, target):
    """Statically, calibrated on noise: what is measured is the graph and not its accuracy."""
    from onnxruntime.quantization import CalibrationDataReader, quantize_static

    batches = iter([exports.feeds({"pixel_values": (1, 3, 224, 224)})])

    class Noise(CalibrationDataReader):
        def get_next(self):
            return next(batches, None)

    quantize_static(source, target, Noise())


def inputs(name, declared):
    """Inputs of two sizes, given the shape of each. Piper's noise is scaled to zero."""
    for batch, length, past in ((2, 7, 3), (1, 24, 40)):
        ids = np.random.default_rng(length).integers(1, 100, (batch, length))
        if name == "kokoro":
            style = np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype("float32")
            yield {"input_ids": ids[:1, :12], "style": style, "speed": np.float32([1])}
        elif name == "piper":
            lengths = length - np.arange(batch)
            yield {"input": ids, "input_lengths": lengths, "scales": np.float32([0, 1, 0])}
        elif name.startswith("minilm"):
            yield {"input_ids": ids, "attention_mask": (ids > 20) * 1, "token_type_ids": ids % 2}
        else:
            yield exports.feeds(declared, batch, length, past)

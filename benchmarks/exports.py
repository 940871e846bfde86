"""Models of Hugging Face's `transformers`, as PyTorch's two exporters write them.

    python -m benchmarks.exports FOLDER [--small] [--eager] [FAMILY ...]

Each family gives `FOLDER/FAMILY.script.onnx` and `FOLDER/FAMILY.dynamo.onnx`, with dynamic sizes.
A decoder takes a mask and a cache of keys and values. `--small` builds two narrow layers with
random weights, and downloads nothing; `--eager` spells attention out instead of calling PyTorch's.
"""

import argparse
import logging
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

EXPORTERS = {"script": 17, "dynamo": 18}
"""Each exporter, and the opset that it is asked for."""


class Family(NamedTuple):
    model_type: str
    task: str
    checkpoint: str | None = None
    small: dict = {}  # noqa: RUF012
    """What a small configuration needs beside `_SMALL`."""


_SMALL = {"num_hidden_layers": 2, "hidden_size": 64, "num_attention_heads": 4, "vocab_size": 128}
_WIDE = {"intermediate_size": 96}
_GROUPED = {**_WIDE, "num_key_value_heads": 2, "head_dim": 16}
_PATCHES = {"image_size": 56, "patch_size": 14}
_WHISPER = {"decoder_layers": 2, "decoder_attention_heads": 4, "max_source_positions": 20}

FAMILIES = {
    "smollm2": Family("llama", "decoder", "HuggingFaceTB/SmolLM2-135M-Instruct", _GROUPED),
    "distilgpt2": Family("gpt2", "decoder", "distilbert/distilgpt2"),
    "whisper": Family("whisper", "speech", "openai/whisper-tiny", _WHISPER),
    "t5": Family("t5", "translator", "google-t5/t5-small", {"num_decoder_layers": 2, "d_kv": 16}),
    "dinov2": Family("dinov2", "vision", "facebook/dinov2-small", _PATCHES),
    "resnet": Family(
        "resnet", "vision", "microsoft/resnet-50", {"depths": [1, 1], "hidden_sizes": [16, 32]}
    ),
    "bert": Family("bert", "encoder", small=_WIDE),
    "vit": Family("vit", "vision", small=_PATCHES | _WIDE),
    "qwen3": Family("qwen3", "decoder", small=_GROUPED),
    "gemma2": Family("gemma2", "decoder", small=_GROUPED | {"num_key_value_heads": 1}),
    "phi": Family("phi", "decoder", small=_WIDE),
    "gpt_neox": Family("gpt_neox", "decoder", small=_WIDE),
    "gptj": Family("gptj", "decoder", small={"rotary_dim": 8}),
    "cohere": Family("cohere", "decoder", small=_GROUPED),
}


def feeds(declared, batch=2, length=5, past=3):
    """Random inputs, given the name and the shape of each. A dynamic size has a name."""
    rng = np.random.default_rng(length)
    sizes = {"batch": batch, "length": length, "past": past, "target": length + 2}
    made = {}
    for name, shape in declared.items():
        shape = [sizes.get(size, size) if isinstance(size, str) else size for size in shape]
        if name.endswith("attention_mask"):
            is_cached = any(each.startswith("past") for each in declared)
            made[name] = np.ones((batch, length + past * is_cached), "int64")
            made[name][1:, -1] = length == 1
        elif name.endswith("ids"):
            made[name] = rng.integers(1, 100, shape)
        else:
            made[name] = rng.standard_normal(shape, "float32")
    return made


def model_of(family, small, eager):
    import torch
    import transformers as hf

    auto = hf.AutoModelForCausalLM if family.task == "decoder" else hf.AutoModel
    options = {"attn_implementation": "eager"} if eager else {}
    if not small:
        return auto.from_pretrained(family.checkpoint, dtype=torch.float32, **options).eval()
    config = hf.AutoConfig.for_model(family.model_type, **_SMALL, **family.small, pad_token_id=0)
    torch.manual_seed(0)
    model = auto.from_config(config, **options).eval()
    for weight in model.parameters():  # or the exporters would drop the biases, which are 0
        weight.data += 0.05 * torch.randn_like(weight)
    return model


def inputs_of(model, task):
    """The shape of each input."""
    config, text = model.config, ("batch", "length")
    if task == "vision":
        side = min(getattr(config, "image_size", 224), 224)
        return {"pixel_values": ("batch", 3, side, side)}
    if task == "speech":
        audio = "batch", config.num_mel_bins, 2 * config.max_source_positions
        return {"input_features": audio, "decoder_input_ids": text, "decoder_attention_mask": text}
    if task == "translator":
        return {"input_ids": text, "attention_mask": text, "decoder_input_ids": ("batch", "target")}
    if task == "encoder":
        return {"input_ids": text, "attention_mask": text}
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    depth = getattr(config, "head_dim", config.hidden_size // config.num_attention_heads)
    cache = {
        f"past_{part}_{layer}": ("batch", heads, "past", depth)
        for layer in range(config.num_hidden_layers)
        for part in ("key", "value")
    }
    return {"input_ids": text, "attention_mask": ("batch", "total"), **cache}


def on_tensors(model, names):
    """The model as a function from tensors to tensors."""
    import torch
    from transformers import DynamicCache

    class Flat(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, *tensors):
            given = {n: x for n, x in zip(names, tensors) if not n.startswith("past")}
            if not (past := tensors[len(given) :]):
                return self.model(**given)[0]
            cache = DynamicCache(list(zip(past[::2], past[1::2])))
            logits = self.model(**given, past_key_values=cache, use_cache=True).logits
            return logits, *[x for layer in cache.layers for x in (layer.keys, layer.values)]

    model.config.use_cache = False
    return Flat().eval()


def export(name, exporter, path, small=False, eager=False):
    import torch

    family = FAMILIES[name]
    model = model_of(family, small, eager)
    declared = inputs_of(model, family.task)
    axes = {
        name: {axis: size for axis, size in enumerate(shape) if isinstance(size, str)}
        for name, shape in declared.items()
    }
    presents = [name.replace("past", "present") for name in declared if name.startswith("past")]
    is_dynamo = exporter == "dynamo"
    torch.onnx.export(
        on_tensors(model, list(declared)),
        tuple(map(torch.from_numpy, feeds(declared).values())),
        path,
        input_names=list(declared),
        output_names=["output", *presents],
        opset_version=EXPORTERS[exporter],
        dynamo=is_dynamo,
        external_data=False,
        verbose=False,
        **({"dynamic_shapes": (tuple(axes.values()),)} if is_dynamo else {"dynamic_axes": axes}),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("families", nargs="*", metavar="family", help=", ".join(FAMILIES))
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--eager", action="store_true")
    parser.add_argument("--exporter", choices=EXPORTERS)
    args = parser.parse_intermixed_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    args.folder.mkdir(parents=True, exist_ok=True)
    usual = [name for name, family in FAMILIES.items() if args.small or family.checkpoint]
    for exporter in [args.exporter] if args.exporter else EXPORTERS:
        for name in args.families or usual:
            path = args.folder / f"{name}.{exporter}.onnx"
            try:
                if not path.exists():
                    export(name, exporter, path, args.small, args.eager)
                print(path, flush=True)
            except Exception as error:  # PyTorch cannot export every model both ways
                print(f"{path}: {type(error).__name__}: {str(error)[:600]}", flush=True)


if __name__ == "__main__":
    main()

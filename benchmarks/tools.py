"""Each tool through its API and its command, on a usual input and on one ten times the size.

    python -m benchmarks tools
    python -m benchmarks.tools [WORD ...]     only the rows whose titles have one of these words

Times are CPU seconds of one run. A command's include starting Python, imports, reading and writing.
"""

import math
import os
import random
import shlex
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import NamedTuple

import numpy as np

import termir
from termir import const, ops, testing, tools, var
from termir.discover import Discovery, Job
from termir.formats import sexpr
from termir.ir import BlockBuilder, Module, SizeVar
from termir.language import language_of
from termir.passes import load_rules

from .measure import apart, installed
from .programs import ROOT
from .report import skipped, table

LAYERS, WIDTH, HEADS = 6, 64, 4
PEEPHOLE = str(ROOT / "examples" / "peephole.py")
RULES = """
from termir import constant, ops, rule, tensor, wildcards
x, c = wildcards("x c")
square = rule("square", x**2, x * x, exact=False)
silu = rule("silu", x * ops.sigmoid(x), ops.nn.silu(x), exact=False)
scale = rule("scale", x / tensor(constant(c), dtype="float32"), x * (1 / c), when=x.ndim > 0,
             exact=False)
weights = rule("weights", -(x @ constant(c)), x @ -c, exact=False)
"""


def decoder(layers):
    """Transformer layers as an exporter spells them, with dynamic sizes and distinct weights."""
    batch, length, rng = SizeVar("batch"), SizeVar("length"), np.random.default_rng(0)
    builder = BlockBuilder([x := var("x", (batch, length, WIDTH))])

    def weight(*shape):
        return const(rng.normal(0, 0.1, shape).astype("float32"))

    def norm(x):
        return x / ops.sqrt(ops.mean(x**2, axis=[2], keepdims=True) + 1e-5) * weight(WIDTH)

    def heads(x, *axes):
        apart = ops.reshape(x @ weight(WIDTH, WIDTH), (batch, length, HEADS, WIDTH // HEADS))
        return ops.permute_dims(apart, axes=axes)

    for _ in range(layers):
        h = builder.emit(norm(x))
        scores = heads(h, 0, 2, 1, 3) @ heads(h, 0, 2, 3, 1) / math.sqrt(WIDTH // HEADS)
        mixed = ops.permute_dims(ops.nn.softmax(scores) @ heads(h, 0, 2, 1, 3), axes=(0, 2, 1, 3))
        x = builder.emit(x + ops.reshape(mixed, (batch, length, WIDTH)) @ weight(WIDTH, WIDTH))
        h = builder.emit(-(norm(x) @ weight(WIDTH, WIDTH)))
        x = builder.emit(x + (h * ops.sigmoid(h)) @ weight(WIDTH, WIDTH))
    return termir.get_pass("normalize")(Module({"main": builder.function(x, global_symbol="main")}))


def dump(layers):
    """Relay text as `print(mod)` gives it, without its constants."""
    lines = ["def @main(%v0: Tensor[(1, 8, 32, 32), float32]) {"]
    for n in range(8 * layers):
        lines += [
            f"  %{3 * n} = nn.conv2d(%v{n}, meta[relay.Constant][{2 * n}], padding=[1, 1, 1, 1], "
            "channels=8, kernel_size=[3, 3]) /* ty=Tensor[(1, 8, 32, 32), float32] */;",
            f"  %{3 * n + 1} = nn.bias_add(%{3 * n}, meta[relay.Constant][{2 * n + 1}]);",
            f"  %{3 * n + 2} = multiply(%{3 * n + 1}, 1f);",
            f"  let %v{n + 1} = nn.relu(%{3 * n + 2});",
        ]
    return "\n".join([*lines, f"  %v{8 * layers}", "}"])


def words_term(layers):
    """A term of examples/peephole.py, in which a rule fires on about every fourth node."""
    dice, text = random.Random(0), "x"
    for _ in range(50 * layers):
        part = dice.choice(["(Mul y {})", "(Not (Not (Shr y {})))", "(Shl (Shl z 1) {})"])
        text = f"({dice.choice(['Add', 'Xor'])} {text} {part.format(dice.randrange(1000))})"
    return text


def some_rules(layers):
    return "from termir import ops, rule, wildcards\nx, y = wildcards('x y')\n" + "".join(
        f"r{n} = rule('r{n}', (x + {n + 2}) - y, (x - y) + {n + 2}, exact=False)\n"
        for n in range(max(layers // LAYERS, 1))
    )


def encoder(layers):
    """PyTorch's own transformer, with an input."""
    import torch

    layer = torch.nn.TransformerEncoderLayer(WIDTH, HEADS, WIDTH, dropout=0, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)
    return model.requires_grad_(False), torch.ones(2, 5, WIDTH)


def _export(layers, path):
    import torch

    model, x = encoder(layers)
    axes = dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)
    torch.export.save(torch.export.export(model, (x,), dynamic_shapes=(axes,)), path)


def _compiled(backend, layers):
    import torch

    model, x = encoder(layers)
    return partial(torch.compile(model, backend=backend), x)


def _static(layers):
    return termir.get_pass("bind_symbolic_vars", binding_map={"batch": 1, "length": 8})(
        decoder(layers)
    )


FILES = {
    "rules.py": lambda _, path: path.write_text(RULES),
    "many.py": lambda layers, path: path.write_text(some_rules(layers)),
    "dump.rly": lambda layers, path: path.write_text(dump(layers)),
    "term.sexp": lambda layers, path: path.write_text(words_term(layers)),
    "model.onnx": lambda layers, path: termir.save(decoder(layers), path),
    "model.rly": lambda layers, path: termir.save(decoder(layers), path),
    "static.rly": lambda layers, path: termir.save(_static(layers), path),
    "model.pt2": _export,
}
"""How each input is written, the first time that a command names it."""


class Row(NamedTuple):
    title: str
    command: str
    prepare: Callable[[int], Callable[[], object]]
    """Given the number of layers, and with the files at hand, makes the call that is timed."""
    needs: str = "termir"


def _on(path, work):
    return lambda _: partial(work, termir.load(path))


def _examine(path, on=None):
    return [testing.examine_rule(rule, on=on) for rule in testing.rules_in_file(path)]


def _has_softmax(module):
    return any(call.op is ops.nn.softmax for call in testing.Case(module, ()).operators())


def _discovery(layers):
    """One more operator on a side makes about ten times the candidates."""
    return Job(("Add", "Sub", "Neg"), PEEPHOLE, size=1 + len(str(layers)))


def _peephole(_):
    rules = testing.verified(load_rules(PEEPHOLE))
    language = language_of(*rules.rules)
    return lambda: sexpr.dumps(rules(sexpr.load("term.sexp", language)), language)


ROWS = [
    Row("Test 1 or 10 rules", "test many.py", lambda _: partial(_examine, "many.py")),
    Row(
        "Test 4 rules on a model",
        "test rules.py --on model.rly",
        _on("model.rly", partial(_examine, "rules.py")),
    ),
    Row(
        "Apply them, and verify each firing",
        "opt model.rly --rules rules.py -o out.rly",
        _on("model.rly", lambda module: testing.verified(load_rules("rules.py"))(module)),
    ),
    Row(
        "Explain them",
        "explain model.rly --rules rules.py",
        _on("model.rly", lambda module: tools.explain(load_rules("rules.py"), module).report()),
    ),
    Row(
        "`fuse_layers`, to opset 23",
        "opt model.onnx -p fuse_layers --opset 23 -o out.onnx",
        _on(
            "model.onnx",
            lambda m: termir.save(termir.get_pass("fuse_layers")(m), "out.onnx", opset=23),
        ),
        "onnx",
    ),
    Row(
        "Saturate with `fast_math`",
        "opt model.rly -p fast_math --saturate -o out.rly",
        _on("model.rly", lambda module: termir.saturate(termir.get_pass("fast_math"))(module)),
    ),
    Row(
        "Compare by running",
        "equal --by-running model.rly model.rly --runs 10",
        _on("model.rly", lambda module: testing.compare_by_running(module, module, runs=10)),
    ),
    Row(
        "Reduce to one operator",
        "reduce model.rly --test 'grep -q softmax'",
        _on("model.rly", lambda module: testing.reduce_module(module, _has_softmax)),
    ),
    Row(
        "Discover rules of 2 or 3 operators",
        "discover --language {peephole} --operators Add,Sub,Neg --size {size} -o found.py",
        lambda layers: partial(Discovery(_discovery(layers)).run, 300, workers=1),
    ),
    Row("Rewrite a term of a user's language", "opt term.sexp --rules {peephole}", _peephole),
    Row(
        "Read, simplify and print a Relay dump",
        "opt dump.rly -p simplify",
        lambda _: lambda: termir.dumps(termir.get_pass("simplify")(termir.load("dump.rly"))),
    ),
    Row(
        "`tvm.LegalizeOps`",
        "opt static.rly -p tvm.LegalizeOps -o out.tvmscript",
        _on("static.rly", lambda module: termir.get_pass("tvm.LegalizeOps")(module)),
        "tvm",
    ),
    Row("Load .pt2", "check model.pt2", lambda _: partial(termir.load, "model.pt2"), "torch"),
    Row("Save .pt2", "", _on("model.pt2", lambda m: termir.save(m, "out.pt2")), "torch"),
    Row("`torch.compile`", "", partial(_compiled, "termir"), "torch"),
    Row("The same with PyTorch's `aot_eager`", "", partial(_compiled, "aot_eager"), "torch"),
]


def _enter(row, layers, folder):
    """Go to the folder for this size, and write there the files that the row needs."""
    (home := Path(folder, str(layers))).mkdir(exist_ok=True)
    os.chdir(home)
    for name in FILES.keys() & {*row.command.split(), *["model.pt2"] * ("pt2" in row.title)}:
        if not Path(name).exists():
            apart(FILES[name], layers, Path(name))


def _call_seconds(row, layers):
    work, start = row.prepare(layers), process_time()
    work()
    return process_time() - start


def _command_seconds(row, layers):
    fields = {"peephole": PEEPHOLE, "size": _discovery(layers).size}
    words = [word.format(**fields) for word in shlex.split(row.command)]
    start = sum(os.times()[2:4])
    subprocess.run([sys.executable, "-m", "termir", *words], check=True, capture_output=True)
    return sum(os.times()[2:4]) - start


def _measured(row, sizes, folder):
    """A first call on one layer pays for the imports. Each timed call is in a fork."""
    _enter(row, 1, folder)
    row.prepare(1)()
    calls, commands = [], []
    for layers in sizes:
        _enter(row, layers, folder)
        calls.append(apart(_call_seconds, row, layers))
        commands += [_command_seconds(row, layers)] if row.command else []
    return row.title, *calls, calls[-1] / calls[0], *commands


def report(quick, words=("",)):
    chosen = [row for row in ROWS if any(word in row.title for word in words)]
    usable = [row for row in chosen if installed(row.needs)]
    sizes = (1, 2) if quick else (LAYERS, 10 * LAYERS)
    with TemporaryDirectory() as folder:
        rows = (apart(_measured, row, sizes, folder) for row in usable)
        columns = f"Work|API, {sizes[0]} layers|{sizes[1]}|Growth|Command, {sizes[0]}|{sizes[1]}"
        yield from table(columns, rows)
    if missing := sorted({row.needs for row in chosen if row not in usable}):
        yield from skipped("some rows", ", ".join(missing))


if __name__ == "__main__":
    for line in report(False, sys.argv[1:] or ("",)):
        print(line, flush=True)

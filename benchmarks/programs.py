"""The programs that are measured, as text."""

import os
import runpy
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("TERMIR_SHARED", ROOT.parent / "shared"))
GENERATOR = SHARED / "bench" / "gen_transformer.py"
TENSOR = 'R.Tensor((4, 4), dtype="float32")'


@cache
def transformer(bindings):
    """One dataflow block of attention and feed-forward layers, with redundancy planted in it."""
    return runpy.run_path(str(GENERATOR))["generate"](bindings)


def _module(functions):
    lines = ["@I.ir_module", "class Module:"]
    for name, (params, body) in functions.items():
        lines += ["    @R.function", f"    def {name}({params}) -> {TENSOR}:"]
        lines += [f"        {line}" for line in body]
    return "\n".join(lines) + "\n"


def _dataflow(lines, result):
    inside = [*lines, f"out = R.tanh({result})", "R.output(out)"]
    return ["with R.dataflow():", *(f"    {line}" for line in inside), "return out"]


def _untidy(source, name):
    """Five bindings, among them an alias, a repeated call and a dead one."""
    return [
        f"{name}_a = R.add({source}, x)",
        f"{name}_b = {name}_a",
        f"{name}_c = R.add({source}, x)",
        f"{name}_d = R.exp({name}_c)",
        f"{name} = R.multiply({name}_b, {name}_c)",
    ]


def small_functions(bindings):
    """Functions of eleven bindings."""
    body = _dataflow([*_untidy("x", "u"), *_untidy("u", "v")], "v")
    return _module({f"f{n}": (f"x: {TENSOR}", body) for n in range(max(bindings // 11, 1))})


def nested_branches(bindings, depth=40):
    """Conditionals inside conditionals, as deep as Python's indentation lets TVM read them."""
    body, source = [], "x"
    for tower in range(max(bindings // (7 * depth), 1)):
        names = [f"t{tower}_{level}" for level in range(depth)]
        inner = [f"r{tower} = R.tanh({names[-1]})"]
        for name, outer in zip(names[::-1], [source, *names][-2::-1]):
            branch = [*(f"    {line}" for line in inner), "else:", f"    r{tower} = R.exp({name})"]
            inner = [*_untidy(outer, name), "if c:", *branch]
        body, source = body + inner, f"r{tower}"
    params = f'x: {TENSOR}, c: R.Tensor((), dtype="bool")'
    return _module({"main": (params, [*body, f"return {source}"])})


def wide_tuples(bindings, width=200):
    """Values that are packed into tuples, each field of which is then taken out."""
    lines, source = [], "x"
    for group in range(max(bindings // (3 * width), 1)):
        names = [f"g{group}_{field}" for field in range(width)]
        lines += [f"{name} = R.add({old}, x)" for name, old in zip(names, [source, *names])]
        lines.append(f"t{group} = ({', '.join(names)})")
        for field, name in enumerate(names):
            lines += [f"{name}_f = t{group}[{field}]", f"{name}_s = R.add({name}_f, {source})"]
            source = f"{name}_s"
    return _module({"main": (f"x: {TENSOR}", _dataflow(lines, source))})


def closures(bindings):
    """Relay text in which each few bindings make a closure and pass it to a function."""
    lines = ["def @twice(%f, %v) { %f(%f(%v)) }", "def @main(%v0: Tensor[(4), float32]) {"]
    steps = range(max(bindings // 4, 1))
    for n in steps:
        lines += [
            f"  let %a{n} = add(%v{n}, %v0);",
            f"  let %f{n} = fn (%y) {{ multiply(%y, %a{n}) }};",
            f"  let %b{n} = @twice(%f{n}, %v{n});",
            f"  let %v{n + 1} = tanh(%b{n});",
        ]
    return "\n".join([*lines, f"  %v{len(steps)}", "}"]) + "\n"

"""What holds of the package as a whole."""

import ast
import os
import subprocess
import sys
from graphlib import TopologicalSorter

from tests.support.outside import ROOT

LAYERS = ["term", "rewrite", "ir", "ops", "eval", "sweep", "pipeline", "passes", "analysis"]
LAYERS += ["language", "saturation", "formats", "tools", "testing", "prove", "discover", "cli"]


def python(code, **environment):
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def imports(path):
    """The dotted name of everything that a file imports, at its top or in a function."""
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            module = node.module.split(".") if node.module else ()
            yield from ([*base, *module, alias.name] for alias in node.names)


def test_imports_point_toward_terms():
    folders = {path.parent.name for path in ROOT.glob("termir/*/__init__.py")}
    assert folders | {"passes"} == set(LAYERS)
    wrong = [
        (str(path), ".".join(name))
        for height, layer in enumerate(LAYERS)
        for path in (ROOT / "termir" / layer).rglob("*.py")
        for name in imports(path)
        if name[0] == "termir_rules"
        or (name[0] == "termir" and name[1:] and name[1] not in LAYERS[: height + 1])
    ]
    assert wrong == []


def test_no_files_import_each_other_in_a_circle():
    paths = [*(ROOT / "termir").rglob("*.py"), *(ROOT / "rules").rglob("*.py")]
    files = {path.relative_to(ROOT).with_suffix("").parts: path for path in paths}
    files = {name[:-1] if name[-1] == "__init__" else name: path for name, path in files.items()}
    graph = {
        own: {name if name in files else name[:-1] for name in map(tuple, imports(path))} - {own}
        for own, path in files.items()
    }
    # A call holds an operator, which makes calls. Only the annotation is imported.
    graph["termir", "ir", "expr"].remove(("termir", "ir", "operator"))
    assert len(list(TopologicalSorter(graph).static_order())) >= len(files)


def test_built_in_passes_use_only_public_names():
    private = [
        (str(path), ".".join(name))
        for path in (ROOT / "rules").rglob("*.py")
        for name in imports(path)
        if name[0] == "termir" and any(part.startswith("_") for part in name)
    ]
    assert private == []


def test_importing_is_light_and_changes_nothing():
    python("""
import gc, sys, warnings, numpy
state = lambda: (gc.isenabled(), sys.getrecursionlimit(), numpy.geterr(), list(warnings.filters))
before = state()
import termir
assert state() == before
assert not {"hypothesis", "z3", "onnx", "torch", "tvm", "termir_rules"} & set(sys.modules)
""")


def test_output_does_not_depend_on_the_hash_seed():
    code = """
import termir
from termir.testing import Dice, Generator, Options
passes = termir.Pipeline("defunctionalize,simplify,lambda_lift,convert_to_dataflow,fuse_ops")
for seed in range(25):
    module = passes(Generator(Options()).case(Dice(seed)).module)
    print(termir.dumps(module), termir.dumps(module, "json"))
"""
    assert python(code, PYTHONHASHSEED="1") == python(code, PYTHONHASHSEED="2")


def test_every_operator_is_registered_on_import():
    """So that what a pickle or a JSON file names is there, whatever else has been read."""
    python("""
import termir
before = set(termir.ir.OPERATORS)
import termir.formats.relay, termir.formats.tvmscript, termir.testing
assert set(termir.ir.OPERATORS) == before
""")

"""Targets by name, so that each process can make its own."""

from __future__ import annotations

import re
from functools import cache
from importlib.util import find_spec
from inspect import isabstract, isclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from termir.language import language_in
from termir.pipeline.rules_file import run_rules_file
from termir.rewrite import Rule, Strategy, as_strategy
from termir.term import TermirError

from .own import TermirTarget
from .target import Subject, Target
from .terms import LanguageTarget

BUILT_IN = {
    "termir": "own:TermirTarget",
    "tvm": "apache_tvm:TVMTarget",
    "tvmscript": "compiled_by_tvm:CompiledByTVM",
    "inductor": "inductor:InductorTarget",
    "onnxruntime": "onnx.installed:OnnxRuntime",
    "onnxscript": "onnx.installed:OnnxScript",
    "onnxsim": "onnx.installed:OnnxSim",
    "onnxslim": "onnx.installed:OnnxSlim",
}


@cache
def load_target(name: str) -> Subject[Any]:
    """A built-in target; or what `FILE.py` defines, or its `FILE.py:NAME`, which is run.

    The type of its cases depends on the name, and callers only hand them back to it.
    """
    if name in BUILT_IN:
        return _installed(name, BUILT_IN[name])
    path, suffix, chosen = name.rpartition(".py")
    if not suffix or chosen[:1] not in ("", ":"):
        raise TermirError(
            f"expected {', '.join(BUILT_IN)} or FILE.py as the target, found {name!r}"
        )
    found = run_rules_file(path + suffix)
    if chosen and not (
        callable(found.get(chosen[1:])) or isinstance(found.get(chosen[1:]), (Rule, Subject))
    ):
        raise TermirError(f"{path}{suffix} defines no target, pass or rule named {chosen[1:]!r}")
    if _takes_onnx(function := found.get(chosen[1:]), Path(path + suffix)):
        return _installed(name, "onnx.optimiser:OnnxOptimiser", function)
    target = _target_in({chosen[1:]: found[chosen[1:]]} if chosen else found, name, bool(chosen))
    if type(target) is TermirTarget and (language := language_in(found)) is not None:
        return LanguageTarget(language, target.strategies)
    return target


def _installed(name: str, place: str, *args: object) -> Subject[Any]:
    try:
        target: Subject[Any] = resolve_name(f"{__package__}.{place}")(*args)
        missing = None if find_spec(target.package) else target.package
    except ModuleNotFoundError as error:
        missing = error.name
    if missing:
        raise TermirError(f"the target {name} needs the package {missing}, which is not installed")
    return target


def _takes_onnx(function: object, file: Path) -> bool:
    """By its first annotation; without one, by whether its file speaks of ONNX alone."""
    if not callable(function) or isclass(function) or isinstance(function, (Rule, Strategy)):
        return False
    if annotations := list(getattr(function, "__annotations__", {}).values()):
        return "ModelProto" in str(annotations[0])
    text = file.read_bytes()
    imports_termir = re.search(rb"^\s*(from|import) termir", text, re.MULTILINE)
    return bool(re.search(rb"onnx|\.graph\b|\bmodel\b", text)) and not imports_termir


def _target_in(values: dict[str, object], source: str, is_named: bool) -> Subject[Any]:
    """The last target; otherwise the passes, and the rules that are in none of them."""
    targets = [v for v in values.values() if isinstance(v, Subject)]
    kinds = [
        v for v in values.values() if isclass(v) and issubclass(v, Target) and not isabstract(v)
    ]
    if targets or kinds:
        return targets[-1] if targets else kinds[-1]()
    passes = {k: v for k, v in values.items() if isinstance(v, Strategy)}
    inside = {rule for strategy in passes.values() for rule in strategy.rules}
    passes |= {
        name: as_strategy(value)
        for name, value in values.items()
        if name not in passes and (callable(value) or isinstance(value, Rule))
        if is_named or (isinstance(value, Rule) and value not in inside)
    }
    if not passes:
        raise TermirError(
            f"{source} defines no target, pass or rule; for a plain function write {source}:NAME"
        )
    return TermirTarget(passes)

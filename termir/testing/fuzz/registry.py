"""Targets by name, so that each process can make its own."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from functools import cache
from importlib.util import find_spec
from inspect import isabstract, isclass
from pathlib import Path
from pkgutil import resolve_name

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
def load_target(name: str) -> Subject[object]:
    """A built-in target; or what `FILE.py` defines, or its `FILE.py:NAME`, which is run.

    The type of its cases depends on the name, and callers only hand them back to it.
    """
    target = _installed(name, BUILT_IN[name]) if name in BUILT_IN else _from_file(name)
    assert isinstance(target, Subject)
    return target


def _from_file(name: str) -> object:
    stem, suffix, rest = name.rpartition(".py")
    if not suffix or rest[:1] not in ("", ":"):
        raise TermirError(
            f"expected {', '.join(BUILT_IN)} or FILE.py as the target, found {name!r}"
        )
    path, chosen = stem + suffix, rest.removeprefix(":")
    found = run_rules_file(path)
    value = found.get(chosen)
    if rest and not (callable(value) or isinstance(value, (Rule, Subject))):
        raise TermirError(f"{path} defines no target, pass or rule named {chosen!r}")
    if _takes_onnx(value, Path(path)):
        return _installed(name, "onnx.optimiser:OnnxOptimiser", value)
    values = {chosen: value} if chosen else found
    if target := _target_among(values.values()):
        return target
    passes = _passes_among(values, name, is_named=bool(chosen))
    language = language_in(found)
    return TermirTarget(passes) if language is None else LanguageTarget(language, passes)


def _installed(name: str, place: str, *args: object) -> object:
    try:
        target = resolve_name(f"{__package__}.{place}")(*args)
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


def _target_among(values: Collection[object]) -> object:
    """The last target, or else an instance of the last class of targets, or else None."""
    if targets := [v for v in values if isinstance(v, Subject)]:
        return targets[-1]
    classes = [v for v in values if isclass(v) and issubclass(v, Target) and not isabstract(v)]
    return classes[-1]() if classes else None


def _passes_among(values: Mapping[str, object], source: str, is_named: bool) -> dict[str, Strategy]:
    """The passes, and the rules that are in none of them. A function counts if it was named."""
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
    return passes

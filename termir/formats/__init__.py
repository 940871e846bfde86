"""Programs as text and as files. Each format is imported when it is first used."""

from __future__ import annotations

from importlib import import_module
from os import PathLike, fspath
from os.path import splitext
from types import ModuleType

from termir.eval.machine import register_compiler
from termir.ir import (
    Binding,
    Block,
    Clause,
    ConstructorPattern,
    Expr,
    Module,
    SizeExpr,
    TuplePattern,
    Type,
    TypeDef,
    WildcardPattern,
)
from termir.pipeline.registry import register_family
from termir.term import TermirError, brief, show

__all__ = ["TEXT_FORMATS", "dumps", "format_of", "load", "parse", "save"]

TEXT_FORMATS = ("relay", "tvmscript", "json")
"""The formats that can be read from a string and written to one."""
_BINARY_FORMATS = ("onnx", "torch")
_SUFFIXES = {
    ".rly": "relay",
    ".tvmscript": "tvmscript",
    ".py": "tvmscript",
    ".onnx": "onnx",
    ".pt2": "torch",
    ".json": "json",
}


def __getattr__(name: str) -> ModuleType:
    if name not in (*TEXT_FORMATS, *_BINARY_FORMATS, "rec", "sexpr", "files"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _part(name)


def _part(name: str) -> ModuleType:
    return import_module(f"{__name__}.{name}")


def _text_format(name: str) -> ModuleType:
    if name not in TEXT_FORMATS:
        raise TermirError(f"there is no text format {name!r}; there are: {', '.join(TEXT_FORMATS)}")
    return _part(name)


def format_of(path: str | PathLike[str]) -> str:
    """The format that a file's suffix stands for."""
    if not isinstance(path, (str, PathLike)):
        raise TermirError(f"expected the path of a file, found a {type(path).__name__}")
    suffix = splitext(fspath(path))[1].lower()
    if suffix not in _SUFFIXES:
        raise TermirError(f"{fspath(path)}: expected a name that ends in {', '.join(_SUFFIXES)}")
    return _SUFFIXES[suffix]


def parse(text: str, format: str = "relay", **options: object) -> Module:
    """The typed module that a text spells. `options` go to the format's own `parse`."""
    if not isinstance(text, str):
        raise TermirError(f"expected a text to parse, found {brief(text)}")
    module: Module = _text_format(format).parse(text, **options)
    return module


def dumps(module: Module, format: str = "relay", **options: object) -> str:
    """A module as text, which `parse` reads back. `options` go to the format's own `dumps`."""
    if format == "relay" and isinstance(module, Expr):
        return str(_part(format).show_term(module, **options))
    if format != "json" and not isinstance(module, Module):
        raise TermirError(f"expected a module to print, found {brief(module)}")
    text: str = _text_format(format).dumps(module, **options)
    return text


def load(path: str | PathLike[str], **options: object) -> Module:
    """The module in a file, whose suffix tells its format. Nothing in it is executed."""
    format = format_of(path)
    if format in _BINARY_FORMATS:
        module: Module = _part(format).load(path, **options)
        return module
    return parse(_part("files").read_text(path), format, source=fspath(path), **options)


def save(module: Module, path: str | PathLike[str], **options: object) -> None:
    """Write a module in the format of the path's suffix. The file is replaced whole."""
    format = format_of(path)
    if format in _BINARY_FORMATS:
        _part(format).save(module, path, **options)
    else:
        _part("files").write_text(path, dumps(module, format, **options))


# The layers below know of TVM only through these two, and load it only by calling them.
register_compiler(lambda module, name: _part("tvm").compile_prim_func(module, name))
register_family("tvm", lambda name: _part("tvm").pass_maker(name))

show.register(Module, dumps)
_PATTERNS = (ConstructorPattern, TuplePattern, WildcardPattern)
for _kind in (Expr, Type, SizeExpr, Binding, Block, Clause, TypeDef, *_PATTERNS):
    show.register(_kind, lambda term: _part("relay").show_term(term, weights=False))

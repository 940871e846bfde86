"""A versioned JSON form for modules, and for terms of any language.

    {"format": "termir", "version": 1, "sha256": "...",
     "kinds": {"Symbol": ["name"], "calculus.Add": ["left", "right"]},
     "terms": [["Symbol", "x"], ["calculus.Add", 0, 0]],
     "root": {"term": 1}}

Each distinct term is one row, which refers to earlier rows by number, so sharing and the identity
of variables are kept and depth costs nothing. A name in a file is only ever looked up among the
kinds and operators that the process already has.
"""

from __future__ import annotations

import json
import math
import struct
from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from typing import TypeAlias, TypedDict, TypeVar

import numpy as np

from termir.ir import (
    Attrs,
    Definition,
    Effect,
    Expr,
    Function,
    Module,
    Op,
    TypeDef,
    Var,
    check,
    dtypes,
    function,
    get_op,
)
from termir.ops.opaque import OpaqueOp, opaque_op
from termir.term import (
    Field,
    Kind,
    ParseError,
    Role,
    Span,
    Term,
    TermirError,
    brief,
    collector_paused,
    free_vars,
    postorder,
)
from termir.term.borrowed import Borrowed

from .relay.deferred import DeferredOp, deferred_op

VERSION = 1

T = TypeVar("T", bound=Term)
Json: TypeAlias = "float | str | Sequence[Json] | Mapping[str, Json] | None"


class _Content(TypedDict):
    """The part of a file that its digest covers."""

    kinds: dict[str, list[str]]
    terms: list[list[Json]]
    root: Json


_compact = json.JSONEncoder(separators=(",", ":"), allow_nan=False, sort_keys=True).encode
_DOUBLE = struct.Struct(">d")


def _name(kind: Kind) -> str:
    """Our own kinds go by their bare names, so that they can move between files."""
    ours = kind.__module__.startswith(("termir.ir.", "termir.term."))
    return kind.__name__ if ours else f"{kind.__module__}.{kind.__qualname__}"


def _digest(document: _Content) -> str:
    content = _compact([document["kinds"], document["terms"], document["root"]])
    return sha256(content.encode()).hexdigest()


def dumps(subject: Module | Term) -> str:
    """A module or a term as JSON text, one term a line."""
    writer = _Writer()
    with collector_paused():
        if isinstance(subject, Module):
            root: Json = {"module": writer.module(subject)}
        elif isinstance(subject, Term):
            root = {"term": writer.add(subject)}
        else:
            raise TermirError(f"expected a module or a term, found {brief(subject)}")
        kinds = {name: [f.name for f in kind.parameters] for kind, name in writer.names.items()}
        if len(kinds) != len(writer.names):
            raise TermirError("the term has two kinds of one name: was a class defined again?")
        digest = _digest({"kinds": kinds, "terms": writer.rows, "root": root})
        rows = ",\n".join(map(_compact, writer.rows))
    return (
        f'{{"format":"termir","version":{VERSION},"sha256":"{digest}",\n'
        f'"kinds":{_compact(kinds)},\n"terms":[\n{rows}\n],\n"root":{_compact(root)}}}\n'
    )


class _Writer:
    def __init__(self) -> None:
        self.rows: list[list[Json]] = []
        self.numbers: dict[Term, int] = {}
        self.names: dict[Kind, str] = {}

    def module(self, module: Module) -> Json:
        return {
            "types": list(map(self.add, module.types)),
            "functions": [[name, self.add(value)] for name, value in module.definitions],
            "attrs": self.add(module.attrs),
            "global_infos": self.add(module.global_infos),
        }

    def add(self, root: Term) -> int:
        """The number of a term's row, which is written if it is new."""
        numbers = self.numbers
        for term in () if root in numbers else postorder(root, enter=lambda t: t not in numbers):
            if term not in numbers:
                kind = type(term)
                name = self.names.get(kind) or self.names.setdefault(kind, _name(kind))
                self.rows.append([name, *[self.field(term, field) for field in kind.parameters]])
                numbers[term] = len(self.rows) - 1
        return numbers[root]

    def field(self, term: Term, field: Field) -> Json:
        value = getattr(term, field.name)
        if field.role is Role.CHILD:
            return self.numbers[value]
        if field.role is Role.CHILDREN:
            return [self.numbers[child] for child in value]
        try:
            return self.data(value)
        except TypeError as error:
            raise TermirError(f"{type(term).__name__}.{field.name}: {error}") from None

    def data(self, value: object) -> Json:
        kind = type(value)
        match value:
            case None | int() | str() if value is None or kind in (int, str, bool):
                return value
            case Span():
                return {"span": [*value]}
            case tuple() if kind is tuple:
                return [self.data(item) for item in value]
            case Term():
                return {"term": self.add(value)}
            case DeferredOp():
                return {"deferred": value.relay_name}
            case OpaqueOp():
                return {"opaque": [value.name, int(value.effect)]}
            case Op():
                return {"op": value.name}
            case np.generic():
                return {"scalar": [dtypes.from_numpy(value.dtype), value.tobytes().hex()]}
            case float() if kind is float:
                return value if math.isfinite(value) else {"float": _DOUBLE.pack(value).hex()}
            case complex():
                return {"complex": self.data((value.real, value.imag))}
            case bytes() | Borrowed():
                return {"bytes": b64encode(value).decode()}
        raise TypeError(f"JSON has no form for {brief(value)}, a {kind.__name__}")


def parse(text: str, source: str = "<text>", *, kinds: Iterable[Kind] = ()) -> Module:
    """The module that `dumps` wrote. A lone expression becomes `main`; see also `loads`."""
    found = loads(text, source, kinds=kinds)
    if isinstance(found, Module):
        return found
    if not isinstance(found, Expr):
        kind = type(found).__name__
        raise ParseError(f"{source}: expected a program, found a {kind}: see formats.json.loads")
    if not isinstance(found, Function):
        found = function([var for var in free_vars(found) if isinstance(var, Var)], found)
    return Module().add(found.attrs.get("global_symbol", "main"), found)


def loads(text: str, source: str = "<text>", *, kinds: Iterable[Kind] = ()) -> Module | Term:
    """The module, or the term of any language, that `dumps` wrote.

    A kind is found by the module and name that it had then; those in `kinds`, by name alone.
    A module whose file has no digest, such as one that another program wrote, is checked.
    """
    reader = _Reader(kinds)
    try:
        with collector_paused():
            document = json.loads(text.removeprefix("\ufeff"))
            _check_header(document)
            if "sha256" in document and document["sha256"] != _digest(document):
                raise ParseError(
                    "the file is damaged: it does not match its digest; "
                    'if it was edited, remove "sha256"'
                )
            result = reader.read(document)
            if isinstance(result, Module) and "sha256" not in document:
                reader.place = "the module"
                check(result)
            return result
    except json.JSONDecodeError as error:
        span = Span(source, error.lineno, error.colno)
        raise ParseError(f"not valid JSON: {error.msg}", span) from None
    except RecursionError:
        cause = "the file is damaged: its values are nested too deeply"
    except ParseError as error:
        cause = error.message
    except TermirError as error:
        raise type(error)(f"{source}: in {reader.place}: {error}") from None
    except Exception as error:  # a kind's hooks may raise anything on fields of the wrong type
        detail = f"{error} is missing" if type(error) is KeyError else error
        cause = f"the file is damaged in {reader.place}: {detail}"
    raise ParseError(f"{source}: {cause}")


def _check_header(document: Json) -> None:
    if not isinstance(document, dict) or document.get("format") != "termir":
        raise ParseError('this JSON is not termir\'s: expected an object with "format": "termir"')
    version = document["version"]
    if type(version) is not int or version < 1:
        raise ParseError(f"expected a format version such as {VERSION}, found {brief(version)}")
    if version > VERSION:
        raise ParseError(
            f"the file has format version {version}, and this termir reads up to {VERSION}: "
            "a newer termir is needed"
        )


def _defined_kinds() -> dict[str, Kind]:
    """Every kind that has instances. Of a class that was defined again, the latest."""
    kinds: list[type[Term]] = [Term]
    for kind in kinds:
        kinds += [sub for sub in kind.__subclasses__() if "declared" in vars(sub)]
    return {_name(kind): kind for kind in kinds if not kind.is_abstract}


def _definition(term: Expr) -> Definition:
    if not isinstance(term, Definition):
        raise ValueError(f"expected a function, found {brief(term)}")
    return term


class _Reader:
    def __init__(self, kinds: Iterable[Kind]) -> None:
        self.given = {kind.__name__: kind for kind in kinds}
        self.terms: list[Term] = []
        self.place = "the header"

    def read(self, document: _Content) -> Module | Term:
        defined = _defined_kinds()
        layouts = {name: self.layout(name, f, defined) for name, f in document["kinds"].items()}
        for name, *values in document["terms"]:
            self.place = f"term {len(self.terms)}"
            kind, fields = layouts[str(name)]
            if len(values) != len(fields):
                raise ValueError(f"a {name} has {len(fields)} fields, found {len(values)}")
            self.terms.append(kind(**{f.name: self.field(f, v) for f, v in zip(fields, values)}))
        self.place = "the root"
        match document["root"]:
            case {"module": dict(parts)}:
                functions = {name: self.term(number, Expr) for name, number in parts["functions"]}
            case {"term": number}:
                return self.term(number, Term)
            case _:
                raise ValueError("expected a module or a term")
        if len(functions) != len(parts["functions"]) or not all(type(n) is str for n in functions):
            raise ValueError("each function needs a name of its own")
        types = [self.term(number, TypeDef) for number in parts["types"]]
        attrs, infos = (self.term(parts[key], Attrs) for key in ("attrs", "global_infos"))
        return Module({n: _definition(f) for n, f in functions.items()}, types, attrs, infos)

    def layout(
        self, name: str, fields: list[str], defined: dict[str, Kind]
    ) -> tuple[Kind, list[Field]]:
        """Fields go by name, so a kind may reorder its own, or gain some that have defaults."""
        module, _, bare = name.rpartition(".")
        kind = (self.given.get(bare) if module else None) or defined.get(name)
        if kind is None:
            raise ParseError(
                f"no node kind {name!r} is defined: import its module first, or pass it in kinds="
            )
        known = {field.name: field for field in kind.parameters}
        for field in fields:
            if field not in known:
                raise ParseError(f"the file gives {name} a field {field!r}, which it does not have")
        return kind, [known[field] for field in fields]

    def term(self, number: Json, kind: type[T]) -> T:
        if type(number) is not int or not 0 <= number < len(self.terms):
            raise ValueError(f"expected the number of an earlier term, found {brief(number)}")
        if not isinstance(term := self.terms[number], kind):
            raise ValueError(f"term {number} is no {kind.__name__}")
        return term

    def field(self, field: Field, value: Json) -> object:
        if field.role is Role.CHILD:
            return self.term(value, Term)
        if field.role is Role.CHILDREN:
            if not isinstance(value, list):
                raise ValueError(f"expected a list of terms, found {brief(value)}")
            return tuple([self.term(number, Term) for number in value])
        return self.data(value)

    def data(self, value: Json) -> object:
        if isinstance(value, list):
            return tuple([self.data(item) for item in value])
        if not isinstance(value, dict):
            return value
        match list(value.items()):
            case [("term", number)]:
                return self.term(number, Term)
            case [("op", str(name))]:
                return get_op(name)
            case [("span", [str(source), int(line), int(column)])]:
                return Span(source, line, column)
            case [("bytes", str(text))]:
                return b64decode(text, validate=True)
            case [("opaque", [str(name), int(effect)])]:
                return opaque_op(name, Effect(effect))
            case [("deferred", str(name))]:
                return deferred_op(name)
            case [("float", str(bits))]:
                return _DOUBLE.unpack(bytes.fromhex(bits))[0]
            case [("complex", parts)]:
                match self.data(parts):
                    case (float(real) | int(real), float(imaginary) | int(imaginary)):
                        return complex(real, imaginary)
            case [("scalar", [str(dtype), str(bits)])]:
                return np.frombuffer(bytes.fromhex(bits), dtypes.to_numpy(dtype))[0]
        raise ValueError(f"{brief(value)} is not a value")

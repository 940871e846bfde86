"""The text of what takes no statement to write: names, sizes, types, constants and attributes."""

from __future__ import annotations

import json
import keyword
import math
import unicodedata
from collections.abc import Container, Iterable

from termir.formats.placeholders import RELAY_KEY, is_placeholder
from termir.ir import (
    ANY,
    Attrs,
    Constant,
    DataTypeImm,
    ExternFunc,
    FuncType,
    PrimType,
    PrimValue,
    Shape,
    ShapeExpr,
    ShapeType,
    Size,
    SizeExpr,
    SizeOp,
    SizeVar,
    StringImm,
    TensorType,
    TupleType,
    Type,
    UnsupportedError,
    Var,
    const,
)
from termir.ops.layout import IndexMap, index_map_at
from termir.term import Term, Variable, brief, postorder

from .expressions import METADATA, PRELUDE
from .metadata import KEY

MAX_DEPTH = 60
"""How deep types, sizes and tuples may nest; Python reads at most 200 open parentheses."""
MAX_LENGTH = 1 << 22
"""How long the text of one type or size may be; one that shares its parts can unfold hugely."""

NEW_METADATA = "new_metadata"
"""The table of constants in a text that also refers to a `metadata` that was left out."""

_RESERVED = frozenset(
    {*PRELUDE, *keyword.kwlist, "Module", "cls", METADATA, NEW_METADATA, "__debug__"}
)
_INLINE_DTYPES = frozenset({"bool", "float16", "float32", "float64"}) | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
_MAX_FLOAT32 = 3.4028234663852886e38
"""`T.float64` refuses a larger number. Written bare, it is a float64 too."""
_MAX_EMPTY_ROWS = 1024
_ATOM = 9
_INFIX = {
    **{"add": ("+", 5), "sub": ("-", 5), "mul": ("*", 6)},
    **{"floordiv": ("//", 6), "floormod": ("%", 6), "div": ("/", 6), "eq": ("==", 4)},
    **{"ne": ("!=", 4), "lt": ("<", 4), "le": ("<=", 4), "gt": (">", 4), "ge": (">=", 4)},
}
_COMPARISON = 4


def quoted(text: str) -> str:
    return json.dumps(text) if text.isascii() else repr(text)


def tupled(parts: list[str]) -> str:
    return f"({', '.join(parts)}{',' * (len(parts) == 1)})"


def number(value: float | None) -> str:
    return f'float("{value}")' if type(value) is float and not math.isfinite(value) else repr(value)


class Names:
    """Hands out Python identifiers, each once."""

    def __init__(self, reserved: Iterable[str] = _RESERVED) -> None:
        self.taken = dict.fromkeys(reserved, 0)

    def fresh(self, hint: str, avoid: Container[str] = ()) -> str:
        if not (hint.isascii() and hint.isidentifier()):
            hint = unicodedata.normalize("NFKC", hint)
            hint = "".join(c if f"_{c}".isidentifier() else "_" for c in hint)
            hint = unicodedata.normalize("NFKC", hint if hint.isidentifier() else f"v{hint}")
        name, taken = hint, self.taken
        while name in taken or name in avoid:
            taken[hint] = taken.get(hint, 0) + 1
            name = f"{hint}_{taken[hint]}"
        taken[name] = 0
        return name


class Speller:
    def __init__(self, table: str) -> None:
        self.table = table
        """The name under which the text defines its constants."""
        self.has_placeholders = False
        self.names = Names()
        self.variables: dict[Term, str] = {}
        self.constants: dict[Constant, int] = {}
        self.type_vars: dict[str, None] = {}
        """The sizes of signatures, which the file declares at its top."""
        self.local_sizes: set[str] = set()
        """The sizes that bodies declare. TVM lets no name be of both sorts."""
        self.undeclared: list[str] = []
        self.in_signature = False
        self.open_types: dict[Type, str] = {}
        self._closed: dict[Term, str] = {}

    def name(self, var: Variable) -> str:
        """The name of a variable. A size gets one, and a declaration, when it is first met."""
        if var not in self.variables:
            if type(var) is not SizeVar:
                raise UnsupportedError(f"the variable {var.name} is free")
            avoid = self.local_sizes if self.in_signature else self.type_vars
            name = self.variables[var] = self.names.fresh(var.name, avoid)
            if self.in_signature:
                self.type_vars[name] = None
            else:
                self.local_sizes.add(name)
                self.undeclared.append(name)
        return self.variables[var]

    def size(self, size: Size | float) -> str:
        if type(size) is SizeVar:
            return self.name(size)
        if not isinstance(size, SizeExpr):
            return number(size)
        done: dict[Term, tuple[str, int, int]] = {}
        for part in postorder(size, enter=lambda term: type(term) is SizeOp):
            if type(part) is SizeOp:
                text, level = self._operation(part, done)
                depths = [done[child][2] for child in part.children()]
                depth = max(depths, default=0) + (text[0] == "(" or text[-1] == ")")
                done[part] = _within_limits(text, depth, "a size"), level, depth
            elif isinstance(part, Variable):
                done[part] = self.name(part), _ATOM, 0
        return done[size][0]

    def _operation(self, size: SizeOp, done: dict[Term, tuple[str, int, int]]) -> tuple[str, int]:
        """The text, and how tightly it binds."""
        args = [done[arg] if arg in done else (self.data(arg), _ATOM) for arg in size.args]
        if size.op == "value":
            return args[0][0], _ATOM
        if size.op in _INFIX and len(args) == 2:
            symbol, level = _INFIX[size.op]
            (left, left_level, *_), (right, right_level, *_) = args
            left = f"({left})" if left_level < level + (level == _COMPARISON) else left
            return f"{left} {symbol} {f'({right})' if right_level <= level else right}", level
        if size.op == "broadcast":
            (a, *_), (b, *_) = args
            return f"T.Select({b} == 1, {a}, {b})", _ATOM
        name = {"select": "Select", "not": "Not", "and": "And", "or": "Or"}.get(size.op, size.op)
        if not name.isidentifier() or keyword.iskeyword(name):
            raise UnsupportedError(f"TVMScript has no function {name!r} of sizes")
        texts = [text for text, *_ in args]
        if name in ("Select", "if_then_else"):  # bare numbers would be of 32 bits
            texts = [f"T.int64({t})" if type(a) is int else t for t, a in zip(texts, size.args)]
        return f"T.{name}({', '.join(texts)})", _ATOM

    def sizes(self, shape: Shape) -> list[str]:
        """In a signature, Python would evaluate arithmetic on a TypeVar, so that is quoted."""
        quote = self.in_signature
        texts = [str(size) if type(size) is int else self.size(size) for size in shape]
        return [
            quoted(t) if quote and not t.lstrip("-").isalnum() and not t.isidentifier() else t
            for t in texts
        ]

    def type(self, ty: Type) -> str:
        text = self._closed.get(ty) or self.open_types.get(ty)
        if text is None:
            done: dict[Term, tuple[str, int]] = {}
            for part in postorder(ty, enter=lambda term: type(term) in (TupleType, FuncType)):
                if isinstance(part, Type):
                    depth = 1 + max((done[c][1] for c in part.children() if c in done), default=0)
                    done[part] = (
                        _within_limits(self._type(part, done, part is not ty), depth, "a type"),
                        depth,
                    )
            text = (self.open_types if ty.is_open else self._closed)[ty] = done[ty][0]
        return text

    def _type(self, ty: Type, done: dict[Term, tuple[str, int]], is_part: bool) -> str:
        match ty:
            case TensorType():
                return self._tensor_type(ty)
            case ShapeType(values) if values is None or None in values:
                return f"R.Shape(ndim={-1 if values is None else len(values)})"
            case ShapeType(tuple(values)):
                return f"R.Shape([{', '.join(self.sizes(values))}])"
            case PrimType(dtype):
                return f'R.Prim("{dtype}")' if is_part else f"T.{dtype}"
            case TupleType(fields):
                return _applied("R.Tuple", [done[field][0] for field in fields])
            case FuncType(None, ret, pure):
                options = [f"ret={done[ret][0]}"] * (ret is not ANY) + ["purity=True"] * pure
                return _applied("R.Callable", options)
            case FuncType(tuple(params), ret, pure, ()):
                return f"R.Callable({tupled([done[p][0] for p in params])}, {done[ret][0]}, {pure})"
        if ty is ANY:
            return "R.Any"
        what = {"RefType": "references", "DataType": "data types"}.get(type(ty).__name__)
        raise UnsupportedError(f"TVMScript has no {what or 'polymorphism'}, as in {brief(ty)}")

    def _tensor_type(self, ty: TensorType) -> str:
        parts, rank = [], []
        if ty.shape_var is not None:
            parts.append(self.name(ty.shape_var))
        elif ty.shape is not None and None in ty.shape:
            rank.append(f"ndim={len(ty.shape)}")
        elif ty.shape is not None:
            parts.append(tupled(self.sizes(ty.shape)))
        if ty.dtype is not None:
            parts.append(f'dtype="{ty.dtype}"')
        if ty.sharding is not None:
            mesh, placement = map(quoted, ty.sharding)
            return _applied("R.DTensor", [*parts, f"device_mesh={mesh}, {placement=!s}", *rank])
        device = [] if ty.vdevice is None else [f"vdevice={quoted(ty.vdevice)}"]
        return _applied("R.Tensor", parts + rank + device)

    def literal(self, term: Term) -> str | None:
        """The text of a term without operands, as an operand; None if it is not such a term."""
        if type(term) is Constant:
            return self._closed.get(term) or self._closed.setdefault(term, self._constant(term))
        if is_placeholder(term):
            self.has_placeholders = True
            return f"metadata[{quoted(term.attrs.get('key', RELAY_KEY))}][{term.attrs['index']:d}]"
        if type(term) is ShapeExpr:
            return f"R.shape([{', '.join(map(self.size, term.values))}])"
        if type(term) is PrimValue:
            text = self.size(term.value)
            plain = isinstance(term.value, SizeExpr) or term.dtype == "int64"
            if term.dtype == "float64" and isinstance(term.value, float):
                plain = _MAX_FLOAT32 < abs(term.value) < math.inf
            return text if plain else f"T.{term.dtype}({text})"
        if type(term) is ExternFunc:
            return f"R.ExternFunc({quoted(term.symbol)})"
        if isinstance(term, StringImm | DataTypeImm):
            return f"R.{'str' if type(term) is StringImm else 'dtype'}({quoted(term.value)})"
        return None

    def _constant(self, constant: Constant) -> str:
        data, ty = constant.data, constant.ty
        if ty.sharding is not None and not data.shape:
            return f"R.dist.const({number(data.item())}, {self.type(ty)})"
        if not data.shape and ty.dtype in _INLINE_DTYPES:
            value = data.item()
            for candidate in (float(str(data[()])), value) if type(value) is float else (value,):
                if const(candidate, ty.dtype).raw == constant.raw and candidate == value:
                    return f'R.const({number(candidate)}, "{ty.dtype}")'
        if data.shape[-1:] == (0,) and 0 < math.prod(data.shape[:-1]) <= _MAX_EMPTY_ROWS:
            return f'R.const({data.tolist()}, "{ty.dtype}")'  # TVM cannot load these from metadata
        if (
            not data.size and ty.sharding is None and data.ndim > 1
        ):  # nor these, which no list spells
            return f'R.zeros(R.shape({list(data.shape)}), "{ty.dtype}")'
        index = self.constants.setdefault(constant, len(self.constants))
        return f'{self.table}["{KEY}"][{index}]'

    def data(self, value: object) -> str:
        """The value of an attribute."""
        if value is None or isinstance(value, (int, float)):
            return number(value)
        if isinstance(value, str):
            return quoted(value)
        if isinstance(value, tuple):
            return f"[{', '.join(map(self.data, value))}]"
        if isinstance(value, Attrs):
            return "{" + ", ".join(f"{quoted(k)}: {self.data(v)}" for k, v in value.items()) + "}"
        if isinstance(value, SizeExpr):
            return self.size(value)
        if isinstance(value, Var):
            return self.name(value)
        if not isinstance(value, Term) or (text := self.literal(value)) is None:
            raise UnsupportedError(f"TVMScript cannot have {brief(value)} as an attribute")
        return text

    def index_map(self, index_map: IndexMap) -> str:
        axes = [SizeVar(f"i{axis}") for axis in range(index_map[0])]
        indices = index_map_at(index_map, axes)
        self.variables |= {axis: self.names.fresh(axis.name) for axis in axes}
        body = tupled([self.size(index) for index in indices])
        names = [self.variables.pop(axis) for axis in axes]
        for name in names:
            del self.names.taken[name]
        return f"T.index_map(lambda {', '.join(names)}: {body})"


def _applied(name: str, arguments: list[str]) -> str:
    return f"{name}({', '.join(arguments)})" if arguments else name


def _within_limits(text: str, depth: int, what: str) -> str:
    if depth > MAX_DEPTH or len(text) > MAX_LENGTH:
        raise UnsupportedError(f"{what} is too large, or nests too deeply, for TVMScript")
    return text

"""Types, sizes, attributes and names as text."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

from termir import ir
from termir.ir import FuncType, SizeOp, TensorType, Type
from termir.term import Term, Variable, postorder

from .lexer import is_name, quoted
from .literals import NAMED_NUMBERS, real_text
from .parse_expressions import KEYWORDS
from .parse_types import DTYPE_ALIASES, NAMED_VALUES, PURITIES, SIZE_INFIX

Piece: TypeAlias = str | Term
"""Text, or a type or size that is still to be printed."""

_TYPE_KEYWORDS = {"Tensor", "Ref", "ref", "Shape", "Prim", "Any", "_", "fn", *PURITIES}
_INFIX = {name: symbol for symbol, name in SIZE_INFIX.items()}
_LARGE_TYPE = 40
"""A type with more unlabelled nodes than this gets a label, and is written only once."""


def bare(name: str, reserved: bool = False) -> str:
    plain = is_name(name) and name.isprintable() and name not in NAMED_NUMBERS
    return name if plain and not reserved else f"${quoted(name)}"


def marked(sigil: str, name: str) -> str:
    return sigil + (name if is_name(name) and name.isprintable() else quoted(name))


def type_name(name: str) -> str:
    builtin = name in _TYPE_KEYWORDS or name in DTYPE_ALIASES or ir.dtypes.is_dtype(name)
    return bare(name, builtin)


def _size_name(name: str) -> str:
    return bare(name, name in NAMED_VALUES or name == "Any")


class Names:
    """Gives distinct variables distinct names, as close to their own as it can."""

    def __init__(self, spell: Callable[[str], str], taken: Iterable[str] = ()) -> None:
        self.spell = spell
        self.of: dict[Term, str] = {}
        self.short = False
        """Whether a name that is a path, as exporters make them, is cut to its last part."""
        self._suffixes = dict.fromkeys(taken, 0)

    def __call__(self, var: Variable) -> str:
        if var not in self.of:
            name = hint = str(var.name).rpartition("/")[2] if self.short else str(var.name)
            while name in self._suffixes:
                self._suffixes[hint] += 1
                name = f"{hint}_{self._suffixes[hint]}"
            self._suffixes[name] = 0
            self.of[var] = self.spell(name)
        return self.of[var]


class TypePrinter:
    """Its texts must be used once each and in the order made, since they may define labels."""

    def __init__(self, type_names: Iterable[str] = ()) -> None:
        self.variable = Names(lambda name: marked("%", name))
        self._type_variable = Names(type_name, type_names)
        self._size_variable = Names(_size_name)
        self._texts: dict[Term, str] = {}
        self._weights: dict[Term, int] = {}
        self._large: set[Term] = set()

    def type(self, root: Term) -> str:
        """A type or a size."""
        if root in self._texts:
            return self._texts[root]
        weights = self._weights
        for term in postorder(root, enter=lambda term: term.interned and term not in weights):
            if term not in weights:
                inside = term.children() if term.interned else ()
                weights[term] = 1 + sum(weights[child] for child in inside)
                if weights[term] > _LARGE_TYPE:
                    weights[term] = 1
                    self._large.add(term)
        out: list[str] = []
        stack: list[Piece] = [root]
        while stack:
            item = stack.pop()
            if isinstance(item, str):
                out.append(item)
            elif item in self._texts:
                out.append(self._texts[item])
            elif item in self._large:
                self._texts[item] = label = f"#{len(self._texts)}"
                stack += reversed([f"{label} := ", *self._pieces(item)])
            else:
                stack += reversed(self._pieces(item))
        text = "".join(out)
        if ":=" not in text:
            self._texts[root] = text
        return text

    def _pieces(self, term: Term) -> list[Piece]:
        match term:
            case TensorType():
                return self._tensor(term)
            case ir.TupleType(fields):
                return _listed("(", fields, ",)" if len(fields) == 1 else ")")
            case ir.DataType(name, args):
                return _listed(f"{type_name(name)}[", args, "]") if args else [type_name(name)]
            case FuncType(params, ret, pure, type_params, sizes):
                head = f"{'' if pure else 'impure '}fn {self.binders(type_params, sizes)}"
                inputs = ["?"] if params is None else _listed("(", params, ")")
                return [head, *inputs, " -> ", ret]
            case ir.RefType(content):
                return ["Ref[", content, "]"]
            case ir.ShapeType(values):
                return ["Shape[", *self._shape(values), "]"]
            case ir.PrimType(dtype):
                return [f"Prim[{dtype}]"]
            case ir.TypeVar():
                return [self._type_variable(term)]
            case ir.SizeVar():
                return [self._size_variable(term)]
            case SizeOp("value", (var,)) if isinstance(var, ir.Var):
                return [self.variable(var)]
            case SizeOp(op, args):
                parts = [self._size(arg) for arg in args]
                if op in _INFIX and len(args) == 2:
                    return ["(", parts[0], f" {_INFIX[op]} ", parts[1], ")"]
                return _listed(f"{_size_name(op)}(", parts, ")")
            case ir.AnyType():
                return ["Any"]
        raise ir.UnsupportedError(f"Relay text has no form for a {type(term).__name__} here")

    def _size(self, size: object) -> Piece:
        return size if isinstance(size, Term) else self.attribute_value(size)

    def _shape(self, shape: ir.Shape | None) -> list[Piece]:
        if shape is None:
            return ["?"]
        return _listed("(", ["?" if size is None else self._size(size) for size in shape], ")")

    def _tensor(self, ty: TensorType) -> list[Piece]:
        more = ""
        if ty.vdevice is not None:
            more += f", vdevice={quoted(ty.vdevice)}"
        if ty.sharding is not None:
            more += f", sharding={': '.join(map(quoted, ty.sharding))}"
        if ty.shape_var is not None:
            more += f", shape_var={self.variable(ty.shape_var)}"
        if ty.shape == () and ty.dtype and not more:
            return [ty.dtype]
        return ["Tensor[", *self._shape(ty.shape), f", {ty.dtype or '?'}{more}]"]

    def size(self, size: object) -> str:
        return self.type(size) if isinstance(size, Term) else self.attribute_value(size)

    def types(self, types: Sequence[Type]) -> str:
        """Type arguments, if there are any."""
        return f"[{', '.join(map(self.type, types))}]" if types else ""

    def binders(self, type_params: Sequence[ir.TypeVar], sizes: Sequence[ir.SizeVar]) -> str:
        bound = ", ".join(map(self._size_variable, sizes))
        names = ", ".join(map(self._type_variable, type_params))
        return f"[{names}]" * bool(type_params) + f"<{bound}>" * bool(sizes)

    def attributes(self, attrs: Mapping[str, object] | ir.Attrs) -> list[str]:
        return [f"{bare(name)}={self.attribute_value(value)}" for name, value in attrs.items()]

    def attribute_value(self, value: object) -> str:
        if value is None or isinstance(value, int):
            return str(value) if value is None or type(value) is bool else str(int(value))
        if isinstance(value, float):
            return f"{real_text(value)}f"
        if isinstance(value, str):
            return quoted(value)
        if isinstance(value, tuple):
            return f"[{', '.join(map(self.attribute_value, value))}]"
        if isinstance(value, ir.Attrs):
            return f"{{{', '.join(self.attributes(value))}}}"
        if isinstance(value, (Type, ir.SizeExpr)):
            return f"{'type' if isinstance(value, Type) else 'size'}({self.type(value)})"
        if isinstance(value, ir.Expr):
            return f"expr({self.aside(value)})"
        raise ir.UnsupportedError(f"Relay text has no form for an attribute of {type(value)}")

    aside: Callable[[ir.Expr], str]
    """An expression on its own, which the printer of expressions supplies."""


def constructor_name(name: str, reserved: bool = False) -> str:
    return bare(name, reserved or name in KEYWORDS)


def _listed(opener: str, items: Sequence[Piece], closer: str) -> list[Piece]:
    return [opener, *[piece for item in items for piece in (", ", item)][1:], closer]

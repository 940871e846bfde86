"""The grammar of types, sizes and attributes, and the scopes of the names in them."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import TypeAlias, TypeVar

from termir import ir
from termir.formats.placeholders import is_placeholder, with_type
from termir.ir import ANY, DataType, FuncType, SizeOp, SizeVar, TensorType, Type
from termir.term import ParseError, Task, TermirError, trampoline

from . import meta
from .lexer import END, Cursor, Source
from .literals import is_number, read_number
from .partial import (
    REFERENCE,
    TUPLE,
    Head,
    Partial,
    Purity,
    Unknown,
    compound,
    finish,
    has_unknowns,
)
from .syntax import Attribute, Attributes, Binder, Body, Quoted, Sort

V = TypeVar("V", SizeVar, ir.TypeVar)
Named: TypeAlias = Binder | SizeVar | ir.TypeVar
N = TypeVar("N", bound=Named)
Key: TypeAlias = "tuple[type[object], str]"
"""Variables, sizes and type variables each have names of their own."""

DTYPE_ALIASES = {"int": "int32", "uint": "uint32", "float": "float32"}
PURITIES = {"pure": True, "impure": False}
NAMED_VALUES = {"True": True, "False": False, "None": None, "nullptr": None}
SIZE_INFIX = {"+": "add", "-": "sub", "*": "mul"}
_SIZE_ARITIES = dict.fromkeys(ir.sizes.FUNCTIONS, 2) | {
    "not": 1,
    "select": 3,
    "if_then_else": 3,
    "value": -1,
}
_MAX_NESTING = 50
"""Of lists and tables in one attribute."""
_MAX_QUOTING = 4


class TypeParser(Cursor):
    def __init__(self, source: Source, table: meta.MetaTable) -> None:
        super().__init__(source)
        self.table = table
        self.scope: dict[Key, Named | None] = {}
        self.shadowed: list[tuple[Key, Named | None]] = []
        self.new_sizes: list[SizeVar] | None = None
        """Where a size that is not in scope is declared by its first use."""
        self.quoting = 0
        self.placeholders: dict[ir.Expr, Type] = {}
        self.begin()

    def begin(self) -> None:
        """Start on a definition of the module."""
        self.leave(0)
        self.uses: dict[tuple[Sort, str], int] = {}
        self.latest: dict[Key, Named] = {}
        """The last thing of each name in this definition, in scope or not."""
        self.labels: dict[str, Partial | Attribute] = {}

    def enter(self, name: str, value: Named) -> None:
        key = type(value), name
        self.shadowed.append((key, self.scope.get(key)))
        self.scope[key] = self.latest[key] = value

    def lookup(self, kind: type[N], name: str) -> N | None:
        found = self.scope.get((kind, name))
        return found if isinstance(found, kind) else None

    def leave(self, mark: int) -> None:
        while len(self.shadowed) > mark:
            key, outer = self.shadowed.pop()
            self.scope[key] = outer

    def declare(self, kind: type[V], name: str) -> V:
        """A name whose scope has ended keeps its variable, which a shared node may mention."""
        old = self.latest.get((kind, name))
        var = old if isinstance(old, kind) and self.lookup(kind, name) is None else kind(name)
        self.enter(name, var)
        return var

    def variables(self, kind: type[V], opener: str, closer: str) -> list[V]:
        """`[A, B]` or `<n, m>`, if it is there."""
        found: dict[str, V] = {}
        if self.accept(opener):
            while self.more(closer):
                name = self.name("a parameter's name")
                if name in found:
                    raise self.error(f"the parameter {name} is declared twice", self.at - 1)
                found[name] = self.declare(kind, name)
                if self.accept(":"):
                    self.expect("Type")
        return list(found.values())

    def purity(self) -> Purity:
        stated = PURITIES.get(self.peek())
        self.at += stated is not None
        return Purity(stated)

    def labelled(self, parse: Callable[[], Task[Partial | Attribute]]) -> Task[Partial | Attribute]:
        """`#0 := x` names a type or size, and `#0` repeats it."""
        label = self.peek()
        self.at += 1
        if self.accept(":="):
            self.labels[label] = yield parse()
        return self.labels.get(label)

    def mislabelled(self, at: int) -> ParseError:
        return self.error(f"{self.tokens[at]} is not defined as something that can stand here", at)

    def partial_type(self) -> Task[Partial]:
        token, at = self.peek(), self.at
        if token[:1] == "#":
            if not isinstance(named := (yield from self.labelled(self.partial_type)), Partial):
                raise self.mislabelled(at)
            return named
        if token == "fn" or token in PURITIES:
            return (yield from self.function_type())
        if self.accept("("):
            return compound(TUPLE, (yield from self.types(")")))
        name = self.name("a type")
        if token == "Tensor":
            return (yield from self.tensor_type())
        if token in DTYPE_ALIASES or ir.dtypes.is_dtype(token):
            return TensorType((), DTYPE_ALIASES.get(token, token))
        if token in ("_", "Any"):
            return Unknown() if token == "_" else ANY
        if token in ("Ref", "ref", "Shape", "Prim"):
            return (yield from self.bracketed_type(token))
        if (variable := self.lookup(ir.TypeVar, name)) is not None:
            return variable
        self.uses.setdefault(("type", name), at)
        args = (yield from self.types("]")) if self.accept("[") else []
        return compound(Head(DataType, name), args)

    def types(self, closer: str) -> Task[list[Partial]]:
        found = []
        while self.more(closer):
            found.append((yield self.partial_type()))
        return found

    def bracketed_type(self, keyword: str) -> Task[Partial]:
        opener, closer = "()" if keyword == "ref" else "[]"
        self.expect(opener)
        result: Partial
        if keyword == "Shape":
            result = ir.ShapeType((yield from self.shape()))
        elif keyword == "Prim":
            result = ir.PrimType(self.dtype())
        else:
            result = compound(REFERENCE, [(yield self.partial_type())])
        self.expect(closer)
        return result

    def function_type(self) -> Task[Partial]:
        purity, mark = self.purity(), len(self.shadowed)
        self.expect("fn")
        type_params = tuple(self.variables(ir.TypeVar, "[", "]"))
        sizes = tuple(self.variables(SizeVar, "<", ">"))
        outer, self.new_sizes = self.new_sizes, None
        params = None
        if not self.accept("?"):
            self.expect("(")
            params = yield from self.types(")")
        self.expect("->")
        ret = yield self.partial_type()
        self.new_sizes = outer
        self.leave(mark)
        if params is None:
            return FuncType(None, self.complete(ret), purity.pure, type_params, sizes)
        return compound(Head(FuncType, "", type_params, sizes), [*params, ret], purity)

    def complete(self, ty: Partial) -> Type:
        if has_unknowns(ty):
            raise self.error("this type cannot be inferred: write it without `_`", self.at - 1)
        return finish(ty)

    def tensor_type(self) -> Task[Type]:
        if not self.accept("["):
            return TensorType()
        shape = yield from self.shape()
        self.expect(",")
        dtype = None if self.accept("?") else self.dtype()
        more: dict[str, Attribute] = {}
        while self.more("]"):
            key = self.peek()
            if key not in ("vdevice", "sharding", "shape_var"):
                raise self.expected("`]`, `vdevice`, `sharding` or `shape_var`")
            self.at += 1
            self.expect("=")
            if key == "sharding":
                mesh = self.string()
                self.expect(":")
                more[key] = mesh, self.string()
            else:
                more[key] = self.string() if key == "vdevice" else self.mentioned(ir.ShapeType)
        return TensorType(shape, dtype).replace(**more) if more else TensorType(shape, dtype)

    def dtype(self) -> str:
        dtype = DTYPE_ALIASES.get(self.peek(), self.peek())
        if not ir.dtypes.is_dtype(dtype):
            raise self.expected("a dtype such as float32")
        self.at += 1
        return dtype

    def mentioned(self, kind: type[Type]) -> ir.Var:
        """A variable in a type."""
        at, name = self.at, self.marked_name("%")
        binder = self.lookup(Binder, name)
        if binder is None or not isinstance(ty := binder.annotation, Type):
            raise self.error(f"%{name} must be in scope and annotated to be used in a type", at)
        if not isinstance(ty, (kind, ir.AnyType)):
            raise self.error(f"%{name} cannot give a size or shape here: it is a {ty}", at)
        if binder.var is None:
            make = ir.DataflowVar if binder.dataflow else ir.Var
            binder.var = make(name, ty, self.source.span(binder.at))
        return binder.var

    def shape(self) -> Task[ir.Shape | None]:
        if self.accept("?"):
            return None
        self.expect("(")
        sizes: list[ir.Size] = []
        while self.more(")"):
            at = self.at
            if (token := self.peek()).isdigit() and len(token) < 19 and self.peek(1) in (",", ")"):
                sizes.append(self.natural(token))
                continue
            sizes.append(None if self.unknown_size() else (yield self.size()))
            if not isinstance(sizes[-1], (int, ir.SizeExpr, type(None))):
                raise self.error("a size must be an integer", at)
        return tuple(sizes)

    def unknown_size(self) -> bool:
        """TVM prints a named size as an entry of the meta table."""
        if self.peek() == "meta" and self.peek(2) in ("tir.Var", "tir.SizeVar"):
            self.meta_reference()
            return True
        return self.accept("?") or self.accept("Any")

    def size(self, operators: tuple[str, ...] = ("+", "-")) -> Task[Attribute]:
        """A sum of products, kept as it is written."""
        result: Attribute = None
        pending = ""
        while True:
            part = yield self.size_factor() if "*" in operators else self.size(("*",))
            result = SizeOp(SIZE_INFIX[pending], (result, part)) if pending else part
            if (pending := self.peek()) not in operators:
                return result
            self.at += 1

    def size_factor(self) -> Task[Attribute]:
        token, at = self.peek(), self.at
        if token == "-" or is_number(token) or token in NAMED_VALUES or token[:1] == '"':
            return (yield from self.attribute_value())
        if token[:1] == "#":
            if not isinstance(named := (yield from self.labelled(self.size_factor)), ir.SizeExpr):
                raise self.mislabelled(at)
            return named
        if token[:1] == "%":
            return self.mentioned(ir.PrimType).as_size()
        if self.accept("("):
            inner: Attribute = yield self.size()
            self.expect(")")
            return inner
        name = self.name("a size")
        if self.accept("("):
            args = []
            while self.more(")"):
                args.append((yield self.size()))
            if _SIZE_ARITIES.get(name, len(args)) != len(args):
                raise self.error(f"{name} does not take {len(args)} sizes", at)
            return SizeOp(name, tuple(args))
        if self.lookup(SizeVar, name) is None:
            if self.new_sizes is None:
                raise self.error(f"the size {name} is not bound here", at)
            self.new_sizes.append(self.declare(SizeVar, name))
        return self.lookup(SizeVar, name)

    def signs(self) -> bool:
        """Take any minus signs, and tell whether they negate."""
        start = self.at
        while self.accept("-"):
            pass
        return (self.at - start) % 2 == 1

    def stated_type(self) -> Type | None:
        """The type of tensors that a comment gives what has just been read."""
        text = self.source.stated_types.get(self.at)
        return None if text is None else _tensors_type(text)

    def natural(self, digits: str) -> int:
        if not (digits.isascii() and digits.isdigit() and len(digits) < 19):
            raise self.expected("an index")
        self.at += 1
        return int(digits)

    def meta_reference(self) -> tuple[str, int]:
        self.expect("meta")
        self.expect("[")
        key = self.name("a key of the meta table")
        self.expect("]")
        self.expect("[")
        return key, self.closed_by("]", self.natural(self.peek()))

    def meta_entry(self) -> Attribute:
        at = self.at
        key, index = self.meta_reference()
        end, self.at = self.at, at  # so that an error points at the reference
        value = meta.entry(self.table, key, index)
        self.at = end
        if is_placeholder(value):  # typed only where it first stands
            if (stated := self.stated_type()) is not None:
                self.placeholders[value] = stated
            return with_type(value, self.placeholders.setdefault(value, ANY))
        return value

    def attribute(self, attrs: Attributes, depth: int = 0) -> Task[None]:
        """Add `name=value` to `attrs`."""
        at, name = self.at, self.name("an attribute's name")
        if name in attrs:
            raise self.error(f"the attribute {name} is given twice", at)
        self.expect("=")
        attrs[name] = yield self.attribute_value(depth)

    def attributes(self, closer: str, depth: int = 0) -> Task[Attributes]:
        attrs: Attributes = {}
        while self.more(closer):
            yield from self.attribute(attrs, depth)
        return attrs

    def attribute_value(self, depth: int = 0) -> Task[Attribute]:
        token = self.peek()
        if depth > _MAX_NESTING:
            raise self.error(f"an attribute nests more than {_MAX_NESTING} deep")
        if token == "-" or is_number(token):
            negative = self.signs()
            if not is_number(self.peek()):
                raise self.expected("a number")
            value, _ = read_number(self.peek(), negative)
            self.at += 1
            return value
        if token[:1] == '"':
            return self.string()
        if token == "meta":
            return self.meta_entry()
        if self.accept("{"):
            return (yield from self.attributes("}", depth + 1))
        if self.accept("[") or self.accept("("):
            items = []
            while self.more("]" if token == "[" else ")"):
                items.append((yield self.attribute_value(depth + 1)))
            return tuple(items)
        if token == "VirtualDevice":
            return self.description()
        if token in ("expr", "type", "size"):
            return (yield from self.quoted_term())
        if token not in NAMED_VALUES and token != "?" and not ir.dtypes.is_dtype(token):
            raise self.expected("an attribute's value")
        self.at += 1
        return None if token == "?" else NAMED_VALUES.get(token, token)

    def description(self) -> str:
        """`Name(...)`, which is how TVM describes an object to people, as a string."""
        start, depth = self.at, 1
        self.at += 1
        self.expect("(")
        while depth:
            if self.peek() == END:
                raise self.expected("`)`")
            depth += (self.peek() == "(") - (self.peek() == ")")
            self.at += 1
        return "".join(self.tokens[start : self.at])

    def quoted_term(self) -> Task[Attribute]:
        keyword = self.peek()
        self.at += 1
        self.expect("(")
        term: Attribute
        if keyword == "expr":
            if self.quoting == _MAX_QUOTING:
                raise self.error(f"expressions in attributes nest more than {_MAX_QUOTING} deep")
            self.quoting += 1
            term = Quoted((yield self.body()))
            self.quoting -= 1
        else:
            term = (
                self.complete((yield self.partial_type()))
                if keyword == "type"
                else (yield self.size())
            )
        self.expect(")")
        return term

    body: Callable[[], Task[Body]]
    """Statements and their result, which the grammar of expressions supplies."""


@lru_cache(maxsize=1024)
def _tensors_type(text: str) -> Type | None:
    """None for a type that names something outside itself, or for a comment that is no type."""
    try:
        parser = TypeParser(Source(text, ""), {})
        ty = trampoline(parser.partial_type())
    except TermirError:
        return None
    return ty if isinstance(ty, Type) and not parser.uses and parser.peek() == END else None

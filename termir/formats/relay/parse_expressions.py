"""The grammar of expressions."""

from __future__ import annotations

from functools import lru_cache

from termir import ir
from termir.ir import Expr, FuncType, SizeVar, TypeVar
from termir.term import Task

from . import syntax as s
from .lexer import is_name
from .literals import is_number, read_constant, read_scalar
from .parse_types import PURITIES, TypeParser
from .partial import Partial, Purity

_INFIX = {
    **{"*": (4, "multiply"), "/": (4, "divide"), "+": (3, "add"), "-": (3, "subtract")},
    **{"<": (2, "less"), "<=": (2, "less_equal"), ">": (2, "greater"), ">=": (2, "greater_equal")},
    **{"==": (1, "equal"), "!=": (1, "not_equal")},
}
_BLOCKS = {"dataflow": ir.DataflowBlock, "block": ir.BindingBlock, "seq": None}
_STATEMENTS = frozenset({"let", "output", "match_cast", "free_var", *_BLOCKS})
_FUNCTIONS = frozenset({"fn", *PURITIES})
_VALUES = frozenset({"const", "shape", "prim", "dtype", "extern", "primfunc"})
_CONTROL = frozenset({"if", "match", "mixed"})
KEYWORDS = frozenset(
    {"def", "type", "private", "else", "as", "meta", "True", "False", "_"}
    | _STATEMENTS
    | _FUNCTIONS
    | _VALUES
    | _CONTROL
)


class ExpressionParser(TypeParser):
    has_shorthand = False
    """Whether the text has a form that our printer never writes."""

    def begin(self) -> None:
        self.nodes: dict[str, s.Shared] = {}
        self.defined: list[s.Shared] = []
        self.needs: list[s.Shared] = []
        """The shared nodes that the one being read has used so far."""
        self.free: list[s.Binder] | None = None
        self.free_sizes: list[SizeVar] = []
        super().begin()

    def body(self) -> Task[s.Body]:
        at, mark = self.at, len(self.shadowed)
        statements: list[s.Statement] = []
        while True:
            yield from self.statements(statements, False)
            start = self.at
            result: s.Node = yield self.expression()
            if not (self.accept(";") or self.accept(";;")):
                self.leave(mark)
                return s.Body(at, statements, result, self.at)
            statements.append(s.Let(s.Binder(start, "_"), result))

    def braced(self) -> Task[s.Body]:
        self.expect("{")
        body: s.Body = yield self.body()
        self.expect("}")
        return body

    def statements(self, found: list[s.Statement], dataflow: bool) -> Task[None]:
        tokens = self.tokens
        while True:
            token = tokens[self.at]
            if token in _BLOCKS:
                found.append((yield self.group()))
                continue
            if token == "free_var":
                yield from self.free_var()
            elif token in _STATEMENTS:
                found.append((yield from self.binding(dataflow)))
            elif tokens[self.at + 1] == "=" and token[:1] == "%":
                found.append((yield from self.shared()))
            else:
                return
            self.expect(";")

    def group(self) -> Task[s.Group]:
        group = s.Group(_BLOCKS[self.peek()], [])
        self.at += 1
        self.expect("{" if group.kind else ";")
        if group.kind:
            at = self.at
            yield from self.statements(group.statements, group.kind is ir.DataflowBlock)
            if any(isinstance(inner, s.Group) for inner in group.statements):
                raise self.error("blocks do not nest", at)
            self.expect("}")
        return group

    def free_var(self) -> Task[None]:
        if self.free is None:
            raise self.error("free_var belongs in a lone expression, not in a definition")
        self.at += 1
        binder = yield from self.binder(self.free_sizes)
        self.free.append(binder)
        self.scope[s.Binder, binder.name] = binder  # for the rest of the text

    def binder(
        self, sizes: list[SizeVar] | None = None, devices: list[s.Attribute] | None = None
    ) -> Task[s.Binder]:
        """`%x: T`. Sizes that are new in `T` join `sizes`, and a virtual device `devices`."""
        again = self.accept("^")
        binder = s.Binder(self.at, self.marked_name("%"))
        if again:
            if not isinstance(first := self.latest.get((s.Binder, binder.name)), s.Binder):
                raise self.error(f"%{binder.name} has not been bound before", binder.at)
            binder.again = first
        attrs = (yield from self.attributes("}")) if self.accept("{") else {}
        if devices is not None:
            devices.append(attrs.get("virtual_device"))
        if self.accept(":"):
            self.new_sizes = sizes
            binder.annotation = yield self.partial_type()
            self.new_sizes = None
        return binder

    def bind(self, binder: s.Binder) -> None:
        self.enter(binder.name, binder.again or binder)

    def binding(self, dataflow: bool) -> Task[s.Let]:
        output = self.accept("output")
        if output and not dataflow:
            raise self.error("output belongs in a dataflow block", self.at - 1)
        sizes = self.variables(SizeVar, "<", ">") if self.accept("match_cast") else None
        if sizes is None and not output:
            self.expect("let")
        binder = yield from self.binder(sizes)
        binder.dataflow = dataflow and not output
        if sizes is not None and binder.annotation is None:
            raise self.expected("`:` and the type to cast to")
        self.expect("=")
        first = self.peek(2) if self.peek(1) == ":=" else self.peek()
        if early := sizes is None and first in _FUNCTIONS:
            self.bind(binder)
        value = yield from self.expression()
        if not early:
            self.bind(binder)
        if isinstance(value, s.Application):
            value.annotation = binder.annotation
        if not binder.used:
            return s.Let(binder, value, sizes)
        if not isinstance(
            function := value.value if isinstance(value, s.Shared) else value, s.Lambda
        ):
            raise self.error(f"only a function can use %{binder.name} in its own value", binder.at)
        return s.Let(binder, value, sizes, function)

    def shared(self) -> Task[s.Shared]:
        at, once = self.at, self.peek(1) == "="
        token, name = self.peek(), self.marked_name("%")
        if self.lookup(s.Binder, name) is not None and not token[1:].isdigit():
            raise self.error(f"%{name} is a variable, so it cannot name a shared node", at)
        self.at += 1
        outer, self.needs = self.needs, []
        node = s.Shared(at, once, (yield self.expression()), self.needs)
        self.needs, self.nodes[token] = outer, node
        self.defined.append(node)
        return node

    def use(self) -> s.Use | s.Projection:
        at, name = self.at, self.marked_name("%")
        binder, node = self.lookup(s.Binder, name), self.nodes.get(self.tokens[at])
        if "." in name and (field := self.field(at, binder)):
            return field
        if binder is not None and (node is None or node.at < binder.at or not name.isdigit()):
            binder.used = True
            return s.Use(at, binder)
        if node is None:
            raise self.error(f"the variable %{name} is not bound here", at)
        node.last_use = at
        self.needs.append(node)
        return s.Use(at, node)

    def field(self, at: int, variable: s.Binder | None) -> s.Projection | None:
        """`%x.1` is a field of `%x`, unless a variable in scope has that very name."""
        name, _, index = self.tokens[at][1:].rpartition(".")
        if not index.isdecimal() or (whole := self.lookup(s.Binder, name)) is None:
            return None
        if variable is None:
            return s.Projection(at, s.Use(at, whole), int(index[:18]))
        if isinstance(whole.annotation, ir.TupleType):
            raise self.error(f"%{name}.{index} is a variable and also a field of %{name}", at)
        return None

    def expression(self) -> Task[s.Node]:
        """Operands and the infix operators between them, which associate to the left."""
        tokens = self.tokens
        waiting: list[tuple[int, str, int, s.Node]] = []
        value: s.Node
        while True:
            start = self.at
            if tokens[start][:1] == "%" and tokens[start + 1] not in ("=", ":="):
                value = self.use()
            elif tokens[start + 1] == "(" and _is_plain_name(tokens[start]):
                value, self.at = s.Name(start, tokens[start]), start + 1
                self.uses.setdefault(("name", tokens[start]), start)
            else:
                value = yield from self.primary()
            while (token := tokens[self.at]) in ("(", "[", "as") or token[:1] == ".":
                value = yield from self.suffix(value, start)
            level, name = _INFIX.get(token, (0, ""))
            while waiting and waiting[-1][0] >= level:
                _, operator, at, left = waiting.pop()
                value = s.Application(at, s.Name(at, operator), [left, value], {})
            if not level:
                return value
            self.has_shorthand = True
            waiting.append((level, name, self.at, value))
            self.at += 1

    def suffix(self, value: s.Node, start: int) -> Task[s.Node]:
        tokens, token = self.tokens, self.peek()
        if token[0] == ".":
            return s.Projection(self.at, value, self.natural(token[1:]))
        self.at += 1
        if token == "[":
            return s.Instance(start, value, (yield from self.types("]")))
        if token == "as":
            if not isinstance(value, (s.Global, s.Application)):
                raise self.error("`as` follows a global name or a call", self.at - 1)
            value.annotation = yield self.partial_type()
            return value
        call = s.Application(start, value, [], {})
        while self.more(")"):
            token, following = tokens[self.at : self.at + 2]
            if token[:1] == "%" and following in (",", ")"):
                call.args.append(self.use())
            elif following == "=" and token[:1] != "%":
                yield from self.attribute(call.attrs)
            elif token == "meta" and self.peek(2).endswith("Attrs"):
                call.attrs |= self.meta_attributes()
            else:
                call.args.append((yield self.expression()))
        if self.at in self.source.stated_types:
            call.stated = self.stated_type()
        return call

    def meta_attributes(self) -> s.Attributes:
        at = self.at
        if not isinstance(attrs := self.meta_entry(), dict):
            raise self.error("this entry of the meta table is not a call's attributes", at)
        return attrs

    def primary(self) -> Task[s.Node]:
        token, at = self.peek(), self.at
        if token in KEYWORDS:
            return (yield from self.keyword_form(token))
        if token[:1] == "%":
            return (yield from self.body() if self.peek(1) == "=" else self.shared())
        if token == "-" or is_number(token):
            negative = self.signs()
            if is_number(self.peek()):
                scalar = read_scalar(self.peek(), negative)
                self.at += 1
                return scalar
            value: s.Node = yield self.tight()
            return s.Application(at, s.Name(at, "negative"), [value], {}) if negative else value
        if self.accept("("):
            items = []
            while self.more(")"):
                items.append(_unwrapped((yield self.body())))
            if len(items) == 1 and self.peek(-2) != ",":
                return items[0]
            literals = tuple(item for item in items if isinstance(item, Expr))
            return ir.Tuple(literals) if len(literals) == len(items) else s.Fields(at, items)
        if token == "{":
            return _unwrapped((yield from self.braced()))
        if self.accept("&"):
            return s.Verbatim(at, (yield self.tight()))
        if token[:1] == '"':
            return ir.StringImm(self.string())
        is_global = token[:1] == "@"
        name = self.marked_name("@") if is_global else self.name("an expression")
        self.uses.setdefault(("function" if is_global else "name", name), at)
        return s.Global(at, name) if is_global else s.Name(at, name)

    def tight(self) -> Task[s.Node]:
        """The operand of a prefix operator."""
        start = self.at
        is_variable = self.peek()[:1] == "%" and self.peek(1) != ":="
        value = self.use() if is_variable else (yield from self.primary())
        while self.peek() in ("(", "[", "as") or self.peek()[:1] == ".":
            value = yield from self.suffix(value, start)
        return value

    def keyword_form(self, token: str) -> Task[s.Node]:
        at = self.at
        if token in _STATEMENTS:
            return (yield from self.body())
        if token in _CONTROL:
            mixed = self.accept("mixed")
            return (
                yield from self.conditional(mixed) if self.peek() == "if" else self.cases(mixed)
            )
        if token in _FUNCTIONS:
            purity = self.purity()
            self.expect("fn")
            return (yield from self.function(at, purity))
        if token in _VALUES:
            return (yield from self.value(token))
        if token == "meta":
            if not isinstance(entry := self.meta_entry(), Expr):
                raise self.error("this entry of the meta table is not an expression", at)
            return entry
        if token not in ("True", "False"):
            raise self.expected("an expression")
        self.at += 1
        return ir.const(token == "True")

    def value(self, keyword: str) -> Task[s.Node]:
        """`const[T](elements)`, `shape(n, 2)`, `prim[dtype](n)`, `extern[T]("symbol")`, ..."""
        at = self.at
        self.at += 1
        if keyword == "shape":
            return ir.ShapeExpr((yield self.shape()))
        if keyword == "prim":
            dtype = self.closed_by("]", self.dtype()) if self.accept("[") else "int64"
            self.expect("(")
            return ir.PrimValue(self.closed_by(")", (yield self.size())), dtype)
        if keyword == "dtype":
            self.expect("(")
            return ir.DataTypeImm(self.closed_by(")", self.string()))
        ty: Partial = ir.ExternFunc("").ty
        if keyword != "extern" or self.peek() == "[":
            self.expect("[")
            ty = self.closed_by("]", (yield self.partial_type()))
        self.expect("(")
        if keyword == "extern":
            return s.Foreign(at, self.closed_by(")", self.string()), ty, None)
        if keyword == "const" and isinstance(ty, ir.TensorType):
            return self.closed_by(")", read_constant(ty, (yield self.attribute_value())))
        if keyword == "primfunc" and isinstance(self.complete(ty), FuncType):
            return s.Foreign(at, self.string(), ty, (yield from self.attributes(")")))
        raise self.error(f"a {keyword} cannot have the type {self.complete(ty)}", at)

    def conditional(self, mixed: bool) -> Task[s.Conditional]:
        at = self.at
        self.at += 1
        cond = yield self.expression()
        then = yield from self.braced()
        self.expect("else")
        if self.peek() != "if":
            return s.Conditional(at, cond, [then, (yield from self.braced())], mixed)
        rest = yield self.conditional(mixed)
        return s.Conditional(at, cond, [then, s.Body(rest.at, [], rest, self.at)], mixed)

    def cases(self, mixed: bool) -> Task[s.Cases]:
        at = self.at
        self.expect("match")
        partial = self.accept("?")
        cases = s.Cases(at, (yield self.expression()), [], [], partial, mixed)
        self.expect("{")
        while self.more("}"):
            mark = len(self.shadowed)
            cases.patterns.append((yield self.pattern(set())))
            self.expect("=>")
            branch = yield self.body()
            inner = not branch.statements and isinstance(branch.result, s.Body)
            cases.branches.append(branch.result if inner else branch)
            self.leave(mark)
        return cases

    def pattern(self, names: set[str]) -> Task[s.Pattern | s.Binder | None]:
        at = self.at
        if self.accept("_"):
            return None
        if self.peek()[:1] in ("%", "^"):
            return self.bind_once((yield from self.binder()), names)
        pattern = s.Pattern(at, None if self.peek() == "(" else self.name("a pattern"), [])
        if pattern.name is not None:
            self.uses.setdefault(("name", pattern.name), at)
        if self.accept("("):
            while self.more(")"):
                pattern.fields.append((yield self.pattern(names)))
        return pattern

    def bind_once(self, binder: s.Binder, names: set[str]) -> s.Binder:
        if binder.name in names and binder.name != "_":
            raise self.error(f"%{binder.name} is bound twice here", binder.at)
        names.add(binder.name)
        self.bind(binder)
        return binder

    def function(self, at: int, purity: Purity) -> Task[s.Lambda]:
        mark = len(self.shadowed)
        type_params = tuple(self.variables(TypeVar, "[", "]"))
        sizes = self.variables(SizeVar, "<", ">")
        params: list[s.Binder] = []
        attrs: s.Attributes = {}
        devices: list[s.Attribute] = []
        names: set[str] = set()
        self.expect("(")
        while self.more(")"):
            if self.peek(1) == "=":
                yield from self.attribute(attrs)
            else:
                params.append(self.bind_once((yield from self.binder(sizes, devices)), names))
        if any(device is not None for device in devices):
            attrs["param_virtual_devices"] = tuple(devices)
        if attrs.get("relax.force_pure") and not purity.fixed:
            purity = Purity(True)
        ret = (yield self.partial_type()) if self.accept("->") else None
        self.has_shorthand |= ret is None
        body = yield from self.braced()
        self.leave(mark)
        return s.Lambda(at, type_params, tuple(sizes), params, attrs, ret, purity, body)


@lru_cache(maxsize=1024)
def _is_plain_name(token: str) -> bool:
    return bool(is_name(token)) and token not in KEYWORDS and not is_number(token)


def _unwrapped(body: s.Body) -> s.Node:
    return body if body.statements else body.result

"""Modules and terms as Relay text that reads back exactly, in a size linear in the DAG.

Operands that are shared, long or take several lines are first named by `%0 = ...;` statements,
so what is left of an expression is small, and is made by plain recursion.
"""

from __future__ import annotations

from collections import Counter
from itertools import chain, count, repeat

from termir import ir
from termir.formats.placeholders import with_type
from termir.ir import Apply, Call, Expr, Function, FuncType, If, Match, Module, SeqExpr, Var
from termir.ops.relay import missing_constant
from termir.passes import operands
from termir.term import (
    Task,
    Term,
    alpha_equal,
    collector_paused,
    payload_key,
    postorder,
    substitute,
    trampoline,
)
from termir.term.printing import show_constructors

from . import operators
from .branches import mixing, pattern_types
from .dialect import HEADER
from .lexer import quoted
from .literals import elements_text, scalar_text
from .parse_expressions import KEYWORDS
from .print_types import TypePrinter, bare, constructor_name, marked, type_name

_NESTED = (Function, SeqExpr, If, Match)
_COMPOSITE = (Call, Apply, ir.Tuple, ir.TupleGetItem, ir.Instantiate)
_LONG = 4
"""An operand is named if it holds more calls and tuples than this."""
_BULK = 32
"""A shared literal is named if it has more bytes or characters than this."""
_MAX_INDENT = 24


def dumps(module: Module, weights: bool = True) -> str:
    """The module as Relay text. Without `weights` it is for people, and is not read back."""
    with collector_paused():
        header = [HEADER]
        for key, attrs in (("attrs", module.attrs), ("global_infos", module.global_infos)):
            if attrs.entries and weights:
                header.append(f"#[{key}({', '.join(_Printer(module).attributes(attrs))})]")
        types = [_Printer(module).data_type(definition) for definition in module.types]
        functions = [_Printer(module, weights).definition(*pair) for pair in module.definitions]
        return "\n\n".join(["\n".join(header), *types, *functions]) + "\n"


def show_term(term: Term, weights: bool = True) -> str:
    """Any term of the tensor language as Relay text, with its free variables by name."""
    printer = _Printer(None, weights)
    try:
        with collector_paused():
            return printer.fragment(term)
    except ir.UnsupportedError:
        return show_constructors(term)


class _Printer(TypePrinter):
    """Prints one definition."""

    def __init__(self, module: Module | None, weights: bool = True) -> None:
        super().__init__([] if module is None else [data.name for data in module.types])
        self.module, self.weights = module, weights
        self.variable.short = module is not None and not weights
        self.constructors = {} if module is None else module.constructors
        self.out: list[str] = []
        self.depth = 0
        self.newline = "\n"
        self.uses: Counter[Term] = Counter()
        self.named: dict[Term, str] = {}
        self.weight: dict[Term, int] = {}
        """For each operand that has been prepared, the length of what is left of it."""
        self.declared: set[Var] = set()
        self.numbers = count()

    def tally(self, root: Term) -> None:
        """Find how often each subterm would be written."""
        order = postorder(root, enter=lambda term: term.interned and not isinstance(term, ir.Type))
        uses = self.uses
        uses.update(chain.from_iterable([term.children() for term in order if term.interned]))
        for term in reversed(order):
            if uses[term] > 1 and term.interned and not _can_be_named(term):
                uses.update(term.children())

    def indent(self, step: int) -> str:
        self.depth += step
        self.newline = "\n" + "  " * min(self.depth, _MAX_INDENT)
        return self.newline

    def captured(self, task: Task[None]) -> str:
        outer, self.out = self.out, []
        trampoline(task)
        text, self.out = "".join(self.out), outer
        return text

    def aside(self, term: Expr) -> str:
        outer = self.named, self.weight
        self.named, self.weight = {}, {}
        self.tally(term)
        text = self.captured(self.body(term))
        self.named, self.weight = outer
        return text

    def fragment(self, term: Term) -> str:
        if isinstance(term, (ir.Type, ir.SizeExpr)):
            return self.type(term)
        if isinstance(term, ir.Attrs):
            return self.attribute_value(term)
        if isinstance(term, ir.TypeDef):
            return self.data_type(term)
        self.tally(term)
        if isinstance(term, Expr):
            return self.captured(self.body(term, mark=False))
        if isinstance(term, (ir.Binding, ir.Block)):
            task = self.block(term, True) if isinstance(term, ir.Block) else self.binding(term)
            return self.captured(task).rstrip()
        if isinstance(term, ir.Clause):
            return self.captured(self.clause(term, None))
        return self.captured(self.pattern(term, None))

    def data_type(self, data: ir.TypeDef) -> str:
        head = f"type {type_name(data.name)}{self.binders(data.params, ())}"
        if data.extern:
            return f"extern {head}"
        lines = []
        for case in data.constructors:
            renamed = dict(zip(case.ty.type_params, data.params))
            fields = ", ".join(self.type(substitute(ty, renamed)) for ty in case.ty.params or ())
            other = self.module is not None and self.module.type_def(case.name) not in (None, data)
            lines.append(f"\n  {constructor_name(case.name, other)}{fields and f'({fields})'},")
        return f"{head} {{{''.join(lines)}\n}}"

    def definition(self, name: str, function: ir.Definition) -> str:
        head = f"def {marked('@', name)}"
        if not isinstance(function, Function):
            return f"{head} = {self.leaf(function)};"
        attrs, prefix = function.attrs, ""
        if name == "main" and attrs.get("global_symbol") == "main":
            attrs = attrs.without("global_symbol")
        elif name == "main":
            prefix = "private "
        self.tally(function)
        return prefix + self.captured(self.function(function, head, attrs))

    def function(self, term: Function, head: str, attrs: ir.Attrs) -> Task[None]:
        purity = "impure " if not term.pure else "pure " if term.body.effect else ""
        head += self.binders(term.type_params, term.sizes)
        inputs = [self.binder(param, None) for param in term.params] + self.attributes(attrs)
        self.out.append(f"{purity}{head}({', '.join(inputs)}) -> {self.type(term.ret_ty)} ")
        yield from self.braced(term.body)

    def binder(self, var: Var, implied: ir.Type | None) -> str:
        """A variable where it is bound, with its type unless that is implied."""
        name = "^" * (var in self.declared) + self.variable(var)
        self.declared.add(var)
        # A type can only mention a variable that is annotated.
        if var.ty is implied and type(implied) not in (ir.ShapeType, ir.PrimType):
            return name
        return f"{name}: {self.type(var.ty)}"

    def braced(self, term: Expr) -> Task[None]:
        self.out += "{", self.indent(1)
        yield self.body(term)
        self.out += self.indent(-1), "}"

    def body(self, term: Expr, mark: bool = True) -> Task[None]:
        if isinstance(term, SeqExpr) and self.uses[term] < 2:
            return self.statements(term)
        return self.result(term, mark)

    def statements(self, term: SeqExpr) -> Task[None]:
        unbraced = False
        if not term.blocks:
            self.out += "seq;", self.newline
        for block in term.blocks:
            unbraced = isinstance(block, ir.BindingBlock) and bool(block.bindings) and not unbraced
            yield from self.block(block, not unbraced)
        yield from self.result(term.body, True)

    def result(self, term: Expr, mark: bool) -> Task[None]:
        yield from self.prepare(term)
        self.out.append("&" * (mark and _is_polymorphic(term) and not self.marks(term)))
        yield from self.value(term)

    def block(self, block: ir.Block, braced: bool) -> Task[None]:
        dataflow = isinstance(block, ir.DataflowBlock)
        if braced:
            self.out += "dataflow {" if dataflow else "block {", self.indent(1)
        for binding in block.bindings:
            yield from self.binding(binding, dataflow)
        if braced:
            self.out[-1] = self.indent(-1)
            self.out += "}", self.newline

    def binding(self, binding: ir.Binding, dataflow: bool = False) -> Task[None]:
        var, value = binding.var, binding.value
        yield from self.prepare(value)
        words = ["output"] if dataflow and not isinstance(var, ir.DataflowVar) else []
        implied: ir.Type | None = value.ty
        if isinstance(binding, ir.MatchCast):
            implied = None
            words.append(f"match_cast{self.binders((), binding.sizes)}")
        binder = self.binder(var, implied)
        self.out.append(f"{' '.join(words) or 'let'} {binder} = ")
        yield from self.value(value)
        self.out += ";", self.newline

    def prepare(self, root: Expr) -> Task[None]:
        """Name those of a term's operands that cannot stay in it."""
        if root in self.named:
            return
        weight, uses = self.weight, self.uses
        stack = [(root, iter(operands(root)))]
        while stack:
            for term in stack[-1][1]:
                if term.interned and term not in weight and term not in self.named:
                    stack.append((term, iter(operands(term))))
                    break
            else:
                term, _ = stack.pop()
                if not stack and (type(term) in _NESTED or uses[term] < 2):
                    return
                size = sum([weight.get(operand, 0) for operand in operands(term)])
                weight[term] = size = size + (type(term) in _COMPOSITE)
                wanted = size > _LONG or uses[term] > 1 or type(term) in _NESTED
                if wanted and (_can_be_named(term) or (stack and size > _LONG)):
                    yield from self.name(term)

    def name(self, term: Expr) -> Task[None]:
        """Print `%0 = term;`. Its number comes after those that are defined inside it."""
        slot = len(self.out)
        self.out.append("")
        yield self.unfolded(term)
        self.out[slot] = f"{self.number(term)} = "
        self.out += ";", self.newline

    def number(self, term: Expr) -> str:
        self.weight[term] = 0
        self.named[term] = f"%{next(self.numbers)}"
        return self.named[term]

    def value(self, term: Expr) -> Task[None]:
        """A term whose operands are prepared."""
        if type(term) not in _NESTED or term in self.named:
            self.out.append(self.inline(term, False))
        elif self.uses[term] < 2:
            yield self.unfolded(term)
        else:
            slot = len(self.out)
            self.out.append("")
            yield self.unfolded(term)
            self.out[slot] = f"{self.number(term)} := "

    def unfolded(self, term: Expr) -> Task[None]:
        out = self.out
        if isinstance(term, Function):
            yield from self.function(term, "fn ", term.attrs)
        elif isinstance(term, SeqExpr):
            out += "{", self.indent(1)
            yield from self.statements(term)
            out += self.indent(-1), "}"
        elif isinstance(term, If):
            keyword = "mixed if" if mixing([term.then, term.otherwise], term.cond) else "if"
            out.append(f"{keyword} ({self.inline(term.cond)}) ")
            yield from self.braced(term.then)
            out.append(" else ")
            yield from self.braced(term.otherwise)
        elif isinstance(term, Match):
            keyword = "mixed match" if mixing([c.body for c in term.clauses], None) else "match"
            out.append(f"{keyword}{'?' * term.partial} ({self.inline(term.value)}) {{")
            self.indent(1)
            for clause in term.clauses:
                out.append(self.newline)
                yield from self.clause(clause, term.value.ty)
                out.append(",")
            out += self.indent(-1), "}"
        else:
            out.append(self.inline(term, False))

    def clause(self, clause: ir.Clause, ty: ir.Type | None) -> Task[None]:
        yield self.pattern(clause.pattern, ty)
        out = self.out
        out.append(" => ")
        start = len(out)
        yield from self.braced(clause.body)
        if len(out) - start == 6:  # braces, line breaks, a mark and one line
            out[start:] = out[start + 2 : -2]

    def pattern(self, pattern: Term, ty: ir.Type | None) -> Task[None]:
        if isinstance(pattern, Var):
            self.out.append(self.binder(pattern, pattern.ty if ty is None else ty))
        elif isinstance(pattern, ir.WildcardPattern):
            self.out.append("_")
        elif isinstance(pattern, (ir.ConstructorPattern, ir.TuplePattern)):
            constructor, fields = getattr(pattern, "constructor", None), pattern.fields
            name = "" if constructor is None else constructor_name(constructor.name)
            types = () if ty is None else pattern_types(constructor, ty, len(fields)) or ()
            self.out.append(name + "(" * bool(fields or not name))
            for number, (field, field_ty) in enumerate(zip(fields, chain(types, repeat(None)))):
                self.out.append(", " * (number > 0))
                yield self.pattern(field, field_ty)
            self.out.append(")" * bool(fields or not name))
        else:
            raise ir.UnsupportedError(f"Relay text has no form for a {type(pattern).__name__}")

    def marks(self, term: Expr) -> bool:
        """Whether the term is a constructor without fields that is not applied."""
        inner = term.function if isinstance(term, ir.Instantiate) else term
        return isinstance(inner, ir.Constructor) and not inner.ty.params and term not in self.named

    def inline(self, term: Expr, is_operand: bool = True) -> str:
        if isinstance(term.ty, FuncType) and (
            self.marks(term) or (is_operand and term.ty.type_params)
        ):
            return f"&{self.unmarked(term)}"
        return self.unmarked(term)

    def unmarked(self, term: Expr) -> str:
        if isinstance(term, Var):
            return self.variable(term)
        if term in self.named:
            return self.named[term]
        match term:
            case Call():
                return self.call(term)
            case Apply(function, args):
                callee = self.head(function)
                is_bare = not args and self.marks(function)
                return callee if is_bare else f"{callee}({', '.join(map(self.inline, args))})"
            case ir.Tuple(fields):
                return f"({', '.join(map(self.inline, fields))}{',' if len(fields) == 1 else ''})"
            case ir.TupleGetItem(value, index):
                return f"{self.head(value)}.{index}"
            case ir.Instantiate(function, type_args):
                return self.head(function) + (self.types(type_args) or "[]")
        return self.leaf(term)

    def head(self, term: Expr) -> str:
        """A term that a suffix follows."""
        text = self.unmarked(term)
        return f"({text})" if isinstance(term, ir.GlobalVar) and " as " in text else text

    def call(self, term: Call) -> str:
        op, types = term.op, term.ty_args
        if op is missing_constant and "key" not in term.attrs and _is_plain(term):
            stated = f" /* ty={self.type(term.ty)} */" if types else ""
            return f"meta[relay.Constant][{term.attrs['index']}]{stated}"
        attrs = {
            name: value
            for name, value in term.attrs.entries
            if name not in op.defaults or payload_key(value) != payload_key(op.default_attrs[name])
        }
        name = operators.spelling(term, attrs, self.is_reserved)
        if name == "ref" and types == (term.args[0].ty,):
            types = ()
        head = bare(name) + self.types(types)
        return f"{head}({', '.join([*map(self.inline, term.args), *self.attributes(attrs)])})"

    def is_reserved(self, name: str) -> bool:
        return name in KEYWORDS or name in self.constructors

    def leaf(self, term: Expr) -> str:
        match term:
            case ir.Constant():
                return scalar_text(term) or (
                    f"const[{self.type(term.ty)}]({elements_text(term, self.weights)})"
                )
            case ir.GlobalVar(name, ty):
                defined = None if self.module is None else self.module.get(name)
                if defined is None or alpha_equal(ty, defined.ty):
                    return marked("@", name)
                return f"{marked('@', name)} as {self.type(ty)}"
            case ir.Constructor(name, _):
                return constructor_name(name)
            case ir.ShapeExpr(values):
                return f"shape({', '.join(map(self.size, values))})"
            case ir.PrimValue(value, dtype):
                return f"prim{f'[{dtype}]' * (dtype != 'int64')}({self.size(value)})"
            case ir.StringImm(text):
                return quoted(text)
            case ir.DataTypeImm(text):
                return f"dtype({quoted(text)})"
            case ir.ExternFunc(symbol, ty):
                types = () if term is ir.ExternFunc(symbol) else (ty,)
                return f"extern{self.types(types)}({quoted(symbol)})"
            case ir.PrimFunc(text, ty, attrs):
                head = f"primfunc[{self.type(ty)}]"
                return f"{head}({', '.join([quoted(text), *self.attributes(attrs)])})"
        raise ir.UnsupportedError(f"Relay text has no form for a {type(term).__name__}")


def _is_plain(constant: Call) -> bool:
    """Whether a placeholder has a type that a comment can give it."""
    return with_type(constant.replace(ty_args=()), constant.ty) is constant


def _can_be_named(term: Term) -> bool:
    """Whether a shared term is written once. Each call with an effect is a call of its own."""
    match term:
        case ir.Instantiate(function):
            return isinstance(function, (*_COMPOSITE, *_NESTED))
        case Apply(args=()) if isinstance(term.callee, ir.Constructor):
            return False
        case Call() | Apply() | ir.Tuple() | ir.TupleGetItem():
            return not term.effect and term is not ir.Tuple()
        case (
            ir.Constant(content)
            | ir.PrimFunc(content)
            | ir.StringImm(content)
            | ir.ShapeExpr(content)
        ):
            return len(content) > _BULK
    return isinstance(term, _NESTED)


def _is_polymorphic(term: Expr) -> bool:
    return isinstance(term.ty, FuncType) and bool(term.ty.type_params)

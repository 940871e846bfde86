"""Functions as TVMScript's statements.

TVMScript is in A-normal form, so an operand that computes gets a binding of its own, once in the
scope that evaluates it, and a block that is used as a value is spliced into the enclosing one.
"""

from __future__ import annotations

import keyword
from collections.abc import Hashable, Iterable

from termir.formats.placeholders import is_placeholder
from termir.ir import (
    ANY,
    Apply,
    Binding,
    Block,
    Call,
    DataflowBlock,
    DataflowVar,
    Expr,
    ExternFunc,
    Function,
    GlobalVar,
    If,
    MatchCast,
    Module,
    PrimValue,
    SeqExpr,
    StringImm,
    TensorType,
    Tuple,
    TupleGetItem,
    UnsupportedError,
    Var,
    conflicts,
)
from termir.ops.calls import CallingOp
from termir.term import Task, TermirError, find_all

from .calls import CallWriter
from .expressions import METADATA
from .functions import DECLARED_RETURN
from .legalize import as_declared, legalized
from .spelling import Names, Speller, quoted, tupled

MAX_INDENTS = 98
"""Python's own limit."""
MAX_REPEATS = 100_000
"""How often shared branches and functions may be written out again."""

STEP = "    "
_MISSING = {
    "Match": "match",
    "Constructor": "data types",
    "Instantiate": "polymorphism",
    "PrimFunc": "low-level function inside another function",
}


def member_names(module: Module) -> dict[str, str]:
    """What each function is called in the text."""
    members = Names(keyword.kwlist)
    ordered = sorted(module, key=lambda name: not name.isidentifier())
    return {name: members.fresh(name) for name in ordered}


class FunctionPrinter(Speller):
    """Adds the lines of a module's functions to `lines`."""

    def __init__(self, module: Module, table: str = METADATA) -> None:
        super().__init__(table)
        self.module = module
        self.calls = CallWriter(self)
        self.globals = member_names(module)
        self.lines: list[str] = []
        self.indent = STEP
        self.shared: dict[Expr, str] = {}
        """The text of each operand that this scope has written, oldest first."""
        self.assigned: dict[Expr, str] = {}
        """The name of an `if`, for the variable that ends one of its branches."""
        self.templates: dict[Hashable, tuple[str, str] | None] = {}
        """Layers repeat, so a call is worked out once in a scope for the types of its variables."""
        self.written: set[Expr] = set()
        self.repeats = 0
        self.uses_module = self.from_script = False
        self.is_straight = True
        """Whether the current block has held no branch and no nested block so far."""

    def write(self, line: str) -> None:
        self.lines.append(self.indent + line)

    def enter(self, scope: Expr | None = None) -> int:
        """Indent, and return the mark for `leave`."""
        self.indent += STEP
        if len(self.indent) > MAX_INDENTS * len(STEP):
            raise UnsupportedError(f"Python reads at most {MAX_INDENTS} levels of indentation")
        if scope is not None:
            self.count(scope)
        return len(self.shared)

    def count(self, scope: Expr) -> None:
        self.repeats += scope in self.written
        self.written.add(scope)
        if self.repeats > MAX_REPEATS:
            raise UnsupportedError("shared branches unfold to more text than TVMScript can hold")

    def forget(self, mark: int) -> None:
        while len(self.shared) > mark:
            self.shared.popitem()
        self.templates.clear()
        self.open_types.clear()

    def leave(self, mark: int) -> None:
        self.indent = self.indent[: -len(STEP)]
        self.forget(mark)

    def bind(self, var: Var) -> str:
        name = self.variables[var] = self.name_for(var)
        return name

    def name_for(self, var: Var) -> str:
        return self.assigned.pop(var, None) or self.names.fresh(var.name)

    def signature(self, function: Function) -> str:
        self.in_signature = True
        self.open_types.clear()
        for size in function.sizes:
            self.variables.pop(size, None)
        params = [f"{self.bind(param)}: {self.type(param.ty)}" for param in function.params]
        declared = function.attrs.get(DECLARED_RETURN, ANY)
        ret = self.type(declared if conflicts(function.body.ty, declared) else function.ret_ty)
        self.in_signature = False
        self.templates.clear()
        self.open_types.clear()
        return f"({', '.join(params)}) -> {ret}"

    def function(self, name: str, function: Function, symbol: str | None = None) -> Task[None]:
        """`symbol` is the name that the module has for it, unless it is local."""
        if function.type_params:
            raise UnsupportedError("TVMScript has no polymorphism")
        attrs = function.attrs.without(DECLARED_RETURN)
        if symbol is None and "global_symbol" in attrs:
            raise UnsupportedError("TVMScript has no local function with a global_symbol")
        if symbol is None and self.module.global_infos.entries and _names_a_device(function):
            raise UnsupportedError(
                "TVM reads no virtual device or mesh in a local function: apply lambda_lift first"
            )
        options = ["pure=False"] * (not function.pure)
        if symbol is not None and "global_symbol" not in attrs:
            options.append("private=True")
        elif attrs.get("global_symbol") == symbol:
            attrs = attrs.without("global_symbol")
        outer = self.shared, self.is_straight, self.undeclared, self.uses_module
        known = len(self.variables)
        self.shared, self.undeclared, self.uses_module = {}, [], False
        self.write(f"@R.function({', '.join(options)})" if options else "@R.function")
        self.write(f"def {name}{self.signature(function)}:")
        mark, start = self.enter(function), len(self.lines)
        result = yield self.operand(function.body, is_body=True)
        self.write(f"return {result}")
        preamble = [f"{size} = T.int64()" for size in self.undeclared]
        preamble += [f"R.func_attr({self.data(attrs)})"] * bool(attrs.entries)
        preamble += ["cls = Module"] * self.uses_module
        self.lines[start:start] = [self.indent + line for line in preamble]
        self.leave(mark)
        while len(self.variables) > known:
            self.variables.popitem()
        self.shared, self.is_straight, self.undeclared, self.uses_module = outer

    def resolved(self, term: Expr) -> Expr:
        """TVM's parser cannot refer to a module's extern function, except by its symbol."""
        found = self.module.get(term.name) if type(term) is GlobalVar else None
        return found if type(found) is ExternFunc else term

    def atom(self, term: Expr) -> str | None:
        """The text of an operand, if no statement has to be written for it first."""
        text = self.variables.get(term) or self.shared.get(term)
        if text is not None:
            return text
        if isinstance(term, Var):
            return self.name(term)
        term = self.resolved(term)
        if type(term) is GlobalVar:
            if term.name not in self.globals:
                raise UnsupportedError(f"the module defines no function @{term.name}")
            self.uses_module = True
            return f"cls.{self.globals[term.name]}"
        return self.literal(term)

    def operand(self, term: Expr, is_body: bool = False) -> Task[str]:
        text = self.atom(term)
        if text is None:
            if type(term) is SeqExpr:
                text = yield self.spliced(term, is_body)
            elif type(term) is Tuple:
                text = yield self.tuple_literal(term)
            else:
                text = self.names.fresh("fn" if type(term) is Function else "lv")
                yield self.statement(text, None, term)
            self.shared[term] = text
        return text

    def operands(self, terms: Iterable[Expr]) -> Task[list[str]]:
        texts = []
        for term in terms:
            texts.append(self.atom(term) or (yield self.operand(term)))
        return texts

    def tuple_literal(self, term: Tuple) -> Task[str]:
        fields = yield from self.operands(term.fields)
        if Tuple in map(type, term.fields):
            # The type is refused if it nests too deeply or unfolds too far, as the text would.
            self.type(term.ty)
        return tupled(fields) if fields else "R.tuple()"

    def as_term(self, term: Expr, text: str) -> str:
        """A written operand, where TVM makes a term of neither a Python number nor a tuple."""
        if type(term) is SeqExpr and text.startswith("("):
            self.write(f"{(name := self.names.fresh('lv'))} = {text}")
            return name
        if type(term) is not Tuple:
            return _alone(term, text)
        fields = [self.as_term(field, self.atom(field) or "") for field in term.fields]
        return f"R.tuple({', '.join(fields)})"

    def spliced(self, term: SeqExpr, is_body: bool) -> Task[str]:
        mark = len(self.shared)
        if not is_body:
            self.count(term)
        for block in term.blocks:
            yield self.block(block)
        text: str = yield self.operand(term.body)
        self.forget(mark)
        self.is_straight = False
        return text

    def block(self, block: Block) -> Task[None]:
        if type(block) is not DataflowBlock:
            yield from self.bindings(block.bindings)
            return
        start, self.is_straight = len(self.lines), True
        self.write("with R.dataflow():")
        mark = self.enter()
        yield from self.bindings(block.bindings)
        outputs = [self.variables[b.var] for b in block.bindings if type(b.var) is not DataflowVar]
        self.write(f"R.output({', '.join(outputs)})")
        self.leave(mark)
        if not self.is_straight:  # TVM allows no branch here, so it becomes a plain block
            self.lines[start:] = [line[len(STEP) :] for line in self.lines[start + 1 : -1]]

    def bindings(self, bindings: tuple[Binding, ...]) -> Task[None]:
        variables, atom, templates, lines = self.variables, self.atom, self.templates, self.lines
        key: tuple[Hashable, ...]
        for binding in bindings:
            var, value = binding.var, binding.value
            try:
                if type(binding) is MatchCast:
                    text, ty = (yield self.operand(value)), self.type(var.ty)
                    text = f"R.match_cast({self.as_term(value, text)}, {ty})"
                    self.write(f"{self.bind(var)}: {ty} = {text}")
                    continue
                if type(value) is Call:
                    key, args = (value.op, value.attrs, var.ty), []
                    for arg in value.args:
                        known = variables.get(arg)
                        key += (arg.ty if known else arg,)
                        args.append(known or atom(arg) or "")
                    around = templates.get(key) or templates.setdefault(
                        key, self.template(var, value)
                    )
                    if around and "" not in args:
                        name = variables[var] = self.name_for(var)
                        listed = ", ".join(args)
                        lines.append(f"{self.indent}{name}: {around[0]}{listed}{around[1]}")
                        continue
                name = self.name_for(var)
                if type(value) is Function:
                    variables[var] = name
                yield self.statement(name, var, value)
                variables[var] = name
            except TermirError as error:
                raise error.at(var.span) from None

    def template(self, var: Var, call: Call) -> tuple[str, str] | None:
        """The text before and after the operands, if the call is written in the plain way."""
        if not call.args or call.op.variadic or call.ty_args or isinstance(call.op, CallingOp):
            return None
        if legalized(call, self.from_script) is not call or var.ty is not call.ty:
            return None
        before, _, after = self.calls.text(call, ["\0"]).partition("\0")
        return f"{self.type(var.ty)} = {before}", after

    def statement(self, name: str, var: Var | None, value: Expr) -> Task[None]:
        """Bind a name to a value; the variable, if there is one, gives the annotation."""
        ty = value.ty if var is None else var.ty
        if type(value) is Call:
            is_as_written = self.from_script or ty is value.ty
            value = legalized(value if is_as_written else as_declared(value, ty), self.from_script)
        if type(value) is Function:
            yield self.function(name, value)
            return
        if type(value) is If and ty is value.ty:
            yield self.branches(name, value)
            return
        if is_placeholder(value):
            text = yield self.operand(value)
        elif type(value) is Call:
            text = self.calls.text(value, (yield from self.operands(value.args)))
        elif type(value) is Apply:
            callee, *args = yield from self.operands((value.function, *value.args))
            if type(extern := self.resolved(value.function)) is ExternFunc:
                declared = [f"ty_args=[{self.type(value.ty)}]"] * (value.ty is not ANY)
                callee = "R.call_packed" if value.effect else "R.call_pure_packed"
                args = [quoted(extern.symbol), *args, *(declared or ["ty_args=[]"])]
            else:
                args = [self.as_term(arg, text) for arg, text in zip(value.args, args)]
            text = f"{callee}({', '.join(args)})"
        elif type(value) is TupleGetItem:
            whole = yield self.operand(value.value)
            text = f"R.TupleGetItem({self.as_term(value.value, whole)}, {value.index})"
            text = f"{whole}[{value.index}]" if whole.isidentifier() else text
        elif type(value).__name__ in _MISSING:
            raise UnsupportedError(f"TVMScript has no {_MISSING[type(value).__name__]}")
        else:
            text = _alone(value, (yield self.operand(value)))
        if ty is value.ty and StringImm in map(type, getattr(value, "fields", (value,))):
            self.write(f"{name} = {text}")  # TVM has a type of strings, and will infer it
        else:
            self.write(f"{name}: {self.type(ty)} = {text}")

    def branches(self, name: str, term: If) -> Task[None]:
        condition = _alone(term.cond, (yield self.operand(term.cond)))
        self.count(term)
        arms = {f"if {condition}:": term.then, "else:": term.otherwise}
        for head, branch in arms.items():
            self.write(head)
            mark = self.enter()
            if type(branch) is SeqExpr and _ends_by_computing(branch):
                self.assigned[branch.body] = name
            result = yield self.operand(branch, is_body=True)
            if result != name:
                self.write(f"{name} = {_alone(branch, result)}")
            self.leave(mark)
        self.is_straight = False


def _names_a_device(function: Function) -> bool:
    return any(ty.vdevice or ty.sharding for ty in find_all(function, TensorType))


def _ends_by_computing(branch: SeqExpr) -> bool:
    """Whether a branch's result is its last binding, which TVM then keeps as a binding."""
    if type(branch.blocks[-1]) is DataflowBlock:
        return False
    last = branch.blocks[-1].bindings[-1:]
    return any(b.var is branch.body and not isinstance(b.value, (Var, Function)) for b in last)


def _alone(term: Expr, text: str) -> str:
    """The text of an operand where TVM does not make a term of a Python number."""
    while type(term) is SeqExpr:
        term = term.body
    if type(term) is PrimValue:
        return f"R.prim_value({text})"
    return text

"""Turns a function into a flat list of instructions over registers.

A shared term gets one register in the scope that first needs it, and a register is cleared at its
last use, so that a model holds no more tensors than it must.
"""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum
from typing import Any, NamedTuple

from termir.ir import (
    Apply,
    Binding,
    Call,
    Constant,
    Constructor,
    ConstructorPattern,
    Expr,
    Function,
    If,
    Instantiate,
    Match,
    MatchCast,
    PrimValue,
    SeqExpr,
    ShapeExpr,
    SizeVar,
    Tuple,
    TupleGetItem,
    TuplePattern,
    TupleType,
    Var,
)
from termir.term import Span, Task, collector_paused, trampoline

from .kernels import Kernel, check_kernel, operator_kernel, runtime_vars, size_kernel
from .values import Closure, Data, EvalError


class Action(Enum):
    COMPUTE = "target = kernel(machine, *sources)"
    CALL = "target = sources[0](*sources[1:])"
    TAIL_CALL = "return sources[0](*sources[1:])"
    RETURN = "return sources[0]"
    SWITCH = "jump to kernel[the constructor of sources[0]], if that is there"
    UNLESS = "jump to target unless kernel(machine, *sources)"


class Instruction(NamedTuple):
    action: Action
    target: int
    kernel: Any
    sources: tuple[int, ...]
    last_uses: tuple[int, ...]
    span: Span | None


class Code(NamedTuple):
    """The registers start as the arguments, then the captures, then `spare`."""

    instructions: list[Instruction]
    spare: list[None]
    arity: int


@collector_paused()
def compile_function(function: Function) -> Code:
    compiler = _Compiler([*function.params, *runtime_vars(function)])
    given = compiler.count
    if function.params:
        compiler.span = function.params[0].span
        names = [f"the parameter {param.name}" for param in function.params]
        compiler.check(function.params, names, range(len(names)), function.sizes)
    trampoline(compiler.result(function.body, None))
    used: set[int] = set()
    instructions = []
    for action, target, kernel, sources, span in reversed(compiler.out):
        last_uses = tuple([source for source in sources if source not in used])
        used.update(last_uses)
        instructions.append(Instruction(action, target, kernel, sources, last_uses, span))
    return Code(instructions[::-1], [None] * (compiler.count - given), len(function.params))


def _same(_: Any, value: Any) -> Any:
    return value


def _no_clause(_: Any, value: Any) -> Any:
    raise EvalError(f"no clause matches {getattr(value, 'constructor', 'the value')}")


def _tie(position: int) -> Kernel:
    """Makes a recursive closure capture itself."""
    return lambda _, closure: closure.captures.__setitem__(position, closure)


class _Compiler:
    def __init__(self, given: list[Any]) -> None:
        self.registers: dict[Any, int] = {var: index for index, var in enumerate(given)}
        """Where each variable and each pure term computed in this scope is, oldest first."""
        self.emitted: set[Expr] = set()
        self.count = len(given)
        self.out: list[list[Any]] = []
        self.span: Span | None = None

    def register(self) -> int:
        self.count += 1
        return self.count - 1

    def emit(self, action: Action, target: Any, kernel: Any, sources: Iterable[int]) -> list[Any]:
        self.out.append([action, target, kernel, tuple(sources), self.span])
        return self.out[-1]

    def compute(self, kernel: Kernel, sources: Iterable[int] = ()) -> int:
        self.emit(Action.COMPUTE, target := self.register(), kernel, sources)
        return target

    def field(self, source: int, index: int) -> int:
        return self.compute(lambda _, value: value[index], [source])

    def variables(self, variables: Iterable[Any]) -> list[int]:
        try:
            return [self.registers[var] for var in variables]
        except KeyError as error:
            raise EvalError(f"the variable {error.args[0].name} has no value", self.span) from None

    def leave(self, mark: int) -> None:
        while len(self.registers) > mark:
            self.registers.popitem()

    def check(
        self,
        typed: Iterable[Var],
        names: list[str],
        values: Iterable[int],
        sizes: tuple[SizeVar, ...],
    ) -> None:
        types = TupleType(tuple(var.ty for var in typed))
        known = [var for var in runtime_vars(types) if var not in sizes]
        kernel = check_kernel(types.fields, names, sizes, known)
        found = self.compute(kernel, [*values, *self.variables(known)])
        for index, size in enumerate(sizes):
            self.registers[size] = self.field(found, index)

    def values(self, terms: Iterable[Any]) -> Task[list[int]]:
        found = []
        for term in terms:
            register = self.registers.get(term)
            found.append((yield self.value(term)) if register is None else register)
        return found

    def value(self, term: Any) -> Task[int]:
        """Emit what computes a term, and give its register."""
        if term in self.registers or not term.interned:
            return self.variables([term])[0]
        kind = type(term)
        if kind is Call and "invokes" in term.op.facets and type(term.args[1].ty) is TupleType:
            callee, args = yield from self.values(term.args)
            sources = [self.field(args, index) for index in range(len(term.args[1].ty.fields))]
            self.emit(Action.CALL, target := self.register(), None, [callee, *sources])
        elif kind is Call:
            kernel, variables = operator_kernel(term)
            sources = yield from self.values(term.args)
            target = self.compute(kernel, sources + self.variables(variables))
        elif kind is Apply:
            target = yield from self.apply(term, self.register())
        elif kind is Tuple:
            target = self.compute(lambda _, *fields: fields, (yield from self.values(term.fields)))
        elif kind is TupleGetItem:
            target = self.field((yield self.value(term.value)), term.index)
        elif kind is Instantiate:
            target = yield self.value(term.function)
        elif kind in (If, Match, SeqExpr):
            yield self.result(term, target := self.register())
        else:
            target = self.leaf(term)
        if not term.effect:
            self.registers[term] = target
        return target

    def leaf(self, term: Any) -> int:
        kind = type(term)
        if kind is Function:
            captures = self.variables(runtime_vars(term))
            return self.compute(lambda _, *values: Closure(term, values), captures)
        if kind is ShapeExpr or kind is PrimValue:
            kernel, variables = size_kernel(term, "values" if kind is ShapeExpr else "value")
            return self.compute(kernel, self.variables(variables))
        # Globals, constructors and extern functions stand for themselves until they are called.
        literal = term.data if kind is Constant else getattr(term, "value", term)
        return self.compute(lambda _: literal)

    def apply(self, term: Apply, target: int | None) -> Task[Any]:
        callee = term.callee
        if type(callee) is Constructor and target is not None:
            sources = yield from self.values(term.args)
            self.emit(Action.COMPUTE, target, lambda _, *fields: Data(callee.name, fields), sources)
        else:
            sources = yield from self.values((callee, *term.args))
            self.emit(Action.TAIL_CALL if target is None else Action.CALL, target, None, sources)
        return target

    def result(self, term: Expr, target: int | None) -> Task[None]:
        """Emit what puts a term's value in `target`, or returns it if that is None."""
        if type(term) in (If, Match, SeqExpr):
            if term in self.emitted:  # shared between branches: more copies could be exponential
                term = Apply(Function((), term, pure=not term.effect))
            self.emitted.add(term)
        if type(term) is SeqExpr:
            yield from self.seq(term, target)
        elif type(term) is If:
            condition = yield self.value(term.cond)
            test = self.emit(Action.UNLESS, None, _same, [condition])
            done = yield from self.branch(term.then, target, [test], len(self.registers))
            self.land(
                [done, (yield from self.branch(term.otherwise, target, [], len(self.registers)))]
            )
        elif type(term) is Match:
            subject, exits = (yield self.value(term.value)), []
            starts: dict[str, int] = {}
            leading = type(term.clauses[0].pattern) is ConstructorPattern
            if leading:  # an `apply` may have thousands of clauses
                self.emit(Action.SWITCH, None, starts, [subject])
            for clause in term.clauses:
                if leading := leading and type(clause.pattern) is ConstructorPattern:
                    starts.setdefault(clause.pattern.constructor.name, len(self.out))
                mark = len(self.registers)
                tests = self.pattern(clause.pattern, subject)
                exits.append((yield from self.branch(clause.body, target, tests, mark)))
            self.compute(_no_clause, [subject])
            self.land(exits)
        elif type(term) is Apply and target is None and term not in self.registers:
            yield from self.apply(term, None)
        else:
            source = yield self.value(term)
            self.emit(Action.RETURN if target is None else Action.COMPUTE, target, _same, [source])

    def branch(self, body: Expr, target: int | None, tests: list[Any], mark: int) -> Task[Any]:
        """Emit a branch that failed `tests` skip, and give the jump that leaves it."""
        yield self.result(body, target)
        self.leave(mark)
        jump = self.emit(Action.UNLESS, None, lambda _: False, [])
        self.land(tests)
        return jump

    def land(self, jumps: list[Any]) -> None:
        for jump in jumps:
            jump[1] = len(self.out)

    def pattern(self, root: Any, subject: int) -> list[Any]:
        """Emit the tests of a pattern and bind its variables."""
        tests = []
        stack = [(root, subject)]
        while stack:
            pattern, source = stack.pop()
            if type(pattern) is ConstructorPattern:
                name = pattern.constructor.name
                test = lambda _, data, name=name: data.constructor == name  # noqa: E731
                tests.append(self.emit(Action.UNLESS, None, test, [source]))
                source = self.compute(lambda _, data: data.fields, [source])
            if type(pattern) in (ConstructorPattern, TuplePattern):
                stack += [(part, self.field(source, i)) for i, part in enumerate(pattern.fields)]
            elif isinstance(pattern, Var):
                self.registers[pattern] = source
        return tests

    def seq(self, term: SeqExpr, target: int | None) -> Task[None]:
        mark, bindings, body = len(self.registers), list(term.bindings()), term.body
        # `let t = f(x); t` is how a tail call with effects is written.
        if bindings and bindings[-1].var is body and not _needs_name(bindings[-1]):
            last = bindings.pop()
            body, span = last.value, last.var.span
        else:
            span = None
        for binding in bindings:
            yield from self.binding(binding)
        self.span = span or self.span
        yield self.result(body, target)
        self.leave(mark)

    def binding(self, binding: Binding) -> Task[None]:
        var, value = binding.var, binding.value
        self.span = var.span or self.span
        captures = runtime_vars(value) if type(value) is Function else ()
        if var in captures:
            self.registers[var] = self.register()
        self.registers[var] = register = yield from self.value(value)
        if var in captures:
            self.compute(_tie(captures.index(var)), [register])
        if type(binding) is MatchCast:
            self.check([var], [f"the cast to {var.name}"], [register], binding.sizes)


def _needs_name(binding: Binding) -> bool:
    return type(binding) is MatchCast or type(binding.value) is Function

"""Compiled code: a graph of basic blocks over registers, and the builder that lays one out."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from operator import itemgetter
from typing import TypeAlias

from termir.term import Span, Term, Variable

from .values import EvalError, Kernel, Value

Register: TypeAlias = int
Fetch: TypeAlias = Callable[[list[Value]], Sequence[Value]]
"""Reads an instruction's operands from the registers."""


Instruction: TypeAlias = tuple[Register, Kernel, Fetch, list[Register], Span | None]
"""`target = kernel(*operands)`, and the registers to clear after this, their last use, so that a
model holds no more tensors than it must. It is a plain tuple, since those unpack fastest."""


@dataclass(slots=True)
class Branch:
    """Go on in the block that `successor` chooses for the value of a register."""

    subject: Register
    successor: Callable[..., BasicBlock]
    span: Span | None


@dataclass(slots=True)
class Invoke:
    """Call a function value. Without a block to resume in, it is a tail call."""

    function: Register
    fetch: Fetch
    dead: list[Register]
    target: Register
    resume: BasicBlock | None
    span: Span | None


@dataclass(slots=True)
class Return:
    source: Register


class BasicBlock:
    __slots__ = ("instructions", "terminator")
    terminator: Branch | Invoke | Return

    def __init__(self) -> None:
        self.instructions: list[Instruction] = []


@dataclass(slots=True)
class Code:
    """The registers start as the machine, the arguments, the captures, and then `literals`."""

    entry: BasicBlock
    literals: list[Value]
    arity: int


MACHINE: Register = 0


class Builder:
    """Appends to `block`. Jumps only go forward, so the last use made is the last that can run."""

    def __init__(self, inputs: Sequence[Variable]) -> None:
        self.registers: dict[Term, Register] = {var: at for at, var in enumerate(inputs, 1)}
        """Where each variable and each pure term computed in this scope is, oldest first."""
        self.emitted: set[Term] = set()
        """The branches and blocks that have code."""
        self.span: Span | None = None
        self.block = self._entry = BasicBlock()
        self._first = 1 + len(inputs)
        self._literals: list[Value] = []
        self._last_use: dict[Register, list[Register]] = {}

    def register(self, literal: Value = None) -> Register:
        self._literals.append(literal)
        return self._first + len(self._literals) - 1

    def lookup(self, variables: Iterable[Term]) -> list[Register]:
        try:
            return [self.registers[var] for var in variables]
        except KeyError as error:
            raise EvalError(f"the variable {error.args[0].name} has no value", self.span) from None

    @contextmanager
    def scope(self) -> Iterator[None]:
        mark = len(self.registers)
        yield
        while len(self.registers) > mark:
            self.registers.popitem()

    def _use(self, sources: Sequence[Register]) -> tuple[Fetch, list[Register]]:
        dead: list[Register] = []
        for source in sources:
            self._last_use[source] = dead
        if len(sources) > 1:
            return itemgetter(*sources), dead
        return itemgetter(slice(sources[0], sources[0] + 1) if sources else slice(0)), dead

    def compute(
        self, kernel: Kernel, sources: Sequence[Register] = (), target: Register | None = None
    ) -> Register:
        target = self.register() if target is None else target
        self.block.instructions.append((target, kernel, *self._use(sources), self.span))
        return target

    def field(self, source: Register, index: int) -> Register:
        return self.compute(itemgetter(index), [source])

    def invoke(self, sources: Sequence[Register], is_tail: bool = False) -> Register:
        target, resume = self.register(), None if is_tail else BasicBlock()
        fetch, dead = self._use(sources[1:])
        self._last_use[sources[0]] = dead
        self.block.terminator = Invoke(sources[0], fetch, dead, target, resume, self.span)
        self.block = resume or self.block
        return target

    def branch(self, subject: Register, successor: Callable[..., BasicBlock]) -> None:
        self._last_use.pop(subject, None)
        self.block.terminator = Branch(subject, successor, self.span)

    def jump(self, block: BasicBlock) -> None:
        self.branch(MACHINE, lambda _: block)

    def leave(self, source: Register) -> None:
        self._last_use.pop(source, None)
        self.block.terminator = Return(source)

    def finish(self, arity: int) -> Code:
        for register, dead in self._last_use.items():
            dead.append(register)
        return Code(self._entry, self._literals, arity)

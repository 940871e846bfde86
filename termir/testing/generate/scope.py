"""A program under construction, and the scopes in it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from termir.ir import (
    BlockBuilder,
    Call,
    DataflowVar,
    Definition,
    Expr,
    Function,
    GlobalVar,
    If,
    Op,
    SizeVar,
    TensorType,
    Type,
    TypeDef,
    Var,
    get_op,
    is_subtype,
    sizes_bound_by,
)
from termir.term import free_vars

from .calls import is_settled
from .dice import Dice
from .palette import Palette

Statement: TypeAlias = Callable[["Scope"], object]
MAX_DEPTH = 3
"""Scopes this deep or deeper hold only what their type demands."""
_MAX_INPUTS = 5


@dataclass
class Program:
    dice: Dice
    features: frozenset[str]
    operators: Sequence[Op]
    statements: Sequence[Statement]
    """Each as many times as its weight."""
    budget: int
    """How many more operators to apply."""
    all_operators: tuple[Op, ...] = ()
    """Those that `operators` are a sample of."""
    nesting: float = 0
    """The chance that a pure value gets no name."""
    inputs: list[Var] = field(default_factory=list)
    functions: dict[str, Definition] = field(default_factory=dict)
    types: dict[str, TypeDef] = field(default_factory=dict)
    witness: dict[SizeVar, int] = field(default_factory=dict)
    """What each symbolic size will be when the program runs."""
    unused: dict[Expr, None] = field(default_factory=dict)
    own_types: bool = True
    """Whether to invent data types, besides `List` and `Option`."""
    homonyms: bool = False
    """Whether variables share a name, which must make no difference."""
    names: int = 0

    def name(self, stem: str) -> str:
        self.names += 1
        return f"{stem}{self.names}"

    def local_name(self, stem: str) -> str:
        return "v" if self.homonyms else self.name(stem)

    def new_size(self, value: int) -> SizeVar:
        size = SizeVar(self.name("n"))
        self.witness[size] = value
        return size

    def define(self, name: str, definition: Definition) -> GlobalVar:
        self.functions[name] = definition
        return GlobalVar(name, definition.ty)


@dataclass
class Scope:
    program: Program
    palette: Palette
    pure: bool
    depth: int = 0
    in_main: bool = True
    """Whether the inputs are in scope, so that more can be added."""
    values: list[Expr] = field(default_factory=list)
    """All that can be used here, oldest first."""
    calls: list[Call] = field(default_factory=list)
    """The pure calls that could be made again here."""
    own: list[Expr] = field(default_factory=list)
    builder: BlockBuilder = field(default_factory=BlockBuilder)
    outside: list[Expr] | None = None
    """In a dataflow block, the values from before it."""

    def __post_init__(self) -> None:
        self.dice = self.program.dice

    def has(self, feature: str) -> bool:
        return feature in self.program.features

    def inner(self, *variables: Var, pure: bool | None = None, closed: bool = False) -> Scope:
        """The scope of a branch, a clause or a lambda; if `closed`, of a global function."""
        sizes = [s for s in self.palette.sizes if not closed or type(s) is int] or [2]
        scope = Scope(
            self.program,
            replace(self.palette, sizes=sizes),
            self.pure if pure is None else pure,
            self.depth + 1,
            self.in_main and not closed,
            [] if closed else list(self.values if self.outside is None else self.outside),
            [] if closed or self.outside is not None else list(self.calls),
        )
        for variable in variables:
            scope.offer(variable)
        return scope

    def fill(self, count: int) -> None:
        """Add this many random statements, as far as the budget goes."""
        for _ in range(count if self.depth < MAX_DEPTH else 0):
            if self.program.budget > 0:
                self.dice.pick(self.program.statements)(self)

    def offer(self, value: Expr) -> Expr:
        """Make a value available. One with an unknown size can only be returned."""
        ty = value.ty
        if type(ty) is not TensorType or is_settled(ty):
            self.values.append(value)
        self.own.append(value)
        self.program.unused[value] = None
        return value

    def bind(self, value: Expr, named: bool = False) -> Expr:
        """Offer a value under a new name, or in nested code as it is."""
        if type(value) is Call and not value.effect:
            self.calls.append(value)
        if (
            named
            or value.effect
            or type(value) in (Function, If)
            or not self.dice.chance(self.program.nesting)
        ):
            value = self.builder.emit(value, self.program.local_name("v"))
        return self.offer(value)

    def use(self, value: Expr) -> Expr:
        self.program.unused.pop(value, None)
        return value

    def leftovers(self) -> list[Expr]:
        """The values made here that nothing uses yet."""
        return [value for value in dict.fromkeys(self.own) if value in self.program.unused]

    def find(self, kind: type[Type]) -> Expr | None:
        """A value with this kind of type, most likely a recent one."""
        found = [value for value in self.values if type(value.ty) is kind]
        return self.use(self.dice.recent(found)) if found else None

    def holding(self, ty: Type) -> list[Expr]:
        if type(ty) is TensorType:
            return [value for value in self.values if value.ty is ty]
        return [v for v in self.values if type(v.ty) is type(ty) and is_subtype(v.ty, ty)]

    def any_tensor(self) -> Expr:
        found = self.find(TensorType)
        return self.tensor(self.palette.tensor_type(self.dice)) if found is None else found

    def tensor(self, ty: Type) -> Expr:
        """A tensor of this type: one in scope, a new input, or a constant."""
        dice, inputs = self.dice, self.program.inputs
        found = self.holding(ty)
        if found and not dice.chance(0.3):
            return self.use(dice.recent(found))
        if self.in_main and len(inputs) < _MAX_INPUTS and not dice.chance(0.5):
            known = sizes_bound_by([param.ty for param in inputs]) if ty.is_open else ()
            if all(size in known for size in free_vars(ty)):
                return self.new_input(ty)
        if ty.is_open:
            scalar = self.palette.constant(dice.fork(), TensorType((), ty.dtype))
            return self.call("broadcast_to", scalar, ty.shape)
        return self.palette.constant(dice.fork(), ty)

    def new_input(self, ty: Type) -> Var:
        param = Var(self.program.local_name("x"), ty)
        self.program.inputs.append(param)
        self.values.insert(0, param)
        return param

    def call(self, name: str, *args: object, **attrs: object) -> Expr:
        """Apply an operator that a feature needs, and take its result for use."""
        self.program.budget -= 1
        return self.use(self.bind(get_op(name)(*args, **attrs)))

    @contextmanager
    def dataflow(self) -> Iterator[None]:
        """What is bound inside forms a dataflow block, which puts out most of what is left over."""
        self.outside, before, pure = list(self.values), len(self.own), self.pure
        self.pure, calls = True, list(self.calls)
        with self.builder.dataflow():
            yield
            made = dict.fromkeys(self.own[before:])
            kept = [v for v in made if self.dice.chance(0.9 if v in self.program.unused else 0.1)]
            outputs = [self.builder.output(value, self.program.name("out")) for value in kept]
        self.values, self.outside, self.pure, self.calls = self.outside, None, pure, calls
        del self.own[before:]
        for output in outputs:
            self.offer(output)

    def variable(self, ty: Type) -> Var:
        """A variable for a binding at this place."""
        return (Var if self.outside is None else DataflowVar)(self.program.local_name("v"), ty)

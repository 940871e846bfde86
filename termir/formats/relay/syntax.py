"""The syntax tree. Local names are resolved; `at` is the number of a node's token.

A literal is already the `Expr` that it spells. Inference writes what it finds into the tree.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, dataclass_transform

from termir.ir import Block, SizeVar, TypeVar, Var
from termir.term import ParseError

from .dialect import Dialect
from .lexer import Source
from .partial import Partial, Purity, opened


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def _node(cls: Any) -> Any:
    return dataclass(slots=True, eq=False, repr=False)(cls)


@_node
class Binder:
    at: int
    name: str
    annotation: Partial | None = None
    dataflow: bool = False
    again: Binder | None = None
    """For `^%x`, the binder whose variable this one binds a second time."""
    used: bool = False
    inferred: Any = None
    var: Var | None = None
    """The variable, if it had to be made early because a type mentions it."""


@_node
class Shared:
    """`%0 = value;`, which is evaluated once; or `%0 := value`, which only abbreviates."""

    at: int
    once: bool
    value: Any = None
    reach: int = 0
    """Where it is last used."""
    needs: list[Shared] = field(default_factory=list)
    inferred: Any = None


@_node
class Use:
    at: int
    target: Binder | Shared


@_node
class Global:
    at: int
    name: str
    annotation: Partial | None = None


@_node
class Name:
    """A constructor, or else an operator."""

    at: int
    name: str


@_node
class Instance:
    at: int
    function: Any
    types: list[Partial]


@_node
class Verbatim:
    """`&value`: neither instantiated nor, if it is a constructor without fields, applied."""

    at: int
    value: Any


@_node
class Application:
    at: int
    function: Any
    args: list[Any]
    attrs: dict[str, Any]
    annotation: Partial | None = None
    """The type that the text gives the result, which is all that is known of some operators."""
    content: Partial | None = None
    """For `ref`, what inference found that the cell holds."""


@_node
class Fields:
    at: int
    items: list[Any]


@_node
class Projection:
    at: int
    value: Any
    index: int


@_node
class Let:
    binder: Binder
    value: Any
    sizes: list[SizeVar] | None = None
    """The sizes that a `match_cast` binds; None for a `let`."""
    recursive: bool = False


@_node
class Group:
    """Statements that the text marks as one block. Without a kind, `seq;`."""

    kind: type[Block] | None
    statements: list[Any]


@_node
class Body:
    at: int
    statements: list[Any]
    result: Any
    end: int


@_node
class Conditional:
    at: int
    cond: Any
    branches: list[Body]
    mixed: bool


@_node
class Pattern:
    """A constructor's pattern, or without a name a tuple's. None is the wildcard."""

    at: int
    name: str | None
    fields: list[Pattern | Binder | None]


@_node
class Cases:
    at: int
    value: Any
    patterns: list[Pattern | Binder | None]
    branches: list[Body]
    partial: bool
    mixed: bool


@_node
class Lambda:
    at: int
    type_params: tuple[TypeVar, ...]
    sizes: tuple[SizeVar, ...]
    params: list[Binder]
    attrs: dict[str, Any]
    ret: Partial | None
    purity: Purity
    body: Body
    inferred: Any = None


@_node
class Foreign:
    """An extern function's symbol, or with `attrs` the text of a low-level function."""

    at: int
    text: str
    ty: Partial
    attrs: dict[str, Any] | None


@_node
class Quoted:
    """An expression as the value of an attribute."""

    value: Any


@_node
class Declaration:
    """A definition of the module, with the first place where it uses each outside name."""

    at: int
    name: str
    source: Source
    value: Any = None
    uses: dict[tuple[str, str], int] = field(default_factory=dict)
    """Keyed by sort, which is "function", "type" or "name", and then by name."""


@_node
class DataDefinition:
    params: tuple[TypeVar, ...]
    constructors: dict[str, Partial]
    extern: bool


@_node
class Program:
    functions: dict[str, Declaration] = field(default_factory=dict)
    types: dict[str, Declaration] = field(default_factory=dict)
    constructors: dict[str, Declaration] = field(default_factory=dict)
    """The data type that defines each constructor."""
    attrs: dict[str, Declaration] = field(default_factory=dict)
    """The module's "attrs" and "global_infos"."""
    dialect: Dialect = Dialect.RELAY

    def table(self, sort: str) -> dict[str, Declaration]:
        return {"function": self.functions, "type": self.types, "name": self.constructors}[sort]

    def constructor_type(self, name: str) -> Partial:
        if name not in self.constructors:
            raise ParseError(f"{name} is not a constructor; an operator needs its operands")
        definition: DataDefinition = self.constructors[name].value
        return definition.constructors[name]

    def operator(self, call: Application) -> tuple[str, list[Partial]] | None:
        """The name and type arguments of the operator that is called, if it is one."""
        callee, types = call.function, []
        if type(callee) is Instance:
            callee, types = callee.function, callee.types
        is_operator = type(callee) is Name and callee.name not in self.constructors
        return (callee.name, types) if is_operator else None

    def is_bare_constructor(self, node: Any) -> bool:
        """Whether the node names a constructor without fields, and so stands for its value."""
        node = node.function if type(node) is Instance else node
        if type(node) is not Name or node.name not in self.constructors:
            return False
        layer = opened(self.constructor_type(node.name))
        return layer is not None and len(layer.parts) == 1


def function_of(node: Any) -> Any:
    """The function in `fn ...` or in `%0 := fn ...`."""
    return node.value if type(node) is Shared else node

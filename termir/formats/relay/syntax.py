"""The syntax tree. Local names are resolved; `at` is the number of a node's token.

A literal is already the `Expr` that it spells. Inference writes what it finds into the tree.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, TypeAlias, TypeVar, dataclass_transform

from termir import ir
from termir.term import ParseError, Term

from .dialect import Dialect
from .lexer import Source
from .partial import Compound, Partial, Purity, decomposed

T = TypeVar("T")


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def _node(cls: type[T]) -> type[T]:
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
    inferred: Partial | None = None
    var: ir.Var | None = None
    """The variable, if it had to be made early because a type mentions it."""


@_node
class Shared:
    """`%0 = value;`, which is evaluated once; or `%0 := value`, which only abbreviates."""

    at: int
    once: bool
    value: Node
    needs: list[Shared]
    """The shared nodes that it uses."""
    last_use: int = 0
    inferred: Partial | None = None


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
    function: Node
    types: list[Partial]


@_node
class Verbatim:
    """`&value`: neither instantiated nor, if it is a constructor without fields, applied."""

    at: int
    value: Node


@_node
class Application:
    at: int
    function: Node
    args: list[Node]
    attrs: Attributes
    annotation: Partial | None = None
    """The type that the text gives the result, which is all that is known of some operators."""
    stated: ir.Type | None = None
    """The type that TVM's printer gave it in a comment."""
    content: Partial | None = None
    """For `ref`, what inference found that the cell holds."""


@_node
class Fields:
    at: int
    items: list[Node]


@_node
class Projection:
    at: int
    value: Node
    index: int


@_node
class Let:
    binder: Binder
    value: Node
    sizes: list[ir.SizeVar] | None = None
    """The sizes that a `match_cast` binds; None for a `let`."""
    recursive: Lambda | None = None
    """The value, if it is a function that uses the variable."""


@_node
class Group:
    """Statements that the text marks as one block. Without a kind, `seq;`."""

    kind: type[ir.Block] | None
    statements: list[Statement]


@_node
class Body:
    at: int
    statements: list[Statement]
    result: Node
    end: int


@_node
class Conditional:
    at: int
    subject: Node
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
    subject: Node
    patterns: list[Pattern | Binder | None]
    branches: list[Body]
    partial: bool
    mixed: bool


@_node
class Lambda:
    at: int
    type_params: tuple[ir.TypeVar, ...]
    sizes: tuple[ir.SizeVar, ...]
    params: list[Binder]
    attrs: Attributes
    ret: Partial | None
    purity: Purity
    body: Body
    inferred: Compound | None = None


@_node
class Foreign:
    """An extern function's symbol, or with `attrs` the text of a low-level function."""

    at: int
    text: str
    ty: Partial
    attrs: Attributes | None


@_node
class Quoted:
    """An expression as the value of an attribute."""

    value: Node


Node: TypeAlias = (
    "ir.Expr | Use | Global | Name | Instance | Verbatim | Application | Fields | Projection"
    " | Shared | Body | Conditional | Cases | Lambda | Foreign"
)
Statement: TypeAlias = Let | Shared | Group
Attribute: TypeAlias = "float | str | Term | Quoted | tuple[Attribute, ...] | Attributes | None"
Attributes: TypeAlias = "dict[str, Attribute]"
Sort: TypeAlias = Literal["function", "type", "name"]


@_node
class Declaration:
    """A part of the module, with the first place where it uses each outside name."""

    at: int
    name: str
    source: Source
    uses: dict[tuple[Sort, str], int]


@_node
class Definition(Declaration):
    value: Node


@_node
class DataDefinition(Declaration):
    params: tuple[ir.TypeVar, ...]
    constructors: dict[str, Partial]
    extern: bool


@_node
class Directive(Declaration):
    """The module's `attrs` or `global_infos`."""

    attrs: Attributes


@_node
class Program:
    functions: dict[str, Definition] = field(default_factory=dict)
    types: dict[str, DataDefinition] = field(default_factory=dict)
    constructors: dict[str, DataDefinition] = field(default_factory=dict)
    """The data type that defines each constructor."""
    directives: dict[str, Directive] = field(default_factory=dict)
    dialect: Dialect = Dialect.RELAY
    has_placeholders: bool = False

    def lookup(self, sort: Sort, name: str) -> Definition | DataDefinition | None:
        if sort == "function":
            return self.functions.get(name)
        return (self.types if sort == "type" else self.constructors).get(name)

    def include(self, declaration: Definition | DataDefinition) -> None:
        """Add a definition from elsewhere, unless the text has one of that name."""
        if isinstance(declaration, Definition):
            self.functions.setdefault(declaration.name, declaration)
        elif self.types.setdefault(declaration.name, declaration) is declaration:
            for case in declaration.constructors:
                self.constructors.setdefault(case, declaration)

    def constructor_type(self, name: str) -> Partial:
        if name not in self.constructors:
            raise ParseError(f"{name} is not a constructor; an operator needs its operands")
        return self.constructors[name].constructors[name]

    def operator(self, call: Application) -> tuple[str, list[Partial]] | None:
        """The name and type arguments of the operator that is called, if it is one."""
        callee = call.function
        callee, types = (
            (callee.function, callee.types) if type(callee) is Instance else (callee, [])
        )
        if isinstance(callee, Name) and callee.name not in self.constructors:
            return callee.name, types
        return None

    def is_bare_constructor(self, node: Node) -> bool:
        """Whether the node names a constructor without fields, and so stands for its value."""
        node = node.function if isinstance(node, Instance) else node
        if not isinstance(node, Name) or node.name not in self.constructors:
            return False
        signature = decomposed(self.constructor_type(node.name))
        return signature is not None and len(signature.parts) == 1

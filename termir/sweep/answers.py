"""Places in a program that a rule can match, and answers other than a term that it can give."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum
from types import MappingProxyType
from typing import Final, NamedTuple

from termir.ir import Binding, Expr, SeqExpr, Size, SizeVar, Var
from termir.term import Term


class Result(Term):
    """The value of a function body or a branch, after its bindings. Answer with an expression."""

    value: Expr

    def __repr__(self) -> str:
        return f"the result {self.value!r}"


class Nested(Term):
    """Blocks as an operand or a binding's value. Answer with them to merge them into ours."""

    blocks: SeqExpr


class Define(Term):
    """A definition of the module. Answer with a function, of any signature, or with `DROP`."""

    name: str
    function: Expr


class Roots(Term):
    """Values that `together` or `several` may match. Answer with an expression or None for each."""

    values: tuple[Expr, ...]


class Alias(NamedTuple):
    """For a binding: use `value` in place of its variable, and `sizes` for those that it binds.

    The binding goes; or, with `keep`, it stays with that as its value; or the binding `instead`,
    whose variable `value` may use, takes its place.
    """

    value: Expr
    sizes: Mapping[SizeVar, Size] = MappingProxyType({})
    keep: Expr | None = None
    instead: Binding | None = None


class Rebind(NamedTuple):
    """For a block or a `SeqExpr`: bind these new variables in place of the old ones."""

    variables: Mapping[Var, Var]


class Drop(Enum):
    """The type of `DROP`."""

    DROP = "DROP"

    def __repr__(self) -> str:
        return self.name


DROP: Final = Drop.DROP
"""For a definition, or for a binding in a backward rule: remove it."""

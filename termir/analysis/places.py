"""Where in a program a term is. A term holds no position, since its occurrences are one object."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from termir.ir import Binding, Module, Var
from termir.term import Term

from .variables import Subject, roots


class Place(NamedTuple):
    function: str | None = None
    var: Var | None = None
    """The variable of the innermost binding around the term."""

    def __str__(self) -> str:
        parts = [f"@{self.function}"] * (self.function is not None)
        if self.var is not None:
            parts.append(f"{self.var.name} ({self.var.span})" if self.var.span else self.var.name)
        return ", ".join(parts)


def occurrences(subject: Subject) -> Iterator[tuple[Any, Place]]:
    """Each subterm, inner ones first, where it first occurs in a function and where it is bound."""
    for name, root in zip(subject if isinstance(subject, Module) else [None], roots(subject)):
        seen: set[Term] = set()
        stack: list[tuple[Any, Place, bool]] = [(root, Place(name), False)]
        while stack:
            term, place, is_done = stack.pop()
            if is_done:
                yield term, place
            elif term not in seen:
                seen.add(term)
                parts = term.children() if term.interned else ()
                if isinstance(term, Binding):
                    place = Place(name, term.var)
                    parts = (term.var, term.value)
                    if term.value.interned:
                        seen.discard(term.value)
                stack += [(term, place, True), *[(part, place, False) for part in parts[::-1]]]

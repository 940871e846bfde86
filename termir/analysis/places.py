"""Where in a program a term is.

A term holds no position, since all its occurrences are one object. A reader therefore lists what it
built, and where, beside the functions of the module that it returns.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from termir.ir import Binding, Module, Var
from termir.term import Span, Term, postorder

from .variables import Subject, roots


class Place(NamedTuple):
    """Where a term occurs: its function, its binding's variable, and its position in the text."""

    function: str | None = None
    var: Var | None = None
    """The variable of the innermost binding around the term."""
    span: Span | None = None
    """The file, line and column of the term, or else of what is nearest around it."""

    def __str__(self) -> str:
        names = [] if self.function is None else [f"@{self.function}"]
        named = ", ".join(names if self.var is None else [*names, self.var.name])
        return f"{named} ({self.span})".lstrip() if self.span else named


Occurrence: TypeAlias = tuple[Term, Place]


class ParsedModule(Module):
    """A module as a reader returns it. Any change gives a plain `Module`, without the list."""

    def __init__(self, module: Module, written: Callable[[str], Sequence[Occurrence]]) -> None:
        super().__init__(module, module.types, module.attrs, module.global_infos)
        self.written = written
        """Gives the expressions in the text of a function, operands first."""


def occurrences(subject: Subject) -> Iterator[Occurrence]:
    """Each subterm with its place, inner ones first.

    In a module that was read from text, an expression comes once for each time that it is written.
    Otherwise it comes where it first occurs in a function, and wherever it is bound.
    """
    names: Sequence[str | None] = list(subject) if isinstance(subject, Module) else [None]
    for name, root in zip(names, roots(subject)):
        listed = subject.written(name) if isinstance(subject, ParsedModule) and name else ()
        live = set(postorder(root)) if listed else set()
        seen: set[Term] = set()
        for term, place in listed:
            if term in live:
                seen.discard(term)
                yield from _unseen(term, place, seen, again_if_bound=False)
        yield from _unseen(root, Place(name), seen, again_if_bound=not listed)


def _unseen(
    root: Term, start: Place, seen: set[Term], again_if_bound: bool
) -> Iterator[Occurrence]:
    stack = [(root, start, False)]
    while stack:
        term, place, is_done = stack.pop()
        if is_done:
            yield term, place
        elif term not in seen:
            seen.add(term)
            parts = term.children() if term.interned else ()
            if isinstance(term, Binding):
                place = Place(place.function, term.var, term.var.span or place.span)
                parts = (term.var, term.value)
                if again_if_bound and term.value.interned:
                    seen.discard(term.value)
            stack += [(term, place, True), *[(part, place, False) for part in parts[::-1]]]

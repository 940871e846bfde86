"""Equality of modules up to the names of bound variables, and where it first fails."""

from __future__ import annotations

from typing import NamedTuple

from termir.term import Term, TermirError, brief
from termir.term.alpha import first_difference

from .attrs import Attrs
from .module import Module


class Mismatch(NamedTuple):
    """The first parts that differ; None for a part that one side lacks."""

    place: str
    left: Term | None
    right: Term | None

    def __str__(self) -> str:
        left, right = ("nothing" if part is None else brief(part, 300) for part in self[1:])
        return f"{self.place}:\n  - {left}\n  + {right}"


def _parts(subject: Module | Term) -> dict[str, Term]:
    if isinstance(subject, Term):
        return {"the term": subject}
    if not isinstance(subject, Module):
        raise TermirError(f"expected a module or a term, found {brief(subject)}")
    # An attribute such as "onnx.names" holds only hints, as a variable's name is one.
    attrs = Attrs.of({k: v for k, v in subject.attrs.items() if not k.endswith(".names")})
    return {
        **{f"type {definition.name}": definition for definition in subject.types},
        **{f"@{name}": definition for name, definition in subject.definitions},
        "the module's attributes": attrs,
        "the module's devices": subject.global_infos,
    }


def mismatch(left: Module | Term, right: Module | Term) -> Mismatch | None:
    """Where two modules, or two terms, first differ in more than the names of bound variables."""
    lefts, rights = _parts(left), _parts(right)
    for place in lefts | rights:
        if place not in lefts or place not in rights:
            return Mismatch(place, lefts.get(place), rights.get(place))
        difference = first_difference(lefts[place], rights[place])
        if difference is not None:
            if (binder := difference.binder) is not None:
                span = getattr(binder, "span", None)
                place += f", at {getattr(binder, 'name', '')}" + (f" ({span})" if span else "")
            return Mismatch(place, difference.left, difference.right)
    return None


def alpha_equal(left: Module | Term, right: Module | Term) -> bool:
    """Whether two modules, or two terms, are equal up to the names of bound variables."""
    return mismatch(left, right) is None

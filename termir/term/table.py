"""A term as a flat table of rows, which is how it is pickled whatever its depth."""

from __future__ import annotations

from .node import Kind, Term, pickled
from .walk import collector_paused, postorder


class _Row(int):
    """A reference to an earlier row."""

    __slots__ = ()


def _fields(term: Term) -> tuple[object, ...]:
    return tuple([getattr(term, field.name) for field in type(term).parameters])


@pickled.register
def reduce_term(root: Term) -> tuple[object, ...]:
    """Variables stay objects in the table, so pickle keeps their identity between terms."""
    if not root.interned:
        return type(root), _fields(root)
    order = postorder(root, enter=lambda term: term.interned)
    rows = {term: _Row(index) for index, term in enumerate(order)}

    def encode(value: object) -> object:
        if type(value) is tuple:
            return tuple([encode(item) for item in value])
        return rows.get(value, value) if isinstance(value, Term) else value

    def row(term: Term) -> tuple[object, ...]:
        inside = set(term.children())
        values = _fields(term)
        kept = [isinstance(value, Term) and value not in inside for value in values]
        return type(term), tuple([v if keep else encode(v) for v, keep in zip(values, kept)])

    return restore_term, ([row(term) if term.interned else term for term in order],)


def restore_term(rows: list[Term | tuple[Kind, tuple[object, ...]]]) -> Term:
    """Intern the rows of a pickled term again."""
    terms: list[Term] = []

    def decode(value: object) -> object:
        if type(value) is tuple:
            return tuple([decode(item) for item in value])
        return terms[value] if type(value) is _Row else value

    with collector_paused():
        for row in rows:
            terms.append(row if isinstance(row, Term) else row[0](*map(decode, row[1])))
    return terms[-1]

"""The printed form of terms in a language that registers no printer of its own."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from .fields import Role
from .node import Term, Variable, show
from .walk import postorder

_REPEATED_SIZE = 8
"""A shared subterm of more nodes than this is printed once, under a number."""


class _Text(str):
    __slots__ = ()


@show.register
def show_constructors(root: Term) -> str:
    """A term as the calls that build it. `#1=` marks a shared subterm, and `#1` repeats it."""
    order = postorder(root, enter=lambda term: term.interned)
    parents = Counter(child for term in order for child in term.children())
    sizes: dict[Term, int] = {}
    names: dict[Term, str] = {}
    taken: Counter[str] = Counter()
    for term in order:
        inside = term.children() if term.interned else ()
        sizes[term] = min(1 + sum(sizes[child] for child in inside), _REPEATED_SIZE + 1)
        if isinstance(term, Variable):
            taken[term.name] += 1
            names[term] = term.name if taken[term.name] == 1 else f"{term.name}'{taken[term.name]}"

    out: list[str] = []
    shared = 0
    stack: list[object] = [root]
    while stack:
        item = stack.pop()
        if type(item) is _Text:
            out.append(item)
        elif type(item) is tuple:
            stack += _bracketed("(", item, ",)" if len(item) == 1 else ")")
        elif not isinstance(item, Term):
            out.append(repr(item))
        elif item in names:
            out.append(names[item])
        else:
            if parents[item] > 1 and sizes.get(item, 0) > _REPEATED_SIZE:
                shared += 1
                names[item] = f"#{shared}"
                out.append(f"#{shared}=")
            kind = type(item)
            values = [getattr(item, f.name) for f in kind.parameters if f.role is not Role.HINT]
            stack += _bracketed(f"{kind.__name__}(", values, ")")
    return "".join(out)


def _bracketed(opening: str, items: Sequence[object], closing: str) -> list[object]:
    """The pieces of a comma-separated list, last first."""
    pieces: list[object] = [piece for item in items for piece in (_Text(", "), item)][1:]
    return [_Text(closing), *reversed(pieces), _Text(opening)]


def brief(value: object, width: int = 120) -> str:
    """The start of a value's printed form on one line, for a message."""
    text = " ".join(repr(value).split())
    return text if len(text) <= width else text[: width - 3] + "..."

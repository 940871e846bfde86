"""The terms of a specification. Each symbol is a node kind, as if a user had declared it."""

from __future__ import annotations

import sys
from functools import cache

from termir.term import Kind, Term, show

_SHOWN = 1000


class Application(Term, abstract=True):
    """A symbol applied to arguments. `str` spells it in full; `repr` stops after a while."""

    def __str__(self) -> str:
        return _spell(self, sys.maxsize)


@show.register
def _(term: Application) -> str:
    return _spell(term, _SHOWN)


def _spell(root: Application, limit: int) -> str:
    out: list[str] = []
    stack: list[Term | str] = [root]
    while stack and len(out) < limit:
        item = stack.pop()
        if isinstance(item, str):
            out.append(item)
            continue
        out.append(type(item).__name__)
        if children := item.children():
            stack.append(")")
            for child in reversed(children):
                stack += (child, ",")
            stack[-1] = "("
    return "".join(out) + "..." * bool(stack)


@cache
def symbol(name: str, arity: int) -> Kind:
    """The kind with this name and number of arguments; it is the same in every specification."""
    namespace = {
        "__module__": __name__,
        "__qualname__": f"symbol_{arity}_{name.encode().hex()}",
        "__annotations__": {f"arg{index}": Application for index in range(arity)},
    }
    return Kind(name, (Application,), namespace)


def __getattr__(qualname: str) -> Kind:
    """Pickle looks a kind up by its qualified name."""
    match qualname.split("_"):
        case ["symbol", arity, name]:
            return symbol(bytes.fromhex(name).decode(), int(arity))
    raise AttributeError(f"module {__name__!r} has no attribute {qualname!r}")

"""Python's operators on patterns, which mean what they mean on the terms of their language."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from termir.term import Term
from termir.term.payload import Hole

from .errors import RuleError


def _delegate(method: str) -> Callable[..., Any]:
    def apply(self: Syntax, *others: object) -> object:
        languages = [p.language for p in (self, *others) if isinstance(p, Syntax)]
        languages += [type(other) for other in others if isinstance(other, Term)]
        for language in (*filter(None, languages), self.default_language):
            for base in language.__mro__[:-1]:
                if method in vars(base):
                    return vars(base)[method](self, *others)
        raise RuleError(f"the language of {self!r} does not define {method}")

    return apply


class Syntax(Hole):
    """The operators of a pattern. `language` is the kind that defines them."""

    default_language: ClassVar[type[Term]] = Term
    language: type[Term] | None = None
    __array_ufunc__ = None

    __add__, __radd__ = _delegate("__add__"), _delegate("__radd__")
    __sub__, __rsub__ = _delegate("__sub__"), _delegate("__rsub__")
    __mul__, __rmul__ = _delegate("__mul__"), _delegate("__rmul__")
    __truediv__, __rtruediv__ = _delegate("__truediv__"), _delegate("__rtruediv__")
    __floordiv__, __rfloordiv__ = _delegate("__floordiv__"), _delegate("__rfloordiv__")
    __mod__, __rmod__ = _delegate("__mod__"), _delegate("__rmod__")
    __pow__, __rpow__ = _delegate("__pow__"), _delegate("__rpow__")
    __matmul__, __rmatmul__ = _delegate("__matmul__"), _delegate("__rmatmul__")
    __lt__, __le__ = _delegate("__lt__"), _delegate("__le__")
    __gt__, __ge__ = _delegate("__gt__"), _delegate("__ge__")
    __neg__, __getitem__ = _delegate("__neg__"), _delegate("__getitem__")
    __abs__, __call__ = _delegate("__abs__"), _delegate("__call__")

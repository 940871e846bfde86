"""Patterns, and the parts of them that are the same in every language."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from inspect import Parameter, signature
from typing import Any, ClassVar, NoReturn

from termir.term import Hole, KindTest, Term, Variable

from .code import Code
from .errors import RuleError


def _delegate(method: str) -> Callable[..., Any]:
    def apply(self: Pattern, *others: Any) -> Any:
        languages = [p.language for p in (self, *others) if isinstance(p, Pattern)]
        languages += [type(other) for other in others if isinstance(other, Term)]
        for language in (*filter(None, languages), Pattern.default_language):
            for base in language.__mro__[:-1]:
                if method in vars(base):
                    return vars(base)[method](self, *others)
        raise RuleError(f"the language of {self!r} does not define {method}")

    return apply


class Pattern(Hole):
    """A term with holes. Python's operators mean on it what they mean on its language's terms.

    A new sort of pattern defines `match`; `parts` if it has any; `build` if it can be on a right
    side; and `admits`, `admits_children` and `covers` where it can say more than the defaults.
    """

    default_language: ClassVar[Any] = Term
    language: Any = None
    __array_ufunc__ = None

    def match(self, code: Code, subject: str) -> None:
        """Write the tests that the value named `subject` must pass."""
        raise RuleError(f"{self!r} cannot stand here")

    def build(self, code: Code) -> str:
        """The Python expression that makes this term from the wildcards."""
        raise RuleError(f"{self!r} cannot be on the right side of an equation")

    def parts(self) -> tuple[Pattern, ...]:
        return ()

    def names(self) -> dict[str, bool]:
        """The wildcards in order, each with whether every match binds it."""
        found: dict[str, bool] = {}
        for part in self.parts():
            found |= {name: sure or found.get(name, False) for name, sure in part.names().items()}
        return found

    def admits(self, term: Term) -> bool:
        """False only if no term with the same `head` as this one can match."""
        return True

    def numbers(self) -> set[Any]:
        """The heads that are numbers and that `admits` tells from other numbers, here or below."""
        return {number for part in self.parts() for number in part.numbers()}

    def admits_children(self, children: tuple[Term, ...]) -> bool:
        """False only if no match has first children with the same heads as these."""
        return True

    def covers(self, other: Pattern, seen: dict[str, Pattern]) -> bool:
        """True only if this matches whatever `other` does; `seen` is for repeated wildcards."""
        return False

    def against(self, rhs: Pattern) -> Pattern:
        """What to match where this is the left side of an unguarded equation."""
        return self

    def names_a_kind(self) -> bool:
        """Whether the root says what kind of node it takes."""
        return True

    def plain(self) -> Pattern:
        """The pattern without the names and conditions around its root."""
        return self

    def where(self, condition: Callable[..., Any]) -> Any:
        """Match only if `condition(matched)` holds. It may also take `ctx`."""
        return Guarded(self, condition)

    def named(self, name: str | Wildcard) -> Any:
        """Also bind what is matched to a name."""
        return Named(self, Wildcard(name) if isinstance(name, str) else name)

    def is_a(self, *kinds: type) -> Any:
        """Match only a node of these kinds, looking through variables unless asked for one."""
        return OfKind(self, kinds)

    def single_use(self) -> Any:
        """Match only a value that nothing else uses."""
        return Guarded(self, used_once)

    def enclose(self, kind: Any, fields: tuple[Any, ...]) -> Any:
        from .structure import NodePattern

        return NodePattern(kind, fields)

    def __or__(self, other: Any) -> Any:
        return Alternatives(self, as_pattern(other))

    def __ror__(self, other: Any) -> Any:
        return Alternatives(as_pattern(other), self)

    def __bool__(self) -> NoReturn:
        raise RuleError(f"the pattern {self!r} has no truth value: put conditions in `when=`")

    def __iter__(self) -> Iterator[Any]:
        raise RuleError(f"only a wildcard can stand for several operands, not {self!r}")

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


def used_once(term: Term, ctx: Any) -> bool:
    return bool(ctx.uses(term) == 1)


def as_pattern(value: Any) -> Pattern:
    from .structure import pattern_of

    return pattern_of(value)


class Wildcard(Pattern):
    """Matches anything. Where it is repeated, the values must be the same."""

    def __init__(self, name: str, language: Any = None) -> None:
        if not name.isidentifier() or name == "ctx":
            raise RuleError(f"a wildcard needs a Python name other than 'ctx', found {name!r}")
        self.name = name
        self.language = language

    def match(self, code: Code, subject: str) -> None:
        if self.name != "_":
            code.bind(self.name, subject, self)

    def build(self, code: Code) -> str:
        return code.names[self.name] if self.name != "_" else super().build(code)

    def names(self) -> dict[str, bool]:
        return {} if self.name == "_" else {self.name: True}

    def covers(self, other: Pattern, seen: dict[str, Pattern]) -> bool:
        if isinstance(other, Rest):
            return False
        if self.name in seen:
            return repr(seen[self.name]) == repr(other) != "_"
        seen |= dict.fromkeys(self.names(), other)
        return True

    def names_a_kind(self) -> bool:
        return False

    def __iter__(self) -> Iterator[Any]:
        yield Rest(self)

    def __repr__(self) -> str:
        return self.name


def wildcards(names: str, of: type | None = None) -> tuple[Any, ...]:
    """One wildcard for each name; `_` binds nothing. `of` is the kind whose operators they take."""
    return tuple(Wildcard(name, of) for name in names.replace(",", " ").split())


class Rest(Pattern):
    """`*xs` in a list of patterns: any number of items, bound as a tuple."""

    def __init__(self, wildcard: Wildcard) -> None:
        self.wildcard = wildcard

    def parts(self) -> tuple[Pattern, ...]:
        return (self.wildcard,)

    def build(self, code: Code) -> str:
        return f"*{self.wildcard.build(code)}"

    def __repr__(self) -> str:
        return f"*{self.wildcard!r}"


class Refinement(Pattern):
    """A pattern that adds a name or a condition to another."""

    def __init__(self, inner: Pattern) -> None:
        self.inner = inner
        self.language = inner.language

    def parts(self) -> tuple[Pattern, ...]:
        return (self.inner,)

    def build(self, code: Code) -> str:
        return self.inner.build(code)

    def admits(self, term: Term) -> bool:
        return self.inner.admits(term)

    def admits_children(self, children: tuple[Term, ...]) -> bool:
        return self.inner.admits_children(children)

    def names_a_kind(self) -> bool:
        return self.inner.names_a_kind()

    def plain(self) -> Pattern:
        return self.inner.plain()


class Named(Refinement):
    """`pattern.named(wildcard)`, in the spelling that type checkers accept on a kind's pattern."""

    def __init__(self, inner: Any, wildcard: Wildcard) -> None:
        super().__init__(inner)
        self.wildcard = wildcard

    def parts(self) -> tuple[Pattern, ...]:
        return self.inner, self.wildcard

    def match(self, code: Code, subject: str) -> None:
        self.inner.match(code, subject)
        self.wildcard.match(code, subject)

    def build(self, code: Code) -> str:
        return self.wildcard.build(code)

    def covers(self, other: Pattern, seen: dict[str, Pattern]) -> bool:
        return self.inner.covers(other, seen) and self.wildcard.covers(other, seen)

    def __repr__(self) -> str:
        return f"{self.inner!r}.named({self.wildcard.name!r})"


def parameters_of(function: Callable[..., Any]) -> dict[str, bool]:
    """The names that a function takes, each with whether it must be given."""
    return {
        p.name: p.default is Parameter.empty
        for p in signature(function).parameters.values()
        if p.kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    }


class Guarded(Refinement):
    def __init__(self, inner: Pattern, condition: Callable[..., Any]) -> None:
        super().__init__(inner)
        self.condition = condition

    def match(self, code: Code, subject: str) -> None:
        self.inner.match(code, subject)
        context = ", ctx=ctx" * ("ctx" in parameters_of(self.condition))
        test = f"{code.constant(self.condition)}({subject}{context})"
        code.require(test, self.condition, "the guard to hold", subject)

    def __repr__(self) -> str:
        return f"{self.inner!r}.where({getattr(self.condition, '__name__', '...')})"


class OfKind(Refinement):
    """Its wildcard gets the node itself, not a variable that names it."""

    def __init__(self, inner: Pattern, kinds: tuple[type, ...]) -> None:
        super().__init__(inner)
        self.kinds = kinds
        self.looks = not any(issubclass(kind, Variable) for kind in kinds)

    def match(self, code: Code, subject: str) -> None:
        value = code.look(subject) if self.looks else subject
        test = f"{code.constant(KindTest(self.kinds))}[type({value})]"
        code.require(test, self, f"a {self._spelled(' or ')}", value)
        self.inner.match(code, value)

    def admits(self, term: Term) -> bool:
        return not self.looks or (isinstance(term, self.kinds) and self.inner.admits(term))

    def names_a_kind(self) -> bool:
        return self.looks

    def _spelled(self, separator: str) -> str:
        return separator.join(kind.__name__ for kind in self.kinds)

    def __repr__(self) -> str:
        return f"{self.inner!r}.is_a({self._spelled(', ')})"


class Alternatives(Pattern):
    """`a | b`. A wildcard that the matching side lacks is None."""

    def __init__(self, *options: Pattern) -> None:
        self.options: tuple[Pattern, ...] = tuple(
            inner for o in options for inner in (o.options if type(o) is Alternatives else (o,))
        )
        self.language = self.options[0].language

    def parts(self) -> tuple[Pattern, ...]:
        return self.options

    def names(self) -> dict[str, bool]:
        each = [option.names() for option in self.options]
        return {name: all(names.get(name) for names in each) for name in super().names()}

    def match(self, code: Code, subject: str) -> None:
        new = [name for name in self.names() if name not in code.names]
        functions = [code.fresh() for _ in self.options]
        for function, option in zip(functions, self.options):
            with code.branch(function):
                option.match(code, subject)
                code.line(f"yield ({code.outcome(new)})")
        code.names |= {name: code.fresh() for name in new}
        code.trail = code.trail and code.fresh()
        targets = code.outcome(new)
        code.choose(f"({targets})", f"(m for f in ({', '.join(functions)}) for m in f())")

    def admits(self, term: Term) -> bool:
        return any(option.admits(term) for option in self.options)

    def covers(self, other: Pattern, seen: dict[str, Pattern]) -> bool:
        return not self.names() and any(option.covers(other, {}) for option in self.options)

    def __repr__(self) -> str:
        return f"({' | '.join(map(repr, self.options))})"

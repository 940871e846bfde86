"""The declaration of a language: for each kind of node, a function from its fields' values."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from inspect import signature
from typing import NamedTuple

from termir.term import Field, Kind, Role, Term, TermirError, Variable, brief, postorder

from .sorts import Boolean, Sort

Meaning = Callable[..., object]
"""Takes a value for each field but the binders. A field under binders is a function of theirs."""
Declaration = Meaning | tuple[Meaning, Sequence[Sort], Sort]

LANGUAGES: dict[type[Term], list[Language]] = {}
"""Those that each kind is in, in the order of their declarations."""

_PLAIN_SORTS = {
    "bool": Boolean,
    "str": Sort("str", ("a", "b", "c")),
    "bytes": Sort("bytes", (b"", b"a", b"b")),
}


class Signature(NamedTuple):
    """What a kind of term means, and the sorts that it takes and gives."""

    meaning: Meaning
    operands: tuple[Sort, ...]
    """The sort of each field: of a child, of the items of a tuple, of a binder or of data."""
    result: Sort


def field_values(field: Field, value: object) -> tuple[object, ...]:
    """The items of a field that holds several children, or else its one value."""
    return value if field.role is Role.CHILDREN and isinstance(value, tuple) else (value,)


def binders_over(kind: type[Term], field: Field) -> list[Field]:
    """The fields whose variables are visible in this one."""
    return [binder for binder in kind.parameters if field.name in (binder.over or ())]


class Language:
    """Kinds with their meanings: `Language(Word(8), {Num: lambda n: n, Add: operator.add})`.

    Every field and result has the sort `sort`, unless a kind gives its own beside its meaning, as
    in `Less: (operator.lt, [Integer, Integer], Boolean)`. Variables are `Symbol`s.

    The tools find a rule's language by the kinds in the rule, unless `register` is false.
    """

    def __init__(
        self, sort: Sort, meanings: Mapping[type[Term], Declaration], *, register: bool = True
    ) -> None:
        if not isinstance(sort, Sort) or not isinstance(meanings, Mapping) or not meanings:
            raise TermirError(
                "write Language(sort, {Kind: meaning, ...}), with a sort like Integer"
            )
        self.sort = sort
        self.signatures = {kind: _signature(kind, each, sort) for kind, each in meanings.items()}
        self.kinds = {kind.__name__: kind for kind in meanings}
        """Each kind, by its name."""
        if len(self.kinds) < len(meanings):
            raise TermirError("two kinds of the language have the same name")
        for kind in meanings if register else ():
            LANGUAGES.setdefault(kind, []).append(self)

    def extended(self, meanings: Mapping[type[Term], Declaration]) -> Language:
        """A language with these kinds too."""
        return Language(self.sort, {**self.signatures, **meanings})

    @property
    def term_sorts(self) -> list[Sort]:
        """The sorts that a term may have."""
        results = [each.result for each in self.signatures.values()]
        operands = [
            s for k in self.signatures for f, s in self.fields(k) if f.role is not Role.DATA
        ]
        return list(dict.fromkeys([*results, *operands]))

    def signature(self, kind: type[Term]) -> Signature:
        if kind not in self.signatures:
            raise TermirError(f"{kind.__name__} is not a kind of the language")
        return self.signatures[kind]

    def fields(self, kind: type[Term]) -> Iterator[tuple[Field, Sort]]:
        """Each field of a kind, with its sort."""
        return zip(kind.parameters, self.signature(kind).operands)

    def kinds_under(self, *groups: type) -> list[type[Term]]:
        """The kinds that a pattern for one of these, which may be abstract, matches."""
        return [kind for kind in self.signatures if issubclass(kind, groups)]

    def literal_kind(self, sort: Sort) -> type[Term] | None:
        """The first kind of this sort that only holds a value of it."""
        for kind, (_, operands, result) in self.signatures.items():
            if (*operands, result) == (sort, sort) and kind.parameters[0].role is Role.DATA:
                return kind
        return None

    def check(self, root: Term, sort: Sort | None = None) -> dict[Term, Sort]:
        """The sort of each subterm; an error unless the term is well sorted, and of this sort.

        A variable has one sort throughout a term, which is that of the places where it stands.
        """
        sorts: dict[Term, Sort] = {}

        def require(term: Term, expected: Sort) -> None:
            if (found := sorts.setdefault(term, expected)) != expected:
                raise TermirError(f"expected the sort {expected}, but {brief(term)} has {found}")

        for term in postorder(root, enter=lambda term: term.interned):
            if isinstance(term, Variable):
                continue
            sorts[term] = self.signature(type(term)).result
            for field, expected in self.fields(type(term)):
                for value in field_values(field, getattr(term, field.name)):
                    if field.over is not None and not isinstance(value, Variable):
                        raise TermirError(f"{brief(term)} binds {brief(value)}, not a variable")
                    if isinstance(value, Term):
                        require(value, expected)
                    elif value not in expected:
                        raise TermirError(f"{brief(term)} holds a value outside of {expected}")
        require(root, sort or sorts.get(root, self.sort))
        return sorts

    def __repr__(self) -> str:
        return f"<language of {', '.join(self.kinds)}>"


def _signature(kind: type[Term], declaration: Declaration, default: Sort) -> Signature:
    if not isinstance(kind, Kind) or kind.is_abstract or not kind.interned:
        raise TermirError(
            f"expected a kind that is neither abstract nor a variable, found {kind!r}"
        )
    name, fields = kind.__name__, kind.parameters
    for field in fields:
        is_simple_binder = field.role is Role.CHILD and not field.outward
        if field.role is Role.OPAQUE or not (field.over is None or is_simple_binder):
            raise TermirError(
                f"{name}.{field.name} cannot have a meaning: "
                "a field is data, a term, a tuple of terms, or one variable that is bound"
            )
    match declaration:
        case (meaning, [*operands], result):
            found = Signature(meaning, tuple(operands), result)
        case meaning if callable(meaning):
            sorts = [_PLAIN_SORTS.get(field.plain or "", default) for field in fields]
            found = Signature(meaning, tuple(sorts), default)
        case _:
            raise TermirError(
                f"{name}: expected a function or (function, sorts of the fields, sort), "
                f"found {brief(declaration)}"
            )
    are_sorts = all(isinstance(sort, Sort) for sort in (*found.operands, found.result))
    if not are_sorts or len(found.operands) != len(fields):
        raise TermirError(f"{name} needs a sort for each of its {len(fields)} fields, and its own")
    taken = [field.name for field in fields if field.over is None]
    try:
        signature(found.meaning).bind(*taken)
    except TypeError:
        raise TermirError(f"the meaning of {name} must take ({', '.join(taken)})") from None
    except ValueError:  # some built-in functions do not tell their parameters
        pass
    return found

"""Type-directed translations: changes of representation, made everywhere at once.

When types change, no program between the input and the output is well typed, so rules cannot do
it one firing at a time. A translation is a visitor that says what becomes of each kind of term.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar, cast

from termir.term import Task, Term, Visitor, collector_paused

from .binding import Binding, Block, PrimFunc
from .expr import Constructor, ExternFunc, GlobalVar
from .module import Module
from .types import Type

T = TypeVar("T", bound=Term)
Case = TypeVar("Case", bound=Callable[..., object])
Name = GlobalVar | Constructor | ExternFunc | PrimFunc


def rebuilt(term: T) -> Task[T]:
    """The same node over its translated children. A case gets it with `yield from`."""
    old = term.children()
    new = tuple((yield old))
    return term if new == old else term.rebuild(new)


def with_signature_rebuilt(name: Name) -> Task[Name]:
    """A case for names: the signature stays a function type, whatever becomes of its parts."""
    ty = yield from rebuilt(name.ty)
    return name.replace(ty=ty)


def _by_default(
    done: Mapping[Term, Term], cased: list[type[Term]], term: Term
) -> Task[Term] | Term:
    """As `rebuilt`, but with no task where the children are done."""
    old = term.children()
    for child in old:
        if child not in done:
            if isinstance(term, Block) and not any(issubclass(kind, Binding) for kind in cased):
                return _block(term)
            return rebuilt(term)
    new = tuple([done[child] for child in old])
    return term if new == old else term.rebuild(new)


def _block(block: Block) -> Task[Block]:
    """The parts of each binding come just before it, so that a flat one needs no task."""
    parts = yield [part for b in block.bindings for part in (b.var, b.value, b)]
    return block.rebuild(tuple(parts[2::3]))


class Translation:
    """A function from terms to terms, which rebuilds every kind that has no case of its own.

    Each term is translated once, so a variable whose type changes becomes one new variable in its
    binder and all its uses, and the type of each expression is inferred again. `known` has the
    terms whose translations are given.
    """

    def __init__(self, known: Mapping[T, Term] | None = None) -> None:
        self._done: dict[Term, Term] = dict((known or {}).items())
        self._cased: list[type[Term]] = []
        self._visitor: Visitor[Term] = Visitor(partial(_by_default, self._done, self._cased))

    def register(self, *kinds: type[Term]) -> Callable[[Case], Case]:
        """Decorate the case for these kinds. It translates a part with `(yield part)`."""
        self._cased += kinds
        return self._visitor.register(*kinds)

    def __call__(self, term: T) -> T:
        """The translation of a term, which the cases must keep in its sort: a type for a type."""
        return cast(T, self._visitor(term, self._done))

    def module(self, module: Module) -> Module:
        """The module with every definition and data type translated."""
        with collector_paused():
            functions = {name: self(definition) for name, definition in module.definitions}
            return module.updated(functions, types=[self(ty) for ty in module.types])


def retype(module: Module, types: Mapping[T, Type]) -> Module:
    """The module with these types replaced in its functions, signatures and data types."""
    translate = Translation(types)
    translate.register(GlobalVar, Constructor, ExternFunc, PrimFunc)(with_signature_rebuilt)
    return translate.module(module)

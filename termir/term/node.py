"""Terms: immutable, interned nodes whose kinds are declared as small classes.

    class Lam(Term):
        param: Symbol = binds("body")
        body: Term

Equal structure is one object, so `==` is `is` and hashing takes constant time.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable
from functools import singledispatch
from threading import RLock
from types import MethodType
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self, TypeVar, dataclass_transform

from .codegen import Layout, generate
from .errors import TermirError
from .fields import REQUIRED, Field, Role, binds, declare, derived, hint, opaque, scope_order
from .payload import Hole, Node, find_hole

_GENERATING = RLock()


def _annotations(namespace: dict[str, Any]) -> dict[str, object]:
    if sys.version_info >= (3, 14) and "__annotations__" not in namespace:
        import annotationlib

        annotate = annotationlib.get_annotate_from_class_namespace(namespace)
        if annotate is not None:
            return annotationlib.call_annotate_function(annotate, annotationlib.Format.STRING)
    return dict(namespace.get("__annotations__", {}))


def _first_use(kind: type[Term], /, *args: object, **kwargs: object) -> object:
    if kind.is_abstract and len(args) == len(kind.parameters):
        hole = find_hole(args)
        if hole is not None:  # a pattern for all the kinds that this one groups
            return hole.enclose(kind, args)
    return constructor(kind)(*args, **kwargs)


_UNGENERATED = staticmethod(_first_use)


@dataclass_transform(eq_default=False, field_specifiers=(binds, derived, hint, opaque))
class Kind(type):
    """The class of node kinds. An `abstract` kind groups others and has no instances.

    A `commutative` kind has two children, which patterns match in either order.
    """

    declared: dict[str, Field]
    parameters: tuple[Field, ...]
    """The fields that the constructor takes."""
    scoping: tuple[Field, ...]
    """If the kind has binders, its fields in the order in which they come into scope."""
    is_abstract: bool
    head_field: str | None
    """The field that rules are indexed by, if the kind names one: `head = "op"`."""

    def __new__(
        mcs,
        name: str,
        bases: tuple[type, ...],
        namespace: dict[str, Any],
        abstract: bool = False,
        commutative: bool = False,
    ) -> Kind:
        declared: dict[str, Field] = {}
        for base in reversed(bases):
            declared |= getattr(base, "declared", {})
        module = sys.modules.get(namespace.get("__module__", ""))
        for field, annotation in _annotations(namespace).items():
            if "ClassVar" not in str(annotation):
                if field in _RESERVED:
                    raise TermirError(f"{name} cannot have a field {field!r}: terms use that name")
                declared.pop(field, None)
                value = namespace.pop(field, REQUIRED)
                declared[field] = declare(field, annotation, value, vars(module) if module else {})
        fields = tuple(field for field in declared.values() if field.role is not Role.DERIVED)
        binders = [field for field in fields if field.over is not None]
        is_scope = bool(binders) and not any(field.outward for field in binders)
        nests = any(field.may_nest_terms for field in fields)
        caches = [name for name, kept in (("_free", is_scope), ("_children", nests)) if kept]
        slots = [] if abstract else [*declared, *caches]
        namespace |= {
            "__slots__": tuple(s for s in slots if not any(_has_slot(b, s) for b in bases)),
            "__match_args__": tuple(field.name for field in fields),
            "__new__": _UNGENERATED,
            "is_scope": is_scope,
            "is_declaration": bool(binders) and not is_scope,
        }
        if commutative:
            if [field.role for field in fields] != [Role.CHILD, Role.CHILD] or binders:
                raise TermirError(f"{name} is commutative, so its fields must be two terms")
            namespace["commutative"] = True
        kind = super().__new__(mcs, name, bases, namespace)
        kind.declared, kind.is_abstract = declared, abstract
        kind.parameters = fields
        kind.scoping = scope_order(name, fields) if binders else ()
        head = namespace.get("head")
        kind.head_field = head if isinstance(head, str) else None
        type.__setattr__(kind, "head", getattr(kind, head) if isinstance(head, str) else kind)
        return kind


_RESERVED = {"head", "children", "rebuild", "label", "replace", "declared", "scoping", "parameters"}


def _has_slot(base: type, name: str) -> bool:
    return any(name in vars(ancestor).get("__slots__", ()) for ancestor in base.__mro__)


T = TypeVar("T", bound="Term")


def constructor(kind: type[T]) -> Callable[..., T]:
    """What calling `kind` does, as a plain function, which is quicker in an inner loop."""
    with _GENERATING:
        if vars(kind)["__new__"] is _UNGENERATED:
            if kind.is_abstract:
                raise TermirError(f"{kind.__name__} is abstract: make a term of one of its kinds")
            layout = Layout(
                kind, kind.parameters, kind.scoping, kind.head_field, kind.interned, kind.is_scope
            )
            methods = generate(layout, BIND)
            new = methods.pop("__new__")
            for name, method in methods.items():
                if name not in vars(kind):
                    setattr(kind, name, method)
            type.__setattr__(kind, "__new__", new)
    return MethodType(kind.__new__, kind)


class Term(Node, metaclass=Kind, abstract=True):
    """A node. A kind may define two hooks, which run when a node is made.

    `_prepare(*fields)`, a static method, returns the fields in normal form. `_derive(self)` sets
    the `derived()` fields of a new node, and raises if the node must not exist.
    """

    interned: ClassVar[bool] = True
    commutative: ClassVar[bool] = False
    is_scope: ClassVar[bool]
    """Whether the kind binds variables that are not visible outside it."""
    is_declaration: ClassVar[bool]
    """Whether the kind binds variables for the node around it."""
    head: ClassVar[Hashable]
    """What rules are indexed by: the kind, or the field that the kind names (`head = "op"`)."""

    def children(self) -> tuple[Term, ...]:
        """The terms directly inside this one, in the order of its fields."""
        return ()

    def rebuild(self, new: tuple[Term, ...]) -> Self:
        """The same node over other children."""
        return self

    def label(self) -> tuple[Hashable, ...]:
        """All that tells this node from another over the same children."""
        return (type(self),)

    def scope_stack(self) -> tuple[Term, ...]:
        """If the kind has binders, its children as a stack in scope order, with `BIND` on each."""
        return ()

    def replace(self, **changes: object) -> Self:
        """The same node with some fields changed; for a variable, a new variable."""
        return self

    if TYPE_CHECKING:
        # A constructor that is given a wildcard returns a pattern, which type checkers take for a
        # term of that kind. These are the pattern's methods; a real term has none of them.
        def where(self, condition: Callable[..., object]) -> Hole: ...
        def named(self, name: str | Hole) -> Hole: ...
        def is_a(self, *kinds: type) -> Hole: ...
        def single_use(self) -> Hole: ...
        def in_order(self) -> Hole: ...
        def __or__(self, other: object) -> Hole: ...

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"terms are immutable: use .replace({name}=...)")

    def __delattr__(self, name: str) -> None:
        raise AttributeError("terms are immutable")

    def __bool__(self) -> NoReturn:
        raise TermirError(
            "a term has no truth value: test `is None`, or build the condition with an operator"
        )

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[object, ...]:
        return pickled(self)

    def __repr__(self) -> str:
        return show(self)


class Marker(Term):
    """An entry in a stack of terms that says what to do with the next one."""


BIND = object.__new__(Marker)
"""The variable or declaration that follows comes into scope here."""
EXIT = object.__new__(Marker)
"""The children of the term that follows have been visited."""


@singledispatch
def show(subject: object) -> str:
    """A term as text. A language registers its own printer with `show.register`."""
    return object.__repr__(subject)


@singledispatch
def pickled(subject: object) -> tuple[object, ...]:
    """What `__reduce__` gives. The case for terms walks them, and so is defined further up."""
    raise TypeError(f"cannot pickle {subject!r}")


class Variable(Term, abstract=True):
    """A variable is its identity: it is never interned, and its name is only a hint."""

    interned: ClassVar[bool] = False
    name: str = hint()


class Symbol(Variable):
    """A variable with nothing but a name, for languages that need no more."""

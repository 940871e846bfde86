"""The interned nodes that all the prover's formulas are made of, and substitution in them.

These are not `termir.term`'s: a substitution here simplifies as it rebuilds, may turn a node into
a Python number or tuple, and is the prover's inner loop.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from hashlib import blake2b
from operator import attrgetter
from typing import ClassVar, TypeVar, cast, dataclass_transform
from weakref import WeakValueDictionary
from zlib import crc32

from .caches import RECENT

T = TypeVar("T")

_TABLE: WeakValueDictionary[tuple[object, ...], Node] = WeakValueDictionary()
_NO_NAMES = frozenset[str]()
BY_ORDER = attrgetter("order")


@dataclass_transform(eq_default=False)
class _Interning(type):
    def __init__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, object]) -> None:
        if fields := tuple(cls.__annotations__) if bases else ():
            type.__setattr__(cls, "__match_args__", fields)

    def __call__(cls, *parts: object) -> object:
        key = (cls, *parts)
        if (node := _TABLE.get(key)) is None:
            node = _TABLE[key] = type.__call__(cls, *parts)
            RECENT.append(node)
        return node


class Node(metaclass=_Interning):
    """Equal structure is one object. A subclass lists its fields, which are given by position."""

    __match_args__: ClassVar[tuple[str, ...]] = ()

    def __init__(self, *parts: object) -> None:
        for name, part in zip(self.__match_args__, parts):
            setattr(self, name, part)
        self.parts, self.children = parts, tuple(nodes_in(parts))
        free, depth = _NO_NAMES, 0
        for child in self.children:  # sets are shared where they can be, since nodes are many
            if not child.free <= free:
                free = child.free if free <= child.free else free | child.free
            if child.depth > depth:
                depth = child.depth
        self.free: frozenset[str] = self.scope(free)
        """The names of the free variables."""
        self.depth: int = depth + isinstance(self, Binder)
        self.order = hash((_text_order(type(self)), order_of(parts)))
        """Sorts operands by their structure alone, and so the same way on every run."""

    @cached_property
    def digest(self) -> str:
        """For the name of an unknown that belongs to this node. Unlike `order`, no other has it."""
        return digest_of((type(self), *self.parts))

    def scope(self, inside: frozenset[str]) -> frozenset[str]:
        """The free names, given those of the parts."""
        return inside

    def remake(self) -> Callable[..., object]:
        """The constructor, which may simplify, for a node like this one over other parts."""
        return type(self)

    def __bool__(self) -> bool:
        raise TypeError(f"{self!r} is symbolic, and has no truth value")

    def __repr__(self) -> str:
        return f"{type(self).__name__}{self.parts}"


class Binder(Node):
    """A body in which `variable` ranges over the positions below `length`."""


def digest_of(part: object) -> str:
    if isinstance(part, Node):
        return part.digest
    if isinstance(part, (tuple, bytes)):
        data = part if isinstance(part, bytes) else repr([*map(digest_of, part)]).encode()
        return blake2b(data, digest_size=12).hexdigest()
    return repr(getattr(part, "__name__", part))


def order_of(part: object) -> int:
    if isinstance(part, Node):
        return part.order
    if isinstance(part, tuple):
        return hash(tuple(map(order_of, part)))
    if isinstance(part, int):
        return 2 * part + 1  # Python hashes -1 and -2 alike
    return _text_order(part)


@lru_cache(maxsize=1 << 12, typed=True)
def _text_order(part: object) -> int:
    return crc32(str(getattr(part, "__name__", part)).encode())


def nodes_in(value: object) -> list[Node]:
    """The value itself, or the nodes in a nest of tuples."""
    found: list[Node] = []
    for part in value if type(value) is tuple else (value,):
        if type(part) is tuple:
            found += nodes_in(part)
        elif isinstance(part, Node):
            found.append(part)
    return found


def free_in(value: object) -> frozenset[str]:
    if isinstance(value, Node):
        return value.free
    return frozenset().union(*[node.free for node in nodes_in(value)])


def subnodes(value: object, enter: Callable[[Node], bool] = lambda _: True) -> list[Node]:
    """Each node once, outermost first."""
    found = list(dict.fromkeys(nodes_in(value)))
    seen = set(found)
    for node in found:
        for child in node.children if enter(node) else ():
            if child not in seen:
                seen.add(child)
                found.append(child)
    return found


def replaced(value: T, changes: Mapping[Node, object]) -> T:
    """The value with some nodes replaced. None of those may hold a variable that it binds."""
    return cast(T, _replaced(value, dict(changes)))


def _replaced(part: object, done: dict[Node, object]) -> object:
    """This is no closure, since one that calls itself is a cycle, and lasts until a proof ends."""
    if type(part) is tuple:
        return tuple([_replaced(each, done) for each in part])
    if not isinstance(part, Node):
        return part
    if part not in done:
        if not part.children or isinstance(part, Binder):
            return part
        parts = tuple([_replaced(each, done) for each in part.parts])
        done[part] = part if parts == part.parts else part.remake()(*parts)
    return done[part]

"""Writes the constructor and the structural methods of a node kind from its fields."""

from __future__ import annotations

from _weakref import _remove_dead_weakref  # type: ignore[attr-defined]
from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import NamedTuple
from weakref import ref

from . import payload
from .errors import TermirError
from .fields import REQUIRED, Field, Role
from .payload import Hole, Node


class Layout(NamedTuple):
    """What the generated code depends on."""

    kind: type
    fields: tuple[Field, ...]
    scoping: tuple[Field, ...]
    head: str | None
    """The field that rules are indexed by, if it is not the kind."""
    interned: bool
    is_scope: bool


class _Entry(ref[Node]):
    """A weak reference that knows its key in an intern table."""

    __slots__ = ("key",)
    key: Hashable


_Table = dict[Hashable, _Entry]


def _new_table() -> tuple[_Table, Callable[[_Entry], None]]:
    """An intern table, and the callback that takes the entry of a dead node out of it."""
    table: _Table = {}

    def forget(entry: _Entry, remove: Callable[..., None] = _remove_dead_weakref) -> None:
        remove(table, entry.key)

    return table, forget


def _intern_again(table: _Table, entry: _Entry) -> Node:
    """Intern a node whose key is taken, by another thread's node or by one that just died."""
    while (node := table.setdefault(entry.key, entry)()) is None:
        _remove_dead_weakref(table, entry.key)
    return node


def _irregular(layout: Layout, values: tuple[object, ...], cause: Exception) -> Hole:
    """Fields that make no term make a pattern, or else an error."""
    kind = layout.kind
    if (hole := payload.find_hole(values)) is not None:
        return hole.enclose(kind, values)
    for field, value in zip(layout.fields, values):
        items = value if field.role is Role.CHILDREN and type(value) is tuple else (value,)
        for item in items if field.role in (Role.CHILD, Role.CHILDREN) else ():
            if not isinstance(item, Node):
                wanted = "one term" if field.role is Role.CHILD else "a tuple of terms"
                raise TermirError(
                    f"{kind.__name__}.{field.name} takes {wanted}, found {item!r}"
                ) from None
    raise TermirError(f"{kind.__name__} cannot hold these fields: {cause}") from None


def _key(field: Field) -> str:
    if field.role is not Role.DATA:
        return field.name
    if field.plain in ("int", "str", "bytes"):
        name = field.name
        return f"({name} if _type({name}) is _{field.plain} else _payload_key({name}))"
    return f"_payload_key({field.name})"


def _lookup(layout: Layout) -> list[str]:
    """The source that finds a node's `_table` and its key `_k` there.

    A key costs as much to make and keep as its node, so where it can be, it is a field that the
    node holds anyway: an opaque head picks the table, and fields at their defaults are left out.
    """
    heads = [f for f in layout.fields if f.name == layout.head and f.role is Role.OPAQUE]
    rest = [f for f in layout.fields if f not in heads]
    key = f"({', '.join(map(_key, rest))})"  # a lone field is its own key
    if heads and [f.role for f in rest if f.default is REQUIRED] == [Role.CHILDREN]:
        first, *others = sorted(rest, key=lambda f: f.default is not REQUIRED)
        plain = " and ".join(f"{f.name} is _default_{f.name}" for f in others) or "True"
        key = f"{first.name} if {plain} else ({', '.join(map(_key, [first, *others]))},)"
    return [*(f"  _table, _forget = _tables[{f.name}]" for f in heads), f"  _k = {key}"]


def _constructor(layout: Layout) -> list[str]:
    kind, fields = layout.kind, layout.fields
    names = "".join(f"{field.name}, " for field in fields)
    params = "".join(
        f"{f.name}, " if f.default is REQUIRED else f"{f.name}=_default_{f.name}, " for f in fields
    )
    lines = [f"def __new__(_cls, {params}):", " try:"]
    for f in fields:
        if f.role is Role.CHILDREN:
            lines.append(f"  if _type({f.name}) is not _tuple: {f.name} = _tuple({f.name})")
        elif f.may_nest_terms:
            lines.append(f"  {f.name} = _freeze({f.name})")
    if hasattr(kind, "_prepare"):
        lines.append(f"  if _find_hole(({names})) is None: {names} = _cls._prepare({names})")
    if layout.interned:
        lines += [
            *_lookup(layout),
            "  _entry = _table.get(_k)",
            "  if _entry is not None:",
            "   _node = _entry()",
            "   if _node is not None: return _node",
        ]
    else:
        lines.append("  if _type(name) is not _str: raise TypeError('a name is a string')")
    for f in fields:
        if f.role is Role.CHILD:
            lines.append(f"  {f.name}._is_term")
        elif f.role is Role.CHILDREN:
            lines.append(f"  for _child in {f.name}: _child._is_term")
    lines += [
        " except (AttributeError, TypeError) as _error:",
        f"  return _irregular(_layout, ({names}), _error)",
        " _node = _allocate(_Draft)",
        *(f" _node.{field.name} = {field.name}" for field in fields),
    ]
    if any(field.may_nest_terms for field in fields):  # finding them in data is slow
        lines.append(" _node._children = _find_children(_node)")
    if layout.is_scope:
        lines.append(" _node._free = None")
    if hasattr(kind, "_derive"):
        lines.append(" _node._derive()")
    lines.append(" _node.__class__ = _cls")
    if layout.interned:
        lines += [
            " _entry = _Entry(_node, _forget)",
            " _entry.key = _k",
            " if _table.setdefault(_k, _entry) is not _entry: return _intern_again(_table, _entry)",
        ]
    return [*lines, " return _node"]


def _structure(fields: tuple[Field, ...]) -> list[str]:
    """The source of `children`, `rebuild` and `label`."""
    children, rebuilt, label = [], [], []
    offset = "0"
    for field in fields:
        own = f"self.{field.name}"
        if field.role is Role.CHILD:
            children.append(f"({own},)")
            rebuilt.append(f"new[{offset}]")
            offset += " + 1"
        elif field.role is Role.CHILDREN:
            children.append(own)
            end = f"{offset} + len({own})"
            rebuilt.append(f"new[{offset}:{end}] if {own} else ()")
            label.append(f"len({own})")
            offset = end
        elif field.may_nest_terms:
            children.append(f"_terms_in({own})")
            rebuilt.append(f"_refill({own}, iter(new[{offset}:]))")
            label.append(f"_skeleton({own})")
            offset += f" + len(_terms_in({own}))"
        else:
            rebuilt.append(own)
            if field.role is not Role.HINT:
                label.append(own if field.role is Role.OPAQUE else f"_payload_key({own})")
    # Mostly one tuple holds all the children, and so nothing need be joined or sliced.
    tuples = [f.name for f in fields if f.role is Role.CHILDREN]
    shortcut = []
    if tuples and len(tuples) == len(children):
        alone = " and ".join(f"not self.{name}" for name in tuples[1:]) or "True"
        whole = ["new" if f.name == tuples[0] else f"self.{f.name}" for f in fields]
        shortcut = [f" if {alone}: return __new__(_kind, {', '.join(whole)})"]
    found = " + ".join(children).replace(",) + (", ", ") or "()"
    is_kept = any(field.may_nest_terms for field in fields)
    return [
        f"def _find_children(self): return {found}",
        f"def children(self): return {'self._children' if is_kept else found}",
        "def rebuild(self, new):",
        *shortcut,
        f" return __new__(_kind, {', '.join(rebuilt)})",
        f"def label(self): return (_kind, {', '.join(label)})",
    ]


def _replace(fields: tuple[Field, ...]) -> list[str]:
    """The source of `replace`."""
    params = "".join(f"{field.name}=_KEPT, " for field in fields)
    values = ", ".join(f"_self.{f.name} if {f.name} is _KEPT else {f.name}" for f in fields)
    return [f"def replace(_self, {params and '*, '}{params}): return __new__(_kind, {values})"]


def _scope_stack(scoping: tuple[Field, ...]) -> list[str]:
    """The source of `scope_stack`, for a kind with binders."""
    parts = []
    for field in reversed(scoping):
        own = f"self.{field.name}"
        if field.role is Role.CHILD:
            parts.append(own if field.over is None else f"{own}, _BIND")
        elif field.role is Role.CHILDREN or field.may_nest_terms:
            terms = own if field.role is Role.CHILDREN else f"_terms_in({own})"
            parts.append(f"*{terms}[::-1]" if field.over is None else f"*_binding({terms}, _BIND)")
    return [f"def scope_stack(self): return ({''.join(f'{part}, ' for part in parts)})"]


def _binding(terms: tuple[Node, ...], marker: Node) -> list[Node]:
    stack = [marker] * (2 * len(terms))
    stack[::2] = terms[::-1]
    return stack


def generate(layout: Layout, bind_marker: Node) -> dict[str, object]:
    """The methods of a kind, by name."""
    kind = layout.kind
    table, forget = _new_table()
    # A node is filled in as an instance of a writable twin, and then becomes its real kind.
    writable = {"__setattr__": object.__setattr__, "__delattr__": object.__delattr__}
    draft = type.__new__(type(kind), kind.__name__, (kind,), {"__slots__": (), **writable})
    scope: dict[str, object] = {
        **{f"_{builtin.__name__}": builtin for builtin in (type, tuple, int, str, bytes)},
        **{f"_{name}": value for name, value in vars(payload).items() if callable(value)},
        "_kind": kind,
        "_layout": layout,
        "_Draft": draft,
        "_allocate": object.__new__,
        **{f"_default_{field.name}": field.default for field in layout.fields},
        "_table": table,
        "_tables": defaultdict(_new_table),
        "_Entry": _Entry,
        "_forget": forget,
        "_BIND": bind_marker,
        "_KEPT": object(),
        "_binding": _binding,
        "_intern_again": _intern_again,
        "_irregular": _irregular,
    }
    methods = _structure(layout.fields) + _replace(layout.fields) + _scope_stack(layout.scoping)
    source = "\n".join(_constructor(layout) + methods)
    exec(compile(source, f"<kind {kind.__name__}>", "exec"), scope)
    scope["__new__"].__setattr__("__qualname__", kind.__name__)  # for Python's own errors
    names = "__new__", "children", "rebuild", "label", "replace", "scope_stack"
    return {name: scope[name] for name in names}

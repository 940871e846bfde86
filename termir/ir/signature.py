"""An operator's parameters, as its type function declares them, and the domain of each."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from inspect import CO_VARARGS, CO_VARKEYWORDS
from types import SimpleNamespace, UnionType
from typing import Any, Literal, NamedTuple, TypeAlias, Union, get_args, get_origin, get_type_hints

from numpy.typing import ArrayLike

from termir.rewrite import parameters_of
from termir.term import Term, TermirError

from . import domains
from .attrs import NO_ATTRS, Attrs
from .domains import Domain
from .errors import TypeCheckError
from .types import TensorType, TupleType, Type

Static: TypeAlias = Any
"""Annotates an operand whose type function is given the Python value that it spells."""
Tensors: TypeAlias = tuple[TensorType, ...]
"""Annotates an operand that is a tuple of tensors."""
Argument: TypeAlias = "Term | ArrayLike | Sequence[Argument] | None"
"""What a caller may write for an operand or an attribute, other than a pattern."""

REQUIRED = object()
_parameters = lru_cache(maxsize=1024)(parameters_of)


class Operand(NamedTuple):
    name: str
    sort: str
    """The name in its annotation: "TensorType", "ShapeType", "Tensors", "Static", ..."""
    default: object = REQUIRED

    @property
    def required(self) -> bool:
        return self.default is REQUIRED


def _sort(annotation: object) -> str:
    aliases: dict[object, str] = {Static: "Static", Tensors: "Tensors"}
    text = aliases.get(annotation) or str(getattr(annotation, "__name__", annotation))
    return text.removesuffix(" | None").rpartition(".")[2]


class Signature:
    """The part of an `Op` that says what it may be applied to."""

    def __init__(self, name: str, infer: Callable[..., Type], broadcasts: bool) -> None:
        self.name = name
        self.broadcasts = broadcasts
        self.infer = infer
        """The type function."""
        self.domains: dict[str, Domain | Callable[..., Domain]] = {}
        """Those that are declared. `domain` also knows those that follow from annotations."""
        self._read_signature(infer)

    def _read_signature(self, infer: Callable[..., Type]) -> None:
        """From the code object, since `inspect.signature` would double the time of our import."""
        code, notes = infer.__code__, infer.__annotations__
        names = iter(code.co_varnames)
        defaults = infer.__defaults__ or ()
        padded = (REQUIRED,) * (code.co_argcount - len(defaults)) + defaults
        self.operands = tuple(
            Operand(name, _sort(notes.get(name, "TensorType")), default)
            for default, name in zip(padded, names)
        )
        keywords = [next(names) for _ in range(code.co_kwonlyargcount)]
        self.takes_types = "ty_args" in keywords
        self.attributes = tuple(name for name in keywords if name != "ty_args")
        self._reals = [name for name in self.attributes if notes.get(name) in ("float", float)]
        given = infer.__kwdefaults__ or {}
        self.defaults = {name: given[name] for name in self.attributes if name in given}
        self.default_attrs = Attrs.of(self.defaults) if self.defaults else NO_ATTRS
        rest = next(names) if code.co_flags & CO_VARARGS else None
        self.variadic = Operand(rest, _sort(notes.get(rest, "TensorType"))) if rest else None
        self.any_attributes = bool(code.co_flags & CO_VARKEYWORDS)
        sorts = {operand.sort for operand in (*self.operands, self.variadic) if operand}
        self._reads_operands = not sorts.isdisjoint(("Static", "Expr"))
        self._plain_arity = len(self.operands) if len(self.defaults) == len(keywords) else -1

    def operand(self, position: int) -> Operand:
        if position < len(self.operands):
            return self.operands[position]
        if self.variadic is None:
            raise TypeCheckError(f"{self.name} takes at most {len(self.operands)} operands")
        return self.variadic

    @cached_property
    def attribute_types(self) -> Mapping[str, object]:
        """Each attribute's annotation, or if that is missing or local the type of its default."""
        found: dict[str, object] = {}
        for name in self.attributes:
            found[name] = type(self.defaults.get(name, 0))
            with suppress(KeyError, NameError):
                holder = SimpleNamespace(__annotations__={name: self.infer.__annotations__[name]})
                found |= get_type_hints(holder, self.infer.__globals__)
        return found

    @cached_property
    def choices(self) -> Mapping[str, tuple[object, ...]]:
        """The values of each attribute that is annotated as a `Literal`. Others are refused."""
        types = self.attribute_types.items()
        return {name: get_args(ty) for name, ty in types if get_origin(ty) is Literal}

    def def_domains(self, **declared: Domain | Callable[..., Domain]) -> None:
        """Give the domains of operands and attributes, where their annotations say too little.

        A domain that depends on other parameters is a function that names them, and gets them as
        the type function does. It may name attributes, and operands that come before its own. One
        that it gives a default is passed only if it is already chosen.
        """
        operands = [operand.name for operand in (*self.operands, self.variadic) if operand]
        for name in declared.keys() - {*operands, *self.attributes}:
            raise TermirError(f"{self.name} has no operand or attribute {name!r}")
        self.domains |= declared

    def dependencies(self, name: str) -> list[str]:
        """The parameters that must be chosen before this one's declared domain is known."""
        declared = self.domains.get(name)
        needs = _parameters(declared) if callable(declared) else {}
        return [other for other, is_required in needs.items() if is_required]

    def domain(self, name: str, chosen: Mapping[str, object]) -> Domain:
        """The domain of an operand or attribute, given the earlier operands and `dependencies`.

        `chosen` has them by name, as the type function gets them. Tensors have known ranks.
        """
        declared = self.domains.get(name)
        if callable(declared):
            return declared(**{key: chosen[key] for key in _parameters(declared) if key in chosen})
        if declared is not None:
            return declared
        tensors = tensors_in(
            *[chosen.get(each.name) for each in self.operands if each.name != name]
        )
        if name in self.attributes:
            return self._attribute_domain(name, len(tensors[0].shape or ()) if tensors else 0)
        operand = next(o for o in (*self.operands, self.variadic) if o and o.name == name)
        return self._operand_domain(operand.sort, tensors)

    def _operand_domain(self, sort: str, earlier: Sequence[TensorType]) -> Domain:
        if sort in ("ShapeType", "Static"):
            return domains.SHAPE if sort == "ShapeType" else domains.Ints()
        if sort == "Tensors":
            return domains.Joinable(domains.TensorOf(), domains.NONE)
        if not earlier:
            return domains.TensorOf()
        shape, dtype = (
            max((ty.shape or () for ty in earlier), key=len),
            domains.one_of(earlier[-1].dtype),
        )
        if self.broadcasts and not shape:
            return domains.TensorOf(dtype=dtype)
        if self.broadcasts:
            return domains.TensorOf(domains.compatible(shape), dtype)
        vectors = domains.Each([domains.OneOf(shape[::-1]) if shape else domains.SIZE])
        likely = domains.TensorOf(domains.compatible(shape) | vectors | domains.SHAPE, dtype)
        return likely | domains.TensorOf()

    def _attribute_domain(self, name: str, rank: int) -> Domain:
        """By convention `axis` and `axes` are the first operand's, and `*dtype` is a dtype."""
        default = self.defaults.get(name)

        def of(ty: object) -> Domain:
            origin, args = get_origin(ty) or ty, get_args(ty)
            is_axis = name in ("axis", "axes")
            if origin in (Union, UnionType):
                return domains.Either([of(arg) for arg in args])
            if origin is Literal:
                return domains.OneOf(args)
            if origin in (tuple, list, Sequence):
                if is_axis:
                    return domains.AxisLists(rank)
                item = of(args[0] if args else int)
                usual = len(default) if isinstance(default, tuple) else rank
                return domains.Each([item] * usual) | domains.Lists(item)
            if ty is int:
                return domains.axis(rank) if is_axis else domains.Ints()
            if ty is float:
                return domains.Reals(() if not isinstance(default, float) else (default,))
            if ty is str and name.endswith("dtype"):
                return domains.DTYPE
            if ty is bool or ty is type(None):
                return domains.BOOL if ty is bool else domains.NONE
            if ty is Any and default is not None:
                return of(type(default))
            return domains.Like((default,))

        return of(self.attribute_types[name])


def tensors_in(*types: object) -> list[TensorType]:
    """The tensor types among these and inside their tuples, in order."""
    found, stack = [], list(types[::-1])
    while stack:
        ty = stack.pop()
        if isinstance(ty, TensorType):
            found.append(ty)
        elif isinstance(ty, (TupleType, tuple)):
            stack += (ty.fields if isinstance(ty, TupleType) else ty)[::-1]
    return found

"""Bindings, blocks and functions. Relay's `let` is a binding in a flat block."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from termir.term import Term, binds, brief, derived, free_vars, opaque

from .attrs import NO_ATTRS, Attrs
from .errors import TypeCheckError
from .expr import Effect, Expr, Var
from .relations import conflicts, erase
from .sizes import SizeVar
from .types import FuncType, Type, TypeVar


class Binding(Term, abstract=True):
    """A variable and its value: a `VarBinding` or a `MatchCast`."""

    var: Var = binds("value", outward=True)
    value: Expr

    if TYPE_CHECKING:

        @property
        def sizes(self) -> tuple[SizeVar, ...]:
            """The size variables that it binds."""


class VarBinding(Binding):
    """`var = value`. The variable is visible in its own value only if that is a function."""

    sizes: ClassVar[tuple[SizeVar, ...]] = ()


class MatchCast(Binding):
    """Checks at run time that the value has the variable's type, and binds `sizes` from it."""

    var: Var = binds(outward=True)
    value: Expr
    sizes: tuple[SizeVar, ...] = binds("var", outward=True, default=())

    @property
    def ty(self) -> Type:
        return self.var.ty


class Block(Term, abstract=True):
    """Bindings in order: a `BindingBlock` or a `DataflowBlock`."""

    bindings: tuple[Binding, ...] = binds(outward=True)


class BindingBlock(Block):
    """Bindings that run in order."""


class DataflowBlock(Block):
    """Bindings without effects or control flow, which may bind `DataflowVar`s."""


class SeqExpr(Expr):
    """Blocks, then a result. Its type forgets the sizes that the blocks bind."""

    blocks: tuple[Block, ...] = binds("body")
    body: Expr
    _effect: Effect | None = derived()

    def _derive(self) -> None:
        self._effect = None
        self.ty = self.body.ty
        if self.ty.is_open:
            own: set[Term] = {s for b in self.bindings() if type(b) is MatchCast for s in b.sizes}
            if any(isinstance(free, Var) for free in free_vars(self.ty)):
                own.update(binding.var for binding in self.bindings())
            self.ty = erase(self.ty, own) if own else self.ty

    def bindings(self) -> Iterator[Binding]:
        """The bindings of all blocks, in order."""
        for block in self.blocks:
            yield from block.bindings

    @property
    def effect(self) -> Effect:
        # Worked out on first use, innermost first: most blocks are never asked.
        stack = [self]
        while self._effect is None:
            seq = stack[-1]
            parts = [binding.value for block in seq.blocks for binding in block.bindings]
            parts.append(seq.body)
            inner = [part for part in parts if type(part) is SeqExpr and part._effect is None]
            if inner:
                stack += inner
            else:
                object.__setattr__(stack.pop(), "_effect", max({part.effect for part in parts}))
        return self._effect


class Function(Expr):
    """A function. Its parameters' types bind `sizes`. Without `ret_ty`, the body's is taken."""

    params: tuple[Var, ...] = binds("body", "ret_ty", "pure", "attrs")
    body: Expr
    ret_ty: Type = None  # type: ignore[assignment]
    pure: bool = True
    attrs: Attrs = NO_ATTRS
    type_params: tuple[TypeVar, ...] = binds(
        "sizes", "params", "body", "ret_ty", "pure", "attrs", default=()
    )
    sizes: tuple[SizeVar, ...] = binds("params", "body", "ret_ty", "pure", "attrs", default=())
    ty: FuncType = derived()

    @staticmethod
    def _prepare(params: object, body: Expr, ret_ty: object, *rest: object) -> tuple[object, ...]:
        return params, body, body.ty if ret_ty is None else ret_ty, *rest

    def _derive(self) -> None:
        if conflicts(self.body.ty, self.ret_ty):
            raise TypeCheckError(
                f"the function is declared to return {brief(self.ret_ty)}, "
                f"but returns {brief(self.body.ty)}"
            )
        own = set(self.params)
        params = tuple([erase(p.ty, own) if p.ty.is_open else p.ty for p in self.params])
        ret = erase(self.ret_ty, own)
        self.ty = FuncType(params, ret, self.pure, self.type_params, self.sizes)

    def with_attrs(self, **attrs: object) -> Function:
        return self.replace(attrs=Attrs.of(self.attrs, **attrs))


class PrimFunc(Expr):
    """A low-level (TIR) function, carried as opaque text with a signature."""

    text: str
    ty: FuncType
    attrs: Attrs = opaque(default=NO_ATTRS)

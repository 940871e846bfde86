"""Building blocks and functions one binding at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby, pairwise

from termir.term import brief, collector_paused, constructor

from .attrs import Attrs
from .binding import (
    Binding,
    BindingBlock,
    Block,
    DataflowBlock,
    Function,
    MatchCast,
    SeqExpr,
    VarBinding,
)
from .errors import CheckError
from .expr import DataflowVar, Effect, Expr, Var
from .relations import sizes_bound_by
from .sizes import SizeVar
from .types import Type

new_var: Callable[..., Var] = constructor(Var)
new_dataflow_var: Callable[..., Var] = constructor(DataflowVar)
new_binding: Callable[..., Binding] = constructor(VarBinding)


def seq(blocks: Iterable[Block], body: Expr) -> Expr:
    """A `SeqExpr` without empty blocks or adjacent ones of a kind; `body` if none is left."""
    kept = [block for block in blocks if block.bindings]
    if len(kept) > 1 and any(type(a) is type(b) for a, b in pairwise(kept)):
        runs = groupby(kept, type)
        kept = [kind(tuple(b for block in run for b in block.bindings)) for kind, run in runs]
    return SeqExpr(tuple(kept), body) if kept else body


def let(bindings: Iterable[Binding | tuple[Var, Expr]], body: Expr) -> Expr:
    """`body` after these bindings. A body that is not pure is bound too."""
    builder = BlockBuilder()
    for binding in bindings:
        builder.add(VarBinding(*binding) if isinstance(binding, tuple) else binding)
    return builder.finish(body)


def function(
    params: Sequence[Var], body: Expr, ret_ty: Type | None = None, **attrs: object
) -> Function:
    """A function that binds the sizes in its parameters' types, and is pure if its body is."""
    return BlockBuilder(params).function(body, ret_ty, **attrs)


class BlockBuilder:
    """Collects bindings in order.

    b = BlockBuilder([x])
    with b.dataflow():
        y = b.output(b.emit(x + x) * x)
    main = b.function(y)
    """

    def __init__(self, params: Sequence[Var] = (), known_sizes: Iterable[SizeVar] = ()) -> None:
        """`known_sizes` are bound further out, so that a type here checks them."""
        self.params = tuple(params)
        self._known = set(known_sizes)
        self._sizes = self._new_sizes(param.ty for param in self.params)
        self._blocks: list[Block] = []
        self._bindings: list[Binding] = []
        self._new_var = new_var

    def _new_sizes(self, types: Iterable[Type]) -> tuple[SizeVar, ...]:
        sizes = sizes_bound_by(types, self._known)
        self._known.update(sizes)
        return sizes

    def add(self, binding: Binding) -> Var:
        """Append a binding that is already made."""
        self._bindings.append(binding)
        return binding.var

    def emit(self, value: Expr, name: str = "lv") -> Var:
        """Bind a value to a new variable of its type."""
        var = self._new_var(name, value.ty)
        self._bindings.append(new_binding(var, value))
        return var

    def output(self, value: Expr, name: str = "gv") -> Var:
        """As `emit`, for a variable that outlives the dataflow block."""
        return self.add(VarBinding(Var(name, value.ty), value))

    def match_cast(self, value: Expr, ty: Type, name: str = "lv") -> Var:
        """Check the value against `ty` at run time, binding the sizes that are new."""
        return self.add(MatchCast(self._new_var(name, ty), value, self._new_sizes([ty])))

    def _close(self, kind: type[Block]) -> None:
        self._blocks.append(kind(tuple(self._bindings)))
        self._bindings = []

    @contextmanager
    def dataflow(self) -> Iterator[None]:
        """The bindings made inside form a dataflow block. The cyclic collector waits for it."""
        if self._new_var is new_dataflow_var:
            raise CheckError("dataflow blocks do not nest")
        self._close(BindingBlock)
        self._new_var = new_dataflow_var
        try:
            with collector_paused():
                yield
        finally:
            self._new_var = new_var
            self._close(DataflowBlock)

    def finish(self, result: Expr) -> Expr:
        """The bindings so far, followed by `result`."""
        if self._new_var is new_dataflow_var:
            raise CheckError(f"the dataflow block is still open at the result {brief(result)}")
        if type(result) is SeqExpr:
            self._close(BindingBlock)
            self._blocks += result.blocks
            result = result.body
        if result.effect:
            result = self.emit(result, "result")
        self._close(BindingBlock)
        return seq(self._blocks, result)

    def function(self, result: Expr, ret_ty: Type | None = None, **attrs: object) -> Function:
        """The function of the builder's parameters that returns `result`."""
        body = self.finish(result)
        pure = body.effect is Effect.PURE or bool(attrs.get("relax.force_pure"))
        ret_ty = body.ty if ret_ty is None else ret_ty
        return Function(self.params, body, ret_ty, pure, Attrs.of(attrs), sizes=self._sizes)

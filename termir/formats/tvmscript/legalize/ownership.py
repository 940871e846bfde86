"""Copies that keep a call in place from writing over a value that is still wanted.

Here values are immutable, and `call_tir_inplace` writes over a copy of its operand. So rules may
share, fold and reorder freely. In TVM it writes over the operand itself, which is the same only if
the call *owns* that: its buffer was computed in the same scope, and has no other use from then on.

    b = inplace(x); c = b + x   ==>   b = inplace(copy(x)); c = b + x

A parameter belongs to the caller, unless the TVMScript that it was read from overwrote it too. It
is then *donated*, and a call of its function is in turn a call in place.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import inf
from typing import NamedTuple, TypeAlias

from termir import ops
from termir.ir import (
    ANY,
    Apply,
    Binding,
    Block,
    Call,
    Constant,
    DataflowBlock,
    DataflowVar,
    Expr,
    Function,
    GlobalVar,
    Module,
    OpKind,
    PrimFunc,
    SeqExpr,
    TensorType,
    Tuple,
    TupleGetItem,
    TupleType,
    Type,
    UnsupportedError,
    Var,
    VarBinding,
    const,
    let,
)
from termir.passes import Translation, map_functions, operands, rebuilt, with_operands
from termir.term import Task, Term, find_all, free_vars, postorder

from .table import ScriptSpan

_FILLS_NEW_TENSORS = (ops.call_tir, ops.call_tir_with_grad, ops.call_dps_packed)
_MOVES_ELEMENTS = re.compile(r"\] = \w+\[[^][]*\]$", re.MULTILINE)
"""A store of a plain load, in a low-level function."""


class _DonatedSpan(ScriptSpan):
    """The place of a parameter that its text overwrites."""

    __slots__ = ()


@dataclass(eq=False)
class _Buffer:
    """Memory that the scope owns."""

    last_use: float = -1
    """The position of a binding; infinite once the buffer may be referred to from elsewhere."""


_Storage: TypeAlias = "_Buffer | tuple[_Storage, ...] | None"
"""Where a value lives, field by field. None is for what the scope does not own."""


class _Write(NamedTuple):
    """A call's overwriting of one of its arguments."""

    binding: Binding
    argument: int
    storage: _Storage
    is_owned: bool


def _fresh(ty: Type) -> _Storage:
    if type(ty) is TupleType:
        return tuple(None if type(field) is TupleType else _Buffer() for field in ty.fields)
    return _Buffer()


def _buffers(*storages: _Storage) -> Iterator[_Buffer]:
    stack, seen = list(storages), set()
    while stack:
        part = stack.pop()
        if isinstance(part, _Buffer):
            yield part
        elif part is not None and id(part) not in seen:
            seen.add(id(part))
            stack += part


def _arguments(call: Expr) -> Sequence[Expr]:
    """What the callee is passed, as `inplace_indices` counts it."""
    if type(call) is not Call:
        return operands(call)[1:]
    if call.op.variadic is not None:
        return call.args[1:]
    listed = call.args[1]
    count = len(listed.ty.fields) if type(listed.ty) is TupleType else 0
    return listed.fields if type(listed) is Tuple else [listed[i] for i in range(count)]


def _overwritten(value: Term, module: Module) -> list[int]:
    """The positions of the arguments that a call writes over."""
    if type(value) is Call:
        return [index for index in value.attrs.get("inplace_indices", ()) if index != -1]
    if type(value) is Apply and type(value.function) is GlobalVar:
        callee = module.get(value.function.name)
        params = callee.params if type(callee) is Function else ()
        return [i for i, param in enumerate(params) if type(param.span) is _DonatedSpan]
    return []


def _may_be_view(call: Call, module: Module) -> bool:
    """Whether the result may share memory: TVM makes a view of a kernel that only copies."""
    if call.op in _FILLS_NEW_TENSORS:
        callee = module.get(call.args[0].name) if type(call.args[0]) is GlobalVar else None
        return type(callee) is PrimFunc and bool(_MOVES_ELEMENTS.search(callee.text))
    if call.op.kind > OpKind.BROADCAST:
        return call.op.kind is not OpKind.CONTRACTION
    units = [
        x for x in call.args if type(x) is Constant and x.data.shape == () and x.data in (0, 1)
    ]
    keeps = (ops.astype, ops.broadcast_to, ops.copy, ops.wrap_param, ops.ceil, ops.floor, ops.round)
    return call.op in keeps or (bool(units) and call.op is not ops.where)


class _Liveness:
    """The storage of the values of one scope, and the last use of each buffer."""

    def __init__(self, scope: SeqExpr, owned: Sequence[Var], module: Module) -> None:
        self.module, self.bindings = module, list(scope.bindings())
        self.storage: dict[Term, _Storage] = {var: _fresh(var.ty) for var in owned}
        for position, binding in enumerate(self.bindings):
            self.storage[binding.var] = self.evaluate(binding.value, position)
        self.use(scope.body, inf)

    def place(self, term: Expr) -> _Storage:
        """The storage of a variable or its field. A nested call may be shared, so has none."""
        path = []
        while type(term) is TupleGetItem:
            path.append(term.index)
            term = term.value
        found = self.storage.get(term) if isinstance(term, Var) else None
        for index in reversed(path):
            found = found[index] if isinstance(found, tuple) else None
        return found

    def use(self, term: Expr, until: float) -> None:
        """Keep alive what the term refers to. Whatever it computes may hold on to its operands."""
        for part in postorder(term, enter=lambda part: type(part) is Tuple):
            if isinstance(part, Expr) and type(part) is not Tuple:
                whole = self.place(part)
                held = [self.storage.get(var) for var in free_vars(part)] if whole is None else []
                for buffer in _buffers(whole, *held):
                    buffer.last_use = max(buffer.last_use, inf if held else until)

    def evaluate(self, value: Expr, position: int) -> _Storage:
        """Record what a binding uses, and say where its value lives."""
        if type(value) is Apply:
            donated = _overwritten(value, self.module)
            self.use(value.function, inf)
            for index, argument in enumerate(value.args):
                self.use(argument, position if index in donated else inf)
            return None
        if type(value) is not Call:
            self.use(value, position)
            is_tuple = type(value) is Tuple
            return tuple(map(self.place, operands(value))) if is_tuple else self.place(value)
        if _overwritten(value, self.module) or not _may_be_view(value, self.module):
            self.use(Tuple(value.args), position)
            return _fresh(value.ty)
        tensors = [x for x in value.args if type(x.ty) in (TensorType, TupleType)]
        is_plain = value.op.kind is not OpKind.OPAQUE and len(tensors) == 1
        is_view = is_plain and type(tensors[0].ty) is TensorType is type(value.ty)
        self.use(Tuple(value.args), position if is_view else inf)
        return self.place(tensors[0]) if is_view else None

    def writes(self) -> Iterator[_Write]:
        for position, binding in enumerate(self.bindings):
            for index in _overwritten(binding.value, self.module):
                others = list(map(self.place, _arguments(binding.value)))
                storage = others.pop(index)
                parts = storage if isinstance(storage, tuple) else (storage,)
                dead = {p for p in parts if isinstance(p, _Buffer) and p.last_use <= position}
                is_owned = len(dead.difference(_buffers(*others))) == len(parts)
                yield _Write(binding, index, storage, is_owned)


def _copy(value: Expr, bind: Callable[[Expr], Var]) -> Expr:
    """Relax has no copy, and TVM makes views of the operators that could stand for one."""
    if type(value.ty) is TupleType:
        return Tuple(tuple(_copy(value[i], bind) for i in range(len(value.ty.fields))))
    return bind(ops.where(const(True), value, value)) if type(value.ty) is TensorType else value


def _on_copies(call: Expr, indices: Sequence[int], kind: type[Var]) -> tuple[list[Binding], Expr]:
    """Bindings of copies of these arguments, and the call on them."""
    bindings: list[Binding] = []

    def bind(value: Expr) -> Var:
        bindings.append(VarBinding(kind("copy", value.ty), value))
        return bindings[-1].var

    new = tuple(_copy(x, bind) if i in indices else x for i, x in enumerate(_arguments(call)))
    is_packed = type(call) is Call and call.op.variadic is None
    return bindings, with_operands(
        call, (operands(call)[0], *((Tuple(new),) if is_packed else new))
    )


def _require_unshared_objects(scope: SeqExpr, module: Module) -> None:
    """An opaque object cannot be copied. Sharing of pure calls may have made one of two."""
    makers: dict[Term, Var] = {}
    overwritten: set[Var] = set()
    for binding in (*scope.bindings(), VarBinding(Var("result", scope.ty), scope.body)):
        var, value = binding.var, binding.value
        for used in free_vars(value) if overwritten else ():
            if makers.get(used) in overwritten:
                message = f"{used.name} is used after a call in place, and TVM cannot copy it"
                raise UnsupportedError(message, var.span)
        written = [_arguments(value)[index] for index in _overwritten(value, module)]
        overwritten.update(makers[x] for x in written if x in makers)
        if value in makers:
            makers[var] = makers[value]
        elif type(value) is Call and value.ty is ANY and not value.effect:
            makers[var] = var


def _protected(function: Function, donated: Sequence[Var], module: Module) -> Function:
    owned: set[tuple[Binding, int]] = set()
    for scope in find_all(function, SeqExpr):
        _require_unshared_objects(scope, module)
        liveness = _Liveness(scope, donated if scope is function.body else (), module)
        owned.update(
            (write.binding, write.argument) for write in liveness.writes() if write.is_owned
        )
    protect = Translation()

    @protect.register(Call, Apply)
    def nested(call: Expr) -> Task[Expr]:
        """A call that is not the value of a binding may be shared, so owns nothing."""
        indices = _overwritten(call, module)
        call = yield from rebuilt(call)
        return let(*_on_copies(call, indices, Var)) if indices else call

    @protect.register(Block)
    def _(block: Block) -> Task[Block]:
        kind, bindings = DataflowVar if type(block) is DataflowBlock else Var, list[Binding]()
        for binding in block.bindings:
            if indices := _overwritten(binding.value, module):
                shared = [index for index in indices if (binding, index) not in owned]
                call = yield from rebuilt(binding.value)
                copies, call = _on_copies(call, shared, kind) if shared else ([], call)
                bindings += [*copies, binding.replace(value=call)]
            else:
                bindings.append((yield binding))
        return type(block)(tuple(bindings))

    return protect(function)


def with_copies(module: Module) -> Module:
    """The module in which each call in place owns what it writes over."""
    values = {  # the callers of these cannot be found, so cannot be made to give up an argument
        part.name
        for term in postorder(*module.values())
        for part in term.children()[type(term) is Apply :]
        if type(part) is GlobalVar
    }

    def protected(name: str, function: Function) -> Function:
        donated = [param for param in function.params if type(param.span) is _DonatedSpan]
        return _protected(function, () if name in values else donated, module)

    return map_functions(module, protected)


def mark_donations(module: Module) -> Module:
    """Mark the parameters that a module, as it was just read, writes over."""

    def marked(name: str, function: Function) -> Function:
        if type(function.body) is not SeqExpr:
            return function
        liveness = _Liveness(function.body, function.params, module)
        written = set(_buffers(*[write.storage for write in liveness.writes()]))
        donated = {
            param: param.replace(span=_DonatedSpan(*param.span))
            for param in function.params
            if type(param.span) is ScriptSpan
            and not written.isdisjoint(_buffers(liveness.storage[param]))
        }
        return Translation(donated)(function) if donated else function

    while (further := map_functions(module, marked)) is not module:
        module = further
    return module

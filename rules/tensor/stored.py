"""A change of representation: some values are held in another layout, or in fewer bits.

    a = conv(x)         a' = conv_nhwc(to_nhwc(x))
    b = relu(a)   ==>   b' = relu(a')
    f(b)                f(to_nchw(b'))

It is one translation of a function in normal form, forward through each block. The environment
says what now holds the value of each old variable, and in which form. A pass gives the case for
operator calls; a use that needs another form than the one at hand gets a conversion.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import singledispatch
from types import MappingProxyType
from typing import NamedTuple, TypeAlias

from termir import Strategy, ops, rule, wildcards
from termir.ir import (
    Binding,
    Block,
    Call,
    Clause,
    Constant,
    DataflowBlock,
    DataflowVar,
    Expr,
    Function,
    If,
    Match,
    MatchCast,
    Module,
    SeqExpr,
    ShapeExpr,
    Tuple,
    TupleGetItem,
    TupleType,
    Type,
    Var,
    VarBinding,
    is_subtype,
    let,
    seq,
)
from termir.passes import Translation, holds, is_atom, operands, with_operands
from termir.rewrite import Observer
from termir.term import Task, Term, constructor, free_vars, postorder

from ..cleanup.normal_form import normalize
from ..functional.common import bindings_and_result

_any, _call = wildcards("_ call")

Form: TypeAlias = "str | tuple[Form, ...] | None"
"""A layout or a dtype, or one for each field of a tuple. None is the form that the type says."""

MAX_NESTING = 4
"""How deep in tuples a value stays in its other form."""

_SCOPES = frozenset({Function, If, Match, SeqExpr})
_LITERALS = frozenset({Constant, ShapeExpr})
_new_binding = constructor(VarBinding)


class Stored(NamedTuple):
    """`value` holds, in this form, what the input has as a value of type `ty`."""

    value: Expr
    form: Form
    ty: Type

    def field(self, index: int) -> Stored:
        value, form, ty = self
        assert isinstance(ty, TupleType)
        part = value.fields[index] if isinstance(value, Tuple) else value[index]
        return Stored(part, form[index] if isinstance(form, tuple) else form, ty.fields[index])

    def tensors(self) -> list[Stored]:
        """The fields of a tuple, or else the value itself."""
        if type(self.ty) is not TupleType:
            return [self]
        return [self.field(index) for index in range(len(self.ty.fields))]


class Representation(NamedTuple):
    """What a pass says about the forms that it uses."""

    call: Callable[[Var, Call, Scope], tuple[Expr, Form] | None]
    """Another way to compute a binding's value, and the form of its result; None to leave it."""
    convert: Callable[[Stored, Form], Expr] = lambda stored, form: stored.value
    """A tensor in another form than it has."""
    cast: Callable[[MatchCast, Scope], tuple[MatchCast, Form] | None] = lambda cast, scope: None
    prologue: Callable[[Block], Iterable[Expr]] = lambda block: ()
    """Values to compute at the start of a block."""
    shares: bool = True
    """Whether the operands that `call` makes may be values that the block already has."""


def compound_terms(function: Function) -> list[Term]:
    """The expressions with operands or scopes in a function in normal form, and maybe others."""
    if holds(function, If, Match, Function, Tuple):
        return postorder(function.body)
    return [*[binding.value for binding in bindings_and_result(function.body)[0]], function.body]


def escaping(terms: Iterable[Term]) -> set[Term]:
    """The variables that are needed as they are, where no conversion could be bound."""
    kinds = {*_SCOPES, Clause, Tuple}
    places = [place for term in terms if type(term) in kinds for place in _unbound_uses(term)]
    return {var for place in places if not isinstance(place, SeqExpr) for var in free_vars(place)}


@singledispatch
def _unbound_uses(term: Term) -> Sequence[Term]:
    """The parts of a term that are not the operands of a binding."""
    return term.children()


_unbound_uses.register(SeqExpr, lambda term: [term.body])
_unbound_uses.register(Function, lambda term: [term])
_unbound_uses.register(Match, lambda term: [term.value])
_unbound_uses.register(Clause, lambda term: [term.body])
_unbound_uses.register(Tuple, lambda term: [f for f in term.fields if isinstance(f, Tuple)])


class Scope:
    """The bindings of one body or branch of the output, and the environment of the function."""

    def __init__(
        self, representation: Representation, environment: dict[Expr, Stored], escapes: set[Term]
    ) -> None:
        self.representation = representation
        self.environment = environment
        self._escapes = escapes
        self._kind: type[Var] = Var
        self._new_var = constructor(Var)
        self._bindings: list[Binding] = []
        self._available: dict[Expr, Var] = {}
        self._checked: dict[tuple[Type, Form, Type], bool] = {}

    def escapes(self, var: Var) -> bool:
        """Whether the variable must hold its value in the plain form."""
        return type(var) is not self._kind or var in self._escapes

    def stored(self, atom: Expr) -> Stored:
        """What holds the value of an atom of the input."""
        if type(atom) is Tuple:
            parts = [self.environment.get(f) or Stored(f, None, f.ty) for f in atom.fields]
            if any(forms := tuple([part.form for part in parts])):
                return Stored(Tuple(tuple([part.value for part in parts])), forms, atom.ty)
        return self.environment.get(atom) or Stored(atom, None, atom.ty)

    def are_plain(self, atoms: Sequence[Expr]) -> bool:
        """Whether a glance shows that each atom of the input stands for itself."""
        return self.environment.keys().isdisjoint(atoms) and Tuple not in map(type, atoms)

    def view(self, atom: Expr, form: Form) -> Expr:
        """An atom of the input in this form; if it is a tuple, each of its tensors."""
        if form is None and atom not in self.environment and type(atom) is not Tuple:
            return atom
        return self.converted(self.stored(atom), form)

    def converted(self, stored: Stored, form: Form) -> Expr:
        if stored.form == form:
            return stored.value
        if type(stored.ty) is not TupleType:
            return self.representation.convert(stored, form)
        parts = stored.tensors()
        if all(part.form == form for part in parts) and not isinstance(stored.value, Tuple):
            return stored.value
        return Tuple(tuple([self.converted(part, form) for part in parts]))

    # Emitting

    def block(self, block: Block) -> Task[Block]:
        """The translation of a block. It asks for that of each scope in a value."""
        is_dataflow, outer = isinstance(block, DataflowBlock), self._available
        self._kind, self._bindings = DataflowVar if is_dataflow else Var, []
        self._new_var = constructor(self._kind)
        if is_dataflow:
            self._available = {}
        for value in self.representation.prologue(block):
            self.atom(value)
        for binding in block.bindings:
            if type(value := binding.value) in _SCOPES:
                self._emit(binding, (yield value))
            elif type(binding) is MatchCast:
                self._cast(binding)
            else:
                self._bind(binding)
        self._available = outer
        return type(block)(tuple(self._bindings))

    def _bind(self, binding: Binding) -> None:
        var, value = binding.var, binding.value
        if isinstance(value, Call):
            found = self.representation.call(var, value, self)
        else:
            found = _carried(value, var, self)
        if found is None or not self._keeps_type(*found, var.ty):
            return self._emit(binding, self._flat(self.view(value, None), True))
        value, form = self._flat(found[0], self.representation.shares), found[1]
        if form is None:
            return self._emit(binding, value)
        escapes = self.escapes(var)
        if value.interned:
            value = self._named(value, "lv" if escapes else var.name)
        if escapes:
            self._emit(binding, self._flat(self.converted(Stored(value, form, var.ty), None), True))
        else:
            self.environment[var] = Stored(value, form, var.ty)

    def _keeps_type(self, value: Expr, form: Form, ty: Type) -> bool:
        """Whether the value, converted back, is known to have the type."""
        if (key := (value.ty, form, ty)) not in self._checked:
            self._checked[key] = is_subtype(self.converted(Stored(value, form, ty), None).ty, ty)
        return self._checked[key]

    def _cast(self, cast: MatchCast) -> None:
        found = None if self.escapes(cast.var) else self.representation.cast(cast, self)
        if found is None:
            return self._emit(cast, self._flat(self.view(cast.value, None), True))
        self._bindings.append(found[0])
        self.environment[cast.var] = Stored(found[0].var, found[1], cast.var.ty)

    def _emit(self, binding: Binding, value: Expr) -> None:
        var, old = binding.var, binding.value
        self._bindings.append(binding if value is old else binding.replace(value=value))
        if var.ty is value.ty and not value.effect:
            self._available.setdefault(value, var)

    def _named(self, value: Expr, name: str) -> Var:
        var = self._new_var(name, value.ty)
        self._bindings.append(_new_binding(var, value))
        self._available.setdefault(value, var)
        return var

    def _flat(self, value: Expr, shares: bool) -> Expr:
        """The value over atoms of the output."""
        parts, old = operands(value), self.environment
        for part in parts:
            if (part.interned and type(part) not in _LITERALS) or part in old:
                return with_operands(value, tuple([self.atom(each, shares) for each in parts]))
        return value

    def atom(self, value: Expr, shares: bool = True) -> Expr:
        """An atom for a value, with each step of it bound here."""
        if value in self.environment:
            value, shares = self.view(value, None), True
        if type(value) is Call or type(value) is TupleGetItem:
            flat = self._flat(value, shares)
            var = self._available.get(flat) if shares else None
            return self._named(flat, "lv") if var is None else var
        if type(value) is not Tuple:
            return value
        # A tuple literal may be nested to any depth, but no variable in an inner one is replaced.
        fields = [
            f if isinstance(f, Tuple) and is_atom(f) else self.atom(f, shares) for f in value.fields
        ]
        return Tuple(tuple(fields))


@singledispatch
def _carried(value: Expr, var: Var, scope: Scope) -> tuple[Expr, Form] | None:
    """Copies, tuples and their fields keep the form of what they are made from."""
    stored = scope.stored(value)
    is_kept = isinstance(value, Var) or not scope.escapes(var)
    return stored[:2] if stored.form and is_kept and _nesting(stored.form) <= MAX_NESTING else None


@_carried.register
def _(value: TupleGetItem, var: Var, scope: Scope) -> tuple[Expr, Form] | None:
    whole = scope.stored(value.value)
    return whole.field(value.index)[:2] if whole.form else None


def _nesting(form: Form) -> int:
    return 1 + max(map(_nesting, form), default=0) if isinstance(form, tuple) else 0


def represented(
    function: Function,
    representation: Representation,
    terms: Sequence[Term] = (),
    params: Mapping[Var, Stored] = MappingProxyType({}),
) -> Function:
    """The function in this representation. `terms` is its `compound_terms`, if those are at hand.

    `params` has the parameters that are replaced by others, in another form.
    """
    escapes = escaping(terms or compound_terms(function))
    environment: dict[Expr, Stored] = dict(params.items())
    translate = Translation()

    @translate.register(SeqExpr)
    def _(term: SeqExpr) -> Task[Expr]:
        scope, blocks = Scope(representation, environment, escapes), []
        for block in term.blocks:
            blocks.append((yield from scope.block(block)))
        return seq(blocks, term.body)

    body = translate(function.body)
    if not params:
        return function.replace(body=body)
    needed = [old for old in params if old in free_vars(body)]
    body = let([(old, representation.convert(params[old], None)) for old in needed], body)
    new = [params[old].value if old in params else old for old in function.params]
    return function.replace(params=tuple(new), body=body)


@rule(ops.fused.gemm(_any, _any, *_any, attrs=_any).named(_call), exact=False)
def open_gemm(call: Call) -> Expr | None:
    """The product in a `gemm` changes its representation as any other does."""
    return call.op.expand(call) if call.ty.dtype == "float32" else None


def in_normal_form(*steps: Strategy) -> Strategy:
    """The steps on the normal form of a program, which stays as it was if they do nothing."""

    def apply(module: Module, observer: Observer | None) -> Module:
        result = normal = normalize()(module, observer)
        for step in steps:
            result = step(result, observer)
        return module if result is normal else result

    return Strategy(apply, *steps)

"""All that a left side matches, as one symbolic term for each case."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import product
from types import UnionType
from typing import Union, get_args, get_origin

from termir.ir import (
    Call,
    Constant,
    Expr,
    Op,
    PrimValue,
    ShapeExpr,
    TensorType,
    Tuple,
    TupleGetItem,
    dtypes,
)
from termir.ir.patterns import (
    CallPattern,
    ScalarPattern,
    TensorPattern,
    asks_for_unusual,
    does_arithmetic,
)
from termir.passes import Several
from termir.rewrite import (
    Alternatives,
    Exact,
    Formula,
    Guarded,
    Named,
    Pattern,
    Rule,
    Wildcard,
)
from termir.rewrite.pattern import ListPattern, NodePattern, OfKind, Rest
from termir.sweep.together import Together

from ..errors import Unmodelled
from ..symbolic.joining import once
from ..symbolic.logic import (
    at_most,
    both,
    every,
    implies,
    same,
)
from ..symbolic.nodes import subnodes
from ..symbolic.paths import path
from ..tracing.reach import parts as parts_of
from . import formulas
from .attributes import (
    any_attribute,
    canonical,
    insist,
    is_canonical,
    respelled,
)
from .bindings import Bindings, same_data
from .calls import Respelled, applied, lifted
from .deferred import Deferred
from .graph import (
    Applied,
    Data,
    Field,
    Group,
    Symbolic,
    result_of,
    tensor_of,
    value_of,
)
from .leaves import any_data, any_number, any_tensor
from .lists import only_joined
from .meanings import BUILT_IN
from .tensors import AnyRank, Tensor
from .terms import Attributes, Term, integers, numbers_of, said, size_kind
from .values import as_data, as_python

MOST_ITEMS = 3
"""How many operands a `*xs` is tried with, and how many roots `several` is."""

_ANY = Wildcard("_")


@lru_cache(maxsize=1)
def _outline(rule: Rule) -> tuple[list[str], bool, set[str]]:
    return list(rule.lhs.names()), not asks_for_unusual(rule.lhs), only_joined(rule)


class Matcher(Bindings):
    """Makes up a term that a pattern matches, and keeps a stand-in for each wildcard."""

    def __init__(self, rule: Rule) -> None:
        names, self._is_ordinary, self._joined = _outline(rule)
        super().__init__(names)
        self._rule = rule
        self._due = Deferred()
        self._named: list[Named] = []

    def match(self) -> Symbolic:
        """A term on which the left side matches and, if the guard is a formula, that holds.

        No value is found before it is needed, since what the guard says makes it simpler.
        """
        left, guard = self._side(self._rule.lhs), self._rule.when
        conditions = guard.conjuncts() if isinstance(guard, Formula) else []
        for condition in sorted(conditions, key=lambda each: len(subnodes(self._read_by(each)))):
            self._due.assume(*self._read_by(condition))
            once(partial(self._insist_on, condition))
            self._due.is_stale = True
        self._due.assume_all()
        if isinstance(left, Applied) and left.op in BUILT_IN:  # its type is inferred, not declared
            are_known = both(*[same(said(operand, "dtype"), 0) for operand in left.operands])
            path().assume(implies(are_known, same(said(left, "dtype"), 0)))
        return left

    def _insist_on(self, condition: Formula) -> None:
        path().insist(formulas.holds(condition, self.bound))

    def _read_by(self, formula: Formula) -> tuple[Symbolic, ...]:
        values = [part for name in formula.names() for part in parts_of(self.bound[name])]
        return tuple([value.term_ for value in values if isinstance(value, Term)])

    def _side(self, pattern: Pattern) -> Symbolic:
        if isinstance(pattern, Several):
            return self._several(pattern)
        if isinstance(pattern, Together):
            return Group(tuple([self.term(root, TensorType).term_ for root in pattern.roots]))
        return self.term(pattern, TensorType, is_root=True).term_

    def _several(self, pattern: Several) -> Symbolic:
        path().limit("operands", f"up to {MOST_ITEMS} roots")
        roots, matches = [], []
        for _ in range(path().choose(range(2, MOST_ITEMS + 1))):
            self._assigned &= set(pattern.shared)
            roots.append(self.term(pattern.roots[0], TensorType).term_)
            matches.append(dict(self.bound))
        for name in self.bound.keys() - set(pattern.shared):
            self.bound[name] = tuple([match[name] for match in matches])
        return Group(tuple(roots))

    # Terms

    def term(
        self,
        pattern: Pattern,
        sort: object,
        is_root: bool = False,
        kind: type | None = None,
        rank: int | None = None,
    ) -> Term:
        """`sort` says what a wildcard stands for here, as an annotation would."""
        inner = partial(self.term, sort=sort, is_root=is_root, kind=kind, rank=rank)
        match pattern:
            case Wildcard(name=name) if self.known(pattern):
                if not isinstance(old := self.bound[name], Term):
                    raise Unmodelled(f"the wildcard {name} stands for both a term and data")
                return old
            case Wildcard(name=name):
                self.bind(
                    name, found := self._leaf("any" if name == "_" else name, sort, kind, rank)
                )
                return found
            case Named() if self._is_repeated(pattern):
                return inner(pattern.wildcard)
            case Named():
                found = inner(pattern.inner)
                self._named.append(pattern)
                if self.known(pattern.wildcard):
                    self._due.assume_all()
                self.bind(pattern.wildcard.name, found)
                return found
            case Guarded():
                found = inner(pattern.inner)
                self._due.add(found.term_, partial(self._guard, pattern, found))
                return found
            case OfKind() if pattern.kinds == (Constant,):
                return inner(pattern.inner, kind=Constant)
            case TensorPattern():
                rank = self._rank_in(pattern, rank)
                sort = TensorType if TensorType in get_args(sort) else sort
                return self._typed(pattern, partial(inner, pattern.inner, sort=sort, rank=rank))
            case Alternatives():
                return inner(path().choose(pattern.options))
            case ScalarPattern():
                return Term(any_number(pattern), kind)
            case Exact(value=Expr() as value):
                return Term(lifted(value, {}, is_given=True), kind)
            case CallPattern():
                return Term(self._call(pattern), Call if is_root else None)
            case NodePattern():
                return Term(self._node(pattern, sort), pattern.kind if is_root else None)
        raise Unmodelled(f"the pattern {pattern!r} is not modelled")

    def _rank_in(self, pattern: TensorPattern, otherwise: int | None) -> int | None:
        """The rank that a pattern states. To know it early only saves work."""
        ndim = pattern.constraints.get("ndim")
        match ndim.inner if isinstance(ndim, Named) else ndim, pattern.constraints.get("shape"):
            case (Exact(value=int(rank)), _) if rank >= 0:
                return rank
            case (Wildcard(name=name), _) if type(known := self.bound.get(name)) is int:
                return known if self.known(ndim) else otherwise
            case (Alternatives(options=options), _) if all(isinstance(o, Exact) for o in options):
                ranks = [o.value for o in options if isinstance(o, Exact)]
                return path().choose([r for r in ranks if isinstance(r, int) and r >= 0])
            case (_, ListPattern(items=items)) if Rest not in map(type, items):
                return len(items)
        return otherwise

    def _is_repeated(self, pattern: Named) -> bool:
        """To match one term with one pattern again tells nothing new."""
        is_met = self.known(pattern.wildcard) and any(old is pattern for old in self._named)
        return is_met and all(pattern.names().values())

    def _leaf(self, hint: str, sort: object, kind: type | None, rank: int | None = None) -> Term:
        if get_origin(sort) in (Union, UnionType):
            sort = TensorType if kind is Constant else path().choose(get_args(sort))
        if sort is TensorType:
            return Term(any_tensor(hint, rank, kind is Constant), kind)
        if sort is Tuple:
            return Term(Group(tuple([t.term_ for t in self._list(ListPattern((Rest(_ANY),)))])))
        return Term(any_data(hint, sort))

    def _typed(self, pattern: TensorPattern, inner: Callable[[], Term]) -> Term:
        self._due.assume((found := inner()).term_)
        tensor, ty = tensor_of(found.term_, is_given=True), found.ty
        for what in (
            "class",
            *["rank" if name != "dtype" else name for name in pattern.constraints],
        ):
            path().assume(same(said(found.term_, what, view=found.view_), 0))
        if "shape" in pattern.constraints:
            kinds = partial(size_kind, found.term_, tensor.rank, view=found.view_)
            path().assume(every(tensor.rank, lambda axis: at_most(0, kinds(axis))))
        for name, constraint in pattern.constraints.items():
            self.data(constraint, getattr(ty, name))
        return found

    def _node(self, pattern: NodePattern, sort: object) -> Symbolic:
        first = pattern.fields[0]
        if pattern.kind is TupleGetItem:
            whole = self.term(first, Tuple).term_
            if not isinstance(index := getattr(pattern.fields[1], "value", None), int):
                self._due.assume(whole)
                values = value_of(whole, is_given=True)
                index = path().choose(range(len(values) if isinstance(values, tuple) else 0))
                self.data(pattern.fields[1], index)
            self._due.add(field := Field(whole, index), partial(self._has_field, field))
            return field
        if pattern.kind is Tuple and sort in (Tuple, TensorType):
            return Group(tuple([field.term_ for field in self._list(first)]))
        if (
            pattern.kind is Tuple
            and isinstance(first, ListPattern)
            and Rest not in map(type, first.items)
        ):
            fields = [self.term(item, int).term_ for item in first.items]
            return Data(integers(tuple(map(value_of, fields))), False)
        if pattern.kind in (ShapeExpr, PrimValue):
            found = self._leaf("value", ShapeExpr if pattern.kind is ShapeExpr else sort, None)
            self.data(first, numbers_of(found))
            return found.term_
        raise Unmodelled(f"the kind {pattern.kind.__name__} is not modelled")

    def _list(self, pattern: Pattern, sorts: Sequence[object] | None = None) -> list[Term]:
        """Tensors, or with `sorts` just so many operands."""
        parts = pattern.items if isinstance(pattern, ListPattern) else ()
        if isinstance(pattern, Wildcard):
            parts = (Rest(pattern),)
        elif not isinstance(pattern, ListPattern):
            raise Unmodelled(f"the pattern {pattern!r} is not modelled")
        counts = iter(path().choose(self._lengths(parts, None if sorts is None else len(sorts))))
        found: list[Term] = []
        for part in parts:
            start = len(found)
            for each in [_ANY] * next(counts) if isinstance(part, Rest) else [part]:
                found.append(self.term(each, TensorType if sorts is None else sorts[len(found)]))
            if isinstance(part, Rest):
                self.bind(part.wildcard.name, tuple(found[start:]))
        return found

    def _lengths(self, parts: Sequence[Pattern], count: int | None) -> list[tuple[int, ...]]:
        """How many items each `*xs` may stand for, in a list of `count` if that is given."""
        names = [part.wildcard.name for part in parts if isinstance(part, Rest)]
        fixed = len(parts) - len(names)
        if count is not None:
            return [
                s for s in product(range(count + 1), repeat=len(names)) if sum(s) + fixed == count
            ]
        if self._joined.issuperset(names):
            return list(product(range(2), repeat=len(names)))
        path().limit("operands", f"lists of up to {MOST_ITEMS}")
        spare = max(MOST_ITEMS - fixed, 1)
        return [s for s in product(range(spare + 1), repeat=len(names)) if sum(s) <= spare]

    # Calls

    def _call(self, pattern: CallPattern) -> Symbolic:
        op = (
            self.bound[pattern.family.name]
            if pattern.family is not None and self.known(pattern.family)
            else path().choose(pattern.ops)
        )
        if not isinstance(op, Op) or op not in pattern.ops:
            path().abandon()
        if pattern.family is not None:
            self.bind(pattern.family.name, op)
        if (
            op.effect
            or (op.any_attributes and pattern.other_attrs is not None)
            or pattern.ty_args is not None
        ):
            raise Unmodelled(f"such a call of {op.name} is not modelled")
        written, least = len(pattern.args.items), sum(operand.required for operand in op.operands)
        has_rest = len(pattern.args.leading()) < written
        if op.any_attributes:
            raise Unmodelled(f"the operator {op.name} has no SMT meaning")
        most = len(op.operands) + (2 if op.variadic else 0)
        if has_rest and op.variadic:
            path().limit("operands", f"up to {most} operands")
        count = path().choose(range(least, most + 1)) if has_rest else written
        terms = self._list(pattern.args, [_sort(op, position) for position in range(count)])
        operands = [term.term_ for term in terms]
        attrs, is_spelled = self._attributes(pattern, op, terms)
        call = applied(op, operands, attrs)
        if not is_spelled:
            names = [name for name in pattern.attrs if name not in pattern.fixed_attrs(op)]
            self._due.add(call, lambda: path().insist(is_canonical(op, terms, attrs, names)))
            path().note(Respelled(call))
        self._due.add(call, partial(self._has_value, call))
        return call

    def _has_field(self, field: Field) -> None:
        with path().deriving():
            value_of(field, is_given=True)

    def _has_value(self, call: Applied) -> None:
        is_ordinary = self._is_ordinary and does_arithmetic(call.op)
        values = [value_of(operand, is_given=True) for operand in call.operands]
        made = [value for name, value in call.attrs if name.endswith("dtype") and value]
        for dtype in [*[x.dtype for x in values if isinstance(x, Tensor)], *made]:
            if is_ordinary:
                path().restrict(str(dtype), dtypes.ORDINARY)
        with path().deriving():
            result = result_of(call, is_given=True)
        if is_ordinary and isinstance(result, Tensor):
            path().restrict(result.dtype, dtypes.ORDINARY)

    def _attributes(
        self, pattern: CallPattern, op: Op, terms: Sequence[Term]
    ) -> tuple[dict[str, object], bool]:
        """The attributes, and whether they are as the call spells them and not only equivalent."""
        operands = [term.term_ for term in terms]
        fixed = {name: as_data(value) for name, value in pattern.fixed_attrs(op).items()}
        is_spelled = op.view is None or pattern.other_attrs is not None
        given: dict[str, object] = {} if op.view is not None and is_spelled else dict(fixed)
        for name, part in pattern.attrs.items() if op.view is None or not is_spelled else ():
            if self.known(part):
                given[name] = as_data(self.bound[getattr(part, "name", "")])
        if self.known(rest := pattern.other_attrs) and isinstance(
            old := self.bound[getattr(rest, "name", "")], Attributes
        ):
            given |= {name: as_data(value) for name, value in old.items()}
        attrs = {
            name: given[name] if name in given else any_attribute(op, name)
            for name in op.attributes
        }
        if op.respell is not None and any(name in fixed for name in pattern.attrs):
            self._due.assume(*operands)
            attrs = respelled(op, terms, attrs)
        seen = {name: as_python(name, value) for name, value in attrs.items()}
        if rest is not None and not self.known(rest):
            self.data(rest, Attributes(dict(seen)))
        if op.view is not None and is_spelled and pattern.attrs:
            self._due.assume(*operands)
            wanted = canonical(op, terms, seen | pattern.fixed_attrs(op))
            seen = canonical(op, terms, seen)
            for name in fixed:
                insist(same_data(seen[name], wanted[name]))
        for name, part in pattern.attrs.items():
            if not isinstance(part, Exact) and not (self.known(part) and name in given):
                self.data(part, seen[name])
        return attrs, is_spelled


def _sort(op: Op, position: int) -> object:
    operand = op.operand(position)
    declared = op.smt.sorts if isinstance(op.smt, AnyRank) else {}
    known = {
        "TensorType": TensorType,
        "Known": TensorType,
        "Tensors": Tuple,
        "ShapeType": ShapeExpr,
    }
    is_marker = operand.sort in ("Type", "Expr") and len(op.operands) == 1
    return declared.get(operand.name) or known.get(operand.sort, TensorType if is_marker else None)

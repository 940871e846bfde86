"""Shrinking a program and its inputs while they stay well typed and still show a fault."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice, takewhile
from math import inf, prod
from typing import NamedTuple, TypeVar

import numpy as np

from termir.ir import (
    Apply,
    Attrs,
    Binding,
    BindingBlock,
    Call,
    Constant,
    DataflowBlock,
    DataflowVar,
    Expr,
    Function,
    GlobalVar,
    Instantiate,
    Match,
    Module,
    SeqExpr,
    SizeVar,
    TensorType,
    Tuple,
    Type,
    Var,
    bind_sizes,
    check,
    const,
    seq,
)
from termir.term import Term, TermirError, alpha_hash, find_all, postorder, refresh, substitute

from . import edits
from .case import Case, map_tensors, tensors_in
from .generate.arrays import cast

T = TypeVar("T")
_COMMON_DTYPES = ("float32", "int32", "bool", None)
_BISECTIONS = 40
_STOPS = 8
"""A function of so few bindings is cut short at each of them. A longer one is bisected."""
_WEIGHED = 1 << 17
"""How many of a tensor's elements count for their oddity."""


def reduce_case(
    case: Case, still_fails: Callable[[Case], bool], tests: float = inf, deadline: float = inf
) -> Case:
    """A smaller case that passes `check` and for which `still_fails` holds, as it must of `case`.

    `still_fails` is called only on smaller cases than the best so far: at most `tests` times, and
    not after `deadline`, by `time.monotonic`.
    """
    reducer = _Reducer(case, still_fails, tests, deadline)
    with suppress(_Exhausted):
        reducer.run()
    return reducer.best


class _Exhausted(Exception):
    pass


def reduce_module(module: Module, still_fails: Callable[[Module], bool], **limits: float) -> Module:
    """As `reduce_case`, for a test that needs no inputs. The entry's signature may change."""
    names = [name for name, _ in module.functions()]
    entry = "main" if "main" in names or not names else names[-1]
    return reduce_case(Case(module, (), entry), lambda c: still_fails(c.module), **limits).module


class Weight(NamedTuple):
    """What reduction lowers, in this order."""

    calls: int
    nodes: int
    elements: int
    oddities: int
    """Numbers other than 0 and 1, attributes other than the default, and uncommon dtypes."""


def weight(case: Case) -> Weight:
    terms = postorder(*case.module.values(), *case.module.types)
    calls = [term for term in terms if isinstance(term, Call)]
    types = [term.ty for term in terms if isinstance(term, Expr) and type(term.ty) is TensorType]
    nodes = sum(not isinstance(term, Type) for term in terms) + len(case.module)
    nodes += sum(type(term) in (DataflowBlock, DataflowVar, Tuple) for term in terms)
    nodes += sum(len(term.fields) for term in terms if type(term) is Tuple)
    shapes = [ty.shape or () for ty in types]
    elements = sum(len(s) + prod(n or 1 if type(n) is int else 9 for n in s) for s in shapes)
    arrays = [term.data for term in terms if type(term) is Constant] + tensors_in(case.inputs)
    starts = [array.ravel()[:_WEIGHED] for array in arrays]
    odd = sum(int(np.count_nonzero(a) + np.count_nonzero((a != 0) & (a != 1))) for a in starts)
    odd += sum(len(_unusual_attributes(call)) for call in calls)
    odd += sum(ty.dtype not in _COMMON_DTYPES for ty in types)
    applications = len(calls) + sum(type(term) is Apply for term in terms)
    return Weight(applications, nodes, elements + sum(a.size for a in arrays), odd)


def _unusual_attributes(call: Call) -> list[str]:
    return [name for name, default in call.op.defaults.items() if call.attrs[name] != default]


class _Reducer:
    def __init__(
        self, case: Case, still_fails: Callable[[Case], bool], tests: float, deadline: float
    ) -> None:
        self.best, self.weight = case, weight(case)
        self.still_fails, self.tests, self.deadline = still_fails, tests, deadline
        self.tried: set[Hashable] = set()
        """Many edits lead to the same case, and a test may be slow."""

    def run(self) -> None:
        steps = [self.results, self.bindings, self.terms, self.names]
        steps += self.forms, self.attributes, self.sizes
        before = None
        while before is not self.best:
            before = self.best
            self.chunks(lambda: list(self.best.module), self.without_functions)
            self.accepts(partial(edits.without_unused_inputs, self.best), tidy=False)
            for step in steps:
                for name, _ in self.best.module.functions()[::-1]:
                    if name in self.best.module:
                        step(name)
            if before is self.best:
                self.dtypes()
                self.numbers()

    def accepts(self, make: Callable[[], Case], tidy: bool = True) -> bool:
        """Whether the case that is made, with or without its dead code, is the new best."""
        if self.tests <= 0 or time.monotonic() > self.deadline:
            raise _Exhausted
        try:
            case = make()
            options = [edits.tidied(case), case] if tidy else [case]
        except TermirError:
            return False
        return any(map(self.improves, options[: 1 + (options[0].module != case.module)]))

    def improves(self, case: Case) -> bool:
        if self.tests <= 0 or (measured := weight(case)) >= self.weight:
            return False
        inputs = [(array.shape, hash(array.tobytes())) for array in tensors_in(case.inputs)]
        if (key := (measured, *map(alpha_hash, case.module.values()), *inputs)) in self.tried:
            return False
        try:
            check(case.module)
        except TermirError:
            return False
        self.tests -= 1
        self.tried.add(key)
        if not self.still_fails(case):
            return False
        self.best, self.weight = case, measured
        return True

    def chunks(self, items: Callable[[], Sequence[T]], edit: Callable[[Sequence[T]], Case]) -> None:
        """Try the edit on runs of items, from all of them down to single ones, last first."""
        current = items()
        length = len(current)
        while length:
            end = len(current)
            while end > 0:
                if self.accepts(partial(edit, current[max(end - length, 0) : end])):
                    current = items()
                end = min(end - length, len(current))
            length = min(length // 2, len(current))

    def function(self, name: str) -> Function:
        """One that has been dropped has nothing left to reduce."""
        found = self.best.module.get(name)
        return found if type(found) is Function else Function((), Tuple())

    def with_function(self, name: str, function: Function) -> Case:
        return edits.with_function(self.best, name, function)

    def without_functions(self, names: Sequence[str]) -> Case:
        kept = self.best.entry
        return self.best._replace(
            module=self.best.module.updated({n: None for n in names if n != kept})
        )

    def results(self, name: str) -> None:
        """Return an earlier value instead."""

        def stop_at(function: Function, var: Var) -> Case:
            assert type(function.body) is SeqExpr
            later = list(function.body.bindings())
            later = later[[binding.var for binding in later].index(var) + 1 :]
            function = edits.with_body(function, seq(function.body.blocks, var))
            function = edits.without_bindings(function, {binding.var for binding in later})
            return self.with_function(name, edits.rebuilt(function, {var: Var(var.name, var.ty)}))

        self.accepts(lambda: self.best)
        too_early: set[Var] = set()
        while type(body := (function := self.function(name)).body) is SeqExpr:
            stops = [binding.var for binding in body.bindings()]
            if len(stops) > _STOPS:
                later = list(takewhile(lambda var: var not in too_early, stops[-2::-1]))
                stops = later[len(later) // 2 :][:1]
            stops = [var for var in stops if var not in too_early]
            if not stops:
                return
            if not self.accepts(partial(stop_at, function, stops[0])):
                too_early.add(stops[0])

    def bindings(self, name: str) -> None:
        def dropped(bindings: Sequence[Binding]) -> Case:
            variables = [binding.var for binding in bindings]
            function = edits.without_bindings(self.function(name), set(variables))
            return edits.cut_off(self.best, name, function, variables)

        self.chunks(lambda: find_all(self.function(name), Binding), dropped)

    def names(self, name: str) -> None:
        def inlined(bindings: Sequence[Binding]) -> Case:
            return self.with_function(name, edits.inlined(self.function(name), bindings))

        self.chunks(lambda: find_all(self.function(name), Binding), inlined)

    def terms(self, name: str) -> None:
        """Replace each expression, outermost first, by a part of it or by a new input."""
        tried: set[Expr] = set()
        while True:
            function = self.function(name)
            found = [
                t for t in find_all(function.body, Expr)[::-1] if t.interned and t not in tried
            ]
            for term in found:
                tried.add(term)
                if any(map(self.accepts, self.replacements(name, function, term))):
                    break
            else:
                return

    def replacements(
        self, name: str, function: Function, term: Expr
    ) -> Iterator[Callable[[], Case]]:
        def swapped(make: Callable[[], Expr]) -> Callable[[], Case]:
            return lambda: self.with_function(name, edits.rebuilt(function, {term: make()}))

        parts = [c.body for c in term.clauses] if type(term) is Match else term.children()
        for part in parts:
            if isinstance(part, Expr):
                yield swapped(partial(_itself, part))
        if type(term) is Tuple and len(term.fields) > 2:
            for index in range(len(term.fields)):
                yield swapped(partial(Tuple, term.fields[:index] + term.fields[index + 1 :]))
        if type(term) is not Constant and type(term.ty) is TensorType:
            yield partial(edits.cut_off, self.best, name, function, [term])
        if type(term) is Apply:
            yield swapped(partial(self.unfolded, function, term))

    def unfolded(self, function: Function, call: Apply) -> Expr:
        """The callee's body in place of a call."""
        values: dict[Expr, Expr] = {b.var: b.value for b in find_all(function, Binding)}
        name = call.callee
        callee = self.best.module[name.name] if type(name) is GlobalVar else values.get(name, name)
        if type(callee) is not Function:
            return call
        callee = refresh(callee)
        type_args = call.function.type_args if isinstance(call.function, Instantiate) else ()
        sizes = bind_sizes(callee.sizes, [(p.ty, a.ty) for p, a in zip(callee.params, call.args)])
        pairs = (
            *zip(callee.type_params, type_args),
            *sizes.items(),
            *zip(callee.params, call.args),
        )
        return substitute(callee.body, dict(pairs))

    def forms(self, name: str) -> None:
        """Plain blocks for dataflow blocks, and numbers for symbolic sizes."""

        def plain(term: Term) -> Term:
            if type(term) is DataflowVar:
                return Var(term.name, term.ty)
            if type(term) is SeqExpr:
                return seq([BindingBlock(block.bindings) for block in term.blocks], term.body)
            return term

        self.accepts(
            lambda: self.with_function(name, edits.rebuilt(self.function(name), {}, plain))
        )
        params = self.function(name).params
        known = dict(zip(params, self.best.inputs if name == self.best.entry else ()))
        numbers: dict[SizeVar, int] = {}
        for param in params:
            shape = param.ty.shape or () if isinstance(param.ty, TensorType) else ()
            value = known.get(param)
            actual = value.shape if isinstance(value, np.ndarray) else (2,) * len(shape)
            numbers |= {size: n for size, n in zip(shape, actual) if type(size) is SizeVar}
            if None in shape:
                exact = param.replace(ty=param.ty.replace(shape=actual))
                self.accepts(partial(self.swapped, name, {param: exact}))

        def fixed(sizes: Sequence[SizeVar]) -> Case:
            chosen = {size: numbers[size] for size in sizes}
            return self.swapped(name, edits.size_swaps(self.function(name), chosen))

        self.chunks(lambda: [size for size in self.function(name).sizes if size in numbers], fixed)

    def swapped(self, name: str, swaps: Mapping[Term, Term]) -> Case:
        return self.with_function(name, edits.rebuilt(self.function(name), swaps))

    def attributes(self, name: str) -> None:
        """Defaults in place of other values."""

        def reset(call: Call, attribute: str) -> Case:
            attrs = Attrs.of(call.attrs, **{attribute: call.op.defaults[attribute]})
            return self.swapped(name, {call: call.replace(attrs=attrs)})

        def edits_left() -> Iterator[Callable[[], Case]]:
            for call in find_all(self.function(name), Call):
                yield from (partial(reset, call, each) for each in _unusual_attributes(call))

        while any(map(self.accepts, edits_left())):
            pass

    def dtypes(self) -> None:
        """Common dtypes in place of others."""
        types = [ty for root in self.best.module.values() for ty in find_all(root, TensorType)]
        for old in dict.fromkeys(ty.dtype for ty in types if ty.dtype not in _COMMON_DTYPES):
            any(
                self.accepts(partial(self.with_dtype, old, new), False)
                for new in _COMMON_DTYPES[:2]
            )

    def with_dtype(self, old: str | None, new: str) -> Case:
        module = edits.with_dtypes(self.best.module, lambda dtype: new if dtype == old else dtype)
        inputs = map_tensors(self.best.inputs, lambda a: cast(a, new) if a.dtype.name == old else a)
        return Case(module, inputs, self.best.entry)

    def sizes(self, name: str) -> None:
        if name != self.best.entry:
            return
        while any(self.accepts(partial(edits.resized, self.best, s), False) for s in self.cuts()):
            pass

    def cuts(self) -> Iterator[Callable[[int, int, int], slice | int]]:
        """Ways to index every tensor, short of emptying it: by axis from the end, size, or axis."""
        types = [ty for root in self.best.module.values() for ty in find_all(root, TensorType)]
        shapes = [ty.shape or () for ty in types]
        shapes += [array.shape for array in tensors_in(self.best.inputs)]
        rank = max(map(len, shapes), default=0)
        for back in range(rank, 0, -1):
            sizes = [n for s in shapes if len(s) >= back and isinstance(n := s[-back], int)]
            for at in range(min(max(sizes, default=0), 6)):
                yield partial(_dropping_axis, back, at)
        longer = {n for shape in shapes for n in shape if type(n) is int and n > 1}
        for old in sorted(longer, reverse=True):
            half = old // 2
            for part in (slice(1), slice(2), slice(half), slice(half, None), slice(1, None)):
                yield partial(_slicing, old, None, part)
        for axis in range(rank):
            for part in (slice(1), slice(-1, None), slice(2)):
                yield partial(_slicing, None, axis, part)

    def numbers(self) -> None:
        """Zeros and ones, for whole tensors and then for parts of them."""
        for _, function in self.best.module.functions():
            for constant in find_all(function, Constant):
                any(self.accepts(partial(self.with_constant, constant, n), False) for n in (0, 1))
        for index, value in enumerate(self.best.inputs):
            runs = [range(value.size)] if isinstance(value, np.ndarray) else []
            for run in islice(runs, _BISECTIONS):  # which grows as runs are halved
                changes = (partial(self.with_input, index, run, number) for number in (0, 1))
                if not any(self.accepts(change, False) for change in changes) and len(run) > 1:
                    runs += run[: len(run) // 2], run[len(run) // 2 :]

    def with_constant(self, constant: Constant, number: int) -> Case:
        swaps = {constant: const(np.full_like(constant.data, number))}
        return self.best._replace(module=edits.with_swaps(self.best.module, swaps))

    def with_input(self, index: int, run: range, number: int) -> Case:
        inputs = list(self.best.inputs)
        inputs[index] = array = np.array(inputs[index])
        array.flat[run.start : run.stop] = number
        return self.best._replace(inputs=tuple(inputs))


def _dropping_axis(back: int, at: int, axis: int, rank: int, size: int) -> slice | int:
    return min(at, size - 1) if rank - axis == back and size else slice(None)


def _slicing(
    of_size: int | None, of_axis: int | None, part: slice, axis: int, rank: int, size: int
) -> slice:
    return part if size == of_size or axis == of_axis else slice(None)


def _itself(term: Expr) -> Expr:
    return term

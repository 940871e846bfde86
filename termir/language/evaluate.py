"""The value of a term, by its kinds' meanings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from pyrsistent import PMap, pmap

from termir.term import Field, Role, Task, Term, TermirError, Variable, trampoline

from .declaration import Language, binders_over
from .sorts import Sort

Inputs = Mapping[Term, object]
"""A value for each free variable."""
_Environment = PMap[Term, object]

STEPS = 1_000_000
_NESTING = 20
"""How many bodies of binders may be under way on Python's own stack."""


class Undefined(TermirError):
    """The term has no value: a meaning raised `ArithmeticError` or `ValueError`, or never ends."""


class _Deferred(BaseException):
    """Leaves a meaning that called a body. It is run again once the task has given that value."""

    def __init__(self, task: Task[object]) -> None:
        self.task = task


def evaluate(
    language: Language, term: Term, inputs: Inputs | None = None, steps: int = STEPS
) -> object:
    """The value of a well-sorted term. `steps` limits how often bodies of binders are entered."""
    return trampoline(_Evaluation(language, steps).value(term, pmap(inputs or {})))


class _Evaluation:
    def __init__(self, language: Language, steps: int) -> None:
        self.language, self.steps = language, steps
        self.nesting = 0
        self.replayed: Iterator[object] = iter(())
        """What the calls of bodies gave to the meaning that is now being run again."""

    def value(self, root: Term, environment: _Environment) -> Task[object]:
        values: dict[Term, object] = {}
        stack = [root]
        while stack:
            term = stack.pop()
            if term in values:
                continue
            if isinstance(term, Variable):
                if term not in environment:
                    raise TermirError(f"there is no value for the variable {term.name}")
                values[term] = environment[term]
            elif missing := [child for child in _strict_children(term) if child not in values]:
                stack += (term, *missing)
            elif term.is_scope or Role.CHILDREN in (f.role for f in type(term).parameters):
                values[term] = yield from self.apply(term, self.operands(term, values, environment))
            else:
                fields = [getattr(term, field.name) for field in type(term).parameters]
                operands = [values[each] if isinstance(each, Term) else each for each in fields]
                values[term] = yield from self.apply(term, operands)
        return values[root]

    def operands(self, term: Term, values: Inputs, environment: _Environment) -> list[object]:
        kind = type(term)
        sorts = dict(self.language.fields(kind))

        def operand(field: Field, part: object) -> object:
            if not isinstance(part, Term):
                return part
            bound = [(getattr(term, f.name), sorts[f]) for f in binders_over(kind, field)]
            return partial(self.enter, part, bound, environment) if bound else values[part]

        parts = [(f, getattr(term, f.name)) for f in kind.parameters if f.over is None]
        return [
            tuple(operand(f, item) for item in part)
            if f.role is Role.CHILDREN
            else operand(f, part)
            for f, part in parts
        ]

    def apply(self, term: Term, operands: Sequence[object]) -> Task[object]:
        meaning, _, sort = self.language.signature(type(term))
        given: list[object] = []
        while True:
            self.replayed = iter(given)
            try:
                return sort.wrap(meaning(*operands))
            except _Deferred as deferred:
                task = deferred.task
            except TermirError:
                raise
            except (ArithmeticError, ValueError, RecursionError) as error:
                raise Undefined(f"{type(term).__name__}: {error}") from None
            except Exception as error:
                cause = f"{type(error).__name__}: {error}"
                raise TermirError(f"the meaning of {type(term).__name__} raised {cause}") from error
            given.append((yield task))

    def enter(
        self, body: Term, bound: Sequence[tuple[Term, Sort]], outer: _Environment, *values: object
    ) -> object:
        """What a meaning calls for the value of a field under binders."""
        if self.nesting == _NESTING:
            for known in self.replayed:
                return known
        if len(values) != len(bound):
            raise TypeError(f"a body takes {len(bound)} values, found {len(values)}")
        self.steps -= 1
        if self.steps < 0:
            raise Undefined("the evaluation does not end within its budget of steps")
        inner = {variable: sort.wrap(value) for (variable, sort), value in zip(bound, values)}
        task = self.value(body, outer.update(inner))
        if self.nesting == _NESTING:
            raise _Deferred(task)
        self.nesting += 1
        try:
            return trampoline(task)
        finally:
            self.nesting -= 1


def _strict_children(term: Term) -> Sequence[Term]:
    """Those that are neither binders nor under one."""
    if not term.is_scope:
        return term.children()
    kind, children = type(term), list[Term]()
    for field in kind.parameters:
        if field.role is not Role.DATA and field.over is None and not binders_over(kind, field):
            value = getattr(term, field.name)
            children += value if field.role is Role.CHILDREN else [value]
    return children

"""Symbolic execution: a function is run once for each way in which its questions can be answered.

Code asks `path().decide(condition)` where it would branch. `explore` runs it again for each branch
that the facts so far allow. Where there are too many answers to try all, the rest are given up and
a limit is noted. So a proof with no limits has covered every case.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from types import MappingProxyType
from typing import (
    Literal,
    NamedTuple,
    NoReturn,
    TypeAlias,
    TypedDict,
    TypeVar,
    Unpack,
    cast,
    get_args,
)

from pyrsistent import PMap, pmap

from ..errors import TOO_MANY_CASES, OutOfBudget
from .caches import trim
from .logic import (
    Bool,
    Condition,
    Int,
    Variable,
    both,
    conjuncts,
    either,
    less,
    negated,
    same,
    variable,
)
from .nodes import free_in
from .solver import Effort, Solver

T = TypeVar("T")

Limit: TypeAlias = Literal["rank", "sizes", "attributes", "constants", "dtypes", "operands"]
LIMITS: tuple[Limit, ...] = get_args(Limit)

_MOST_CHOICES, _RUN_COST = 200, 8
_SCAN = (0, 1, 2, -1, 3, 4, -2, -3, *range(5, 17))

_CURRENT: ContextVar[Path] = ContextVar("path")


class Abandoned(BaseException):
    """Ends a run whose case cannot occur, or is given up. Code that is being run cannot catch
    it."""


class Reconsider(BaseException):
    """Starts a proof anew: what was left open of an attribute has turned out to matter."""


class NotUniform(Exception):
    """A loop's body cannot be run once for all positions."""


class State(NamedTuple):
    """What is known in the case that is being run."""

    facts: tuple[Condition, ...] = ()
    derived: frozenset[Condition] = frozenset()
    """The facts that can be found again; see `deriving`."""
    options: PMap[str, tuple[str, ...] | str] = pmap()
    """For each unknown name, such as a dtype: what it may be, or the unknown that it equals."""
    notes: tuple[object, ...] = ()
    """What a language knows that is no condition on integers."""
    memo: Mapping[object, object] = MappingProxyType({})
    """Results that are valid only in this case."""
    positions: tuple[Int, ...] = ()
    """The variables of the loops that are being run once for all positions."""
    serials: PMap[str, int] = pmap()
    """How many names have been made from each hint."""
    is_joined: bool = False
    """Whether it stands for several cases, and so may say less than each of them would."""


class _Changes(TypedDict, total=False):
    facts: tuple[Condition, ...]
    derived: frozenset[Condition]
    options: PMap[str, tuple[str, ...] | str]
    notes: tuple[object, ...]
    memo: Mapping[object, object]
    positions: tuple[Int, ...]
    serials: PMap[str, int]
    is_joined: bool


class _Fork(NamedTuple):
    taken: int
    options: Sequence[object]


class Path:
    def __init__(self, solver: Solver) -> None:
        self.solver = solver
        self.state = State()
        self.limits: dict[Limit, str] = {}
        """What was given up so far, in words."""
        self.joins = True
        """Whether the cases in which a test has one result may be made one; see `joining`."""
        self.unjoined: set[Hashable] = set()
        """The functions that have turned out to be no tests."""
        self.examined: set[str] = set()
        """The layouts that get a case for the blocked ones at once, since a guard asks."""
        self._script: list[_Fork] = []
        self._step = 0
        self._is_hasty = self._is_deriving = False

    @contextmanager
    def active(self) -> Iterator[None]:
        """Make this the path that is being explored. Its solver is closed afterwards."""
        token = _CURRENT.set(self)
        try:
            yield
        finally:
            _CURRENT.reset(token)
            self.solver.close()
            trim()

    def each(self, run: Callable[[], T]) -> Iterator[T]:
        """The result of each way to run a function. While one is used, the state is its own."""
        before, script = self.state, list[_Fork]()
        while True:
            outer = self._script, self._step
            self.state, self._script, self._step = before, script, 0
            try:
                results = [run()]
            except Abandoned:
                results = []
            finally:
                del script[self._step :]
                self._script, self._step = outer
            yield from results
            while script and script[-1].taken + 1 == len(script[-1].options):
                script.pop()
            if not script:
                self.state = before
                return
            script[-1] = script[-1]._replace(taken=script[-1].taken + 1)
            self.solver.spend(_RUN_COST)

    def explore(self, run: Callable[[], T]) -> list[tuple[T, State]]:
        """The result of each way to run a function, and what was known at its end."""
        with self.restoring():
            return [(result, self.state) for result in self.each(run)]

    @contextmanager
    def restoring(self) -> Iterator[None]:
        before = self.state
        try:
            yield
        finally:
            self.state = before

    @contextmanager
    def hastily(self) -> Iterator[None]:
        """Forks then ignore what is known of every axis. That is quick, but some of the cases that
        are run cannot occur."""
        before, self._is_hasty = self._is_hasty, True
        try:
            yield
        finally:
            self._is_hasty = before

    @contextmanager
    def with_effort(self, effort: Effort) -> Iterator[None]:
        before, self.solver.effort = self.solver.effort, effort
        try:
            yield
        finally:
            self.solver.effort = before

    @contextmanager
    def deriving(self) -> Iterator[None]:
        """What is assumed meanwhile, but for the answers at forks, is kept until `underived`."""
        before, self._is_deriving = self._is_deriving, True
        try:
            yield
        finally:
            self._is_deriving = before

    @property
    def questions_asked(self) -> int:
        """How often this run has come to `among`. A later run repeats the answers in order."""
        return self._step

    def among(self, options: Callable[[], Sequence[T]]) -> T:
        """Each option in turn. They are computed only by the first run that comes this far."""
        if self._step == len(self._script):
            found = options() or self.abandon()
            if len(found) > 1 and sum(len(f.options) > 1 for f in self._script) == _MOST_CHOICES:
                raise OutOfBudget(TOO_MANY_CASES)
            self._script.append(_Fork(0, found))
        fork = self._script[self._step]
        self._step += 1
        return cast(T, fork.options[fork.taken])

    def summary(self, run: Callable[[], object]) -> Bool:
        """The condition under which a function is not abandoned, found without a fork.

        Raises `NotUniform` if that depends on more than integers.
        """
        before = self.state

        def uniformly() -> None:
            self.update(positions=(*before.positions, 0))
            run()

        states = [state for _, state in self.explore(uniformly)]
        self.update(serials=serials_after([before, *states]))
        return either(*[both(*state.facts[len(before.facts) :]) for state in states])

    def choose(self, options: Sequence[T]) -> T:
        """Each of the options in turn."""
        if len(options) > 1 and self.state.positions:
            raise NotUniform
        return self._branch(options)

    def _branch(self, options: Sequence[T]) -> T:
        if len(options) < 2:
            return options[0] if options else self.abandon()
        return options[self.among(lambda: range(len(options)))]

    def abandon(self) -> NoReturn:
        raise Abandoned

    def limit(self, limit: Limit, words: str) -> None:
        """Of limits on ranks the lowest counts. Those on other things add up."""
        known = self.limits.setdefault(limit, words)
        if limit == "rank":
            self.limits[limit] = min(known, words, key=lambda text: (len(text), text))
        elif words not in known:
            self.limits[limit] = f"{known}, {words}" if known else words

    def update(self, **changes: Unpack[_Changes]) -> None:
        self.state = self.state._replace(**changes)

    def remember(self, key: object, value: object) -> None:
        self.update(memo={**self.state.memo, key: value})

    def note(self, note: object) -> None:
        if self.state.positions:
            raise NotUniform
        self.update(notes=(*self.state.notes, note))

    # Integers

    def name(self, hint: str) -> str:
        """A name that is new on this path, and mostly the same on others, whose questions recur."""
        serial = self.state.serials.get(hint, 0) + 1
        self.update(serials=self.state.serials.set(hint, serial))
        return f"{hint}.{serial}"

    def fresh(self, hint: str) -> Variable:
        """A new unknown. One whose hint starts with a `Limit` counts toward that in `fix`."""
        return variable(self.name(hint), *self.state.positions)

    def assume(self, condition: Bool, is_chosen: bool = False) -> None:
        if condition is False:
            self.abandon()
        known = self.state.facts
        new = [c for c in conjuncts(condition) if isinstance(c, Condition) and c not in known]
        if new:
            derived = self.state.derived.union(new if self._is_deriving and not is_chosen else ())
            self.update(facts=(*known, *new), derived=derived)

    def forget_derived(self) -> None:
        facts = tuple([fact for fact in self.state.facts if fact not in self.state.derived])
        self.update(facts=facts, derived=frozenset(), memo={})

    def follows(self, claim: Bool) -> bool:
        return self.solver.follows(claim, self.state.facts)

    def insist(self, condition: Bool) -> None:
        """Go on only with the case in which the condition holds."""
        if not self.solver.is_possible(condition, self.state.facts):
            self.abandon()
        self.assume(condition)

    def insist_on_facts(self) -> None:
        """Go on only if what was assumed can all be true."""
        if not self.solver.are_consistent(self.state.facts):
            self.abandon()

    def decide(self, condition: Bool) -> bool:
        if isinstance(condition, bool):
            return condition
        holds, is_open = self.among(lambda: self._answers(condition))
        if is_open and any(name.startswith("$") for name in condition.free):
            raise NotUniform  # one position would answer for all
        if is_open or not self.state.positions:  # in a loop, each fact becomes part of the result
            self.assume(condition if holds else negated(condition), is_open)
        return holds

    def _answers(self, condition: Condition) -> list[tuple[bool, bool]]:
        """Each value that a condition can have, and whether it can have the other too."""
        facts = self.state.facts
        if (
            self._is_hasty
            and not self.state.positions
            and condition not in facts
            and negated(condition) not in facts
        ):
            facts = tuple([fact for fact in facts if not fact.depth])
        holds = self.solver.follows(condition, facts)
        is_open = not holds and self.solver.is_possible(condition, facts)
        return [(True, True), (False, True)] if is_open else [(holds, False)]

    def fix(self, value: Int, samples: int = 5) -> int:
        """Each value that an integer can have, if they are few, and otherwise the smallest few."""
        if isinstance(value, int):
            return value
        if self.state.positions:
            raise NotUniform
        tried: list[int] = []
        hints = {name.partition(":")[0] for name in free_in(value)}
        limit: Limit = "sizes" if "sizes" in hints else "rank" if "rank" in hints else "attributes"
        is_index = self.follows(less(value, _SCAN[-1])) and self.follows(
            less(min(_SCAN) - 1, value)
        )
        for number in _SCAN:
            if self.solver.is_possible(same(value, number), self.state.facts):
                if self.decide(same(value, number)):
                    return number
                tried.append(number)
            if len(tried) == samples and not is_index:
                break
        if not tried and (solution := self.solver.solution(self.state.facts)):
            tried.append(solution(value))
            if self.decide(same(value, tried[0])):
                return tried[0]
        self.insist_on_facts()
        self.limit(limit, f"rank up to {max(tried, default=0)}" if limit == "rank" else "")
        self.abandon()

    # Names out of a finite set

    def unknown_name(self, hint: str, options: Sequence[str]) -> str:
        name = "?" + self.name(hint)
        self.update(options=self.state.options.set(name, tuple(options)))
        return name

    def examine(self, name: str) -> None:
        """Start anew, unless unknowns with this one's hint are already among the `examined`."""
        if (hint := name.removeprefix("?").rpartition(".")[0]) not in self.examined:
            self.examined.add(hint)
            raise Reconsider

    def leader(self, name: str) -> str:
        """One name for all that are known to be equal: the very one, if that is known."""
        while isinstance(known := self.state.options.get(name), str):
            name = known
        return known[0] if known and len(known) == 1 else name

    def options(self, name: str) -> tuple[str, ...]:
        known = self.state.options.get(name := self.leader(name))
        return known if isinstance(known, tuple) else (name,)

    def restrict(self, name: str, options: Sequence[str]) -> None:
        kept = tuple(option for option in self.options(name) if option in options)
        if not kept:
            self.abandon()
        if kept != self.options(name):
            self.update(options=self.state.options.set(self.leader(name), kept))

    def split(self, name: str, key: Callable[[str], Hashable]) -> str:
        """One option for each value of `key`. The name may still be any other with that value."""
        groups: dict[Hashable, list[str]] = {}
        for option in self.options(name):
            groups.setdefault(key(option), []).append(option)
        self.restrict(name, group := self.choose(list(groups.values())))
        return group[0]

    def test(self, name: str, holds: Callable[[str], bool]) -> bool:
        return holds(self.split(name, holds))

    def are_same(self, a: str, b: str) -> bool:
        """Whether two names are equal. That they differ is forgotten, unless one is known."""
        a, b = sorted((self.leader(a), self.leader(b)), key=lambda name: len(self.options(name)))
        if a == b or len(self.options(a)) == 1:
            return a == b or self.test(b, lambda option: option == a)
        if set(self.options(a)).isdisjoint(self.options(b)) or not self.choose((True, False)):
            return False
        self.unify(a, b)
        return True

    def unify(self, a: str, b: str) -> None:
        self.restrict(a, self.options(b))
        self.restrict(b, self.options(a))
        if (a := self.leader(a)) != (b := self.leader(b)):
            self.update(options=self.state.options.set(b, a))


def serials_after(states: Sequence[State]) -> PMap[str, int]:
    hints = {hint for state in states for hint in state.serials}
    return pmap({hint: max(state.serials.get(hint, 0) for state in states) for hint in hints})


def path() -> Path:
    """The path that is being explored."""
    return _CURRENT.get()

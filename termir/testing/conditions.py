"""What would repair a refuted rule: the weakest simple condition under which it passes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from termir.ir import Constant, Expr, Shape, TensorType, dtypes, static_value
from termir.rewrite import Rule

from .case import many_runs
from .generate.dice import Dice
from .generate.instances import Redex
from .generate.matching import match_of
from .oracle import has_static_sizes, is_a_warning
from .search import Search
from .tensors import TensorLanguage

Match = Mapping[str, object]
_SEARCHES = 8
"""How many conditions are put to the test. Each failure rules out others too."""
_EXAMPLES = 250
_BOUNDS = (1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2)


class Condition(NamedTuple):
    words: str
    holds: Callable[[Match], bool]


_STATIC = Condition("every size is a number", lambda match: True)
"""This is not a property of instances, but of the programs that are made of them."""

_OF_TENSORS: Mapping[str, Callable[[TensorType], bool]] = {
    "has an integer or bool dtype": lambda ty: dtypes.is_integer(ty.dtype) or ty.dtype == "bool",
    "has an integer dtype": lambda ty: dtypes.is_integer(ty.dtype),
    "has a float dtype": lambda ty: dtypes.is_float(ty.dtype),
    "has an unsigned dtype": lambda ty: str(ty.dtype).startswith("uint"),
    "has dtype float32 or float64": lambda ty: ty.dtype in ("float32", "float64"),
    "is not bool": lambda ty: ty.dtype != "bool",
    "is not empty": lambda ty: 0 not in (ty.shape or ()),
    **{f"has rank {n}": partial(lambda n, ty: ty.ndim == n, n) for n in range(1, 5)},
    **{f"has rank at most {n}": partial(lambda n, ty: (ty.ndim or 0) <= n, n) for n in range(1, 5)},
    "has rank 2 or more": lambda ty: (ty.ndim or 0) >= 2,
}
_OF_NUMBERS: Mapping[str, Callable[[np.ndarray], np.ndarray]] = {
    "is finite": np.isfinite,
    "is finite and not zero": lambda numbers: np.isfinite(numbers) & (numbers != 0),
    "is finite and not negative": lambda numbers: np.isfinite(numbers) & (numbers >= 0),
    "is finite and positive": lambda numbers: np.isfinite(numbers) & (numbers > 0),
}


class _Failure(NamedTuple):
    match: Match
    is_static: bool


@many_runs()
def suggest(language: TensorLanguage, examples: int, seeds: Sequence[Redex]) -> str | None:
    """In words. `seeds` are terms on which the rule fires, the failing one among them."""
    advisor, claim = _Advisor(language.rule, min(examples, _EXAMPLES), seeds), language.oracle.claim
    ways = [advisor.weakest(language)]
    if claim.precision == "bits":
        inexact = language.claiming(claim._replace(precision="reals"))
        if (where := advisor.weakest(inexact, 0 if ways[0] else _SEARCHES)) is not None:
            ways.append(f"with exact=False {where}".strip())
    else:
        bounds = [claim._replace(bound=bound) for bound in _BOUNDS if bound > claim.bound]
        enough = (c for c in bounds if advisor.passes(language.claiming(c), (), []))
        ways += [f"with within={each.bound:g}" for each in islice(enough, 1)]
    return f"it passes {'; or '.join(filter(None, ways))}" if any(ways) else None


class _Advisor:
    def __init__(self, rule: Rule, examples: int, seeds: Sequence[Redex]) -> None:
        self.rule, self.examples, self.seeds = rule, examples, seeds

    def weakest(self, language: TensorLanguage, searches: int = _SEARCHES) -> str | None:
        """The condition, in words; "" if none is needed, and None if none helps."""
        failures: list[_Failure] = []
        if self.passes(language, (), failures):
            return ""
        candidates = (
            candidate
            for candidate in (self.candidates(language) if searches else ())
            if not any(_admits(candidate, *failure) for failure in failures)
        )
        for candidate in islice(candidates, searches):
            if self.passes(language, candidate, failures):
                return f"where {' and '.join(condition.words for condition in candidate)}"
        return None

    def candidates(self, language: TensorLanguage) -> list[tuple[Condition, ...]]:
        """Conditions and pairs of them, from those that leave the rule the most firings."""
        terms = Search(language, self.rule, Dice(self.rule.name)).sample(120, self.seeds)
        sample = [self.match(redex) for redex in terms]
        kept = {c: {n for n, m in enumerate(sample) if c.holds(m)} for c in _conditions(sample)}
        singles = [c for c in kept if len(kept[c]) < len(sample) or c is _STATIC]
        scores = {
            each: len(set.intersection(*[kept[c] for c in each])) / (len(each) + (_STATIC in each))
            for each in (*combinations(singles, 1), *combinations(singles, 2))
        }
        return sorted([each for each in scores if scores[each] > 1], key=lambda c: -scores[c])

    def passes(
        self, language: TensorLanguage, candidate: Sequence[Condition], failures: list[_Failure]
    ) -> bool:
        """If it does not, the instance on which it fails joins `failures`."""
        search = Search(
            replace(language, dynamic=_STATIC not in candidate),
            self.rule,
            Dice(self.rule.name),
            lambda redex: _admits(candidate, self.match(redex), True),
        )
        for redex, found in search.run(self.examples, 5 * self.examples, self.seeds):
            if not is_a_warning(found):
                failures.append(_Failure(self.match(redex), has_static_sizes(found.case)))
                return False
        return search.firings > 0

    def match(self, redex: Redex) -> Match:
        return match_of(self.rule.lhs, redex.term) or {}


def _admits(candidate: Sequence[Condition], match: Match, is_static: bool) -> bool:
    return all(is_static if c is _STATIC else c.holds(match) for c in candidate)


def _conditions(sample: Sequence[Match]) -> Iterator[Condition]:
    names = list(sample[0]) if sample else []
    tensors = [name for name in names if all(_type(m.get(name)) is not None for m in sample)]
    if len(tensors) > 1:
        yield Condition("nothing broadcasts but scalars", partial(_has_one_shape, tensors, {()}))
        yield Condition("nothing broadcasts", partial(_has_one_shape, tensors, set()))
    for name in names:
        if name in tensors and len(tensors) > 1:
            yield Condition(f"{name} is a scalar", partial(_type_is, name, lambda ty: not ty.ndim))
        for words, of_type in _OF_TENSORS.items() if name in tensors else ():
            yield Condition(f"{name} {words}", partial(_type_is, name, of_type))
        if all(_numbers(match.get(name)) is not None for match in sample):
            for words, of_numbers in _OF_NUMBERS.items():
                is_whole = name not in tensors and words != "is finite"
                words = words.replace("finite and ", "") if is_whole else words
                yield Condition(f"{name} {words}", partial(_numbers_are, name, of_numbers))
    yield _STATIC


def _type(value: object) -> TensorType | None:
    return value.ty if isinstance(value, Expr) and isinstance(value.ty, TensorType) else None


def _numbers(value: object) -> np.ndarray | None:
    """Those of a constant, a literal or an attribute."""
    if isinstance(value, Constant):
        return np.real(value.data.astype(complex))
    value = static_value(value) if isinstance(value, Expr) else value
    items = value if isinstance(value, tuple) else (value,)
    return np.array(items, float) if all(type(item) in (int, float) for item in items) else None


def _type_is(name: str, test: Callable[[TensorType], bool], match: Match) -> bool:
    return (ty := _type(match.get(name))) is not None and test(ty)


def _numbers_are(name: str, test: Callable[[np.ndarray], np.ndarray], match: Match) -> bool:
    return (numbers := _numbers(match.get(name))) is not None and bool(test(numbers).all())


def _has_one_shape(names: Sequence[str], ignored: set[Shape], match: Match) -> bool:
    types = [_type(match.get(name)) for name in names]
    return len({ty.shape for ty in types if ty is not None} - ignored) <= 1

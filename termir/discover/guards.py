"""The weakest guard and the strongest claim with which an equation on matrices is a right rule."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product
from types import CodeType

from termir.ir import Expr, Type, dtypes, var
from termir.prove import prove_rule
from termir.term import TermirError, UnionFind
from termir.testing import Dice, Options, Oracle
from termir.testing.generate.instances import Redex
from termir.testing.search import Search
from termir.testing.tensors import TensorLanguage

from .vocabulary import Draft, Equation, Vocabulary, parts_of, text_of

_Axis = tuple[str, int]
_FIRINGS = 60
_FLOATS = "float16", "bfloat16", "float32", "float64"
_INTEGERS = "int8", "int16", "int32", "int64"


def weakest(vocabulary: Vocabulary, equation: Equation) -> Draft | None:
    """Exactness counts most, then dtypes, then shapes. Each counterexample is tried again."""
    leaves = [part for part in parts_of(equation.left) if isinstance(part, str)]
    terms = {name: vocabulary.variables[name] for name in leaves if name in vocabulary.variables}
    ranks = {name: term.ty.ndim or 0 for name, term in terms.items() if isinstance(term, Expr)}
    if not ranks:
        return None
    job, failures = vocabulary.job, list[Redex]()
    is_float = dtypes.is_float(job.dtype)
    family = _FLOATS if is_float else ("bool",) if job.dtype == "bool" else _INTEGERS
    of_dtype = [f"{name}.dtype.is_in({family})" for name in ranks]
    of_shapes = list(dict.fromkeys(_shape_guards(vocabulary, equation, ranks)))
    for exact, typed in product([True, False][: 1 + (is_float and not job.exact)], ([], of_dtype)):
        bounded, is_plausible = None, False
        for shaped in of_shapes:
            conditions = [*shaped, *typed]
            guard = " & ".join(f"({c})" if len(conditions) > 1 else c for c in conditions)
            draft = Draft(*equation, guard, exact)
            if not _passes(vocabulary, draft, failures):
                continue
            proof = prove_rule(vocabulary.rule(draft), examples=0)
            if proof.verdict == "proved":
                return draft
            is_plausible |= proof.verdict != "refuted"
            bounded = bounded or vocabulary.accepted(draft, proof)
        if bounded or (is_plausible and typed):
            return bounded
    return None


def _passes(vocabulary: Vocabulary, draft: Draft, failures: list[Redex]) -> bool:
    rule = vocabulary.rule(draft)
    language = TensorLanguage(rule, Oracle.of_rule(rule), Options(hostile=draft.exact))
    search = Search(language, rule, Dice())
    seeds = (
        [*failures, Redex(term, None)]
        if isinstance(term := vocabulary.term(draft.left), Expr)
        else []
    )
    for redex, _ in search.run(_FIRINGS, 8 * _FIRINGS, seeds):
        failures.insert(0, redex)
        return False
    return search.firings > 0


def _shape_guards(
    vocabulary: Vocabulary, equation: Equation, ranks: Mapping[str, int]
) -> Iterator[tuple[str, ...]]:
    """None; the ranks; and also that sizes are equal, where they must be for the types to agree."""
    yield ()
    yield (of_ranks := tuple(f"{name}.ndim == {rank}" for name, rank in ranks.items()))
    axes = [(name, axis) for name, rank in ranks.items() for axis in range(rank)]
    left, right = (compile(text_of(side), "<side>", "eval") for side in equation)
    matching, fitting = [], []
    for sizes in product((2, 4), repeat=len(axes)):
        shapes = {name: [n for (of, _), n in zip(axes, sizes) if of == name] for name in ranks}
        inputs = {name: var(name, shapes[name], vocabulary.job.dtype) for name in ranks}
        before, after = (_type(side, {**vocabulary.names, **inputs}) for side in (left, right))
        matching += [sizes] if before is not None else []
        fitting += [sizes] if before is not None and before is after else []
    implied = _always_equal(axes, matching)
    needed = _always_equal(axes, fitting)
    yield (*of_ranks, *_equalities(needed, implied))
    yield (*of_ranks, *_equalities(needed, []))  # a size of 1 would broadcast


def _type(side: CodeType, names: dict[str, object]) -> Type | None:
    try:
        term = eval(side, names)
    except TermirError:
        return None
    return term.ty if isinstance(term, Expr) else None


def _always_equal(
    axes: Sequence[_Axis], rows: Sequence[Sequence[int]]
) -> list[tuple[_Axis, _Axis]]:
    pairs = combinations(range(len(axes)), 2)
    return [(axes[i], axes[j]) for i, j in pairs if all(row[i] == row[j] for row in rows)]


def _equalities(
    needed: Sequence[tuple[_Axis, _Axis]], implied: Sequence[tuple[_Axis, _Axis]]
) -> Iterator[str]:
    """Enough of those that are needed to give the rest."""
    classes = UnionFind[_Axis]()
    for a, b in (*implied, *needed):
        if classes.find(a) != classes.find(b):
            classes.union(classes.find(a), classes.find(b))
            if (a, b) not in implied:
                yield "{}.shape[{}] == {}.shape[{}]".format(*a, *b)

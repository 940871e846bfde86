"""One attempt to prove a rule: run it on every instance of some grids, and prove each firing."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from termir.ir import Attrs, CallPattern, Constant, Expr, TensorType, UniformPattern
from termir.ops import ewise_fma
from termir.passes import Site, lawful
from termir.rewrite import Rule
from termir.term import brief, postorder
from termir.testing import Counterexample
from termir.testing.generate.literals import literals_in

from . import plan
from .encoding import leaves
from .grids import Grid
from .instances import Enumerator, State, TooMany
from .meanings import MODELLED, is_pointwise
from .obligations import Comparer, Differs, OutOfSteps, Shown
from .reading import Reads, guards, pattern_reads, reads, subpatterns
from .scope import Slab, dtype_words, slab_words, value_words
from .tensors import Unmodelled
from .theories import DTYPES
from .witness import confirmed, neighbours

_TERMS, _TERMS_POINTWISE, _TERMS_FIRST = 2500, 700, 6000
"""How many terms may be built for one grid: usually; where all shapes are alike; and as long as
the rule has not fired, or for the one grid that is to hold every value of the attributes."""
_ELEMENTS = 40_000
"""How many elements may be compared for one grid."""
_PROBES = 24
_DOUBTS = 40
"""After so many instances that are neither proved nor refuted, no counterexample is hoped for."""
_NAMED = 4
"""Up to so many dtypes in a rule's code are singled out. More are a table."""
_QUERIES, _QUERIES_POINTWISE = 250, 40
"""How often Z3 may be asked about symbolic sizes."""


class Wrong(Exception):
    def __init__(self, counterexample: Counterexample) -> None:
        self.counterexample = counterexample


class Unsettled(Exception):
    """An instance was neither proved nor refuted."""


class Attempt:
    def __init__(self, rule: Rule, dtypes: tuple[str, ...], limit: int) -> None:
        self.rule, self.dtypes = rule, dtypes
        self.compare = Comparer(rule.exact, limit)
        sides = [rule.lhs, *[rule.rhs] * rule.is_equation]
        self.parts = [part for side in sides for part in subpatterns(side)]
        self.clues = literals_in(rule.lhs, rule.rhs, rule.when)
        self.named_dtypes = [word for word in self.clues.words if word in dtypes]
        self.guard_reads = reads(*guards(rule)) | pattern_reads(rule.lhs)
        self.right_reads = Reads.NOTHING if rule.is_equation else reads(rule.rhs)
        self.has_python = rule.when is not None or not rule.is_equation
        self.reads = self.guard_reads | self.right_reads
        self.enumerator = Enumerator(self.clues, self.reads, rule.exact)
        self.slabs: list[Slab] = []
        self.too_large: list[Grid] = []
        self.doubts: list[Unsettled] = []
        self.probed: set[tuple[bytes, ...]] = set()
        self.examples = 0
        self.done: dict[Expr, Shown | None] = {}
        self.forms: dict[tuple[Any, ...], bool | None] = {}
        """Whether each choice of all but shapes and constants is proved for all of those; None
        if the rule never fired on it."""
        self.has_constants = False
        self.drops_operands = any(type(part) is UniformPattern for part in self.parts)
        """Whether the two sides may broadcast different tensors, or one of them may refuse to."""
        self.generalizes = True
        """False once a proof needed the values of the constants."""

    def run(self) -> None:
        """Raises `Wrong`, `Unsettled`, `Unmodelled` or `OutOfSteps` unless all is proved."""
        self.cover_all()
        if self.doubts:
            raise self.doubts[0]

    def cover_all(self) -> None:
        self.cover(plan.across_dtypes(self.dtypes))
        is_blind = not self.reads & ~Reads.DTYPES and not self.drops_operands
        is_blind = is_blind and not self.has_python and any(s.grid.wide for s in self.slabs)
        if is_blind and self.holds_for_all_shapes():
            return
        few = self.representatives()
        self.cover(plan.across_shapes(few, self.reads, self.has_python))
        first = [dtype for dtype in few if dtype in self.fired_dtypes][:1]
        self.cover(plan.across_shapes(tuple(first or few[:1]), self.reads, self.has_python))
        # An axis tells Python something of the rank, though it reads no type.
        has_axes = any(name in op.attributes for op in self.operators for name in ("axis", "axes"))
        seen = self.reads | Reads.RANKS if has_axes and self.has_python else self.reads
        self.cover(plan.named(few, seen, self.clues), optional=True)
        if not self.firings:
            self.cover([Grid(few, plan.RANK + 1, (2,))])
        self.cover_examples()

    @property
    def firings(self) -> int:
        return sum(slab.firings for slab in self.slabs) + self.examples

    @property
    def fired_dtypes(self) -> set[str]:
        return {dtype for slab in self.slabs for dtype in slab.dtypes}

    @property
    def is_parametric(self) -> bool:
        """Whether neither the rule nor its proofs so far can tell one dtype from another."""
        is_blind = not self.reads & (Reads.DTYPES | Reads.CONSTANTS) and not self.named_dtypes
        is_layout = not any(map(is_pointwise, self.operators)) and self.firings > 0
        is_layout = is_layout and not any("pad_value" in op.attributes for op in self.operators)
        return is_blind and is_layout and not any(slab.arithmetic for slab in self.slabs)

    @property
    def operators(self) -> list[Any]:
        return [op for part in self.parts if type(part) is CallPattern for op in part.ops]

    def representatives(self) -> tuple[str, ...]:
        fired = [dtype for dtype in self.dtypes if dtype in self.fired_dtypes]
        named = self.named_dtypes
        usual = ["float32", *[d for d in ("int32", "int16", "int8") if d in self.dtypes][:1]]
        chosen = [*usual[: 1 if self.is_parametric else 2], *named * (len(named) <= _NAMED)]
        return tuple(dict.fromkeys(chosen + fired[:1] * set(fired).isdisjoint(chosen)))

    def cover(self, grids: Iterable[Grid], optional: bool = False) -> None:
        for grid in grids:
            is_known = any(slab.grid.covers(grid) for slab in self.slabs)
            if is_known or any(map(grid.covers, self.too_large)):
                continue
            try:
                self.slabs.append(self.slab(grid))
            except TooMany:
                self.too_large.append(grid)
            except (Unmodelled, OutOfSteps):
                if not (optional or grid.is_symbolic):
                    raise
                self.too_large.append(grid)

    def budget(self, grid: Grid) -> int:
        is_simple = not self.drops_operands and len(grid.dtypes) < len(self.dtypes)
        if is_simple and self.holds_for_all_shapes():
            return _TERMS_POINTWISE
        return _TERMS_FIRST if not self.firings or grid == plan.widest(grid.dtypes[:1]) else _TERMS

    def slab(self, grid: Grid) -> Slab:
        try:
            instances = list(self.enumerator.instances(self.rule.lhs, grid, self.budget(grid)))
        except (TooMany, Unmodelled):
            raise
        except Exception as error:
            raise Unsettled(f"its left side cannot be enumerated: {error!r}") from error
        slab = Slab(grid, self.enumerator.notes)
        queries = _QUERIES_POINTWISE if all(map(is_pointwise, self.operators)) else _QUERIES
        elements = self.compare.elements + _ELEMENTS
        for term, state in instances:
            asked = self.compare.queries
            if shown := self.settled(term, state, grid):
                slab.firings += 1
                slab.arithmetic |= shown.arithmetic
                slab.dtypes |= _dtypes_in(state.form).intersection(grid.dtypes)
            asks_too_much = grid.is_symbolic and self.compare.queries > max(asked, queries)
            if asks_too_much or self.compare.elements > elements:
                raise TooMany
        return slab

    def settled(self, term: Expr, state: State, grid: Grid) -> Shown | None:
        """As `instance`, once for each term. After a doubt, a later one may yet refute the rule."""
        if term not in self.done:
            try:
                self.done[term] = self.instance(term, state, grid)
            except Unsettled as doubt:
                self.done[term] = None
                self.doubts.append(doubt)
                if len(self.doubts) > _DOUBTS:
                    raise self.doubts[0] from None
        return self.done[term]

    def right_side(self, term: Expr, is_symbolic: bool) -> tuple[Expr | None, bool]:
        """What the rule makes of a term, and whether the engine would accept that."""
        site = Site(term, None)
        try:
            answer = self.rule.matcher(term, site)
            accepted = None if answer is None else lawful(term, answer)
        except Exception as error:
            if is_symbolic:
                raise Unmodelled("the rule needs static sizes") from error
            self.refute(term, Differs({}, {}))
            raise Unsettled(f"it raised an error on {brief(term)}: {error}") from error
        return (answer if isinstance(answer, Expr) else accepted), accepted is not None

    def refute(self, term: Expr, found: Differs, unknowns: Iterable[Constant] = ()) -> None:
        if (counterexample := confirmed(self.rule, term, found, list(unknowns))) is not None:
            raise Wrong(counterexample)

    def instance(self, term: Expr, state: State, grid: Grid) -> Shown | None:
        """Prove the firing on this term, if there is one."""
        self.forms.setdefault(state.form, None)
        right, is_accepted = self.right_side(term, grid.is_symbolic)
        if right is None:
            return None
        constants = [leaf for leaf in state.leaves if type(leaf) is Constant]
        are_generic = Reads.CONSTANTS not in self.reads and not grid.mixed
        self.has_constants |= bool(constants) and not grid.mixed
        is_general = not constants or self.are_anonymous(constants)
        shown = None
        if constants and is_general and (are_generic or self.generalizes):
            try:
                shown = self.proved(term, right, is_accepted, constants)
            except (Unsettled, Unmodelled, OutOfSteps):
                if are_generic:
                    raise
                self.generalizes = False
        if shown is None:
            is_general = not constants
            shown = self.proved(term, right, is_accepted)
            if constants and self.rule.exact:
                self.probe(term, constants)
        if shown is not None:
            kept = leaves(right)
            self.drops_operands |= any(
                op is ewise_fma or op not in MODELLED for op in shown.operators
            )
            self.drops_operands |= any(leaf not in kept for leaf in state.leaves)
            self.drops_operands |= any(x.ty.shape and x not in state.leaves for x in kept)
            is_general = is_general and shown.pointwise and not grid.mixed
            self.forms[state.form] = self.forms[state.form] or is_general
        return shown

    def probe(self, term: Expr, constants: list[Constant]) -> None:
        """A guard that compares by tolerance lets through constants that no grid holds."""
        key = tuple(constant.raw for constant in constants)
        if key not in self.probed and len(self.probed) < _PROBES:
            nearby = neighbours(term, constants)
            self.probed.update([key] * bool(nearby))
            for near in nearby:
                self.refute(near, Differs({}, {}))

    def are_anonymous(self, constants: list[Constant]) -> bool:
        """Whether each occurrence of these on the right side comes from one wildcard."""
        written = [getattr(part, "value", None) for part in self.parts]
        numbers = [
            *self.clues.numbers,
            *(n for c in written if type(c) is Constant for n in c.data.flat),
        ]
        is_named = any(n in numbers for c in constants for n in c.data.flat[:1].tolist())
        return not is_named and len(set(constants)) == len(constants)

    def proved(
        self, term: Expr, right: Expr, is_accepted: bool, unknowns: Iterable[Constant] = ()
    ) -> Shown | None:
        try:
            return self.compare(term, right, set(unknowns))
        except Differs as found:
            if not is_accepted:
                raise Unmodelled("the engine would refuse the type of the result") from None
            self.refute(term, found, unknowns)
            raise Unsettled(
                f"Z3 tells {brief(term)} from {brief(right)}, but the evaluator does not; "
                "an uninterpreted function or a rounded constant may be the cause"
            ) from None

    def cover_examples(self) -> None:
        terms = [term for term in self.rule.examples() if isinstance(term, Expr)]
        for term in postorder(*terms):
            if not isinstance(term, Expr) or not self.rule.lhs.admits(term):
                continue
            try:
                right, is_accepted = self.right_side(term, any(x.ty.is_open for x in leaves(term)))
                self.examples += right is not None and bool(self.proved(term, right, is_accepted))
            except Unmodelled:
                continue

    # What may be claimed. proofs/lemmas.md gives the argument for each step beyond the grids.

    def holds_for_all_shapes(self) -> bool:
        fired = {form: general for form, general in self.forms.items() if general is not None}
        dtypes = {dtype for form in fired for dtype in _dtypes_in(form)}
        missed = [f for f in self.forms if f not in fired and _dtypes_in(f) <= dtypes]
        is_steady = not self.right_reads & ~Reads.DTYPES
        may_fire_later = missed and self.guard_reads & ~Reads.DTYPES
        return bool(fired) and all(fired.values()) and is_steady and not may_fire_later

    def limits(self) -> tuple[str, ...]:
        """What was sampled and not covered."""
        if self.has_python or guards(self.rule)[:-1]:
            return ("rank", "sizes", "attributes", "constants", "dtypes", "operands")
        is_general = self.holds_for_all_shapes() and not self.drops_operands
        sampled = {name for slab in self.slabs for name in slab.notes}
        others = Grid(("float8_e4m3fn", "int4", "complex64"), 0, (2,))
        fires_on_others = any(
            self.rule.matcher(term, Site(term, None)) is not None
            for term, _ in self.enumerator.instances(self.rule.lhs, others, _TERMS_FIRST)
        )
        found = {
            "rank": not is_general,
            "sizes": not is_general,
            "attributes": bool(sampled - {"constants"}),
            "constants": "constants" in sampled,
            "dtypes": fires_on_others or self.dtypes != DTYPES or not is_general,
        }
        return tuple(name for name, is_limited in found.items() if is_limited)

    def scope(self) -> str:
        clauses = [
            "bit for bit" if self.rule.exact else "over the reals, where the left side is defined"
        ]
        slabs = [slab for slab in self.slabs if slab.firings]
        if Reads.STRUCTURE not in self.reads:
            slabs = [slab for slab in slabs if not slab.grid.mixed] or slabs
        if slabs and self.is_parametric:
            every = self.fired_dtypes
            for slab in slabs:
                slab.dtypes = every
        if slabs and self.holds_for_all_shapes():
            dtypes = max((slab.dtypes for slab in slabs), key=len)
            clauses.append(f"{dtype_words(dtypes)}: all shapes")
            clauses += value_words([s for s in slabs if s.dtypes == dtypes], omit=["constants"])
            clauses += ["any constants"] * self.has_constants
            if self.drops_operands:
                rank = max((s.grid.rank for s in slabs if s.grid.sizes[:2] == (1, 2)), default=0)
                clauses.append(
                    f"that the result keeps its shape, to rank {rank} with sizes {{1, 2}}"
                )
        else:
            is_shaped = self.has_constants or any(type(p) is UniformPattern for p in self.parts)
            any_size = not is_shaped and Reads.SIZES not in self.reads
            clauses += slab_words(slabs, any_size)
            if self.has_constants and Reads.CONSTANTS not in self.reads:
                is_listed = any("constants" in slab.notes for slab in slabs)
                clauses.append("any constants" + " of the other dtypes than bool" * is_listed)
            if slabs and Reads.STRUCTURE in self.reads:
                clauses.append("wildcards stand for variables")
        clauses += [f"{self.examples} of its own examples"] * bool(self.examples)
        if skipped := [dtype for dtype in DTYPES if dtype not in self.dtypes]:
            clauses.append(f"not {', '.join(skipped)}, which are beyond Z3's limit")
        return "; ".join(clauses)


def _dtypes_in(form: tuple[Any, ...]) -> set[str]:
    found: Any = set()
    for part in form:
        if type(part) is Attrs:
            found.add(part.get("dtype"))
        elif type(part) in (TensorType, Constant):
            found.add(getattr(part, "ty", part).dtype)
    return found - {None}  # type: ignore[no-any-return]

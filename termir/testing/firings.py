"""Translation validation: each distinct firing of a rule is checked as it happens.

The matched term and its replacement are cut out of the program, with their real types, attributes
and constants, and both are run on random values of what they use.
"""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple, TypeVar

from termir.analysis import reachable, work
from termir.ir import Binding, Call, Constant, Expr, Module, SizeVar, TensorType, Tuple, Type, Var
from termir.passes import Roots, Site, Translation, TypeChangeError, rebuilt
from termir.rewrite import Context, Firing, Observer, Rule, RuleError, Step, Strategy, as_strategy
from termir.rewrite.rule import Matcher
from termir.term import Span, Task, Term, TermirError, find_all, free_vars, postorder

from .case import Case, many_runs
from .generate.arrays import FLAVOURS, REAL, Flavour
from .generate.dice import Dice
from .generate.inputs import ever_safer_inputs
from .generate.instances import Redex, as_module
from .generate.literals import numbers_in
from .generate.matching import parts_matched
from .generate.slots import is_inner
from .oracle import Claim, Counterexample, Oracle, Refuted
from .term_language.firings import TermValidator

S = TypeVar("S", bound=Module | Term)
_DEPTHS = (0, 1, 2, 4, 1 << 30)
"""How far below its pattern a firing is followed, for a rule that looks further than that."""
_SMALL, _LARGE = 1 << 21, 1 << 26
"""In steps of work. A small firing gets inputs of every flavour, and a large one only a few."""
_FEW_CONSTANTS = 64
"""More elements than this are weights."""


class UncheckedFiringWarning(UserWarning):
    """A rule fired on a term that could not be run, so the result is not verified."""


def verified(step: Step, seed: int = 0) -> Strategy:
    """The same rules, which raise `Refuted` at a firing that changes what a term computes.

    The built-in rules among them are taken on trust. Firings that cannot be run are counted in an
    `UncheckedFiringWarning`.
    """
    strategy = as_strategy(step)
    result = Strategy(partial(_verifying, strategy, seed), strategy)
    result.name, result.contract = strategy.name, strategy.contract
    return result


@many_runs()
def _verifying(strategy: Strategy, seed: int, subject: S, observer: Observer | None) -> S:
    validator: Validator | TermValidator
    if isinstance(subject, Term) and not isinstance(subject, Expr):
        validator = TermValidator(subject, Dice(seed))
    else:
        validator = Validator(subject, Dice(seed))

    def check(firing: Firing, context: Context) -> None:
        if (firing.rule.module or "").partition(".")[0] != "termir_rules":
            validator.check(firing, context)

    try:
        result = strategy(subject, FiringHook(check, observer))
    except RuleError as error:
        if isinstance(error.__cause__, TypeChangeError):
            raise Refuted(error.message).at(error.span) from error
        raise
    validator.check_the_rest(result, strategy)
    if validator.unchecked:
        message = f"the result is NOT verified, and may be wrong: {shortfall(validator.unchecked)}"
        warnings.warn(message, UncheckedFiringWarning, stacklevel=2)
    return result


def shortfall(unchecked: Counter[Rule]) -> str:
    counts = ", ".join(f"{count} of {rule.name}" for rule, count in unchecked.items())
    return f"some firings could not be run ({counts})"


class FiringHook(Observer):
    """Shows each firing to a function, with the place where it happened."""

    def __init__(
        self, call: Callable[[Firing, Context], None], inner: Observer | None = None
    ) -> None:
        self._call, self._inner = call, inner or Observer()
        self._context: Context | None = None

    def matcher(self, rule: Rule) -> Matcher:
        match = self._inner.matcher(rule)

        def remembering(term: Term, context: Context) -> object:
            self._context = context
            return match(term, context)

        return remembering

    def fired(self, firing: Firing) -> None:
        self._inner.fired(firing)
        if self._context is not None:
            self._call(firing, self._context)

    def translated(self, step: str, before: object, after: object) -> None:
        self._inner.translated(step, before, after)


class Isolated(NamedTuple):
    """The two sides of a firing, over the same free variables."""

    before: Expr
    after: Expr


class Isolator:
    """Equal firings give identical terms, since the n-th input or symbol is always the same one."""

    def __init__(self) -> None:
        self._inputs: dict[tuple[int, Type], Var] = {}
        self._sizes: dict[tuple[int, int], SizeVar] = {}

    def __call__(self, firing: Firing, site: Site) -> Iterator[Isolated]:
        """The firing with ever more of what its operands are computed from."""
        before, after = _as_expr(firing.before), _as_expr(firing.after)
        if before is None or after is None or before.effect or not firing.rule.alone:
            return
        matched = parts_matched(firing.rule.lhs, firing.before, site)
        opened = {site.value(part) for part in (before, *matched)}
        last = None
        for depth in _DEPTHS:
            cuts = _frontier(before, opened, depth, site)
            with suppress(TermirError):
                pair = self._cut(before, after, cuts, site)
                if pair != last and {*free_vars(pair.after)} <= {*free_vars(pair.before)}:
                    yield (last := pair)

    def _cut(self, before: Expr, after: Expr, cuts: set[Expr], site: Site) -> Isolated:
        translate, inputs, names = Translation(), dict[Hashable, Var](), list[str]()

        @translate.register(SizeVar)
        def _(size: SizeVar) -> SizeVar:
            """Symbols of one name keep one name, since they are likely to be equal."""
            names.append(size.name)
            position, first = len(names) - 1, names.index(size.name)
            return self._sizes.setdefault((position, first), SizeVar(f"n{first}"))

        @translate.register(Expr)
        def _(term: Expr) -> Task[Expr]:
            value = site.value(term)
            if value in cuts:
                key = site.key(term)
                if key not in inputs:
                    name = term.name if isinstance(term, Var) else "x"
                    new = Var(name.rpartition("/")[2] or "x", (yield term.ty))
                    inputs[key] = self._inputs.setdefault((len(inputs), new.ty), new)
                return inputs[key]
            result: Expr = (yield from rebuilt(term)) if value is term else (yield value)
            return result

        return Isolated(translate(before), translate(after))


def _as_expr(side: object) -> Expr | None:
    if isinstance(side, Roots):
        return Tuple(side.values)
    return side if isinstance(side, Expr) else None


def _frontier(root: Expr, opened: set[Expr], depth: int, site: Site) -> set[Expr]:
    """The tensors that become inputs: those more than `depth` steps below what was matched."""
    levels, cuts = {site.value(root): 0}, set()
    for term in (queue := list(levels)):
        is_tensor = isinstance(term.ty, TensorType) and not isinstance(term, Constant)
        if isinstance(term, Var) or (is_tensor and (levels[term] > depth or not is_inner(term))):
            cuts.add(term)
            continue
        for part in term.children() if is_inner(term) else free_vars(term):
            if isinstance(part, Expr) and (value := site.value(part)) not in levels:
                levels[value] = 0 if value in opened else levels[term] + 1
                queue.append(value)
    return cuts


def redexes_in(module: Module, rule: Rule, strategy: Strategy) -> list[Redex]:
    """The distinct terms on which a rule fires as a strategy runs."""
    isolate, found = Isolator(), dict[Expr, Redex]()

    def note(firing: Firing, site: Context) -> None:
        if firing.rule is rule and isinstance(site, Site):
            for pair in islice(isolate(firing, site), 1):
                found[pair.before] = Redex(pair.before, module)

    with suppress(TermirError):
        strategy(module, FiringHook(note))
    return list(found.values())


class Validator:
    """Checks the firings in one program."""

    def __init__(self, subject: Module | Expr, dice: Dice) -> None:
        self.subject, self.dice = subject, dice
        self.checked: dict[tuple[Rule, Isolated], bool] = {}
        """Whether each was run, and was right."""
        self.unchecked: Counter[Rule] = Counter()
        """The firings that could not be run."""
        self.checked_together = 0
        """How many were shown to be right only by running whole functions."""
        self._homes: set[str | None] = set()
        """The functions that hold the unchecked firings."""
        self._library = subject if isinstance(subject, Module) else None
        self._isolate = Isolator()
        self._forms: set[Hashable] = set()

    def check(self, firing: Firing, context: Context) -> None:
        """Raise `Refuted` if the firing is wrong."""
        site = context if isinstance(context, Site) else None
        if site is None or not self._has_run(firing, site):
            self._homes.add(site.name if site and site.in_module else None)
            self.unchecked[firing.rule] += 1

    def _has_run(self, firing: Firing, site: Site) -> bool:
        rule, found = firing.rule, None
        oracle = Oracle.of_rule(rule)
        for pair in self._isolate(firing, site):
            if (rule, pair) not in self.checked:
                verdicts = self._verdicts(rule, pair)
                found = next(filter(None, verdicts), None)
                self.checked[rule, pair] = bool(verdicts) and found is None
            if self.checked[rule, pair]:
                return True
            if found is not None and (alone := oracle(found.case)) is not None:
                found = oracle.shrunk(alone, 600 if _work(pair.before) < _LARGE else 40)
                break
        if found is not None:
            place, span = self._place(firing, site)
            raise Refuted(f"the rule {rule.name} is wrong {place}", found).at(span)
        return False

    def _verdicts(self, rule: Rule, pair: Isolated) -> list[Counterexample | None]:
        """A firing that differs from an earlier one only in its constants gets fewer runs."""
        cost, claim = _work(pair.before), Claim.of_rule(rule)
        form = rule, *map(_label, postorder(*pair))
        runs = 3 if cost > _LARGE else 6 if cost > _SMALL else 16
        if form in self._forms:
            runs = 1 if _stored(pair.before) > _FEW_CONSTANTS else min(runs, 6)
        self._forms.add(form)
        if claim.precision == "reals" and cost > _SMALL:
            claim = claim._replace(precision="rounding")
        params = free_vars(pair.before)
        try:
            before, after = (as_module(side, self._library, params) for side in pair)
            return self._compared(before, after, claim, runs)
        except TermirError:  # it takes a value that cannot be made up
            return []

    def _compared(
        self, before: Module, after: Module, claim: Claim, runs: int, entry: str = "main"
    ) -> list[Counterexample | None]:
        literals = numbers_in(before[entry], after[entry])
        verdicts: list[Counterexample | None] = []
        flavours: Sequence[Flavour] = ("benign", *FLAVOURS) if claim.precision == "bits" else REAL
        has_weights = _stored(before[entry]) > _SMALL // 64

        def cases() -> Iterator[Case]:
            for run, flavour in enumerate(flavours[:runs]):
                count, bold = len(verdicts), run % 4 == 2 and not has_weights
                inputs = ever_safer_inputs(self.dice, before, entry, flavour, literals, bold)
                while len(verdicts) == count and (each := next(inputs, None)) is not None:
                    yield Case(before, each, entry)

        for found in Oracle(lambda _: after, claim).comparisons(cases(), after):
            verdicts.append(found)
            if found is not None:
                break
        return verdicts

    def check_the_rest(self, result: object, strategy: Strategy) -> None:
        """Firings that could not be run alone, as on bindings, are judged by the whole program:
        by `main`, and by each function that holds one and that `main` does not use."""
        before, names = self.subject, ", ".join(rule.name for rule in self.unchecked)
        if not (names and strategy.keeps_meaning):
            return
        if not (isinstance(before, Module) and isinstance(result, Module)):
            return
        used = reachable(before, "main") if "main" in before else []
        entries = sorted({"main" if name in used else name or "main" for name in self._homes})
        have_run = []
        for entry in entries:
            verdicts = []
            with suppress(TermirError):
                verdicts = self._compared(before, result, Claim.of_pass(strategy), 6, entry)
            for found in filter(None, verdicts):
                raise Refuted(f"one of the rules {names} is wrong in @{entry}", found)
            have_run.append(bool(verdicts))
        if all(have_run):
            self.checked_together = self.unchecked.total()
            self.unchecked.clear()

    def _place(self, firing: Firing, site: Site) -> tuple[str, Span | None]:
        """The binding of the matched term; or if that has already changed, one that it uses."""
        if not site.in_module:
            return "on this term", None
        bindings = find_all(site.root, Binding)
        own = [b.var for b in bindings if firing.before in (b.value, *b.value.children())]
        used = [var for var in free_vars(firing.before) if isinstance(var, Var)]
        for how, variables in (("at", own), ("on", used)):
            for var in variables:
                return f"in @{site.name}, {how} %{var.name}", var.span
        return f"in @{site.name}", None


def _label(term: Term) -> Hashable:
    """All of a node but its children and, for a constant, its elements."""
    if isinstance(term, Call):
        return term.op, term.attrs
    return term.ty if isinstance(term, Expr) else term


def _stored(term: Expr) -> int:
    return sum(constant.data.size for constant in find_all(term, Constant))


def _work(term: Expr) -> int:
    """With symbolic sizes, only the constants tell."""
    return 8 * _stored(term) + sum(work(call) or 0 for call in find_all(term, Call))

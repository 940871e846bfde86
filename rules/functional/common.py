"""What the functional passes share: who may see a function, and changing how it is called."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from termir import Module, Rule, RuleSet, Strategy, rule, sequence, wildcards
from termir.ir import (
    Apply,
    BindingBlock,
    Expr,
    Function,
    GlobalVar,
    Instantiate,
    Op,
    SeqExpr,
    Type,
    Var,
    VarBinding,
    is_subtype,
    seq,
)
from termir.passes import Alias, Site, holds
from termir.rewrite import staged
from termir.term import Term, postorder

from ..cleanup.dead_code import entry_points
from .function_values import at_types

v, x, call = wildcards("v x call")

Step = Strategy | Rule | Callable[[Module], Module]


def terms_of(subject: Module | Term) -> list[Any]:
    """Each distinct term of the ordinary functions, children first."""
    return postorder(
        *([f for _, f in subject.functions()] if isinstance(subject, Module) else [subject])
    )


def if_module_holds(wanted: Sequence[type[Term] | Op], *steps: Step) -> Strategy:
    """The steps, for a module that has one of these kinds or operators. No other is swept."""
    strategy = sequence(*steps)
    return staged(lambda module: strategy if holds(module, *wanted) else sequence(), strategy)


class NameSupply:
    """Names that no function, constructor or data type of a module has."""

    def __init__(self, module: Module) -> None:
        constructors = [case for definition in module.types for case in definition.constructors]
        self._taken = {*module, *(named.name for named in (*module.types, *constructors))}
        self._tries: Counter[str] = Counter()

    def fresh(self, hint: str) -> str:
        name = hint
        while name in self._taken:
            self._tries[hint] += 1
            name = f"{hint}_{self._tries[hint]}"
        self._taken.add(name)
        return name


def belongs_to_backend(function: Function) -> bool:
    return any(name in function.attrs for name in ("Codegen", "Compiler", "Extern"))


def internal_functions(module: Module) -> dict[str, Function]:
    """The functions that nothing outside the module can see."""
    entries = set(entry_points(module))
    return {n: f for n, f in module.functions() if n not in entries and not belongs_to_backend(f)}


def mentions(terms: Iterable[Any]) -> Counter[Any]:
    """How many places use each term, other than to call it."""
    counts: Counter[Any] = Counter()
    for term in terms:
        if type(term) is Apply:
            counts.update(term.args)
        elif type(term) is not Instantiate:
            counts.update(term.children())
    for use in [use for use in counts if type(use) is Instantiate]:
        counts[use.function] += counts[use]
    return counts


def known_functions(module: Module) -> dict[str, Function]:
    """The internal functions that are only ever called, so that their signatures may change."""
    escaping = {use.name for use in mentions(terms_of(module)) if type(use) is GlobalVar}
    return {name: f for name, f in internal_functions(module).items() if name not in escaping}


def callee_name(term: Any) -> str | None:
    """The global that a term calls, if it is such a call."""
    callee = term.callee if type(term) is Apply else None
    return callee.name if type(callee) is GlobalVar else None


def annotated(value: Expr, ty: Type) -> Expr:
    """The value, declared to have this type if its own says less."""
    if is_subtype(value.ty, ty):
        return value
    blocks, result = (value.blocks, value.body) if type(value) is SeqExpr else ((), value)
    var = Var("result", ty)
    return seq((*blocks, BindingBlock((VarBinding(var, result),))), var)


@rule(VarBinding(v, x.is_a(Var)), when=lambda v, ctx: v in ctx.made)
def new_alias(x: Var) -> Alias:
    """As `alias`, for bindings that a rule made; the program's own are left as they are."""
    return Alias(x)


def on_demand(functions: Mapping[str, Function], rules: RuleSet) -> Strategy:
    """The rules, with these functions out of the module until rewritten code mentions them.

    So one whose every call is unfolded is gone, and no time went into its own calls. The
    hook that puts them back rewrites no term, and so is not listed among the strategy's rules.
    """

    @rule(x.is_a(GlobalVar), when=lambda x: x.name in functions, backward=True)
    def keep_mentioned(x: GlobalVar, ctx: Site) -> None:
        ctx.define(x.name, functions[x.name])

    steps = sequence(lambda m: m.updated(dict.fromkeys(functions)), rules + keep_mentioned)
    return Strategy(steps, rules)


class Convention(NamedTuple):
    """A function with a new signature, and the arguments that it takes for those of before."""

    function: Function
    arguments: Callable[[tuple[Expr, ...]], Iterable[Expr]] = tuple


class Conventions(dict[str, Convention]):
    """New signatures by name. A call is stale while it still has the old one."""

    def is_stale(self, call: Any) -> bool:
        new = self.get(callee_name(call) or "")
        return new is not None and call.callee.ty is not new.function.ty

    def call(self, stale: Any) -> Apply:
        function, arguments = self[name := stale.callee.name]
        callee = at_types(GlobalVar(name, function.ty), getattr(stale.function, "type_args", ()))
        return Apply(callee, tuple(arguments(stale.args)))

    def calls(self) -> Rule:
        """For signatures whose results are what they were."""

        @rule(call.is_a(Apply), when=self.is_stale)
        def follow_signature(call: Apply) -> Expr:
            return annotated(self.call(call), call.ty)

        return follow_signature

    def installed(self, *rules: Rule | RuleSet) -> Strategy:
        """The new functions in place of the old, then `rules`, which must leave no stale call."""
        functions: Mapping[str, Function] = {name: new.function for name, new in self.items()}
        return sequence(lambda m: m.updated(functions), RuleSet(*rules)) if self else sequence()

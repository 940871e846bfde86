"""Functions with a `Compiler` attribute, which some other compiler is to translate.

Outlining gives each a name in the module, and inlining takes it back:

    fn (%x, Compiler="cutlass") { e }(%a)   <==>   @symbol(%a)

    def @symbol(%x, Compiler="cutlass", global_symbol="symbol") { e }
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeGuard

from termir import Module, RuleSet, Strategy, TermirError, bottom_up, parse, rule, wildcards
from termir.analysis import reachable, recursive_groups
from termir.ir import (
    Apply,
    Attrs,
    Constant,
    Expr,
    Function,
    GlobalVar,
    If,
    Instantiate,
    Match,
    Var,
    bind_sizes,
)
from termir.passes import DROP, Define, Site, holds, names_option
from termir.rewrite import staged
from termir.term import (
    AlphaKey,
    alpha_equal,
    brief,
    free_vars,
    substitute,
)

from ..cleanup.beta import applied, instantiated
from ..functional.captures import closed_over
from .outline import exhaustive
from .units import can_close, closures, identifier, in_unit

f, call, name = wildcards("f call name")

SymbolCache = Callable[[Function], str]


def _examples() -> list[Module]:
    text = """def @cube(%x: int32, Compiler="cc") { %x * %x * %x }
    def @main(%a: int32) {
      let %less = fn (%x: int32, Compiler="cc", global_symbol="less") { %x - %a };
      %less(@cube(%a)) + %less(1)
    }"""
    return [parse(text)]


def _is_for(function: Expr, compiler_filter: str) -> TypeGuard[Function]:
    compiler = function.attrs.get("Compiler") if type(function) is Function else None
    return bool(compiler) and compiler_filter in ("", compiler)


def _checked_filter(compiler_filter: str | None) -> str:
    if not isinstance(compiler_filter, str | None):
        raise TermirError(f"compiler_filter is a compiler's name, found {brief(compiler_filter)}")
    return compiler_filter or ""


def outline_compiler_functions(
    compiler_filter: str = "", cache: SymbolCache | None = None
) -> Strategy:
    """Make globals of the `Compiler` functions that are called. `cache` gives each its symbol."""
    if cache is not None and not callable(cache):
        raise TermirError(f"cache is a function from a function to a name, found {brief(cache)}")
    wanted = _checked_filter(compiler_filter)

    @rule(call.is_a(Apply), examples=_examples)
    def outline_compiler_function(call: Apply, ctx: Site) -> Expr | None:
        function = ctx.value(call.callee)
        if not _is_for(function, wanted) or in_unit(ctx):
            return None
        known = ctx.module_fact(closures)
        if function not in known:
            if not can_close(function):
                return None
            known[function] = _outlined(function, cache, ctx)
        callee, captured = known[function]
        if type(call.function) is Instantiate:
            return Apply(Instantiate(callee, call.function.type_args), (*captured, *call.args))
        return Apply(callee, (*captured, *call.args))

    rules = RuleSet(outline_compiler_function)
    return rules.described("outline_compiler_functions", exhaustive(rules))


def _outlined(
    function: Function, cache: SymbolCache | None, ctx: Site
) -> tuple[GlobalVar, tuple[Expr, ...]]:
    """The function's global, and what it captured, which calls now pass first."""
    closed, captured = closed_over(function)
    if cache is None:
        hint = identifier(f"{function.attrs['Compiler']}_function")
        symbol = ctx.fresh_name(str(function.attrs.get("global_symbol") or hint), AlphaKey(closed))
    elif not isinstance(symbol := cache(function), str) or not symbol:
        raise SymbolError(f"expected a name from the symbol cache, found {brief(symbol)}")
    if (taken := ctx.lookup(symbol)) is None:
        taken = closed.with_attrs(global_symbol=symbol)
    elif cache is not None and not alpha_equal(taken, closed.with_attrs(global_symbol=symbol)):
        raise SymbolError(f"two different functions have the symbol {symbol!r}")
    return ctx.define(symbol, taken), tuple(captured)


class SymbolError(TermirError):
    """A function for another compiler has no symbol, or has another function's."""

    blames_input = True


def existing_symbol(function: Function) -> str:
    """The symbol cache that reads `global_symbol`."""
    if not function.attrs.get("global_symbol"):
        compiler = function.attrs["Compiler"]
        raise SymbolError(f"a function for the compiler {compiler!r} has no global_symbol")
    return str(function.attrs["global_symbol"])


def outline_compiler_functions_with_existing_global_symbols(compiler_filter: str = "") -> Strategy:
    """As `outline_compiler_functions`, under the `global_symbol` that each must have."""
    strategy = outline_compiler_functions(compiler_filter, existing_symbol)
    return strategy.described("outline_compiler_functions_with_existing_global_symbols")


def mark_compiler_functions_as_extern(compiler_filter: str = "") -> Strategy:
    """Leave each global `Compiler` function with only the attribute `Extern`."""
    wanted = _checked_filter(compiler_filter)

    @rule(Define(name, f), when=lambda f: _is_for(f, wanted), examples=_examples)
    def mark_as_extern(f: Function) -> Function:
        """Its promise of purity stays too, if its type rests on that."""
        promise = {"relax.force_pure": True} if f.pure and f.body.effect else {}
        return f.replace(attrs=Attrs.of(promise, Extern=1))

    def none_is_left(module: Module) -> bool:
        return not any(_is_for(function, wanted) for function in module.values())

    return bottom_up(mark_as_extern).described("mark_compiler_functions_as_extern", none_is_left)


def inline_compiler_functions_bound_to(global_vars: Sequence[str | GlobalVar]) -> Strategy:
    """Inline these functions and the `Composite` functions inside them, and then remove them."""
    names = {item.removeprefix("@") for item in names_option("global_vars", global_vars)}

    def inlinable(module: Module) -> set[str]:
        return names.difference(*recursive_groups(module))

    def needed(module: Module) -> set[str]:
        return set(reachable(module, *[n for n in module if n not in names or n == "main"]))

    @rule(call.is_a(Apply), when=lambda ctx: ctx.name in names)
    def inline_composite(call: Apply, ctx: Site) -> Expr | None:
        function = ctx.value(call.callee)
        if type(function) is not Function or "Composite" not in function.attrs:
            return None
        return None if _is_recursive(function, ctx) else _unfolded(function, call, ctx)

    @rule(call.is_a(Apply))
    def inline_named(call: Apply, ctx: Site) -> Expr | None:
        callee = ctx.value(call.callee)
        if type(callee) is not GlobalVar or callee.name not in ctx.module_fact(inlinable):
            return None
        function = ctx.lookup(callee)
        return _unfolded(function, call, ctx) if type(function) is Function else None

    drop_inlined = rule(
        "drop_inlined",
        Define(name, f.is_a(Function)),
        lambda name, ctx: None if name in ctx.module_fact(needed) else DROP,
    )

    inline = RuleSet(inline_composite) >> RuleSet(inline_named)
    whole = inline >> bottom_up(drop_inlined)

    def plan(module: Module | Expr) -> Strategy:
        if isinstance(module, Module):
            for wanted in sorted(names):
                module.global_var(wanted)  # an unknown name is an error
        return whole

    return staged(plan, whole).described("inline_compiler_functions_bound_to", exhaustive(inline))


def _is_recursive(function: Function, ctx: Site) -> bool:
    return any(ctx.value(var) is function for var in free_vars(function))


def _unfolded(function: Function, call: Apply, ctx: Site) -> Expr | None:
    """The body on the call's arguments, which are written into it unless that would move work."""
    if type(call.function) is Instantiate:
        function = instantiated(function, call.function.type_args)
    if not call.effect and function.body.effect:
        return None
    if function.sizes:
        pairs = [(param.ty, arg.ty) for param, arg in zip(function.params, call.args)]
        if None in (known := bind_sizes(function.sizes, pairs)).values():
            return None
        function = substitute(function.replace(sizes=()), known)
    defers = holds(function, Function, If, Match)
    written = {
        param: arg
        for param, arg in zip(function.params, call.args)
        if arg.ty is param.ty and (not defers or type(arg) in (Var, Constant))
    }
    rest = [pair for pair in zip(function.params, call.args) if pair[0] not in written]
    remaining = function.replace(params=tuple(param for param, _ in rest))
    return applied(substitute(remaining, written), [arg for _, arg in rest], ctx)

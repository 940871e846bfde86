import pytest

import termir
from termir import Strategy, TermirError, get_pass
from termir.ir import Function
from termir.rewrite import staged
from termir.term import transform
from termir.testing import check_pass
from tests.support.passes import rewrites

outline = get_pass("outline_compiler_functions")
with_symbols = get_pass("outline_compiler_functions_with_existing_global_symbols")
mark = get_pass("mark_compiler_functions_as_extern")


def inline(*names):
    return get_pass("inline_compiler_functions_bound_to", global_vars=names)


def square(name="x", compiler="cc", more=""):
    return f'fn (%{name}: int32, Compiler="{compiler}"{more}) {{ %{name} * %{name} }}'


def test_alpha_equal_functions_share_a_symbol_whether_literal_or_bound():
    rewrites(
        outline,
        f"def @main(%a: int32) {{ let %f = {square()}; %f({square('y')}(%f(%a))) }}",
        """
        def @main(%a: int32) { @cc_function(@cc_function(@cc_function(%a))) }
        def @cc_function(%x: int32, Compiler="cc", global_symbol="cc_function") { %x * %x }""",
    )


def test_only_calls_of_the_filtered_compiler_are_outlined():
    rewrites(outline, f"def @main() {{ {square()} }}")
    strategy = get_pass("outline_compiler_functions", compiler_filter="other")
    rewrites(strategy, f"def @main(%a: int32) {{ {square()}(%a) }}")
    module = termir.parse(f"def @main(%a: int32) {{ {square()}({square('y', 'other')}(%a)) }}")
    assert list(strategy(module)) == ["main", "other_function"]


def test_what_a_function_captures_is_passed_to_it():
    rewrites(
        outline,
        'def @main(%a: int32) { fn (%x: int32, Compiler="cc") { %x - %a }(1) }',
        """
        def @main(%a: int32) { @cc_function(%a, 1) }
        def @cc_function(%a: int32, %x: int32, Compiler="cc", global_symbol="cc_function") {
          %x - %a
        }""",
    )


def test_the_cache_chooses_symbols_and_may_not_give_one_to_different_functions():
    strategy = get_pass("outline_compiler_functions", cache=lambda function: "only")
    same = termir.parse(f"def @main(%a: int32) {{ {square()}({square('y')}(%a)) }}")
    assert list(strategy(same)) == ["main", "only"]
    different = termir.parse(f"def @main(%a: int32) {{ {square()}({square('y', 'dd')}(%a)) }}")
    with pytest.raises(TermirError, match="two different functions have the symbol 'only'"):
        strategy(different)


def test_existing_symbols_are_required_and_used():
    named = square(more=', global_symbol="mine"')
    module = termir.parse(f"def @main(%a: int32) {{ {named}({named}(%a)) }}")
    assert list(with_symbols(module)) == ["main", "mine"]
    with pytest.raises(TermirError, match="compiler 'cc' has no global_symbol"):
        with_symbols(termir.parse(f"def @main(%a: int32) {{ {square()}(%a) }}"))
    with pytest.raises(TermirError, match="have the symbol 'mine'"):
        with_symbols(termir.parse(f"def @main(%a: int32) {{ {named}(%a) }} def @mine() {{ 1 }}"))


OUTLINED = """
def @main(%a: int32) {{ @f(%a + 1) }}
def @f(%x: int32, {}) {{ fn (%y: int32, Composite="cc.square") {{ %y * %y }}(%x) }}"""


def test_marking_leaves_only_extern():
    before = OUTLINED.format('Compiler="cc", Primitive=1, global_symbol="f"')
    rewrites(mark, before, OUTLINED.format("Extern=1"))
    rewrites(get_pass("mark_compiler_functions_as_extern", compiler_filter="dd"), before)


def test_inlining_opens_composites_and_removes_the_function():
    after = "def @main(%a: int32) { %0 = %a + 1; %0 * %0 }"
    rewrites(inline("@f"), OUTLINED.format('Compiler="cc"'), after)


def test_inlining_moves_no_work_into_a_lambda():
    rewrites(
        inline("f"),
        'def @main(%a: int32) { @f(%a + 1) } def @f(%x: int32, Compiler="cc") { fn () { %x } }',
        "def @main(%a: int32) { let %x = %a + 1; fn () { %x } }",
    )


def test_a_function_that_is_recursive_or_used_as_a_value_stays():
    rewrites(inline("f"), 'def @main() { @f } def @f(%x: int32, Compiler="cc") { %x }')
    loop = 'def @f(%x: int32, Compiler="cc") -> int32 { if (%x > 0) { @f(%x - 1) } else { 0 } }'
    rewrites(inline("f"), f"def @main() {{ @f(3) }} {loop}")


def test_bad_options_are_refused():
    with pytest.raises(TermirError, match="there is no function 'g'"):
        inline("g")(termir.parse("def @main() { 1 }"))
    with pytest.raises(TermirError, match="global_vars is a list of names"):
        inline(1)
    with pytest.raises(TermirError, match="compiler_filter is a compiler's name"):
        get_pass("mark_compiler_functions_as_extern", compiler_filter=1)
    with pytest.raises(TermirError, match="cache is a function"):
        get_pass("outline_compiler_functions", cache=1)


def label_lambdas(module, observer):
    """Give every lambda to a compiler, under a symbol of its own."""
    tops, symbols = set(module.values()), iter(range(10**6))

    def label(term):
        if type(term) is not Function:
            return term
        return term.with_attrs(Compiler="cc", global_symbol=f"symbol{next(symbols)}")

    bodies = {name: f.replace(body=transform(f.body, label)) for name, f in module.functions()}
    return module.updated({name: f for name, f in bodies.items() if f not in tops})


def inline_all(module):
    return inline(*(name for name in module if name != "main"))


@pytest.mark.parametrize(
    "steps, fired",
    [
        ([outline], "outline_compiler_function"),
        ([with_symbols, mark], "mark_as_extern"),
        ([outline, staged(inline_all)], "inline_named"),
    ],
)
def test_random_programs_keep_their_meaning(steps, fired):
    strategy = Strategy(label_lambdas)
    for step in steps:
        strategy = (strategy >> step).described("steps", step.contract)
    assert check_pass(strategy, examples=60).firings[fired] > 5

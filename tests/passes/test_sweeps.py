import re

import numpy as np
import pytest

import termir
from termir import RuleSet, bottom_up, once, ops, rule, var, wildcards
from termir.ir import Var, VarBinding, let
from termir.passes import DROP, Define, propagate
from termir.rewrite import LoopError, RuleError
from tests.support.outside import ROOT
from tests.support.passes import rewrites

x, y, v, name = wildcards("x y v name")
double_negation = RuleSet(rule("double_negation", ops.negative(ops.negative(x)), x))
doubling = RuleSet(rule("doubling", x * 2, ops.abs(x + x)))


def main(body):
    return f"def @main(%x: int32, %c: bool) {{ {body} }}"


@pytest.mark.parametrize(
    "body",
    [
        "abs(negative(negative(%x)))",
        "let %a = negative(%x); let %b = negative(%a); abs(%b)",
        "let %a = negative(%x); abs(negative(%a))",
    ],
)
def test_a_pattern_sees_through_bindings_and_orphans_go(body):
    rewrites(double_negation, main(body), main("abs(%x)"))


def test_a_binding_that_was_dead_already_stays():
    before = "let %dead = abs(%x); let %a = negative(%x); negative(%a)"
    rewrites(double_negation, main(before), main("let %dead = abs(%x); %x"))


def test_nothing_fired_gives_the_input_itself():
    rewrites(double_negation, main("let %a = (let %b = abs(%x); %b); %a"))


def test_new_subterms_are_named_only_in_named_code():
    rewrites(doubling, main("let %a = %x * 2; %a"), main("let %s = %x + %x; let %a = abs(%s); %a"))
    rewrites(doubling, main("%x * 2"), main("abs(%x + %x)"))


def test_no_work_is_pulled_into_a_function():
    rewrites(double_negation, main("let %a = negative(%x); fn () { negative(%a) }"))


def test_no_dataflow_variable_leaks():
    body = "dataflow { let %a = abs(%x); output %b = negative(%a); } negative(%b)"
    rewrites(double_negation, main(body))


def test_a_repeated_wildcard_compares_values():
    rules = RuleSet(rule("same", ops.maximum(x, x), x))
    before = "let %a = abs(%x); let %b = abs(%x); maximum(%a, %b)"
    result = rules(termir.parse(main(before)))
    assert termir.alpha_equal(result, termir.parse(main("let %a = abs(%x); %a")))
    rewrites(rules, main("let %r = ref(1); let %a = ref_read(%r); maximum(%a, ref_read(%r))"))


def test_single_use():
    rules = RuleSet(rule("flip", ops.abs(ops.negative(x).single_use()), ops.abs(x)))
    rewrites(rules, main("let %a = negative(%x); abs(%a)"), main("abs(%x)"))
    rewrites(rules, main("let %a = negative(%x); (abs(%a), %a)"))


def test_a_binder_placed_twice_is_renamed():
    shared = Var("t", var("t", (), "int32").ty)

    @rule(ops.abs(x))
    def named(x):
        return let([(shared, -x)], ops.maximum(shared, x))

    after = (
        "let %a = negative(%x); let %b = negative(%x + 1); (maximum(%a, %x), maximum(%b, %x + 1))"
    )
    rewrites(RuleSet(named), main("(abs(%x), abs(%x + 1))"), main(after))


def test_a_bare_term():
    a = var("a")
    assert double_negation(ops.exp(ops.negative(-a))) is ops.exp(a)


def test_a_change_of_type_names_the_rule():
    rules = RuleSet(rule("widen", ops.abs(x), ops.astype(x, dtype="int64")))
    with pytest.raises(RuleError, match=r"rule widen.*changes the type from int32 to int64"):
        rules(termir.parse(main("abs(%x)")))


def test_a_new_effect_names_the_rule():
    rules = RuleSet(rule("boxed", ops.abs(x), ops.ref_read(ops.ref(x))))
    with pytest.raises(RuleError, match=r"rule boxed.*effect"):
        rules(termir.parse(main("abs(%x)")))


def test_only_an_unused_binding_may_be_dropped():
    rules = RuleSet(rule("eager", VarBinding(v, x), lambda: DROP, backward=True))
    with pytest.raises(RuleError, match="only an unused one"):
        rules(termir.parse(main("let %a = abs(%x); %a")))


@pytest.mark.parametrize("body", ["%x * 2", "let %a = %x * 2; %a"])
def test_rules_that_undo_each_other_are_named(body):
    rules = RuleSet(rule("expand", x * 2, x + x), rule("collect", x + x, x * 2))
    with pytest.raises(LoopError) as raised:
        rules(termir.parse(main(body)))
    assert {found.name for found in raised.value.rules} == {"expand", "collect"}


def test_runaway_growth_is_named():
    with pytest.raises(LoopError, match="grow"):
        RuleSet(rule("grow", ops.abs(x), ops.abs(-x)))(termir.parse(main("abs(%x)")))


def test_orders():
    swap = rule("swap", x - y, y - x)
    before = main("let %a = %x - 1; let %b = %a - 2; %b")
    rewrites(bottom_up(swap), before, main("let %a = 1 - %x; let %b = 2 - %a; %b"))
    rewrites(once(swap), before, main("let %a = 1 - %x; let %b = %a - 2; %b"))


def test_rules_define_functions_once():
    @rule(ops.abs(x))
    def outline(x, ctx):
        if ctx.name == "main":
            param = Var("p", x.ty)
            return ctx.define(
                ctx.fresh_name("abs", x.ty), termir.function([param], ops.abs(param))
            )(x)

    after = main("@abs(@abs(%x))") + " def @abs(%p: int32) { abs(%p) }"
    rewrites(RuleSet(outline), main("abs(abs(%x))"), after)


def test_a_rule_drops_definitions():
    rules = RuleSet(rule("debug", Define(name, x), lambda name: DROP if name == "debug" else None))
    rewrites(rules, main("%x") + " def @debug() { 0 }", main("%x"))


def test_unchanged_functions_are_not_rewritten_again():
    tried = []
    rules = RuleSet(rule("watch", ops.abs(x), lambda x: tried.append(x.name)))
    module = termir.parse("def @f(%a: int32) { abs(%a) } def @g(%b: int32) { abs(%b) }")
    rules(module)
    rules(module.add("g", termir.function([c := var("c")], ops.abs(c))))
    assert tried == ["a", "b", "c"]


def test_a_new_type_reaches_definitions_and_uses():
    function = termir.parse(
        "def @main(%x: Tensor[(?), int8]) { dataflow { let %a = abs(%x); output %b = %a; } %b }"
    )["main"]
    sharper = var("x", (3,), "int8")
    body = propagate(function.body, {function.params[0]: sharper})
    termir.check(termir.function([sharper], body))
    assert [type(b.var) for b in body.bindings()] == [type(b.var) for b in function.body.bindings()]
    assert body.ty is sharper.ty


def test_operands_in_order():
    rules = RuleSet(rule("rightward", ((x + y).in_order() + v).in_order(), x + (y + v)))
    rewrites(rules, main("%x + 1 + 2 + 3"), main("%x + (1 + (2 + 3))"))


@pytest.mark.parametrize("named", [True, False])
def test_a_chain_of_single_uses_goes_in_one_sweep(named):
    z = wildcards("z")[0]
    rules = RuleSet(rule("regroup", (x - y).single_use() - z, x - (y + z)))
    steps = "let %x = %x - 1;" * 500 + "%x" if named else "%x" + " - 1" * 500
    result = rules(termir.parse(main(steps)))
    assert termir.dumps(result).count("subtract") == 1
    assert termir.run(result, 0, True) == -500


def test_a_shared_branch_does_not_take_a_variable_to_another_scope():
    shared = "if (%x > 0) { abs(%x) } else { 1 }"
    rewrites(
        "canonicalize",
        main(f"if (%c) {{ let %a = abs(%x); %a + ({shared}) }} else {{ {shared} }}"),
        main(
            "if (%c) { let %a = abs(%x); %a + (if (%x > 0) { %a } else { 1 }) }"
            f"else {{ {shared} }}"
        ),
    )


def test_a_rule_that_declines_binds_nothing():
    hesitant = rule("hesitant", ops.abs(x), lambda x, ctx: (ctx.bind(ops.abs(x + 1)), None)[1])
    rules = termir.innermost(hesitant, doubling, keep_orphans=True)
    before, after = "let %a = abs(%x); %a * 2", "let %a = abs(%x); abs(%a + %a)"
    rewrites(rules, main(before), main(after))


def test_ctx_shows_only_what_is_documented():
    seen = []
    RuleSet(rule("peek", ops.abs(x), lambda ctx: seen.extend(dir(ctx))))(ops.abs(var("a")))
    page = (ROOT / "docs" / "analyses.md").read_text(encoding="utf-8")
    public = {name for name in seen if not name.startswith("_")} - {"throughout"}
    assert "value" in public
    assert [name for name in public if not re.search(f"`{name}[`(]", page)] == []


@pytest.mark.parametrize(
    ("number", "held", "dtype", "matches"),
    [
        (1.4142135, 1.4142135, "float32", True),
        (2**0.5, 1.4142135, "float32", True),
        (1e30, 1e30, "float32", True),
        (0.1, 0.1, "float16", True),
        (1.4142135, 1.4142137, "float32", False),
        (1.41421, 1.4142135, "float32", False),
        (1.4142135, 2**0.5, "float64", False),
        (0.1, float(np.float16(0.1)), "float32", False),
        (1.00000001, 1, "float32", False),
        (1e-50, 0, "float32", False),
        (1e39, np.inf, "float32", False),
        (2049, 2048, "float16", False),
        (1.4, 1, "int32", False),
    ],
)
@pytest.mark.parametrize("pattern", [lambda number: number, termir.ir.uniform])
def test_a_number_matches_the_constant_that_it_becomes(pattern, number, held, dtype, matches):
    a = var("a", (), dtype)
    term = a / termir.const(held, dtype)
    assert RuleSet(rule("r", x / pattern(number), x))(term) is (a if matches else term)


def test_a_set_of_one_dtype():
    rules = RuleSet(rule("r", termir.tensor(x, dtype={"float32"}) * 1, x))
    assert rules((a := var("a")) * 1) is a
    assert rules(term := var("b", (), "int8") * 1) is term


@pytest.mark.parametrize(
    ("body", "is_swept"),
    [
        ("let %a = abs(%x); %a * 2", False),
        ("let %a = negative(%x); %a * abs(%x)", True),
        ("if (%c) { fn () { negative(%x) }() } else { negative(%x) * 2 }", True),
    ],
)
def test_a_function_that_lacks_what_the_rules_need_is_not_swept(body, is_swept):
    tried = []
    rules = RuleSet(rule("needy", y.where(tried.append) * ops.negative(x), x))
    assert rules(module := termir.parse(main(body))) is module
    assert bool(tried) is is_swept

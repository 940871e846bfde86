"""What each functional pass makes of small programs."""

import pytest

import termir
from examples import abstract_machine
from termir import get_pass
from termir.eval import Data
from termir.ir import Function, UnsupportedError
from termir.term import find_all, postorder
from termir_rules.functional import monomorphize
from termir_rules.functional.outputs import trimmed
from tests.support.passes import rewrites


def main(body, params="%x: int32"):
    return f"def @main({params}) {{ {body} }}"


def test_normal_forms_are_inverse():
    graph, named = main("%0 = %x + %x; %0 * %0"), main("let %a = %x + %x; let %b = %a * %a; %b")
    rewrites("to_a_normal_form", graph, named)
    rewrites("to_graph_normal_form", named, graph)


def test_graph_form_keeps_effects_and_work_outside_functions():
    rewrites("to_graph_normal_form", main("let %r = ref(%x); let %y = ref_read(%r); %y + %y"))
    rewrites("to_graph_normal_form", main("let %y = %x * %x; fn () { %y }"))


def test_graph_form_does_not_double_with_each_branch():
    steps = "".join(f"let %x{i + 1} = if (%c) {{ %x{i} }} else {{ -%x{i} }};" for i in range(60))
    module = termir.parse(main(steps + "%x60", "%x0: int32, %c: bool"))
    back = termir.passes.Pipeline("to_graph_normal_form, to_a_normal_form")(module)
    assert termir.run(back, 3, False) == 3


def test_eta_expand_follows_its_options():
    prefix = "def @f(%y: int32) { %y }"
    rewrites("eta_expand", prefix + main("(@f, @f(%x))"))
    rewrites(
        get_pass("eta_expand", expand_global_var=True),
        prefix + main("(@f, @f(%x))"),
        prefix + main("(fn (%y: int32) { @f(%y) }, @f(%x))"),
    )


HELPERS = "def @f(%y: int32) { %y * %y } def @g(%y: int32) { @f(%y) + 1 }"
LOOP = "def @loop(%n: int32) -> int32 { @loop(%n + 1) }"


def test_inlining_removes_what_is_no_longer_mentioned():
    rewrites("inline_private_functions", HELPERS + main("@g(%x)"), main("%x * %x + 1"))
    result = get_pass("inline_functions")(termir.parse(HELPERS + main("(@g(%x), @g)")))
    assert set(result) == {"g", "main"}


def test_inlining_by_name_and_by_replacement():
    before = HELPERS + main("@g(%x)")
    rewrites(
        get_pass("inline_functions", function_map=["g"]),
        before,
        "def @f(%y: int32) { %y * %y }" + main("@f(%x) + 1"),
    )
    other = termir.parse(main("-%x"))["main"]
    assert (
        termir.run(get_pass("inline_functions", function_map={"f": other})(termir.parse(before)), 3)
        == -2
    )


@pytest.mark.parametrize(
    ("names", "message"),
    [(["loop"], "recursive"), (["absent"], "no function"), (3, "names"), ({"loop": 1}, "expected")],
)
def test_inlining_refuses(names, message):
    with pytest.raises(termir.TermirError, match=message):
        get_pass("inline_functions", function_map=names)(termir.parse(LOOP + main("@loop(%x)")))


def doubling(levels):
    steps = [f"def @f{i + 1}(%y: int32) {{ @f{i}(@f{i}(%y)) }}" for i in range(levels)]
    return termir.parse("def @f0(%y: int32) { %y * %y }" + "".join(steps) + main(f"@f{levels}(%x)"))


def test_exponential_inlining_is_refused():
    with pytest.raises(UnsupportedError, match=r"explodes.* over 10,000,000 nodes"):
        get_pass("inline_functions")(doubling(40))


def test_inlining_into_many_callers_is_refused_too():
    callers = {
        f"caller{i}": doubling(16)["main"].with_attrs(global_symbol=f"caller{i}") for i in range(40)
    }
    with pytest.raises(UnsupportedError, match="inlining explodes: with @caller"):
        get_pass("inline_functions")(doubling(16).updated(callers))


@pytest.mark.parametrize(
    ("first", "step", "last"),
    [
        (
            "def @f0[A](%a: A) -> int32 { 1 }",
            "def @f{1}[A](%a: A) -> int32 {{ @f{0}((%a, 1)) + @f{0}((1f, %a)) }}",
            main("@f30(%x)"),
        ),
        (
            "def @main(%x: int32) { let %f0 = fn [A](%a: A) { let %r = ref(%a); 1 };",
            "let %f{1} = fn [A](%a: A) {{ %f{0}((%a, 1)) + %f{0}((1f, %a)) }};",
            "%f30(%x) }",
        ),
        (
            "def @f0(%g: fn [A](A) -> A, %y: int32) { %g(%y) }",
            "def @f{1}(%g: fn [A](A) -> A, %y: int32) {{ @f{0}(&%g, @f{0}(&%g, %y)) }}",
            main("@f30(&@id, %x)"),
        ),
    ],
    ids=["globals", "locals", "polymorphic parameters"],
)
def test_an_explosion_of_copies_is_refused(first, step, last, monkeypatch):
    monkeypatch.setattr(monomorphize, "BUDGET", 20_000)
    text = "\n".join([first, *(step.format(i, i + 1) for i in range(30)), last])
    with pytest.raises(UnsupportedError, match="monomorphize explodes"):
        get_pass("defunctionalize")(termir.parse(text))


def test_lifted_closures_recurse_off_the_python_stack():
    text = """def @count(%n: int32) -> int32 {
      let %rest = fn () { @count(%n - 1) };
      if (%n == 0) { 0 } else { %rest() + 1 }
    }"""
    lifted = get_pass("lambda_lift")(termir.parse(text + main("@count(%x)")))
    assert "invoke_pure_closure" in termir.dumps(lifted)
    assert termir.run(lifted, 3000) == 3000


def test_a_closed_function_is_not_captured():
    text = """let %square = fn (%y: int32) { %y * %y };
    if (%x > 0) { let %f = fn (%y: int32) { %square(%y) + 1 }; %f(%x) } else { %square(%x) }"""
    lifted = get_pass("lambda_lift")(termir.parse(main(text)))
    assert "closure" not in termir.dumps(lifted)
    assert [termir.run(lifted, x) for x in (3, -3)] == [10, 9]


def test_lifting_minds_a_variable_that_two_branches_bind():
    x, y = (termir.var(name, (), "int32") for name in "xy")
    closed, capturing = termir.ir.function([y], -y), termir.ir.function([y], y * x)
    f = termir.ir.Var("f", closed.ty)
    then, otherwise = (termir.ir.let([(f, each)], f(x)) for each in (closed, capturing))
    module = termir.Module({"main": termir.ir.function([x], termir.ir.If(x > 0, then, otherwise))})
    termir.check(lifted := get_pass("lambda_lift")(module))
    assert [termir.run(lifted, x) for x in (3, -3)] == [-3, 9]


def test_cps():
    rewrites(
        "to_cps",
        "def @f(%y: int32) { %y }" + main("@f(@f(%x))"),
        """def @f(%y: int32, %k: fn(int32) -> int32) { %k(%y) }
        def @main_cps(%x: int32, %k: fn(int32) -> int32) {
          @f(%x, fn (%y: int32) { @f(%y, %k) })
        }"""
        + main("let %r = @main_cps(%x, fn (%y: int32) { %y }); %r"),
    )


def test_cps_wraps_functions_that_cross_the_boundary():
    module = termir.parse(main("(fn (%y: int32) { %f(%f(%y)) }, 1)", "%f: fn(int32) -> int32"))
    result = get_pass("to_cps")(module)
    termir.check(result)
    assert result["main"].ty is module["main"].ty
    caller = termir.parse(
        main(
            "%m(fn (%y: int32) { %y * 3 }).0(2)",
            "%m: fn(fn(int32) -> int32) -> (fn(int32) -> int32, int32)",
        )
    )
    use = termir.ir.function([], caller["main"](result.global_var("main")))
    assert termir.run(result.add("use", use), entry="use") == 18


@pytest.mark.parametrize(
    "doubled", ["(%t{0}, %t{0})", "fn (%g) {{ if (True) {{ %t{0} }} else {{ %g }} }}"]
)
def test_the_cps_wrapper_does_not_double_with_the_result_type(doubled):
    def converted(levels):
        steps = "".join(f"let %t{i + 1} = {doubled.format(i)};" for i in range(levels))
        return get_pass("to_cps")(
            termir.parse(main(f"let %t0 = fn () {{ %x }}; {steps} %t{levels}"))
        )

    termir.check(result := converted(40))
    assert len(postorder(result["main"])) < 5_000


def test_the_cps_wrapper_coerces_each_use_of_a_type():
    result = get_pass("to_cps")(termir.parse(main("(fn () { %x }, fn () { 2 }, fn () { -%x })")))
    functions = result.global_var("main")(termir.const(5))
    use = termir.ir.function([], termir.ir.Tuple([functions[i]() for i in range(3)]))
    assert termir.run(result.add("use", use), entry="use") == (5, 2, -5)


def test_cps_refuses_what_it_cannot_wrap():
    with pytest.raises(UnsupportedError, match="cannot be wrapped"):
        get_pass("to_cps")(termir.parse(main("Cons(fn () { %x }, Nil)")))


def test_the_abstract_machine():
    machine = abstract_machine.machine
    assert set(machine) == {"main", "main_cps", "eval", "lookup", "apply"}
    assert not any(find_all(f.body, Function) for f in machine.values())
    assert termir.run(machine, abstract_machine.program) == Data("Number", (41,))


POWER = "def @p(%x: int32, %n: int32) -> int32 { if (%n == 0) { 1 } else { %x * @p(%x, %n - 1) } }"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (POWER + main("@p(%x, 2)"), main("%x * (%x * 1)")),
        (POWER + main("@p(2, 10) + %x"), main("1024 + %x")),
        (POWER + main("@p(2, %x)"), POWER + main("@p(2, %x)")),
        (main("@foldl(fn (%a, %b) { %a - %b }, %x, Cons(1, Cons(%x, Nil)))"), main("%x - 1 - %x")),
        (main("@iterate(@compose(fn (%y) { %y * %x }, @id), 2)(3)"), main("3 * %x * %x")),
        (main("let %r = ref(fn (%y: int32) { -%y }); ref_read(%r)(%x)"), main("-%x")),
        (LOOP + main("@loop(0)"), LOOP + main("@loop(0)")),
    ],
)
def test_partial_evaluation(before, after):
    found = get_pass("to_graph_normal_form")(
        get_pass("partial_evaluate", fuel=2000)(termir.parse(before))
    )
    expected = termir.parse(after)
    assert set(found) == set(expected)
    assert termir.alpha_equal(found["main"].replace(pure=True), expected["main"]), termir.dumps(
        found
    )


def test_partial_evaluation_runs_a_loop_over_cells():
    text = """let %i = ref(0); let %total = ref(%x);
    let %loop = fn () -> () {
      if (ref_read(%i) < 3) {
        ref_write(%total, ref_read(%total) * %x); ref_write(%i, ref_read(%i) + 1); %loop()
      } else { () }
    };
    %loop(); ref_read(%total)"""
    result = get_pass("partial_evaluate")(termir.parse(main(text)))
    assert not {"ref_read", "less"} & set(termir.analysis.count_ops(result))
    assert termir.run(result, 2) == 16


def test_partial_evaluation_minds_cells_that_may_be_the_same():
    text = """let %a = ref(1); let %b = ref(2);
    let %either = if (%x > 0) { %a } else { %b };
    ref_write(%either, 3); let %first = ref_read(%a);
    ref_write(%a, 4); (%first, ref_read(%either))"""
    result = get_pass("partial_evaluate")(termir.parse(main(text)))
    assert [termir.run(result, x) for x in (1, 0)] == [(3, 4), (1, 3)]


def test_specialising_an_interpreter_compiles():
    interpreter = abstract_machine.INTERPRETER.partition("def @main")[0]
    program = "App(Lam(Plus(Var(0), Var(0))), Plus(Num(%x), Num(1)))"
    result = get_pass("partial_evaluate")(
        termir.parse(interpreter + main(f"@eval({program}, Empty)"))
    )
    assert list(result) == ["main"]
    assert "match" not in termir.dumps(result)
    assert termir.run(result, 4) == Data("Number", (10,))


@pytest.mark.parametrize(
    "text",
    [
        "type T { Wrap(fn(T) -> int32) }"
        + main("let %w = fn (%t: T) { match (%t) { Wrap(%f) => %f(%t) } }; %w(Wrap(%w))"),
        main("let %r = ref(fn () { 0 }); ref_write(%r, fn () { ref_read(%r)() }); ref_read(%r)()"),
        "def @f(%n: int32) -> int32 { if (%n < 0) { 0 } else { @f(%n + 1) + @f(%n + 2) } }"
        + main("@f(0)"),
        "def @f[A](%a: A) -> int32 { @f((%a, %a)) }" + main("@f(1)"),
        "def @f(%l: List[int32]) -> int32 { @f(Cons(1, %l)) }" + main("@f(Nil)"),
    ],
)
def test_partial_evaluation_ends_on_divergent_programs(text):
    result = get_pass("partial_evaluate", fuel=2000)(termir.parse(text))
    termir.check(result)
    with pytest.raises(termir.eval.BudgetError):
        termir.run(result, 1, steps=1000)


def test_partial_evaluation_bounds_growth():
    assert len(termir.dumps(get_pass("partial_evaluate", fuel=500)(doubling(40)))) < 20_000


def test_a_parameter_that_is_only_passed_on_is_unused():
    rewrites(
        "remove_unused_parameters",
        "def @f(%n: int32, %u: int32) -> int32 { if (%n < 0) { %n } else { @f(%n - 1, %u * 2) } }"
        + main("@f(%x, %x)"),
        "def @f(%n: int32) -> int32 { if (%n < 0) { %n } else { @f(%n - 1) } }" + main("@f(%x)"),
    )


def test_a_size_is_told_by_a_parameter_that_is_needed_anyway():
    vector = "Tensor[(n), int32]"
    caller = "def @main(%x: Tensor[(3), int32]) {{ @f({}) }}".format
    rewrites(
        "remove_unused_parameters",
        f"def @f<n>(%a: {vector}, %b: {vector}) {{ let %dead = %a; %b }}" + caller("%x, -%x"),
        f"def @f<n>(%b: {vector}) {{ %b }}" + caller("-%x"),
    )


def test_outputs_go_through_several_callers():
    rewrites(
        "remove_unused_outputs",
        "def @f(%y: int32) { (%y + 1, %y + 2) } def @g(%y: int32) { (@f(%y).0, @f(%y).1) }"
        + main("@g(%x).1"),
        "def @f(%y: int32) { %y + 2 } def @g(%y: int32) { @f(%y) }" + main("@g(%x)"),
    )


def test_an_unused_output_of_a_dataflow_block_is_not_computed():
    rewrites(
        "remove_unused_outputs",
        "def @f(%y: int32) { dataflow { let %a = -%y; let %b = %y * 2; output %t = (%a, %b); } %t }"
        + main("@f(%x).0"),
        "def @f(%y: int32) { dataflow { let %a = -%y; output %t = %a; } %t }" + main("@f(%x)"),
    )


def test_a_chain_of_callers_loses_its_outputs_in_one_round():
    chain = [
        f"def @f{i + 1}(%y: int32) {{ let %t = @f{i}(%y); let %u = %t.1 * 2; (%t.0 + 1, %u) }}"
        for i in range(5)
    ]
    module = termir.parse("def @f0(%y: int32) { (%y, %y) }" + " ".join(chain) + main("@f5(%x).0"))
    assert {name: new.fields for name, new in trimmed(module).items()} == {
        f"f{i}": (0,) for i in range(6)
    }
    assert termir.run(get_pass("remove_unused_outputs")(module), 1) == 6


def test_nested_tuples_are_expanded():
    rewrites(
        "expand_tuple_arguments",
        "def @f(%t: (int32, (int32, ()))) { %t.1.0 }" + main("@f((1, (%x, ())))"),
        "def @f(%a: int32, %b: int32) { %b }" + main("@f(1, %x)"),
    )


@pytest.mark.parametrize(
    "name", ["remove_unused_parameters", "remove_unused_outputs", "expand_tuple_arguments"]
)
def test_a_function_that_is_a_value_keeps_its_signature(name):
    rewrites(name, "def @f(%t: (int32, int32)) { (1, 2) }" + main("(@f, @f((%x, %x)).0)"))


def test_to_cps_of_a_branch_that_two_branches_share():
    module = termir.parse("""def @main(%x: int32) {
      %0 = if (%x > 0) { let %a = @id(%x); %a + @id(1) } else { 2 };
      if (%x > 5) { let %b = %x * 2; %b + %0 } else { let %c = %x * 3; %c * %0 }
    }""")
    result = termir.get_pass("to_cps")(module)
    assert [termir.run(result, x) for x in (1, 6)] == [6, 19]


def test_the_contract_of_cps_lets_a_wrapper_wait_for_a_function_from_outside():
    params = "%x: int32, %apply: fn (fn (int32) -> int32) -> int32"
    to_cps = get_pass("to_cps")
    after = to_cps(termir.parse(main("%apply(fn (%y: int32) { %y * %x }) + 1", params)))
    assert to_cps.contract(after)
    assert not to_cps.contract(
        termir.parse("""def @main(%f: fn (fn (int32) -> Any) -> Any, %k: fn (int32) -> Any) -> Any {
          let %first = %f(%k);
          %f(%k)
        }""")
    )


def test_cps_refuses_a_function_in_a_polymorphic_closure_without_a_type():
    module = termir.parse("""
        def @same[A](%a: A) -> A { %a }
        def @delay[A](%a: A) -> Any { make_closure(@same[A], (%a,)) }
        def @main(%x: int32) {
          let %delayed = @delay(fn (%y: int32) { %y + %x });
          invoke_pure_closure[fn (int32) -> int32](%delayed, ())(%x)
        }""")
    assert termir.run(module, 2) == 4
    with pytest.raises(UnsupportedError, match="untyped closure"):
        get_pass("to_cps")(module)

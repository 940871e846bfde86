"""Every functional pass keeps results and effects: alone, in random orders, and on deep code."""

import random

import numpy as np
import pytest

import termir
from termir import Module, var
from termir.ir import GlobalVar, If, Var, function, let
from termir.passes import Pipeline, parse_passes
from termir.testing import Case, check_pass
from tests.support.outside import slow

PASSES = [
    "to_a_normal_form",
    "to_graph_normal_form",
    "eta_expand(expand_constructor=True, expand_global_var=True)",
    "inline_functions",
    "inline_private_functions",
    "lambda_lift",
    "to_cps",
    "partial_evaluate",
    "remove_unused_parameters",
    "remove_unused_outputs",
    "expand_tuple_arguments",
]

RELAY = [
    """def @main(%x: int32) {
      let %l = Cons(%x, Cons(2, Nil));
      (@length(@map(Some, %l)), @foldl(fn (%a, %f) { %f(%a) }, %x, Cons(@id, Nil)))
    }""",
    """def @split(%t: (int32, (int32, ())), %r: Ref[int32], %unused: int32) {
      ref_write(%r, ref_read(%r) + %t.0);
      (%t.0, %t.1.0 * 2, ref_read(%r))
    }
    def @main(%x: int32) {
      let %r = ref(1);
      let %a = @split((%x, (3, ())), %r, %x);
      let %t = (%a.2, (%x, ()));
      let %b = @split(%t, %r, 0);
      (%b.1, ref_read(%r))
    }""",
    """def @keep[A](%a: A, %n: int32) -> A {
      let %pair = fn [B](%b: B) { (%a, %b, %n) };
      let %loop = fn (%i: int32) -> A {
        let %again = fn () { %loop(%i - 1) };
        if (%i <= 0) { %pair(True).0 } else { %again() }
      };
      %loop(%pair(%n).1)
    }
    def @main(%x: int32) { (@keep(%x, %x), @keep((1f, %x), 2)) }""",
    """def @even(%n: int32) -> bool { if (%n == 0) { True } else { @odd(%n - 1) } }
    def @odd(%n: int32) -> bool { if (%n == 0) { False } else { @even(%n - 1) } }
    def @main(%x: int32) {
      let %r = ref(fn (%y: int32) { %y });
      ref_write(%r, fn (%y) { if (@even(%y)) { %y } else { ref_read(%r)(%y + %x) } });
      (ref_read(%r)(1), @iterate(@compose(fn (%y) { %y + %x }, @id), 3)(1))
    }""",
]

RELAX = """
@I.ir_module
class Module:
    outside = R.ExternFunc("outside")

    @T.prim_func(private=True)
    def kernel(A: T.Buffer((4,), "float32"), B: T.Buffer((4,), "float32")):
        T.evaluate(0)

    @R.function(private=True)
    def sized(a: R.Tensor(("n",), "float32"), b: R.Tensor(("m",), "float32"), c: R.Tensor):
        n, m = T.int64(), T.int64()

        @R.function
        def fill(k: R.Tensor((), "float32")):
            return R.full(R.shape([n + m]), k)

        with R.dataflow():
            y = fill(R.sum(a))
            R.output(y)
        return (y, a)

    @R.function
    def low(x: R.Tensor((4,), "float32")):
        return R.call_tir(Module.kernel, (x,), out_ty=R.Tensor((4,), "float32"))

    @R.function
    def main(x: R.Tensor(("p",), "float32")):
        with R.dataflow():
            u = R.unique(x)
            t = Module.sized(u, x, x)
            y = t[0]
            R.output(y)
        return y
"""


def written_cases():
    cases = [Case(termir.parse(text), (np.array(5, "int32"),)) for text in RELAY]
    return [*cases, Case(termir.parse(RELAX, "tvmscript"), (np.array([1, 1, 2], "float32"),))]


@pytest.mark.parametrize("text", PASSES)
def test_alone(text):
    (strategy,) = parse_passes(text)
    assert strategy.contract is not None
    assert check_pass(strategy, examples=30, programs=written_cases()).changed


@pytest.mark.parametrize("text", PASSES)
def test_the_contract_can_fail(text):
    (strategy,) = parse_passes(text)
    assert not all(strategy.contract(case.module) for case in written_cases())


@slow
@pytest.mark.parametrize("seed", range(16))
def test_in_random_order(seed):
    steps = parse_passes(", ".join(random.Random(seed).choices([*PASSES, "canonicalize"], k=5)))
    pipeline = Pipeline(*steps, check=True).described("pipeline", steps[-1].contract)
    assert check_pass(pipeline, examples=5, seed=seed, programs=written_cases()).changed


@slow
@pytest.mark.parametrize("text", PASSES)
def test_then_defunctionalize(text):
    pipeline = Pipeline(text, "defunctionalize", check=True)
    assert check_pass(pipeline, examples=5, programs=written_cases()).changed
    assert termir.get_pass("defunctionalize").contract(pipeline(termir.parse(RELAY[3])))


def test_a_polymorphic_closure_that_a_recursive_one_captures_cannot_become_data():
    with pytest.raises(termir.TermirError, match="polymorphic type"):
        Pipeline("lambda_lift, defunctionalize")(termir.parse(RELAY[2]))


@pytest.mark.parametrize("text", PASSES)
def test_extern_and_low_level_functions_are_stepped_over(text):
    module = termir.parse(RELAX, "tvmscript")
    result = Pipeline(text)(module)
    assert [result[name] is module[name] for name in ("outside", "kernel")] == [True, True]


@pytest.mark.parametrize("text", PASSES)
@slow
def test_nesting_deeper_than_the_python_stack(text):
    a, x, c = var("a"), var("x"), var("c", (), "bool")
    helper = function([a, var("unused")], a + a)
    body = GlobalVar("helper", helper.ty)(x, x)
    for level in range(1200):
        inner = function([], body)
        f = Var("f", inner.ty)
        body = If(c, body, x) if level % 2 else let([(f, inner)], f())
    module = Module({"helper": helper, "main": function([x, c], body)})
    assert termir.run(Pipeline(text)(module), 2.0, True) == 4.0


@pytest.mark.parametrize("text", PASSES[3:])
def test_a_bare_term_is_refused(text):
    with pytest.raises(termir.TermirError, match="takes a Module"):
        parse_passes(text)[0](var("x") + 1)

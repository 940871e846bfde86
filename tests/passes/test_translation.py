"""Passes that are an analysis and a translation."""

import pytest

import termir
from termir import ops
from termir.analysis import DefUse
from termir.ir import Call, Function, If, SeqExpr, TensorType, VarBinding
from termir.passes import Translation, holds, map_functions, module_pass, rebuilt, retype
from termir.term import find_all, free_vars, postorder
from termir.testing import Dice, Generator, Options, Refuted, check_pass
from termir.tools import explain

MODULES = [Generator(Options(size=15)).case(Dice(seed)).module for seed in range(20)]
TWICE = termir.parse("""
def @twice(%x: float32) { let %y = %x + %x; %y }
def @main(%x: float32) { @twice(%x) }
""")


@module_pass
def subtract_for_add(module):
    translate = Translation()

    @translate.register(Call)
    def call(old):
        new = yield from rebuilt(old)
        return ops.subtract(*new.args) if new.op is ops.add else new

    return translate.module(module)


def test_a_translation_without_cases_changes_nothing():
    identity = module_pass(lambda module: Translation().module(module), "identity")
    assert all(identity(module) is module for module in MODULES)


def test_a_case_for_bindings_decides_which_of_their_parts_are_translated():
    translate = Translation()
    translate.register(VarBinding)(lambda binding: binding)
    translate.register(Call)(lambda call: pytest.fail("no case asked for this call"))
    assert translate(TWICE["twice"]) is TWICE["twice"]


def test_retyping_reaches_variables_signatures_and_callers():
    double = TensorType((), "float64")
    result = retype(TWICE, {TensorType((), "float32"): double})
    termir.check(result)
    assert find_all(result["main"], TensorType) == [double]


def test_explain_and_the_pass_tests_see_a_module_pass():
    assert "step subtract_for_add, after 0 firings: changed @twice\n" in str(
        explain(subtract_for_add, TWICE)
    )
    with pytest.raises(Refuted, match="the pass subtract_for_add is wrong"):
        check_pass(subtract_for_add, examples=0, programs=[TWICE])
    with pytest.raises(termir.TermirError, match="subtract_for_add takes a Module"):
        subtract_for_add(termir.var("x"))


def test_an_error_names_its_function():
    def refuse(name, function):
        raise termir.TermirError("no")

    with pytest.raises(termir.TermirError, match="in @twice: no"):
        map_functions(TWICE, refuse)


def test_holds_agrees_with_a_walk():
    for function in (f for module in MODULES for _, f in module.functions()):
        inside = postorder(*function.children())
        for kind in (If, Function):
            assert holds(function, kind) == (kind in map(type, inside))
        assert holds(function, ops.add) == any(getattr(t, "op", None) is ops.add for t in inside)


def test_the_def_use_graph_follows_free_variables():
    for code in (c for m in MODULES for f in m.values() for c in find_all(f, SeqExpr)):
        graph = DefUse(code.bindings())
        assert graph.uses == [free_vars(binding) for binding in graph.bindings]
        edges = {
            (i, j)
            for j, user in enumerate(graph.bindings)
            for i, binding in enumerate(graph.bindings[:j])
            if {binding.var, *binding.sizes} & {*free_vars(user)}
        }
        assert {(i, j) for j, needs in enumerate(graph.needs) for i in needs} == edges
        assert {(i, j) for i, users in enumerate(graph.users) for j in users} == edges

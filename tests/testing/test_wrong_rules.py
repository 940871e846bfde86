import pytest

from benchmarks.mutants import mutants
from benchmarks.wrong_passes import PASSES
from benchmarks.wrong_rules import RULES
from termir import ops, rule, wildcards
from termir.ir import Call
from termir.term import transform
from termir.testing import Refuted, check_pass, check_rule, examine_rule, registered_rules


def test_there_are_enough():
    assert len(RULES) >= 50


@pytest.mark.parametrize("pair", RULES, ids=lambda pair: pair.wrong.name)
def test_a_wrong_rule_is_refuted_and_its_twin_passes(pair):
    with pytest.raises(Refuted) as refuted:
        check_rule(pair.wrong)
    assert len(refuted.value.counterexample.case.operators()) <= 4
    check_rule(pair.right, examples=12)


@pytest.mark.parametrize("pair", PASSES, ids=lambda pair: pair.wrong.name)
def test_a_sabotaged_pass_is_refuted_and_its_twin_passes(pair):
    with pytest.raises(Refuted) as refuted:
        check_pass(pair.wrong)
    found = refuted.value.counterexample
    assert len(found.case.operators()) <= 5
    check_pass(pair.right, examples=20, programs=[found.case])


def test_a_pass_that_ignores_attributes_is_refuted():
    def merge_alike(module):
        first = {}

        def merged(term):
            is_pure = isinstance(term, Call) and not term.effect
            return first.setdefault((term.op, term.args, term.ty), term) if is_pure else term

        return module.updated({name: transform(f, merged) for name, f in module.functions()})

    with pytest.raises(Refuted):
        check_pass(merge_alike)


def test_mutants_of_a_rule_are_refuted():
    (original,) = [each for each in registered_rules() if each.name == "add_then_sub"]
    verdicts = {
        words: examine_rule(mutant, examples=150).verdict for _, words, mutant in mutants(original)
    }
    assert verdicts["x and y"] == verdicts["without the guard"] == "refuted"


def test_a_tile_may_add_an_axis():
    x, a, n = wildcards("x a n")
    before, after = ops.tile(ops.flip(x, axis=a), repeats=n), ops.tile(x, repeats=n)
    with pytest.raises(Refuted):
        check_rule(rule("flip_last", before, ops.flip(after, axis=a)))

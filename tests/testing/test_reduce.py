import pytest

import termir
from termir import ops
from termir.cli import main
from termir.ir import BlockBuilder, Module
from termir.testing import Case, Dice, Generator, Options, reduce_case, reduce_module


def uses(op):
    return lambda module: any(call.op is op for call in Case(module, ()).operators())


def test_random_programs_shrink_to_the_call_that_matters():
    generator = Generator(Options(size=30))
    cases = [generator.case(Dice(seed)) for seed in range(40)]
    cases = [case for case in cases if uses(ops.subtract)(case.module)][:12]
    assert len(cases) == 12
    for case in cases:
        small = reduce_case(case, lambda c: uses(ops.subtract)(c.module))
        termir.check(small.module)
        assert len(small.inputs) == len(small.module["main"].params)
        assert len(small.operators()) <= 2, small


def long_program(length):
    x = termir.var("x", (8, 8))
    builder = BlockBuilder([x])
    with builder.dataflow():
        for step in range(length):
            x = builder.emit(ops.tanh(x) if step == length // 3 else x @ x)
        x = builder.output(x)
    return Module({"main": builder.function(x, global_symbol="main")})


def test_a_long_program_takes_few_tests():
    tested = []
    small = reduce_module(long_program(400), lambda m: tested.append(m) or uses(ops.tanh)(m))
    assert termir.alpha_equal(small, termir.parse("def @main(%x: float32) { tanh(%x) }"))
    assert len(tested) < 100


def test_tensors_are_not_emptied():
    small = reduce_module(long_program(2), uses(ops.matmul))
    assert {param.ty.shape for param in small["main"].params} == {(1,)}


def test_inputs_go_where_dead_functions_must_stay():
    big = termir.parse("def @dead(%y: float32) { tanh(%y) } def @main(%x: int32) { 1 }")
    assert reduce_module(big, uses(ops.tanh))["main"].params == ()


def test_the_number_of_tests_can_be_limited():
    tested = []
    reduce_module(long_program(100), lambda m: tested.append(m) or False, tests=3)
    assert len(tested) == 3


@pytest.fixture
def file(tmp_path):
    termir.save(long_program(30), path := tmp_path / "a program.rly")
    return str(path)


@pytest.mark.parametrize(
    "options",
    [
        ["--test", "! grep -q tanh"],
        ["--test", "grep -q tanh {}"],
        ["--test", "cat {}; exit 3", "--match", "tanh"],
        ["--test", "if grep -q tanh {}; then sleep 30; fi", "--timeout", "0.2"],
    ],
)
def test_the_command(file, tmp_path, options):
    assert main(["reduce", file, *options, "-o", str(out := tmp_path / "small.json")]) == 0
    assert [call.op for call in Case(termir.load(out), ()).operators()] == [ops.tanh]


@pytest.mark.parametrize("command", ["true", "no-such-command-anywhere"])
def test_a_command_that_shows_no_fault_is_refused(file, command):
    assert main(["reduce", file, "--test", command]) == 2


def test_no_candidate_is_tested_twice():
    tested = []

    def still_fails(module):
        tested.append(termir.dumps(module))
        return uses(ops.exp)(module) and uses(ops.negative)(module)

    text = "def @main(%x: float32) { let %a = exp(%x); let %b = -%a; let %c = tanh(%b); abs(%c) }"
    assert len(Case(reduce_module(termir.parse(text), still_fails), ()).operators()) == 2
    assert len(set(tested)) == len(tested)

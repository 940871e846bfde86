import numpy as np
import pytest
from hypothesis import HealthCheck, find, given, settings
from hypothesis import strategies as st

import termir
from termir import ir, ops, rule, testing, wildcards
from termir.eval import EvalError, evaluate
from termir.term import TermirError, postorder
from termir.testing import Dice, Generator, Options, Palette
from termir.testing.generate.calls import default_operators, draw_call
from termir.testing.generate.terms import LIBRARY_TYPES

quick = settings(
    max_examples=40, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)


@pytest.fixture(scope="module")
def programs():
    generator = Generator(Options())
    return [generator.case(Dice(seed)) for seed in range(300)]


def test_programs_are_well_formed_and_nearly_all_run(programs):
    failures = 0
    for case in programs:
        termir.check(case.module)
        try:
            case.run()
        except EvalError:
            failures += 1
    assert failures <= 6


def test_programs_reach_every_kind_of_node(programs):
    found = {type(term).__name__ for c in programs for term in postorder(*c.module.values())}
    concrete = {
        name
        for name, kind in vars(ir).items()
        if isinstance(kind, termir.term.Kind) and not kind.is_abstract
    }
    assert concrete - found <= {"PrimFunc", "TypeDef"}


def test_closures_are_returned_and_stored(programs):
    types = {t for c in programs for t in postorder(*c.module.values()) if isinstance(t, ir.Type)}
    holders = {type(t) for t in types if any(type(part) is ir.FuncType for part in t.children())}
    assert holders >= {ir.FuncType, ir.TupleType, ir.DataType, ir.RefType}


def test_every_operator_gets_calls_that_run():
    def calls(op):
        for seed in range(30):
            palette = Palette([2, 3], [("float32", "int32", "bool")[seed % 3]])
            yield draw_call(Dice(seed), op, palette) is not None

    assert [op.name for op in default_operators() if not any(calls(op))] == []


def test_a_seed_gives_the_same_program():
    first, second = (Generator(Options()).case(Dice(5)) for _ in range(2))
    assert repr(first) == repr(second)


def test_a_new_operator_joins_in_from_its_record():
    @ir.operator("test.roll")
    def roll(x: ir.TensorType, *, shift: int, axis: int = 0, mode: str = "left") -> ir.Type:
        if mode not in ("left", "right") or not -x.ndim <= axis < x.ndim:
            raise ir.TypeCheckError("no such mode or axis")
        return x

    roll.meaning(lambda x, *, shift, axis, mode: np.roll(x, shift, axis))
    try:
        assert roll in default_operators()
        generator = Generator(Options(operators=[roll], features=()))
        calls = [call for seed in range(20) for call in generator.case(Dice(seed)).operators()]
    finally:
        del ir.OPERATORS["test.roll"]
    assert {call.op for call in calls} == {roll}
    assert {call.attrs["mode"] for call in calls} == {"left", "right"}
    assert len({call.attrs["shift"] for call in calls}) > 2


def test_an_unknown_feature_is_refused():
    with pytest.raises(TermirError, match="no feature 'lambdas'"):
        testing.cases(without=["lambdas"])


@quick
@given(testing.cases())
def test_hypothesis_draws_well_formed_programs(case):
    termir.check(case.module)
    assert len(case.inputs) == len(case.module["main"].params)


@quick
@given(testing.modules(features=["dataflow"], operators=["add", "exp"], dtypes=["float64"]))
def test_options_limit_what_is_drawn(module):
    terms = postorder(*module.values())
    assert {t.op.name for t in terms if type(t) is ir.Call} <= {"add", "exp"}
    assert {t.dtype for t in terms if type(t) is ir.TensorType} == {"float64"}
    assert not any(type(t) in (ir.If, ir.Apply, ir.MatchCast) for t in terms)


@quick
@given(st.data())
def test_an_expression_has_the_type_asked_for(data):
    ty = data.draw(testing.tensor_types())
    expression = data.draw(testing.expressions(ty, operators=["add", "negative", "reshape"]))
    termir.check(expression)
    assert evaluate(expression).shape == ty.shape


@quick
@given(st.data())
def test_a_value_has_its_type(data):
    ty = data.draw(testing.types(without=["closures", "references"]))
    x = ir.Var("x", ty)
    module = ir.Module({"main": ir.function([x], x)}, LIBRARY_TYPES)
    value = data.draw(testing.values(ty, hostile=True))
    assert testing.same_value(termir.run(module, value), value)


@pytest.mark.parametrize(
    "wanted",
    [np.isnan, np.isinf, lambda a: (a == 0) & np.signbit(a), lambda a: (a != 0) & (abs(a) < 1e-40)],
)
def test_hostile_values_hold_the_edges(wanted):
    arrays = testing.values(ir.TensorType((4,), "float32"), hostile=True)
    assert wanted(
        find(arrays, lambda a: wanted(a).any(), settings=settings(quick, max_examples=500))
    ).any()


def test_hypothesis_shrinks_programs():
    def multiplies(case):
        return any(call.op is ops.multiply for call in case.operators())

    drawn = testing.cases(features=(), operators=["add", "multiply"])
    assert len(find(drawn, multiplies, settings=quick).operators()) == 1


x, p = wildcards("x p")


@quick
@given(testing.instances(rule("r", ops.sum(x, axis=p), x, when=lambda p: len(p) == 2)))
def test_instances_meet_the_guard(case):
    (call,) = [call for call in case.operators() if call.op is ops.sum]
    assert len(call.attrs["axis"] or call.args[0].ty.shape) == 2

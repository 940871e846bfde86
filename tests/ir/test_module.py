import numpy as np
import pytest

import termir
from termir import BlockBuilder, Module, TermirError, const, function, ops, var
from termir.ir import (
    CheckError,
    DataType,
    Function,
    If,
    SizeVar,
    TensorType,
    TypeCheckError,
    TypeDef,
    let,
    mismatch,
)


def test_adding_leaves_the_old_module_as_it_was():
    x, empty = var("x"), Module()
    assert list(empty.add("f", function([x], x))) == ["f"]
    assert not len(empty)


def test_adding_reports_a_free_variable():
    with pytest.raises(CheckError, match="y is free"):
        Module().add("f", function([], var("y")))


def test_updating_checks_the_callers():
    module = termir.parse("def @f(%x: int32) { %x } def @main() { @f(1) }")
    x = var("x", (2,), "float32")
    with pytest.raises(TypeCheckError, match="argument 1 of f"):
        module.add("f", function([x], x))


def test_kinds_are_checked():
    module = termir.parse("type Box[A] { Box(A) } def @main() { 0 }")
    with pytest.raises(TypeCheckError, match="Box takes 1 type arguments"):
        module.add_type(TypeDef.of("Crate", {"Crate": (DataType("Box"),)}))


def test_a_match_must_be_exhaustive():
    text = "def @main(%l: List[int32]) { match (%l) { Nil => 0, Cons(%h, Nil) => %h } }"
    with pytest.raises(TermirError, match=r"no clause for Cons\(_, Cons"):
        termir.parse(text)


def test_the_builder_infers_symbolic_types():
    n = SizeVar("n")
    builder = BlockBuilder([x := var("x", (n, 4))])
    with builder.dataflow():
        y = builder.output(ops.concat([x, builder.emit(x + x)]))
    assert y.ty is TensorType((n * 2, 4), "float32")
    assert termir.run(builder.function(y), np.ones((3, 4), "float32")).shape == (6, 4)


def test_a_dataflow_variable_stays_in_its_block():
    builder = BlockBuilder([x := var("x")])
    with builder.dataflow():
        y = builder.emit(x + x)
    with pytest.raises(CheckError, match="outside its dataflow block"):
        Module().add("main", builder.function(y))


def test_constants_intern_by_bits_and_own_their_data():
    array = np.zeros(2, "float32")
    zeros = const(array)
    array[0] = 1
    assert zeros is const([0.0, 0.0])
    assert zeros is not const([0.0, -0.0])
    assert const(float("nan")) is const(float("nan"))


def test_modules_are_equal_up_to_bound_names():
    left = termir.parse("def @main(%a: int32) { let %b = %a + 1; %b }")
    assert termir.alpha_equal(left, termir.parse("def @main(%x: int32) { let %y = %x + 1; %y }"))
    found = mismatch(left, termir.parse("def @main(%x: int32) { let %y = %x + 2; %y }"))
    assert (found.left, found.right) == (const(1), const(2))
    assert found.place.startswith("@main")


def test_a_shared_branch_is_checked_for_its_variables_in_each_scope():
    c, a = termir.var("c", (), "bool"), termir.var("a", ())
    shared = If(c, a, -a)
    body = If(c, let([(a, termir.const(1.0))], shared), shared)
    with pytest.raises(CheckError, match="a is free"):
        termir.check(Function((c,), body))

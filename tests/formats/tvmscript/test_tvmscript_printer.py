"""Printing terms that no TVMScript text would have made."""

import ast

import numpy as np
import pytest

import termir
from termir import const, ops, var
from termir.formats.tvmscript import dumps, parse
from termir.ir import (
    UNIT,
    BlockBuilder,
    DataType,
    FuncType,
    If,
    Module,
    PrimFunc,
    SizeVar,
    Tuple,
    TypeDef,
    UnsupportedError,
    Var,
    function,
    let,
)
from tests.conformance.programs import read_with_tvm
from tests.support.outside import needs_tvm

x, flag = var("x", (2,)), var("flag", (), "bool")
INPUTS = {"float32": np.float32([0.5, -2]), "bool": np.bool_(True)}


def main(body, params=(x, flag)):
    return Module({"main": function(params, body, global_symbol="main")})


def doubled(times):
    term = x
    for _ in range(times):
        term = ops.maximum(term, term)
    return term


def awkward_names():
    names = ["R", "cls", "if", "a.b", "0", "", "x", "x", "x_1", "ﬁ", "fi", "x\ny = 1", "данные"]
    builder, term = BlockBuilder([x, flag]), x
    for name in names:
        term = builder.emit(term + x, name)
    return main(builder.finish(term))


def branch_in_dataflow():
    builder = BlockBuilder()
    with builder.dataflow():
        result = builder.output(builder.emit(x * x) + If(flag, -x, x))
    return main(builder.finish(result))


def shared_with_dataflow():
    builder = BlockBuilder()
    with builder.dataflow():
        result = builder.output(ops.exp(x * x))
    return main(builder.finish(result + x * x))


def shared_block():
    y = var("y", (2,))
    block = let([(y, x * x)], y + y)
    return main(If(flag, block, -block) + block)


def local_function():
    y = var("x", (2,))
    scale = function([y], y * ops.exp(x))
    return main(scale(scale(ops.exp(x))))


def sizes_of_one_name():
    a, b = var("n", (SizeVar("n"),)), var("n", (SizeVar("n"),))
    return main(ops.concat([a, b]), (a, b))


def constants():
    values = [const(v, "float32") for v in (-0.0, np.inf, np.nan, 0.1, 1e-45)]
    values += [const(0.1, "bfloat16"), const([True, False]), const(np.zeros((0, 2)))]
    return main(Tuple((*values, const(2**64 - 1, "uint64"), const([[1, 2]], "int8"))))


PROGRAMS = [
    lambda: main(doubled(60)),
    lambda: main(If(flag, x * x, x) + x * x),
    lambda: main(Tuple((Tuple((x, -x))[1], Tuple()))),
    awkward_names,
    branch_in_dataflow,
    shared_with_dataflow,
    shared_block,
    local_function,
    sizes_of_one_name,
    constants,
]


def as_bytes(value):
    return [*map(as_bytes, value)] if isinstance(value, tuple) else (value.dtype, value.tobytes())


def result(module):
    return as_bytes(termir.run(module, *(INPUTS[p.ty.dtype] for p in module["main"].params)))


@pytest.mark.parametrize("make", PROGRAMS)
def test_the_text_computes_the_same_and_is_in_normal_form(make):
    module = make()
    again = parse(dumps(module))
    assert result(again) == result(module)
    assert termir.alpha_equal(parse(dumps(again)), again)


@needs_tvm
@pytest.mark.parametrize("make", PROGRAMS)
def test_tvm_reads_the_text_and_we_read_what_it_prints(make):
    module = make()
    printed_by_tvm = read_with_tvm(dumps(module)).script(show_meta=True)
    assert result(parse(printed_by_tvm)) == result(module)


def test_a_deep_shared_term_takes_a_line_for_each_node():
    assert dumps(main(doubled(20_000))).count("R.maximum") == 20_000


def test_text_stays_text():
    text = '"""\nimport os  # \\ \u2028 é'
    module = parse(dumps(Module({"a b": function([x], ops.print(x, format=text), note=text)})))
    assert module["a_b"].attrs["note"] == text
    assert next(module["a_b"].body.bindings()).value.attrs["format"] == text


def test_a_low_level_function_takes_the_name_and_privacy_that_the_module_gives_it():
    low = parse("@T.prim_func\ndef old(A: T.Buffer((2,))):\n    A[0] = 1")["old"]
    text = dumps(Module({"new": low.replace(attrs=low.attrs.without("global_symbol"))}))
    assert ast.parse(text) and not parse(text).is_public("new")


def nested(wrap, depth):
    term = x
    for _ in range(depth):
        term = wrap(term)
    return main(term)


@pytest.mark.parametrize(
    "make, cause",
    [
        (lambda: Module(types=[TypeDef.of("Unit", {"unit": ()})]), "no data types"),
        (lambda: main(x, [x, Var("list", DataType("List"))]), "no data types"),
        (lambda: main(ops.ref(x)), "no references"),
        (lambda: main(x, []), "x is free"),
        (lambda: main(ops.opaque_op("a-b")(x, ty_args=x.ty)), "cannot spell"),
        (lambda: Module({"f": PrimFunc("import os", FuncType((), UNIT))}), "not one T.prim_func"),
        (lambda: nested(lambda term: If(flag, term, x), 200), "indentation"),
        (lambda: nested(lambda term: If(flag, term, term), 40), "unfold"),
        (lambda: nested(lambda term: Tuple((term,)), 300), "too deeply"),
        (lambda: nested(lambda term: Tuple((term, term)), 40), "too large"),
    ],
)
def test_what_tvmscript_cannot_express_is_named(make, cause):
    with pytest.raises(UnsupportedError, match=cause):
        dumps(make())

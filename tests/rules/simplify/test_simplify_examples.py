"""What `simplify` and `fast_math` do and refuse to do, as Relay text."""

import pytest

import termir

PARAMS = """%x: Tensor[(2, 3), float32], %y: Tensor[(2, 3), float32], %row: Tensor[(3), float32],
%i: Tensor[(2, 3), int32], %j: Tensor[(2, 3), int32], %p: Tensor[(2, 3), bool],
%h: Tensor[(2, 3), float16], %d: Tensor[(?, 3), float32], %e: Tensor[(?, 3), float32],
%u: Tensor[(2, 1, 3), float32]"""

ONES = 'ones(shape=[2, 3], dtype="float32")'

EXACT = {
    "(%x * 1f - 0f) + negative(%y)": "%x - %y",
    "%x + -0f": "%x",
    "%d / 1f": "%d",
    f"%x * {ONES}": "%x",
    '%d * ones(shape=[1, 3], dtype="float32")': "%d",
    "%d * ones_like(%d)": "%d",
    "(%i + 0) * 1": "%i",
    "((%i + 3) - 1) + 5": "%i + 7",
    "(%i + %j) - %j": "%i",
    "%j + (%i - %i)": "%j",
    "nn.relu(maximum(%x, 0f))": "nn.relu(%x)",
    "abs(negative(abs(%x)))": "abs(%x)",
    "logical_not(%i < %j)": "%i >= %j",
    "where(logical_not(logical_and(%p, True)), %x, %y)": "where(%p, %y, %x)",
    "where(1 < 2, %x, %row)": "%x",
    "where(%p, 1f, 0f)": 'cast(%p, dtype="float32")',
    'cast(cast(%h, dtype="float32"), dtype="float16")': "%h",
    'cast(cast(%i, dtype="int64"), dtype="int8")': 'cast(%i, dtype="int8")',
    "reshape(reshape(%x, newshape=[6]), newshape=[3, 2])": "reshape(%x, newshape=[3, 2])",
    "reshape(transpose(%u, axes=[1, 0, 2]), newshape=[6])": "reshape(%u, newshape=[6])",
    "squeeze(expand_dims(%d, axis=1), axis=[1])": "%d",
    "transpose(nn.relu(transpose(%x)))": "nn.relu(%x)",
    "transpose(transpose(%x) + transpose(%y))": "%x + %y",
    "%x * broadcast_to(%row, shape=[2, 3])": "%x * %row",
    "strided_slice(%x, begin=[0, 0], end=[2, 9])": "%x",
    "let %s = split(%x, indices_or_sections=[1], axis=1); concatenate((%s.0, %s.1), axis=1)": "%x",
    "split(concatenate((%x, %y)), indices_or_sections=2).1": "%y",
    "strided_slice(concatenate((%x, %y)), begin=[2], end=[4])": "%y",
    "concatenate((concatenate((%x, %y)), %x))": "concatenate((%x, %y, %x))",
    "max(%u, axis=[1], keepdims=True)": "%u",
    "sum(sum(%i, axis=[1]), axis=[0])": "sum(%i, axis=[0, 1])",
}

INEXACT = {
    "%x + 0f": "%x",
    "%y + %x * 0f": "%y",
    "%y + (%x - %x)": "%y",
    "(%x + %y) - %y": "%x",
    "(%x * 2f) / 8f": "%x * 0.25f",
    "((%x * 2f) + 1f) * 3f": "%x * 6f + 3f",
    "%x * %row + %y * %row": "(%x + %y) * %row",
    "logical_not(%x < %y)": "%x >= %y",
    "where(%x > %y, %x, %y)": "maximum(%x, %y)",
    "power(%x, 2f)": "%x * %x",
    "sum(%u, axis=[1], keepdims=True)": "%u",
}

NEVER = [
    # A small number is not zero.
    "%x / (%x + 1e-8f)",
    "(%x - 1f) + 1e-8f",
    "(%x + 1e-8f) + 1f",
    "(%x * 1e-30f) * 1e-30f",
    "%x / %x",
    # The other operand gives the result its shape.
    "(%row + %y) - %y",
    "(%d + %e) - %e",
    "where(%p, %row, %row)",
    "where(True, %row, %y)",
    # The middle type loses digits, range or the sign.
    'cast(cast(%x, dtype="float16"), dtype="float32")',
    'cast(cast(%h, dtype="bfloat16"), dtype="float16")',
    'cast(cast(%x, dtype="int32"), dtype="float32")',
    'cast(cast(%i, dtype="float32"), dtype="int32")',
    'cast(cast(%i, dtype="uint32"), dtype="int64")',
    'cast(cast(%i, dtype="bool"), dtype="int32")',
    # Integers truncate and wrap.
    "(%i / 2) * 2",
    "(%i * 2) / 2",
    "%i / %j + %j / %j",
    "negative(%i) < negative(%j)",
    "nn.relu(abs(%i))",
    # A value with another use would be computed as well.
    "let %t = %x * %row; (%t + %y * %row, %t)",
    "let %t = max(%x, axis=[1]); (max(%t), %t)",
    "let %t = concatenate((%x, %y)); (concatenate((%t, %x)), %t)",
]


def program(body):
    return termir.parse(f"def @main({PARAMS}) {{ {body} }}")


def assert_becomes(name, before, after):
    result = termir.get_pass(name)(program(before))
    expected = termir.get_pass("canonicalize")(program(after))
    assert termir.alpha_equal(result, expected), termir.dumps(result)


@pytest.mark.parametrize("name", ["simplify", "fast_math"])
@pytest.mark.parametrize(("before", "after"), EXACT.items())
def test_exact(name, before, after):
    assert_becomes(name, before, after)


@pytest.mark.parametrize(("before", "after"), INEXACT.items())
def test_only_fast_math(before, after):
    assert_becomes("simplify", before, before)
    assert_becomes("fast_math", before, after)


@pytest.mark.parametrize("name", ["simplify", "fast_math"])
@pytest.mark.parametrize("body", [*NEVER, f"%row * {ONES}"])
def test_refused(name, body):
    assert_becomes(name, body, body)

"""Domains hold every valid value, and the generator reaches their edges."""

from itertools import product
from types import UnionType
from typing import Literal, Union, get_args, get_origin

import pytest

import termir
from termir import ops
from termir.ir import Call, Op, ShapeType, TensorType, TypeCheckError, const, domains
from termir.term import TermirError
from termir.testing import Dice, Palette
from termir.testing.generate.calls import default_operators, draw_call, will_run
from tests.support import nn_cases, op_cases

CASES = [*op_cases.CASES, *(op_cases.Case(*param.values) for param in nn_cases.CASES)]


def drawn(op, count, dtype="float32"):
    dice, palette = Dice(op.name), Palette([2, 4, 1, 3], [dtype, "int32"])
    calls = (draw_call(dice, op, palette, tries=1) for _ in range(count))
    return (call for call in calls if call is not None)


def built(case):
    family, _, name = case.name.rpartition(".")
    return case._replace(name=name).build(getattr(ops, family) if family else ops, const)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_valid_call_is_in_the_domains(case):
    call = built(case)
    assert type(call) is Call
    given = call.op.arguments(call.args, call.attrs)
    for name in call.op.attributes:
        assert given[name] in call.op.domain(name, given), name
    earlier = dict(call.attrs)
    for operand in call.op.operands[: len(call.args)]:
        value = given[operand.name]
        if operand.sort in ("TensorType", "ShapeType", "Static", "Tensors"):
            plain = value.values if type(value) is ShapeType else value
            assert plain in call.op.domain(operand.name, earlier), operand.name
        earlier[operand.name] = value


def accepted_by(annotation):
    """The classes of the values that an annotation allows."""
    origin = get_origin(annotation) or annotation
    if origin in (Union, UnionType):
        return tuple(map(accepted_by, get_args(annotation)))
    return str if origin is Literal else origin


OUTSIDERS = [*range(-7, 8), None, 0.5, -2.0, "same", (), (0,), (-1,), (1, 0), (2, 2), (1, -2, 0)]


@pytest.mark.parametrize("op", [op for op in default_operators() if op.attributes], ids=str)
def test_an_attribute_outside_its_domain_is_not_valid(op):
    """So a proof over a domain is a proof for all."""
    for call in [*drawn(op, 4), *drawn(op, 2, "int32")]:
        for name, value in product(op.attributes, OUTSIDERS):
            if not isinstance(value, accepted_by(op.attribute_types[name])):
                continue
            try:
                other = op(*call.args, **{**call.attrs, name: value})
            except TermirError:
                continue
            domain = op.domain(name, op.arguments(other.args, other.attrs))
            assert other.attrs[name] in domain or not will_run(other, {}), (other, name)


def test_every_operator_is_drawn():
    def is_drawn(op):
        return any(True for dtype in ("float32", "int32") for _ in drawn(op, 40, dtype))

    assert [op for op in default_operators() if not is_drawn(op)] == []


@pytest.mark.parametrize(
    ("op", "holds"),
    [
        (ops.nn.conv2d, lambda c: c.attrs["groups"] == 2 and c.args[0].ty.shape[1] == 4),
        (ops.nn.conv2d, lambda c: c.attrs["data_layout"] == "NHWC"),
        (ops.nn.conv2d, lambda c: not c.attrs["data_layout"].isalpha()),
        (ops.nn.conv2d, lambda c: max(c.attrs["dilation"]) > 1 and max(c.attrs["padding"]) > 1),
        (ops.nn.max_pool2d, lambda c: c.attrs["ceil_mode"] and c.attrs["layout"] == "NHWC"),
        (ops.nn.pad, lambda c: min(c.attrs["pad_width"], default=0) < 0),
        (ops.nn.pad, lambda c: c.attrs["pad_mode"] == "circular"),
        (ops.nn.attention, lambda c: (c.attrs["scale"] or 0) < 0),
        (ops.nn.attention, lambda c: c.attrs["scale"] == 0),
        (ops.nn.attention, lambda c: c.args[0].ty.shape[2] != c.args[1].ty.shape[2]),
        (ops.take, lambda c: c.attrs["mode"] == "fast" and (c.args[1].data < 0).any()),
        (ops.take, lambda c: c.attrs["mode"] == "nan"),
        (ops.scatter_nd, lambda c: c.attrs["reduction"] == "mul"),
        (ops.repeat, lambda c: c.attrs["repeats"] == 0),
        (ops.sum, lambda c: c.attrs["axis"] == ()),
    ],
)
def test_draws_reach(op, holds):
    assert any(map(holds, drawn(op, 400)))


def test_a_finite_domain_lists_just_its_members():
    x = {"x": TensorType((2, 3), "float32")}
    axes = ops.permute_dims.domain("axes", x)
    assert axes.is_finite
    listed = list(axes.cases())
    assert len(listed) == len(set(listed)) == 2 * 2**2 + 1
    assert all(case in axes for case in listed)
    assert (0, -2) not in axes and (0,) not in axes
    assert not ops.repeat.domain("repeats", {}).is_finite


def test_domains_follow_from_annotations():
    def infer(x: TensorType, *, axis: int = 0, how: Literal["a", "b"] = "a", by: int = 1):
        return x

    op, x = Op("shift", infer), termir.var("x", (2, 3))
    op.def_domains(by=lambda x, axis: domains.Ints(0, x.shape[axis]))
    given = op.arguments([x], {"axis": 1})
    assert sorted(op.domain("axis", given).cases()) == [-2, -1, 0, 1]
    assert list(op.domain("how", given).cases()) == ["a", "b"]
    assert list(op.domain("by", given).cases()) == [0, 1, 2, 3]
    with pytest.raises(TypeCheckError, match="how must be one of 'a', 'b'"):
        op(x, how="c")
    with pytest.raises(TermirError, match="no operand or attribute 'bye'"):
        op.def_domains(bye=domains.BOOL)

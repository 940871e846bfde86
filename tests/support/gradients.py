"""Gradients against finite differences, along random directions."""

import numpy as np

import termir
from termir import const, ops
from termir.eval import Data
from termir.ir import TensorType, TupleType, dtypes, let
from termir.ir import Var as Variable
from termir.testing import Case, same_value

STEP = 1e-6


def scalar_of(value):
    """A number to which each float in a tensor or tuple contributes, each in its own way."""
    if type(value.ty) is TupleType:
        parts = [scalar_of(value[i]) * (i + 1) for i in range(len(value.ty.fields))]
        return sum(parts, const(0, "float64"))
    if type(value.ty) is not TensorType or not dtypes.is_float(value.ty.dtype):
        return const(0, "float64")
    flat = ops.flatten(ops.astype(value, dtype="float64"))
    return ops.sum(flat * ops.cos(ops.cumsum(ops.ones_like(flat), axis=0)))


def with_loss(module):
    """The module whose `main` returns `scalar_of` what it did."""
    main = module["main"]
    result = Variable("result", main.body.ty)
    body = let([(result, main.body)], scalar_of(result))
    return module.updated({"main": main.replace(body=body, ret_ty=body.ty)})


def floats_in(value):
    if isinstance(value, (tuple, Data)):
        return [a for part in getattr(value, "fields", value) for a in floats_in(part)]
    return [value] if isinstance(value, np.ndarray) and value.dtype.kind == "f" else []


def moved(value, steps):
    """The value with the next of `steps` added to each of its float tensors."""
    if isinstance(value, Data):
        return Data(value.constructor, moved(value.fields, steps))
    if isinstance(value, tuple):
        return tuple(moved(part, steps) for part in value)
    return np.asarray(value + next(steps)) if floats_in(value) else value


def check_gradient(module, *inputs):
    """Assert that `main`'s adjoint is right. False if `main` is not smooth here, or is flat."""
    case, result = Case(module, inputs), termir.get_pass("gradient")(module)
    termir.check(result)
    assert all(result[name] is module[name] for name in module)
    before = case.run()
    (value, gradients), effects = Case(result, inputs, "main_adjoint").run(steps=10**7)
    assert same_value(value, before.value)
    assert [event.kind for event in effects] == [event.kind for event in before.effects]
    found, arrays = floats_in(gradients), floats_in(inputs)
    assert [(g.shape, g.dtype) for g in found] == [(a.shape, a.dtype) for a in arrays]

    random, is_telling = np.random.default_rng(0), False
    for chosen in range(len(arrays)):
        direction = [random.uniform(-1, 1, a.shape) * (i == chosen) for i, a in enumerate(arrays)]

        def slope(step, direction=direction):
            shifted = moved(inputs, (part * step for part in direction))
            return (float(Case(module, shifted).run().value) - float(value)) / step

        ahead, behind, far = slope(STEP), slope(-STEP), slope(7 * STEP)
        slack = 1e-4 * abs(ahead) + 1e-7 * (1 + abs(float(value)))
        if abs(ahead - behind) + abs(ahead - far) < slack:
            ours = np.sum(found[chosen] * direction[chosen])
            assert abs(ours - (ahead + behind) / 2) < slack, f"{ours} != {ahead}\n{result}"
            is_telling |= abs(ahead) > slack
    return is_telling

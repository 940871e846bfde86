"""How to get an entry's old result from the output of a pass that changes its signature.

Each function gets the modules before and after, the entry's name, the recorded inputs and the
pass's options.
"""

import termir


def _split(function, inputs):
    count = function.attrs.get("num_input", 0)
    return inputs[:count], inputs[count:]


def _gradient(before, after, entry, inputs, options):
    return termir.run(after, *inputs, entry=f"{entry}_adjoint")[0]


def _bundled(before, after, entry, inputs, options):
    own, weights = _split(before[entry], inputs)
    return termir.run(after, *own, weights, entry=entry)


def _lifted(before, after, entry, inputs, options):
    own, weights = _split(before[entry], inputs)
    transform = "transform_params" if options["shared_transform"] else f"{entry}_transform_params"
    return termir.run(after, *own, *termir.run(after, weights, entry=transform), entry=entry)


def _lazy(before, after, entry, inputs, options):
    own, items = _split(before[entry], inputs)
    items, stored = items[0] if type(items[0]) is tuple else items, {}
    externs = {options["fget_item"]: items.__getitem__, options["fset_item"]: stored.__setitem__}
    result = termir.run(after, *own, entry=entry, externs=externs)
    return tuple(stored[index] for index in range(len(stored))) if stored else result


def _bound(before, after, entry, inputs, options):
    """The recorded inputs are not the recorded options, so the inputs are bound instead."""
    given = {param.name: value for param, value in zip(before[entry].params, inputs)}
    params = {name: given.pop(name) for name in options["params"]}
    after = termir.get_pass("bind_params", func_name=entry, params=params)(before)
    return termir.run(after, *given.values(), entry=entry)


CALLERS = {
    "Gradient": _gradient,
    "BindParams": _bound,
    "BundleModelParams": _bundled,
    "LiftTransformParams": _lifted,
    "LazyTransformParams": _lazy,
}

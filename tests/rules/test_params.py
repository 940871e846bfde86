import numpy as np
import pytest

import termir
from termir import TermirError, ops
from termir.ir import BlockBuilder, Module, SizeVar, Var, sizes_bound_by
from termir.testing import Case, Dice, Generator, Options, same_value
from termir.testing.generate.statements import FEATURES
from tests.conformance.cases import compare_values
from tests.support.compiled import compiled_by_tvm
from tests.support.outside import needs_tvm

get = termir.get_pass
FLOWING = ("dataflow", "tuples", "symbolic", "match_cast", "redundancy")


def generated(features=FEATURES, count=60, seed=0):
    """Programs whose later parameters are weights, with the number of the others."""
    generator, dice = Generator(Options(features, size=14)), Dice(seed)
    for _ in range(count):
        case = generator.case(dice)
        if isinstance(case.attempt(), TermirError):
            continue
        count = dice.between(0, len(case.inputs))
        main = case.module["main"].with_attrs(num_input=count)
        yield case._replace(module=case.module.updated({"main": main})), count


def behaves_like(case, module, inputs):
    termir.check(module)
    before, after = case.run(), Case(module, tuple(inputs)).run()
    assert same_value(after.value, before.value), module
    assert same_value(
        tuple(e.values for e in after.effects), tuple(e.values for e in before.effects)
    )


def test_bind_params_keeps_the_meaning():
    for case, count in generated():
        pairs = list(zip(case.module["main"].params, case.inputs))
        values = {param: v for param, v in pairs[count:] if isinstance(v, np.ndarray)}
        result = get("bind_params", func_name="main", params=values)(case.module)
        behaves_like(case, result, [value for param, value in pairs if param not in values])


def test_bind_symbolic_vars_keeps_the_meaning():
    bound = 0
    for case, _ in generated(FLOWING):
        pairs = zip(case.module["main"].params, case.inputs)
        shapes = [zip(p.ty.shape or (), v.shape) for p, v in pairs if isinstance(v, np.ndarray)]
        sizes = {size: n for shape in shapes for size, n in shape if type(size) is SizeVar}
        result = get("bind_symbolic_vars", binding_map=sizes)(case.module)
        assert not sizes_bound_by(param.ty for param in result["main"].params)
        behaves_like(case, result, case.inputs)
        bound += len(sizes)
    assert bound > 10


def test_bundle_model_params_keeps_the_meaning():
    for case, count in generated():
        result = get("bundle_model_params")(case.module)
        behaves_like(case, result, (*case.inputs[:count], case.inputs[count:]))


@pytest.mark.parametrize("features", [FLOWING, FEATURES])
def test_lifting_and_lazy_loading_keep_the_meaning(features):
    moved = 0
    for case, count in generated(features):
        flowing = get("convert_to_dataflow", min_size=1)(get("normalize")(case.module))
        result = get("lift_transform_params")(flowing)
        weights = termir.run(result, case.inputs[count:], entry="main_transform_params")
        behaves_like(case, result, (*case.inputs[:count], *weights))
        moved += bool(termir.analysis.count_ops(result["main_transform_params"]))

        lazy, handed = get("lazy_transform_params")(result), {}
        termir.check(lazy)
        externs = {"get_item": case.inputs[count:].__getitem__, "set_item": handed.__setitem__}
        termir.run(lazy, entry="main_transform_params", externs=externs)
        assert same_value(tuple(handed[i] for i in range(len(handed))), weights)
    assert moved > 15


def test_bind_params_infers_sizes_and_takes_plain_numbers():
    module = termir.parse(
        "def @main<m, n>(%x: Tensor[(m, n), int8], %w: Tensor[(n,), int8], %t: (int8, float32))"
        "{ (%x * %w, %t) }"
    )
    result = get("bind_params", func_name="main", params={"w": [1, 2], "t": (3, 0.5)})(module)
    (x,) = result["main"].params
    assert x.ty.shape == (*result["main"].sizes, 2)
    expected = np.int8([[4, 10]]), (np.array(3, "int8"), np.array(0.5, "float32"))
    assert same_value(termir.run(result, np.int8([[4, 5]])), expected)


def test_callers_keep_calling_the_function_that_was():
    module = termir.parse(
        "def @main(%n: int32, %k: int32) { if (%n == 0) { %k } else { @main(0, 7) } }"
    )
    result = get("bind_params", func_name="main", params={"k": 2})(module)
    termir.check(result)
    assert [termir.run(result, np.int32(n)) for n in (0, 1)] == [2, 7]


SQUARE = (
    "def @main<n>(%x: Tensor[(n, n), int32], %w: Tensor[(n,), int32], %k: int32) { %x * %w * %k }"
)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("bind_params", {"func_name": "f", "params": {}}, "no function 'f'"),
        ("bind_params", {"params": {"v": 1}}, "has no parameter 'v'; it has: x, w, k"),
        ("bind_params", {"params": {"k": 1.5}}, "1.5 is not a value of dtype int32"),
        ("bind_params", {"params": {"k": np.float32(1)}}, "k is a"),
        ("bind_params", {"params": {"x": [[1, 2]]}}, "x is a"),
        ("bind_params", {"params": {"x": [[1]], "w": [1, 2]}}, "w is a"),
        ("bind_params", {"params": [1]}, "params maps names to values"),
        ("bind_symbolic_vars", {"binding_map": {"m": 1}}, "no symbolic size 'm'; it has: n"),
        ("bind_symbolic_vars", {"binding_map": {"n": -1}}, "must be a whole number"),
        ("bundle_model_params", {"param_tuple_name": 1}, "is a string"),
        ("lift_transform_params", {"shared_transform": ["main"]}, "no num_input"),
        ("lift_transform_params", {"shared_transform": "main"}, "a bool or a list"),
        ("lazy_transform_params", {"fget_item": None}, "name of a callback"),
    ],
)
def test_refusals(name, options, message):
    with pytest.raises(TermirError, match=message):
        get(name, **options)(termir.parse(SQUARE))


@pytest.mark.parametrize("name", ["bundle_model_params", "lift_transform_params"])
def test_num_input_is_within_the_parameters(name):
    module = termir.parse("def @main(%x: int32, num_input=2) { %x }")
    with pytest.raises(TermirError, match="expected a num_input from 0 to 1, found 2"):
        get(name)(module)


def test_a_cast_checks_the_size_that_it_used_to_bind():
    module = termir.parse(
        "def @main(%x: Tensor[(?,), int32]) { match_cast <n> %y: Tensor[(n,), int32] = %x; %y }"
    )
    result = get("bind_symbolic_vars", binding_map={"n": 2})(module)
    termir.check(result)
    assert termir.run(result, np.zeros(2, "int32")).shape == (2,)
    with pytest.raises(TermirError, match="expected"):
        termir.run(result, np.zeros(3, "int32"))


def layer(name="main", activation=ops.nn.relu):
    n = SizeVar("n")
    x, w, bias = termir.var("x", (2, 4)), termir.var("w", (n, 4)), termir.var("b", (n,))
    b = BlockBuilder([x, w, bias])
    with b.dataflow():
        turned, scaled = b.emit(ops.permute_dims(w)), b.emit(activation(bias))
        y = b.output(b.emit(x @ turned) + scaled)
    return b.function(y, global_symbol=name, num_input=1)


INPUTS = [np.random.default_rng(0).normal(size=s).astype("float32") for s in ((2, 4), (3, 4), 3)]


def test_a_shared_transform_has_what_all_functions_compute():
    module = Module({"f": layer("f"), "g": layer("g", ops.exp)})
    result = get("lift_transform_params", shared_transform=True)(module)
    termir.check(result)
    assert termir.analysis.count_ops(result["transform_params"]) == {"permute_dims": 1}
    weights = termir.run(result, tuple(INPUTS[1:]), entry="transform_params")
    for name in module:
        found = termir.run(result, INPUTS[0], *weights, entry=name)
        assert same_value(found, termir.run(module, *INPUTS, entry=name))


def test_lifting_again_extends_the_transform():
    x, w = termir.var("x", (3,)), termir.var("w", (3,))
    b = BlockBuilder([x, w])
    with b.dataflow():
        y = b.output(x * b.emit(ops.sin(b.emit(ops.builtin.stop_lift_params(b.emit(ops.exp(w)))))))
    module = Module({"main": b.function(y, num_input=1)})
    once = get("lift_transform_params")(module)
    twice = get("lift_transform_params")(once)
    termir.check(twice)
    counts = [termir.analysis.count_ops(m["main_transform_params"]) for m in (once, twice)]
    assert counts == [{"exp": 1}, {"exp": 1, "sin": 1}]
    weights = termir.run(twice, (INPUTS[2],), entry="main_transform_params")
    assert same_value(termir.run(twice, INPUTS[2], *weights), termir.run(module, *INPUTS[2:] * 2))


def test_callbacks_get_their_extra_parameters_first():
    module = get("lift_transform_params")(Module({"main": layer()}))
    store = Var("store", termir.ir.ANY)
    lazy = get("lazy_transform_params", fset_item=None, extra_get_item_params=[store])(module)
    termir.check(lazy)
    externs = {"get_item": lambda store, index: store[index]}
    found = termir.run(lazy, tuple(INPUTS[1:]), entry="main_transform_params", externs=externs)
    assert same_value(found, termir.run(module, tuple(INPUTS[1:]), entry="main_transform_params"))


@needs_tvm
def test_tvm_compiles_every_output():
    import tvm

    x, *weights = INPUTS
    module = Module({name: layer(name) for name in ("bound", "sized", "bundled", "lifted")})
    expected = termir.run(module, *INPUTS, entry="bound")
    options = {
        "bound": get("bind_params", func_name="bound", params=dict(zip("wb", weights))),
        "sized": get("bind_symbolic_vars", binding_map={"n": 3}),
        "bundled": get("bundle_model_params"),
        "lifted": get("lift_transform_params") >> get("lazy_transform_params"),
    }
    results = [step(Module({name: module[name]})) for name, step in options.items()]
    handed = {}
    tvm.register_global_func("get_item", lambda i: tvm.runtime.tensor(weights[i]), override=True)
    tvm.register_global_func("set_item", lambda i, v: handed.update({i: v.numpy()}), override=True)
    run = compiled_by_tvm(Module({name: f for result in results for name, f in result.items()}))
    run(entry="lifted_transform_params")
    calls = {"bound": [], "sized": weights, "bundled": [weights], "lifted": [handed[0], handed[1]]}
    for name, rest in calls.items():
        compare_values(run(x, *rest, entry=name), expected)


def test_binding_an_input_leaves_the_weights_as_weights():
    module = termir.parse("def @main(%x: int32, %y: int32, %w: int32) { %x * %y + %w }")
    module = module.updated({"main": module["main"].with_attrs(num_input=2)})
    result = (get("bind_params", params={"x": 2}) >> get("bundle_model_params"))(module)
    assert termir.run(result, np.int32(3), (np.int32(4),)) == 10


@needs_tvm
def test_bind_params_takes_a_tensor_of_tvm():
    import tvm

    module = termir.parse("def @main(%w: Tensor[(2), float32]) { %w + %w }")
    w = tvm.runtime.tensor(np.array([1, 2], "float32"))
    assert termir.run(get("bind_params", params={"w": w})(module)).tolist() == [2, 4]

"""Exported programs go in and come back, with PyTorch as the judge."""

import pickle
from collections import namedtuple

import pytest

import termir
from termir import ops
from termir.formats.torch import from_exported, to_exported
from termir.ir import Constant, UnsupportedError
from termir.term import find_all
from tests.formats.torch.support import assert_close, calls, module_of, run, targets, torch

nn, F, Dim, export = torch.nn, torch.nn.functional, torch.export.Dim, torch.export.export


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.LayerNorm(8), nn.LayerNorm(8)  # their weights are equal
        self.project, self.tied = nn.Linear(8, 8), nn.Linear(8, 8, bias=False)
        self.tied.weight = self.project.weight
        self.unused = nn.Parameter(torch.ones(2), requires_grad=False)
        self.register_buffer("scale", torch.tensor(0.5), persistent=False)

    def forward(self, x, mask):
        q = self.project(self.first(x)).unflatten(-1, (2, 4)).transpose(1, 2)
        y = F.scaled_dot_product_attention(q, q, q, mask).transpose(1, 2).flatten(2)
        return self.tied(self.second(y)) * self.scale


def block_inputs(batch, length):
    mask = torch.ones(length, length, dtype=torch.bool).tril(-1)  # the first query sees nothing
    return torch.randn(batch, length, 8), mask


@pytest.fixture(scope="module")
def block():
    model, batch, length = Block(), Dim("batch", min=1, max=9), Dim("length", min=3, max=70)
    shapes = {0: batch, 1: length}, {0: length, 1: length}
    return model, export(model, block_inputs(2, 5), dynamic_shapes=shapes)


@pytest.fixture(params=["live", "file", "json"])
def trip(request, tmp_path):
    """A program as a module, and that as a program again."""

    def there_and_back(program):
        if request.param == "live":
            return (module := from_exported(program)), to_exported(module)
        torch.export.save(program, tmp_path / "in.pt2")
        module = termir.load(tmp_path / "in.pt2")
        if request.param == "json":
            module = termir.parse(termir.dumps(module, "json"), "json")
        termir.save(module, tmp_path / "out.pt2")
        return module, torch.export.load(tmp_path / "out.pt2")

    return there_and_back


def ranges(program):
    return sorted(str(limits) for limits in program.range_constraints.values())


def test_a_block_keeps_its_values_names_ranges_and_layers(block, trip):
    model, program = block
    module, back = trip(program)
    termir.check(module)
    for inputs in (block_inputs(1, 3), block_inputs(4, 11)):
        assert_close(run(module, *inputs), model(*inputs))
        assert_close(back.module()(*inputs), model(*inputs))
    assert ranges(back) == ranges(program)
    assert set(back.state_dict) == set(model.state_dict())
    assert not back.state_dict["unused"].requires_grad
    assert (calls(module)["nn.layer_norm"], calls(module)["nn.attention"]) == (2, 1)
    for name in ("linear", "layer_norm", "scaled_dot_product_attention"):
        assert targets(back)[f"aten.{name}.default"] == targets(program)[f"aten.{name}.default"]
    with pytest.raises(AssertionError, match="<= 70"):
        back.module()(*block_inputs(2, 71))


def test_weights_are_shared_and_equal_ones_stay_apart(block):
    model, program = block
    module = from_exported(program)
    held = {constant.data.ctypes.data for constant in find_all(module["main"], Constant)}
    assert {model.first.weight.data_ptr(), model.second.weight.data_ptr()} <= held
    back = to_exported(module).state_dict
    assert all(back[name].data_ptr() == x.data_ptr() for name, x in model.state_dict().items())
    assert back["tied.weight"] is back["project.weight"]
    assert termir.alpha_equal(pickle.loads(pickle.dumps(module))["main"], module["main"])


def test_names_and_linear_layers_survive_folding():
    model = nn.Sequential(nn.Conv1d(2, 3, 1), nn.Linear(4, 4), nn.Linear(4, 1))
    module = from_exported(export(model, (x := torch.randn(1, 2, 4),)))
    folded = termir.get_pass("simplify")(module)
    back = to_exported(folded)
    assert "permute_dims" not in calls(folded) and targets(back)["aten.linear.default"] >= 1
    model[1].reset_parameters()
    (again := back.module()).load_state_dict(model.state_dict())
    assert_close(again(x), model(x))


def test_lines_of_the_model_survive(block, trip):
    module, back = trip(block[1])
    line = Block.forward.__code__.co_firstlineno + 2
    (binding,) = [b for b in module["main"].body.bindings() if "nn.attention" in str(b.value)]
    if binding.var.span is not None:  # JSON has no positions
        assert binding.var.span[:2] == (__file__, line)
        (node,) = [node for node in back.graph.nodes if "attention" in str(node.target)]
        assert f'"{__file__}", line {line}' in node.meta["stack_trace"]


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(3))
        self.norm = nn.BatchNorm1d(3)

    def forward(self, x, out):
        before = self.total.clone()
        self.total += x.sum(0)
        out[0].mul_(2)
        return before, self.norm(x)


def test_writes_to_buffers_and_inputs_survive(trip):
    x, model = torch.randn(4, 3), Counter()
    _, back = trip(export(Counter(), (x, x + 1)))
    again, ours, theirs = back.module(), x + 1, x + 1
    for _ in range(3):
        assert_close(again(x, ours), model(x, theirs))
    assert_close(ours, theirs)
    assert_close(dict(sorted(again.state_dict().items())), dict(sorted(model.state_dict().items())))


def test_the_calling_convention_survives(trip):
    def forward(pair, times, *, extra, how):
        return {"sum": [pair[0] * times + extra["b"], None], "same": pair[1], "how": 3}

    args, kwargs = ([torch.ones(2), torch.ones(3)], 4), {"extra": {"b": torch.ones(2)}, "how": "a"}
    _, back = trip(export(module_of(forward), args, kwargs))
    found, expected = back.module()(*args, **kwargs), forward(*args, **kwargs)
    assert_close(found, expected)
    assert list(found) == list(expected) and found["sum"][1] is None


def test_a_text_argument_stays_text():
    text = "' or 1 / 0 or '"
    program = export(module_of(lambda x, how: x + len(how)), (torch.zeros(1), text))
    assert to_exported(from_exported(program)).module()(torch.zeros(1), text) == len(text)


def test_a_class_that_cannot_be_serialised_survives_in_memory():
    pair = namedtuple("Pair", "low high")
    program = export(module_of(lambda x: pair(x.amin(), x.amax())), (torch.ones(2),))
    assert to_exported(from_exported(program)).module()(torch.arange(2.0)) == pair(0, 1)


def loop(x):
    step = lambda i, y: (i + 1, y * 2)  # noqa: E731
    return torch.while_loop(lambda i, y: i < 3, step, (torch.tensor(0), x))[1]


def item(x):
    count = (x > 0).sum().item()
    torch._check(count >= 0)
    return torch.ones(count) * count


DYNAMIC = {
    "promotion": lambda x: (x.int() / 2 + x.half() * 1e-3, x.long() + 0.5 > x.double().sum()),
    "sizes as numbers": lambda x: (x * x.shape[0] / x.shape[0] ** 0.5, x.shape[0] * 2),
    "slices": lambda x: torch.cat([x[1:], x[:-1], x[::2], x[-1:], x[: x.shape[0] // 2]]),
    "carried": lambda x: torch.erfinv(x.tanh()).cummax(0).values.log1p(),
    "mask": lambda x: x[x > 0].exp() + x.nonzero().sum(),
    "item": item,
    "branches": lambda x: torch.cond(x.sum() > 0, lambda y: y.sin(), lambda y: y * 2, (x,)),
    "loop": loop,
    "complex": lambda x: torch.fft.rfft(x).abs(),
    "strides": lambda x: (x + 1).as_strided((2, 2), (1, 2), 1),
}


@pytest.mark.parametrize("name", DYNAMIC)
def test_dynamic_programs(name, tmp_path):
    forward = DYNAMIC[name]
    program = export(module_of(forward), (torch.randn(6, 4),), dynamic_shapes=[{0: Dim.DYNAMIC}])
    torch.export.save(program, path := tmp_path / "model.pt2")
    module = termir.get_pass("simplify")(termir.load(path))
    termir.check(module)
    termir.save(module, path)
    back = torch.export.load(path).module()
    for x in (torch.rand(9, 4), torch.rand(8, 4) - 0.8):
        assert_close(run(module, x), forward(x))
        assert_close(back(x), forward(x))


def test_a_derived_size_keeps_its_form(trip):
    half = Dim("half", min=2, max=20)
    inputs, shapes = (torch.ones(8), torch.ones(5)), ({0: 2 * half}, {0: half + 1})
    model = module_of(lambda x, y: x.view(-1, 2).sum(1) + y[1:])
    program = export(model, inputs, dynamic_shapes=shapes)
    module, back = trip(program)
    others = torch.randn(12), torch.randn(7)
    assert_close(run(module, *others), model(*others))
    assert_close(back.module()(*others), model(*others))
    assert ranges(back) == ranges(program)


def test_random_draws_keep_their_order():
    model = module_of(lambda x: (torch.rand(3), torch.rand(3) + F.dropout(x, 0.5))[1])
    module = termir.get_pass("simplify")(from_exported(export(model, (x := torch.ones(3),))))
    results = []
    for function in (model, to_exported(module).module()):
        torch.manual_seed(0)
        results.append(function(x))
    assert_close(*results)


def test_a_carried_call_is_typed_by_fake_tensors():
    x = termir.var("x", ("n", 4), "int32")
    y = ops.aten.node(x, target="aten.cummax.default", dim=1)
    assert [(t.shape, t.dtype) for t in y.ty.fields] == [
        (x.ty.shape, d) for d in ("int32", "int64")
    ]
    assert termir.run(termir.function([x], y[0]), [[1, 3, 2, 4]]).tolist() == [[1, 3, 3, 4]]
    with pytest.raises(termir.TermirError, match=r"no operator 'aten\.nothing"):
        ops.aten.node(x, target="aten.nothing.default")
    with pytest.raises(termir.TermirError, match=r"out of range|out of bounds"):
        ops.aten.node(x, target="aten.cummax.default", dim=2)


def test_strides_of_a_view_are_refused():
    program = export(module_of(lambda x: x.t().as_strided((2,), (1,))), (torch.ones(3, 3),))
    with pytest.raises(UnsupportedError, match=r"as_strided.* lies in memory"):
        from_exported(program)


def test_reading_a_dynamic_size_needs_no_second_trace(monkeypatch):
    model = module_of(lambda x: x.reshape(x.shape[0], 2, 3))
    program = export(model, (torch.ones(4, 6),), dynamic_shapes=({0: Dim.DYNAMIC},))
    monkeypatch.delattr(torch.export.ExportedProgram, "run_decompositions")
    module = from_exported(program)
    assert module["main"].ret_ty.shape == (*module["main"].sizes, 2, 3)

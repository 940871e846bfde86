"""`torch.compile(model, backend="termir")`, against eager PyTorch."""

import shutil

import pytest

import termir
from termir import ops
from termir.tools import explain, to_dot
from tests.formats.torch.support import assert_close, calls, torch

from termir.dynamo import backend  # isort: skip

nn = torch.nn
(x,) = termir.wildcards("x")
ONE_RELU = termir.rule("one_relu", ops.nn.relu(ops.nn.relu(x)), ops.nn.relu(x))


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.norm = nn.Linear(4, 4), nn.LayerNorm(4)
        self.register_buffer("count", torch.zeros(()))

    def forward(self, x):
        self.count += 1
        y = self.linear(x).relu().relu()
        q = self.norm(y * 1)[:, None]
        y = nn.functional.scaled_dot_product_attention(q, q, q)[:, 0] + torch.arange(4) * self.count
        return y.transpose(0, 1), y[1:], x.t() if x.ndim == 2 else x[0]


def compiled(model, dynamic=None, **options):
    """It, and the calls in each graph after the rules."""
    seen = []
    note = termir.passes.module_pass(lambda module: seen.append(calls(module)) or module, "note")
    options = {"passes": termir.Pipeline(options.pop("passes", "simplify"), note), **options}
    return torch.compile(model, backend=backend, dynamic=dynamic, options=options), seen


@pytest.mark.parametrize("dynamic", [False, True])
def test_values_gradients_strides_and_aliases_agree(dynamic):
    ours, theirs = Model(), Model()
    theirs.load_state_dict(ours.state_dict())
    function, seen = compiled(ours, dynamic, rules=ONE_RELU)
    for batch in (3, 5) if dynamic else (3, 3):
        inputs = torch.randn(batch, 6, 4)
        found, expected = function(inputs), theirs(inputs)
        assert_close(found, expected, check_stride=True)
        assert found[2].data_ptr() == inputs.data_ptr()
        assert found[1].untyped_storage().data_ptr() == found[0].untyped_storage().data_ptr()
        for results in (found, expected):
            results[0].square().sum().backward()
        assert_close(
            *[[p.grad for p in m.parameters()] for m in (ours, theirs)], atol=1e-3, rtol=1e-4
        )
    assert ours.count == 2
    assert len(seen) == 2  # forward and backward, once for all sizes


def test_rules_fire_and_tools_point_at_the_model():
    model, graphs = Model(), []
    function, seen = compiled(model, rules=[ONE_RELU], observe=graphs.append)
    with torch.no_grad():
        function(torch.randn(3, 6, 4))
    assert (calls(graphs[0])["nn.relu"], seen[0]["nn.relu"], seen[0]["nn.attention"]) == (2, 1, 1)
    line = Model.forward.__code__.co_firstlineno + 2
    assert f"{__file__}:{line}" in explain(ONE_RELU, graphs[0]).report(trace=True)
    assert f"test_compile.py:{line}" in to_dot(graphs[0])


def test_a_result_that_becomes_an_input_or_a_constant_is_still_its_own():
    function, _ = compiled(lambda a: (a * 1, a * 1, torch.ones(2) + 1))
    inputs = torch.zeros(2)
    for _ in range(2):
        results = function(inputs)
        assert_close(results, (torch.zeros(2), torch.zeros(2), torch.full((2,), 2.0)))
        results[0].add_(5), results[2].add_(5)
        assert not inputs.any() and not results[1].any()


def test_a_wrong_firing_stops_the_compilation_at_the_line_of_the_model():
    def forward(a):
        return a.abs() + 1

    function, _ = compiled(forward, rules=termir.rule("no_abs", ops.abs(x), x))
    with pytest.raises(
        Exception, match=f"(?s)test_compile.py:{forward.__code__.co_firstlineno + 1}"
    ):
        function(torch.ones(3))


def test_an_unknown_option_is_named():
    with pytest.raises(Exception, match="there is no option 'rule'"):
        torch.compile(lambda a: a + 1, backend=backend, options={"rule": ONE_RELU})(torch.ones(1))


@pytest.mark.parametrize("then", ["aot_eager", "inductor"])
def test_the_result_goes_on_to_another_backend(then):
    if then == "inductor" and not shutil.which("g++"):
        pytest.skip("inductor needs a C++ compiler")

    def forward(a):
        return a.relu().relu() * (torch.arange(4) + 1)

    function, seen = compiled(forward, rules=ONE_RELU, then=then)
    inputs = torch.randn(3, 4, requires_grad=True)
    (found,), (expected,) = (
        torch.autograd.grad(f(inputs).sum(), inputs) for f in (function, forward)
    )
    assert_close((function(inputs), found), (forward(inputs), expected))
    assert len(seen) == 2

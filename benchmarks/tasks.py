"""termir's side of the work on a Relax module. peers/apache_tvm.py has TVM's, by the same names."""

from functools import partial

import numpy as np

import termir
from termir import BlockBuilder, RuleSet, ops, rule, wildcards
from termir.ir import Block, Call, get_op
from termir.term import find_all

from .measure import Job

CLEAN_UPS = ("canonicalize_bindings", "eliminate_common_subexpr", "dead_code_elimination")
_UNARY = "exp log sqrt tanh sigmoid negative abs sin cos floor ceil round sign square rsqrt erf"
_BINARY = "add multiply subtract divide"
x, y, p, q = wildcards("x y p q")


def idle_shapes(count):
    """For rules `outer(inner(x), y)` that match nothing: the transformer has no such pair."""
    pairs = [(outer, inner) for inner in _UNARY.split() for outer in _BINARY.split()]
    return [pair for pair in pairs if pair != ("add", "tanh")][:count]


def user_rules(count):
    """One rule that fires, or two, and others that are tried and do not."""

    @rule(ops.permute_dims(ops.permute_dims(x, axes=p), axes=q))
    def cancel_transposes(x, p, q):
        return x if [p[i] for i in q] == sorted(p) else None

    idle = [
        rule(f"{outer}_of_{inner}", get_op(outer)(get_op(inner)(x), y), y)
        for outer, inner in idle_shapes(max(count - 2, 0))
    ]
    return RuleSet(*[cancel_transposes, rule("times_one", x * 1, x), *idle][:count])


def many_rules(count):
    """The ten user rules, and then others on the same operators that match nothing."""
    idle = [
        rule(f"idle_{n}", get_op(name)(x, n + 2), x)
        for n, name in zip(range(count - 10), ("add", "multiply", "maximum") * count)
    ]
    return RuleSet(user_rules(10), *idle)


def layers(bindings, attributes=False):
    """A model to build: each step is an operator's name and the numbers of its operands."""
    steps = []
    while len(steps) < bindings:
        last = 2 + len(steps)  # 0 is the weight, 1 the bias and 2 the input
        steps += [("matmul", last, 0), ("add", last + 1, 1)]
        if attributes:
            steps += [("permute_dims", last + 2), ("nn.softmax", last + 3)]
            steps += [("permute_dims", last + 4)]
        else:
            steps += [("nn.relu", last + 2), ("multiply", last + 3, last + 1)]
            steps += [("add", last + 4, last)]
    return steps


LAYER_PARAMS = {"w": (8, 8), "b": (8,), "x": (4, 8)}
_ATTRIBUTES = {"permute_dims": {"axes": [1, 0]}, "nn.softmax": {"axis": 0}}


def emitted(steps, values, operator, emit):
    """The result of a model, whichever builder makes it. `operator` finds one by name."""
    operators = {name: operator(name) for name in {step[0] for step in steps}}
    operators |= {name: partial(operator(name), **given) for name, given in _ATTRIBUTES.items()}
    for step in steps:
        if len(step) == 3:
            values.append(emit(operators[step[0]](values[step[1]], values[step[2]])))
        else:
            values.append(emit(operators[step[0]](values[step[1]])))
    return values[-1]


def built(steps):
    params = [termir.var(name, shape, "float32") for name, shape in LAYER_PARAMS.items()]
    builder = BlockBuilder(params)
    with builder.dataflow():
        result = builder.output(emitted(steps, list(params), get_op, builder.emit))
    return termir.Module({"main": builder.function(result, global_symbol="main")})


def size(module):
    """The number of bindings."""
    return sum(len(block.bindings) for f in module.values() for block in find_all(f, Block))


def inputs(module):
    rng = np.random.default_rng(0)
    return tuple(rng.normal(0, 0.01, p.ty.shape).astype("float32") for p in module["main"].params)


def script(module):
    return termir.dumps(module, "tvmscript")


class Termir:
    """The jobs on one text. Each run reads it afresh, so that no result is remembered."""

    def __init__(self, text):
        self.text = text
        self.module = partial(termir.parse, text, "tvmscript")

    def clean_up(self):
        return Job(termir.sequence(*map(termir.get_pass, CLEAN_UPS)), self.module, script)

    def rewrite(self, count):
        return Job(user_rules(count), self.module, script)

    def read(self):
        return Job(lambda _: self.module(), digest=script)

    def print(self):
        return Job(script, self.module, str)

    def build(self, steps):
        return Job(built, lambda: steps, script)

    def visit(self, descends=True):
        """termir always looks for calls among the operands too."""

        def collect(module):
            calls = []
            for _, function in module.functions():
                for call in find_all(function, Call):
                    calls.append(call)
            return calls

        return Job(collect, self.module, lambda calls: len({*calls}))

    def check(self):
        return Job(termir.check, self.module)

    def compare(self):
        def pair():
            return self.module(), self.module()

        return Job(lambda both: termir.alpha_equal(*both), pair, bool)

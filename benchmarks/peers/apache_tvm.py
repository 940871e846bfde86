"""TVM's side of the work on a Relax module, and models from its own front ends."""

from functools import reduce
from operator import attrgetter, or_
from pathlib import Path

import tvm
import tvm_ffi
from tvm import relax
from tvm.relax.dpl import is_const, is_op, rewrite_call, wildcard
from tvm.relax.frontend import nn

from ..measure import Job
from ..tasks import CLEAN_UPS, LAYER_PARAMS, emitted, idle_shapes
from .tvm_passes import counterpart


def script(module):
    return module.script(show_meta=True)


def _call(name, *operands):
    return is_op(f"relax.{name}")(*operands)


def _user_rules(count):
    """One pattern of alternatives, which is quicker than a `rewrite_call` for each rule."""
    x, y, one = wildcard(), wildcard(), is_const()
    inner = _call("permute_dims", x)
    outer, product = _call("permute_dims", inner), _call("multiply", x, one)
    idle = [_call(f, _call(g, x), y) for f, g in idle_shapes(max(count - 2, 0))]

    def rewriter(call, matched):
        if outer in matched:
            p, q = ([int(axis) for axis in matched[part].attrs.axes] for part in (inner, outer))
            return matched[x] if [p[i] for i in q] == sorted(p) else call
        if product in matched:
            return matched[x] if matched[one].value.numpy() == 1 else call
        return matched[y]

    return reduce(or_, [outer, product, *idle][:count]), rewriter


def _operator(name):
    return attrgetter(name)(relax.op)


def built(steps):
    params = [relax.Var(name, relax.TensorType(s, "float32")) for name, s in LAYER_PARAMS.items()]
    builder = relax.BlockBuilder()
    with builder.function("main", params):
        with builder.dataflow():
            result = builder.emit_output(emitted(steps, list(params), _operator, builder.emit))
        builder.emit_func_output(result)
    return builder.get()


@relax.expr_functor.visitor
class _Calls(relax.PyExprVisitor):
    def __init__(self, descends):
        self.calls, self.descends = [], descends

    def visit_call_(self, call):
        self.calls.append(call)
        if self.descends:
            for operand in call.args:
                self.visit_expr(operand)


class Tvm:
    """The jobs on one text. TVM remembers nothing between runs, so it is read once."""

    def __init__(self, text):
        self.text = text
        self.parsed = tvm.script.from_source(text)

    def module(self):
        return self.parsed

    def clean_up(self):
        passes = tvm.transform.Sequential([counterpart(name)() for name in CLEAN_UPS])

        def run(module):
            with tvm.transform.PassContext(opt_level=3):
                return passes(module)

        return Job(run, self.module, script)

    def rewrite(self, count):
        pattern, rewriter = _user_rules(count)

        def run(module):
            return tvm.IRModule({"main": rewrite_call(pattern, rewriter, module["main"])})

        return Job(run, self.module, script)

    def read(self):
        return Job(tvm.script.from_source, lambda: self.text, script)

    def print(self):
        return Job(script, self.module, str)

    def build(self, steps):
        return Job(built, lambda: steps, script)

    def visit(self, descends=True):
        def collect(module):
            visitor = _Calls(descends)
            for function in module.functions.values():
                visitor.visit_expr(function)
            return visitor.calls

        return Job(collect, self.module, lambda calls: len({*map(tvm_ffi.structural_hash, calls)}))

    def check(self):
        return Job(relax.analysis.well_formed, self.module)

    def compare(self):
        both = self.parsed, tvm.ir.load_json(tvm.ir.save_json(self.parsed))
        return Job(lambda _: tvm_ffi.structural_equal(*both), digest=bool)


class _Layer(nn.Module):
    def __init__(self):
        self.norm, self.mix = nn.LayerNorm(16), nn.Linear(16, 48)
        self.up, self.down = nn.Linear(16, 64), nn.Linear(64, 16)

    def forward(self, x):
        q, k, v = nn.op.split(self.mix(self.norm(x)), 3, axis=-1)
        x = x + nn.op.matmul(nn.op.softmax(nn.op.matmul(q, nn.op.permute_dims(k))), v)
        return x + self.down(nn.op.gelu(self.up(self.norm(x))))


class _Encoder(nn.Module):
    def __init__(self, depth):
        self.layers = nn.ModuleList([_Layer() for _ in range(depth)])

    def forward(self, x):
        return self.layers(x)


def nn_model(bindings):
    """An encoder as `relax.frontend.nn` exports it."""
    model = _Encoder(max(bindings // 22, 1))
    module, _ = model.export_tvm({"forward": {"x": nn.spec.Tensor((8, 16), "float32")}})
    return script(module)


def onnx_model(name):
    """One of the onnx package's light models, as TVM's ONNX front end imports it."""
    import onnx
    from tvm.relax.frontend.onnx import from_onnx

    path = Path(onnx.__file__).parent / f"backend/test/data/light/light_{name}.onnx"
    return script(from_onnx(onnx.load(path)))

"""Records what a release stores of many programs, and what it computes of them.

Run it in a checkout of the release, with that on the path: `python record.py OUT.jsonl.xz COUNT`.
The programs are a call of each operator, COUNT random ones, what passes make of those, and an
ONNX model. Each line has a program's two texts, its inputs, and its result and effects.
"""

import json
import lzma
import sys
from contextlib import suppress
from itertools import cycle
from operator import attrgetter

import numpy as np

import termir
from termir.eval import Data, Ref
from termir.testing import Case, Dice, Generator, Options

PASSES = [
    "to_cps",
    "lambda_lift",
    "defunctionalize",
    "convert_to_dataflow,fuse_ops",
    "to_graph_normal_form",
    "simplify",
]
MODEL = """
<ir_version: 8, opset_import: ["": 17]>
net (float[batch, 4] x) => (float[batch, 2, 2] y, float[batch, 2] top, int64[batch, 2] places)
<float[4, 4] w = {1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 1, 2, 3, 4, 5, 6},
 int64[1] first = {0}, int64[1] two = {2}> {
    product = Gemm<alpha = 0.5, transB = 1>(x, w)
    inverse = Reciprocal(product)
    bent = Elu<alpha = 0.5>(inverse)
    top, places = TopK(bent, two)
    shape = Shape(bent)
    rows = Gather(shape, first)
    target = Concat<axis = 0>(rows, two, two)
    y = Reshape(bent, target)
}"""
SCRIPT = """
@I.ir_module
class Module:
    I.module_attrs({"owner": "me"})
    I.module_global_infos({"vdevice": [I.vdevice("llvm")]})

    @T.prim_func(private=True)
    def twice(a: T.Buffer((4,), "float32"), b: T.Buffer((4,), "float32")):
        for i in range(4):
            b[i] = a[i] * T.float32(2)

    @R.function(pure=False)
    def main(x: R.Tensor((4,), "float32"), y: R.Tensor(ndim=1, dtype="float32")):
        n = T.int64()
        doubled = R.call_tir(Module.twice, (x,), out_ty=R.Tensor((4,), "float32"))
        sized = R.match_cast(y, R.Tensor((n,), "float32"))
        filled = R.call_dps_packed("fill", (sized,), out_ty=R.Tensor((n * 2,), "float32"))
        logged = R.call_packed("log", filled, R.shape([n]), ty_args=R.Any)
        return R.to_vdevice(doubled, "llvm")
"""
"""What needs TVM to run. It is only stored, and must open as this text does."""


def encode(value):
    match value:
        case np.ndarray() | np.generic():
            return {"dtype": value.dtype.name, "shape": value.shape, "hex": value.tobytes().hex()}
        case tuple():
            return list(map(encode, value))
        case Data():
            return {"constructor": value.constructor, "fields": encode(value.fields)}
        case Ref():
            return {"cell": encode(value.value)}
        case int() | float() | str():
            return value
    raise TypeError("a function cannot be recorded")


def decode(data):
    match data:
        case {"dtype": dtype, "shape": shape, "hex": digits}:
            return np.frombuffer(bytes.fromhex(digits), dtype).reshape(shape)
        case list():
            return tuple(map(decode, data))
        case {"constructor": constructor, "fields": fields}:
            return Data(constructor, decode(fields))
        case {"cell": content}:
            return Ref(decode(content))
    return data


def one_call(name, args, attributes):
    """Each array among the arguments becomes a parameter."""
    inputs = {}

    def operand(value):
        if not isinstance(value, np.ndarray):
            return list(map(operand, value)) if isinstance(value, list) else value
        inputs[parameter := termir.var("x", value.shape, value.dtype.name)] = value
        return parameter

    call = attrgetter(name)(termir.ops)(*map(operand, args), **attributes)
    return Case(termir.Module({"main": termir.function(list(inputs), call)}), (*inputs.values(),))


def programs(count):
    import onnx.parser

    from termir.formats.onnx import from_proto
    from tests.support import nn_cases, op_cases

    for name, args, attributes in [*op_cases.CASES, *(case.values for case in nn_cases.CASES)]:
        yield name, one_call(name, args, attributes)
    for seed, passes in zip(range(count), cycle(PASSES)):
        case = Generator(Options()).case(Dice(seed))
        yield f"seed {seed}", case
        with suppress(termir.ir.UnsupportedError):
            yield f"seed {seed}, {passes}", Case(termir.Pipeline(passes)(case.module), case.inputs)
    inputs = (np.float32([[1, -2, 3, 4], [-5, 6, -7, 1]]),)
    yield "onnx", Case(from_proto(onnx.parser.parse_model(MODEL)), inputs)


def stored(module):
    return {format: termir.dumps(module, format) for format in ("relay", "json")}


def main(path, count):
    with lzma.open(path, "wt") as file:
        script = termir.parse(SCRIPT, "tvmscript")
        print(json.dumps({"name": "script", **stored(script)}), file=file)
        for name, case in programs(count):
            with suppress(TypeError):
                values = {"inputs": encode(case.inputs), "outcome": encode(case.run())}
                print(json.dumps({"name": name, **stored(case.module), **values}), file=file)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))

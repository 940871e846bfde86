"""Every shape that follows from the inputs' is known, and is the one that onnxruntime gives."""

import random
from contextlib import suppress
from itertools import product

import numpy as np
import pytest

import termir
from termir import RuleSet, analysis, ops, rule, wildcards
from termir.formats.onnx import from_proto, to_proto
from termir.ir import tensors_in
from tests.formats.onnx.support import (
    REFUSALS,
    assert_close,
    assert_same,
    floats,
    model,
    op_types,
    run,
    seeds,
    session,
    simplified,
)

ReferenceEvaluator = pytest.importorskip("onnx.reference").ReferenceEvaluator

NUMBERS = """<int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] four = {4},
    int64[1] rest = {-1}, int64[1] back = {-2}, int64[1] end = {9223372036854775807},
    int64[4] keep = {-1,-1,-1,-1}, int64[4] ones = {1,1,1,1}, int64 i0 = {0}, int64 i1 = {1},
    float[4] double = {1,1,2,2}, float half = {0.5}, float sixteen = {16}>"""


def graph(inputs, body, rank, opset=18):
    return model(
        f"net ({inputs}) => (float[{','.join('?' * rank)}] y) {NUMBERS} {{ {body} }}", opset
    )


def shape_of(module):
    return str(module["main"].ret_ty).removeprefix("Tensor[").rpartition(",")[0].replace(" ", "")


CASES = {
    "slices of a shape, without axes": (
        "float[b,6,s,4] x",
        """w = Shape(x)  d = Slice(w, rest, end)  n = Slice(w, back, rest)  f = Slice(w, zero, back)
        t = Concat<axis=0>(rest, n, d)  r = Reshape(x, t)  k = Transpose<perm=[0,2,1]>(r)
        u = Concat<axis=0>(f, d, n)  y = Reshape(k, u)""",
        "(b,6,4,s)",
    ),
    "an expansion with -1 and a sum": (
        "float[b,s] x, float[p] past, float[1,1,1,1] mask",
        """b = Shape<end=1>(x)  s = Shape<start=1>(x)  p = Shape(past)  total = Add(s, p)
        t = Concat<axis=0>(b, rest, s, total)  e = Equal(t, keep)  u = Where(e, ones, t)
        y = Expand(mask, u)""",
        "(b,1,s,(p+s))",
    ),
    "a cache with the batch of the data": (
        "float[b,s,4] x, float[c,p,4] past",
        "y = Concat<axis=1>(past, x)",
        "(b,(p+s),4)",
    ),
    "a batch that is read from the cache": (
        "float[b,s,8] x, float[c,p,2,4] past",
        """c = Shape<end=1>(past)  s = Shape<start=1, end=2>(x)
        t = Concat<axis=0>(c, s, rest, four)
        k = Reshape<allowzero=1>(x, t)  y = Concat<axis=1>(past, k)""",
        "(b,(p+s),2,4)",
    ),
    "rows that are parted again": (
        "float[b,s,4] x",
        """t = Concat<axis=0>(rest, four)  r = Reshape(x, t)  f = Shape<end=2>(x)
        u = Concat<axis=0>(f, two, two)  y = Reshape(r, u)""",
        "(b,if_then_else(eq(s,0),4,s),2,2)",
    ),
    "rows that are parted again, and added to their source": (
        "float[b,s,4] x",
        """t = Concat<axis=0>(rest, four)  r = Reshape(x, t)  f = Shape(x)
        z = Reshape(r, f)  y = Add(x, z)""",
        "(b,s,4)",
    ),
    "rows that are parted again, and then into heads": (
        "float[b,s,4] x",
        """t = Concat<axis=0>(rest, four)  r = Reshape(x, t)  f = Shape(x)  z = Reshape(r, f)
        g = Shape<end=2>(z)  u = Concat<axis=0>(g, rest, two)  y = Reshape(z, u)""",
        "(b,s,2,2)",
    ),
    "a broadcast of unrelated sizes": (
        "float[n,4] x, float[m,4] z",
        "a = Add(x, z)  b = Mul(z, a)  w = Shape(b)  h = Add(w, one)  y = ConstantOfShape(h)",
        "((broadcast(m,n)+1),5)",
    ),
    "a resize to computed sizes": (
        "float[n,1,h,w] x, float[m,1,p,q] like",
        """a = Shape<end=2>(x)  b = Shape<start=2>(like)  t = Concat<axis=0>(a, b)
        y = Resize<mode="linear">(x, , , t)""",
        "(n,1,p,q)",
    ),
    "a resize by scales": ("float[n,1,h,w] x", "y = Resize(x, , double)", "(n,1,(h*2),(w*2))"),
    "a computed number of the largest": (
        "float[n,s] x",
        "s = Shape<start=1>(x)  k = Div(s, two)  y, at = TopK(x, k)",
        "(n,floordiv(s,2))",
    ),
    "computed pads and repeats": (
        "float[n,s] x",
        """s = Shape<start=1>(x)  t = Concat<axis=0>(zero, s, zero, one)  p = Pad(x, t)
        r = Concat<axis=0>(s, one)  y = Tile(p, r)""",
        "((n*s),((s*2)+1))",
    ),
    "a size that is computed in floats": (
        "float[n,16] x",
        """r = Pow(sixteen, half)  c = Cast<to=7>(r)  u = Unsqueeze(c, zero)
        t = Concat<axis=0>(rest, u, u)  y = Reshape(x, t)""",
        "(n,4,4)",
    ),
    "a branch that the shape decides": (
        "float[n,1,4] x",
        """w = Shape(x)  d = Gather(w, i1)  c = Equal(d, i1)
        z = If(c) <then_branch = t () => (float[?,?] a) { a = Squeeze(x, one) },
                   else_branch = e () => (float[?,?,?] b) { b = Identity(x) }>
        y = Neg(z)""",
        "(n,4)",
    ),
}


def inputs_of(proto, **sizes):
    shapes = [[dim.dim_value or sizes.get(dim.dim_param, 4) for dim in i.type.tensor_type.shape.dim]
              for i in proto.graph.input]  # fmt: skip
    return [floats(*shape) for shape in shapes]


def case(name, opset=18):
    inputs, body, shape = CASES[name]
    functions = dict.fromkeys(["broadcast", "floordiv", "if_then_else", "eq"], max)
    rank = len(eval(shape, functions, dict.fromkeys("bhmnpqsw", 1)))
    return graph(inputs, body, rank, opset), shape


@pytest.mark.parametrize("name", CASES)
def test_the_shape_is_known_as_the_model_is_read(name):
    proto, expected = case(name)
    module = from_proto(proto)
    termir.check(module)
    assert shape_of(module) == expected
    saved = simplified(proto)
    assert "If" not in op_types(saved)
    for sizes in ({"s": 2, "p": 3}, {"b": 1, "c": 1, "n": 1, "s": 6, "h": 3}):
        inputs = inputs_of(proto, **sizes)
        assert_same(proto, saved, *inputs)
        assert_close([termir.run(module, *inputs)], run(proto, *inputs))


@pytest.mark.parametrize("format", ["relay", "json"])
@pytest.mark.parametrize("name", CASES)
def test_the_shapes_survive_as_text(name, format):
    proto, _ = case(name)
    for module in (loaded := from_proto(proto), termir.get_pass("simplify")(loaded)):
        again = termir.parse(termir.dumps(module, format), format)
        assert termir.alpha_equal(again["main"], module["main"])
        assert_same(proto, to_proto(again), *inputs_of(proto))


@pytest.mark.parametrize("passes", ["normalize", "simplify"])
@pytest.mark.parametrize(
    "name",
    [
        name
        for name in CASES
        if "computed pads" not in name and "largest" not in name and "branch" not in name
    ],
)
def test_a_dynamic_model_is_compiled_by_tvm(name, passes):
    proto, _ = case(name)
    text = termir.dumps(termir.get_pass(passes)(from_proto(proto)), "tvmscript")
    inputs = inputs_of(proto, n=1, s=2)
    assert_close([termir.run(termir.parse(text, "tvmscript"), *inputs)], run(proto, *inputs))
    pytest.importorskip("tvm")
    from termir.testing.fuzz import tvm_driver

    assert_close([tvm_driver.execute(tvm_driver.read(text), inputs)], run(proto, *inputs))


@pytest.mark.parametrize("opset", [15, 18])
def test_a_computed_zero_copies_the_operands_size(opset):
    proto, _ = case("rows that are parted again", opset)
    empty = floats(0, 0, 4)
    assert termir.run(from_proto(proto), empty).shape == (0, 4, 2, 2)
    assert_same(proto, simplified(proto), empty)


def test_what_a_branch_enforces_does_not_hold_outside():
    proto = model("""net (bool c, float[n,4] x, float[m,4] z) => (float[?,?] y) {
        y = If(c) <then_branch = t () => (float[?,?] a) { a = Concat<axis=1>(x, z) },
                   else_branch = e () => (float[?,?] b) { b = Neg(z) }>
    }""")
    assert len(from_proto(proto)["main"].sizes) == 2
    assert_same(proto, simplified(proto), np.array(False), floats(2, 4), floats(3, 4))


def test_a_size_that_depends_on_data_has_a_name():
    proto = graph(
        "float[n] x",
        """at = NonZero(x)  f = Cast<to=1>(at)  w = Shape<start=1>(f)
        t = Concat<axis=0>(one, w, one)  y = Reshape(f, t)""",
        3,
    )
    types = [binding.var.ty for binding in analysis.bindings(from_proto(proto)["main"])]
    assert all(None not in ty.shape for ty in tensors_in(*types))
    saved = simplified(proto)
    assert op_types(saved) == ["NonZero", "Cast", "Reshape"]
    assert_same(proto, saved, np.float32([0, 2, 3]))


def vendors(body, domain="com.microsoft"):
    text = f"net (float[n,4] x, float[4] b, float[4,4] w) => (float[n,4] y) {{ {body} }}"
    return model(text, 20, 9, f', "{domain}": 1')


@pytest.mark.parametrize("domain", ["com.microsoft", "unheard.of"])
def test_a_vendors_node_hides_nothing_after_it(domain):
    proto = vendors(f"h = {domain}.BiasGelu(x, b)  p = MatMul(h, w)  y = Add(p, b)", domain)
    counts = analysis.count_ops(termir.get_pass("simplify")(from_proto(proto)))
    assert (counts["matmul"], counts["add"]) == (1, 1)
    assert op_types(to_proto(from_proto(proto))) == op_types(proto)


@pytest.mark.parametrize(("stated", "alpha"), [("", 1.0), ("<alpha=1.0>", 1), ("<alpha=0.5>", 0.5)])
def test_a_pattern_sees_the_default_of_an_absent_attribute(stated, alpha):
    module = from_proto(graph("float[2] x", f"y = Celu{stated}(x)", 1))
    x, a = wildcards("x a")

    def matches(**attrs):
        return analysis.find(ops.onnx.node(x, op_type="Celu", **attrs), module)

    assert [match.wildcards["a"] for match in matches(alpha=a)] == [alpha]
    assert len(matches(alpha=1.0)) == len(matches()) == (alpha == 1)


def test_a_rule_builds_a_vendors_node():
    x, b = wildcards("x b")
    node = ops.onnx.node(x, b, op_type="BiasGelu", domain="com.microsoft", opset=1)
    fuse = RuleSet(
        rule("bias_gelu", ops.nn.gelu(x + b), node, when=lambda b: b.ty.ndim == 1, exact=False)
    )
    proto = vendors("s = Add(x, b)  y = Gelu(s)")
    saved, inputs = to_proto(fuse(from_proto(proto))), (floats(2, 4), floats(4), floats(4, 4))
    assert op_types(saved) == ["BiasGelu"]
    assert_close(run(saved, *inputs), run(proto, *inputs))


@pytest.mark.parametrize("onesided", [0, 1])
def test_a_node_that_only_onnxruntime_takes(onesided):
    proto = model(f"""net (float[1,n] x) => (float[?,?,?,?] y, int64[4] s)
    <int64 step = {{4}}, int64 width = {{8}}> {{
        y = STFT<onesided={onesided}>(x, step, , width)  s = Shape(y)
    }}""")
    saved = to_proto(termir.get_pass("simplify")(from_proto(proto, shapes={"n": 66})))
    assert op_types(saved) == ["STFT"]
    assert_same(proto, saved, floats(1, 66))


def random_graph(dice):
    """Reshapes, expansions, slices, joins and sums, to sizes that are read from other tensors."""
    ranks, lines, vectors = {"x": 3, "z": 3, "p": 1}, [], ["one", "two", "four"]

    def emit(node):
        lines.append(f"{(name := f'v{len(lines)}')} = {node}")
        return name

    def size():
        if dice.random() < 0.35:
            return dice.choice(vectors)
        axis = dice.randrange(ranks[source := dice.choice([last, last, *ranks])])
        found = emit(f"Shape<start={axis}, end={axis + 1}>({source})")
        if dice.random() < 0.25:
            op_type = dice.choice(["Add", "Mul", "Sub", "Div"])
            found = emit(f"{op_type}({found}, {dice.choice(vectors[:2])})")
        vectors.append(found)
        return found

    last = "x"
    for _ in range(dice.randint(1, 4)):
        rank, other = ranks[last], dice.choice(list(ranks))
        match dice.choice(["Reshape", "Reshape", "Reshape", "Expand", "Slice", "Concat", "Add"]):
            case "Reshape":
                rank = dice.randint(1, 4)
                parts = [size() for _ in range(rank)]
                parts[dice.randrange(rank)] = dice.choice(["rest", "rest", size()])
                target = emit(f"Concat<axis=0>({', '.join(parts)})")
                last = emit(f"Reshape<allowzero={dice.choice([0, 0, 1])}>({last}, {target})")
            case "Expand":
                target = emit(f"Concat<axis=0>({size()}, {', '.join(['one'] * rank)})")
                last, rank = emit(f"Expand({last}, {target})"), rank + 1
            case "Slice":
                start, axis = dice.choice(["zero", size()]), dice.choice(["zero", "rest"])
                last = emit(f"Slice({last}, {start}, {size()}, {axis})")
            case "Concat" if ranks[other] == rank:
                last = emit(f"Concat<axis={dice.randrange(rank)}>({last}, {other})")
            case _:
                last, rank = emit(f"Add({last}, {other})"), max(rank, ranks[other])
        ranks[last] = rank
    outputs = f"float[{','.join('?' * rank)}] y, int64[{rank}] s"
    head = f"net (float[a,b,4] x, float[c,d,4] z, float[e] p) => ({outputs})"
    return model(f"{head} {NUMBERS} {{ {'  '.join(lines)}  y = Neg({last})  s = Shape({last}) }}")


def runs_of(proto, dice):
    """Inputs that are valid for the model, often with empty axes, and their results."""
    for _ in range(12):
        sizes = [dice.choice([1, 2, 2, 2, 4]) for _ in range(5)]
        for axis in dice.sample(range(5), dice.choice([0, 0, 1, 1, 2, 3, 5])):
            sizes[axis] = 0
        feeds = {"x": floats(*sizes[:2], 4), "z": floats(*sizes[2:4], 4), "p": floats(sizes[4])}
        with suppress(*REFUSALS, IndexError, TypeError, ValueError):
            ReferenceEvaluator(proto).run(None, feeds)  # onnxruntime joins any empty operand
            yield feeds, run(proto, **feeds)


def test_random_computations_of_sizes(tally):
    for seed in seeds(100):
        proto = random_graph(dice := random.Random(seed))
        if not (runs := list(runs_of(proto, dice))):
            continue
        module = from_proto(proto)
        termir.check(module)
        saved = [session(to_proto(m)) for m in (module, termir.get_pass("simplify")(module))]
        for each, (feeds, expected) in product(saved, runs):
            try:
                assert_close(each.run(None, feeds), expected)
            except Exception as error:
                error.add_note(f"seed {seed}, on {[x.shape for x in feeds.values()]}")
                raise
        tally["runs"] += len(runs)
    assert tally["runs"] > len(seeds(100))

"""Small ONNX models drawn from the operators' schemas, with attributes at their edges.

A node is guessed from the names of its inputs and attributes, and kept if it turns out valid.
"""

import random
from functools import cache

import numpy as np

from tests.formats.onnx.support import REFUSALS, onnx, session

helper = onnx.helper
END = 2**63 - 1

UNSUITABLE = {"Constant", "Dropout", "Bernoulli", "Multinomial", "If", "Loop", "Scan"}
UNSUITABLE |= {"SoftmaxCrossEntropyLoss"}  # nothing checks the shape of its labels
WINDOWED = ("Conv", "ConvTranspose", "MaxPool", "AveragePool", "LpPool", "ConvInteger")
FAVOURITES = (*WINDOWED, "Resize", "Slice", "Split", "Pad", "Reshape", "Squeeze", "Range", "Einsum")
FAVOURITES += ("Clip", "DequantizeLinear", "Gemm", "NonZero", "QuantizeLinear", "Tile", "TopK")
DTYPES = ("float32",) * 6 + ("int64", "int32", "float16", "float64", "bool", "uint8", "int16")
WORDS = {
    "auto_pad": "NOTSET NOTSET VALID SAME_UPPER SAME_LOWER",
    "mode": "constant reflect edge wrap nearest linear cubic DCR CRD avg max bilinear",
    "coordinate_transformation_mode": "half_pixel asymmetric align_corners tf_crop_and_resize",
    "nearest_mode": "floor ceil round_prefer_floor round_prefer_ceil",
    "keep_aspect_ratio_policy": "stretch not_larger not_smaller",
    "direction": "LEFT RIGHT forward reverse bidirectional",
    "reduction": "none add mul max min mean sum",
    "approximate": "none tanh",
    "equation": "ij,jk->ik ...i,...i->... ...ij->...ji i,i ij,ij->i ...j,j->...j",
}


@cache
def schemas(opset):
    """The operators on tensors that are not random."""
    names = {schema.name for schema in onnx.defs.get_all_schemas_with_history()}
    found = [onnx.defs.get_schema(n, opset) for n in sorted(names) if onnx.defs.has(n, opset)]
    return {
        schema.name: schema
        for schema in found
        if schema.inputs and not schema.deprecated and schema.name not in UNSUITABLE
        if not any(word in schema.name for word in ("Random", "Sequence", "Optional", "String"))
    }


def type_name(dtype):
    code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return f"tensor({onnx.TensorProto.DataType.Name(code).lower()})"


def fits(node, shape):
    """onnxruntime miscounts a window that is larger than the data, and may crash on no data."""
    given = {attribute.name: attribute.ints for attribute in node.attribute}
    if 0 in shape and any(
        word in node.op_type for word in ("Norm", "Mean", "Loss", "Pool", "Conv")
    ):
        return False
    if not shape and node.op_type.startswith("Arg"):
        return False
    taps = np.array(given.get("kernel_shape", []))
    if not taps.size:
        return True
    padding = np.reshape(given.get("pads", [0] * 2 * taps.size), (2, -1)).sum(0)
    return all((taps - 1) * given.get("dilations", 1) < shape[2:] + padding)


class RandomModel:
    """A few nodes, then the last one's result with its `Shape` and its `Flatten`."""

    def __init__(self, seed, opset):
        self.dice, self.rng, self.opset = random.Random(seed), np.random.default_rng(seed), opset
        self.nodes, self.weights, self.inputs, self.feeds, self.results = [], [], [], {}, {}
        for _ in range(self.dice.choice([1, 1, 2, 3])):
            self.grow()

    def proto(self):
        nodes, outputs = [], {}
        for name, value in self.results.items():
            outputs |= {name: value, f"{name}_shape": np.array(value.shape, "int64")}
            nodes.append(helper.make_node("Shape", [name], [f"{name}_shape"]))
            if value.ndim and (self.opset >= 9 or value.dtype == "float32"):
                outputs[f"{name}_flat"] = np.empty((0, 0), value.dtype)
                nodes.append(helper.make_node("Flatten", [name], [f"{name}_flat"]))
        return self.model(nodes, [self.info(n, x, [None] * x.ndim) for n, x in outputs.items()])

    def model(self, nodes, outputs):
        graph = helper.make_graph(self.nodes + nodes, "net", self.inputs, outputs, self.weights)
        imports = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=imports, ir_version=10)

    def info(self, name, value, shape):
        return helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(value.dtype), shape
        )

    def grow(self):
        known = schemas(self.opset)
        for attempt in range(120):
            if attempt % 30 == 0:
                names = [n for n in FAVOURITES if n in known] if self.chance(0.35) else [*known]
                schema = known[self.dice.choice(names)]
            marks = len(self.nodes), len(self.weights), len(self.inputs)
            self.nodes.append(node := self.node(schema))
            if (values := self.attempt(node)) is not None:
                self.results = dict(zip(node.output, values))
                self.feeds |= self.results
                return
            del self.nodes[marks[0] :], self.weights[marks[1] :], self.inputs[marks[2] :]

    def attempt(self, node):
        """The node's results, if it is valid and the specification leaves them in no doubt."""
        operands = [name for name in node.input if name]
        if not fits(node, self.feeds[operands[0]].shape):
            return None
        inputs = [self.info(name, self.feeds[name], self.feeds[name].shape) for name in operands]
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output]
        alone = self.model([], [])
        alone.graph.CopyFrom(helper.make_graph([node], "alone", inputs, outputs))
        try:
            onnx.shape_inference.infer_shapes(alone, check_type=True, strict_mode=True)
            values = session(self.model([], outputs)).run(None, self.values())
        except (*REFUSALS, ValueError, onnx.shape_inference.InferenceError):
            return None
        tame = all(
            y.size < 5000 and y.ndim < 7 and (abs(y.astype(float)) < 1e4).all() for y in values
        )
        return values if tame else None

    def values(self):
        return {info.name: self.feeds[info.name] for info in self.inputs}

    def chance(self, probability):
        return self.dice.random() < probability

    def some(self, count, *choices):
        return [self.dice.choice(choices) for _ in range(count)]

    def array(self, shape, dtype):
        if np.dtype(dtype).kind == "f":
            return np.asarray(self.rng.integers(-12, 13, shape) / 4).astype(dtype)
        return np.asarray(self.rng.integers(0 if dtype[0] in "ub" else -3, 4, shape)).astype(dtype)

    def operand(self, value, constant):
        """Dynamic axes share two names, whatever their sizes."""
        name = f"x{len(self.weights) + len(self.inputs)}"
        if constant:
            self.weights.append(onnx.numpy_helper.from_array(value, name))
        else:
            dynamic = self.dice.choice([0, 0, 0.4, 1])
            shape = [self.dice.choice("nm") if self.chance(dynamic) else n for n in value.shape]
            self.inputs.append(self.info(name, value, shape))
        self.feeds[name] = value
        return name

    def node(self, schema):
        pick = self.dice.choice
        rank = pick([3, 4, 4] if schema.name in WINDOWED else [0, 1, 2, 2, 3, 3, 4, 4])
        shape = () if schema.name == "Range" else self.some(rank, 1, 1, 2, 2, 3, 4, 5, 10)
        if shape and self.chance(0.04):
            shape[0] = 0
        previous, data = next(iter(self.results.items()), (None, None))
        dtypes, names = {}, []
        for formal in [*schema.inputs, *schema.inputs[-1:] * pick([0, 1, 1, 2])][
            : schema.max_input
        ]:
            allowed = [d for d in (*DTYPES, "int8") if type_name(d) in formal.types] or ["float32"]
            if not names and previous and data.dtype.name in allowed:
                shape, dtypes[formal.type_str] = data.shape, data.dtype.name
                names.append(previous)
            elif formal.option.name == "Optional" and self.chance(0.5):
                names.append("")
            else:
                dtype = dtypes.setdefault(formal.type_str, pick(allowed))
                value = self.numbers(formal.name.lower(), shape)
                if value is None:
                    value = self.array(self.related(formal.name, shape) if names else shape, dtype)
                    constant = self.chance(0.5 if names else 0.1)
                else:
                    constant = self.chance(0.85)
                names.append(self.operand(np.array(value).astype(dtype), constant))
        while not names[-1]:
            names.pop()
        count = self.dice.randint(schema.min_output, min(schema.max_output, 3))
        count = 1 if schema.name == "BatchNormalization" else count
        outputs = [f"y{len(self.nodes)}_{at}" for at in range(count)]
        node = helper.make_node(schema.name, names, outputs)
        for name, formal in sorted(schema.attributes.items()):
            wanted = formal.required or self.chance(
                0.7 if name in ("strides", "ceil_mode") else 0.4
            )
            if wanted and (value := self.attribute(schema, name, shape, count)) is not None:
                node.attribute.append(
                    helper.make_attribute(name, value, attr_type=int(formal.type))
                )
        return node

    def related(self, name, shape):
        """A shape that might go with the first input's."""
        if name.lower() == "w" and len(shape) > 2:
            return [shape[1], self.dice.choice([shape[1], 1]), *self.some(len(shape) - 2, 1, 2, 3)]
        ones = [self.dice.choice([1, size]) for size in shape]
        return self.dice.choice([shape, shape, (), ones, shape[1:2], shape[-1:], shape[::-1]])

    def numbers(self, name, shape):
        """For what is an attribute in one opset and an input in another."""
        rank, pick, some = len(shape), self.dice.choice, self.some
        count = pick([1, 1, 1, rank])
        axes = [a - pick([0, rank]) for a in self.dice.sample(range(rank), min(count, rank))]
        bounds = (0, 1, 2, -1, -2, 20, -20, END, -END, 2**31 - 1)
        cut = self.dice.randint(0, size := pick(shape or [0]))
        return {
            "axes": pick([axes, axes, axes, []]),
            "axis": self.dice.randint(-rank, rank),
            "starts": some(count, *bounds),
            "ends": some(count, *bounds),
            "steps": some(count, 1, 2, -1, -1, -3),
            "pads": some(2 * rank, 0, 0, 1, 2, -1),
            "shape": pick([[*some(pick([0, 1, 2]), 0, 1, 2), -1], shape[::-1], some(rank, 1, 2)]),
            "repeats": some(rank, 1, 1, 2, 0),
            "split": [cut, size - cut],
            "scales": [1.0, 1.0, *some(rank, 1.0, 0.7, 0.6, 2.0, 1.3, 1 / 3, 1.1)][:rank],
            "sizes": [*shape[:2], *some(rank, 1, 3, 7)][:rank],
            "roi": [*some(rank, 0, 0.3), *some(rank, 1, 0.8)],
            "k": pick([[1], [2], 1, -1]),
            "depth": pick([1, 3]),
            "values": [0, 3],
            "delta": pick([1, 2, -1, 0.3, 0.1]),
        }.get(name)

    def attribute(self, schema, name, shape, outputs):
        pick, some, rank = self.dice.choice, self.some, len(shape)
        spatial, kind = max(rank - 2, 0), schema.attributes[name].type.name
        special = {
            "kernel_shape": None if "Conv" in schema.name else some(spatial, 1, 2, 2, 3),
            "strides": some(spatial, 1, 2, 2, 3),
            "dilations": some(spatial, 1, 1, 2),
            "output_padding": some(spatial, 0, 1),
            "output_shape": some(spatial, 3, 4, 5, 6, 9),
            "perm": self.dice.sample(range(rank), rank),
            "group": pick([1, *shape[1:2]]) or 1,
            "to": pick([1, 2, 3, 6, 7, 9, 10, 11]),
            "num_outputs": outputs,
            "epsilon": pick([1e-5, 0.5]),
            **dict.fromkeys(("dtype", "stash_type", "training_mode", "output_dtype")),
            **dict.fromkeys(("blocksize", "size", "p", "num_groups", "k"), pick([1, 2, 3])),
            **dict.fromkeys(("start", "end"), self.dice.randint(-rank - 1, rank + 1)),
        }
        if name == "pads" and schema.name != "Pad":
            return some(2 * spatial, 0, 1, 1)
        if name in special:
            return special[name]
        if name in WORDS:
            return pick(WORDS[name].split())
        if kind in ("INT", "FLOAT") and name != "axis":
            return pick([0, 1] if kind == "INT" else [0.0, 0.5, 2.0, -1.0])
        return self.numbers(name, shape) if kind in ("INT", "INTS", "FLOATS") else None

"""TASO's equations, read from the corpus.

TASO claims an equation only where both sides are well formed and nothing broadcasts. So each
becomes the rule `(left, right) => (right, right)`, whose patterns tie the sizes together.
"""

import ast
from functools import reduce
from itertools import count
from operator import and_
from pathlib import Path

from termir import attributes, ops, rule, tensor, wildcards
from termir.ir import Tuple

EQUATIONS = Path(__file__).parents[3] / "shared/corpus/rules/taso/equations.txt"
nn = ops.nn


class Reader:
    """Each method gives a pattern, and for each axis the place where it was last joined."""

    def __init__(self, text):
        self.rank = 4 if "conv" in text or "pool" in text else 2
        self.serial, self.conditions = count(), []

    def guard(self):
        return reduce(and_, self.conditions) if self.conditions else None

    def sizes(self, number):
        return attributes(" ".join(f"n{next(self.serial)}" for _ in range(number)))

    def read(self, node, rank=None):
        if isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, ast.Name) and node.id.startswith("x"):
            (name,) = wildcards(node.id)
            return tensor(name, dtype="float32", ndim=self.rank if rank is None else rank), {}
        name, args = (node.id, []) if isinstance(node, ast.Name) else (node.func.id, node.args)
        ranks = (None, 0) if name == "smul" else [None] * len(args)
        return getattr(self, name)(*map(self.read, args, ranks))

    def _alike(self, op, a, b):
        shape = list(self.sizes(self.rank))
        return op(tensor(a[0], shape=shape), tensor(b[0], shape=shape)), b[1] | a[1]

    def ewadd(self, a, b):
        return self._alike(ops.add, a, b)

    def ewmul(self, a, b):
        return self._alike(ops.multiply, a, b)

    def smul(self, a, scale):
        return a[0] * scale[0], a[1]

    def relu(self, a):
        return nn.relu(a[0]), a[1]

    def transpose(self, a):
        return ops.permute_dims(a[0], axes=[1, 0]), {1 - axis: n for axis, n in a[1].items()}

    def matmul(self, a, b):
        return a[0] @ b[0], {0: a[1].get(0), 1: b[1].get(1)}

    def concat(self, axis, a, b):
        shape = self.sizes(self.rank)
        joined = ops.concat([tensor(a[0], shape=list(shape)), b[0]], axis=axis)
        return joined, a[1] | {axis: shape[axis]}

    def split_0(self, axis, a, part=0):
        return ops.split(a[0], indices_or_sections=[a[1][axis]], axis=axis)[part], {}

    def split_1(self, axis, a):
        return self.split_0(axis, a, 1)

    def conv2d(self, down, across, is_valid, activation, x, w):
        outputs, inputs, height, width, top, left = self.sizes(6)
        self.conditions += [] if is_valid else [height == 2 * top + 1, width == 2 * left + 1]
        weights = tensor(w[0], shape=[outputs, inputs, height, width])
        padding = (0, 0, 0, 0) if is_valid else [top, left, top, left]
        result = nn.conv2d(x[0], weights, strides=(down, across), padding=padding)
        return nn.relu(result) if activation else result, {0: x[1].get(0), 1: w[1].get(0)}

    def _pool(self, op, height, width, down, across, is_valid, x, **options):
        padding = (0, 0, 0, 0) if is_valid else (height // 2, width // 2) * 2
        window = {"pool_size": (height, width), "strides": (down, across), "padding": padding}
        return op(x[0], **window, **options), x[1]

    def poolavg(self, *args):
        return self._pool(nn.avg_pool2d, *args, count_include_pad=True)

    def poolmax(self, *args):
        return self._pool(nn.max_pool2d, *args)

    def enlarge(self, height, width, w):
        outputs, inputs, top, left = self.sizes(4)
        self.conditions += [top >= 0, left >= 0]
        padded = nn.pad(w[0], pad_width=[0, 0, 0, 0, top, top, left, left])
        return tensor(padded, shape=[outputs, inputs, height, width]), w[1]

    def Imatmul(self):
        (size,) = wildcards(f"size{next(self.serial)}")
        return ops.eye(size, size), {}

    def Iewmul(self):
        return ops.ones(*wildcards(f"shape{next(self.serial)}"), dtype="float32"), {}

    def Iconv(self, height, width):
        margins = [0, 0, 0, 0, height // 2, height // 2, width // 2, width // 2]
        return nn.pad(ops.expand_dims(self.Imatmul()[0], axis=[2, 3]), pad_width=margins), {}

    def Cpool(self, height, width):
        each = ops.expand_dims(self.Imatmul()[0], axis=[2, 3])
        return ops.tile(each, repeats=[1, 1, height, width]) / (height * width), {}


def equation(name, text):
    reader, (right,) = Reader(text), wildcards("right")
    sides = [reader.read(ast.parse(side.strip(), mode="eval").body)[0] for side in text.split("==")]
    both = Tuple((sides[0], sides[1].named(right)))
    return rule(name, both, Tuple((right, right)), when=reader.guard(), exact=False)


def rules():
    lines = EQUATIONS.read_text().splitlines() if EQUATIONS.exists() else []
    return [equation(f"taso_{number}", line) for number, line in enumerate(lines, 1)]

"""TASO's equations as rules that go both ways, for saturation.

Those with a split or one of TASO's constants are left out: their other side does not follow from
the wildcards. Each firing must be an instance of the equation as benchmarks/proving states it.
"""

import ast
import re
from inspect import Parameter, Signature

from termir import Rule, TermirError, ops
from termir.ir import Tuple
from termir.passes import Site

from .proving import taso


def _conv2d(down, across, is_valid, activation, x, w):
    padding = (0, 0) if is_valid else [size // 2 for size in w.ty.shape[2:]]
    result = ops.nn.conv2d(x, w, strides=(down, across), padding=padding)
    return ops.nn.relu(result) if activation else result


_OPERATORS = {
    "ewadd": ops.add,
    "ewmul": ops.multiply,
    "smul": ops.multiply,
    "relu": ops.nn.relu,
    "matmul": ops.matmul,
    "transpose": lambda x: ops.permute_dims(x, axes=[1, 0]),
    "concat": lambda axis, a, b: ops.concat([a, b], axis=axis),
    "conv2d": _conv2d,
}


def _term(node, wildcards):
    if isinstance(node, ast.Call):
        return _OPERATORS[node.func.id](*[_term(arg, wildcards) for arg in node.args])
    return wildcards[node.id] if isinstance(node, ast.Name) else node.value


def _directed(equation, text, side):
    trees = [ast.parse(each.strip(), mode="eval").body for each in text.split("==")]
    names = [set(re.findall(r"x\d", each)) for each in text.split("==")]

    def other_side(**wildcards):
        try:
            both = Tuple(tuple(_term(tree, wildcards) for tree in trees))
        except (TermirError, TypeError):  # ill typed, or a kernel of no known size
            return None
        fits = both.fields[0].ty is both.fields[1].ty
        return both.fields[1 - side] if fits and any(equation.matches(both, Site(both))) else None

    other_side.__signature__ = Signature(
        [Parameter(n, Parameter.KEYWORD_ONLY) for n in names[side]]
    )
    reader = taso.Reader(text)
    lhs = reader.read(trees[side])[0]
    guard = reader.guard()
    name = f"{equation.name}_{('forward', 'back')[side]}"
    return (
        [Rule(name, lhs, other_side, when=guard, exact=False)]
        if names[1 - side] <= names[side]
        else []
    )


def rules():
    lines = taso.EQUATIONS.read_text().splitlines() if taso.EQUATIONS.exists() else []
    return [
        rule
        for equation, text in zip(taso.rules(), lines)
        if set(re.findall(r"\b(?!x\d)[A-Za-z]\w+", text)) <= _OPERATORS.keys()
        for side in (0, 1)
        for rule in _directed(equation, text, side)
    ]

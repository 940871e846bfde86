"""The arithmetic workload, in a form that every rewriter is given: 20 rules, and steps to build.

A tree is a wildcard's name, a number, or a tuple of an operator's name and its operands.
"""

import ast
import operator
from collections import deque
from itertools import product
from random import Random
from typing import NamedTuple

_EQUATIONS = """
x + 0 == x; x * 1 == x; x * 0 == 0; x - 0 == x; x - x == 0; --x == x; 0 - x == -x; x + x == x * 2
x + -y == x - y; x - -y == x + y; (x + y) - y == x; (x - y) + y == x; x - (x - y) == y
x - (x + y) == -y; (x - y) - x == -y; -x * -y == x * y; -(x - y) == y - x; (x * 2) * 2 == x * 4
x * y + x * z == x * (y + z); x * y - x * z == x * (y - z)
"""
_REDEXES = """
x + 0; 1 * x; x - 0; --x; x + y * 0; x + (y - y); (x + y) - y; (x - y) + y; y - (y - x); x + -y
-(y - x); x * y + x * z; -x * -y; x + x; y - (y + x)
"""
OPERATORS = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "neg": operator.neg}
COMMUTATIVE = ("add", "mul")
NUMBERS = (0, 1, 2, 4)
_NAMES = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul"}
_PRIME = 2**61 - 1


def _tree(node):
    if isinstance(node, ast.BinOp):
        return _NAMES[type(node.op)], _tree(node.left), _tree(node.right)
    if isinstance(node, ast.UnaryOp):
        return "neg", _tree(node.operand)
    return node.id if isinstance(node, ast.Name) else node.value


RULES = [(_tree(e.value.left), _tree(e.value.comparators[0])) for e in ast.parse(_EQUATIONS).body]


def fold(tree, leaf, node):
    """`leaf(name_or_number)` at the leaves, and `node(operator, *operands)` above them."""
    if type(tree) is not tuple:
        return leaf(tree)
    return node(tree[0], *[fold(part, leaf, node) for part in tree[1:]])


def _orders(name, *choices):
    ways = list(product(*choices))
    ways += [way[::-1] for way in ways if name in COMMUTATIVE]
    return list(dict.fromkeys((name, *way) for way in ways))


ORDERED_RULES = [(way, rhs) for lhs, rhs in RULES for way in fold(lhs, lambda x: [x], _orders)]
"""The rules in each order of their operands, for a rewriter that does not try both itself."""


class Workload(NamedTuple):
    """Values are numbered: the variables, then `NUMBERS`, then one for each step."""

    variables: int
    steps: list[tuple[str, int, int | None]]

    def build(self, variable, number, operators):
        """The last value, as a rewriter's own term."""
        values = [variable(n) for n in range(self.variables)] + [number(n) for n in NUMBERS]
        append = values.append
        for name, a, b in self.steps:
            if b is None:
                append(operators[name](values[a]))
            else:
                append(operators[name](values[a], values[b]))
        return values[-1]

    def value(self):
        """What the term comes to at a fixed point, modulo a prime. Every rule keeps this."""
        modular = {name: lambda *xs, f=f: f(*xs) % _PRIME for name, f in OPERATORS.items()}
        return self.build(lambda n: Random(n).randrange(_PRIME), int, modular)


def workload(nodes, shared=True):
    """About this many distinct operations, of which some two in five are planted redexes.

    If `shared`, each is used about twice, which unfolds to a tree of astronomical size.
    """
    rng, redexes = Random(0), [_tree(e.value) for e in ast.parse(_REDEXES).body]
    variables = 64 if shared else max(nodes // 2, 4)
    numbered, first = {}, variables + len(NUMBERS)

    def step(name, a, b=None):
        return numbered.setdefault((name, a, b), first + len(numbered))

    unused = deque(range(variables))
    while len(unused) > 1:
        a = unused.popleft()
        grows = shared and len(numbered) < nodes - 2 * variables
        b = rng.choice(unused) if grows else unused.popleft()
        value = step(rng.choice(("add", "sub", "mul")), a, b)
        if rng.random() < 0.4:
            given = {"x": value, "y": rng.randrange(variables), "z": rng.randrange(variables)}
            given |= {number: variables + n for n, number in enumerate(NUMBERS)}
            value = fold(rng.choice(redexes), given.get, step)
        unused.append(value)
    return Workload(variables, list(numbered))


def read_back(root, parts, variables, key=lambda term: term):
    """A rewriter's term as a workload. `parts(term)` is a tree one level deep; v3 is variable 3."""
    numbers, steps, stack = {}, [], [(root, key(root), None)]
    while stack:
        term, own, waiting = stack.pop()
        if waiting is not None:
            name, keys = waiting
            numbers[own] = variables + len(NUMBERS) + len(steps)
            steps.append((name, numbers[keys[0]], numbers[keys[1]] if keys[1:] else None))
        elif own not in numbers:
            tree = parts(term)
            if type(tree) is tuple:
                operands = [(operand, key(operand), None) for operand in tree[1:]]
                stack.append((term, own, (tree[0], [entry[1] for entry in operands])))
                stack += operands
            else:
                numbers[own] = (
                    int(tree[1:]) if type(tree) is str else variables + NUMBERS.index(tree)
                )
    return Workload(variables, steps)

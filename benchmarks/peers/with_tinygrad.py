"""The arithmetic workload in tinygrad, with its compiled matcher and `graph_rewrite`."""

from tinygrad import dtypes
from tinygrad.uop.ops import Ops, PatternMatcher, UOp, UPat, graph_rewrite

from ..algebra import COMMUTATIVE, RULES, fold, read_back

_OPS = {"add": Ops.ADD, "sub": Ops.SUB, "mul": Ops.MUL, "neg": Ops.NEG}
_NAMES = {op: name for name, op in _OPS.items()}
INT = dtypes.int32


def _pattern(lhs):
    return fold(
        lhs,
        lambda x: UPat.var(x) if type(x) is str else UPat(Ops.CONST, arg=x),
        lambda name, *xs: UPat(_OPS[name], src=list(xs) if name in COMMUTATIVE else xs),
    )


def _right_side(lhs, rhs):
    """The lambda that a user would write. tinygrad reads its parameters, and takes no closure."""
    names = fold(lhs, lambda x: {x} if type(x) is str else set(), lambda _, *xs: set().union(*xs))
    body = fold(
        rhs,
        lambda x: x if type(x) is str else f"UOp.const({x}, INT)",
        lambda name, *xs: f"UOp({_OPS[name]}, INT, ({', '.join(xs)},))",
    )
    return eval(f"lambda {', '.join(sorted(names))}: {body}")


_MATCHER = PatternMatcher([(_pattern(lhs), _right_side(lhs, rhs)) for lhs, rhs in RULES])
_CONSTRUCTORS = {name: lambda *xs, op=op: UOp(op, INT, xs) for name, op in _OPS.items()}
# tinygrad's `-` expands into a sum and a product, which would be another term.
_OPERATORS = {
    "add": UOp.__add__,
    "mul": UOp.__mul__,
    "sub": lambda a, b: a.alu(Ops.SUB, b),
    "neg": lambda a: a.alu(Ops.NEG),
}


def built(work, operators=_CONSTRUCTORS):
    return work.build(
        lambda n: UOp.variable(f"v{n}", -99, 99, INT), lambda n: UOp.const(n, INT), operators
    )


def rewritten(work, operators=_CONSTRUCTORS):
    term = built(work, operators)
    return graph_rewrite(term, _MATCHER), term


def rewritten_from_operators(work):
    return rewritten(work, _OPERATORS)


def _parts(term):
    if term.op in _NAMES:
        return _NAMES[term.op], *term.src
    return int(term.arg) if term.op is Ops.CONST else term.arg.name


def result(answer, work):
    return read_back(answer[0], _parts, work.variables)

"""The arithmetic workload in xDSL: a dialect of its operators, and the greedy pattern walker."""

from xdsl.dialects.builtin import ModuleOp, StringAttr, i32
from xdsl.dialects.test import TestOp
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    opt_prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.pattern_rewriter import GreedyRewritePatternApplier, PatternRewriteWalker, RewritePattern
from xdsl.traits import Pure

from ..algebra import OPERATORS, ORDERED_RULES, fold, read_back


def _kind(operator):
    @irdl_op_definition
    class Kind(IRDLOperation):
        name = f"algebra.{operator}"
        inputs, output, leaf = var_operand_def(i32), result_def(i32), opt_prop_def(StringAttr)
        traits = traits_def(Pure())

    return Kind


_KINDS = {name: _kind(name) for name in (*OPERATORS, "leaf")}
_NAMES = {kind: name for name, kind in _KINDS.items()}


def _makers(made):
    """Functions that make a leaf and an operation, which they add to a list."""

    def operation(name, *operands, **properties):
        made.append(
            _KINDS[name].create(operands=operands, result_types=[i32], properties=properties)
        )
        return made[-1].results[0]

    return lambda x: operation("leaf", leaf=StringAttr(str(x))), operation


def _parts(value):
    name = _NAMES[type(value.op)]
    if name != "leaf":
        return name, *value.op.operands
    text = value.op.leaf.data
    return int(text) if text.isdigit() else text


def _matches(tree, value, bound):
    if type(tree) is str:
        return bound.setdefault(tree, value) is value
    if type(tree) is int:
        return type(value.op) is _KINDS["leaf"] and _parts(value) == tree
    return type(value.op) is _KINDS[tree[0]] and all(
        _matches(part, operand, bound) for part, operand in zip(tree[1:], value.op.operands)
    )


class _Rules(RewritePattern):
    """The rules for one kind of operation."""

    def __init__(self, name):
        self.kind = _KINDS[name]
        self.rules = [(lhs, rhs) for lhs, rhs in ORDERED_RULES if lhs[0] == name]

    def match_and_rewrite(self, op, rewriter):
        for lhs, rhs in self.rules if type(op) is self.kind else ():
            if _matches(lhs, op.results[0], bound := {}):
                leaf, operation = _makers(made := [])
                leaves = {x: bound.get(x) or leaf(x) for x in fold(rhs, lambda x: [x], _joined)}
                rewriter.replace(op, made, [fold(rhs, leaves.get, operation)])
                return


def _joined(_, *lists):
    return [item for items in lists for item in items]


def rewritten(work):
    leaf, operation = _makers(made := [])
    operators = {name: lambda *xs, name=name: operation(name, *xs) for name in OPERATORS}
    use = TestOp(operands=[work.build(lambda n: leaf(f"v{n}"), leaf, operators)])
    module = ModuleOp([*made, use])
    patterns = GreedyRewritePatternApplier([_Rules(name) for name in OPERATORS])
    PatternRewriteWalker(patterns).rewrite_module(module)
    return use.operands[0], module


def result(answer, work):
    return read_back(answer[0], _parts, work.variables)

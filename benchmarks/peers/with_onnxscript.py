"""The arithmetic workload in onnxscript's rewriter, which is run until it changes nothing."""

from inspect import Parameter, Signature

import onnx_ir as ir
from onnxscript.rewriter import pattern

from ..algebra import OPERATORS, ORDERED_RULES, fold, read_back


def _side(tree, names, number):
    """A side of a rule as a function, whose parameters onnxscript reads."""

    def side(op, *values, **named):
        bound = dict(zip(names, values)) | named
        return fold(
            tree,
            lambda x: bound[x] if type(x) is str else number(op, x),
            lambda name, *xs: getattr(op, name.title())(*xs),
        )

    side.__signature__ = Signature(
        [Parameter(n, Parameter.POSITIONAL_ONLY) for n in ("op", *names)]
    )
    return side


def _rule(lhs, rhs):
    names = fold(lhs, lambda x: {x} if type(x) is str else set(), lambda _, *xs: set().union(*xs))
    # A right side must make a node, and only a guarded rule may leave shared operands in place.
    return pattern.RewriteRule(
        _side(lhs, sorted(names), lambda _, x: x),
        _side(("identity", rhs) if type(rhs) is str else rhs, sorted(names), _constant),
        remove_nodes=False,
    )


def _constant(op, number):
    return op.Constant(value=ir.tensor(number, ir.DataType.INT32))


_RULES = pattern.RewriteRuleSet([_rule(lhs, rhs) for lhs, rhs in ORDERED_RULES])
_TIDY = ir.passes.Sequential(
    ir.passes.common.IdentityEliminationPass(), ir.passes.common.RemoveUnusedNodesPass()
)


def rewritten(work):
    tape = ir.tape.Tape()
    inputs = [ir.val(f"v{n}", ir.DataType.INT32, ()) for n in range(work.variables)]
    output = work.build(
        inputs.__getitem__,
        lambda n: tape.initializer(ir.tensor(n, ir.DataType.INT32), f"n{n}"),
        {name: lambda *xs, name=name: tape.op(name.title(), xs) for name in OPERATORS},
    )
    graph = ir.Graph(
        inputs, [output], nodes=tape.nodes, initializers=tape.initializers, opset_imports={"": 18}
    )
    model = ir.Model(graph, ir_version=10)
    while _RULES.apply_to_model(model):
        _TIDY(model)
    return graph.outputs[0], model


def _parts(value):
    node = value.producer()
    if node is not None and node.op_type != "Constant":
        return node.op_type.lower(), *node.inputs
    tensor = ir.convenience.get_const_tensor(value)
    return value.name if tensor is None else tensor.numpy().item()


def result(answer, work):
    return read_back(answer[0], _parts, work.variables)

"""What the tests of the PyTorch format share. Importing it skips them if PyTorch is missing."""

import os
from collections import Counter

import pytest

import termir
from termir.ir import Call
from termir.term import find_all

torch = pytest.importorskip("torch")

from torch.utils._pytree import tree_leaves  # noqa: E402

from termir.ops.aten.tensors import from_array, to_array  # noqa: E402

SCALE = int(os.environ.get("TERMIR_TRIALS", "1"))


def module_of(forward):
    """A model without weights."""
    return type("Model", (torch.nn.Module,), {"forward": staticmethod(forward)})()


def arrays(values):
    return [to_array(x) if isinstance(x, torch.Tensor) else x for x in tree_leaves(values)]


def run(module, *inputs):
    """The flattened result of `termir.run` on tensors, as tensors."""
    results = tree_leaves(termir.run(module, *arrays(inputs)))
    return [from_array(x) if hasattr(x, "dtype") else x for x in results]


def assert_close(found, expected, **tolerance):
    torch.testing.assert_close(
        tree_leaves(found), tree_leaves(expected), equal_nan=True, **tolerance
    )


def calls(module):
    """How often each operator is called. A carried one counts under PyTorch's name."""
    found = find_all(module["main"], Call)
    return Counter(call.attrs.get("target", call.op.name) for call in found)


def targets(program):
    return Counter(str(node.target) for node in program.graph.nodes if node.op == "call_function")

"""Sides that have totals inside totals, as attention does, are compared stage by stage.

A stage is a product, a reduction or a layer. Two of them are equal if they apply one operator to
equal operands. One input then stands for both, and what is around them has no total left.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import product, zip_longest

from termir import ops
from termir.ir import OpKind, dtypes

from ..symbolic.logic import both
from ..symbolic.nodes import Node, replaced, subnodes
from ..symbolic.paths import path
from ..symbolic.vectors import same_items
from ..tracing.standins import Truth
from .attributes import canonical
from .bindings import same_data
from .calls import attributes_of
from .graph import Applied, Shared, Symbolic, expansion_of, result_of
from .tensors import Tensor
from .terms import Term

_EXTREMA = ops.max, ops.min, ops.nn.max_pool1d, ops.nn.max_pool2d, ops.nn.max_pool3d
"""Of no elements they are infinite, which an input over the reals cannot be."""


def _is_stage(node: Node) -> bool:
    return isinstance(node, Applied) and node.op.kind >= OpKind.REDUCTION


def _stages(term: Symbolic | tuple[Symbolic, ...]) -> list[Applied]:
    """The outermost ones."""
    nodes = subnodes(term, lambda node: isinstance(node, Symbolic) and not _is_stage(node))
    return [node for node in nodes if isinstance(node, Applied) and _is_stage(node)]


def depth(term: Symbolic | tuple[Symbolic, ...]) -> int:
    """How many stages follow each other, of a term that has been evaluated."""

    def own(stage: Applied) -> int:
        expansion = expansion_of(stage)
        return 1 + depth(stage.operands) if expansion is None else depth(expansion)

    return max(map(own, _stages(term)), default=0)


class Stages:
    """`compare` says whether two terms are shown to be equal as they stand."""

    def __init__(self, is_exact: bool, compare: Callable[[Symbolic, Symbolic], bool]) -> None:
        self._is_exact, self._compare = is_exact, compare
        self._equal: dict[tuple[Symbolic, Symbolic], bool] = {}

    def cut(self, left: Symbolic, right: Symbolic) -> tuple[Symbolic, Symbolic] | None:
        """The sides with an input for each two stages that are equal, if there are any."""
        is_cut = False
        while True:
            if shared := self._shared(left, right):
                (left, right), is_cut = shared, True
            elif expansions := self._expansions(left, right):
                left, right = replaced((left, right), expansions)
            else:
                return (left, right) if is_cut else None

    def _shared(self, left: Symbolic, right: Symbolic) -> tuple[Symbolic, Symbolic] | None:
        """Theirs may be defined where ours is not. Then each is replaced on its own side only."""
        for ours, theirs in product(_stages(left), _stages(right)):
            value = result_of(ours, is_given=True)
            can_share = self._is_exact or ours.op not in _EXTREMA
            if can_share and isinstance(value, Tensor) and self._are_congruent(ours, theirs):
                shared = Shared(f"stage {ours.digest}", value.dtype, value.shape)
                is_crossed = ours in subnodes(right) or theirs in subnodes(left)
                if is_crossed and self._are_congruent(theirs, ours):
                    return replaced((left, right), {ours: shared, theirs: shared})
                return replaced(left, {ours: shared}), replaced(right, {theirs: shared})
        return None

    def _expansions(self, left: Symbolic, right: Symbolic) -> dict[Node, Symbolic]:
        found: dict[Node, Symbolic] = {}
        for stage in _stages((left, right)):
            value = result_of(stage, is_given=True)
            is_real = isinstance(value, Tensor) and not self._is_exact and _is_float(value)
            if (is_real or stage.op.expands_exactly) and (new := expansion_of(stage)) is not None:
                found[stage] = new
        return found

    def _are_congruent(self, ours: Applied, theirs: Applied) -> bool:
        if ours.op is not theirs.op or len(ours.operands) != len(theirs.operands):
            return False
        pairs = list(zip(ours.operands, theirs.operands))
        is_alike = all(_may_be_equal(*pair) for pair in pairs) and _same_attributes(ours, theirs)
        return is_alike and all(self._are_equal(*pair) for pair in pairs)

    def _are_equal(self, left: Symbolic, right: Symbolic) -> bool:
        if (left, right) not in self._equal:
            a, b = (left, right) if left is right else self.cut(left, right) or (left, right)
            pairs = dict.fromkeys([_difference(a, b), (a, b)])
            self._equal[left, right] = a is b or any(self._compare(*pair) for pair in pairs)
        return self._equal[left, right]


def _difference(left: Symbolic, right: Symbolic) -> tuple[Symbolic, Symbolic]:
    """The two without the calls around them that are alike in all but one operand."""
    if isinstance(left, Applied) and isinstance(right, Applied):
        pairs = [(a, b) for a, b in zip_longest(left.operands, right.operands) if a is not b]
        if (
            (left.op, left.attrs) == (right.op, right.attrs)
            and len(pairs) == 1
            and None not in pairs[0]
            and _may_be_equal(*pairs[0])
        ):
            return _difference(*pairs[0])
    return left, right


def _is_float(tensor: Tensor) -> bool:
    return all(map(dtypes.is_float, path().options(tensor.dtype)))


def _may_be_equal(left: Symbolic, right: Symbolic) -> bool:
    a, b = result_of(left, is_given=True), result_of(right, is_given=True)
    if not isinstance(a, Tensor) or not isinstance(b, Tensor):
        return left is right
    return path().follows(same_items(a.shape, b.shape))


def _same_attributes(ours: Applied, theirs: Applied) -> bool:
    """As patterns see them, so that the axis -1 is the last."""
    if ours.attrs == theirs.attrs or ours.op.view is None:
        return ours.attrs == theirs.attrs
    terms = list(map(Term, ours.operands))
    a, b = (canonical(ours.op, terms, attributes_of(call)) for call in (ours, theirs))
    answers = [same_data(a[name], b[name]) for name in a]
    return all(isinstance(answer, (bool, Truth)) for answer in answers) and path().follows(
        both(
            *[
                answer.condition if isinstance(answer, Truth) else answer is True
                for answer in answers
            ]
        )
    )

"""Adding a bait to a graph.

Now and then a detail is made a near miss, since a rule's guard is where its faults are.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from .bait_parser import FAMILIES, Bait, Fixed, Leaf, Output, Part, Step
from .builder import Builder, Value, has_operator, schema_of
from .draft import ANY_RANK, RECIPES, Draft, Hole, Param
from .graphs import Refused


class Splice:
    """One try at adding a bait to a graph. `miss_rate` is the chance that each detail is off."""

    def __init__(self, graph: Builder, miss_rate: float, grow: Callable[[Builder], object]) -> None:
        self.graph, self.dice, self.miss_rate, self.grow = graph, graph.dice, miss_rate, grow
        self.results: dict[Step, list[Value]] = {}
        self.bound: dict[Leaf, Param] = {}

    def add(self, bait: Bait) -> None:
        for root in bait:
            self._param(root, ANY_RANK)

    def _misses(self) -> bool:
        return self.dice.chance(self.miss_rate)

    def _param(self, part: Part, ranks: Sequence[int]) -> Param | Hole:
        match part:
            case Step():
                return self._step(part, ranks)[0]
            case Output(step, position):
                results = self._step(step, ranks)
                return results[position % len(results)]
            case Fixed(param):
                return self._near(param) if self._misses() else param
            case Leaf() if part in self.bound and not self._misses():
                return self.bound[part]
            case Leaf(shape, dtype, is_constant) if shape is not None:
                sizes = [self._size(size) for size in shape]
                array = self.graph.array(sizes, dtype or self.graph.settings.dtype)
                value = self.graph.constant(array) if is_constant else self.graph.input(array)
                return self.bound.setdefault(part, value)
        return Hole.CONSTANT if part is Hole.CONSTANT and not self._misses() else Hole.ANY

    def _size(self, size: int | Leaf) -> int:
        found = self.bound.setdefault(size, self.graph.size()) if isinstance(size, Leaf) else size
        return found if isinstance(found, int) else 1

    def _near(self, param: Param) -> Param | Hole:
        array = np.asarray(param if isinstance(param, (int, float, np.ndarray)) else ())
        is_number = array.size and array.dtype.kind in "fi" and abs(array).max() < 1e9
        if not is_number or self.dice.chance(0.25):
            return Hole.ANY
        nudged = [array + 1, -array, array[None], array[None, None], array * 1.01, array + 1e-9]
        near = np.asarray(self.dice.pick(nudged))
        return near.astype(array.dtype) if isinstance(param, np.ndarray) else near

    def _step(self, step: Step, ranks: Sequence[int]) -> list[Value]:
        if step in self.results:
            return self.results[step]
        dice, opset = self.dice, self.graph.settings.opset
        ops = RECIPES[step.ops[0]].family if dice.chance(self.miss_rate / 3) else step.ops
        op = dice.pick([op for op in ops if has_operator(op, opset)] or ops)
        schema = schema_of(op, opset)
        ranks = [rank for rank in RECIPES[op].ranks if rank in ranks] or RECIPES[op].ranks
        parts = list(step.operands)
        if len(parts) == 2 and op in FAMILIES["Binary"]:
            is_swapped = dice.chance(0.2) if op in ("Add", "Mul") else self._misses()
            parts = parts[::-1] if is_swapped else parts
        given = [self._param(part, ranks) for part in parts]
        fixed = self._named(step, ranks)
        if step.is_complete and len(fixed) == len(step.named) and not self._misses():
            fixed = {name.lower(): None for name in schema.attributes} | fixed
            given += [None] * (len(schema.inputs) - len(given))
        draft = self._built(op, given, fixed, ranks, step)
        for part, operand in zip(parts, draft.operands):
            if isinstance(part, Leaf):
                self.bound.setdefault(part, operand)
        for name, part in step.named.items():
            if isinstance(part, Leaf):
                self.bound.setdefault(part, draft.params.get(name))
        self.graph.pool += self.results[step]
        return self.results[step]

    def _named(self, step: Step, ranks: Sequence[int]) -> dict[str, Param]:
        """An attribute is not nudged, which could leave its range; a miss has it drawn anew."""
        params = {}
        for name, part in step.named.items():
            param = part.param if isinstance(part, Fixed) else self._param(part, ranks)
            if not isinstance(param, Hole) and not self._misses():
                params[name] = param
        return params

    def _built(
        self,
        op: str,
        given: Sequence[Param | Hole],
        named: Mapping[str, Param],
        ranks: Sequence[int],
        step: Step,
    ) -> Draft:
        """A few tries. In the last, sizes and weights that do not fit are left to the recipe."""
        for is_last in (False, False, False, True):
            if is_last:
                given = [Hole.ANY if isinstance(g, np.ndarray) else g for g in given]
            with self.graph.attempt():
                draft = Draft(self.graph, op, given, named, ranks, self.grow)
                self.results[step] = draft.build()
                return draft
        raise Refused(f"no {op} fits")

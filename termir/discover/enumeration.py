"""Terms in order of size, grouped by their values on sample inputs.

Only the first term of a group is an operand of larger ones. Each later term makes an equation.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from itertools import product
from typing import NamedTuple

from .vocabulary import Application, Equation, Kernel, Operator, Tree, Values, Vocabulary, parts_of


class _Entry(NamedTuple):
    tree: Tree
    values: Values
    variables: frozenset[str]
    serial: int


class Enumeration:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.terms = 0
        self._operands: dict[int, dict[Hashable, list[_Entry]]] = defaultdict(dict)
        """By size, and then by sort."""
        self._groups: dict[Hashable, list[tuple[Tree, frozenset[str]]]] = defaultdict(list)
        """Of each group, the terms that no earlier one can replace for want of a variable."""
        self._seen: set[Equation] = set()
        for text, (sort, values) in vocabulary.leaves.items():
            self._enter(0, sort, text, values, frozenset({text} & vocabulary.variables.keys()))

    def equations(self, size: int) -> Iterator[Equation | None]:
        """For each term of this size, the equation that it gives, if that is new up to renaming."""
        for operator in self.vocabulary.operators:
            for kernel, operands in self._applications(operator, size):
                tree = Application(operator, tuple(each.tree for each in operands))
                variables = frozenset[str]().union(*[each.variables for each in operands])
                if variables or self.vocabulary.has_typed_constants:
                    values = kernel.apply(*[each.values for each in operands])
                    yield self._enter(size, kernel.sort, tree, values, variables)

    def _applications(
        self, operator: Operator, size: int
    ) -> Iterator[tuple[Kernel, tuple[_Entry, ...]]]:
        for sizes in product(range(size), repeat=operator.arity):
            levels = [self._operands[each] for each in sizes]
            for sorts in product(*levels) if sum(sizes) == size - 1 else ():
                kernel = self.vocabulary.kernel(operator, sorts)
                for operands in product(*map(dict.__getitem__, levels, sorts)) if kernel else ():
                    is_swapped = operator.commutes and operands[0].serial > operands[1].serial
                    if kernel and not is_swapped:
                        yield kernel, operands

    def _enter(
        self, size: int, sort: Hashable, tree: Tree, values: Values, variables: frozenset[str]
    ) -> Equation | None:
        self.terms += 1
        if (fingerprint := self.vocabulary.fingerprint(values)) is None:
            return None
        group = self._groups[sort, fingerprint]
        for earlier, needed in group:
            if needed <= variables:
                equation = renamed(Equation(tree, earlier), self.vocabulary)
                is_new = equation not in self._seen
                self._seen.add(equation)
                return equation if is_new else None
        if variables or not size:  # to fold constants takes one computed rule, and no equations
            if not group and size < self.vocabulary.job.size:
                entry = _Entry(tree, values, variables, self.terms)
                self._operands[size].setdefault(sort, []).append(entry)
            group.append((tree, variables))
        return None


def renamed(equation: Equation, vocabulary: Vocabulary) -> Equation:
    """With the variables of each sort named in their order from the left."""
    unused: dict[Hashable, list[str]] = defaultdict(list)
    for name in reversed(list(vocabulary.variables)):
        unused[vocabulary.leaves[name][0]].append(name)
    names: dict[str, str] = {}
    for part in (*parts_of(equation.left), *parts_of(equation.right)):
        if isinstance(part, str) and part in vocabulary.variables and part not in names:
            names[part] = unused[vocabulary.leaves[part][0]].pop()
    return Equation(*[_with_names(side, names) for side in equation])


def _with_names(tree: Tree, names: Mapping[str, str]) -> Tree:
    if isinstance(tree, str):
        return names.get(tree, tree)
    return Application(tree.operator, tuple([_with_names(each, names) for each in tree.operands]))

"""Fresh names, for things that are known by name and not by identity."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable


class NameSupply:
    """Gives names that are not `taken` and that it has not given: `x`, then `x_1`, `x_2`."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)
        self._tries: Counter[str] = Counter()

    def fresh(self, hint: str) -> str:
        name = hint
        while name in self.taken:
            self._tries[hint] += 1
            name = f"{hint}_{self._tries[hint]}"
        self.taken.add(name)
        return name

"""What the wildcards of a left side stand for, and the patterns for attributes and sizes."""

from __future__ import annotations

from collections.abc import Sequence

from termir.rewrite import Alternatives, Exact, Guarded, Named, Pattern, Wildcard, parameters_of
from termir.rewrite.pattern import ListPattern, Rest

from ..errors import Unmodelled
from ..symbolic.joining import once
from ..symbolic.logic import (
    at_most,
    same,
)
from ..symbolic.paths import path
from ..tracing import sequences
from ..tracing.standins import Unknown
from ..tracing.tracer import operate, outcome
from .arrays import Array
from .attributes import (
    insist,
)
from .terms import Attributes, Site, Term


class Bindings:
    def __init__(self, names: Sequence[str]) -> None:
        self.bound: dict[str, object] = dict.fromkeys(names)
        self._assigned: set[str] = set()

    def bind(self, name: str, value: object) -> None:
        """A wildcard that is met again must have the same value."""
        if name in self._assigned:
            old = self.bound[name]
            if old is not value:
                insist(Site().same(old, value) if isinstance(old, Term) else same_data(old, value))
        elif name != "_":
            self.bound[name] = value
            self._assigned.add(name)

    def known(self, pattern: Pattern | None) -> bool:
        return isinstance(pattern, Wildcard) and pattern.name in self._assigned

    def _guard(self, pattern: Guarded, value: object) -> None:
        context = {"ctx": Site()} if "ctx" in parameters_of(pattern.condition) else {}
        once(lambda: insist(outcome(pattern.condition, value, **context)))

    def data(self, pattern: Pattern, value: object) -> None:
        """Require a pattern to match an attribute, a size or a list of sizes."""
        match pattern:
            case Wildcard(name=name):
                self.bind(name, value)
            case Exact():
                insist(same_data(value, pattern.value))
            case Named():
                self.data(pattern.inner, value)
                self.bind(pattern.wildcard.name, value)
            case Guarded():
                self.data(pattern.inner, value)
                self._guard(pattern, value)
            case Alternatives(options=options) if all(isinstance(o, Exact) for o in options):
                insist(
                    operate("contains", [o.value for o in options if isinstance(o, Exact)], value)
                )
            case Alternatives():
                self.data(path().choose(pattern.options), value)
            case ListPattern() if isinstance(value, (tuple, sequences.Items)):
                self._items(pattern.items, value)
            case ListPattern():
                path().abandon()
            case _:
                raise Unmodelled(f"the pattern {pattern!r} is not modelled")

    def _items(self, parts: Sequence[Pattern], values: sequences.Listed) -> None:
        rests = [position for position, part in enumerate(parts) if isinstance(part, Rest)]
        if len(rests) > 1:
            raise Unmodelled("a list of sizes has more than one `*xs`")
        count, cut = sequences.length(values), rests[0] if rests else len(parts)
        path().insist(at_most(len(parts) - 1, count) if rests else same(count, len(parts)))
        for position, part in enumerate(parts):
            if isinstance(part, Rest):
                middle = sequences.sequence(
                    count + 1 - len(parts), lambda a: sequences.at(values, a + cut)
                )
                self.bind(part.wildcard.name, middle)
            else:
                self.data(
                    part,
                    sequences.at(
                        values, position if position < cut else count + position - len(parts)
                    ),
                )


def same_data(a: object, b: object) -> object:
    """Patterns compare floats by their bits."""
    if isinstance(a, Array) or isinstance(b, Array):
        return Unknown()
    if isinstance(a, tuple) and any(isinstance(part, Term) for part in a):
        return Unknown()
    return Unknown() if isinstance(a, Attributes) else operate("eq", a, b)

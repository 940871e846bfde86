"""Rules as data: arithmetic on attributes and sizes, and comparisons of them, as small trees.

    a, b = attributes("a b")
    rule("fuse_pads", pad(pad(x, pad_width=a), pad_width=b), pad(x, pad_width=a + b),
         when=(a >= 0) & (b >= 0))

A Python function can only be called. A formula also tells the prover its meaning for every rank
and size, the tester its boundaries, and `explain` which conjunct failed.

Values are numbers, names, symbolic terms and tuples of these. Arithmetic goes axis by axis, and a
number stands for itself on every axis. None means "not known": it spreads, and a guard holds only
where it is certainly true.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import reduce
from inspect import Parameter, Signature
from typing import Any, NoReturn

from termir.term import Term, freeze
from termir.term.payload import find_hole

from .code import Code
from .errors import RuleError
from .pattern import DataHole, Pattern, Wildcard

Operation = Callable[..., Any]
"""Attributes have no static type: what suits an operation is found out as it runs."""


def _by_axis(operation: Operation) -> Operation:
    def apply(*values: object) -> object:
        lengths = {len(value) for value in values if type(value) is tuple}
        if len(lengths) > 1 or any(value is None for value in values):
            return None
        if not lengths:
            return operation(*values)
        columns = [v if type(v) is tuple else (v,) * max(lengths) for v in values]
        return tuple(map(apply, *columns))

    return apply


def _all(*truths: object) -> bool | None:
    """Kleene's conjunction, of truth values and of tuples of them."""
    each = [_all(*truth) if type(truth) is tuple else truth for truth in truths]
    return False if False in each else None if None in each else True


def _not(truth: bool | None) -> bool | None:
    return None if truth is None else not truth


def _on_numbers(operation: Operation) -> Operation:
    """The result for a symbolic term is not known."""
    return _by_axis(lambda *values: None if _any_term(values) else operation(*values))


def _any_term(values: Iterable[object]) -> bool:
    return any(isinstance(value, Term) for value in values)


def _order(comparison: Operation) -> Operation:
    on_each_axis = _on_numbers(comparison)
    return lambda a, b: _all(on_each_axis(a, b))


_equal_by_axis = _by_axis(lambda a, b: (a is b or None) if _any_term((a, b)) else a == b)


def _equal(a: object, b: object) -> bool | None:
    if type(a) is tuple and type(b) is tuple and len(a) != len(b):
        return False
    return _all(_equal_by_axis(a, b))


def _division(operation: Operation) -> Operation:
    return _by_axis(lambda a, b: None if b == 0 else operation(a, b))


def _index(items: object, index: object) -> object:
    if type(index) is tuple:
        return tuple([_index(items, each) for each in index]) if type(items) is tuple else None
    if type(items) is tuple and isinstance(index, int) and -len(items) <= index < len(items):
        return items[index]
    return None


def _on_tuples(operation: Operation) -> Operation:
    return lambda *values: operation(*values) if {*map(type, values)} == {tuple} else None


def _slice(items: object, *bounds: int | None) -> object:
    return items[slice(*bounds)] if type(items) is tuple and None not in bounds else None


def _is_in(value: object, options: object) -> bool | None:
    if type(options) is not tuple:
        return None
    each = value if type(value) is tuple else (value,)
    return _all(*[_not(_all(*[_not(_equal(v, option)) for option in options])) for v in each])


_OPERATIONS: Mapping[str, Operation] = {
    "+": _by_axis(operator.add),
    "-": _by_axis(operator.sub),
    "*": _by_axis(operator.mul),
    "/": _division(operator.truediv),
    "//": _division(operator.floordiv),
    "%": _division(operator.mod),
    "minimum": _on_numbers(min),
    "maximum": _on_numbers(max),
    "==": _equal,
    "!=": lambda a, b: _not(_equal(a, b)),
    "<": _order(operator.lt),
    "<=": _order(operator.le),
    ">": _order(operator.gt),
    ">=": _order(operator.ge),
    "&": _all,
    "|": lambda a, b: _not(_all(_not(a), _not(b))),
    "~": _not,
    "is_in": _is_in,
    "tuple": lambda *items: items,
    "index": _index,
    "slice": _slice,
    "length": _on_tuples(len),
    "concat": _on_tuples(operator.add),
    "product": _on_tuples(lambda items: reduce(_OPERATIONS["*"], items, 1)),
    "range": lambda count: tuple(range(count)) if isinstance(count, int) else None,
}
_END = 2**63
"""The bound of a slice that is left out."""


def _infix(op: str, reflected: bool = False) -> Callable[[Formula, object], Formula]:
    return lambda a, b: Formula(op, b, a) if reflected else Formula(op, a, b)


class Formula(DataHole):
    """A value that is computed from what a pattern matched. Each of `args` is a formula or data.

    The leaves have the `op` "wildcard", with a name for their one argument. A language may add
    operations that read its terms, such as "shape", by giving their `function`.
    """

    __array_ufunc__ = None

    def __init__(self, op: str, *args: object, function: Operation | None = None) -> None:
        self.op = op
        self.args = tuple(map(_operand, args))
        self._function = function

    def evaluate(self, wildcards: Mapping[str, object]) -> object:
        """The value, given those of the wildcards; None if it is not known."""
        if self.op == "wildcard":
            return wildcards[str(self.args[0])]
        return self.function(
            *[a.evaluate(wildcards) if isinstance(a, Formula) else a for a in self.args]
        )

    def build(self, code: Code) -> str:
        """The Python expression for the value."""
        if self.op == "wildcard":
            return code.names[repr(self)]
        args = [a.build(code) if isinstance(a, Formula) else code.constant(a) for a in self.args]
        return f"{code.constant(self.function)}({', '.join(args)})"

    def as_pattern(self) -> Pattern:
        return Wildcard(repr(self)) if self.op == "wildcard" else Computed(self)

    @staticmethod
    def reading(name: str, function: Operation, wildcard: Wildcard) -> Formula:
        """The formula `wildcard.name`, which applies a function to the term that is matched."""
        return Formula(name, Formula("wildcard", wildcard.name), function=function)

    @property
    def function(self) -> Operation:
        """What `op` does to the values of the arguments."""
        return self._function or _OPERATIONS[self.op]

    def subformulas(self) -> Iterator[Formula]:
        """This formula and all those inside it."""
        yield self
        for arg in self.args:
            if isinstance(arg, Formula):
                yield from arg.subformulas()

    def names(self) -> dict[str, bool]:
        """The wildcards that it needs, in order."""
        return {str(part.args[0]): True for part in self.subformulas() if part.op == "wildcard"}

    def names_of_data(self) -> Iterator[str]:
        """Those of its wildcards that it computes with. Terms can only be read, or compared."""
        for part in self.subformulas():
            names = [repr(a) for a in part.args if isinstance(a, Formula) and a.op == "wildcard"]
            is_comparison = part.op in ("==", "!=") and len(names) == 2
            yield from () if part._function or is_comparison else names

    def conjuncts(self) -> list[Formula]:
        """The conditions that `&` joins, from left to right."""
        if self.op != "&":
            return [self]
        return [part for arg in self.args if isinstance(arg, Formula) for part in arg.conjuncts()]

    def __call__(self, **wildcards: object) -> bool:
        """Whether it certainly holds. So a formula can stand wherever a guard can."""
        return self.evaluate(wildcards) is True

    @property
    def __signature__(self) -> Signature:
        return Signature([Parameter(name, Parameter.KEYWORD_ONLY) for name in self.names()])

    __add__, __radd__ = _infix("+"), _infix("+", True)
    __sub__, __rsub__ = _infix("-"), _infix("-", True)
    __mul__, __rmul__ = _infix("*"), _infix("*", True)
    __truediv__, __rtruediv__ = _infix("/"), _infix("/", True)
    __floordiv__, __rfloordiv__ = _infix("//"), _infix("//", True)
    __mod__, __rmod__ = _infix("%"), _infix("%", True)
    __lt__, __le__, __gt__, __ge__ = _infix("<"), _infix("<="), _infix(">"), _infix(">=")
    __eq__, __ne__ = _infix("=="), _infix("!=")
    __hash__ = object.__hash__

    def __and__(self, other: Formula) -> Formula:
        return Formula("&", self, _condition(other))

    def __or__(self, other: Formula) -> Formula:
        return Formula("|", self, _condition(other))

    def __rand__(self, other: object) -> Formula:
        return _condition(other) & self

    def __ror__(self, other: object) -> Formula:
        return _condition(other) | self

    def __invert__(self) -> Formula:
        return Formula("~", self)

    def __neg__(self) -> Formula:
        return Formula("*", -1, self)

    def __getitem__(self, index: object) -> Formula:
        """An item, a slice, or with a tuple of indices the item at each: `p[q]` composes."""
        if not isinstance(index, slice):
            return Formula("index", self, index)
        step = 1 if index.step is None else index.step
        if type(step) is not int or step == 0:
            raise RuleError(f"the step of a slice is a number other than 0, found {step!r}")
        start, stop = (0, _END) if step > 0 else (_END, -_END)
        start = start if index.start is None else index.start
        return Formula("slice", self, start, stop if index.stop is None else index.stop, step)

    def minimum(self, other: object) -> Formula:
        """The lesser of the two, axis by axis."""
        return Formula("minimum", self, other)

    def maximum(self, other: object) -> Formula:
        """The greater of the two, axis by axis."""
        return Formula("maximum", self, other)

    def is_in(self, options: object) -> Formula:
        """Whether this value, or each of its items, is one of the options."""
        return Formula("is_in", self, sorted(options) if isinstance(options, set) else options)

    def concat(self, other: object) -> Formula:
        """The items of this tuple, then those of the other."""
        return Formula("concat", self, other)

    def length(self) -> Formula:
        """How many items this tuple has."""
        return Formula("length", self)

    def product(self) -> Formula:
        """The product of this tuple's items."""
        return Formula("product", self)

    def range(self) -> Formula:
        """The numbers from 0 up to this one: `p == x.ndim.range()` is the identity permutation."""
        return Formula("range", self)

    def __bool__(self) -> NoReturn:
        raise RuleError(
            f"the formula {self!r} has no truth value yet: "
            "join conditions with &, | and ~, each in parentheses"
        )

    def __iter__(self) -> NoReturn:
        raise RuleError(f"the formula {self!r} has no items yet: index it, or use .concat")

    def __repr__(self) -> str:
        first, *rest = [f"({a!r})" if _is_infix(a) else repr(a) for a in self.args]
        match self.op:
            case "wildcard":
                return str(self.args[0])
            case "~":
                return f"~{first}"
            case "tuple":
                return repr(list(self.args))
            case "index":
                return f"{first}[{self.args[1]!r}]"
            case "slice":
                bounds = ["" if bound.lstrip("-") == str(_END) else bound for bound in rest]
                return f"{first}[{':'.join(bounds).removesuffix(':1')}]"
            case _ if _is_infix(self):
                return f"{first} {self.op} {rest[0]}"
        return f"{first}.{self.op}" + ("" if self._function else f"({', '.join(rest)})")


class Computed(Pattern):
    """A formula on a right side. The rule declines where its value is not known."""

    def __init__(self, formula: Formula) -> None:
        self.formula = formula

    def names(self) -> dict[str, bool]:
        return self.formula.names()

    def match(self, code: Code, subject: str) -> None:
        raise RuleError(f"{self!r} cannot be on the left: match a wildcard, and compare in `when=`")

    def build(self, code: Code) -> str:
        value = code.let(self.formula.build(code))
        known = f"{value} is not None and not (type({value}) is tuple and None in {value})"
        code.require(known, self, "a known value", value)
        return value

    def __repr__(self) -> str:
        return repr(self.formula)


def _is_infix(value: object) -> bool:
    return isinstance(value, Formula) and len(value.args) == 2 and not value.op.isidentifier()


def _operand(value: object) -> object:
    if isinstance(value, Formula) or find_hole(value) is None:
        return value if isinstance(value, Formula) else freeze(value)
    if isinstance(value, (list, tuple)):
        return Formula("tuple", *value)
    raise RuleError(f"{value!r} stands for a term: make a wildcard for data with `attributes`")


def _condition(value: object) -> Formula:
    if not isinstance(value, Formula):
        raise RuleError(f"expected a comparison in parentheses, as in (a > 0), found {value!r}")
    return value


def attributes(names: str) -> tuple[Formula, ...]:
    """Wildcards for attributes and sizes, on which Python's operators build formulas."""
    return tuple(Formula("wildcard", name) for name in names.replace(",", " ").split())

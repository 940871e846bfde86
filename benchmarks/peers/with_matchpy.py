"""The arithmetic workload in MatchPy, with its many-to-one matcher.

Its own `replace` starts again at the root after each step. Here each node is put into normal form
as it is built, which is far quicker.
"""

from functools import partial

from matchpy import Arity, ManyToOneMatcher, Operation, Pattern, Symbol, Wildcard

from ..algebra import OPERATORS, ORDERED_RULES, fold, read_back

_KINDS = {
    name: Operation.new(name, Arity.unary if name == "neg" else Arity.binary) for name in OPERATORS
}


def _leaf(x):
    return Wildcard.dot(x) if type(x) is str else Symbol(str(x))


_MATCHER = ManyToOneMatcher()
for _number, (_lhs, _) in enumerate(ORDERED_RULES):
    _MATCHER.add(Pattern(fold(_lhs, _leaf, lambda name, *xs: _KINDS[name](*xs))), _number)


def _normal(name, *operands):
    term = _KINDS[name](*operands)
    for number, bound in _MATCHER.match(term):
        return fold(ORDERED_RULES[number][1], partial(_bound, bound), _normal)
    return term


def _bound(bound, x):
    return bound[x] if type(x) is str else _leaf(x)


def rewritten(work):
    operators = {name: partial(_normal, name) for name in OPERATORS}
    return (work.build(lambda n: Symbol(f"v{n}"), _leaf, operators),)


def _parts(term):
    if isinstance(term, Operation):
        return term.name, *term.operands
    return int(term.name) if term.name.isdigit() else term.name


def result(answer, work):
    return read_back(answer[0], _parts, work.variables, key=id)

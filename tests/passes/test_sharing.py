"""Work that is shared in the input is done once. Each count would be exponential or quadratic."""

import pytest

import termir
from termir import Module, function, get_pass
from termir.ir import BlockBuilder, If, Tuple, Var, let
from termir.rewrite import Observer
from termir.term import postorder


def number(name="a"):
    return termir.var(name, (), "int32")


def nested(step, depth):
    f = function([y := number()], y * y)
    for _ in range(depth):
        f = function([a := number()], step(f, a))
    return function([x := number()], f(x))


def named(f, argument):
    return let([(g := Var("g", f.ty), f)], g(argument))


def curried(depth, with_names):
    params = [number() for _ in range(depth)]
    term = params[0] - params[-1]
    for param in reversed(params):
        term = function([param], term)
    builder = BlockBuilder([x := number()])
    for index in range(depth):
        term = (builder.emit(term) if with_names else term)(x + index)
    return builder.function(term)


PROGRAMS = {
    "called twice": lambda n: nested(lambda f, a: f(a) + f(a + 1), n),
    "in two branches": lambda n: nested(lambda f, a: If(a > 0, f(a - 1), f(a + 1)), n),
    "named twice": lambda n: nested(lambda f, a: If(a > 0, named(f, a - 1), named(f, a + 1)), n),
    "in two functions": lambda n: nested(
        lambda f, a: Tuple((function([b := number()], f(b)), function([], f(a))))[0](a), n
    ),
    "curried": lambda n: curried(n, False),
    "curried, with names": lambda n: curried(n, True),
}


class Attempts(Observer):
    count = 0

    def matcher(self, rule):
        def attempt(term, ctx):
            self.count += 1
            assert self.count < 100_000
            return rule.matcher(term, ctx)

        return attempt


@pytest.mark.parametrize("name", PROGRAMS)
def test_canonicalize_tries_rules_in_proportion_to_the_graph(name):
    counts = []
    for depth in (6, 30, 60):
        module = Module({"main": PROGRAMS[name](depth)})
        result = get_pass("canonicalize")(module, attempts := Attempts())
        termir.check(result)
        assert len(postorder(result["main"])) < 4 * len(postorder(module["main"]))
        assert depth > 6 or termir.run(result, 3) == termir.run(module, 3)
        counts.append(attempts.count)
    assert counts[2] < 2.5 * counts[1]

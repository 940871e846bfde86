"""The lambda calculus: three kinds of node, two rules, and arithmetic on Church numerals."""

from termir.rewrite import fixpoint, rule, top_down, wildcards
from termir.term import Symbol, Term, alpha_equal, binds, free_vars, substitute


class Lam(Term):
    param: Symbol = binds("body")
    body: Term


class App(Term):
    function: Term
    argument: Term


x, body, f, argument = wildcards("x body f argument")


@rule(App(Lam(x, body), argument))
def beta(x, body, argument):
    return substitute(body, {x: argument})


eta = rule("eta", Lam(x, App(f, x)), f, when=lambda x, f: x not in free_vars(f))

# Outermost first, so that an argument which is thrown away is not evaluated.
normalize = fixpoint(top_down(beta, eta))


def lam(build):
    """`lam(lambda x: ...)` is the term that reads the same."""
    variable = Symbol(build.__code__.co_varnames[0])
    return Lam(variable, build(variable))


def numeral(n):
    successor, term = Symbol("s"), (zero := Symbol("z"))
    for _ in range(n):
        term = App(successor, term)
    return Lam(successor, Lam(zero, term))


plus = lam(lambda m: lam(lambda n: lam(lambda s: lam(lambda z: App(App(m, s), App(App(n, s), z))))))
times = lam(lambda m: lam(lambda n: lam(lambda s: App(m, App(n, s)))))

if __name__ == "__main__":
    six = normalize(App(App(times, numeral(2)), numeral(3)))
    print(six)
    print("2 * 3 = 6:", alpha_equal(six, numeral(6)))

"""Scopes, substitution and alpha-equality, against de Bruijn trees as the reference."""

from hypothesis import given, settings
from hypothesis import strategies as st

from termir.term import (
    Symbol,
    alpha_equal,
    alpha_hash,
    bound_vars,
    free_vars,
    refresh,
    substitute,
    transform,
)
from termir.term.alpha import first_difference
from tests.support.languages import (
    SYMBOLS,
    Add,
    Define,
    Lam,
    Let,
    Num,
    Program,
    X,
    Y,
    Z,
    nameless,
    symbols,
    terms,
    tower,
)
from tests.support.outside import slow

seeded = settings(max_examples=200, derandomize=True, deadline=None, database=None)


def leaves(tree):
    return [leaf for part in tree for leaf in leaves(part)] if type(tree) is tuple else [tree]


@seeded
@given(terms)
def test_free_variables_come_in_order_of_first_use(term):
    expected = {leaf: None for leaf in leaves(nameless(term)) if type(leaf) is Symbol}
    assert free_vars(term) == tuple(expected)


@seeded
@given(terms, st.dictionaries(symbols, terms, max_size=2))
def test_substitution_never_captures(term, mapping):
    assert nameless(substitute(term, mapping)) == nameless(term, mapping=mapping)


@seeded
@given(terms, st.tuples(symbols, symbols, symbols))
def test_alpha_equality_is_equality_of_nameless_trees(term, renaming):
    other = transform(term, lambda part: dict(zip(SYMBOLS, renaming)).get(part, part))
    for a, b in ((term, other), (Lam(X, Lam(Y, term)), Lam(renaming[0], Lam(renaming[1], other)))):
        assert alpha_equal(a, b) == alpha_equal(b, a) == (nameless(a) == nameless(b))
        assert alpha_hash(a) == alpha_hash(b) or not alpha_equal(a, b)


@seeded
@given(terms)
def test_a_refreshed_term_is_alpha_equal_and_shares_no_binder(term):
    fresh = refresh(term)
    assert alpha_equal(term, fresh)
    assert alpha_hash(term) == alpha_hash(fresh)
    assert set(bound_vars(fresh)).isdisjoint(bound_vars(term))


def test_a_binder_is_visible_only_where_it_says():
    assert free_vars(Let(X, X, Add(X, Y))) == (X, Y)
    assert free_vars(Program([Define(X, Y), Define(Y, X)], Add(Y, Z))) == (Y, Z)
    assert bound_vars(Program([Define(X, Lam(Z, Z))], X)) == (Z, X)


def test_substitution_renames_only_where_it_must():
    assert substitute(Lam(X, Y), {Y: Z}) is Lam(X, Z)
    assert substitute(Lam(X, X), {X: Z}) is Lam(X, X)
    assert substitute(Add(X, Y), {X: Y, Y: X}) is Add(Y, X)


def test_the_first_difference_is_reported():
    difference = first_difference(Lam(X, Add(X, Num(1))), Lam(Y, Add(Y, Num(2))))
    assert difference == (Num(1), Num(2), X)


def test_the_hash_tells_binding_structure_apart():
    assert alpha_hash(Lam(X, Lam(Y, X))) != alpha_hash(Lam(X, Lam(Y, Y)))


@slow
def test_scopes_nest_to_any_depth():
    deep = tower(lambda body: Lam(v := Symbol("v"), Add(v, body)), 20_000, X)
    changed = substitute(deep, {X: Y})
    assert (free_vars(deep), free_vars(changed)) == ((X,), (Y,))
    assert alpha_equal(Lam(X, deep), Lam(Y, changed))
    assert alpha_hash(Lam(X, deep)) == alpha_hash(Lam(Y, changed))


def test_work_is_linear_in_the_dag():
    def doubled(var):
        return Lam(var, tower(lambda term: Lam(Z, Add(term, term)), 200, var))

    assert alpha_equal(doubled(X), doubled(Y))
    assert alpha_hash(doubled(X)) == alpha_hash(doubled(Y))
    assert substitute(doubled(X).body, {X: Y}) is doubled(Y).body


def test_a_binder_shadows_a_variable_that_only_an_inner_scope_has_used():
    inner = Lam(Y, X)
    assert alpha_equal(refresh(Let(X, inner, inner)), Let(X, inner, inner))

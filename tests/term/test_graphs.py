"""The union-find and the dataflow solver, beside their naive definitions."""

from operator import or_

from hypothesis import given
from hypothesis import strategies as st

from termir.term import UnionFind, least_fixpoint, reach

NODES = range(8)
EDGES = st.lists(st.tuples(st.sampled_from(NODES), st.sampled_from(NODES)), max_size=14)


def reached(start, edges):
    found = {start}
    for _ in NODES:
        found |= {b for a, b in edges if a in found}
    return found


@given(EDGES)
def test_the_sets_are_the_connected_components(edges):
    sets = UnionFind()
    for a, b in edges:
        kept = sets.find((a,))
        assert sets.union((a,), (b,)) == kept == sets.find((b,))
    both_ways = edges + [(b, a) for a, b in edges]
    groups = sets.groups((node,) for node in NODES)
    for node in NODES:
        assert groups[sets.find((node,))] == [(n,) for n in sorted(reached(node, both_ways))]


def test_a_chain_longer_than_the_python_stack():
    sets = UnionFind()
    for node in range(20_000):
        sets.union(node + 1, node)
    assert {sets.find(node) for node in range(20_000)} == {20_000}


@given(EDGES)
def test_reach_lists_each_reached_node_once(edges):
    found = reach([0, 0], lambda node: [b for a, b in edges if a == node])
    assert sorted(found) == sorted(reached(0, edges))


@given(EDGES)
def test_the_fixpoint_of_origins_is_reachability(edges):
    def transfer(node, origins):
        return [(b, origins) for a, b in edges if a == node]

    facts = least_fixpoint({start: frozenset({start}) for start in (0, 1)}, transfer, or_)
    origins = {node: {s for s in (0, 1) if node in reached(s, edges)} for node in NODES}
    assert facts == {node: found for node, found in origins.items() if found}

"""TVM's recorded dataflow patterns, as ours."""

from termir.ir import Tuple, TupleGetItem, constant, get_op, tensor
from termir.rewrite import Wildcard

from .cases import Absent

ANYTHING = Wildcard("_")


def fusion_patterns(recorded):
    """Each pattern with its name. A `check` was not recorded, so every match is taken to pass."""
    nodes = {}
    return [(entry["name"], _pattern(entry["pattern"], nodes)) for entry in recorded]


def _pattern(node, nodes):
    """In TVM a node that is used again must match the same value, as a repeated wildcard does."""
    if "ref" not in node:
        nodes[node["id"]] = _translated(node, nodes)
    return nodes[node.get("ref", node.get("id"))]


def _translated(node, nodes):
    own = Wildcard(f"node{node['id']}")

    def each(field):
        return tuple(_pattern(part, nodes) for part in node[field])

    match node:
        case {"pattern": "WildcardPattern"}:
            return own
        case {"pattern": "ConstantPattern"}:
            return constant(own)
        case {"pattern": "ExprPattern", "expr": {"op": name}}:
            return get_op(name.removeprefix("relax."))
        case {"pattern": "CallPattern"}:
            return _pattern(node["op"], nodes)(*each("args"), attrs=ANYTHING).named(own)
        case {"pattern": "TuplePattern"}:
            return Tuple(each("fields")).named(own)
        case {"pattern": "TupleGetItemPattern", "index": index}:
            return TupleGetItem(_pattern(node["tuple"], nodes), ANYTHING if index < 0 else index)
        case {"pattern": "OrPattern"}:
            return _pattern(node["left"], nodes) | _pattern(node["right"], nodes)
        case {"pattern": dict(inner), "shape": shape}:
            return tensor(_pattern(inner, nodes), shape=tuple(shape))
    raise Absent(f"there is no translation of the pattern {node['pattern']}")

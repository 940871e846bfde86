"""List the chains of operators that a model repeats most: python fusion_candidates.py MODEL."""

import sys
from collections import Counter

import termir
from termir import analysis
from termir.ir import Call


def chains(module):
    """Count each longest run of calls in which a result is used by the next call alone."""
    values, users = analysis.var_to_value(module), analysis.def_use(module)
    ending_at = {}
    for variable, value in values.items():
        if isinstance(value, Call):
            feeders = [a for a in value.args if a in ending_at and len(users[a]) == 1]
            longest = max(feeders, key=lambda a: len(ending_at[a]), default=None)
            ending_at[variable] = ending_at.pop(longest, [])
            ending_at[variable].append(value.op.name)
    return Counter(tuple(chain) for chain in ending_at.values() if len(chain) > 1)


if __name__ == "__main__":
    model = termir.get_pass("simplify")(termir.load(sys.argv[1]))
    for chain, count in chains(model).most_common(10):
        print(f"{count:4} x {' -> '.join(chain)}")

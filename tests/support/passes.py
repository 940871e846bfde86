"""Before-and-after examples of passes, as text."""

import termir


def rewrites(strategy, before, after=None):
    """Assert what a pass makes of a text; without `after`, that it returns its input."""
    strategy = termir.get_pass(strategy) if isinstance(strategy, str) else strategy
    module = termir.parse(before)
    result = strategy(module)
    termir.check(result)
    if after is None:
        assert result is module, termir.dumps(result)
    else:
        assert termir.alpha_equal(result, termir.parse(after)), termir.dumps(result)
    return result

"""Figures as Markdown."""


def figure(value):
    """Three significant digits, without an exponent."""
    if isinstance(value, int) or (isinstance(value, float) and 100 <= value < float("inf")):
        return f"{round(value):,}"
    return f"{value:.3g}" if isinstance(value, float) else "" if value is None else value


def table(columns, rows):
    """The lines of a table, as its rows come. `columns` are separated by bars."""
    names = columns.split("|")
    yield ""
    yield f"| {' | '.join(names)} |"
    yield "| --- " * len(names) + "|"
    for row in rows:
        cells = [*map(figure, row), *[""] * (len(names) - len(row))]
        yield f"| {' | '.join(cells)} |"


def skipped(what, missing):
    yield ""
    yield f"Skipped: {what}, for want of {missing}."


def at_least(ratio, target=None):
    """The cells for a speed-up and its target."""
    verdict = "" if target is None else f"{target}x, {'met' if ratio >= target else '**missed**'}"
    return f"{figure(ratio)}x", verdict


def at_most(value, limit):
    """The cells for a cost and its limit."""
    return value, f"at most {figure(limit)}, {'met' if value <= limit else '**missed**'}"


def versus(ours, theirs, nodes, target=None):
    """The cells for two times in µs a node, their ratio and its target. A peer may be None."""
    if theirs is None:
        return (ours / nodes * 1e6,)
    return ours / nodes * 1e6, theirs / nodes * 1e6, *at_least(theirs / ours, target)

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


def ratio(ours, theirs):
    """The cell for how many times as fast termir is."""
    return f"{figure(theirs / ours)}x"


def versus(ours, theirs, nodes):
    """The cells for two times in µs a node, and their ratio. A peer may be None."""
    if theirs is None:
        return (ours / nodes * 1e6,)
    return ours / nodes * 1e6, theirs / nodes * 1e6, ratio(ours, theirs)

"""Pictures of modules and terms: DOT, SVG through Graphviz, and HTML for notebooks."""

from __future__ import annotations

import html
import shutil
import subprocess
from collections.abc import Container, Iterator
from contextlib import suppress

from termir.ir import Attrs, Binding, Block, Clause, Module, SizeExpr, Type, TypeDef, Var
from termir.saturation import EGraph
from termir.term import Term, TermirError

from .graph import Arrow, Box, Graph, changes

MAX_SVG_BOXES = 5000
"""Graphviz takes minutes over more than this."""
MAX_NOTEBOOK_BOXES = 150
_TIMEOUT = 120
_NOTEBOOK_CHARACTERS = 20_000
_TEXT_ONLY = (Attrs, Binding, Block, Clause, SizeExpr, Type, TypeDef)

_LOOKS = {
    "input": ("ellipse", "#dbeafe"),
    "constant": ("box", "#f3f4f6"),
    "operation": ("box", "#ffffff"),
    "result": ("ellipse", "#e5e7eb"),
}
_REMOVED = ("#b91c1c", "#fee2e2")
_ADDED = ("#15803d", "#dcfce7")
_STYLE = (
    'graph [fontname="Helvetica", fontsize=12, labeljust=l, style=rounded, color="#9ca3af"]',
    "graph [ranksep=0.3, nodesep=0.3]",
    'node [fontname="Helvetica", fontsize=11, style="rounded,filled", color="#4b5563", height=0.3]',
    'edge [fontname="Helvetica", fontsize=8, color="#4b5563", fontcolor="#6b7280", arrowsize=0.6]',
)


def to_dot(subject: Module | Term | EGraph, before: Module | Term | None = None) -> str:
    """The graph in Graphviz's language.

    With `before`, the two stand side by side: what is gone is red, and what is new is green.
    """
    return _dot(Graph(subject), None if before is None else Graph(before))


def to_svg(subject: Module | Term | EGraph, before: Module | Term | None = None) -> str:
    """As `to_dot`, laid out by Graphviz's `dot` program."""
    return _svg(Graph(subject), None if before is None else Graph(before))


def to_html(subject: Module | Term) -> str:
    """What a notebook shows: the text, and a picture if it is small and Graphviz is installed."""
    text = repr(subject)
    if len(text) > _NOTEBOOK_CHARACTERS:
        text = f"{text[:_NOTEBOOK_CHARACTERS]}\n... ({len(text):,} characters in all)"
    graph, picture = Graph(subject), ""
    if 1 < len(graph.boxes) <= MAX_NOTEBOOK_BOXES and not isinstance(subject, _TEXT_ONLY):
        with suppress(TermirError):
            svg = _svg(graph, None)
            picture = f'<div style="max-height:40em;overflow:auto">{svg[svg.index("<svg") :]}</div>'
    code = f'<pre style="white-space:pre-wrap">{html.escape(text)}</pre>'
    return f'<div style="display:flex;flex-wrap:wrap;gap:2em">{code}{picture}</div>'


def _svg(graph: Graph, before: Graph | None) -> str:
    size = len(graph.boxes) + (len(before.boxes) if before else 0)
    if size > MAX_SVG_BOXES:
        raise TermirError(
            f"a picture can have {MAX_SVG_BOXES:,} nodes, and this has {size:,}: write DOT instead"
        )
    program = shutil.which("dot")
    if program is None:
        raise TermirError(
            "SVG needs Graphviz's `dot` on the PATH: install it, or write DOT instead"
        )
    source = _dot(graph, before).encode()
    try:
        done = subprocess.run(
            [program, "-Tsvg"], input=source, capture_output=True, timeout=_TIMEOUT
        )
    except subprocess.TimeoutExpired:
        raise TermirError(f"Graphviz found no layout in {_TIMEOUT} s: write DOT instead") from None
    if done.returncode:
        raise TermirError(f"Graphviz failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout.decode()


def _dot(graph: Graph, before: Graph | None) -> str:
    # A program flows down to its result; a term of another language hangs from its root.
    lines = (
        [*_STYLE] if graph.is_program else [*_STYLE, "rankdir=BT", "edge [dir=back]", "labelloc=b"]
    )
    if before is None:
        lines += _statements(graph, "n", (), _ADDED)
    else:
        changed = changes(before, graph)
        for title, side, colors in (("before", before, _REMOVED), ("after", graph, _ADDED)):
            lines += [f"subgraph cluster_{title} {{", f"label={title}"]
            lines += [*_statements(side, title, changed, colors), "}"]
    return "digraph termir {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _statements(
    graph: Graph, prefix: str, changed: Container[Box | Arrow], colors: tuple[str, str]
) -> Iterator[str]:
    names: dict[Box, str] = {}
    marked = f'color="{colors[0]}", penwidth=2'
    for index, item in enumerate(graph.items):
        if item is None:
            yield "}"
        elif isinstance(item, str):
            yield f"subgraph cluster_{prefix}{index} {{ label=<{_text(item)}>"
        else:
            names[item] = f"{prefix}{index}"
            shape, fill = _LOOKS[item.role]
            look = (
                f'fillcolor="{colors[1]}", {marked}' if item in changed else f'fillcolor="{fill}"'
            )
            notes = "".join(f'<br/><font point-size="9">{_text(n)}</font>' for n in item.notes)
            label = f"<<b>{_text(item.title)}</b>{notes}>"
            if isinstance(item.anchor, Var) and item.anchor.span is not None:
                look += f", tooltip=<{_text(str(item.anchor.span)[-200:])}>"
            yield f"{names[item]} [label={label}, shape={shape}, {look}]"
    for arrow in graph.arrows:
        options = [f'label=" {arrow.label}"'] if arrow.label else []
        if arrow in changed:
            options.append(marked)
        yield f"{names[arrow.source]} -> {names[arrow.target]} [{', '.join(options)}]"


def _text(text: str) -> str:
    """Any text as part of a label, in which markup and backslashes would otherwise mean things."""
    printable = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:200]) or " "
    return html.escape(printable).replace("\\", "\\\\")

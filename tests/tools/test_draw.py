import re
import shutil
from xml.etree import ElementTree

import pytest

from termir import ops
from termir.formats.relay import parse
from termir.ir import const, function, var
from termir.term import TermirError
from termir.tools import to_dot, to_html, to_svg
from termir.tools.graph import Box, Graph, changes
from tests.support.languages import Add, Lam, Neg, Num, X, tower

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")

CONTROL = parse("""
type Chain { Link(float32, Chain), End }
def @total(%chain: Chain) -> float32 {
  match (%chain) { Link(%head, %rest) => %head + @total(%rest), End => 0f }
}
def @main(%x: float32, %c: bool) {
  let %scale = fn (%y: float32) { %y * %x };
  if (%c) { %scale(%x) } else { (@total(Link(%x, End)), %x).0 }
}
""")


def block(body):
    return parse(f"def @main(%x: float32, %y: float32) {{ {body} }}")


def arrows(subject):
    return [(a.source.title, a.target.title, a.label) for a in Graph(subject).arrows]


def changed(before, after):
    graphs = Graph(before), Graph(after)
    marked = changes(*graphs)
    return [[box.title for box in graph.boxes if box in marked] for graph in graphs]


def test_arrows_follow_the_data_whether_or_not_it_is_named():
    expected = [("x", "exp", ""), ("exp", "subtract", "0"), ("y", "subtract", "1")]
    expected.append(("subtract", "return", ""))
    assert arrows(block("exp(%x) - %y")) == expected
    assert arrows(block("let %e = exp(%x); let %d = %e - %y; %d")) == expected


def test_each_scope_has_a_frame():
    frames = [item for item in Graph(CONTROL).items if isinstance(item, str)]
    assert frames[:3] == ["@total", "case Link(%head, %rest)", "case End"]
    assert frames[3:] == ["@main", "fn scale", "then", "else"]


def test_a_shared_subterm_is_one_box_at_any_depth():
    assert len(Graph(tower(lambda half: Add(half, half), 5000, X)).boxes) == 5001
    assert len(Graph(tower(lambda half: half + half, 5000, var("x"))).boxes) == 5001


def test_only_what_changed_is_marked():
    assert changed(block("log(exp(%x * 1f))"), block("log(exp(%x))")) == [["1.0", "multiply"], []]
    assert changed(CONTROL, CONTROL) == [[], []]
    assert changed(const([1] * 9), const([2] * 9)) == [["constant"], ["constant"]]
    swapped = changes(Graph(block("%x - %y")), Graph(block("%y - %x")))
    assert len(swapped) == 4
    assert not any(isinstance(item, Box) for item in swapped)


def test_marks_are_red_before_and_green_after():
    before, after = to_dot(block("log(%x)"), before=block("exp(%x)")).split("cluster_after {")
    assert re.search("exp.*#b91c1c", before)
    assert re.search("log.*#15803d", after)


@needs_dot
@pytest.mark.parametrize("name", ['a"]; b [x="', "<b>&amp;</b>", "\\N\\", "重み"])
def test_names_stay_text(name):
    x = var(name)
    texts = ElementTree.fromstring(to_svg(function([x], ops.exp(x)))).findall(".//{*}text")
    assert name in [text.text for text in texts]


@needs_dot
@pytest.mark.parametrize("subject", [CONTROL, Lam(X, Add(X, Num(1))), var("x\0\n") + 1])
def test_notebooks_get_text_and_a_picture(subject):
    assert re.search("<pre.*</pre>.*<svg", subject._repr_html_(), re.DOTALL)


def test_without_graphviz_there_is_still_text(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(TermirError, match="needs Graphviz"):
        to_svg(CONTROL)
    page = to_html(Neg(X.replace(name="<script>")))
    assert "&lt;script&gt;" in page
    assert "<svg" not in page


def test_a_large_graph_is_not_laid_out():
    large = tower(Neg, 6000, X)
    with pytest.raises(TermirError, match="write DOT instead"):
        to_svg(large)
    assert "characters in all" in to_html(large)

"""What the author of a first rule on tensors is told."""

import inspect

import pytest

from termir import RuleSet, TermirError, ops, rule, var, wildcards
from termir.passes import load_rules


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ops.softmax(x)", r"mine.py:3:1: .*did you mean \.nn\.softmax\?"),
        ("ops.nonsense(x)", r"has no attribute 'nonsense'$"),
        ("x.transpose(0, 1)", "no 'transpose': pass it to an operator"),
        ('ops.exp(wildcards("y"))', r"exp takes a term, found the list \[y\]; one wildcard is"),
    ],
)
def test_a_mistake_in_a_rules_file(line, message, tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(f'from termir import ops, wildcards\n(x,) = wildcards("x")\n{line}\n')
    with pytest.raises(TermirError, match=message):
        load_rules(path)


def test_a_guard_that_asks_a_term_for_what_its_type_has():
    (x,) = wildcards("x")
    mul_one = rule("mul_one", x * 1, x, when=lambda x: x.ndim == 1)
    with pytest.raises(TermirError, match=r"rule mul_one.*did you mean \.ty\.ndim\?"):
        RuleSet(mul_one)(var("a", (2,)) * 1)


def test_an_operator_shows_its_parameters():
    parameters = inspect.signature(ops.sum).parameters
    assert list(parameters) == ["x", "axis", "keepdims"]
    assert parameters["keepdims"].default is False

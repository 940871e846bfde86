"""`test`, `fuzz`, `opt`, `run` and `reduce` on a user's language."""

import os
import re
import runpy
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from examples import capture
from examples.peephole import Add, Const, Let, Mul, Neg, Shl, Sub, peephole
from termir import rule, wildcards
from termir.cli import main
from termir.rewrite import RuleSet, joins
from termir.term import Symbol, Term, postorder
from termir.testing import Refuted, check_rule, examine_rule, verified
from termir.testing.fuzz import Campaign, Job
from tests.support.outside import ROOT
from tests.support.sorted_language import Div, Less, Num, Select, Total

x, y, z, a, b, v = wildcards("x y z a b v")
PEEPHOLE = str(ROOT / "examples" / "peephole.py")
TEMPORARY = Symbol("t")


def test_the_example_passes():
    assert len(check_rule(peephole, examples=60)) == len(peephole)


def test_capture_is_found_and_reduced():
    found = examine_rule(capture.inline_capturing).counterexample
    assert [type(term) for term in postorder(found.term) if term.interned] == [capture.Let] * 2
    assert examine_rule(capture.inline, examples=100).verdict == "passed"


@pytest.mark.parametrize(
    ("lhs", "rhs", "when", "kind", "nodes"),
    [
        (Sub(x, y), Sub(y, x), None, "value", 1),
        (Shl(Shl(x, Const(a)), Const(b)), lambda x, a, b: Shl(x, Const(a + b)), None, "value", 4),
        (Add(x, Const(a)), x, lambda a: a % 100_003 == 77_777 and a > 10**6, "value", 2),
        (Let(v, x, y), y, None, "ill-formed", 1),
        (Mul(x, y), lambda x, y: Let(TEMPORARY, x, Mul(TEMPORARY, y)), None, "value", 1),
        (Mul(x, Const(a)), lambda a: Const(0) if 0 // a else None, None, "raises", 2),
        (Select(Less(x, x), y, z), Less(x, x), None, "type", 2),
        (Total([x]), Div(Total([x]), Div(x, x)), None, "fails", 1),
        (Total([x, *y]), Total([*y]), None, "value", 1),
    ],
)
def test_wrong_rules_get_small_counterexamples(lhs, rhs, when, kind, nodes):
    found = examine_rule(rule("wrong", lhs, rhs, when=when)).counterexample
    assert found.kind == kind
    assert sum(term.interned for term in postorder(found.term)) <= nodes


def test_nothing_is_promised_where_a_term_has_no_value():
    assert examine_rule(rule("cancel", Div(x, x), Num(1)), examples=50).verdict == "passed"


def test_a_conditional_equation_is_tested_with_its_set():
    right = RuleSet(rule("right", Div(x, y), Num(1), when=joins(x, y)))
    wrong = RuleSet(rule("wrong", Div(x, y), Num(0), when=joins(x, y)))
    assert check_rule(right, examples=20)
    with pytest.raises(AssertionError, match="is wrong"):
        check_rule(wrong)


def test_kinds_without_a_meaning_are_told_what_to_add():
    class Twice(Term):
        of: Term

    alone = examine_rule(rule("alone", Twice(x), x))
    mixed = examine_rule(rule("mixed", Add(x, x), Twice(x)))
    assert alone.verdict == mixed.verdict == "unknown"
    assert "Language(sort, {Twice: lambda of: ...})" in alone.why_no_verdict
    assert "extended({Twice: lambda of: ...})" in mixed.why_no_verdict


def test_a_rules_file_may_import_its_kinds_from_beside_it(tmp_path, capsys):
    (tmp_path / "word_kinds.py").write_text((ROOT / "examples/peephole.py").read_text())
    (tmp_path / "mine.py").write_text(
        "from word_kinds import Neg, Not, rule, x\nwrong = rule('wrong', Neg(x), Not(x))\n"
    )
    assert main(["test", str(tmp_path / "mine.py")]) == 1
    assert re.search(r"Neg\((\w)\)\n    \1 = 0", capsys.readouterr().out)


def test_opt_run_and_reduce(tmp_path, capsys):
    path = tmp_path / "term.sexp"
    path.write_text("(Let k (Add 3 5) (Xor (Shl (Mul k n) 1) (Neg m)))")
    assert main(["opt", str(path), "--rules", PEEPHOLE]) == 0
    assert main(["run", str(path), "n=1", "m=0", "--language", PEEPHOLE]) == 0
    assert main(["reduce", str(path), "--language", PEEPHOLE, "--test", "grep -q Shl"]) == 0
    assert capsys.readouterr().out.splitlines() == ["(Xor (Shl n 4) (Neg m))", "16", "(Shl k t)"]
    assert main(["run", str(path), "n=1", "--language", PEEPHOLE]) == 2
    assert main(["reduce", str(path), "--test", "false"]) == 2


def test_the_other_commands_read_terms(tmp_path, capsys):
    (path := tmp_path / "term.sexp").write_text("(Let k (Add 3 5) (Mul k n))")
    (other := tmp_path / "other.sexp").write_text("(Let j (Add 3 5) (Mul j n))")
    for words, printed in [
        (["explain", path, "--rules", PEEPHOLE, "--trace"], "Shl"),
        (["draw", path, "--rules", PEEPHOLE], "Shl"),
        (["draw", path, "--language", PEEPHOLE], "Mul"),
        (["check", path, "--language", PEEPHOLE], "ok"),
        (["equal", path, other, "--language", PEEPHOLE], "equal"),
        (["run", path, "--language", PEEPHOLE, "n=2"], "16"),
    ]:
        assert main(list(map(str, words))) == 0
        assert printed in capsys.readouterr().out


def test_opt_stops_at_a_wrong_firing(tmp_path, capsys):
    path, output = tmp_path / "term.sexp", tmp_path / "out.sexp"
    path.write_text("(Neg (Neg x))")
    rules = tmp_path / "mine.py"
    rules.write_text("from examples.peephole import Neg, rule, x\nr = rule('drop', Neg(x), x)")
    assert main(["opt", str(path), "--rules", str(rules), "-o", str(output)]) == 1
    assert "the rule drop is wrong" in capsys.readouterr().err
    assert not output.exists()


@pytest.mark.parametrize("under_a_binder", [False, True])
def test_a_wrong_firing_on_a_large_term_is_found(under_a_binder):
    k, term = Symbol("k"), Symbol("n")
    for number in range(400):
        term = Add(term, Const(number))
    wrong = rule("wrong", Let(v, x, y), y) if under_a_binder else rule("wrong", Neg(x), x)
    with pytest.raises(Refuted, match=r"wrong is wrong|rules wrong"):
        verified(wrong)(Let(k, Const(1), Add(k, term)) if under_a_binder else Neg(term))


def test_fuzzing_saves_a_reduced_finding(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    (rules := tmp_path / "mine.py").write_text(
        "from examples.peephole import Neg, Not, peephole, rule, x\n"
        "wrong = rule('wrong', Neg(Not(x)), x)"
    )
    campaign = Campaign(tmp_path, Job(str(rules)))
    with ThreadPoolExecutor(1) as threads:
        groups = campaign.run(trials=20, executor=threads, workers=1)
    assert {group.signature.passes for group in groups} == {("wrong",)}
    folder = tmp_path / groups[0].name
    assert re.fullmatch(r"\(Neg \(Not \w\)\)\n", (folder / "program.sexp").read_text())
    monkeypatch.setattr(sys, "argv", ["reproduce.py"])
    with pytest.raises(SystemExit, match="1"):
        runpy.run_path(str(folder / "reproduce.py"))

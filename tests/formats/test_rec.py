import hashlib
import json
import pickle

import pytest

from termir.formats import rec
from termir.rewrite import LoopError
from termir.term import ParseError, TermirError
from tests.support.outside import CORPUS, needs_corpus

NAT = """\
REC-SPEC Nat  # a comment
SORTS
  Nat Bool
CONS
  z : -> Nat
  s : Nat -> Nat
  yes : -> Bool
OPNS
  half : Nat -> Nat
  f : Nat Nat -> Nat
VARS
  N m' : Nat
RULES
  half(s(s(N))) -> s (half(N))
  half(N) -> z
  f(N, N) -> z
  f(N, m') -> N if half(N) = half(m') and-if N <> z
EVAL
  half(s(s(s(z))))
  f(s(z), s(z))
  f(s(z), z)
  f(z, s(z))
END-SPEC
"""
FORMS = ["s(z)", "z", "s(z)", "f(z,s(z))"]
INDEX = CORPUS / "rec" / "index.jsonl"
ENTRIES = list(map(json.loads, INDEX.read_text().splitlines())) if INDEX.exists() else []


def forms(text, **options):
    return list(map(str, rec.parse(text).normal_forms(**options)))


@needs_corpus
@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry["id"])
def test_the_corpus(entry):
    text = "".join(f"{form}\n" for form in rec.load(INDEX.parent / entry["file"]).normal_forms())
    assert hashlib.sha256(text.encode()).hexdigest() == entry["expected_sha256"]


@pytest.mark.parametrize(
    "text",
    [NAT, "\ufeff" + NAT.replace("\n", "\r\n"), NAT.replace(" ", "\t"), NAT.replace("m'", "数")],
)
def test_rules_apply_in_order_and_stuck_terms_stay(text):
    assert forms(text) == FORMS


def test_imports_are_read_once_and_their_terms_are_not_run(tmp_path):
    (tmp_path / "nat.rec").write_text(NAT)
    (tmp_path / "other.rec").write_text("REC-SPEC Other : Nat Top\nEND-SPEC")
    (tmp_path / "top.rec").write_text("REC-SPEC Top : Other NAT\nEVAL\nhalf(z)\nEND-SPEC")
    specification = rec.load(tmp_path / "top.rec")
    assert len(specification.equations.rules) == 4
    assert specification.normal_forms() == [rec.symbol("z", 0)()]


def test_unreadable_files_are_errors(tmp_path):
    (tmp_path / "top.rec").write_text("REC-SPEC Top : Lost\nEND-SPEC")
    with pytest.raises(TermirError, match=r"top.rec:1:16: cannot read .*lost.rec"):
        rec.load(tmp_path / "top.rec")
    (tmp_path / "lost.rec").write_bytes(b"\xff\xfe")
    with pytest.raises(ParseError, match="not UTF-8"):
        rec.load(tmp_path / "top.rec")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (NAT, "", "1:1: expected 'REC-SPEC'"),
        ("END-SPEC", "", "24:1: expected END-SPEC"),
        ("END-SPEC", "END-SPEC\nz", "24:1: expected nothing after"),
        ("VARS", "SORTS", "11:1: SORTS cannot follow OPNS"),
        ("s : Nat", "s : Nut", "6:7: the sort Nut is not declared"),
        ("yes :", "z :", "7:3: z is already declared"),
        ("half(N) -> z", "half(N) -> m'", "15:14: no left side binds the variable m'"),
        ("half(N) -> z", "N -> z", "15:3: the left side of a rule cannot be a variable"),
        ("half(N) -> z", "half(N) -> yes", "15:14: expected sort Nat, found yes of sort Bool"),
        ("half(N) -> z", "half(N(z)) -> z", "15:8: the variable N cannot take arguments"),
        ("half(N) -> z", f"half({'s(' * 200}N{')' * 200}) -> z", "at most 150 symbols"),
        ("N <> z", "N < z", "17:48: expected '=' or '<>'"),
        ("f(s(z), z)", "f(s(z))", "21:3: f takes 2 arguments, found 1"),
        ("f(s(z), z)", "f(s(z), z", "21:12: expected ',' or '\\)', found the end"),
        ("f(s(z), z)", "f(s(yes), z)", "21:7: expected sort Nat"),
        ("f(s(z), z)", "g(z)", "21:3: g is not declared"),
        ("f(s(z), z)", "s(N)", "21:5: no left side binds"),
    ],
    ids=lambda text: text[:30],
)
def test_errors_say_where_and_why(old, new, message):
    with pytest.raises(ParseError, match=message):
        rec.parse(NAT.replace(old, new))


@pytest.mark.parametrize(
    "rhs",
    ["half(N)", "half(s(N))", "s(half(N))", "f(half(N), z)", "z if half(N) = z", "half(half(N))"],
)
def test_endless_rewriting_is_an_error(rhs):
    with pytest.raises(LoopError, match=r"half\.2"):
        forms(NAT.replace("half(N) -> z", f"half(N) -> {rhs}"), max_steps=10_000)


def test_the_budget_is_the_one_given():
    text = NAT.replace("f(s(z), z)", f"half({'s(' * 20_000}z{')' * 20_000})")
    assert max(form.count("s") for form in forms(text)) == 10_000
    with pytest.raises(LoopError):
        forms(text, max_steps=10)


def test_terms_may_be_deep_everywhere():
    def number(depth, base="z"):
        return "s(" * depth + base + ")" * depth

    text = NAT.replace("f(s(z), z)", f"half({number(100_000)})")
    text = text.replace("f(N, N) -> z", f"f(N, N) -> half({number(4000)})")
    text = text.replace("RULES", f"RULES\nf({number(149, 'N')}, z) -> {number(150, 'N')}")
    assert forms(text)[1:3] == [number(2000), number(50_000)]


def test_normal_forms_can_be_pickled():
    results = rec.parse(NAT).normal_forms()
    assert pickle.loads(pickle.dumps(results)) == results

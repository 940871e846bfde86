import json
import os
import pickle
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings

from termir import ops
from termir.eval import run
from termir.formats import json as stored
from termir.formats import relay
from termir.ir import (
    Attrs,
    BlockBuilder,
    CheckError,
    Effect,
    ExternFunc,
    Module,
    SizeVar,
    TensorType,
    const,
    function,
    var,
)
from termir.term import ParseError, Symbol, Term, TermirError, alpha_equal
from tests.support.languages import SYMBOLS, Add, Datum, Lam, Neg, Num, Seq, X, Y, Z, terms, tower
from tests.support.outside import ROOT

SAMPLE = Path(__file__).with_name("version1.json")
PROGRAM = """
type Chain[A] { Link(A, Chain[A]), End }
def @length[A](%chain: Chain[A]) -> int32 {
  match (%chain) { Link(_, %rest) => 1 + @length(%rest), End => 0 }
}
def @main(%x: Tensor[(2, 3), float32]) {
  let %cell = ref(%x);
  ref_write(%cell, %x * 2f);
  let %pair = (ref_read(%cell), @length(Link(%x, Link(%x, End))));
  if (%pair.1 == 2) { %pair.0 } else { %x }
}
"""


def sample():
    x = var("x", (SizeVar("n"), 4))
    b = BlockBuilder([x])
    with b.dataflow():
        y = b.emit(ops.permute_dims(x + const([np.nan, -0.0, np.inf, 1]), axes=[1, 0]))
        y = b.output(b.match_cast(y, TensorType((4, SizeVar("m")), "float32")))
    b.emit(ops.opaque_op("acme.log", Effect.EFFECTFUL)(y, ty_args=y.ty.replace(shape=None), k=0.5))
    module = relay.parse(PROGRAM).updated({"tail": b.function(x), "ext": ExternFunc("ext")})
    return module.updated(attrs=Attrs.of(nested={"λ": [1, True, None]}))


def edited(change):
    document = json.loads(SAMPLE.read_text())
    del document["sha256"]
    change(document)
    return json.dumps(document)


@pytest.mark.parametrize(
    "copy", [lambda m: stored.parse(stored.dumps(m)), lambda m: pickle.loads(pickle.dumps(m))]
)
def test_a_module_comes_back_whole(copy):
    module = sample()
    loaded = copy(module)
    assert list(loaded) == list(module)
    assert all(alpha_equal(loaded[name], module[name]) for name in module)
    assert loaded.attrs is module.attrs
    assert stored.dumps(loaded) == stored.dumps(module)


def test_version_one_is_still_read():
    module = stored.parse(SAMPLE.read_text())
    assert run(module, np.ones((2, 3), "float32")).tolist() == [[2, 2, 2]] * 2
    assert alpha_equal(module["tail"], sample()["tail"])
    assert list(stored.parse(edited(lambda document: None))) == list(module)


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(terms)
def test_terms_of_any_language_come_back(term):
    closed = Lam(X, Lam(Y, Lam(Z, term)))
    assert alpha_equal(stored.loads(stored.dumps(closed)), closed)


def test_a_lone_expression_is_read_as_main():
    x = var("x")
    assert alpha_equal(stored.parse(stored.dumps(-x))["main"], function([x], -x))
    with pytest.raises(ParseError, match="expected a program, found a Num"):
        stored.parse(stored.dumps(Num(1)))


def test_data_keeps_its_type_and_bits():
    values = (
        1,
        1.0,
        True,
        -0.0,
        -float("nan"),
        float("inf"),
        2**70,
        1j,
        np.float16(1),
        b"\0",
        None,
    )
    term = Datum((*values, "\ud800\n", (Num(1), ())))
    assert stored.loads(stored.dumps(term)) is term
    with pytest.raises(TermirError, match=r"Datum\.value: JSON has no form for .* a frozenset"):
        stored.dumps(Datum(frozenset()))


def test_variables_keep_their_identity_and_not_their_names():
    first, second, third = stored.loads(stored.dumps(Seq([X, Symbol("x"), X]))).items
    assert first is third
    assert len({first, second, *SYMBOLS}) == 5


def test_depth_and_sharing_cost_nothing():
    term = tower(lambda half: Add(half, half), 200, tower(Neg, 30_000, Num(0)))
    assert stored.loads(stored.dumps(term)) is term


def test_a_kind_may_move_and_gain_a_field():
    text = stored.dumps(Num(3))

    class Moved:
        class Num(Term):
            value: int
            unit: str = "m"

    assert stored.loads(text, kinds=[Moved.Num]) is Moved.Num(3, "m")


def test_the_text_does_not_depend_on_the_hash_seed():
    script = "from tests.formats.test_json import *; print(stored.dumps(sample()), end='')"
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=environment)
    assert output.decode() == stored.dumps(sample())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "f.json:1:1: not valid JSON"),
        ("[" * 100_000, "nested too deeply"),
        ('{"nodes": []}', "not termir's"),
        (lambda d: d.update(version=2), "format version 2, .* a newer termir"),
        (lambda d: d.update(version="1"), "expected a format version"),
        (lambda d: d.update(sha256="0"), "does not match its digest"),
        (lambda d: d.pop("root"), "'root' is missing"),
        (lambda d: d["terms"].reverse(), "term 0: expected the number of an earlier term"),
        (lambda d: d["kinds"].update({"this.Kind": []}), "no node kind 'this.Kind'"),
        (lambda d: d["kinds"]["Var"].append("colour"), "a field 'colour'"),
        (lambda d: d["root"]["module"].update(attrs=0), "term 0 is no Attrs"),
    ],
    ids=lambda value: str(value)[:20] if isinstance(value, str) else "edit",
)
def test_bad_files_are_refused(text, message):
    with pytest.raises(ParseError, match=message):
        stored.parse(edited(text) if callable(text) else text, "f.json")
    assert "this" not in sys.modules


def test_a_module_without_a_digest_is_checked():
    document = json.loads(stored.dumps(Module({"main": function([], var("stray"))})))
    del document["sha256"]
    with pytest.raises(CheckError, match="stray"):
        stored.parse(json.dumps(document))


def test_no_damage_gets_a_traceback():
    rng, refused = random.Random(0), 0

    def damage(document):
        row = rng.choice(document["terms"])
        junk = [None, -1, 0, 3, 9, 1.5, "x", [], [0], [[]], {}, {"term": 1}, {"op": "os.system"}]
        row[rng.randrange(len(row))] = rng.choice(junk)

    for _ in range(300):
        try:
            stored.parse(edited(damage))
        except TermirError:
            refused += 1
    assert refused > 200

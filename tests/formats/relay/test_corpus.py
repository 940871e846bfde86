"""The programs of TVM's Relay test suite."""

import json
import random

import numpy as np
import pytest

from termir import ir
from termir.eval import run
from termir.formats.relay import parse, parse_syntax
from termir.formats.relay.lexer import Source
from termir.term import ParseError, TermirError
from tests.support.outside import CORPUS, needs_corpus
from tests.support.relay import round_trip

pytestmark = needs_corpus
FOLDER = CORPUS / "relay"
INDEX = FOLDER / "index.jsonl"
ENTRIES = [json.loads(line) for line in INDEX.read_text().splitlines()] if INDEX.exists() else []


def cases(keep):
    chosen = [entry for entry in ENTRIES if keep(entry)]
    return pytest.mark.parametrize("entry", chosen, ids=[entry["id"] for entry in chosen])


def text_of(entry):
    return (FOLDER / entry["file"]).read_text()


@cases(lambda entry: entry["expect"] == "reject")
def test_rejected(entry):
    with pytest.raises(ParseError, match=r"^bad\.rly:\d+:\d+: \w"):
        parse(text_of(entry), "bad.rly")


@cases(lambda entry: entry["entry"] == "expr" and entry["expect"] == "accept")
def test_expression(entry):
    assert list(parse_syntax(text_of(entry)).functions) == ["main"]
    ill_typed = ("op_assoc.", "_type", "ir_parser.vars.2")
    try:
        round_trip(parse(text_of(entry)))
    except TermirError:
        assert any(part in entry["id"] for part in ill_typed)


@cases(lambda entry: entry["well_typed"] or entry["expect"] == "unknown")
def test_module(entry):
    outside = "def @f(%x: Tensor[(2, 3), float32]) { %x }"
    base = parse(outside) if entry["undefined_globals"] == ["@f"] else None
    module = parse(text_of(entry), base=base)
    ir.check(module)
    round_trip(module)


@cases(lambda entry: entry["meta_constants"])
def test_network_with_its_table(entry):
    def weight(shape, dtype):  # a variable would be free, and real weights take long to make
        return ir.get_op("zeros")(tuple(shape), dtype=dtype)

    table = {"relay.Constant": [weight(**constant) for constant in entry["meta_constants"]]}
    main = parse(text_of(entry), meta=table)["main"]
    assert ir.is_subtype(main.body.ty, main.ret_ty)


def self_contained(entry):
    outside = entry["undefined_globals"] or "relay.Constant" in (entry["metatable"] or ())
    return entry["well_typed"] and not outside and "@main" in text_of(entry)


@cases(self_contained)
def test_runs(entry):
    module = parse(text_of(entry))
    types = [param.ty for param in module["main"].params]
    if not all(type(ty) is ir.TensorType for ty in types):
        pytest.skip("it takes more than tensors")
    args = [np.ones([2 if size is None else size for size in ty.shape], ty.dtype) for ty in types]
    result, expected = run(module, *args), module["main"].ret_ty
    if type(expected) is ir.TensorType:
        assert not ir.conflicts(ir.const(result).ty, expected)


def test_damage_gives_a_located_error():
    rng = random.Random(0)
    texts = [text_of(entry) for entry in ENTRIES if entry["lines"] < 25]
    programs = [Source(text, "").tokens for text in texts]
    for _ in range(1500):
        tokens = list(rng.choice(programs))
        at = rng.randrange(len(tokens))
        donor = rng.choice([tokens, rng.choice(programs)])
        tokens[at : at + rng.choice([0, 1, 1, 1, 3])] = rng.sample(donor, rng.choice([0, 1, 1]))
        try:
            module = parse(" ".join(tokens))
        except TermirError as error:
            assert error.span, error
        else:
            round_trip(module)

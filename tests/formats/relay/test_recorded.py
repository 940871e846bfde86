"""Relay itself is the judge: record.py kept what it printed and computed."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import termir
from termir import ir, run
from termir.formats.relay import parse
from tests.support.relay import round_trip

LINES = Path(__file__).with_name("recorded.jsonl").read_text().splitlines()
ENTRIES = [json.loads(line) for line in LINES]


def cases(entries):
    names = ["+".join(re.findall(r"([\w.]+)\(", e["text"].partition("{")[2])) for e in entries]
    return pytest.mark.parametrize("entry", entries, ids=names)


def untyped(text):
    """As Relay prints a module before it has inferred its types."""
    return re.sub(r" /\*.*?\*/| -> .*(?= \{\n)", "", text)


def assert_computes(module, entry):
    params = parse(entry["text"])["main"].params
    found = run(module, *[np.array(a, p.ty.dtype) for a, p in zip(entry["args"], params)])
    for value, expected in zip(
        found if isinstance(found, tuple) else [found], entry["results"], strict=True
    ):
        np.testing.assert_allclose(
            value, np.array(expected, value.dtype), rtol=1e-5, atol=1e-4, strict=True
        )


@cases(ENTRIES)
def test_has_the_type_that_relay_gives(entry):
    module = parse(untyped(entry["text"]))
    assert ir.is_subtype(module["main"].ret_ty, parse(entry["text"])["main"].ret_ty)
    text = round_trip(module)
    assert termir.dumps(termir.parse(termir.dumps(module, "json"), "json")) == text


@cases([entry for entry in ENTRIES if "results" in entry])
def test_computes_what_relay_does(entry):
    module = parse(entry["text"])
    assert_computes(module, entry)
    assert_computes(termir.get_pass("simplify")(module), entry)


@cases([entry for entry in ENTRIES if "results" in entry])
@pytest.mark.parametrize("unknown", ["sizes", "ranks"])
def test_computes_the_same_where_shapes_are_unknown(entry, unknown):
    def blurred(shape):
        return "Tensor[?" if unknown == "ranks" else re.sub(r"\d+", "?", shape[0])

    module = parse(re.sub(r"Tensor\[\(.*?\)", blurred, untyped(entry["text"])))
    round_trip(module)
    assert_computes(module, entry)


@cases([entry for entry in ENTRIES if "results" not in entry])
def test_what_is_only_typed_refuses_to_run(entry):
    module = parse(entry["text"])
    args = [np.zeros(param.ty.shape, param.ty.dtype) for param in module["main"].params]
    with pytest.raises(termir.TermirError, match="has no meaning to run"):
        run(module, *args)

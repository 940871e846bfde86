"""The JSON and Relay text that release 0.1.0 stored open whole, with the same meaning.

The release itself wrote stored.jsonl.xz, by record.py with a count of 48, and own_language.json.
tests/formats/test_stored.py has the operators whose Relay text has since changed its meaning.
"""

import json
import lzma
from math import inf
from pathlib import Path

import pytest

import termir
from termir.formats.json import loads
from termir.term import Symbol, Term, binds, free_vars
from termir.testing import Case, Tolerance, difference
from tests.release.record import SCRIPT, decode, encode

HERE = Path(__file__).parent
LINES = lzma.decompress((HERE / "stored.jsonl.xz").read_bytes()).splitlines()
WITH_TVM, *PROGRAMS, MODEL = map(json.loads, LINES)
ROUNDING = Tolerance(1e-6)
"""Another build of NumPy or onnxruntime may round differently."""

formats = pytest.mark.parametrize("format", ["relay", "json"])


def change(record, module):
    """How the result or the effects of a module differ from the recorded ones, or None."""
    then = decode(record["outcome"])
    now = decode(encode(Case(module, decode(record["inputs"])).run()))
    # Both ways, since a tolerance allows anything for an expected NaN or infinity.
    return difference(then, now, ROUNDING) or difference(now, then, ROUNDING)


@formats
def test_programs_compute_what_they_did(format):
    changes = [(r["name"], change(r, termir.parse(r[format], format))) for r in PROGRAMS]
    assert len(changes) > 300
    assert [(name, words) for name, words in changes if words] == []


def test_another_meaning_is_noticed():
    record = next(record for record in PROGRAMS if record["name"] == "round")
    assert change(record, termir.parse(record["relay"].replace("round", "negative")))


@formats
def test_low_level_functions_devices_and_attributes_are_kept(format):
    module = termir.parse(WITH_TVM[format], format)
    assert termir.alpha_equal(module, termir.parse(SCRIPT, "tvmscript"))
    assert module.attrs["owner"] == "me"


@formats
def test_a_stored_onnx_model_runs_and_is_saved_again(format, tmp_path):
    pytest.importorskip("onnxruntime")
    module = termir.parse(MODEL[format], format)
    termir.save(module, tmp_path / "again.onnx")
    assert change(MODEL, module) is None
    assert change(MODEL, termir.load(tmp_path / "again.onnx")) is None


class Num(Term):
    value: float


class Let(Term):
    var: Symbol = binds("body")
    value: Term
    body: tuple[Term, ...]


def test_a_term_of_another_language():
    term = loads((HERE / "own_language.json").read_text("utf-8"), kinds=[Num, Let])
    (free,) = free_vars(term)
    assert term is Let(term.var, Num(-inf), (term.var, free, Num(-0.0)))
    assert free.name == term.var.name == "x"

"""What release 0.1 stored opens with its meaning, and TVM's text is not taken for it."""

import re
from pathlib import Path

import numpy as np
import pytest

from termir import TermirError, alpha_equal, dumps, load, parse, run
from termir.cli import main
from termir.term import ParseError

FOLDER = Path(__file__).parent / "release_0_1"
ARGUMENTS = {
    "x": np.float32([[[0.5, 1.5, 2.5, 4]]]),
    "m": np.float32([[0, 1], [2, 3]]),
    "i": np.int64([[1, 1], [0, 1]]),
}
COMPUTED_BY_0_1 = {
    "count": 3,
    "round": [[[0, 2, 2, 4]]],
    "gather_nd": [3, 1],
    "scatter_nd": [[0, 9], [2, 8]],
    "avg_pool1d": [[[0.25, 2, 2]]],
    "max_pool1d": [[[0.5, 2.5]]],
    "adaptive": [[[1], [3.25]]],
    "grid_sample": [[[[0.75]]]],
    "resize": [[[[0]]]],
    "sum": [[0, 1], [2, 3]],
    "argmax": [1, 1],
    "unique": [0, 1],
    "variance": 1.25,
    "topk": [[[4, 2.5]]],
}


@pytest.mark.parametrize("file", ["stored.rly", "stored.json"])
@pytest.mark.parametrize("saved_again", [False, True])
def test_stored_files_compute_what_they_did(file, saved_again):
    module = load(FOLDER / file)
    module = parse(dumps(module)) if saved_again else module
    for name, expected in COMPUTED_BY_0_1.items():
        args = [ARGUMENTS[param.name] for param in module[name].params]
        assert run(module, *args, entry=name).tolist() == expected, name


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n" + text.replace("  ", "\t").replace("\n", " \n").rstrip(),
    ],
)
def test_stored_text_is_the_stored_module(resave):
    text = resave((FOLDER / "stored.rly").read_text())
    assert alpha_equal(parse(text), load(FOLDER / "stored.json"))


VERSION = '#[version = "0.0.5"]\n'
MAIN = "def @main(%x: float32) -> float32 {\n  round(%x)\n}\n"
STORED = f"{VERSION}\n{MAIN}"
AWAY, EVEN = 3, 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (MAIN, AWAY),
        (VERSION + MAIN, AWAY),
        (STORED.replace("(%x)", "(%x) /* ty=float32 */"), AWAY),
        (STORED.replace("-> float32 ", ""), AWAY),
        (f"{VERSION}// termir text format 2\n\n{MAIN}", AWAY),
        (STORED, EVEN),
        (f"{VERSION}#[attrs(a=1)]\n\n{MAIN}", EVEN),
        (f"// termir text format 1\n{MAIN}", EVEN),
    ],
)
def test_who_wrote_a_text(text, expected):
    assert run(parse(text), 2.5) == expected


EDITED = [
    f"// Mine.\n{STORED}",
    STORED.replace("round(%x)", "round(%x) * 1f"),
    STORED.replace("round(%x)", 'cast(round(%x), dtype="float32")'),
    (VERSION + MAIN).replace("\n", "\n\n"),
    f"{VERSION}private {MAIN}",
]


@pytest.mark.parametrize("text", EDITED)
def test_signs_of_both_are_not_guessed_at(text):
    with pytest.raises(ParseError, match=r":\d+: this round means .* --dialect termir-0\.1"):
        parse(text)
    assert run(parse(text, dialect="relay"), 2.5) == AWAY
    assert run(parse(text, dialect="termir-0.1"), 2.5) == EVEN
    assert run(parse(text.replace("round(%x)", "sum(%x, keepdims=True)")), 2.5) == 2.5


def test_the_command_line_migrates_an_edited_text(tmp_path, capsys):
    old, new = tmp_path / "old.rly", tmp_path / "new.rly"
    old.write_text(EDITED[0])
    assert main(["check", str(old)]) == 2
    assert "--dialect" in capsys.readouterr().err
    assert main(["opt", str(old), "--dialect", "termir-0.1", "-o", str(new)]) == 0
    assert run(load(new), 2.5) == EVEN


def test_our_text_keeps_its_meaning_without_its_mark():
    module = load(FOLDER / "stored.json").add("main", parse(MAIN)["main"])
    unmarked = re.sub("//.*\n", "", dumps(module))
    for dialect in ("relay", "termir-0.1"):
        assert alpha_equal(parse(unmarked, dialect=dialect), module)


def test_a_later_format_is_refused_before_its_syntax():
    with pytest.raises(ParseError, match=r"2:1: the text has format 3, .* a newer termir"):
        parse(f"{VERSION}// termir text format 3\nnew ~ syntax")
    with pytest.raises(TermirError, match="expected the dialect relay or"):
        parse(MAIN, dialect="tvm")

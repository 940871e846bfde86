"""The manual's examples run, its links lead somewhere, and its reference is current."""

import re
import shutil
from pathlib import Path

import pytest

import termir
from tests.support import pages, reference
from tests.support.outside import ROOT, some_slow

FOLDERS = ["benchmarks", "docs", "examples", "proofs", "rules", "termir", "tests"]


def files(pattern):
    paths = [*ROOT.glob(pattern), *(p for name in FOLDERS for p in (ROOT / name).rglob(pattern))]
    return {path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in sorted(paths)}


PAGES = files("*.md")
MANUAL = {name: text for name, text in PAGES.items() if name.startswith(("README", "docs/"))}
WITH_EXAMPLES = [name for name in MANUAL if pages.blocks(MANUAL[name], "python", "console")]
SLOW = [f"docs/{name}.md" for name in ("languages", "proving", "saturation", "testing", "tutorial")]


@pytest.mark.parametrize("page", some_slow(WITH_EXAMPLES, *SLOW))
def test_the_examples_run(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    pages.run_examples(PAGES[page], tmp_path)


@pytest.mark.parametrize(
    "page", ["```python\nassert 1 == 2\n```", "```console\n$ termir passes normalize\nother\n```"]
)
def test_a_wrong_example_is_noticed(page, tmp_path):
    with pytest.raises(AssertionError, match="AssertionError"):
        pages.run_examples(page, tmp_path)


def test_every_command_that_is_shown_is_understood():
    scripts = [text for name, text in files("*.py").items() if name.startswith("examples/")]
    texts = [*PAGES.values(), *(f"```sh\n{text}```" for text in scripts)]
    shown = [words for text in texts for words in pages.commands(text)]
    assert ["prove", "examples/plausible_rule.py"] in shown
    assert [words for words in shown if not pages.is_understood(words)] == []
    assert not pages.is_understood(["opt", "model.onnx", "--no-such-option"])


def prose(text):
    return re.sub(r"^```.*?^```", "", text, flags=re.S | re.M)


def anchors(text):
    """As GitHub makes them of headings."""
    headings = re.findall(r"^#+ (.*)", prose(text), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def exists(folder, link):
    name, _, anchor = link.partition("#")
    path = ROOT / folder / name
    return path.exists() and (not anchor or anchor in anchors(path.read_text("utf-8")))


def links(text):
    return re.findall(r'(?:\]\(|src=")(?!https?:)([^)" ]+)', re.sub("`.*?`", "", prose(text)))


def test_links_lead_somewhere():
    broken = [
        (name, link)
        for name, text in PAGES.items()
        for link in links(text)
        if not exists(Path(name).parent, Path(name).name + link if link[0] == "#" else link)
    ]
    assert broken == []


def test_the_pages_that_code_and_messages_name_exist():
    texts = files("*.py") | files("*.toml") | PAGES
    named = {
        (name, page)
        for name, text in texts.items()
        for page in re.findall(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?", text)
        if not name.startswith("tests/release/")  # which names the pages of a release
    }
    assert ("termir/dynamo.py", "docs/pytorch.md") in named
    assert {(name, page) for name, page in named if not exists(".", page)} == set()


def test_the_files_that_the_manual_names_exist():
    path = rf"[` ]((?:{'|'.join(FOLDERS)})/[\w/.]*[\w/])"
    named = {(name, found) for name, text in MANUAL.items() for found in re.findall(path, text)}
    assert {(name, found) for name, found in named if not (ROOT / found).exists()} == set()


def test_the_index_lists_every_page():
    listed = {f"docs/{link.partition('#')[0]}" for link in links(PAGES["docs/README.md"])}
    assert MANUAL.keys() - listed == {"README.md", "docs/README.md"}


def test_every_pass_is_described():
    names = termir.passes.pass_names()
    assert [name for name in names if not re.search(f"`{name}[`(]", PAGES["docs/passes.md"])] == []


def test_the_reference_is_current():
    hint = "run python -m tests.support.reference"
    assert reference.PAGE.read_text("utf-8") == reference.page(), hint


def test_every_exported_name_says_what_it_is():
    definitions = [pair for _, own in reference.exports() for pair in own.items()]
    assert [name for name, (_, docstring) in definitions if not docstring] == []

from pathlib import Path

import pytest

from benchmarks import findings
from benchmarks.findings.__main__ import main, read, rerun

REPORT = '''"""A title.

Kind: wrong result
Versions: 1
Blame: a pass
Expected: 1
Got: 2
Why: it is so
Found: by reading the source
"""
import sys
'''


def script(folder, name, body, report=REPORT):
    folder.mkdir(exist_ok=True)
    (path := folder / f"{name}.py").write_text(report + body)
    return path


@pytest.mark.parametrize(
    ("body", "state"),
    [
        ("sys.exit('FAULT: got 2')", "wrong result"),
        ("", "fixed"),
        ("1 / 0", "broken"),
        ("print('FAULT: got 2', file=sys.stderr); sys.exit(3)", "broken"),
        ("import no_such_compiler.passes", "not installed"),
    ],
)
def test_a_fault_is_told_from_other_endings(tmp_path, body, state):
    assert rerun(read(script(tmp_path, "a", body)), 60).state == state


def test_a_script_that_does_not_end_is_broken(tmp_path):
    assert rerun(read(script(tmp_path, "a", "import time; time.sleep(99)")), 0.1).state == "broken"


@pytest.mark.parametrize(
    ("report", "message"),
    [
        (REPORT.replace("Blame", "Who"), "lacks Blame"),
        (REPORT.replace("Found", "Seen"), "lacks Found"),
        (REPORT.replace("wrong result", "odd"), "'odd' is none of"),
        (REPORT + "from termir.ir import Op", "imports termir"),
    ],
)
def test_a_script_must_keep_the_format(tmp_path, report, message):
    with pytest.raises(ValueError, match=message):
        read(script(tmp_path, "a", "", report))


def test_the_table_counts_by_target_and_kind(tmp_path, capsys):
    script(tmp_path / "one", "a", "sys.exit('FAULT: got 2')")
    script(tmp_path / "two", "b", "sys.exit('FAULT: no')", REPORT.replace("wrong result", "error"))
    script(tmp_path / "two", "c", "1 / 0")
    assert main([str(tmp_path / "one"), str(tmp_path / "two")]) == 1
    assert capsys.readouterr().out.split("\n\n")[1].splitlines()[2:] == [
        "| one | 1 | 0 | 0 | 0 | 0 | 1 | 0 | 0 | 0 |",
        "| two | 0 | 0 | 1 | 0 | 0 | 1 | 0 | 0 | 1 |",
        "| all | 1 | 0 | 1 | 0 | 0 | 2 | 0 | 0 | 1 |",
    ]


def test_the_faults_that_are_there_are_counted_by_how_they_were_found(tmp_path, capsys):
    fuzzed = REPORT.replace("reading the source", "`termir fuzz --target one`")
    baited = fuzzed.replace("one`", "one`, from\n    a bait")
    for name, report in zip("abcd", (REPORT, fuzzed, baited, baited), strict=True):
        script(tmp_path / "one", name, "sys.exit('FAULT: got 2')", report)
    script(tmp_path / "one", "fixed", "", fuzzed)
    assert main([str(tmp_path / "one")]) == 0
    assert capsys.readouterr().out.splitlines()[-4:] == [
        "| Target | fuzzer unaided | fuzzer with baits | otherwise |",
        "| --- | --- | --- | --- |",
        "| one | 1 | 2 | 1 |",
        "| all | 1 | 2 | 1 |",
    ]


def test_every_finding_has_a_report_and_needs_no_termir():
    assert [read(path) for path in Path(findings.__file__).parent.glob("*/*.py")]

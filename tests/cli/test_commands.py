import os
import shlex
import subprocess
import sys

import numpy as np
import pytest

import termir
from termir.cli import main
from tests.support.outside import ROOT

EXAMPLE = str(ROOT / "examples" / "continuations.rly")


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command in a scratch folder, after writing the files given as `a_rly="text"`."""
    monkeypatch.chdir(tmp_path)

    def run(*words, **files):
        for name, text in files.items():
            (tmp_path / name.replace("_", ".")).write_text(text)
        status = main(words)
        return status, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize("out", ["out.rly", "out.json"])
def test_the_main_job(cli, out):
    assert cli("opt", EXAMPLE, "-p", "defunctionalize,canonicalize", "-o", out) == (0, "")
    assert cli("run", out, "10") == cli("run", EXAMPLE, "10") == (0, "110\n")
    assert "fn (" not in termir.dumps(termir.load(out))


def test_dumps_that_leave_constants_out_are_not_called_equal(cli):
    dump = "def @main(%x: Tensor[(2), float32]) { add(%x, meta[relay.Constant][0]) }"
    status, text = cli("equal", "a.rly", "b.rly", a_rly=dump, b_rly=dump)
    assert (status, "cannot tell" in text) == (2, True)
    assert cli("equal", "a.rly", "b.rly", "--same-constants") == (0, "equal\n")
    assert cli("equal", "a.rly", "b.rly", b_rly=dump.replace("add", "subtract"))[0] == 1


def test_rules_get_the_same_reports_in_several_processes(cli):
    words = "test", str(ROOT / "examples" / "my_rules.py"), "--examples", "10", "-j"
    assert cli(*words, "2") == cli(*words, "1")


def test_opt_reports_each_pass(cli):
    status, text = cli("opt", EXAMPLE, "-p", "normalize", "--time", "--print-after-each")
    assert (status, text.count("def @main"), text.count("ms  normalize")) == (0, 2, 1)


def test_opt_applies_a_rules_file(cli):
    rules = str(ROOT / "examples" / "my_rules.py")
    status, text = cli("opt", "a.rly", "--rules", rules, a_rly="def @main(%x: int32) { %x * 1 }")
    assert (status, "multiply" in text) == (0, False)


def test_a_failed_save_leaves_the_old_file(cli, tmp_path):
    status, text = cli("opt", EXAMPLE, "-p", "defunctionalize", "-o", "a.py", a_py="precious")
    assert (status, text[:6]) == (2, "error:")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.py", "precious")]


def test_run_takes_literals_and_arrays(cli):
    text = (
        "def @main(%a: Tensor[(2), float32], %k: float32, %l: List[int32]) { (%a * %k, @sum(%l)) }"
    )
    np.save("a.npy", np.float32([1, 2]))
    np.savez("k.npz", k=np.float32(-2))
    expected = (0, "([-2., -4.], 3)\n")
    assert cli("run", "f.rly", "[1, 2]", "-2", "Cons(1, Cons(2, Nil))", f_rly=text) == expected
    assert cli("run", "f.rly", "k.npz", "a.npy", "Cons(3, Nil)") == expected
    assert cli("run", "f.rly", "a.npy", "2", "Nil", "-o", "out.npz") == (0, "")
    assert np.load("out.npz")["arr_0"].tolist() == [2, 4]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["check", EXAMPLE], 0, "ok"),
        (["check", "ill.rly"], 1, "ill.rly:1:"),
        (["check", "cut.rly"], 2, "cut.rly:1:"),
        (["check", "absent.rly"], 2, "No such file"),
        (["check", "a.txt"], 2, "expected a name that ends in .rly"),
        (["equal", "one.rly", "one.rly"], 0, "equal"),
        (["equal", "one.rly", "two.rly"], 1, "- 1\n  + 2"),
        (["opt", "one.rly", "-p", "nonsense"], 2, "no pass named"),
        (["opt", "one.rly", "-o", "absent/out.rly"], 2, "cannot write"),
        (["run", EXAMPLE], 2, "expected 1 arguments (n)"),
        (["run", EXAMPLE, "1.5"], 2, "no tensor of int32"),
        (["run", EXAMPLE, "open('x').read()"], 2, "cannot read the argument"),
        (["run", EXAMPLE, "-1", "--steps", "100"], 1, "within 100 steps"),
        (["passes"], 0, "topological_sort(order="),
        (["passes", "canonicalize"], 0, "known_match"),
    ],
)
def test_exit_status_and_message(cli, words, status, message):
    found = cli(*words, ill_rly="1 + 1f", cut_rly="def @main(", one_rly="1", two_rly="2")
    assert found[0] == status
    assert message in found[1]


def test_files_as_people_save_them(cli, tmp_path):
    text = "// größe\r\ndef @main() {\r\n\t1\r\n}\r\n"
    (tmp_path / "a.rly").write_bytes(text.encode("utf-8-sig"))
    (tmp_path / "b.rly").write_bytes(text.encode("latin-1"))
    assert cli("run", "a.rly") == (0, "1\n")
    assert cli("run", "b.rly") == (
        2,
        "error: b.rly:1:6: the file is not UTF-8 text; save it as UTF-8\n",
    )


IDENTITY = "def @main(%x: Tensor[(2), float32]) { %x }"


@pytest.mark.parametrize(("name", "save"), [("x.npy", np.save), ("x.npz", np.savez_compressed)])
def test_a_damaged_array_is_named(cli, tmp_path, name, save):
    save(name, np.ones(2, "float32"))
    whole = (tmp_path / name).read_bytes()
    for at in range(0, len(whole), 2):
        (tmp_path / name).write_bytes(whole[:at] + b"(" + whole[at + 1 :])
        status, text = cli("run", "a.rly", name, a_rly=IDENTITY)
        assert status == 0 or (status == 2 and text.startswith("error:"))


def test_an_array_may_have_either_byte_order(cli):
    np.save("x.npy", np.array([1, 2], ">f4"))
    assert cli("run", "a.rly", "x.npy", a_rly=IDENTITY) == (0, "[1., 2.]\n")


def test_huge_input_gets_a_short_error(cli):
    for words in (("a.rly", "1+" * 5000 + "1"), ("b.rly",)):
        status, text = cli("run", *words, a_rly=IDENTITY, b_rly="b" * 100_000)
        assert (status, len(text) < 500) == (2, True)


def test_weights_can_be_left_out(cli):
    term = termir.var("x", (100,)) * termir.const(np.arange(100, dtype="float32"))
    termir.save(
        termir.Module({"main": termir.function(termir.analysis.free_vars(term), term)}), "a.rly"
    )
    assert "float32]](...)" in cli("opt", "a.rly", "--no-weights")[1]
    assert "(...)" in repr(term)
    assert "(...)" not in cli("opt", "a.rly")[1] + termir.dumps(term)


def test_a_suffix_may_be_in_capitals(cli):
    text = "REC-SPEC A\nSORTS\n N\nCONS\n z : -> N\nOPNS\nVARS\nRULES\nEVAL\n z\nEND-SPEC\n"
    assert cli("run", "A.REC", A_REC=text) == (0, "z\n")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("redirect", [">/dev/full", ">&-"])
def test_output_that_cannot_be_written_is_an_error(redirect):
    command = f"{shlex.join([sys.executable, '-m', 'termir', 'opt', EXAMPLE])} {redirect}"
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.startswith("error: cannot write the output")
    assert done.stderr.count("\n") == 1


def test_a_rule_that_exits_is_an_error(cli):
    rules = "import sys, termir as t\nr = t.rule('r', *t.wildcards('x'), lambda: sys.exit())"
    status, text = cli("opt", "a.rly", "--rules", "r.py", a_rly=IDENTITY, r_py=rules)
    assert (status, "rule r" in text) == (2, True)

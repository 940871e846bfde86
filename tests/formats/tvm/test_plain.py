"""TVM's parser runs Python, so it gets no text but what only builds IR."""

import subprocess
import sys

import numpy as np
import pytest

import termir
from termir import TermirError
from termir.testing.discovery import plain_passes
from tests.support.lowered import VECTOR, with_kernel
from tests.support.outside import ROOT, needs_tvm

X = np.float32([1, 2, 3, 4])


@needs_tvm
@pytest.mark.parametrize(
    "statement",
    [
        "open(MARK, 'w')",
        "out[0] = T.float32(len(open(MARK, 'w').name))",
        "import pathlib; pathlib.Path(MARK).touch()",
        "T.evaluate([open(MARK, 'w') for _ in range(1)])",
        "T.evaluate(f\"{open(MARK, 'w')}\")",
        "T.index_map(lambda i: open(MARK, 'w'))",
        "f = open; f(MARK, 'w')",
        "T.builder.ir.np.save(MARK, 0)",
        "x.__class__.__init__.__globals__['__builtins__']['open'](MARK, 'w')",
        "range = open; range(MARK, 'w')",
        "y: T.Buffer((\"open(MARK, 'w')\",), 'int8') = x",
        "T.call_kernel(MARK, ())",
        "out[0] = 9 ** 9 ** 9",
    ],
)
def test_python_in_a_kernel_is_refused(statement, tmp_path):
    module = with_kernel(preamble=statement.replace("MARK", repr(str(tmp_path / "mark"))))
    for use in (lambda m: termir.run(m, X), termir.get_pass("tvm.Normalize")):
        with pytest.raises(TermirError, match=r"in @kernel: .* is not plain TIR"):
            use(module)
    assert not list(tmp_path.iterdir())


@needs_tvm
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("x: T.Buffer((4,)", "x: T.Buffer((\"4 + len(open(MARK, 'w').name)\",)"),
        ("x: T.Buffer((4,)", "x: T.Buffer((T.int64(scope=\"open(MARK, 'w')\"),)"),
        ("s_tir=True", "s_tir=open(MARK, 'w')"),
        ('"float32")):', "\"float32\")) -> open(MARK, 'w'):"),
        ('"float32")):', "\"float32\") = open(MARK, 'w')):"),
    ],
)
def test_python_in_a_signature_is_refused(old, new, tmp_path):
    module = with_kernel()
    text = module["kernel"].text.replace(old, new.replace("MARK", repr(str(tmp_path / "mark"))))
    with pytest.raises(TermirError, match="is not plain TIR"):
        termir.run(module.updated({"kernel": module["kernel"].replace(text=text)}), X)
    assert not list(tmp_path.iterdir())


@needs_tvm
@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("R.builder.ir.builtins.print(x)", "R.builder.ir.builtins.print. is not plain Relax"),
        ("R.reshape(x, (T.meta_class(4),))", "T.meta_class.* is not plain"),
    ],
)
def test_names_that_a_relax_function_carries_must_be_tvms(value, message):
    module = with_kernel(main=f'y: R.Tensor(dtype="float32", ndim=1) = {value}\nreturn y')
    with pytest.raises(TermirError, match=message):
        termir.get_pass("tvm.Normalize")(module)


@needs_tvm
def test_a_builtin_is_a_name_like_any_other(capsys):
    doubled = with_kernel("input = x[i]; sum = input + input; out[i] = sum")
    assert termir.run(doubled, X).tolist() == [2, 4, 6, 8]
    with pytest.raises(TermirError, match="TVM does not take"):
        termir.run(with_kernel(preamble="T.index_map(print)"), X)
    assert not capsys.readouterr().out


def test_nothing_but_a_run_loads_tvm(tmp_path):
    """Not reading, checking, saving or any pass with its defaults, though the call is constant."""
    main = f'return R.call_tir(cls.kernel, (R.const([1, 2, 3, 4], "float32"),), out_ty={VECTOR})'
    termir.save(with_kernel(main=main), tmp_path / "in.py")
    code = f"""
import sys, termir
module = termir.load(sys.argv[1])
termir.check(module)
for name in {plain_passes()!r}:
    termir.save(termir.get_pass(name)(module), sys.argv[1] + ".json")
assert "tvm" not in sys.modules
sys.modules["tvm"] = None  # as if it were not installed
for use in (
    lambda: termir.run(module, [1, 2, 3, 4]),
    lambda: termir.get_pass("tvm.FuseOps"),
    lambda: termir.get_pass("fold_constant", low_level=True),
):
    try:
        use()
    except termir.TermirError as error:
        print(error)
"""
    command = [sys.executable, "-c", code, tmp_path / "in.py"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.count("pip install 'termir[tvm]'") == 3, done.stderr

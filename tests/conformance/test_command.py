"""The command notices what it is there to notice."""

import pytest

import termir
from termir.ir import Module
from tests.conformance import __main__ as command
from tests.conformance.cases import Differs
from tests.conformance.compare import check_same_output
from tests.support.outside import needs_corpus

TEXT = """
@R.function(private=True)
def helper(x: R.Tensor(("n",))):
    return R.reshape(x, (n + n - n,))

@R.function
def main(x: R.Tensor((2,))):
    return helper(x)
"""


def read(text):
    return termir.parse(text, "tvmscript")


def test_outputs_are_compared_up_to_private_names_and_the_spelling_of_sizes():
    check_same_output(read(TEXT.replace("helper", "f").replace("n + n - n", "n")), read(TEXT))
    for old, new in (("main", "entry"), ("(2,)", "(3,)"), ("helper(x)", "x")):
        with pytest.raises(Differs):
            check_same_output(read(TEXT.replace(old, new)), read(TEXT))


@needs_corpus
def test_an_unlisted_difference_fails_the_command(monkeypatch, capsys):
    arguments = ["--kind", "pass", "--pass", "to_non_dataflow"]
    assert command.main(arguments) == 0
    monkeypatch.setattr(termir, "get_pass", lambda name: lambda module: Module())
    assert command.main(arguments) == 1
    assert "differ: pass ToNonDataflow-" in capsys.readouterr().out

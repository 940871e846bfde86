"""The examples of the tutorial's last step."""

import runpy

import termir
from termir.testing import examine_rule
from tests.support.outside import ROOT


def test_chains_end_where_a_result_is_shared(tmp_path, monkeypatch, capsys):
    path = tmp_path / "model.rly"
    path.write_text("""def @main(%x: Tensor[(4), float32]) {
      let %a = exp(%x); let %b = tanh(%a);
      let %c = exp(%b); let %d = tanh(%c);
      (%b, %d)
    }""")
    monkeypatch.setattr("sys.argv", ["fusion_candidates.py", str(path)])
    runpy.run_path(str(ROOT / "examples" / "fusion_candidates.py"), run_name="__main__")
    assert capsys.readouterr().out == "   2 x exp -> tanh\n"


def test_a_fusion_with_a_strict_guard_is_tested_beyond_vectors(tmp_path):
    """Over the first axis instead of the last, it is right only at rank 1."""
    text = (ROOT / "examples" / "fuse_layer_norm.py").read_text()
    (tmp_path / "wrong.py").write_text(text.replace("axes=[-1]", "axes=[0]"))
    (wrong,) = termir.passes.load_rules(tmp_path / "wrong.py")
    assert examine_rule(wrong).verdict == "refuted"

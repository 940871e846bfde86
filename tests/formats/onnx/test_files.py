"""Files: external weights, damage, and failures halfway."""

import random
import signal
import subprocess
import sys

import numpy as np
import pytest

import termir
from termir import TermirError
from termir.cli import main
from termir.formats.onnx import from_proto, to_proto
from tests.formats.onnx.support import assert_same, floats, model, onnx
from tests.formats.onnx.test_round_trip import EXAMPLES


def dense():
    proto = model("net (float[n,32] x) => (float[n,32] y) { h = MatMul(x, w)  y = Add(h, b) }")
    for name, array in (("w", floats(32, 32)), ("b", floats(32))):
        proto.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return proto


@pytest.fixture
def external(tmp_path):
    path = tmp_path / "in" / "model.onnx"
    path.parent.mkdir()
    onnx.save(dense(), path, save_as_external_data=True, location="weights.bin")
    return path


def test_a_file_holds_what_to_proto_gives(tmp_path):
    module = from_proto(dense())
    termir.save(module, tmp_path / "模型.onnx")
    assert onnx.load(tmp_path / "模型.onnx") == to_proto(module)
    assert termir.alpha_equal(termir.load(tmp_path / "模型.onnx"), module)


def test_external_weights_stay_external(external, tmp_path):
    module = termir.load(external)
    for path in (tmp_path / "out.onnx", external):
        termir.save(module, path)
        assert path.stat().st_size < 1024 < path.with_suffix(".onnx.data").stat().st_size
        assert_same(dense(), path, floats(2, 32))
    termir.save(module, tmp_path / "whole.onnx", external_data=False)
    assert not (tmp_path / "whole.onnx.data").exists()
    assert_same(dense(), tmp_path / "whole.onnx", floats(2, 32))


def test_a_data_file_is_never_replaced(tmp_path):
    path, backup = tmp_path / "model.onnx", tmp_path / "original.onnx"
    onnx.save(dense(), path, save_as_external_data=True, location="model.onnx.data")
    path.rename(backup)
    other = dense()
    other.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(-floats(32, 32), "w"))
    for _ in range(2):  # the second save finds the first one's data
        termir.save(from_proto(other), path, external_data=True)
    assert_same(dense(), backup, floats(2, 32))
    assert_same(other, path, floats(2, 32))
    assert {file.name for file in tmp_path.glob("*.data")} == {
        "model.onnx.data",
        "model.onnx.1.data",
    }


@pytest.mark.parametrize(
    ("command", "name"),
    [("opt", "w.onnx"), ("draw", "w.dot"), ("run", "w.npy"), ("reduce --test=false", "w.json")],
)
def test_no_command_writes_over_the_weights(tmp_path, capsys, command, name):
    onnx.save(dense(), path := tmp_path / "m.onnx", save_as_external_data=True, location=name)
    assert main([*command.split(), str(path), "-o", str(tmp_path / name)]) == 2
    assert "it would replace the input" in capsys.readouterr().err
    assert_same(dense(), path, floats(2, 32))


@pytest.mark.parametrize(
    "words", [["opt", "--rules", "./r.py"], ["reduce", "--test", "termir opt {} --rules=r.py"]]
)
def test_no_command_writes_over_the_rules(tmp_path, monkeypatch, capsys, words):
    monkeypatch.chdir(tmp_path)
    onnx.save(dense(), "m.onnx")
    text = "from termir import *\nx = wildcards('x y')[0]\nr = rule('r', x * 1, x)\n"
    (tmp_path / "r.py").write_text(text)
    assert main([*words, "m.onnx", "-o", "r.py"]) == 2
    assert "it would replace the input" in capsys.readouterr().err
    assert (tmp_path / "r.py").read_text() == text


def test_a_write_that_is_terminated_leaves_nothing_hidden(tmp_path):
    script = """
import signal
from termir.formats.files import replacing
with replacing("out") as draft:
    signal.raise_signal(signal.SIGTERM)
    draft.write_text("whole")
"""
    assert (
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGTERM
    )
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out", "whole")]


def test_the_command_line_can_trust_axis_names(tmp_path, capsys):
    text = "net (float[n] a, float[n] b) => (float[n] y) { s = Shape(a)  y = Expand(b, s) }"
    onnx.save(model(text), path := str(tmp_path / "m.onnx"))
    for flags, expands in (([], True), (["--trust-axis-names"], False)):
        assert main(["opt", path, "-p", "simplify", *flags]) == 0
        assert ("broadcast_to" in capsys.readouterr().out) == expands


@pytest.mark.parametrize(
    "place", ["../outside.bin", "absolute", "link.bin", "missing.bin", "short"]
)
def test_external_weights_must_be_whole_and_within_the_folder(external, tmp_path, place):
    outside, weights = tmp_path / "outside.bin", external.with_name("weights.bin")
    outside.write_bytes(weights.read_bytes())
    external.with_name("link.bin").symlink_to(outside)
    external.with_name("short").write_bytes(weights.read_bytes()[:100])
    proto = onnx.load(external, load_external_data=False)
    proto.graph.initializer[0].external_data[0].value = (
        str(outside) if place == "absolute" else place
    )
    external.write_bytes(proto.SerializeToString())
    with pytest.raises(TermirError, match=r"model\.onnx: tensor 'w'"):
        termir.load(external)


def test_a_message_with_external_weights_needs_their_folder(external):
    proto = onnx.load(external, load_external_data=False)
    with pytest.raises(TermirError, match="no folder"):
        from_proto(proto)
    assert_same(dense(), to_proto(from_proto(proto, external.parent)), floats(1, 32))


def test_a_failed_save_changes_nothing(external, tmp_path):
    path = tmp_path / "out.onnx"
    path.write_bytes(b"before")
    path.with_suffix(".onnx.data").mkdir()
    with pytest.raises(TermirError, match="cannot write"):
        termir.save(termir.load(external), path)
    assert path.read_bytes() == b"before"
    assert sorted(entry.name for entry in tmp_path.iterdir()) == ["in", "out.onnx", "out.onnx.data"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Relu(ghost)", r"node 'y' \(Relu\): nothing defines 'ghost'"),
        ("h = Relu(x)", "nothing defines 'y'"),
        ("y = Relu(x)  y = Neg(x)", "'y' is defined twice"),
        ("y = Relu(h)  h = Neg(y)", "depends on itself"),
        ("c = Constant<value = float[3] {1,2,3}>()  y = Add(x, c)", "Incompatible dimensions"),
        ("c = Constant<value = int64 {1}>()  y = Add(x, c)", "int64"),
        ("y = Relu(x, x)", "Relu"),
        ("y = Concat(x, x)", "axis"),
        ("y = vendor.Op(x)", "imports no opset"),
    ],
)
def test_an_invalid_graph_is_refused(body, message):
    with pytest.raises(TermirError, match=message):
        from_proto(model(f"net (float[2] x) => (float[2] y) {{ {body} }}"))


@pytest.mark.parametrize("content", [b"", b"not a model", dense().SerializeToString()[:-99]])
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "bad.onnx").write_bytes(content)
    with pytest.raises(TermirError, match=r"bad\.onnx: "):
        termir.load(tmp_path / "bad.onnx")


@pytest.mark.parametrize("name", EXAMPLES)
def test_damage_gives_an_error_or_a_module(tmp_path, name):
    original, dice, refused = EXAMPLES[name][0].SerializeToString(), random.Random(name), 0
    for _ in range(300):
        data = np.frombuffer(original, np.uint8).copy()
        data[dice.randrange(len(data))] = dice.choice([0, 1, 2, 7, 65, 255, dice.randrange(256)])
        (tmp_path / "bad.onnx").write_bytes(data.tobytes())
        try:
            module = termir.load(tmp_path / "bad.onnx")
            termir.check(module)
            to_proto(termir.get_pass("simplify")(module))
        except TermirError:
            refused += 1
    assert 100 < refused < 300

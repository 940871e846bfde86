"""Loading a file runs nothing from it. Each payload here would only create an empty file."""

import io
import json
import pickle
import zipfile
from pathlib import Path

import pytest

import termir
from termir.cli import main
from termir.formats.torch import to_exported
from tests.formats.torch.support import assert_close, run, torch

PROGRAM = "models/model.json"


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(2))

    def forward(self, x):
        return (x * self.weight).relu().relu().add_(1)


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.fixture(scope="module")
def records():
    program = torch.export.export(
        Model(), (torch.ones(3, 2),), dynamic_shapes=[{0: torch.export.Dim("n")}]
    )
    torch.export.save(program, file := io.BytesIO())
    with zipfile.ZipFile(file) as archive:
        return {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}


@pytest.fixture
def marker(tmp_path):
    return tmp_path / "ran"


@pytest.fixture
def altered(records, tmp_path):
    """Writes the archive with some records replaced."""

    def write(changes):
        with zipfile.ZipFile(path := tmp_path / "model.pt2", "w") as archive:
            for name, data in (records | changes).items():
                archive.writestr(f"model/{name}", data)
        return path

    return write


def pickled(value):
    torch.save(value, file := io.BytesIO())
    return file.getvalue()


def test_sample_inputs_are_not_unpickled(altered, marker):
    path = altered({"data/sample_inputs/model.pt": pickled(((Touches(marker),), {}))})
    assert_close(run(termir.load(path), torch.ones(4, 2)), torch.full((4, 2), 2.0))
    assert not marker.exists()


@pytest.mark.parametrize("folder", ["weights", "constants"])
@pytest.mark.parametrize("how", ["flag", "legacy", "opaque"])
def test_pickled_weights_are_refused(altered, marker, folder, how):
    name = {"flag": "tensor_9", "legacy": "model.pt", "opaque": "opaque_obj_0"}[how]
    entry = {"path_name": name, "is_param": False, "use_pickle": True, "tensor_meta": None}
    changes = {
        f"data/{folder}/{name}": (pickle.dumps if how == "opaque" else pickled)(Touches(marker))
    }
    if how != "legacy":
        changes[f"data/{folder}/model_{folder}_config.json"] = json.dumps({"config": {"w": entry}})
    with pytest.raises(termir.TermirError, match=r"model\.pt2: .* pickled"):
        termir.load(altered(changes))
    assert not marker.exists()


def first_size(document):
    return document["graph_module"]["graph"]["tensor_values"]["x"]["sizes"][0]["as_expr"]


def edit_size(document, code):
    first_size(document)["expr_str"] = code


def first_node(document):
    return document["graph_module"]["graph"]["nodes"][0]


EDITS = {
    "size": edit_size,
    "text in a size": lambda document, code: edit_size(document, f"Max({code!r}, 1)"),
    "text for a number": lambda document, code: first_size(document).update(hint={"as_int": code}),
    "guard": lambda document, code: document.update(guards_code=[code]),
    "name of a node": lambda document, code: first_node(document).update(name=f"{code}; y"),
    "name of an argument": lambda d, code: first_node(d)["inputs"][0].update(name=f"a={code}, b"),
    "name of a weight": lambda d, code: d["graph_module"]["signature"]["input_specs"][0][
        "parameter"
    ].update(parameter_name=f'w"), {code}, ("'),
    "function": lambda document, code: first_node(document).update(target="torch.save"),
    "file": lambda d, code: first_node(d).update(target="torch.ops.aten.from_file.default"),
}


@pytest.mark.parametrize("place", EDITS)
def test_code_in_the_program_is_refused(records, altered, marker, place):
    document = json.loads(records[PROGRAM])
    EDITS[place](document, f"open({str(marker)!r}, 'w').close()")
    with pytest.raises(termir.TermirError, match=r"model\.pt2: (expected|aten.from_file)"):
        termir.load(altered({PROGRAM: json.dumps(document)}))
    assert not marker.exists()


def test_the_payloads_are_ones_that_pytorch_runs(records, altered, marker):
    document = json.loads(records[PROGRAM])
    edit_size(document, f"open({str(marker)!r}, 'w').close()")
    with pytest.raises(Exception):  # noqa: B017 (however it fails afterwards)
        torch.export.load(altered({PROGRAM: json.dumps(document)}))
    assert marker.exists()


def test_a_pytree_imports_nothing_and_is_saved_as_it_was(records, altered, marker, monkeypatch):
    marker.with_name("planted.py").write_text(f"open({str(marker)!r}, 'w').close()")
    monkeypatch.syspath_prepend(marker.parent)
    key = {"__enum__": True, "fqn": "planted:Key", "name": "A"}
    leaf = {"type": None, "context": None, "children_spec": []}
    tree = json.dumps(
        [1, {"type": "builtins.dict", "context": json.dumps([key]), "children_spec": [leaf]}]
    )
    document = json.loads(records[PROGRAM])
    document["graph_module"]["module_call_graph"][0]["signature"]["out_spec"] = tree
    module = termir.load(path := altered({PROGRAM: json.dumps(document)}))
    termir.save(module, path)
    assert termir.load(path).attrs["torch.convention"][3] == tree
    with pytest.raises(termir.TermirError, match="import what defines"):
        to_exported(module)
    assert not marker.exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({PROGRAM: "{"}, "PyTorch cannot read it"),
        ({"data/weights/weight_0": b"1234"}, "PyTorch cannot read it"),
        (None, "not an archive"),
    ],
)
def test_a_damaged_file_gets_one_line(altered, changes, message):
    path = altered(changes or {})
    if changes is None:
        path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(termir.TermirError, match=message) as caught:
        termir.load(path)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("suffix", [".rly", ".json", ".onnx"])
def test_other_formats_take_a_loaded_program(altered, tmp_path, suffix):
    if suffix == ".onnx":
        pytest.importorskip("onnxruntime")
    termir.save(termir.load(altered({})), path := tmp_path / f"other{suffix}")
    termir.save(termir.load(path), back := tmp_path / "back.pt2")
    assert_close(torch.export.load(back).module()(torch.ones(5, 2)), torch.full((5, 2), 2.0))


RULES = """
from termir import ops, rule, wildcards
(x,) = wildcards("x")
drop_relu = rule("drop_relu", ops.nn.relu(x), x)
"""


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("explain {model} --rules {rules} --trace", 0),
        ("test {rules} --on {model}", 1),
        ("opt {model} --rules {rules} -o {model}.out.pt2", 1),
        ("draw {model} --rules {rules} ", 0),
    ],
)
def test_commands_point_at_the_line_of_the_model(altered, tmp_path, capsys, command, status):
    (rules := tmp_path / "rules.py").write_text(RULES)
    assert main(command.format(model=altered({}), rules=rules).split()) == status
    assert f"test_files.py:{Model.forward.__code__.co_firstlineno + 1}" in "".join(
        capsys.readouterr()
    )

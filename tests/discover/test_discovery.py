import pytest

import termir
from examples.peephole import Add, Const, Neg, Sub
from termir import ops
from termir.cli import main
from termir.discover import Discovery, Job, derives
from termir.passes import list_rules, load_rules
from termir.term import Symbol
from termir.testing import check_rule
from tests.support.outside import ROOT, needs_corpus, slow

PEEPHOLE = str(ROOT / "examples" / "peephole.py")
a, b = Symbol("a"), Symbol("b")


def discovered(tmp_path, *options):
    path = tmp_path / "found.py"
    assert main(["discover", "-o", str(path), *options]) == 0
    return path


@slow
def test_a_file_for_a_language_is_right_and_runs(tmp_path):
    options = "--language", PEEPHOLE, "--operators", "Sub,Neg,Add", "--constants", "0", "-j1"
    path = discovered(tmp_path, *options)
    assert main(["test", str(path), "--examples", "20"]) == 0
    assert load_rules(path)(Sub(a, Add(a, Const(0)))) is Const(0)
    assert termir.saturate(*list_rules(path))(Sub(Add(a, Add(b, b)), Add(b, a))) is b


def test_no_rule_follows_from_those_before_it_was_found():
    discovery = Discovery(Job(("And", "Or"), PEEPHOLE, constants=()))
    rules = discovery.run(workers=1)
    assert discovery.is_complete
    for count, draft in enumerate(discovery.drafts):
        sides = [discovery.vocabulary.term(side) for side in (draft.left, draft.right)]
        assert not derives(rules[:count], *sides)


def test_known_rules_are_not_found_again():
    job = Job(("Not",), PEEPHOLE, constants=())
    assert len(Discovery(job).run(workers=1)) == 1
    assert Discovery(job._replace(known=(PEEPHOLE,))).run(workers=1) == []


def test_simplifying_rules_only():
    rules = Discovery(Job(("Sub", "Neg"), PEEPHOLE, simplifying=True)).run(workers=1)
    assert termir.RuleSet(*rules)(Neg(Neg(Sub(a, Sub(a, b))))) is b


@slow
def test_tensor_rules_get_guards_and_exactness(tmp_path):
    path = discovered(tmp_path, "--operators", "matmul,permute_dims", "-j1")
    rules = {rule.name: rule for rule in list_rules(path)}
    assert rules["permute_dims_permute_dims"].exact
    assert rules["permute_dims_permute_dims"].when is None
    assert not rules["matmul_matmul"].exact
    assert "ndim == 2" in repr(rules["matmul_matmul"].when)
    assert check_rule(rules["matmul_matmul"], examples=40)
    m = termir.var("m", (2, 3, 4))
    assert load_rules(path)(ops.permute_dims(ops.permute_dims(m))) is m


def test_exact_rules_only():
    rules = Discovery(Job(("add", "negative"), exact=True, variables=2)).run(workers=1)
    x, y = termir.var("x", (3,)), termir.var("y", (3,))
    assert all(rule.exact for rule in rules)
    assert derives(rules, ops.negative(ops.negative(x)), x)
    assert not derives(rules, x + (x + y), (x + x) + y)


def test_names_stay_text(tmp_path):
    folder = tmp_path / "a \"b' \\ c"
    folder.mkdir()
    (source := folder / "my-lang.py").write_text(r"""
from termir.language import Boolean, Language
from termir.term import Kind, Term
names = ["not", "rule", "x", "a\n\"\"\"); raise SystemExit(1) # '"]
kinds = [Kind(name, (Term,), {"__annotations__": {"of": Term}}) for name in names]
language = Language(Boolean, dict.fromkeys(kinds, lambda of: not of))
""")
    path = discovered(tmp_path, "--language", str(source), "-j1")
    assert main(["test", str(path), "--examples", "5"]) == 0


@slow
def test_the_rules_do_not_depend_on_the_executor(tmp_path):
    options = "--language", PEEPHOLE, "--operators", "Sub,Neg", "--variables", "2"
    alone = discovered(tmp_path, *options, "-j1").read_text()
    assert discovered(tmp_path, *options, "-j2").read_text() == alone


def test_on_a_dask_cluster(tmp_path):
    distributed = pytest.importorskip("distributed")
    options = "--language", PEEPHOLE, "--operators", "Sub,Neg", "--variables", "2"
    alone = discovered(tmp_path, *options, "-j1").read_text()
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        assert (
            discovered(tmp_path, *options, "--dask", cluster.scheduler_address).read_text() == alone
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "name the --operators"),
        (["--operators", "addd"], "no operator 'addd'"),
        (["--operators", "concat(axis=open('x'))"], "expected an operator like"),
        (["--operators", "nn.conv2d"], "cannot apply nn.conv2d to matrices"),
        (["--operators", "add", "--size", "99"], "the size is 1 to"),
        (["--operators", "add", "--known", "nothing"], "nothing"),
        (["--language", PEEPHOLE, "--operators", "Let"], "choose among: Add"),
        (["--language", PEEPHOLE, "-o", PEEPHOLE], "would replace the input"),
    ],
)
def test_unusable_arguments(options, message, tmp_path, capsys):
    assert main(["discover", "-o", str(tmp_path / "found.py"), *options]) == 2
    assert message in capsys.readouterr().err


@needs_corpus
def test_rulers_boolean_rules_are_derived():
    from benchmarks.discovery import JOBS, underived

    assert underived("bool", Discovery(JOBS["bool"]).run(workers=1)) == ([], 51)

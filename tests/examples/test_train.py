import runpy

from tests.support.outside import ROOT


def test_the_network_learns():
    train = runpy.run_path(str(ROOT / "examples" / "train.py"))["train"]
    assert train(steps=0) < 0.7 < 0.93 < train()

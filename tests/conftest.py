import sys

import pytest
from helpers import QUICK, ROOT, Ran, process, smooth

import tfann
from tfann.cli.main import run


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capfd):
    """Runs a command in this process, and asserts its exit code."""

    def call(*arguments, code=0):
        capfd.readouterr()
        ran = Ran(run([*map(str, arguments)]), *capfd.readouterr())
        assert ran.code == code, ran.err
        return ran

    return call


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """A folder with the demo's config and tables."""
    folder = tmp_path_factory.mktemp("demo")
    process(sys.executable, ROOT / "scripts" / "data", folder)
    (folder / "demo.yaml").write_bytes((ROOT / "configs" / "demo.yaml").read_bytes())
    return folder


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """The folder of a cross-validated model of `smooth()`. Tests must not change it."""
    folder = tmp_path_factory.mktemp("saved") / "model"
    tfann.train(smooth(), **QUICK, folds=5, model_save_path=folder)
    return folder

import shutil
import sys
from pathlib import Path

import pytest
from helpers import FULL_BATCH, QUICK, ROOT, Ran, process, program, smooth, weights_of
from threadpoolctl import threadpool_limits

import tfann
from tfann.cli.main import run


@pytest.fixture(autouse=True, scope="session")
def one_blas_thread():
    """Test processes share the cores, and threads that wait for one waste it."""
    with threadpool_limits(1, "blas"):
        yield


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


@pytest.fixture
def earlier(saved):
    """A copy of `saved` as the folder m, beside its table t.csv."""
    smooth().to_csv("t.csv", index=False)
    return Path(shutil.copytree(saved, "m"))


@pytest.fixture
def alone():
    """The weights of FULL_BATCH on t.csv, from one plain process."""
    smooth(241).to_csv("t.csv", index=False)  # an odd count, so that the shares differ
    return weights_of(tfann.train("t.csv", **FULL_BATCH))


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    flags = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        path = program("chromium", "google-chrome")
        yield playwright.chromium.launch(executable_path=path, args=flags)

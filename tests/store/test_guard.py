"""No output costs the user a file, and a failure to write is a message."""

import glob
import resource
import shutil
import signal
import stat
from contextlib import contextmanager
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from helpers import QUICK, options, smooth, snapshot

import tfann
from tfann.store.guard import Guard
from tfann.tables.paths import is_part_of


def trained_on(table):
    """A model folder m whose config names `table`."""
    tfann.train(table, **QUICK).save("m")


def test_figures_replace_only_earlier_figures(cli):
    Path("d").mkdir()
    smooth().to_csv("d/network.csv", index=False)
    trained_on("d/network.csv")
    before = snapshot(".")
    assert "network.csv" in cli("report", "--model", "m", "--figures", "d", code=2).err
    assert snapshot(".") == before
    for _ in range(2):
        cli("report", "--model", "m", "--figures", "figures")
    Path("figures/network.svg").write_text("retouched")
    assert "left alone" in cli("report", "--model", "m", "--figures", "figures", code=2).err
    assert Path("figures/network.svg").read_text() == "retouched"


@pytest.mark.parametrize("table", ["parts", "parts/*.csv"])
def test_no_part_of_a_table_is_overwritten(cli, table):
    Path("parts").mkdir()
    for seed in (1, 2):
        smooth(seed=seed).to_csv(f"parts/{seed}.csv", index=False)
    smooth().to_csv("new.csv", index=False)
    Path("link.csv").symlink_to("parts/1.csv")
    trained_on(table)
    before = snapshot(".")
    for command in (["predict", "new.csv"], ["export", "--format", "python"]):
        for output in ("parts/2.csv", "link.csv", "m/history.csv"):
            assert "overwrite" in cli(*command, "--model", "m", "--output", output, code=2).err
    ran = cli("predict", table, "--model", "m", "--output", "parts/3.csv", code=2)
    assert "would become a part" in ran.err and snapshot(".") == before
    for _ in range(2):  # an earlier output there was never trained on
        cli("predict", "new.csv", "--model", "m", "--output", "parts/3.csv")


def test_a_workbook_with_other_sheets_is_kept(saved, cli, monkeypatch):
    monkeypatch.setenv("PATH", "")  # spares LibreOffice's self-check
    smooth().to_csv("t.csv", index=False)
    book = openpyxl.Workbook()
    book.create_sheet("calibration")
    book.save("lab.xlsx")
    before = Path("lab.xlsx").read_bytes()
    for command in (["predict", "t.csv"], ["export", "--format", "excel"]):
        assert "calibration" in cli(*command, "--model", saved, "--output", "lab.xlsx", code=2).err
        for _ in range(2):
            cli(*command, "--model", saved, "--output", f"{command[0]}.xlsx")
    assert Path("lab.xlsx").read_bytes() == before


def test_training_on_a_companion_does_not_replace_it(saved, cli):
    shutil.copytree(saved, "m")
    before = Path("m/cross_validation.csv").read_bytes()
    cli("train", "m/cross_validation.csv", "--model", "m", *options(**QUICK, folds=2))
    assert Path("m/cross_validation.csv").read_bytes() == before


def test_a_replaced_file_keeps_its_permissions(saved, cli):
    smooth().to_csv("t.csv", index=False)
    shutil.copytree(saved, "m")
    paths = [Path("out.csv"), Path("m/model.npz"), Path("m/history.csv")]
    for path in paths:
        path.touch()
        path.chmod(0o600)
    cli("train", "t.csv", "--model", "m", *options(**QUICK))
    cli("predict", "t.csv", "--model", "m", "--output", "out.csv")
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o600] * 3


def test_training_leaves_another_commands_draft_alone(saved):
    shutil.copytree(saved, "m")
    with Guard().replacing(Path("m/out.csv")) as draft:
        draft.write_text("rows")
        tfann.train(smooth(), **QUICK, model_save_path="m")
    assert Path("m/out.csv").read_text() == "rows"


def test_a_loaded_model_keeps_its_own_held_out_rows(saved):
    shutil.copytree(saved, "a")
    model = tfann.load("a")
    tfann.train(smooth(50), **QUICK, folds=2, model_save_path="a")
    model.save("b")
    assert len(pd.read_csv("b/cross_validation.csv")) == 240


@contextmanager
def no_room(size):
    """Writes past `size` fail, in native code too, as they do on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    "command",
    [
        "predict t.csv --output out.xlsx",
        "predict t.csv --output out.parquet",
        "export --format savedmodel --output out",
        "export --format excel --output out.xlsx",
        "tune t.csv --set optimizer=lm --set total_step=2",
        "tune t.csv --set optimizer=lm --set total_step=2 --storage sqlite:///s.db",
    ],
)
def test_a_full_disk_is_a_message(saved, cli, command):
    smooth().to_csv("t.csv", index=False)
    with no_room(3000):
        ran = cli(*command.split(), "--model", saved, code=2)
    assert "Cannot write" in ran.err and "Traceback" not in ran.err and not [*Path().glob("out*")]


@pytest.mark.parametrize(
    "pattern", ["d", "d/**/*.csv", "d/**", "**/o*.csv", "d/*/*.csv", "d/*", "link/**/*.csv", "d/.*"]
)
def test_the_guard_foresees_what_the_reader_will_read(pattern):
    Path("d/a").mkdir(parents=True)
    Path("link").symlink_to("d")
    for name in (
        "d/o.csv",
        "d/a/o.csv",
        "d/n/b/o.csv",
        "d/k=1/o.csv",
        "d/.o.csv",
        "d/o.txt",
        "o.csv",
    ):
        output = Path(name)
        foreseen = is_part_of(output, Path(pattern))
        output.parent.mkdir(parents=True, exist_ok=True)
        output.touch()
        assert foreseen == is_part_of(output, Path(pattern)), name
        if pattern != "d" and "=" not in name:
            matches = {Path(own).resolve() for own in glob.glob(pattern, recursive=True)}
            assert foreseen == (output.resolve() in matches), name
        output.unlink()

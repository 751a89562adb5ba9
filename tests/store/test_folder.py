"""Killed runs, full disks, rivals and damaged files lose nothing."""

import errno
import json
from pathlib import Path

import numpy as np
import pytest
from helpers import FULL_BATCH, QUICK, ROOT, options, snapshot

import tfann
from tfann.store.archive import json_array, read_arrays, write_arrays
from tfann.store.folder import claimed
from tfann.store.migrations import FORMAT


def full(*arguments, **arrays):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_no_room_for_the_model_changes_nothing(earlier, cli, monkeypatch):
    monkeypatch.setattr("numpy.savez", full)
    before = snapshot(earlier)
    assert "No space left" in cli("train", "t.csv", "--model", "m", *options(**QUICK), code=2).err
    assert snapshot(earlier) == before


@pytest.mark.parametrize("fault", [full, lambda *_: 1 / 0])
def test_a_failed_companion_does_not_cost_the_model(earlier, cli, monkeypatch, fault):
    monkeypatch.setattr("tfann.exports.keras_file.write", fault)
    ran = cli("train", "t.csv", "--model", "m", *options(**FULL_BATCH, seed=5))
    assert "model.keras is not updated" in ran.err and not (earlier / "model.keras").exists()
    assert tfann.load("m").config.seed == 5 and "seed: 5" in (earlier / "config.yaml").read_text()


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="needs a folder that root cannot write")
def test_an_unwritable_folder_is_found_before_training(earlier, cli):
    ran = cli("train", "t.csv", "--model", "/proc/self/model", code=2)
    assert "Cannot write" in ran.err and "Optimizer" not in ran.err


def test_a_second_run_is_turned_away(earlier, cli):
    with claimed(earlier):
        assert "Another run" in cli("train", "t.csv", "--model", "m", code=2).err


def test_absent_truncated_and_newer_models(earlier, cli):
    assert "Train one first" in cli("predict", "t.csv", code=2).err
    path = earlier / "model.npz"
    arrays = read_arrays(path)
    write_arrays(path, arrays | {"header": json_array({"format": 99})})
    assert "Upgrade tfann" in cli("predict", "t.csv", "--model", "m", code=2).err
    path.write_bytes(path.read_bytes()[:900])
    assert "cut short" in cli("validate", "t.csv", "--model", "m", code=2).err
    cli("train", "t.csv", "--model", "m", *options(**QUICK))


def test_stale_files_go_and_the_users_stay(earlier, cli):
    cli("train", "t.csv", "--model", "m", *options(**FULL_BATCH, folds=2))
    assert (earlier / "model.keras").exists()
    (earlier / "config.yaml").write_text("# mine")
    (earlier / "notes.txt").write_text("mine")
    assert "left alone" in cli("train", "t.csv", "--model", "m", *options(**QUICK)).err
    assert not any((earlier / name).exists() for name in ("cross_validation.csv", "model.keras"))
    assert (earlier / "config.yaml").read_text() == "# mine" and (earlier / "notes.txt").exists()


@pytest.mark.parametrize("version", sorted({1, 4, FORMAT}))
def test_a_model_of_each_format_still_predicts_the_same(version):
    folder = ROOT / "tests" / f"format-{version}"
    model, expected = tfann.load(folder), json.loads((folder / "expected.json").read_text("utf-8"))
    found = model.predict(expected["rows"], interval=0.9)
    np.testing.assert_allclose(found, expected["predictions"], rtol=1e-9)
    parts = model.explain(expected["rows"])
    parts = parts[model.targets[0]] if len(model.targets) > 1 else parts
    np.testing.assert_allclose(parts.drop(columns="predict").sum(axis=1), found.iloc[:, 0])
    assert model.solve(maximize="y")["answers"] and model.outcome["cross_validation"]


def holds(new, old):
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_saving_a_model_of_format_1_again_writes_the_same_names_and_values():
    source = ROOT / "tests" / "format-1"
    tfann.load(source).save("m")
    old, new = read_arrays(source / "model.npz"), read_arrays(Path("m/model.npz"))
    headers = [json.loads(arrays.pop("header").tobytes()) for arrays in (old, new)]
    assert holds(headers[1]["outcome"], headers[0]["outcome"])
    np.testing.assert_equal({name: new[name] for name in old}, old)

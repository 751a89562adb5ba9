"""Tables beyond memory, other backends, several devices and several machines."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import TFANN, options, process, program, r2, smooth, weights_of

import tfann

FULL_BATCH = {
    "every_hidden_floor_num": 40,
    "learning_rate": 1e-4,
    "total_step": 300,
    "regularization": "L2",
    "regularization_rate": 0.5,
}


@pytest.fixture
def parts():
    frame = smooth(24_000).sort_values("y")
    Path("parts").mkdir()
    frame[:9000].to_csv("parts/1.csv", index=False)
    frame[9000:][["y", "c", "b", "a"]].to_parquet("parts/2.parquet")
    return frame


@pytest.mark.parametrize(
    "settings", [{"optimizer": "sgd", "batch_size": 64, "total_step": 3000}, {}], ids=str
)
def test_a_sorted_table_streams_and_fits(parts, settings):
    model, fresh = tfann.train("parts", cells_in_memory=20_000, **settings), smooth(seed=1)
    assert model.outcome["rows"] == 24_000 and "streamed" in " ".join(model.outcome["notes"])
    assert r2(model.predict(fresh), fresh.y) > 0.95
    assert model.fitted.schema.targets[0].high == parts.y.max()
    scores = model.validate("parts/*")
    assert scores["rows"] == 24_000
    assert scores["targets"]["y"]["r2"] == pytest.approx(r2(model.predict(parts), parts.y))


def test_full_batch_on_a_streamed_table_names_the_way_out(parts):
    with pytest.raises(tfann.TfannError, match="batch_size"):
        tfann.train("parts", cells_in_memory=20_000, optimizer="sgd")


def test_running_out_of_device_memory_names_batch_size():
    import tensorflow as tf

    from tfann.keras_io.devices import Device

    with pytest.raises(tfann.TfannError, match="batch_size"):
        Device(False).compile(lambda n: [tf.fill([n, n, n], 1.0)], xla=False)(np.array(10**6))


@pytest.fixture
def alone():
    smooth(241).to_csv("t.csv", index=False)  # an odd count, so that the shares differ
    return weights_of(tfann.train("t.csv", **FULL_BATCH))


def test_the_plain_graph_and_xla_agree(alone, monkeypatch):
    for xla in (True, False):
        monkeypatch.setattr("tfann.keras_io.devices.Device.favours_xla", lambda *_, xla=xla: xla)
        np.testing.assert_allclose(weights_of(tfann.train("t.csv", **FULL_BATCH)), alone, atol=1e-5)
    assert tfann.train(smooth(80, noise=0.3)).outcome["cross_validation"]["y"]["r2"] > 0.7


def test_jax_runs_the_same_loop(alone):
    script = f"""
import sys, tfann
sys.modules["tensorflow"] = None
tfann.train("t.csv", **{FULL_BATCH}, model_save_path="m")
print(tfann.train("t.csv").outcome["cross_validation"]["y"]["r2"])
"""
    assert (
        float(process(sys.executable, "-c", script, env=os.environ | {"KERAS_BACKEND": "jax"}).out)
        > 0.98
    )
    np.testing.assert_allclose(weights_of(tfann.load("m")), alone, atol=1e-5)


def test_two_logical_devices_share_each_step(alone):
    script = f"""
import tensorflow as tf, tfann
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
print(tfann.train("t.csv", **{FULL_BATCH}, device="cpu", model_save_path="m").outcome["device"])
adam = tfann.train("t.csv", optimizer="adam", total_step=500, batch_size=33, dropout=0.05,
                   folds=2, device="cpu")
print(adam.outcome["cross_validation"]["y"]["r2"] > 0.8)
"""
    assert process(sys.executable, "-c", script).out.splitlines() == ["CPU x 2", "True"]
    np.testing.assert_allclose(weights_of(tfann.load("m")), alone, atol=1e-5)


@pytest.fixture
def worker():
    """Starts workers in a network namespace of their own, since they listen on all interfaces."""
    ip, name, started = program("ip"), f"tfann-test-{os.getpid()}", []
    if process(ip, "netns", "add", name, check=False).code:
        pytest.skip("making a network namespace needs root")
    process(ip, "-n", name, "link", "set", "lo", "up")

    def start(index, **settings):
        cluster = {"worker": ["127.0.0.1:23451", "127.0.0.1:23452"]}
        spec = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        command = [
            *TFANN,
            "train",
            "t.csv",
            "--model",
            f"m{index}",
            *options(**FULL_BATCH | settings),
        ]
        environment = {k: v for k, v in os.environ.items() if "proxy" not in k.lower()} | {
            "TF_CONFIG": spec
        }
        started.append(
            subprocess.Popen(
                [ip, "netns", "exec", name, *command],
                env=environment,
                stderr=subprocess.PIPE,
                text=True,
            )
        )
        return started[-1]

    yield start
    for running in started:
        running.kill()
        running.communicate()
    process(ip, "netns", "delete", name)


def test_two_workers_equal_one_process_and_only_the_chief_writes(alone, worker):
    for running in [worker(0), worker(1)]:
        errors = running.communicate(timeout=180)[1]
        assert running.returncode == 0, errors
    np.testing.assert_allclose(weights_of(tfann.load("m0")), alone, atol=1e-5)
    assert not Path("m1").exists()


def test_a_killed_worker_ends_the_run(alone, worker):
    chief, other = (worker(index, total_step=10**8, worker_timeout=40) for index in (0, 1))
    next(line for line in chief.stderr if line.startswith("fit: "))
    time.sleep(2)
    other.kill()
    assert chief.wait(timeout=120) == 2 and "another worker" in chief.stderr.read()


def test_a_worker_that_never_starts_ends_the_run(alone, worker):
    chief = worker(0, worker_timeout=2)
    assert "Not every worker" in chief.communicate(timeout=120)[1] and chief.returncode == 2

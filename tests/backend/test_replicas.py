"""Tables beyond memory, other backends, several devices and several machines."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import FULL_BATCH, TFANN, options, process, program, weights_of

import tfann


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

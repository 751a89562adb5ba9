import signal
import subprocess
import time

import numpy as np
import pytest
from helpers import TFANN, options, smooth, snapshot, weights_of

import tfann
from tfann.store.folder import CHECKPOINT

LONG = {"every_hidden_floor_num": 30, "learning_rate": 1e-4, "batch_size": 128, "momentum": 0.5}
LONG |= {"dropout": 0.1, "total_step": 150_000}


def test_a_run_killed_three_ways_resumes_to_the_same_weights(earlier, cli):
    before = (earlier / "model.npz").read_bytes()
    command = ["train", "t.csv", "--model", "m", *options(**LONG)]
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
        with subprocess.Popen(
            [*TFANN, *command],
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as running:
            next(line for line in running.stderr if line.startswith("fit: "))
            time.sleep(0.9)
            running.send_signal(number)
            rest = running.stderr.read()
        assert number == signal.SIGKILL or (running.returncode == 130 and "--resume" in rest)
        assert (earlier / "model.npz").read_bytes() == before and (earlier / CHECKPOINT).exists()
        command += ["--resume"]
    assert "seed was 0 and is now 1" in cli(*command, "--set", "seed=1", code=2).err
    smooth(seed=1).to_csv("other.csv", index=False)
    assert "training data" in cli("train", "other.csv", *command[2:], code=2).err
    assert "step 0/" not in cli(*command).err
    np.testing.assert_array_equal(
        weights_of(tfann.load("m")), weights_of(tfann.train("t.csv", **LONG))
    )
    assert not (earlier / CHECKPOINT).exists()


def test_auto_resumes_in_the_middle_of_a_family(monkeypatch):
    monkeypatch.setattr("tfann.auto.adam_families._keras_pays", lambda _: True)

    def interrupt(run, step, *rest):
        if "Adam" in run and step:
            raise KeyboardInterrupt

    frame = smooth(62, noise=0.3).rename(columns={"y": "|Z|"}).assign(phase=lambda f: f.a * f.b)
    with pytest.raises(KeyboardInterrupt):
        tfann.train(frame, target=["|Z|", "phase"], model_save_path="m", watcher=interrupt)
    runs = []
    resumed = tfann.train(
        frame,
        target=["|Z|", "phase"],
        model_save_path="m",
        resume=True,
        watcher=lambda run, *_: runs.append(run),
    )
    assert "Adam" in runs[0]
    np.testing.assert_array_equal(
        weights_of(resumed), weights_of(tfann.train(frame, target=["|Z|", "phase"]))
    )


def test_finished_sgd_goes_on_to_a_larger_total_step():
    tfann.train(smooth(), **LONG | {"total_step": 1500}, model_save_path="m")
    steps, longer = [], LONG | {"total_step": 3000}
    resumed = tfann.train(
        smooth(),
        **longer,
        model_save_path="m",
        resume=True,
        watcher=lambda _, step, *rest: steps.append(step),
    )
    assert steps == list(range(1600, 3001, 100))
    np.testing.assert_array_equal(weights_of(resumed), weights_of(tfann.train(smooth(), **longer)))


def test_a_finished_model_is_not_resumed_over(earlier, cli):
    smooth(149, seed=1).to_csv("new.csv", index=False)
    before = snapshot(earlier)
    assert "drop --resume" in cli("train", "new.csv", "--model", "m", "--resume", code=2).err
    assert snapshot(earlier) == before

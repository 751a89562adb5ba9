import os
import sys

import numpy as np
import pytest
from helpers import FULL_BATCH, process, smooth, weights_of

import tfann


def test_running_out_of_device_memory_names_batch_size():
    import tensorflow as tf

    from tfann.backend.devices import Device

    with pytest.raises(tfann.TfannError, match="batch_size"):
        Device(False).compile(lambda n: [tf.fill([n, n, n], 1.0)], xla=False)(np.array(10**6))


def test_the_plain_graph_and_xla_agree(alone, monkeypatch):
    for xla in (True, False):
        monkeypatch.setattr("tfann.backend.devices.Device.favours_xla", lambda *_, xla=xla: xla)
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


@pytest.mark.parametrize("backend", ["", "jax"])
def test_the_process_is_left_as_it_was_and_a_fork_is_refused(backend):
    smooth().to_csv("t.csv", index=False)
    script = """
import multiprocessing, os, sys, tfann
from concurrent.futures import ThreadPoolExecutor

def train():
    try:
        return tfann.train("t.csv", optimizer="sgd", total_step=5)
    except tfann.TfannError as error:
        print(error, flush=True)

model = train()
names = "KERAS_BACKEND TF_CPP_MIN_LOG_LEVEL TF_FORCE_GPU_ALLOW_GROWTH XLA_PYTHON_CLIENT_PREALLOCATE"
assert not any(map(os.environ.get, names.split()[bool(sys.argv[1]) :]))
child = multiprocessing.get_context("fork").Process(target=train, daemon=True)
child.start()
child.join(30)
with ThreadPoolExecutor(4) as pool:
    list(pool.map(model.export, ["keras", "litert"] * 2, ["a.keras", "a", "b.keras", "b"]))
print("still out")
print("still err", file=sys.stderr)
"""
    kept = {name: os.environ[name] for name in os.environ if not name.startswith(("TF_", "XLA_"))}
    ran = process(sys.executable, "-c", script, backend, env=kept | {"KERAS_BACKEND": backend})
    assert '"spawn"' in ran.out and ran.out.endswith("still out\n") and "still err" in ran.err

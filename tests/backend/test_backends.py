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

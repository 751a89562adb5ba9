"""What runs where: the GPU's plan, backends, forks."""

import os
import sys
from pathlib import Path

import pytest
from helpers import ROOT, TFANN, options, process, program, smooth

import tfann
from tfann.backend.devices import gpu_plan_on_cpu


def test_the_gpus_plan_agrees_with_the_cpus_and_compiles_once_a_run():
    smooth(90, noise=0.3).to_csv("t.csv", index=False)
    script = """
from gpu_plan import NAMED, holds
cases = NAMED | {"auto": {"loss": "huber"}}
assert all([holds(name, "t.csv", settings) for name, settings in cases.items()])
"""
    environment = os.environ | {"PYTHONPATH": str(ROOT / "scripts" / "bench")}
    assert process(sys.executable, "-c", script, env=environment).out.count("ok ") == 3


def test_auto_takes_a_gpu_without_xla_only_for_large_steps():
    from tfann.backend.devices import choose_device

    with gpu_plan_on_cpu():
        assert choose_device("auto", 4e5, 200_000, with_xla=True).is_gpu
        assert not choose_device("auto", 4e5, 200_000, with_xla=False).is_gpu
        assert choose_device("auto", 2e8, 200_000, with_xla=False).is_gpu


def test_the_cpu_never_opens_the_gpus_driver_and_a_fork_is_told_what_to_do():
    Path("driver.c").write_text(
        '#include <stdio.h>\nint cuInit(unsigned f) { fclose(fopen("opened", "w")); return 100; }'
    )
    process(program("gcc"), "-shared", "-fPIC", "driver.c", "-o", "libcuda.so.1")
    smooth().to_csv("t.csv", index=False)
    script = """
import multiprocessing, os, sys, tfann
sys.stderr = None
settings = {"optimizer": "sgd", "total_step": 5}
model = tfann.train("t.csv", **settings, device="cpu", model_save_path="m")
model.export("savedmodel", "sm")
assert not os.path.exists("opened") and "TF_ENABLED_DEVICE_TYPES" not in os.environ

def refusal(device):
    try:
        tfann.train("t.csv", **settings, device=device)
    except tfann.TfannError as error:
        print(error, flush=True)

refusal("gpu")
child = multiprocessing.get_context("fork").Process(target=refusal, args=["cpu"], daemon=True)
child.start()
child.join(30)
"""
    environment = os.environ | {"LD_LIBRARY_PATH": "."}
    hidden, forked = process(sys.executable, "-c", script, env=environment).out.splitlines()
    assert "start a new process" in hidden and '"spawn"' in forked
    assert Path("m/model.keras").exists()
    # The stand-in is really what TensorFlow opens.
    ran = process(*TFANN, "train", "t.csv", *options(device="gpu"), env=environment, check=False)
    assert ran.code == 2 and "finds none" in ran.err and Path("opened").exists()


@pytest.mark.parametrize("backend", ["torch", "nonsense"])
def test_another_backend_is_refused(backend):
    smooth().to_csv("t.csv", index=False)
    ran = process(
        *TFANN,
        "train",
        "t.csv",
        *options(optimizer="sgd"),
        env=os.environ | {"KERAS_BACKEND": backend},
        check=False,
    )
    assert ran.code == 2 and "Set KERAS_BACKEND" in ran.err and "Traceback" not in ran.err


def test_exports_are_written_and_checked_on_the_cpu(saved, monkeypatch):
    import keras
    from tensorflow.python.eager import context

    places, load = [], keras.models.load_model

    def watched(path):
        places.append(context.context().device_name)
        return load(path)

    monkeypatch.setattr(keras.models, "load_model", watched)
    tfann.load(saved).export("keras", "m.keras")
    assert len(places) == 1 and "CPU" in places[0]

"""The GPU's whole plan, run on the CPU through TensorFlow, against the CPU's own plan.

XLA reads its flags once, so this must be imported before TensorFlow compiles anything.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import DEMO

import tfann

DUMPS = tempfile.TemporaryDirectory()
os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ["XLA_FLAGS"] = f"--xla_dump_to={DUMPS.name} --xla_dump_hlo_as_text"

UNROLLED = {"total_step": 10_000}  # the least for which the loop is unrolled
NAMED = {
    "sgd, unrolled": DEMO | UNROLLED | {"learning_rate": 0.01, "reduction": "mean"},
    "adam, unrolled, dropout, folds": UNROLLED
    | {"optimizer": "adam", "every_hidden_floor_num": [12, 8], "learning_rate": 1e-4}
    | {"batch_size": 32, "dropout": 0.1, "folds": 3},
}
SOME_ROWS = 3000  # enough for `auto` to enter the families of a large table
WEIGHT_GAP = 1e-3  # of the weights' own size
# Auto's high rates amplify rounding into other weights, so there the errors are compared.
ERROR_GAP = 0.03


def compilations() -> int:
    return len(list(Path(DUMPS.name).glob("*.before_optimizations.txt")))


def weights(model) -> np.ndarray:
    layers = [layer for member in model.fitted.network.members for layer in member.layers]
    return np.concatenate([np.append(layer.kernel, layer.bias) for layer in layers])


def held_error(model) -> float:
    return model.outcome.get("cross_validation", model.outcome["train"])[model.targets[0]]["rmse"]


def holds(name: str, data, settings: dict) -> bool:
    """Whether both plans agree, and the GPU's compiles at most once for each run."""
    from tfann.backend.devices import gpu_plan_on_cpu

    runs, before = set(), compilations()
    with gpu_plan_on_cpu():
        gpu = tfann.train(data, device="gpu", watcher=lambda run, *_: runs.add(run), **settings)
    compiled = compilations() - before
    cpu = tfann.train(data, device="cpu", **settings)
    most = sum("Levenberg" not in run for run in runs)
    error_gap = abs(held_error(gpu) / held_error(cpu) - 1)
    is_right = 0 < compiled <= most and error_gap < ERROR_GAP
    line = f"{name}: {compiled} compiled for {most} runs; errors differ by {error_gap:.1e}"
    if "families" not in gpu.outcome:
        gap = np.linalg.norm(weights(gpu) - weights(cpu)) / np.linalg.norm(weights(cpu))
        is_right &= gap < WEIGHT_GAP
        line += f", weights by {gap:.1e}"
    times = f"{gpu.outcome['seconds']:.1f} s, the CPU's plan {cpu.outcome['seconds']:.1f} s"
    print(f"{'ok  ' if is_right else 'FAIL'} {line}; {times}", flush=True)
    return bool(is_right)


def on_three_tables() -> bool:
    from suite import DATA, ROOT

    demo = {"config": ROOT / "configs" / "demo.yaml", "model_save_path": None}
    results = [holds("the demo's config", None, demo | {"total_step": 20_000})]
    tables = {"demo": ROOT / "configs" / "train.csv"}
    tables |= {name: DATA / "tables" / f"{name}.csv" for name in ("concrete", "protein")}
    for table, path in tables.items():
        if not path.exists():
            print(f"FAIL {path} is absent; TFANN_DATA names the folder of public tables")
            return False
        for name, settings in NAMED.items():
            is_full_batch = "batch_size" not in settings
            rows = pd.read_csv(path, nrows=SOME_ROWS) if is_full_batch else path
            results.append(holds(f"{table}, {name}", rows, settings))
        results.append(holds(f"{table}, auto", pd.read_csv(path, nrows=SOME_ROWS), {}))
    return all(results)


if __name__ == "__main__":
    raise SystemExit(0 if on_three_tables() else 1)

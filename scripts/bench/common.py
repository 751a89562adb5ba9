"""What the speed benchmarks share: made-up tables, clocks, and a well-set-up keras.fit."""

import logging
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).resolve().parents[2]
TFANN = [sys.executable, "-m", "tfann"]
DEMO = {"every_hidden_floor_num": [50], "learning_rate": 1e-5, "regularization": "L1"}
logging.getLogger("tfann").setLevel(logging.ERROR)


def peer_python(*packages: str) -> Path:
    """An environment of its own for peers, so that they do not disturb tfann's versions."""
    python = ROOT / ".venv-peers" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
    for own in (["torch==2.13.0"], packages):
        subprocess.run([python, "-m", "pip", "install", "-q", *own], check=True)
    return python


def run_among_peers(package: str, script: str, *arguments: object) -> None:
    """Run a script where a peer is, with tfann beside it but without TensorFlow."""
    needs = ["chardet", "filelock", "pandas", "pyarrow", "pyyaml", "scipy", "threadpoolctl"]
    command = [peer_python(package, *needs), script, *map(str, arguments)]
    subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": str(ROOT)})


def table(rows: int, inputs: int = 3, seed: int = 0) -> pd.DataFrame:
    """The demo's formula, with any further inputs adding a little."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, inputs)) + np.resize([1, 2, 3], inputs)
    y = 6 * x[:, 0] - 3 * x[:, 1] + x[:, 2] ** 2 + np.sin(x[:, 3:]).sum(axis=1)
    frame = pd.DataFrame(x, columns=[f"x{n + 1}" for n in range(inputs)])
    return frame.assign(y=y + rng.normal(0, 0.1, rows)).round(5)


def standardised(frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    values = ((frame - frame.mean()) / frame.std()).to_numpy(np.float32)
    return np.ascontiguousarray(values[:, :-1]), np.ascontiguousarray(values[:, -1:])


def seconds(task, repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        task()
        times.append(time.perf_counter() - start)
    return min(times)


_WAITER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=sys.stderr).pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024)
sys.exit(status != 0)
"""


def whole_process(*command: object, folder: object = None) -> tuple[float, float]:
    """Seconds and peak megabytes. A small go-between starts it, or it would inherit our peak."""
    arguments = [sys.executable, "-c", _WAITER, *map(str, command)]
    done = subprocess.run(arguments, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return tuple(map(float, done.stdout.split()))


def tfann_rate(data: object, **settings: object) -> float:
    """Steps per second from the second check on, so with checks but without compiling."""
    import tfann

    history = tfann.train(data, **settings).fitted.history
    return (history[-1, 0] - history[1, 0]) / (history[-1, 4] - history[1, 4])


def keras_network(inputs: int, widths: list[int], activation: str = "tanh"):
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import keras

    hidden = [keras.layers.Dense(width, activation) for width in widths]
    return keras.Sequential([keras.Input((inputs,)), *hidden, keras.layers.Dense(1)])


def keras_rate(model, batches, steps: int, optimizer: str = "sgd", xla: object = "auto") -> float:
    """Steps per second of keras.fit on an endless source, once compiled."""
    fused = min(steps, 200)
    model.compile(optimizer, "mse", steps_per_execution=fused, jit_compile=xla)
    model.fit(batches, steps_per_epoch=fused, verbose=0, shuffle=False)
    return steps / seconds(
        lambda: model.fit(batches, steps_per_epoch=steps, verbose=0, shuffle=False)
    )

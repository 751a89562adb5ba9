"""Every command on five shapes of table, at 1x and 10x: seconds and megabytes as a process, and
seconds through Python in a process that has done its imports. commands.py [SHAPE ...]

The peer is pandas with scikit-learn's MLPRegressor: the same network, batch size and steps.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import TFANN, seconds, table, whole_process
from sklearn.neural_network import MLPRegressor

import tfann


def categories(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    levels = {f"c{n}": rng.integers(0, n, rows).astype(str) for n in (5, 40, 300, 900)}
    return pd.concat([pd.DataFrame(levels).radd("level "), table(rows)], axis=1)


def targets(count: int) -> pd.DataFrame:
    frame = table(2000, 6)
    return frame.assign(**{f"y{n}": frame.y + n * frame.x4 for n in range(1, count)})


SHAPES = {
    "tall": lambda scale: table(30_000 * scale, 8),
    "wide": lambda scale: table(500, 300 * scale),
    "categories": lambda scale: categories(3000 * scale),
    "targets": lambda scale: targets(3 * scale),
    "excel": lambda scale: table(3000 * scale, 8),
}


def peer(path: Path, names: list[str], epochs: int) -> None:
    frame = pd.read_excel(path, engine="calamine") if path.suffix == ".xlsx" else pd.read_csv(path)
    x = pd.get_dummies(frame.drop(columns=names), dtype=float)
    model = MLPRegressor(
        hidden_layer_sizes=16,
        activation="tanh",
        batch_size=250,
        max_iter=epochs,
        n_iter_no_change=epochs,
    )
    model.fit((x - x.mean()) / x.std(), frame[names].squeeze()).predict(x)


def run(shape: str, scale: int, folder: Path) -> dict[str, str]:
    frame, suffix = SHAPES[shape](scale), ".xlsx" if shape == "excel" else ".csv"
    path, out, saved = folder / f"t{suffix}", folder / f"out{suffix}", folder / "m"
    (frame.to_excel if shape == "excel" else frame.to_csv)(path, index=False)
    names = [name for name in frame if name.startswith("y")]
    settings = {
        "optimizer": "adam",
        "every_hidden_floor_num": 16,
        "batch_size": 250,
        "target": names,
    }
    settings |= {"total_step": 20 * len(frame) // 250}
    options = [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]
    jobs = {
        "inspect": ([path], None),
        "train": ([path, *options], lambda: tfann.train(path, **settings)),
        "validate": ([path], lambda: tfann.load(saved).validate(path)),
        "predict": ([path, "--output", out], lambda: tfann.load(saved).predict_file(path, out)),
        "export": (
            ["--format", "onnx", "--output", "m.onnx"],
            lambda: tfann.load(saved).export("onnx", folder / "m.onnx"),
        ),
        "report": ([path], lambda: tfann.load(saved).report(folder / "r.html", path)),
        "explain": ([path, "--row", 1], lambda: tfann.load(saved).explain(path, row=1)),
        "solve": (["--maximize", "y"], lambda: tfann.load(saved).solve(maximize="y")),
        "suggest": (
            [path, "--maximize", "y", "--set", f"target={names}"],
            lambda: tfann.suggest(path, maximize="y", target=names),
        ),
    }
    row = {"table": f"{shape} {frame.shape[0]:,} x {frame.shape[1]:,}"}
    for command, (arguments, call) in jobs.items():
        took, peak = whole_process(*TFANN, command, *arguments, "--model", saved, folder=folder)
        row[command] = f"{took:.1f}{f' ({seconds(call):.1f})' if call else ''}, {peak:.0f}"
    return row | {"peer's fit": f"({seconds(lambda: peer(path, names, 20)):.1f})"}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tfann.train(table(100), optimizer="adam", total_step=1)
    for name in sys.argv[1:] or SHAPES:
        for size in (1, 10):
            with tempfile.TemporaryDirectory() as scratch:
                print("|", " | ".join(run(name, size, Path(scratch)).values()), "|", flush=True)

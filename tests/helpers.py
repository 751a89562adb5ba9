import io
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("TFANN_DATA", ROOT.parent / "shared" / "data"))
needs_public_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public tables are absent")
TFANN = [sys.executable, "-m", "tfann"]

# A fit that takes a fraction of a second, for tests that are about something else.
QUICK = {"every_hidden_floor_num": [6], "regularization": "bayesian", "total_step": 40}
FULL_BATCH = {
    "every_hidden_floor_num": 40,
    "learning_rate": 1e-4,
    "total_step": 300,
    "regularization": "L2",
    "regularization_rate": 0.5,
}


def options(**settings):
    return [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def process(*arguments, check=True, **kwargs):
    command = [*map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=400, **kwargs)
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return Ran(done.returncode, done.stdout, done.stderr)


def program(*names):
    """The path of an outside program. CI must have it; elsewhere its absence skips the test."""
    found = next(filter(None, map(shutil.which, names)), None)
    if not found:
        (pytest.fail if os.environ.get("TFANN_REQUIRE_PROGRAMS") else pytest.skip)(f"no {names[0]}")
    return found


def smooth(rows=240, seed=0, noise=0.05):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(0, 2, (rows, 3)).round(4), columns=["a", "b", "c"])
    frame["y"] = (np.sin(2 * frame.a) + frame.b * frame.c + rng.normal(0, noise, rows)).round(4)
    return frame


def mixture(rows=200, seed=0):
    """Four parts of 100. The strength is greatest, 95.125, at 52.5 resin and 47.5 fibre."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        100 * rng.dirichlet([2] * 4, rows), columns=["resin", "filler", "fibre", "oil"]
    ).round(1)
    frame["oil"] = (100 - frame.resin - frame.filler - frame.fibre).round(1)
    return frame.eval("y = 0.5 * resin + 0.3 * filler + 0.4 * fibre + 0.02 * resin * fibre")


def r2(predicted, truth):
    return 1 - np.sum((predicted - truth) ** 2) / np.sum((truth - np.mean(truth)) ** 2)


def rmse(predicted, truth):
    return np.sqrt(np.mean((predicted - truth) ** 2))


def weights_of(model):
    layers = [layer for member in model.fitted.network.members for layer in member.layers]
    return np.concatenate([np.append(layer.kernel, layer.bias) for layer in layers])


def public_split(name):
    frame = pd.read_csv(DATA / "tables" / f"{name}.csv")
    test = json.loads((DATA / "splits" / f"{name}.json").read_text())["test"][0]
    return frame.drop(index=test), frame.loc[test]


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def table(out):
    return pd.read_csv(io.StringIO(out), dtype=str, keep_default_na=False)


def with_alloy(frame, levels):
    codes = np.arange(len(frame)) % len(levels)
    return frame.assign(alloy=np.array(levels)[codes], y=frame.y + codes)[
        ["a", "b", "c", "alloy", "y"]
    ]


def problem_of(frame, **settings):
    """The table as solvers see it."""
    from tfann.config.reading import read_config
    from tfann.training.preparation import prepared

    with prepared(frame, read_config(**settings)) as job:
        return job.problem


def fault(name):
    """One of the public tables on which readers go wrong."""
    if not (DATA / "faults").is_dir():
        pytest.skip("the public tables are absent")
    return DATA / "faults" / name


def surveyed(data, **settings):
    """How training reads the data, with nothing refused yet."""
    from tfann.config.reading import read_config
    from tfann.schema.survey import survey

    return survey(data, read_config(**settings))


def columns_of(data, **settings):
    return {profile.column.name: profile for profile in surveyed(data, **settings).profiles}


def plane(data, **settings):
    """A linear model, which is quick and exact on the tables that tests make up."""
    import tfann

    return tfann.train(data, hidden_floors_num=0, optimizer="lm", **settings)


def r2_on(model, data):
    return model.validate(data)["targets"][model.targets[0]]["r2"]

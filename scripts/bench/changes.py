"""How often `validate` reports a change that is none, and finds one of half the usual error.

Each share is of 200 tables of 100 rows with a date, for a model of 300 rows from the same source.
"""

import common  # noqa: F401
import numpy as np
import pandas as pd

import tfann

DRAWS = range(1, 201)


def in_runs(noise: np.ndarray) -> np.ndarray:
    for row in range(1, len(noise)):
        noise[row] = 0.7 * noise[row - 1] + 0.71 * noise[row]
    return noise


NOISES = {
    "normal": lambda x, rng: rng.normal(size=len(x)),
    "heavy tails": lambda x, rng: rng.standard_t(3, len(x)) / 2,
    "growing with an input": lambda x, rng: rng.normal(size=len(x)) * np.exp(1.5 * x.a - 2),
    "in runs": lambda x, rng: in_runs(rng.normal(size=len(x))),
}


def table(noise: str, rows: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.uniform(0, 2, (rows, 3)), columns=["a", "b", "c"])
    return x.assign(y=np.sin(2 * x.a) + x.b * x.c + 0.2 * NOISES[noise](x, rng))


for noise in NOISES:
    model = tfann.train(table(noise, 300, 0))
    usual = model.outcome["cross_validation"]["y"]["rmse"]
    tables = [table(noise, 100, s).assign(day=pd.date_range("2025", periods=100)) for s in DRAWS]
    shifted = [own.assign(y=own.y + usual * (place % 2 - 0.5)) for place, own in enumerate(tables)]
    false, found = (
        np.mean([not model.validate(t)["holds"] for t in ts]) for ts in (tables, shifted)
    )
    print(f"{noise}: false alarms {false:.1%}, shifts found {found:.1%}", flush=True)

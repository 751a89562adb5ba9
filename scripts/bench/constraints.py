"""What it costs to obey: monotonic inputs, a limit on weights, and starting from a model.

constraints.py [monotonic] [compact] [start] [--only NAME]
"""

import argparse
import tempfile

import common  # noqa: F401  (quiets tfann)
import numpy as np
import pandas as pd
from hard import friedman
from sklearn.ensemble import HistGradientBoostingRegressor
from suite import SPLITS, problem, rmse

import tfann

KNOWN = {
    "auto-mpg": (["model_year"], ["displacement", "horsepower", "weight"]),
    "concrete": (["cement", "age_days"], ["water"]),
    "power-plant": ([], ["ambient_temperature", "exhaust_vacuum"]),
    "ames": (["overall_qual", "gr_liv_area", "year_built", "lot_area"], []),
}
PAIRS = 100_000


def violations(model: tfann.Model) -> int:
    """Among pairs of rows that differ in one such input, up to a range beyond the data."""
    rng, inputs = np.random.default_rng(0), model.fitted.schema.inputs
    shares = rng.uniform(-1, 2, (len(inputs), PAIRS))
    rows = np.array(
        [c.spread(s % 1 if c.levels else s) for c, s in zip(inputs, shares, strict=True)]
    ).T
    chosen = rng.choice([i for i, column in enumerate(inputs) if column.direction], PAIRS)
    steps = np.array([c.direction * (c.high - c.low) for c in inputs])[chosen]
    higher = rows.copy()
    higher[np.arange(PAIRS), chosen] += steps * 10 ** rng.uniform(-3, 0.5, PAIRS)
    rise = model.fitted.predict(higher) - model.fitted.predict(rows)
    return int((rise < -1e-12 * model.fitted.schema.targets[0].deviation).sum())


def monotonic(names: list[str] | None) -> None:
    for name in names or KNOWN:
        (up, down), found = KNOWN[name], []
        for split in range(SPLITS[name]):
            train, test = problem(name, split)
            model = tfann.train(train, increasing=up, decreasing=down)
            x = pd.concat([train, test]).iloc[:, :-1]
            x = x.astype(dict.fromkeys(x.select_dtypes(exclude="number"), "category"))
            signs = dict.fromkeys(up, 1) | dict.fromkeys(down, -1)
            peer = HistGradientBoostingRegressor(monotonic_cst=signs, random_state=0)
            theirs = peer.fit(x[: len(train)], train.iloc[:, -1]).predict(x[len(train) :])
            errors = rmse(model.predict(test), test), rmse(theirs, test)
            found.append([*errors, violations(model), model.outcome["seconds"]])
        text = "{}: tfann {:.5g}, boosting {:.5g}; {:g} violations; {:.0f} s"
        print(text.format(name, *np.mean(found, axis=0)), flush=True)


def compact(names: list[str] | None) -> None:
    ratios = []
    for name in names or SPLITS:
        train, test = problem(name, 0)
        blend, small = tfann.train(train), tfann.train(train, max_weights=1000)
        ratios.append(rmse(small.predict(test), test) / rmse(blend.predict(test), test))
        print(
            f"{name}: {ratios[-1]:.3f}, {small.structure}, {small.outcome['seconds']:.0f} s",
            flush=True,
        )
    print(f"geometric mean: {np.exp(np.log(ratios).mean()):.3f}")


def start(_: object) -> None:
    """A second machine has another offset, another gain, and a little more of one input."""

    def machine(rows: int, seed: int, shift: float) -> pd.DataFrame:
        rng = np.random.default_rng(seed)
        x = rng.random((rows, 5))
        y = friedman(x) * (1 + 0.1 * shift) + shift * (2 + 2 * x[:, 3])
        return pd.DataFrame(x).add_prefix("x").assign(y=y + rng.normal(0, 0.3, rows))

    test = machine(2000, 100, 1)
    for settings in (
        {"every_hidden_floor_num": 16, "regularization": "bayesian"},
        {"every_hidden_floor_num": [64, 64]},
    ):
        with tempfile.TemporaryDirectory() as folder:
            old, errors = tfann.train(machine(1000, 0, 0), **settings, model_save_path=folder), []
            for few in (machine(30, seed, 1) for seed in range(1, 6)):
                models = (
                    old,
                    tfann.train(few, **settings),
                    tfann.train(few),
                    tfann.train(few, start_from=folder),
                )
                errors.append([rmse(model.predict(test), test) for model in models])
        text = (
            "{}: old model {:.2f}; on 30 rows alone {:.2f}, and with auto {:.2f}; start_from {:.2f}"
        )
        print(text.format(old.structure, *np.mean(errors, axis=0)), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", default=["monotonic", "compact", "start"])
    parser.add_argument("--only", action="append")
    arguments = parser.parse_args()
    for part in arguments.parts:
        {f.__name__: f for f in (monotonic, compact, start)}[part](arguments.only)

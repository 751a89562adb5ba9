"""`formula` beside SciPy's curve_fit, its correction beside `auto`, and its intervals.

laws.py [nist] [awkward] [correction] [coverage]
"""

import json
import sys
import time
import warnings

import common  # noqa: F401  (quiets tfann)
import numpy as np
import pandas as pd
from scipy.optimize import curve_fit
from suite import DATA, rmse

import tfann

FUNCTIONS = {name: getattr(np, name) for name in ("exp", "log", "sin", "cos", "sqrt", "atan", "pi")}


def computed(formula: str, columns, parameters: dict) -> np.ndarray:
    return eval(
        formula, FUNCTIONS | {name: np.asarray(columns[name]) for name in columns} | parameters
    )


def squares(formula: str, frame: pd.DataFrame, parameters: dict) -> float:
    return float(np.sum((computed(formula, frame, parameters) - frame.y.to_numpy()) ** 2))


def by_curve_fit(formula: str, frame: pd.DataFrame, start: dict) -> dict:
    def law(_, *values):
        return computed(formula, frame, dict(zip(start, values, strict=True)))

    try:
        return dict(zip(start, curve_fit(law, None, frame.y, list(start.values()))[0], strict=True))
    except RuntimeError:
        return start


def values_of(model: tfann.Model, key: str = "value") -> dict:
    return {name: entry[key] for name, entry in model.outcome["parameters"].items()}


def digits(found: dict, certified: dict) -> float:
    worst = max(abs((found[name] or 0) / value - 1) for name, value in certified.items())
    return -np.log10(worst + 1e-16)


def nist() -> None:
    """Whether the certified sum of squares is reached, with no start and from NIST's far one."""
    results = {}
    for name, known in json.loads((DATA / "nist-formulas" / "certified.json").read_text()).items():
        frame, formula = pd.read_csv(DATA / "nist-formulas" / f"{name}.csv"), known["formula"]
        began, far = time.perf_counter(), known["far_start"]
        free, seconds = tfann.train(frame, formula=formula), time.perf_counter() - began
        started = tfann.train(frame, formula=formula, parameters=far)
        fits = {
            "no start": values_of(free),
            "curve_fit": by_curve_fit(formula, frame, dict.fromkeys(far, 1.0)),
            "far start": values_of(started),
            "curve_fit, far": by_curve_fit(formula, frame, far),
        }
        least = 1.0001 * known["residual_sum_of_squares"] + 1e-22
        results[name] = {key: squares(formula, frame, fit) <= least for key, fit in fits.items()}
        results[name] |= {
            "digits": digits(fits["far start"], known["parameters"]),
            "of errors": digits(values_of(started, "standard_error"), known["standard_errors"]),
            "seconds": seconds,
        }
    table = pd.DataFrame.from_dict(results, "index")
    print(table.round(1).to_string(), table.iloc[:, :4].sum().to_string(), sep="\n")
    certified = json.loads((DATA / "nist" / "certified.json").read_text())
    for name, formula in (("longley", "linear"), ("pontius", "quadratic")):
        found = values_of(tfann.train(DATA / "nist" / f"{name}.csv", formula=formula))
        known = dict(zip(found, certified[name]["parameters"], strict=True))
        print(f"{name}: {digits(found, known):.1f} digits")


# Each with its parameters, and the range of each input.
AWKWARD = [
    ("A * exp(Ea / (8.314 * (T + 273.15)))", {"A": 1e-9, "Ea": 7.8e4}, {"T": (50, 90)}),
    ("A * exp(-E / (1.380649e-23 * T))", {"A": 3e12, "E": 1.1e-19}, {"T": (400, 520)}),
    ("Is * (exp(V / (n * 0.02585)) - 1)", {"Is": 2e-12, "n": 1.6}, {"V": (0.4, 0.7)}),
    ("C * K**m", {"C": 4e-31, "m": 3.2}, {"K": (8e6, 4e7)}),
    (
        "lo + (hi - lo) / (1 + (c50 / c)**h)",
        {"lo": 900, "hi": 5e4, "c50": 3e-8, "h": 1.4},
        {"c": (1e-9, 2e-7)},
    ),
    (
        "a * exp(-t / tau) * sin(w * t + p)",
        {"a": 2e-3, "tau": 4e-6, "w": 3.1e6, "p": 0.7},
        {"t": (0, 1e-5)},
    ),
    (
        "b + h / (1 + ((f - f0) / g)**2)",
        {"b": 2, "h": 40, "f0": 2.41e9, "g": 3e6},
        {"f": (2.38e9, 2.46e9)},
    ),
    ("10**(A - B / (C + T))", {"A": 10.2, "B": 1730, "C": -39.7}, {"T": (280, 370)}),
    ("k * P**n * exp(-E / T)", {"k": 5e3, "n": 0.6, "E": 9000}, {"P": (1e5, 9e5), "T": (500, 640)}),
    (
        "V * S / (Km * (1 + I / Ki) + S)",
        {"V": 3e-7, "Km": 2e-5, "Ki": 4e-9},
        {"S": (1e-6, 2e-4), "I": (0, 2e-8)},
    ),
]


def drawn(ranges: dict, rows: int, rng: np.random.Generator) -> pd.DataFrame:
    return pd.DataFrame({name: rng.uniform(*ends, rows) for name, ends in ranges.items()})


def awkward() -> None:
    """Whether a fit with no start is as good as curve_fit's from the true parameters."""
    for formula, truth, ranges in AWKWARD:
        reached = []
        for rng in map(np.random.default_rng, range(5)):
            frame = drawn(ranges, 60, rng)
            y = computed(formula, frame, truth)
            frame["y"] = rng.normal(y, 0.02 * y.std())
            fits = (
                values_of(tfann.train(frame, formula=formula)),
                by_curve_fit(formula, frame, truth),
            )
            ours, theirs = (squares(formula, frame, fit) for fit in fits)
            reached.append(ours <= 1.0001 * theirs)
        print(f"{sum(reached)} of 5: {formula}", flush=True)


# The formula, the truth, and the range of its leading input x. z and u run from 0 to 1.
INCOMPLETE = {
    "life, and humidity": (
        "A * exp(E / (x + 273))",
        "1e-5 * exp(7000 / (x + 273)) * (1 - 0.3 * z**2)",
        (90, 50),
    ),
    "drag, and a ripple": ("c * x**n", "2 * x**2 + 6 * sin(5 * z) * u", (1, 8)),
    "saturation, and pH": ("V * x / (K + x)", "9 * x / (3 + x) * (1 - (z - 0.4)**2)", (9, 1.8)),
    "cooling, and a draught": (
        "a + b * exp(-k * x)",
        "20 + 70 * exp(-0.3 * x) + 8 * z * u",
        (10, 2),
    ),
    "growth, and a bump": (
        "a * exp(k * x)",
        "exp(0.8 * x) * (1 + 0.2 * z) + 2 * exp(-9 * (u - 0.5)**2)",
        (0, 4),
    ),
}


def corrected_ratios(formula: str, truth: str, first: float, last: float, seed: int) -> np.ndarray:
    """The corrected formula's error over the formula's and auto's, inside and beyond."""
    rng, past = np.random.default_rng(seed), last + (last - first) / 4
    known, *fresh = (
        drawn({"x": sorted(ends), "z": (0, 1), "u": (0, 1)}, rows, rng).eval(f"y = {truth}")
        for ends, rows in (((first, last), 80), ((first, last), 2000), ((last, past), 2000))
    )
    known["y"] += rng.normal(0, 0.03 * known.y.std(), len(known))
    settings = {"formula": formula, "correction": "auto"}, {"formula": formula}, {}
    models = [tfann.train(known, **each) for each in settings]
    errors = np.array([[rmse(model.predict(rows), rows) for model in models] for rows in fresh])
    return errors[:, :1] / errors[:, 1:]


def correction() -> None:
    """Inside the data, and over the quarter of x's range past its second end; three draws."""
    for name, (formula, truth, ends) in INCOMPLETE.items():
        ratios = [corrected_ratios(formula, truth, *ends, seed) for seed in range(3)]
        (alone, auto), (_, beyond) = np.exp(np.log(ratios).mean(axis=0))
        print(
            f"{name}: inside, {alone:.2f} of the formula's error and {auto:.2f} of auto's; "
            f"beyond, {beyond:.2f} of auto's"
        )


def coverage(draws: int = 200) -> None:
    """Of 90% intervals, inside the data and half a range beyond it."""
    arrhenius = AWKWARD[0][:2]
    for formula, truth, name, ends, noise, log in (
        (*arrhenius, "T", (90, 50), 0.1, ["y"]),
        ("V * S / (K + S)", {"V": 9, "K": 3}, "S", (0.5, 8), 0.2, []),
    ):
        hits = []
        for rng in map(np.random.default_rng, range(draws)):
            x = np.r_[
                np.linspace(*ends, 12),
                rng.uniform(*sorted(ends), 20),
                [1.5 * ends[1] - ends[0] / 2] * 20,
            ]
            y, errors = computed(formula, {name: x}, truth), rng.normal(0, noise, len(x))
            rows = pd.DataFrame({name: x, "y": y * np.exp(errors) if log else y + errors})
            found = tfann.train(rows[:12], formula=formula, log=log).predict(rows[12:], 0.9)
            hits.append(
                rows.y[12:].between(found.predict_low, found.predict_high).to_numpy().reshape(2, -1)
            )
        print("{}: {:.3f} inside, {:.3f} beyond".format(formula, *np.mean(hits, axis=(0, 2))))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {f.__name__: f for f in (nist, awkward, correction, coverage)}
    for part in sys.argv[1:] or parts:
        parts[part]()

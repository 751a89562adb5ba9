"""`solve` against a long run of SciPy's differential evolution, on the same model and region.

The peer has 30 individuals for each free input, evaluated a generation at a time. It starts afresh,
with its next strategy, when it has converged or after 1,000 generations, until a million points are
spent. It gets the same predictions, ties and whole numbers, and a penalty on any shortfall.
A gap is how much worse solve's aim is, as a share of the peer's.
solve.py [FOLDER] keeps the models there.
"""

import itertools
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import seconds
from scipy.optimize import differential_evolution
from suite import DATA

import tfann
from tfann.design.goal import Wish, read_goal
from tfann.design.problem import Problem

PRICE = "0.11*cement + 0.06*blast_furnace_slag + 0.04*fly_ash + 2.5*superplasticizer"
PRICE += " + 0.012*(coarse_aggregate + fine_aggregate)"
STRONG = "compressive_strength >= 45"
PROBLEMS = [
    ("concrete", {"maximize": "compressive_strength"}),
    ("concrete", {"maximize": "compressive_strength", "fix": {"age_days": 7}}),
    ("concrete", {"minimize": PRICE, "require": [STRONG, "water/cement <= 0.5"]}),
    (
        "concrete",
        {"minimize": PRICE, "require": STRONG, "confidence": 0.9, "fix": {"age_days": 28}},
    ),
    ("concrete-cost", {"minimize": "cost", "want": {"compressive_strength": 45}}),
    (
        "concrete-cost",
        {"minimize": "cost", "want": {"compressive_strength": 60}, "fix": {"age_days": 28}},
    ),
    ("airfoil", {"minimize": "TARGET"}),
    ("airfoil", {"maximize": "TARGET"}),
    (
        "energy-two-targets",
        {"minimize": "heating_load + cooling_load", "require": "glazing_area >= 0.25"},
    ),
    ("auto-mpg", {"maximize": "TARGET", "require": "horsepower >= 120"}),
    ("wine-quality-red", {"maximize": "TARGET"}),
    ("insurance", {"maximize": "bmi", "require": ["TARGET <= 9000", "age >= 45"]}),
    ("qsar-fish", {"maximize": "TARGET"}),
    ("yacht", {"maximize": "TARGET"}),
]
SIZE, GENERATIONS, POINTS, PENALTY = 30, 1000, 1_000_000, 10
STRATEGIES = "best1bin", "rand1bin", "randtobest1bin", "currenttobest1bin"


def model_of(name: str, folder: Path) -> tfann.Model:
    if not (folder / name).exists():
        frame, count = pd.read_csv(DATA / "tables" / f"{name.removesuffix('-cost')}.csv"), 1
        if name.endswith(("-cost", "-two-targets")):
            frame, count = frame.eval(f"cost = {PRICE}") if "cost" in name else frame, 2
        tfann.train(frame, target=list(frame)[-count:], model_save_path=folder / name)
    return tfann.load(folder / name)


def evolved(problem: Problem) -> np.ndarray:
    space = problem.space
    moving = np.flatnonzero(space.is_free | space.is_category)

    def values_of(genes: np.ndarray) -> np.ndarray:
        shares = np.zeros((genes.shape[1], len(space.columns)))
        shares[:, moving] = genes.T
        for index, codes in space.levels.items():
            shares[:, index] = codes[(shares[:, index] * len(codes) * (1 - 1e-9)).astype(int)]
        return space.repaired(space.values(shares))

    def merit(genes: np.ndarray) -> np.ndarray:
        found = problem.measure(values_of(genes))
        return np.nan_to_num(
            found.cost + PENALTY * (found.shortfall + found.trespass), nan=1e30, posinf=1e30
        )

    ways = {"tol": 1e-7, "polish": False, "updating": "deferred", "vectorized": True}
    ways |= {"recombination": 0.9, "maxiter": GENERATIONS, "popsize": SIZE}
    ends, spent = [], 0
    for seed, strategy in enumerate(itertools.cycle(STRATEGIES)):
        found = differential_evolution(
            merit, [(0, 1)] * len(moving), strategy=strategy, rng=seed, **ways
        )
        ends.append(found.x)
        spent += (found.nit + 1) * len(found.population)
        if spent >= POINTS:
            break
    values = values_of(np.transpose(ends))
    return values[problem.measure(values).order()[:1]]


def compare(model: tfann.Model, wish: dict) -> tuple[float, float]:
    for key in ("maximize", "minimize", "require"):
        texts = np.atleast_1d(wish.get(key, [])).tolist()
        wish[key] = [text.replace("TARGET", f"`{model.targets[0]}`") for text in texts]
    goal = read_goal(model.fitted.schema, Wish(**wish), False)
    problem, [aim], start = Problem(model.fitted, goal), goal.aims, time.perf_counter()
    theirs = evolved(problem)
    took, ours = time.perf_counter() - start, seconds(lambda: model.solve(**wish))
    best = model.solve(**wish)["answers"][0]
    own = (best["inputs"] | best["outputs"] | best.get("formulas", {}))[aim.formula.text.strip("`")]
    other = aim.formula(theirs, model.fitted.predict(theirs))[0]
    gap = aim.sign * (own - other) / abs(other)
    met = "" if problem.measure(theirs).are_met[0] else " (which misses the goal)"
    print(
        f"{own:.5g} in {ours:.2f} s, the peer {other:.5g} in {took:.1f} s{met}: {gap:+.2%}",
        flush=True,
    )
    return gap, ours / took


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        results = []
        for table, asked in PROBLEMS:
            fitted = model_of(table, Path(next(iter(sys.argv[1:]), scratch)))
            print(f"{table}: ", end="")
            results.append(compare(fitted, asked))
        gaps, times = np.transpose(results)
        print(
            f"worst gap {gaps.max():+.2%}; time over the peer's: "
            f"median {np.median(times):.3f}, worst {times.max():.3f}"
        )

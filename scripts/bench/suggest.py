"""`suggest` against BoTorch's default batch method: regret, and time for a batch.

Both start from the same random runs, and choose batches of four. BoTorch has its default
SingleTaskGP and qLogNoisyExpectedImprovement, optimised from 10 of 512 starts as in its tutorials.
Each result has noise of 5% of its deviation over the ranges. Regret is the true optimum less the
true value of the best run that meets the constraint.
suggest.py [--alone] [--exact] [--more] [PROBLEM ...]: without BoTorch, without noise, 50 seeds.
"""

import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from common import run_among_peers

import tfann

SEEDS, BATCH = range(50 if "--more" in sys.argv else 10), 4
NOISE = 0 if "--exact" in sys.argv else 0.05
HARTMANN_A = [
    *([10, 3, 17, 3.5, 1.7, 8], [0.05, 10, 17, 0.1, 8, 14]),
    *([3, 3.5, 1.7, 10, 17, 8], [17, 8, 0.05, 10, 0.1, 14]),
]
HARTMANN_P = [
    *([1312, 1696, 5569, 124, 8283, 5886], [2329, 4135, 8307, 3736, 1004, 9991]),
    *([2348, 1451, 3522, 2883, 3047, 6650], [4047, 8828, 8732, 5743, 1091, 381]),
]


def branin(x: np.ndarray) -> np.ndarray:
    a, b = 15 * x[:, 0] - 5, 15 * x[:, 1]
    valley = b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6
    return -(valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10)[:, None]


def hartmann(x: np.ndarray) -> np.ndarray:
    squares = (np.array(HARTMANN_A) * (x[:, None] - 1e-4 * np.array(HARTMANN_P)) ** 2).sum(axis=2)
    return (np.exp(-squares) @ [1, 1.2, 3, 3.2])[:, None]


def ridge(x: np.ndarray) -> np.ndarray:
    """Rosenbrock's narrow, bent valley, upside down and in logarithm so that noise leaves it."""
    a, b = 4 * x[:, 0] - 2, 4 * x[:, 1] - 1
    return -np.log1p(100 * (b - a**2) ** 2 + (1 - a) ** 2)[:, None]


def blend(x: np.ndarray) -> np.ndarray:
    """A made-up strength of four parts, and by how much its viscosity passes a limit."""
    a, b, c, d = x.T
    strength = (
        50 * a + 30 * b + 40 * c + 10 * d + 200 * a * c + 500 * a * b * d + 15 * np.sin(6 * b)
    )
    return np.column_stack([strength, np.exp(3 * c + b - 2 * d) - 2])


def best_blend() -> float:
    from scipy.optimize import minimize

    sides = [
        {"type": "eq", "fun": lambda x: x.sum() - 1},
        {"type": "ineq", "fun": lambda x: -blend(x[None])[0, 1]},
    ]
    starts = np.random.default_rng(0).dirichlet(np.ones(4), 30)
    found = (
        minimize(lambda x: -blend(x[None])[0, 0], x, bounds=[(0, 1)] * 4, constraints=sides)
        for x in starts
    )
    return max(-own.fun for own in found if own.success)


@dataclass(frozen=True)
class Problem:
    measure: Callable[[np.ndarray], np.ndarray]  # to maximise, and any that must be at most 0
    inputs: int
    first: int
    batches: int
    best: float
    is_mixture: bool = False

    def draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        if self.is_mixture:
            return rng.dirichlet(np.ones(self.inputs), count)
        return rng.random((count, self.inputs))


PROBLEMS = {
    "branin": Problem(branin, 2, 6, 6, -0.397887),
    "hartmann-6": Problem(hartmann, 6, 12, 12, 3.32237),
    "ridge": Problem(ridge, 2, 8, 8, 0.0),
    "mixture": Problem(blend, 4, 8, 5, best_blend(), is_mixture=True),
}


def by_tfann(problem: Problem, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    frame, targets = pd.DataFrame(x).add_prefix("x"), ["y", "excess"][: y.shape[1]]
    found = tfann.suggest(
        frame.join(pd.DataFrame(y, columns=targets)),
        target=targets,
        maximize="y",
        require=["excess <= 0"] if problem.is_mixture else [],
        bounds=dict.fromkeys(frame, (0, 1)),
        runs=BATCH,
        keep_totals=True,  # among hundreds of tables, one ends in a sum by chance
    )
    return np.array([list(run["inputs"].values()) for run in found["runs"]])


def by_botorch(problem: Problem, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    import torch
    from botorch import acquisition, fit_gpytorch_mll, models, optim
    from gpytorch.mlls import ExactMarginalLogLikelihood

    model = models.SingleTaskGP(torch.tensor(x), torch.tensor(y))
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    goal, sums = {}, None
    if problem.is_mixture:
        goal["objective"] = acquisition.GenericMCObjective(lambda z, X=None: z[..., 0])
        goal["constraints"] = [lambda z: z[..., 1]]
        sums = [(torch.arange(problem.inputs), torch.ones(problem.inputs).double(), 1.0)]
    promise = acquisition.qLogNoisyExpectedImprovement(model, torch.tensor(x), **goal)
    box = torch.tensor([[0.0] * problem.inputs, [1.0] * problem.inputs]).double()
    return optim.optimize_acqf(promise, box, BATCH, 10, 512, equality_constraints=sums)[0].numpy()


def campaign(problem: Problem, choose: Callable, seed: int) -> tuple[float, float]:
    """The regret at the end, and the mean seconds for a batch."""
    rng, start = np.random.default_rng(seed), time.perf_counter()
    x, deviations = (
        problem.draws(problem.first, rng),
        problem.measure(problem.draws(4000, rng)).std(axis=0),
    )
    noise = rng.normal(0, NOISE * deviations, (len(x) + BATCH * problem.batches, len(deviations)))
    for _ in range(problem.batches):
        x = np.vstack([x, choose(problem, x, problem.measure(x) + noise[: len(x)])])
    y = problem.measure(x)
    best = y[(y[:, 1:] <= 0).all(axis=1), 0].max()
    return problem.best - best, (time.perf_counter() - start) / problem.batches


if __name__ == "__main__":
    names = [name for name in sys.argv[1:] if name in PROBLEMS] or list(PROBLEMS)
    if not {"--alone", "--inside"} & set(sys.argv):
        sys.exit(run_among_peers("botorch", __file__, "--inside", *sys.argv[1:]))
    warnings.simplefilter("ignore")
    methods = [by_tfann]
    if "--inside" in sys.argv:
        __import__("torch").manual_seed(0)
        methods.append(by_botorch)
    for name in names:
        for method in methods:
            regrets, times = np.transpose([campaign(PROBLEMS[name], method, s) for s in SEEDS])
            low, median, high = np.quantile(regrets, [0.25, 0.5, 0.75])
            print(
                f"{name}, {method.__name__[3:]}: median regret {median:.3g} (quartiles {low:.3g} "
                f"and {high:.3g}), {times.mean():.2f} s a batch",
                flush=True,
            )

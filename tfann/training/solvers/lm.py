"""Levenberg-Marquardt, with MacKay's evidence rule for `regularization: bayesian`.

It minimises sum(beta * weight * error^2) + sum(alpha * w^2) over P weights. Under the evidence
rule there is one alpha for each input, each later kernel and each bias, and one beta a target.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from tfann import limits
from tfann.errors import SettingError
from tfann.model.network import Member, summed
from tfann.model.outcome import Stop
from tfann.store.archive import Arrays
from tfann.training.plan import Plan, Stalled
from tfann.training.problem import ALL_ROWS, Problem
from tfann.training.session import Session
from tfann.training.solvers.initial import named_stack, starting_weights
from tfann.training.solvers.lm_network import LmNetwork
from tfann.training.solvers.monotonic import projected, weight_signs
from tfann.training.solvers.normal_equations import NormalEquations
from tfann.training.solvers.optimizer import Optimizer, Setup
from tfann.training.solvers.settings import NetworkSettings, StepSettings

_BLOCK_VALUES, _LEAST_BLOCK = 4_000_000, 256  # of the Jacobian, and rows
_FLOAT64_WORK = 2e7  # past it the products are made in float32, which damping forgives
_MOST_THREADS = 16
_MOST_TRIES = 12  # at one step, each with more damping
_DAMPING_UNIT = 1e-3  # of the data's weight, so that damping does not depend on the rows
_EASING, _STIFFENING = 3, 4  # of the damping, after a step that gains and one that does not
_LEAST_DAMPING, _SETTLED_DAMPING, _MOST_DAMPING = 1e-14, 1e6, 1e12
_FIRST_BETA, _FIRST_EVIDENCE_STEP = 100.0, 6  # a loose prior, until there is a fit to judge
_EVIDENCE_INTERVAL = 3  # steps; the rule costs as much as one
_PRIOR_WEIGHTS, _PRIOR_SQUARES = 0.1, 1e-3  # keep an unused group's alpha finite
_ANCHORED_SQUARES = 1e-6  # so that a group that need not change hardly can
_ANCHORED_ALPHA = 1e4
_PINNING = 1e15
_MOST_STEPS = 1000
_UNTIL_CONVERGED = Stalled(20, Stop.CONVERGED, least_gain=0.003)
# The evidence rule moves the objective, so the loss may stall for longer and then fall.
_UNTIL_EVIDENCE_SETTLES = replace(_UNTIL_CONVERGED, checks=40)


class Lm:
    place = "CPU"
    stride = 1
    sees_all_rows = True
    worst_rise = np.inf  # it takes no step that raises its cost

    def __init__(
        self,
        problem: Problem,
        network: LmNetwork,
        is_bayesian: bool,
        interval: int,
        most_rows: int | None = None,
    ) -> None:
        self.problem, self.network, self.is_bayesian = problem, network, is_bayesian
        self.interval, self.most_rows = interval, most_rows or len(problem.data)
        self.x = network.projection(problem.data.x) if network.projection else problem.data.x
        self.is_kernel = np.resize(network.stack.is_kernel(), network.size)
        self.fixed = np.zeros(network.size, bool) if network.train_biases else ~self.is_kernel
        self.groups, zeros = network.groups(), np.zeros(network.size)
        self.signs = zeros if network.signs is None else network.signs
        self.anchor = zeros if network.anchor is None else network.anchor
        self.prior_squares = _PRIOR_SQUARES if network.anchor is None else _ANCHORED_SQUARES

    def start(self, folds: Sequence[int]) -> Arrays:
        count, alpha = len(folds), np.ones(self.groups[-1] + 1)
        if self.network.anchor is not None:  # a new offset and gain are likelier than a new shape
            alpha[:-2] = _ANCHORED_ALPHA
        return {
            "fold": np.array(folds),
            "weights": np.array([self.network.start(fold) for fold in folds]),
            "update": np.zeros(count),
            "settled": np.zeros(count, bool),
            "damping": np.full(count, 1.0),
            "alpha": np.tile(alpha, (count, 1)),
            "beta": np.full(
                (count, len(self.network.outputs)), _FIRST_BETA if self.is_bayesian else 1.0
            ),
            "effective": np.zeros(count),
        }

    def advance(self, state: Arrays, first: int, last: int, caution: float) -> Arrays:
        def advance_copy(copy: int) -> Arrays:
            own = {name: np.array(array[copy]) for name, array in state.items()}
            problem, fold, outputs = self.problem, int(own["fold"]), list(self.network.outputs)
            rows = problem.at_most(problem.train_rows(fold), self.most_rows, fold)
            weights = problem.cell_weights[rows][:, outputs]
            gain = problem.gain(rows)
            if self.is_bayesian:  # the evidence counts the rows that there really are
                gain = len(rows) / problem.data.weight[rows].sum()
            x, y = problem.averaged(self.x, rows).astype(np.float64), problem.y[rows][:, outputs]
            with np.errstate(all="ignore"):
                for step in range(first, last):
                    if not own["settled"] and len(rows):
                        own |= self._step(own, step, x, y, np.sqrt(weights * gain))
            return own

        # A thread each: the matrix work releases the interpreter, and the system evens the load.
        with ThreadPoolExecutor(min(len(state["fold"]), _MOST_THREADS)) as pool:
            copies = list(pool.map(advance_copy, range(len(state["fold"]))))
        return {name: np.array([copy[name] for copy in copies]) for name in state}

    def _normal(
        self, weights: np.ndarray, x: np.ndarray, roots: np.ndarray, errors: np.ndarray
    ) -> NormalEquations:
        size = len(weights)
        dtype = np.float64 if roots.size * size**2 < _FLOAT64_WORK else np.float32
        block = max(_BLOCK_VALUES // size, _LEAST_BLOCK)

        def blocks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for rows in (slice(start, start + block) for start in range(0, len(x), block)):
                found = self.network.jacobians(weights, x[rows], roots[rows], dtype)
                for jacobian, residuals in zip(found, (errors[rows] * roots[rows]).T, strict=True):
                    jacobian[self.fixed] = 0
                    yield jacobian, residuals

        return NormalEquations(blocks(), size, roots.size)

    def _step(
        self, own: Arrays, step: int, x: np.ndarray, y: np.ndarray, roots: np.ndarray
    ) -> Arrays:
        weights, objective = own["weights"], self.problem.objective
        errors = self.network(weights, x) - y
        scaled_roots = roots * np.sqrt(own["beta"])
        normal = self._normal(weights, x, scaled_roots, errors)
        if self.is_bayesian:
            alpha = np.where(self.fixed, 0, own["alpha"][self.groups])
        else:  # L1 enters as the parabola that touches it at the present weights
            alpha = self.is_kernel * (objective.l2 + objective.l1 / np.abs(weights).clip(1e-8)) / 2

        def cost(weights: np.ndarray, errors: np.ndarray) -> float:
            if self.is_bayesian:
                penalty = alpha @ (weights - self.anchor) ** 2
            else:
                penalty = objective.penalty(weights[self.is_kernel])
            return float(((errors * scaled_roots) ** 2).sum() + penalty)

        before, damping = cost(weights, errors), float(own["damping"])
        unit = float((scaled_roots**2).sum()) * _DAMPING_UNIT
        gradient = normal.gradient + alpha * (weights - self.anchor)
        # A weight at 0 that is pulled towards the forbidden sign sits this step out.
        is_pinned = (weights == 0) & (gradient * self.signs > 0)
        stiffness = alpha + is_pinned * _PINNING * unit
        moved = {"update": np.array(0.0), "settled": np.array(not self.is_bayesian)}
        for _ in range(_MOST_TRIES):
            try:
                move = normal.solve(stiffness + damping * unit, gradient) * ~is_pinned
                trial = projected(np, weights - move, self.signs)
                trial_errors = self.network(trial, x) - y
                if cost(trial, trial_errors) < before:
                    move, weights, errors = weights - trial, trial, trial_errors
                    damping = max(damping / _EASING, _LEAST_DAMPING)
                    moved = {"update": np.abs(move).max(), "settled": np.array(False)}
                    break
            except np.linalg.LinAlgError:
                pass  # rounding made the matrix indefinite, and more damping cures that too
            damping = min(damping * _STIFFENING, _MOST_DAMPING)
        moved |= {"weights": weights, "damping": np.array(damping)}
        moved["settled"] &= damping > _SETTLED_DAMPING
        if self.is_bayesian and step >= _FIRST_EVIDENCE_STEP and step % _EVIDENCE_INTERVAL == 0:
            moved |= self._evidence(
                normal, stiffness, weights - self.anchor, (errors * roots) ** 2, roots > 0
            )
        return moved

    def _evidence(
        self,
        normal: NormalEquations,
        alpha: np.ndarray,
        weights: np.ndarray,
        squares: np.ndarray,
        measured: np.ndarray,
    ) -> Arrays:
        diagonal = alpha + self.fixed
        for _ in range(_MOST_TRIES):
            try:
                gamma = np.bincount(self.groups, normal.determined(diagonal))
                break
            except np.linalg.LinAlgError:
                diagonal = diagonal * 10
        else:
            return {}
        counts = measured.sum(axis=0)
        spare = np.maximum(counts - gamma.sum() * counts / counts.sum(), counts / 10)
        return {
            "alpha": (gamma + _PRIOR_WEIGHTS)
            / (np.bincount(self.groups, weights**2) + self.prior_squares),
            "beta": (spare / (squares.sum(axis=0) + 1e-300)).clip(1e-300, 1e12),
            "effective": gamma.sum(),
        }

    def encore(self, steps: int) -> tuple[int, int]:
        """One more interval: it converges in a few steps from so near."""
        return steps, steps + self.interval if steps else 0

    def outputs(self, state: Arrays, rows: list[np.ndarray]) -> list[np.ndarray]:
        placement = np.eye(self.problem.schema.output_count)[list(self.network.outputs)]
        pairs = zip(state["weights"], rows, strict=True)
        return [self.network(weights, self.x[own]) @ placement for weights, own in pairs]

    def outputs_for(self, state: Arrays, x: np.ndarray) -> np.ndarray:
        return summed(self.members(state, 0), x)

    def penalty(self, state: Arrays, copy: int) -> float:
        return self.problem.objective.penalty(state["weights"][copy][self.is_kernel])

    def members(self, state: Arrays, copy: int) -> list[Member]:
        return self.network.members(state["weights"][copy], self.problem.schema.output_count)


def _set_up(
    problem: Problem, network: NetworkSettings, steps: StepSettings, session: Session
) -> Setup:
    stack = named_stack(problem.schema, network)
    if stack.size > limits.LM_WEIGHTS or problem.on_disk:
        size = "rows that do not fit in memory" if problem.on_disk else f"{stack.size:,} weights"
        raise SettingError(
            "regularization" if steps.is_bayesian else "optimizer",
            f"asks for Levenberg-Marquardt on {size}; its limit is {limits.LM_WEIGHTS:,} weights "
            "and a table in memory. Use `optimizer: adam`, or a smaller network.",
        )
    outputs, start = tuple(range(stack.sizes[-1])), partial(starting_weights, problem, network)
    fitted = LmNetwork(
        stack,
        start,
        outputs,
        train_biases=network.train_biases,
        signs=weight_signs(stack, problem.schema.directions),
        anchor=start(ALL_ROWS) if network.is_trained and steps.is_bayesian else None,
    )
    plan = Plan(_MOST_STEPS, (_UNTIL_EVIDENCE_SETTLES if steps.is_bayesian else _UNTIL_CONVERGED,))
    return Setup(Lm(problem, fitted, steps.is_bayesian, interval=1), plan)


# It checks at each step, and its held-out loss does not waver as a mini-batch's does.
OPTIMIZER = Optimizer(
    "Levenberg-Marquardt", _set_up, trial_end=Stalled(30, Stop.EARLY, least_rise=0.0)
)

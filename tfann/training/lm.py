"""Levenberg-Marquardt, with MacKay's evidence rule for `regularization: bayesian`.

It minimises sum(beta * weight * error^2) + sum(alpha * w^2) over P weights. Under the evidence
rule there is one alpha for each input, each later kernel and each bias, and one beta a target.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from tfann.network import Layer, Member, Stack
from tfann.training.backprop import sensitivities
from tfann.training.problem import Problem
from tfann.training.session import Arrays

_BLOCK_VALUES = 4_000_000  # of the Jacobian
_FLOAT64_WORK = 2e7
_MOST_TRIES = 12
_FIRST_BETA, _FIRST_EVIDENCE_STEP = 100.0, 6  # a loose prior, until there is a fit to judge
_PRIOR_WEIGHTS, _PRIOR_SQUARES = 0.1, 1e-3  # keep an unused group's alpha finite


@dataclass(frozen=True)
class LmNetwork:
    stack: Stack
    start: Callable[[int], np.ndarray]
    outputs: tuple[int, ...]  # those of the problem that it fits
    has_skip: bool = False  # a linear path from inputs to outputs, after the stack's weights
    projection: Layer | None = None  # from the features to the stack's inputs

    @property
    def size(self) -> int:
        return self.stack.size + self.has_skip * self.stack.sizes[0] * self.stack.sizes[-1]

    def skip(self, weights: np.ndarray) -> np.ndarray:
        return weights[self.stack.size :].reshape(self.stack.sizes[0], -1)

    def __call__(self, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
        outputs = Member(self.stack.layers(weights))(x)
        return outputs + x @ self.skip(weights) if self.has_skip else outputs

    def groups(self) -> np.ndarray:
        inputs, units = self.stack.shapes[0]
        counts = [units] * inputs + self.stack.counts[1:] + [self.size - self.stack.size]
        return np.repeat(np.arange(len(counts)), counts)

    def jacobians(
        self, weights: np.ndarray, x: np.ndarray, roots: np.ndarray, dtype: type
    ) -> Iterator[np.ndarray]:
        """For each output, (P, N) derivatives, each row of data scaled by its entry of `roots`."""
        for output, parts in enumerate(sensitivities(self.stack.layers(weights), x)):
            jacobian: np.ndarray = np.empty((self.size, len(x)), dtype)
            start, root = 0, roots[:, output]
            for inputs, deltas in parts:
                scaled: np.ndarray = np.ascontiguousarray(deltas.T * root, dtype)
                end = start + (inputs.shape[1] + 1) * len(scaled)
                block = jacobian[start:end].reshape(-1, *scaled.shape)
                np.multiply(np.ascontiguousarray(inputs.T, dtype)[:, None], scaled, out=block[:-1])
                block[-1], start = scaled, end
            if self.has_skip:
                jacobian[start:] = 0
                jacobian[start + output :: roots.shape[1]] = x.T * root
            yield jacobian

    def members(self, weights: np.ndarray, output_count: int) -> list[Member]:
        stacks = [list(self.stack.layers(weights))]
        if self.has_skip:
            stacks.append([Layer(self.skip(weights), np.zeros(len(self.outputs)), "linear")])
        placement = np.eye(output_count)[list(self.outputs)]
        for layers in stacks:
            last = layers[-1]
            layers[-1] = Layer(last.kernel @ placement, last.bias @ placement, last.activation)
            if self.projection:
                first, before = layers[0], self.projection
                kernel, bias = before.kernel @ first.kernel, before.bias @ first.kernel + first.bias
                layers[0] = Layer(kernel, bias, first.activation)
        return [Member(tuple(layers)) for layers in stacks]


class _Normal:
    """Solves (J J' + diag(d)) s = g, through the rows instead when they are fewer than P."""

    def __init__(
        self, jacobians: Iterator[tuple[np.ndarray, np.ndarray]], size: int, rows: int
    ) -> None:
        self.gradient = np.zeros(size)
        self.is_dual = rows < 0.6 * size
        self.matrix = np.zeros((size, 0 if self.is_dual else size))
        for jacobian, residuals in jacobians:
            self.gradient += jacobian @ residuals.astype(jacobian.dtype)
            if self.is_dual:
                self.matrix = np.hstack([self.matrix, jacobian])
            else:
                self.matrix += jacobian @ jacobian.T

    def _factor(self, diagonal: np.ndarray) -> np.ndarray:
        if self.is_dual:
            scaled = self.matrix / np.sqrt(diagonal)[:, None]
            square, added = scaled.T @ scaled, np.ones(1)
        else:
            square, added = self.matrix.copy(), diagonal
        square.flat[:: len(square) + 1] += added
        return np.linalg.cholesky(square).T  # upper, in the order that LAPACK reads

    def solve(self, diagonal: np.ndarray, right: np.ndarray) -> np.ndarray:
        factor = self._factor(diagonal)
        if not self.is_dual:
            return lapack.dpotrs(factor, right)[0]
        return (
            right - self.matrix @ lapack.dpotrs(factor, right / diagonal @ self.matrix)[0]
        ) / diagonal

    def determined(self, diagonal: np.ndarray) -> np.ndarray:
        """How far the data, and not the prior, sets each weight: from 0 to 1."""
        inverse = lapack.dtrtri(self._factor(diagonal), overwrite_c=True)[0]
        if self.is_dual:
            return ((self.matrix @ inverse) ** 2).sum(axis=1) / diagonal
        return (1 - diagonal * np.einsum("ij,ij->i", inverse, inverse)).clip(0)


class Lm:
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
        self.x = problem.data.x
        if network.projection:
            self.x = self.x @ network.projection.kernel + network.projection.bias
        self.is_kernel = np.resize(network.stack.is_kernel(), network.size)
        is_fixed = not (problem.config.train_biases or problem.config.chooses_networks)
        self.fixed = ~self.is_kernel & is_fixed
        self.groups = network.groups()

    def start(self, folds: Sequence[int]) -> Arrays:
        count = len(folds)
        return {
            "fold": np.array(folds),
            "weights": np.array([self.network.start(fold) for fold in folds]),
            "update": np.zeros(count),
            "settled": np.zeros(count, bool),
            "damping": np.full(count, 1.0),
            "alpha": np.full((count, self.groups[-1] + 1), 1.0),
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
            gain = (
                len(rows) / problem.data.weight[rows].sum()
                if self.is_bayesian
                else problem.gain(rows)
            )
            x, y = self.x[rows].astype(np.float64), problem.y[rows][:, outputs]
            with np.errstate(all="ignore"):
                for step in range(first, last):
                    if not own["settled"] and len(rows):
                        own |= self._step(own, step, x, y, np.sqrt(weights * gain))
            return own

        # A thread each: the matrix work releases the interpreter, and the system evens the load.
        with ThreadPoolExecutor(min(len(state["fold"]), 16)) as pool:
            copies = list(pool.map(advance_copy, range(len(state["fold"]))))
        return {name: np.array([copy[name] for copy in copies]) for name in state}

    def _normal(
        self, weights: np.ndarray, x: np.ndarray, roots: np.ndarray, errors: np.ndarray
    ) -> _Normal:
        size = len(weights)
        dtype = np.float64 if roots.size * size**2 < _FLOAT64_WORK else np.float32
        block = max(_BLOCK_VALUES // size, 256)

        def blocks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for rows in (slice(start, start + block) for start in range(0, len(x), block)):
                found = self.network.jacobians(weights, x[rows], roots[rows], dtype)
                for jacobian, residuals in zip(found, (errors[rows] * roots[rows]).T, strict=True):
                    jacobian[self.fixed] = 0
                    yield jacobian, residuals

        return _Normal(blocks(), size, roots.size)

    def _step(
        self, own: Arrays, step: int, x: np.ndarray, y: np.ndarray, roots: np.ndarray
    ) -> Arrays:
        weights, objective = own["weights"], self.problem.objective
        errors = self.network(weights, x) - y
        scaled_roots = roots * np.sqrt(own["beta"])
        normal = self._normal(weights, x, scaled_roots, errors)
        if self.is_bayesian:
            alpha = own["alpha"][self.groups] * ~self.fixed
        else:  # L1 enters as the parabola that touches it at the present weights
            alpha = self.is_kernel * (objective.l2 + objective.l1 / np.abs(weights).clip(1e-8)) / 2

        def cost(weights: np.ndarray, errors: np.ndarray) -> float:
            penalty = (
                alpha @ weights**2
                if self.is_bayesian
                else objective.penalty(weights[self.is_kernel])
            )
            return float(((errors * scaled_roots) ** 2).sum() + penalty)

        before, damping = cost(weights, errors), float(own["damping"])
        unit = float((scaled_roots**2).sum()) * 1e-3  # damping is relative to the data's weight
        moved = {"update": np.array(0.0), "settled": np.array(not self.is_bayesian)}
        for _ in range(_MOST_TRIES):
            try:
                move = normal.solve(alpha + damping * unit, normal.gradient + alpha * weights)
                trial_errors = self.network(weights - move, x) - y
                if cost(weights - move, trial_errors) < before:
                    weights, errors, damping = weights - move, trial_errors, max(damping / 3, 1e-14)
                    moved = {"update": np.abs(move).max(), "settled": np.array(False)}
                    break
            except np.linalg.LinAlgError:
                pass  # rounding made the matrix indefinite, and more damping cures that too
            damping = min(damping * 4, 1e12)
        moved |= {"weights": weights, "damping": np.array(damping)}
        moved["settled"] &= damping > 1e6
        if self.is_bayesian and step >= _FIRST_EVIDENCE_STEP and step % 3 == 0:
            moved |= self._evidence(normal, alpha, weights, (errors * roots) ** 2, roots > 0)
        return moved

    def _evidence(
        self,
        normal: _Normal,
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
            / (np.bincount(self.groups, weights**2) + _PRIOR_SQUARES),
            "beta": (spare / (squares.sum(axis=0) + 1e-300)).clip(1e-300, 1e12),
            "effective": gamma.sum(),
        }

    def outputs(self, state: Arrays, rows: list[np.ndarray]) -> list[np.ndarray]:
        placement = np.eye(self.problem.schema.output_count)[list(self.network.outputs)]
        pairs = zip(state["weights"], rows, strict=True)
        return [self.network(weights, self.x[own]) @ placement for weights, own in pairs]

    def penalty(self, state: Arrays, copy: int) -> float:
        return self.problem.objective.penalty(state["weights"][copy][self.is_kernel])

    def members(self, state: Arrays, copy: int) -> list[Member]:
        return self.network.members(state["weights"][copy], self.problem.schema.output_count)

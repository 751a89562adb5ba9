"""Finding a formula's parameters with no starting values.

Thousands of sets are drawn at the sizes that the table suggests. Parameters that enter linearly
are solved for exactly. The best sets descend, and then have a few parameters drawn anew.
"""

from itertools import combinations

import numpy as np

from tfann.laws.squares import Squares

_DRAWS, _DESCENDING, _OFFSPRING = 2400, 32, 40
_STEPS, _MOST_ROUNDS, _PATIENCE = 15, 10, 3
_MOST_ROWS, _POLISHED = 250, 4
_KINDS = (0.3, 0.25, 0.2, 0.25)  # how often each of the kinds in `_draws` is drawn
_FIRST_DAMPING, _LEAST_DAMPING = 1e-2, 1e-13
_SAME, _ROUNDING = 1e-6, 1e-11  # costs that differ by a smaller share; errors, of the target
_OTHER_SIGN = 5  # counts as far from a start as so many factors of e


def _solved(design: np.ndarray, aim: np.ndarray, damping: np.ndarray | float) -> np.ndarray:
    """For each (N, K) design, the least squares weights, with columns of length 1 damped alike."""
    lengths = np.linalg.norm(design, axis=1, keepdims=True)
    unit = np.nan_to_num(design / lengths, posinf=0, neginf=0)
    normal = unit.mT @ unit + np.reshape(damping, (-1, 1, 1)) * np.eye(design.shape[2])
    weights = np.linalg.solve(normal, unit.mT @ np.nan_to_num(aim)[..., None])[..., 0]
    return np.nan_to_num(weights / lengths[:, 0], posinf=0, neginf=0)


class _Search:
    def __init__(self, squares: Squares, rng: np.random.Generator) -> None:
        self.squares, self.rng, self.count = squares, rng, len(squares.terms.parameters)
        spans = [np.abs(squares.columns).max(axis=1), np.ptp(squares.columns, axis=1)]
        numbers = [abs(step) for step in squares.terms.steps if isinstance(step, float)]
        sizes = np.unique(np.hstack([*spans, np.abs(squares.y).max(), *numbers]))
        self.sizes = np.hstack([1, sizes[sizes > 0], 1 / sizes[sizes > 0]])
        self.linear = self._linear_parameters()

    def draws(self, count: int) -> np.ndarray:
        rng, shape, (low, high) = self.rng, (count, self.count), self.squares.bounds
        signs = rng.choice([1, -1], shape, p=[0.7, 0.3])
        kinds = [
            signs * rng.choice(self.sizes, shape) * 10 ** rng.uniform(-1.5, 1, shape),
            signs * rng.choice(self.sizes, shape) * 10 ** rng.normal(0, 4, shape),
            signs * 10 ** rng.uniform(-1, 1, shape),
            rng.choice(self.squares.columns.ravel(), shape) * rng.normal(1, 0.02, shape),
        ]
        sets = np.choose(rng.choice(len(kinds), shape, p=_KINDS), kinds)
        inside = np.where(np.isfinite(low), low + np.abs(sets), high - np.abs(sets))
        inside = np.where(np.isfinite(high - low), low + rng.random(shape) * (high - low), inside)
        return np.where((sets < low) | (sets > high), inside, sets)

    def _linear_parameters(self) -> list[int]:
        """Those without bounds in which, all together, the formula is a straight line."""
        first, second, linear = self.draws(100), self.draws(100), list[int]()
        for place in np.flatnonzero(np.isinf(self.squares.bounds).all(axis=0)).tolist():
            moved = np.where(np.isin(range(self.count), [*linear, place]), second, first)
            a, b, middle = map(self.squares.values, (first, moved, (first + moved) / 2))
            sizes = np.abs([a, b, middle]).max(axis=(0, 2))[:, None]
            is_bent = np.abs(a + b - 2 * middle) > _SAME * sizes
            if not is_bent.any() and (np.abs(a - b) > _SAME * sizes).any():
                linear.append(place)
        return linear

    def projected(self, sets: np.ndarray) -> np.ndarray:
        """With the best linear parameters. Under `log`, relative errors stand in."""
        if not self.linear:
            return sets
        squares, sets = self.squares, sets.copy()
        sets[:, self.linear] = 0
        values = squares.values(sets[:, None] + 1j * np.eye(self.count)[self.linear])
        weights = squares.roots / squares.y if squares.is_log else squares.roots
        aim = (squares.y - squares.values(sets)) * weights
        sets[:, self.linear] = _solved((values.imag * weights).mT, aim, _LEAST_DAMPING)
        return sets

    def descended(self, sets: np.ndarray) -> np.ndarray:
        """Some steps of Levenberg-Marquardt for all at once."""
        squares, damping = self.squares, np.full(len(sets), _FIRST_DAMPING)
        costs = squares.costs(sets)
        for _ in range(_STEPS):
            moved = sets - _solved(squares.slopes(sets), squares.errors(sets), damping)
            moved = moved.clip(*squares.bounds)
            before = costs
            for trial in (moved, self.projected(moved)):
                is_better = (trial_costs := squares.costs(trial)) < costs
                sets, costs = (
                    np.where(is_better[:, None], trial, sets),
                    np.minimum(trial_costs, costs),
                )
            damping = np.where(costs < before, damping / 10, damping * 10).clip(_LEAST_DAMPING)
        return sets

    def best(self, sets: np.ndarray, count: int) -> np.ndarray:
        """Of different costs, so that one valley does not take all places."""
        costs = self.squares.costs(sets)
        firsts = np.unique(np.log(costs).round(3), return_index=True)[1]
        return sets[firsts[np.isfinite(costs[firsts])][:count]]

    def offspring(self, sets: np.ndarray) -> np.ndarray:
        """Each has one or two parameters drawn anew."""
        children = np.repeat(sets, _OFFSPRING, axis=0)
        curved = np.setdiff1d(range(self.count), self.linear)
        places = np.arange(len(children))[:, None], self.rng.choice(curved, (len(children), 2))
        places[1][::2, 1] = places[1][::2, 0]
        children[places] = self.draws(len(children))[places]
        return self.projected(children)

    def run(self, starts: np.ndarray) -> np.ndarray:
        """The sets that are worth polishing. Some are drawn near any `starts`."""
        near = self.draws(_DRAWS // 8)
        scattered = starts * 10 ** self.rng.normal(0, self.rng.random((len(near), 1)), near.shape)
        near = np.where(np.isnan(starts), near, scattered).clip(*self.squares.bounds)
        groups = [self.draws(_DRAWS), *([] if np.isnan(starts).all() else [near])]
        seeds = np.vstack([self.best(self.projected(sets), _DESCENDING) for sets in groups])
        if not len(seeds) or len(self.linear) == self.count:
            return seeds[:1]
        met, least, idle = self.descended(seeds), np.inf, 0
        for _ in range(_MOST_ROUNDS):
            leaders = self.best(met, _DESCENDING // 2)
            cost = float(self.squares.costs(leaders[0]))
            least, idle = cost, idle + 1 if cost > 0.999 * least else 0
            if idle >= min(_PATIENCE, self.count - len(self.linear)):
                break
            children = self.best(self.offspring(leaders), _DESCENDING)
            met = np.vstack([met, self.descended(np.vstack([leaders[: 2 * _POLISHED], children]))])
        return self.best(met, _POLISHED)

    def likenesses(self, parameters: np.ndarray) -> np.ndarray:
        """With two parameters swapped, or one's sign turned, which may be the same curve."""
        curved, unit = np.setdiff1d(range(self.count), self.linear), np.eye(self.count)
        turned = [parameters * (1 - 2 * unit[a]) for a in curved]
        swapped = [
            parameters + (parameters[b] - parameters[a]) * (unit[a] - unit[b])
            for a, b in combinations(curved, 2)
        ]
        sets = np.reshape([*turned, *swapped], (-1, self.count))
        return self.projected(sets.clip(*self.squares.bounds))


def _distances(sets: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Where no start is given, only a negative sign counts."""
    factors = np.nan_to_num(np.abs(np.log(np.abs(sets / starts))), posinf=0)
    return (factors + _OTHER_SIGN * (sets * np.nan_to_num(starts, nan=1) < 0)).sum(axis=1)


def least_squares(
    squares: Squares, starts: np.ndarray, rng: np.random.Generator
) -> np.ndarray | None:
    """Of equally good parameters, those nearest to the `starts`, which are NaN if not given.

    None if no parameters give the formula a value in every row.
    """
    some = squares.of_rows(np.sort(rng.permutation(len(squares.y))[:_MOST_ROWS]))
    search = _Search(some, rng)
    sets = np.vstack([search.run(starts), starts])
    sets = np.array([some.polished(start) for start in sets[np.isfinite(some.costs(sets))]])
    if not len(sets) or not np.isfinite((costs := squares.costs(sets)).min()):
        return None
    # An exact fit's cost is all rounding.
    size = np.linalg.norm(squares.roots * (1 if squares.is_log else squares.y))
    most, best = (1 + _SAME) * costs.min() + (_ROUNDING * size) ** 2, sets[costs.argmin()]
    for _ in range(len(starts)):
        sets = np.vstack([best, sets, search.likenesses(best)])
        sets = sets[squares.costs(sets) <= most]
        best = sets[_distances(sets, starts).argmin()]
    return squares.polished(best)

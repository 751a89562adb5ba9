"""Runs that lie evenly over all that the bounds and the requirements allow."""

import numpy as np

from tfann.design.conflict import conflict, conflict_text
from tfann.design.goal import Goal
from tfann.design.judge import Judge
from tfann.design.measures import Measures
from tfann.design.polish import Polisher
from tfann.design.space import Space
from tfann.errors import TfannError
from tfann.model.ties import Tie
from tfann.schema.encoding import Schema
from tfann.schema.formula import Comparison

_DRAWS, _POOL, _POLISHED, _POLISH_STEPS = 20_000, 1500, 200, 30
_DIGITS = (3, 4, 6, 10)  # of a range: the fewest with which runs meet the requirements
_ROUNDS = 5
_FEW_PARTS = 3  # about so many points on the edge of a thin part make up one inside it
_BALANCE = 4  # the weight of each input's own evenness, against that of all together


def _as_tie(own: Comparison, values: np.ndarray, is_free: np.ndarray) -> Tie | None:
    """A linear equation, which then holds exactly in rounded runs."""
    nothing, inputs = np.empty((len(values), 0)), sorted(own.left.columns | own.right.columns)
    gaps = own.left(values, nothing) - own.right(values, nothing)
    if own.sign != "==" or len(inputs) < 2 or not is_free[inputs].any() or np.isnan(gaps).any():
        return None
    inputs.sort(key=lambda index: is_free[index])
    terms = np.column_stack([values[:, inputs], np.ones(len(values))])
    *weights, last, constant = fitted = np.linalg.lstsq(terms, gaps)[0]
    if not last or (terms @ fitted - gaps).std() > 1e-9 * gaps.std():
        return None
    numerator = tuple(float(f"{-weight / last:.10g}") for weight in (*weights, constant))
    return Tie(inputs[-1], tuple(inputs[:-1]), numerator, (*[0.0] * len(weights), 1.0))


class Allowed:
    """The runs that a goal allows, before any result is known."""

    def __init__(self, schema: Schema, goal: Goal, rng: np.random.Generator) -> None:
        self._schema, self._goal, self._rng = schema, goal, rng
        self.space = space = Space(schema, (), (), goal, most_whole=-1)
        draws = self.placed(rng.random((_POOL, len(schema.inputs))))
        self._judge = Judge(goal, schema, draws, np.empty((_POOL, 0)))
        self._is_free = space.is_movable(draws[:1])[0]
        draws = draws + rng.normal(size=draws.shape) * ~self._is_free  # so that fixed ones show
        comparisons = (own for r in goal.requirements for own in r.comparisons)
        ties = [tie for own in comparisons if (tie := _as_tie(own, draws, self._is_free))]
        self.space = Space(schema, ties, (), goal, most_whole=-1)

    def placed(self, shares: np.ndarray) -> np.ndarray:
        """Values for shares from 0 to 1, of which levels and listed numbers get equal parts."""
        values = self.space.values(shares)
        for index, options in self.space.options.items():
            values[:, index] = options[(shares[:, index] * len(options)).astype(int)]
        return values

    def measure(self, values: np.ndarray) -> Measures:
        nothing = np.empty((len(values), 0))
        slacks, gaps = self._judge.slacks(values, nothing), self._judge.gaps(values, nothing)
        return Measures(np.zeros(len(values)), slacks, gaps, nothing, nothing)

    def rounded(self, values: np.ndarray, digits: int = _DIGITS[0]) -> np.ndarray:
        space = self.space
        return space.ties.rounded(values, (space.lows, space.highs), self._is_free, digits)

    def pool(self, least: int) -> np.ndarray:
        """Many different ones, as few of them at an end of a range as may be."""
        space = self.space
        draws = space.repaired(self.placed(self._rng.random((_DRAWS, len(space.columns)))))
        found = draws[self.measure(draws).are_met]
        if len(found) < max(least, _POLISHED):  # too thin a part of the ranges to hit by chance
            polisher = Polisher(space, self.measure, _POLISH_STEPS, space.shares(draws[:_POOL]))
            found = np.vstack([found, *map(polisher.polished, draws[: max(_POLISHED, 2 * least)])])
            mixed = self._rng.dirichlet([_FEW_PARTS / len(found)] * len(found), _POOL) @ found
            found = np.vstack(
                [
                    found,
                    space.repaired(np.where(self._is_free, mixed, np.resize(found, mixed.shape))),
                ]
            )
            found = found[self.measure(found).are_met]
        at_ends = (((found == space.lows) | (found == space.highs)) & self._is_free).sum(axis=1)
        found = found[at_ends.argsort(kind="stable")[:_POOL]]
        for digits in _DIGITS:
            rounded = self.rounded(found, digits)
            is_kept = self.measure(rounded).are_met
            pool = np.unique(rounded[is_kept], axis=0)
            if 2 * is_kept.sum() >= len(found) and len(pool) >= least:
                break
        return pool

    def _likeness(self, pool: np.ndarray) -> np.ndarray:
        """(N, N): a kernel whose mean over runs is least where they lie as the pool does."""
        together, alone = np.ones((2, len(pool), len(pool)))
        for index, own in enumerate(self.space.shares(pool).T):
            apart = np.abs(own[:, None] - own) / (np.ptp(own) or 1)
            near = (apart == 0) if index in self.space.options else np.exp(-3 * apart)
            together, alone = together * (1 + 2 * near) / 3, alone + near
        return together / together.mean() + _BALANCE * alone

    def _likest_the_pool(self, pool: np.ndarray, count: int) -> np.ndarray:
        likeness, chosen = self._likeness(pool), self._rng.permutation(len(pool))[:count]
        weights = np.ones(len(pool))
        for index in self.space.options:  # levels count alike, however little room each leaves
            _, codes, sizes = np.unique(pool[:, index], return_inverse=True, return_counts=True)
            weights /= sizes[codes]
        wanted = count * likeness @ weights / weights.sum()
        for place in np.tile(np.arange(len(chosen)), _ROUNDS):
            others = np.delete(chosen, place)
            crowding = likeness[others].sum(axis=0) - wanted
            crowding[others] = np.inf
            chosen[place] = crowding.argmin()
        return pool[np.resize(chosen, count)]

    def spread(self, count: int) -> np.ndarray:
        from scipy.stats import qmc

        sampler = qmc.LatinHypercube(
            len(self.space.columns), scramble=False, optimization="random-cd", seed=self._rng
        )
        if not self._goal.requirements and self._is_free.any():
            return self.rounded(self.placed(sampler.random(count)))
        if len(pool := self.pool(count)):
            return self._likest_the_pool(pool, count)
        parts = conflict(
            self._goal, lambda goal: len(Allowed(self._schema, goal, self._rng).pool(1)) > 0
        )
        raise TfannError(
            f"{conflict_text([part.text for part in parts])} within the bounds. Change one of them."
        )

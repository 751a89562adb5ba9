"""The one search: differential evolution on several islands, and then a polish of their best.

Nothing in it depends on how many answers are shown.
"""

from dataclasses import dataclass

import numpy as np

from tfann.design.measures import Measure, Measures
from tfann.design.polish import MOST_FREE, Polisher
from tfann.design.space import Space

_PENALTIES = 1.0, 100.0  # on shortfall, at the start and the end: first it may cut corners
_LEADING_SHARE = 0.2  # of an island, towards which the others move
_STRIDES = 0.4, 0.95
_CROSSOVERS = 1.0, 0.9, 0.5, 0.2  # the shares of its inputs that a trial changes
_NEW_LEVEL = 0.15  # the chance that a trial tries one
_WIDE_POLISHES = 2


@dataclass(frozen=True)
class Effort:
    size: int  # of an island
    stages: tuple[tuple[int, int], ...]  # each one's most islands, and generations
    polishes: int  # islands
    steps: int  # of a polish


@dataclass(frozen=True)
class Found:
    """Points, the best first."""

    values: np.ndarray
    measures: Measures

    @property
    def is_met(self) -> bool:
        return bool(self.measures.are_met[0])


class Search:
    def __init__(self, space: Space, measure: Measure, effort: Effort, draws: np.ndarray) -> None:
        """`draws` are shares (islands, many, inputs), from which each island picks its start."""
        self._space, self._measure, self._effort, self._draws = space, measure, effort, draws
        self._rng = np.random.default_rng(0)
        self.polished = Polisher(
            space, measure, effort.steps, draws[:, :MOST_FREE].reshape(-1, draws.shape[2])
        ).polished

    def ranked(self, values: np.ndarray) -> Found:
        measures = self._measure(values)
        order = measures.order()
        return Found(values[order], measures.take(order))

    def _tried(self, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The repaired shares, their costs and their penalties, with islands as the first axis."""
        space, shape = self._space, shares.shape[:2]
        flat = shares.reshape(-1, shares.shape[2])
        values = space.repaired(space.values(np.where(space.is_category, flat, flat.clip(0, 1))))
        found = self._measure(values)
        cost = np.where(np.isfinite(found.cost), found.cost, np.inf)
        misses = found.shortfall + 2 * found.trespass
        return (
            space.shares(values).reshape(shares.shape),
            cost.reshape(shape),
            misses.reshape(shape),
        )

    def _trials(self, shares: np.ndarray, merits: np.ndarray) -> np.ndarray:
        rng, space, (islands, size, width) = self._rng, self._space, shares.shape
        own = np.arange(islands)[:, None]
        leading = rng.integers(max(int(_LEADING_SHARE * size), 2), size=merits.shape)
        leaders = shares[own, merits.argsort()[own, leading]]
        first, second = (shares[own, rng.integers(size, size=merits.shape)] for _ in range(2))
        strides = rng.uniform(*_STRIDES, (islands, size, 1))
        trials = shares + strides * (leaders - shares + first - second)
        if space.levels:
            anew = space.anywhere(islands * size, rng).reshape(shares.shape)
            chances = rng.random(shares.shape)
            levels = np.where(chances < 0.5, leaders, first)
            levels = np.where(chances < _NEW_LEVEL / np.sqrt(len(space.levels)), anew, levels)
            trials = np.where(space.is_category, levels, trials)
        changes = rng.random(shares.shape) < rng.choice(_CROSSOVERS, (islands, size, 1))
        changes[own, np.arange(size), rng.integers(width, size=merits.shape)] = True
        return np.where(changes, trials, shares)

    def _evolved(self, stops_when_met: bool) -> list[np.ndarray]:
        """Each island's shares, its best first. The best islands come first too."""
        effort, ended = self._effort, list[np.ndarray]()
        shares, costs, misses = self._tried(self._draws)
        schedule = iter(np.geomspace(*_PENALTIES, 1 + sum(count for _, count in effort.stages)))
        penalty = next(schedule)
        for islands, generations in (*effort.stages, (0, 0)):
            merits = costs + penalty * misses
            order = merits.min(axis=1).argsort(kind="stable")[:, None]
            places = order, merits.argsort(kind="stable")[order[:, 0], : effort.size]
            ended = [*shares[places][islands:], *ended]
            shares, costs, misses = (own[places][:islands] for own in (shares, costs, misses))
            for _ in range(generations):
                if stops_when_met and not misses.all():
                    break
                penalty = next(schedule)
                merits = costs + penalty * misses
                trials = self._tried(self._trials(shares, merits))
                wins = trials[1] + penalty * trials[2] <= merits
                for own, new in zip((shares, costs, misses), trials, strict=True):
                    own[wins] = new[wins]
        return ended

    def run(self, has_aim: bool = True) -> Found:
        space = self._space
        islands = [space.repaired(space.values(own)) for own in self._evolved(not has_aim)]
        count = self._effort.polishes if space.is_free.sum() <= MOST_FREE else _WIDE_POLISHES
        best = []
        for island in islands[:count]:
            best.append(self.polished(island[0]))
            if not has_aim and self.ranked(np.array(best)).is_met:
                break
        return self.ranked(np.vstack([best, *islands]))

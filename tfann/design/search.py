"""The one search: differential evolution on several islands, and then a polish of their best.

Nothing in it depends on how many answers are shown.
"""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from tfann.design.measures import Measure, Measures
from tfann.design.polish import MOST_FREE, Polisher
from tfann.design.space import Space

# Each island has its own penalty on misses. It is kept just high enough that the island's best
# misses by less than a shrinking leeway, so that the search can cut corners and slide along edges.
_LEEWAYS, _MOST_PENALTY = (0.1, 0.002), 500
_TRESPASS = 3  # times the penalty, since a model has the most to promise where it knows least
_FAIR_PENALTY = 5.0  # under which islands are compared
_LEADING_SHARE = 0.2  # of an island, towards which the others move
_STRIDES = 0.5, 1.0
_CROSSOVERS = 1.0, 0.9, 0.3, 0.1  # the shares of its inputs that a trial changes
_NEW_LEVEL = 0.15  # the chance that a trial tries one
_WIDE_POLISHES, _AXIS_DRAWS = 2, 16  # where inputs are many; the last of each island
_SAME = 0.01  # of a range: islands that end so near each other need one polish


@dataclass(frozen=True)
class Effort:
    size: int  # of an island
    stages: tuple[tuple[int, int], ...]  # each one's most islands, and generations
    polishes: int  # islands
    steps: int  # the most evaluations in one polish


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
        self._best_met = np.inf, np.empty((0, draws.shape[2]))  # islands may evolve away from it
        some_draws = draws[:, :_AXIS_DRAWS].reshape(-1, draws.shape[2])
        self.polished = Polisher(space, measure, effort.steps, some_draws).polished

    def ranked(self, values: np.ndarray) -> Found:
        measures = self._measure(values)
        order = measures.order()
        return Found(values[order], measures.take(order))

    def _tried(
        self, shares: np.ndarray, has_aim: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The repaired shares, their costs and their penalties, with islands as the first axis."""
        space, shape = self._space, shares.shape[:2]
        flat = shares.reshape(-1, shares.shape[2])
        values = space.repaired(space.values(np.where(space.is_category, flat, flat.clip(0, 1))))
        found = self._measure(values)
        cost = np.where(np.isfinite(found.cost), found.cost, np.inf)
        misses = found.shortfall + (_TRESPASS if has_aim else _MOST_PENALTY) * found.trespass
        met = np.where(misses == 0, cost, np.inf)
        if met.min() < self._best_met[0]:
            self._best_met = met.min(), values[[met.argmin()]]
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

    def _evolved(self, has_aim: bool) -> list[np.ndarray]:
        """Each island's shares, its best first. The best islands come first too."""
        effort, ended = self._effort, list[np.ndarray]()
        shares, costs, misses = self._tried(self._draws, has_aim)
        total = max(sum(generations for _, generations in effort.stages), 1)
        leeways = iter(np.geomspace(*_LEEWAYS, total))
        penalties, growth = np.ones((len(shares), 1)), _MOST_PENALTY ** (1 / total)
        for islands, generations in (*effort.stages, (0, 0)):
            merits = costs + np.maximum(penalties, _FAIR_PENALTY) * misses
            order = merits.min(axis=1).argsort(kind="stable")
            places = order[:, None], merits.argsort(kind="stable")[order, : effort.size]
            ended, penalties = [*shares[places][islands:], *ended], penalties[order[:islands]]
            shares, costs, misses = (own[places][:islands] for own in (shares, costs, misses))
            for leeway in islice(leeways, generations):
                if not (has_aim or misses.all()):
                    break
                merits = costs + penalties * misses
                trials = self._tried(self._trials(shares, merits), has_aim)
                wins = trials[1] + penalties * trials[2] <= merits
                is_lax = np.take_along_axis(misses, merits.argmin(axis=1)[:, None], 1) > leeway
                penalties = np.where(is_lax, penalties * growth, penalties / growth).clip(1)
                for own, new in zip((shares, costs, misses), trials, strict=True):
                    own[wins] = new[wins]
        return ended

    def run(self, has_aim: bool = True) -> Found:
        space = self._space
        islands = [space.repaired(space.values(own)) for own in self._evolved(has_aim)]
        count = self._effort.polishes if space.is_free.sum() <= MOST_FREE else _WIDE_POLISHES
        firsts, best = space.shares(np.array([island[0] for island in islands])), []
        for place, island in enumerate(islands[:count]):
            if np.abs(firsts[:place] - firsts[place]).max(axis=1).min(initial=1) < _SAME:
                continue
            best.append(self.polished(island[0]))
            if not has_aim and self.ranked(np.array(best)).is_met:
                break
        return self.ranked(np.vstack([best, self._best_met[1], *islands]))

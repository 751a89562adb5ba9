"""From a good point to the best one near it, by SLSQP."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.linalg import qr
from scipy.optimize import minimize

from tfann.design.measures import Measure, Measures
from tfann.design.space import Space

_STEP = 1e-6  # of a range, for slopes
_MARGIN, _WIDE_MARGIN = 1e-6, 1e-4  # SLSQP meets a constraint only to within a tolerance
_UNDEFINED = 1e3
MOST_FREE, _AXES = 60, 30  # SLSQP's time grows with the cube of its variables
_SLOPE_VALUES = 1_000_000


def _terms(found: Measures) -> dict[str, np.ndarray]:
    misses = np.hstack([(_WIDE_MARGIN - found.slacks).clip(0), found.gaps])
    terms = {
        "cost": found.cost,
        "misses": (misses**2).sum(axis=1),
        "slacks": np.hstack([found.slacks, found.room]) - _MARGIN,
        "gaps": np.hstack([found.gaps, found.ties]),
        "room": found.room - _WIDE_MARGIN,
        "ties": found.ties,
    }
    worst = {"slacks": -_UNDEFINED, "room": -_UNDEFINED}
    return {
        n: np.where(np.isfinite(own), own, worst.get(n, _UNDEFINED)) for n, own in terms.items()
    }


class _OutOfSteps(Exception):
    """At a kink, SLSQP would go on cutting its steps for little gain."""


class Polisher:
    def __init__(self, space: Space, measure: Measure, steps: int, draws: np.ndarray) -> None:
        """Of many inputs, it moves along the main axes of the `draws`, which are shares."""
        self._space, self._measure, self._steps, self._draws = space, measure, steps, draws

    def _at(self, shares: np.ndarray) -> dict[str, np.ndarray]:
        return _terms(self._measure(self._space.values(shares)))

    def _moves(self, start: np.ndarray, is_free: np.ndarray) -> np.ndarray:
        """(directions, inputs): each free input or, of many, the axes and the steepest ways."""
        alone = np.eye(len(is_free))[is_free]
        if len(alone) <= MOST_FREE:
            return alone
        here = self._at(start[None])
        blocks = np.array_split(alone, alone.size // _SLOPE_VALUES + 1)
        beside = [self._at(start + _STEP * block) for block in blocks]
        slopes = np.vstack(
            [
                np.column_stack([own[n] - here[n] for n in ("cost", "slacks", "gaps")])
                for own in beside
            ]
        )
        draws = self._draws[:, is_free]
        axes = np.linalg.svd(draws - draws.mean(axis=0), full_matrices=False)[2][:_AXES]
        return np.linalg.qr(np.hstack([axes.T, slopes]))[0].T @ alone

    def _minimized(
        self, start: np.ndarray, is_free: np.ndarray, aim: str, **kinds: str
    ) -> np.ndarray:
        """`kinds` names the terms that are constraints."""
        moves = self._moves(start, is_free)
        is_alone, offsets = len(moves) == is_free.sum(), _STEP * moves

        def placed(vector: np.ndarray) -> np.ndarray:
            return np.where(is_free, (start + vector @ moves).clip(0, 1), start)

        @lru_cache(maxsize=2)
        def measured(key: bytes) -> dict[str, tuple[np.ndarray, np.ndarray]]:
            """Slopes come with each value, since a few more rows cost less than another call."""
            if measured.cache_info().misses > self._steps:
                raise _OutOfSteps
            here = placed(np.frombuffer(key))
            found = self._at(np.vstack([here, here + offsets]))
            return {n: (own[0], ((own[1:] - own[0]) / _STEP).T) for n, own in found.items()}

        def term(name: str, rows: Any = ..., gain: float = 1.0) -> dict[str, Any]:
            return {
                "fun": lambda vector: gain * measured(vector.tobytes())[name][0][rows],
                "jac": lambda vector: gain * measured(vector.tobytes())[name][1][rows],
            }

        first, constraints = measured(np.zeros(len(moves)).tobytes()), []
        for name, kind in kinds.items():
            rows = np.flatnonzero(first[name][1].any(axis=1))  # others would stall it
            if len(rows) > len(moves) and kind == "eq":
                # SciPy would overrun its workspace, so it gets those that differ most.
                rows = rows[qr(first[name][1][rows].T, mode="r", pivoting=True)[1][: len(moves)]]
            if len(rows):
                constraints.append({"type": kind, **term(name, rows)})
        bounds = np.column_stack([-start[is_free], 1 - start[is_free]]) if is_alone else None
        # Scaled to a slope of about 1, which also lifts small misses above SLSQP's tolerance.
        gain = 1 / np.sqrt(first[aim][0] + _MARGIN**2) if aim == "misses" else 1.0
        reached = [np.zeros(len(moves))]
        with suppress(_OutOfSteps):
            found = minimize(
                x0=reached[0],
                method="SLSQP",
                bounds=bounds,
                constraints=constraints,
                callback=lambda vector: reached.append(vector.copy()),
                options={"ftol": 1e-8},
                **term(aim, gain=gain),
            )
            reached.append(found.x)
        return placed(reached[-1]) if np.isfinite(reached[-1]).all() else start

    def _descended(self, values: np.ndarray, is_free: np.ndarray) -> np.ndarray:
        """The best of where it starts, where the cost is least, and where that misses least."""
        space, tried = self._space, [values]
        for aim, kinds in (
            ("cost", {"slacks": "ineq", "gaps": "eq"}),
            ("misses", {"room": "ineq", "ties": "eq"}),
        ):
            start = space.shares(tried[-1][None])[0]
            shares = self._minimized(start, is_free, aim, **kinds)
            moved = np.where(
                is_free, space.values(shares[None]).clip(space.lows, space.highs), values
            )
            tried += list(space.ties.settled(moved, space.lows, space.highs, is_free))
            found = self._measure(np.array(tried))
            if found.are_met[-1]:
                break
        return tried[found.order()[0]]

    def polished(self, values: np.ndarray) -> np.ndarray:
        space, tried = self._space, [values]
        is_stepped = space.is_whole | space.is_listed
        if (space.is_free & is_stepped).any():
            [rounded] = space.repaired(self._descended(values, space.is_free)[None])
            tried = [rounded, values] if (rounded != values)[is_stepped].any() else [rounded]
        pairs = zip(tried, space.is_movable(np.array(tried)) & ~space.is_whole, strict=True)
        tried = [self._descended(own, is_free) if is_free.any() else own for own, is_free in pairs]
        tried.append(values)
        return tried[self._measure(np.array(tried)).order()[0]]

"""How good some points are, as a search sees them."""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np

from tfann.model.ties import HELD

REACHED = 2e-3  # of a deviation, within which an equation holds
_ROUNDING, _ON_THE_LINE = 1e-12, 1e-3  # what a slack may lack, and the cost of that
_EXACTNESS = 10  # the cost of a gap, so that nothing is gained from the room that REACHED leaves


def _total(parts: np.ndarray) -> np.ndarray:
    return np.nan_to_num(parts.clip(0).sum(axis=1), nan=np.inf, posinf=np.inf)


@dataclass(frozen=True)
class Measures:
    """Of N points, in deviations. The first three are the user's goal; the rest come before it."""

    cost: np.ndarray  # (N,)
    slacks: np.ndarray  # (N, any): not below 0 where requirements hold
    gaps: np.ndarray  # (N, any): 0 where equations hold
    room: np.ndarray  # (N, any): not below 0 where a point may be offered at all
    ties: np.ndarray  # (N, ties): their gaps

    def take(self, rows: np.ndarray | list[int]) -> "Measures":
        return Measures(*(getattr(self, own.name)[rows] for own in fields(self)))

    @property
    def trespass(self) -> np.ndarray:
        """0 for a point that may be offered."""
        undefined = np.where(np.isfinite(self.cost), 0, np.inf)
        return _total(-self.room - _ROUNDING) + _total(np.abs(self.ties) - HELD) + undefined

    @property
    def shortfall(self) -> np.ndarray:
        """0 where all requirements hold."""
        return _total(-self.slacks - _ROUNDING) + _total(np.abs(self.gaps) - REACHED)

    @property
    def are_met(self) -> np.ndarray:
        return self.trespass + self.shortfall == 0

    def order(self) -> np.ndarray:
        """The best first."""
        cost = self.cost + _EXACTNESS * np.abs(self.gaps).sum(axis=1)
        cost += _ON_THE_LINE * (self.slacks < 0).any(axis=1)
        return np.lexsort([cost, self.shortfall, self.trespass])


Measure = Callable[[np.ndarray], Measures]  # of values (N, inputs)

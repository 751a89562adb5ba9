"""A goal's aims and requirements as numbers of like size: in deviations over the data."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from tfann.design.goal import Goal
from tfann.schema.encoding import Schema
from tfann.schema.formula import Comparison, Formula, constant

_LEAST_STRICT = 1e-9
_OF_INPUTS = 1e3  # times as exactly must an equation hold that has no output
_KNEE_QUANTILE, _BELOW = 0.05, 100  # so a knee lies far below nearly all of a formula's sizes


@dataclass(frozen=True)
class _Excess:
    """Of one formula over another. With a knee, sizes above that count in logarithm."""

    upper: Formula
    lower: Formula
    knee: float | None
    scale: float = 1.0

    def __call__(self, values: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        upper, lower = self.upper(values, outputs), self.lower(values, outputs)
        if self.knee:
            upper, lower = np.arcsinh(upper / self.knee), np.arcsinh(lower / self.knee)
        return (upper - lower) / self.scale


class Judge:
    """Outputs may have leading axes, which the results keep."""

    def __init__(self, goal: Goal, schema: Schema, values: np.ndarray, outputs: np.ndarray) -> None:
        """`values` and `outputs` are of rows like the data."""
        self.goal, self._schema, self._usual = goal, schema, (values, outputs)
        self._aims = [self._excess(aim.formula, constant(0), aim.sign) for aim in goal.aims]
        comparisons = [own for requirement in goal.requirements for own in requirement.comparisons]
        self._equations = [self._compared(own) for own in comparisons if own.sign == "=="]
        self._inequalities = [(self._compared(c), c.sign) for c in comparisons if c.sign != "=="]

    def outputs_of(self, *formulas: Formula) -> list[int]:
        count = len(self._schema.inputs)
        return sorted({i - count for formula in formulas for i in formula.columns if i >= count})

    def _knee(self, *formulas: Formula) -> float | None:
        """Only formulas of a logged target have one. Where they change sign, it is a usual size."""
        targets = () if self._schema.classes else self._schema.targets
        if not (targets and any(targets[index].log for index in self.outputs_of(*formulas))):
            return None
        sides = [np.nan_to_num(formula(*self._usual)) for formula in formulas]
        sizes = [
            np.quantile(np.abs(side[side != 0]), _KNEE_QUANTILE) for side in sides if side.any()
        ]
        changes_sign = np.min(sides) < 0 < np.max(sides)
        return min(sizes, default=1.0) / (1 if changes_sign else _BELOW)

    def _spread(self, excess: _Excess) -> float:
        named = [formula for formula in (excess.upper, excess.lower) if formula.columns]
        outputs = self.outputs_of(*named)
        if len(named) == 1 and named[0].sole is not None and outputs and not excess.knee:
            return (
                1.0 if self._schema.classes else self._schema.targets[outputs[0]].deviation or 1.0
            )
        found = excess(*self._usual)
        found = found[np.isfinite(found)]
        if not len(found):
            return 1.0
        # Quantiles, because a ratio may have a few vast values.
        return np.ptp(np.quantile(found, [0.16, 0.84])) / 2 or found.std() or abs(found[0]) or 1.0

    def _excess(self, upper: Formula, lower: Formula, factor: float) -> _Excess:
        excess = _Excess(upper, lower, self._knee(upper, lower))
        return replace(excess, scale=self._spread(excess) / factor)

    def _compared(self, own: Comparison) -> _Excess:
        is_exact = own.sign == "==" and not self.outputs_of(own.left, own.right)
        return self._excess(
            own.left, own.right, _OF_INPUTS if is_exact else -1 if "<" in own.sign else 1
        )

    def aims(self, values: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """(..., N, aims): lower is better."""
        return _stacked([aim(values, outputs) for aim in self._aims], outputs)

    def gaps(self, values: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """(..., N, equations): 0 where they hold."""
        return _stacked([gap(values, outputs) for gap in self._equations], outputs)

    def slacks(
        self, values: np.ndarray, outputs: np.ndarray, ends: np.ndarray | None = None
    ) -> np.ndarray:
        """(..., N, inequalities): not below 0 where they hold, even at the intervals' `ends`."""
        found = []
        for excess, sign in self._inequalities:
            slack, used = excess(values, outputs), self.outputs_of(excess.upper, excess.lower)
            for sides in product((0, 1), repeat=len(used)) if ends is not None and used else ():
                assert ends is not None
                corner = outputs.copy()
                corner[:, used] = ends[sides, :, used].T
                slack = np.minimum(slack, excess(values, corner))
            found.append(slack - (0 if "=" in sign else _LEAST_STRICT))
        return _stacked(found, outputs)


def _stacked(columns: list[np.ndarray], outputs: np.ndarray) -> np.ndarray:
    return np.stack(columns, axis=-1) if columns else np.empty((*outputs.shape[:-1], 0))

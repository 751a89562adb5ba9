"""A goal's aims and requirements as numbers of like size: in deviations over the data."""

from itertools import product

import numpy as np

from tfann.design.goal import Goal
from tfann.schema.encoding import Schema
from tfann.schema.formula import Comparison, Formula

_LEAST_STRICT = 1e-9
_OF_INPUTS = 1e3  # times as exactly must an equation hold that has no output


class Judge:
    """Outputs may have leading axes, which the results keep."""

    def __init__(self, goal: Goal, schema: Schema, values: np.ndarray, outputs: np.ndarray) -> None:
        """`values` and `outputs` are of rows like the data."""
        self.goal, self._schema, self._usual = goal, schema, (values, outputs)
        self._aim_scales = [self._spread(aim.formula) for aim in goal.aims]
        comparisons = [own for requirement in goal.requirements for own in requirement.comparisons]
        scaled = [(own, self._scale(own)) for own in comparisons]
        self._equations = [pair for pair in scaled if pair[0].sign == "=="]
        self._inequalities = [pair for pair in scaled if pair[0].sign != "=="]

    def outputs_of(self, *formulas: Formula) -> list[int]:
        count = len(self._schema.inputs)
        return sorted({i - count for formula in formulas for i in formula.columns if i >= count})

    def _spread(self, formula: Formula, less: Formula | None = None) -> float:
        if formula.sole is not None and self.outputs_of(formula) and not (less and less.columns):
            [output] = self.outputs_of(formula)
            return 1.0 if self._schema.classes else self._schema.targets[output].deviation or 1.0
        found = formula(*self._usual) - (less(*self._usual) if less else 0)
        found = found[np.isfinite(found)]
        if not len(found):
            return 1.0
        # Quantiles, because a ratio may have a few vast values.
        return np.ptp(np.quantile(found, [0.16, 0.84])) / 2 or found.std() or abs(found[0]) or 1.0

    def _scale(self, own: Comparison) -> float:
        scale, outputs = self._spread(own.left, own.right), self.outputs_of(own.left, own.right)
        if not outputs:
            return scale / _OF_INPUTS if own.sign == "==" else scale
        target = self._schema.targets[0 if self._schema.classes else outputs[0]]
        if (
            target.log and own.left.sole is not None and not own.right.columns
        ):  # judge it relatively
            return min(scale, max(abs(own.right(*self._usual)[0]), target.low))
        return scale

    def aims(self, values: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """(..., N, aims): lower is better."""
        pairs = zip(self.goal.aims, self._aim_scales, strict=True)
        return _stacked([aim.sign * aim.formula(values, outputs) / s for aim, s in pairs], outputs)

    def gaps(self, values: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """(..., N, equations): 0 where they hold."""
        found = [_excess(own, values, outputs) / scale for own, scale in self._equations]
        return _stacked(found, outputs)

    def slacks(
        self, values: np.ndarray, outputs: np.ndarray, ends: np.ndarray | None = None
    ) -> np.ndarray:
        """(..., N, inequalities): not below 0 where they hold, even at the intervals' `ends`."""
        found = []
        for own, scale in self._inequalities:
            slack = _excess(own, values, outputs)
            used = self.outputs_of(own.left, own.right)
            for sides in product((0, 1), repeat=len(used)) if ends is not None and used else ():
                assert ends is not None
                corner = outputs.copy()
                corner[:, used] = ends[sides, :, used].T
                slack = np.minimum(slack, _excess(own, values, corner))
            found.append(slack / scale - (0 if "=" in own.sign else _LEAST_STRICT))
        return _stacked(found, outputs)


def _excess(own: Comparison, values: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    difference = own.left(values, outputs) - own.right(values, outputs)
    return -difference if "<" in own.sign else difference


def _stacked(columns: list[np.ndarray], outputs: np.ndarray) -> np.ndarray:
    return np.stack(columns, axis=-1) if columns else np.empty((*outputs.shape[:-1], 0))

"""A model's scores on labelled rows, beside what training led one to expect."""

from dataclasses import dataclass

import numpy as np

from tfann.model.assessment import Assessment, Assessor, far_outside
from tfann.model.change import with_changes
from tfann.model.fitted import Fitted
from tfann.model.rows import Rows, keep_lowest
from tfann.notes import Severity, note
from tfann.schema.encoding import Column, Schema
from tfann.text import counted, listed, shown

LEVEL = 0.9
_SAMPLED_ROWS = 20_000  # on which coverage and changes are judged


@dataclass(frozen=True)
class Validation:
    assessment: Assessment
    coverage: dict[str, float]  # of the intervals at LEVEL, on new rows if there are any
    sample: Rows  # likewise, in random order


def note_misleading_rows(found: Assessment, rows: str) -> None:
    """`rows` says which they are."""
    if found.trained_on == found.rows > 0:
        note(f"The model was trained on all of the {rows}, so their scores flatter it.")
    elif found.trained_on:
        note(
            f"The model was trained on {found.trained_on:,} of the {found.rows:,} {rows}. "
            f"The other {found.new_rows:,} are scored apart."
        )
    if found.wild_lines:
        lines = listed(map(str, found.wild_lines))
        note(
            f"Among the {rows}, {counted(len(found.wild_lines), 'row')} with an outlier (line "
            f"{lines}) would decide the score, which is also given without. Check the cell."
        )


def warn_of_changes(found: Assessment) -> None:
    for target, change in found.changes.items():
        note(
            f"the model does not hold for {shown(target)} on these rows: {change}. Check their "
            "units and conditions, or train with rows like them.",
            Severity.WARNING,
        )


def _coverage(fitted: Fitted, rows: Rows) -> dict[str, float]:
    if not fitted.has_intervals(LEVEL):
        return {}
    _, low, high = fitted.predict(rows.values, LEVEL)
    inside = ((low <= rows.truth) & (rows.truth <= high)).sum(axis=0).tolist()
    measured = (~np.isnan(rows.truth) & ~np.isnan(low)).sum(axis=0).tolist()
    counts = zip(fitted.schema.targets, inside, measured, strict=True)
    return {target.name: count / total for target, count, total in counts if total}


class Validator:
    """Scores all rows block by block, and keeps a sample."""

    def __init__(self, schema: Schema, precision: float) -> None:
        self._schema, self._assessor = schema, Assessor(schema, precision)
        self._rng = np.random.default_rng(0)
        self._sample: Rows | None = None

    def add(self, rows: Rows, predicted: np.ndarray) -> None:
        self._assessor.add(predicted, rows, far_outside(self._schema, rows.values, rows.truth))
        ranks = self._rng.random(len(rows.lines)) + rows.is_known
        self._sample = keep_lowest(self._sample, rows, ranks, _SAMPLED_ROWS)

    def scored(self) -> tuple[Assessment, Rows]:
        """The sample is of new rows, if there are any."""
        found, sample = self._assessor.assessment(), self._sample
        assert sample is not None
        return found, sample.take(~sample.is_known) if found.new_rows else sample

    def validation(self, fitted: Fitted, clock: Column | None) -> Validation:
        (found, sample), evaluation = self.scored(), fitted.outcome.evaluation
        if found.new_rows:
            found = with_changes(
                found, fitted.schema, evaluation, sample, fitted.predict(sample.values), clock
            )
        return Validation(found, _coverage(fitted, sample), sample)

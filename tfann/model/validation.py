"""A model's scores on labelled rows, beside what training led one to expect."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tfann.model.assessment import Assessment, Assessor, far_outside
from tfann.model.fitted import Fitted
from tfann.model.outcome import Part
from tfann.model.rows import Rows
from tfann.notes import Severity, note
from tfann.text import counted, listed, number, shown

LEVEL = 0.9
_COVERAGE_ROWS = 20_000  # of each block
_FORESEEN = 1.5  # times the error for related rows, which is only a guide
_CLEARLY, _CHANCE = 1.25, 3  # a ratio of errors, and standard errors of it


@dataclass(frozen=True)
class Validation:
    assessment: Assessment
    coverage: dict[str, float]  # of the intervals at LEVEL, on new rows if there are any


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


def _warn_if_worse(fitted: Fitted, found: Assessment) -> None:
    expected = fitted.outcome.evaluation.parts.get(Part.CROSS_VALIDATION)
    if expected is None or not found.new_rows:
        return
    for target in found.scores:
        now, before = found.fair(target).error, expected.fair(target).error
        if now is None or before is None:
            continue
        if fitted.schema.classes:
            chance = np.sqrt(max(before, 1 / found.new_rows) / found.new_rows)
        else:
            chance = before / np.sqrt(2 * found.new_rows)
        if now <= _CLEARLY * before + _CHANCE * chance:
            continue
        above = (
            f"error for {shown(target)} is {number(now, 3)} on these rows, clearly above the "
            f"cross-validated {number(before, 3)}."
        )
        harder = fitted.outcome.evaluation.harder
        foreseen = harder.scores[target].error if harder and target in harder.scores else None
        if harder and foreseen and now <= _FORESEEN * foreseen:
            note(f"The {above} Training expected about {number(foreseen, 3)} {harder.words}.")
        else:
            note(
                f"the {above} They differ from the training rows: check their units and "
                "conditions, or train with rows like them.",
                Severity.WARNING,
            )


def validate(fitted: Fitted, blocks: Iterable[Rows], precision: float) -> Validation:
    schema, assessor = fitted.schema, Assessor(fitted.schema, precision)
    counts = np.zeros((2, 2, len(schema.targets)))  # new and known rows; those inside and all
    for rows in blocks:
        assessor.add(
            fitted.predict(rows.values), rows, far_outside(schema, rows.values, rows.truth)
        )
        if fitted.has_intervals(LEVEL):
            rows = rows.take(np.arange(0, len(rows.lines), len(rows.lines) // _COVERAGE_ROWS + 1))
            _, low, high = fitted.predict(rows.values, LEVEL)
            is_inside = (low <= rows.truth) & (rows.truth <= high)
            flags = np.array([is_inside, ~np.isnan(rows.truth) & ~np.isnan(low)])
            counts += [flags[:, ~rows.is_known].sum(axis=1), flags[:, rows.is_known].sum(axis=1)]
    found = assessor.assessment()
    note_misleading_rows(found, "rows")
    _warn_if_worse(fitted, found)
    inside, measured = counts[0 if found.new_rows else 1].tolist()
    names = (target.name for target in schema.targets)
    return Validation(
        found, {n: i / m for n, i, m in zip(names, inside, measured, strict=True) if m}
    )

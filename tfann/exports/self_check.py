"""Running an export against `predict`, on made-up rows."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tfann.errors import TfannError
from tfann.exports.interface import Format, Interface

TOLERANCE = 1e-4  # of the target's standard deviation, or of a probability
_FAR_SHARE = 0.1  # made-up rows can land far beyond the data, where rounding grows with the value
_PLAIN_ROWS = 48
_MOST_GAPS = 20  # among inputs that had none in training


@dataclass(frozen=True)
class Check:
    largest_difference: float
    rows: int


def _odd_cells(interface: Interface, guards_inputs: bool) -> tuple[list[tuple[int, float]], int]:
    """Each an input and a value; and how many, at the end, must give no prediction."""
    gaps, markers, faults = [], [], []
    for index, column in enumerate(interface.inputs):
        if column.has_missing or (guards_inputs and index < _MOST_GAPS):
            gaps.append((index, np.nan))
        if guards_inputs:
            markers += [(index, marker) for marker in column.markers]
            if column.levels or column.log:  # the code after the last, or 0
                faults.append((index, float(len(column.levels))))
            # Beside an offset, or in a sheet's days, a marker is not exactly itself.
            if index < _MOST_GAPS and not interface.input_offsets[index] and not column.is_duration:
                faults += [(index, marker) for marker in column.spare_markers[-1:]]
    if len(interface.inputs) == 1:  # a workbook leaves a wholly empty row blank
        return faults, len(faults)
    return gaps + markers + faults, len(faults)


def _check_rows(interface: Interface, guards_inputs: bool) -> tuple[np.ndarray, np.ndarray]:
    """Rows across the ranges, with each level and gap; and which must give no prediction."""
    rng, schema = np.random.default_rng(0), interface.fitted.schema
    odd, faults = _odd_cells(interface, guards_inputs)
    plain = max(_PLAIN_ROWS, *(len(column.levels) for column in schema.inputs))
    shares = np.linspace(0, 1, plain), rng.random(len(odd))
    values = np.column_stack(
        [c.spread(np.concatenate([rng.permutation(s) for s in shares])) for c in schema.inputs]
    )
    for row, (index, value) in enumerate(odd, plain):
        values[row, index] = value
    return values, np.arange(len(values)) >= len(values) - faults


def compare(interface: Interface, found: np.ndarray, expected: np.ndarray, what: str) -> float:
    """Gives the largest difference of two arrays (..., O), unless it is too large."""
    targets = interface.fitted.schema.targets
    spread = [1.0 if t.levels else t.deviation or abs(t.high) or 1.0 for t in targets]
    distances = np.abs(expected - [target.low for target in targets])
    allowed = TOLERANCE * np.maximum(spread, _FAR_SHARE * distances)
    differences = np.where(np.isnan(expected) & np.isnan(found), 0, np.abs(found - expected))
    if not (differences <= np.nan_to_num(allowed)).all():
        advice = (
            " float32 may be too coarse for it: try onnx, or c in float64."
            if interface.is_float32
            else ""
        )
        raise TfannError(
            f"The export's {what} differ from tfann's by up to {np.max(differences):.3g} on its "
            f"check rows, more than {TOLERANCE:g} of the target's spread, so it was not "
            f"written.{advice}"
        )
    return float(differences.max(initial=0))


def check(form: Format, interface: Interface, draft: Path) -> Check:
    values, is_faulty = _check_rows(interface, form.guards_inputs)
    given = values - interface.input_offsets
    for index, column in enumerate(interface.inputs):
        values[np.isin(values[:, index], column.markers), index] = np.nan
    if interface.is_float32:  # judge the arithmetic, not the rounding of the inputs themselves
        values += given.astype(np.float32) - given
    expected = interface.fitted.predict(values)
    expected[is_faulty] = np.nan
    found = form.run(interface, draft, given).reshape(expected.shape) + interface.output_offsets
    return Check(compare(interface, found, expected, "predictions"), len(values))

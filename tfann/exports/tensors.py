"""The whole model as tensor operations, for any library that an `o` wraps.

`o` has NumPy's where, less_equal, equal, abs, floor, log, exp, sin and mod; take, concatenate,
sum and softmax along the columns; constant(array); flag(condition); mix(ramps, steps) for the
curves; dense(name, layers, x); and what a formula's operations need.
"""

from typing import Any

import numpy as np

from tfann.exports.steps import Add, Begin, Correct, Decode, Dense, Encode, Screen, Softmax, Step
from tfann.model.network import Curves, Layer
from tfann.schema.encoding import Column, Schema, encoded

_LARGEST = 3e38  # about float32's; anything beyond counts as infinite


def flag(o: Any, condition: Any) -> Any:
    """1 or 0."""
    return o.where(condition, o.constant(1.0), o.constant(0.0))


def _unmet_markers(o: Any, inputs: tuple[Column, ...], values: Any) -> Any:
    """How many each row has."""
    pairs = [
        (index, marker) for index, column in enumerate(inputs) for marker in column.spare_markers
    ]
    if not pairs:
        return None
    places, markers = zip(*pairs, strict=True)
    return o.sum(o.flag(o.equal(o.take(values, list(places)), o.constant(markers))))


def _screened(o: Any, inputs: tuple[Column, ...], values: Any) -> tuple[Any, Any, Any]:
    """Values that are safe to compute with, 1 where one was missing, and each row's faults."""
    zero = o.constant(0.0)
    safe = o.constant([column.low for column in inputs])
    known = o.flag(o.less_equal(o.abs(values), o.constant(_LARGEST)))
    for n in range(max(len(column.markers) for column in inputs)):
        markers = [c.markers[n] if n < len(c.markers) else _LARGEST for c in inputs]
        known = o.where(o.equal(values, o.constant(markers)), zero, known)
    values = o.where(o.equal(known, zero), safe, values)
    missing = o.constant(1.0) - known
    faults = _unmet_markers(o, inputs, values)
    if not any(column.log or column.levels for column in inputs):
        return values, missing, faults
    last_codes = o.constant([max(len(column.levels) - 1, 0) for column in inputs])
    is_code = o.flag(o.equal(o.floor(o.abs(values)), values))
    is_code = is_code * o.flag(o.less_equal(values, last_codes))
    wrong = (o.constant(1.0) - is_code) * o.constant([bool(column.levels) for column in inputs])
    wrong = wrong + o.flag(o.less_equal(values, zero)) * o.constant([c.log for c in inputs])
    faults = o.sum(wrong) if faults is None else faults + o.sum(wrong)
    return o.where(o.equal(wrong, zero), values, safe), missing, faults


def _features(o: Any, schema: Schema, values: Any, missing: Any) -> Any:
    parts, order = [], np.concatenate([group.places for group in schema.feature_groups])
    for group in schema.feature_groups:
        own, absent = (o.take(array, group.input.tolist()) for array in (values, missing))
        parts.append(encoded(o, group, own, o.equal(absent, o.constant(1.0))))
    return o.take(o.concatenate(parts), np.argsort(order).tolist()) if parts[1:] else parts[0]


def _curves(o: Any, curves: Curves, x: Any) -> Any:
    """Each curve is its first value plus a ramp for each step between knots."""
    starts, widths = curves.knots[:, :-1], np.diff(curves.knots)
    repeated = o.take(x, np.repeat(curves.features, widths.shape[1]).tolist())
    ramps = (repeated - o.constant(starts.ravel())) / o.constant(widths.ravel())
    ramps = o.minimum(o.maximum(ramps, o.constant(0.0)), o.constant(1.0))
    return o.mix(ramps, np.diff(curves.values, axis=1)) + o.constant(curves.values[:, 0].ravel())


def _decoded(o: Any, targets: tuple[Column, ...], outputs: Any) -> Any:
    outputs = outputs * o.constant([t.scale for t in targets])
    outputs = outputs + o.constant([t.center for t in targets])
    if any(target.log for target in targets):
        is_log = o.constant([target.log for target in targets])
        outputs = o.exp(outputs * is_log) * is_log + outputs * (o.constant(1.0) - is_log)
    if any(np.isfinite([target.floor, target.ceiling]).any() for target in targets):
        outputs = o.maximum(outputs, o.constant([max(t.floor, -_LARGEST) for t in targets]))
        outputs = o.minimum(outputs, o.constant([min(t.ceiling, _LARGEST) for t in targets]))
    return outputs


def program(o: Any, steps: list[Step], values: Any) -> Any:
    """From values (N, inputs) to outputs (N, O)."""
    layers: list[Layer] = []  # a member's go to `o.dense` together, to be one Keras Sequential
    outputs = None
    for step in steps:
        match step:
            case Screen(inputs):
                values, missing, faults = _screened(o, inputs, values)
            case Encode(schema):
                x = _features(o, schema, values, missing)
            case Begin(name, curves):
                h, layers = o.concatenate([x, _curves(o, curves, x)]) if curves else x, []
            case Dense(layer):
                layers.append(layer)
            case Add(shares):
                h = o.dense(name, layers, h)
                part = h if (shares == 1).all() else h * o.constant(shares)
                outputs = part if outputs is None else outputs + part
            case Correct(_, features):
                cells = (
                    [o.take(array, [f.input]) for array in (values, missing)] for f in features
                )
                pairs = zip(features, cells, strict=True)
                read = [
                    encoded(o, f, own, o.equal(gap, o.constant(1.0))) for f, (own, gap) in pairs
                ]
                outputs = step.result(o, read, outputs)
                is_finite = o.flag(o.less_equal(o.abs(outputs), o.constant(_LARGEST)))
                faults = (
                    o.constant(1.0) - is_finite + (o.constant(0.0) if faults is None else faults)
                )
            case Softmax():
                outputs = o.softmax(outputs)
            case Decode(targets):
                outputs = _decoded(o, targets, outputs)
    if faults is None:
        return outputs
    # 0/0 where a row has a fault: some converters drop a NaN constant.
    is_sound = o.flag(o.equal(faults, o.constant(0.0)))
    return outputs * (is_sound / is_sound)

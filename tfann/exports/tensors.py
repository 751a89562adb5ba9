"""The whole model as tensor operations, for any library that an `o` wraps.

`o` has NumPy's where, less_equal, equal, abs, floor, log, exp, sin and mod; take, concatenate,
sum and softmax along the columns; constant(array); mix(ramps, steps) for the curves; and
dense(name, layers, x).
"""

from typing import Any

import numpy as np

from tfann.network import Curves, Network
from tfann.schema.encoding import Schema

_LARGEST = 3e38


def _flag(o: Any, condition: Any) -> Any:
    return o.where(condition, o.constant(1.0), o.constant(0.0))


def _cleaned(o: Any, schema: Schema, values: Any) -> tuple[Any, Any, Any]:
    """Values that are safe to compute with, 1 where one was missing, and each row's faults."""
    inputs, zero = schema.inputs, o.constant(0.0)
    safe = o.constant([column.low for column in inputs])
    known = _flag(o, o.less_equal(o.abs(values), o.constant(_LARGEST)))
    for n in range(max(len(column.markers) for column in inputs)):
        markers = [c.markers[n] if n < len(c.markers) else _LARGEST for c in inputs]
        known = o.where(o.equal(values, o.constant(markers)), zero, known)
    values = o.where(o.equal(known, zero), safe, values)
    missing = o.constant(1.0) - known
    if not any(column.log or column.levels for column in inputs):
        return values, missing, None
    last_codes = o.constant([max(len(column.levels) - 1, 0) for column in inputs])
    is_code = _flag(o, o.equal(o.floor(o.abs(values)), values))
    is_code = is_code * _flag(o, o.less_equal(values, last_codes))
    faults = (o.constant(1.0) - is_code) * o.constant([bool(column.levels) for column in inputs])
    faults = faults + _flag(o, o.less_equal(values, zero)) * o.constant([c.log for c in inputs])
    return o.where(o.equal(faults, zero), values, safe), missing, o.sum(faults)


def _features(o: Any, schema: Schema, values: Any, missing: Any) -> Any:
    parts, order = [], np.concatenate([group.places for group in schema.feature_groups])
    for group in schema.feature_groups:
        found, absent = (o.take(array, group.input.tolist()) for array in (values, missing))
        if group.kind == "log":
            found = o.log(found)
        elif group.kind == "wave":
            turns = o.mod(found, o.constant(group.parameter)) * o.constant(
                2 * np.pi / group.parameter
            )
            found = o.sin(turns + o.constant(group.phase))
        elif group.kind == "level":
            found = _flag(o, o.equal(found, o.constant(group.parameter)))
        is_known = o.equal(absent, o.constant(0.0))
        found = (
            absent if group.kind == "missing" else o.where(is_known, found, o.constant(group.fill))
        )
        parts.append((found - o.constant(group.center)) / o.constant(group.scale))
    return o.take(o.concatenate(parts), np.argsort(order).tolist()) if parts[1:] else parts[0]


def _curves(o: Any, curves: Curves, x: Any) -> Any:
    """Each curve is its first value plus a ramp for each step between knots."""
    starts, widths = curves.knots[:, :-1], np.diff(curves.knots)
    repeated = o.take(x, np.repeat(curves.features, widths.shape[1]).tolist())
    ramps = (repeated - o.constant(starts.ravel())) / o.constant(widths.ravel())
    ramps = o.minimum(o.maximum(ramps, o.constant(0.0)), o.constant(1.0))
    return o.mix(ramps, np.diff(curves.values, axis=1)) + o.constant(curves.values[:, 0].ravel())


def _decoded(o: Any, schema: Schema, outputs: Any) -> Any:
    if schema.classes:
        return o.softmax(outputs)
    targets = schema.targets
    outputs = outputs * o.constant([t.scale for t in targets])
    outputs = outputs + o.constant([t.center for t in targets])
    if not any(target.log for target in targets):
        return outputs
    is_log = o.constant([target.log for target in targets])
    return o.exp(outputs * is_log) * is_log + outputs * (o.constant(1.0) - is_log)


def program(o: Any, schema: Schema, network: Network, values: Any) -> Any:
    """From values (N, inputs) to outputs (N, O)."""
    values, missing, faults = _cleaned(o, schema, values)
    x, total = _features(o, schema, values, missing), None
    for number, (member, shares) in enumerate(zip(network.members, network.shares, strict=True)):
        own = o.concatenate([x, _curves(o, member.curves, x)]) if member.curves else x
        if len(network.members) == 1:
            total = o.dense("network", member.layers, own)
        else:
            part = o.dense(f"member_{number + 1}", member.layers, own) * o.constant(shares)
            total = part if total is None else total + part
    outputs = _decoded(o, schema, total)
    if faults is None:
        return outputs
    # 0/0 where a row has a fault: some converters drop a NaN constant.
    is_sound = _flag(o, o.equal(faults, o.constant(0.0)))
    return outputs * (is_sound / is_sound)

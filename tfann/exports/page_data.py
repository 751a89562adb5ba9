"""A model as the plain values that the page's scripts read."""

import base64
import re
from typing import Any

import numpy as np

from tfann.explain.additive import reading_digits
from tfann.explain.contributions import Shapley
from tfann.exports.interface import Interface
from tfann.model import intervals
from tfann.model.fitted import EDGE_DOUBT, MEANINGLESS, UNLIKE, Fitted
from tfann.model.intervals import Calibration
from tfann.model.law import NUDGE, Law, student_t
from tfann.model.network import Member
from tfann.model.region import Region
from tfann.model.typical import with_typical
from tfann.model.validation import LEVEL
from tfann.tables import dates

Json = dict[str, Any]


def packed(array: Any) -> Json:
    """A flat array, without loss. JSON's own numbers have no NaN, and take twice the room."""
    wide = np.ascontiguousarray(array, "<f8")
    with np.errstate(over="ignore"):
        narrow = wide.astype("<f4")
    exact = narrow if np.array_equal(wide, narrow, equal_nan=True) else wide
    return {"bytes": base64.b64encode(exact.tobytes()).decode(), "width": exact.itemsize}


def _inputs(interface: Interface) -> list[Json]:
    schema, typical = interface.schema, with_typical(interface.fitted, {})[0].tolist()
    entries: list[Json] = []
    for column, value in zip(schema.inputs, typical, strict=True):
        lookup = interface.lookup(column)
        spellings = (
            [[text, None if np.isnan(code) else code] for text, code in own.items()]
            for own in (lookup.exact, lookup.lower)
        )
        entries.append(
            {
                "name": column.name,
                "kind": column.kind.value,
                "low": column.low,
                "high": column.high,
                "typical": value,
                "levels": column.levels,
                "spellings": list(spellings) if column.levels else None,
                "log": column.log,
                "isWhole": column.is_whole,
                "isDuration": column.is_duration,
                "isPercent": column.is_percent,
                "isDaily": column.is_daily,
                "hasMissing": column.has_missing,
                "convention": column.convention,
                "zone": column.zone,
                "features": [],
            }
        )
    for place, feature in enumerate(schema.features):
        entries[feature.input]["features"].append(place)
    return entries


def _member(member: Member, shares: np.ndarray) -> Json:
    """A row of the first kernel is for one feature or curve; of a later one, for one unit."""
    first, *later = member.layers
    kernels = [first.kernel, *(layer.kernel.T for layer in later)]
    layers = [
        {"kernel": packed(kernel), "bias": packed(layer.bias), "activation": layer.activation}
        for layer, kernel in zip(member.layers, kernels, strict=True)
    ]
    own = member.curves
    parts = zip(own.features.tolist(), own.knots, own.values, strict=True) if own else ()
    curves = [{"feature": f, "knots": packed(k), "values": packed(v)} for f, k, v in parts]
    return {"layers": layers, "curves": curves, "shares": packed(shares)}


def _region(region: Region) -> Json:
    return {
        "features": region.features.tolist(),
        "center": packed(region.center),
        "scale": packed(region.scale),
        "axes": list(map(packed, region.axes.T)),
        "leftover": float(region.leftover),
        "means": list(map(packed, region.means)),
        "whiteners": [packed(whitener.T) for whitener in region.whiteners],
    }


def _law(fitted: Fitted, law: Law) -> Json:
    return {
        "inputs": [feature.input for feature in law.terms.features],
        "digits": packed(reading_digits(fitted)),
        "parameters": packed(law.parameters),
        "axes": list(map(packed, law.axes)),
        "nudge": NUDGE,
        "scatter": law.scatter,
        "t": student_t(law.freedom or 1, LEVEL),
        "center": law.target.center,
        "holdsBeyond": fitted.network.is_a_law,
    }


def _calibration(own: Calibration) -> Json:
    return {
        "knots": packed(own.terms.knots),
        "center": packed(own.terms.center),
        "scale": packed(own.terms.scale),
        "coefficients": packed(own.coefficients),
        "bounds": packed(own.bounds),
        "ratio": own.ratio(LEVEL),
    }


def _interval(fitted: Fitted, index: int) -> Json:
    entry = _calibration(fitted.calibrations[index]) if fitted.network.members else {}
    entry["unknowns"], at = None, intervals.level_weights(LEVEL)
    if fitted.unknowns:
        unknowns = fitted.unknowns[index]
        entry["unknowns"] = {
            "missing": packed(unknowns.missing @ at),
            "harder": float(unknowns.harder @ at),
            "sign": unknowns.sign,
            "horizon": unknowns.horizon,
        }
    return entry


def _dates() -> Json:
    """The forms that `predict` reads, as JavaScript writes patterns."""
    forms = (re.sub(r"\(\?P=(\w+)\)", r"\\k<\1>", own.pattern) for own in dates.DATE_FORMS)
    return {
        "forms": [form.replace("(?P<", "(?<") for form in forms],
        "months": dates.MONTHS,
        "lastShortYear": dates.LAST_SHORT_YEAR,
    }


def page_data(interface: Interface) -> Json:
    fitted, schema, shapley = interface.fitted, interface.schema, Shapley(interface.fitted)
    network, targets = fitted.network, range(len(schema.targets))
    outputs = [
        {
            "name": t.name,
            "low": t.low,
            "high": t.high,
            "log": t.log,
            "scale": t.scale,
            "isPercent": t.is_percent,
        }
        for t in schema.targets
    ]
    classes = [{"name": name, "low": 0, "high": 1, "log": False} for name in schema.classes]
    return {
        "inputs": _inputs(interface),
        "outputs": classes or outputs,
        "label": schema.targets[0].name if classes else None,
        "missing": schema.missing,
        "dates": _dates(),
        "members": list(map(_member, network.members, network.shares)),
        "law": network.law and _law(fitted, network.law),
        "ties": [
            {
                "input": tie.input,
                "others": tie.others,
                "numerator": tie.numerator,
                "denominator": tie.denominator,
                "log": tie.is_log,
                "isSum": tie.is_sum,
            }
            for tie in fitted.ties
        ],
        "region": _region(fitted.region),
        "tolerantRegion": _region(fitted.region.tolerant),
        "intervals": [_interval(fitted, index) for index in targets if fitted.has_intervals(LEVEL)],
        "edges": list(map(packed, fitted.edges)),
        "level": LEVEL,
        "constants": {
            "featureReach": intervals.FEATURE_REACH,
            "meanAbsolute": intervals.MEAN_ABSOLUTE,
            "distanceReach": intervals.DISTANCE_REACH,
            "usualDistance": intervals.USUAL_DISTANCE,
            "distanceGain": intervals.DISTANCE_GAIN,
            "away": intervals.AWAY,
            "edgeDoubt": EDGE_DOUBT,
            "unlike": UNLIKE,
            "meaningless": MEANINGLESS,
        },
        "background": list(map(packed, shapley.background)),
        "orders": list(map(packed, shapley.orders)),
        "tolerance": shapley.tolerance,
    }

"""From each earlier format to the next, so that the rest of the code reads only the newest."""

import json
from statistics import NormalDist
from typing import Any

import numpy as np

Header = dict[str, Any]
Arrays = dict[str, np.ndarray]


def _from_1(header: Header, arrays: Arrays) -> None:
    schema = header["schema"]
    schema["detection_limit"] = None
    for column in (*schema["inputs"], *schema["targets"]):
        # Format 1 took every time without a zone as UTC.
        column["zone"] = "UTC" if column["kind"] in ("date", "time") else None
        column["is_duration"] = False
    if header["config"].get("precision") == 0.5:  # it was written whether it was set or not
        del header["config"]["precision"]

    outcome = header["outcome"]
    outcome |= {"scored": {}, "quadratic": {}, "caveats": {}}
    outcome.get("folds", {})["rounds"] = 1
    for part in (part for part in ("train", "validation", "cross_validation") if part in outcome):
        for scores in (*outcome[part].values(), *outcome["baseline"][part].values()):
            if "confusion" in scores:
                counts = [sum(row) for row in scores["confusion"]]
                scores["commonest_share"] = max(counts) / max(sum(counts), 1)
            else:
                scores["bias"] = None
        # The rows were not counted. A regression without intervals had no new ones.
        is_known = (
            part == "validation"
            and "calibration0/ratios" not in arrays
            and not schema["targets"][0]["levels"]
        )
        rows = 1 if part == "validation" else outcome["rows"]
        outcome["scored"][part] = {"rows": rows, "trained_on": int(is_known), "wild_lines": []}
        outcome["scored"][part] |= {"new": None, "without_wild": None}


def _from_2(header: Header, arrays: Arrays) -> None:
    for column in (*header["schema"]["inputs"], *header["schema"]["targets"]):
        column |= {"direction": 0, "floor": None, "ceiling": None}
    header["outcome"]["beside"] = {}


def _smooth_scaling(schema: Header, arrays: Arrays) -> tuple[list[Header], np.ndarray, np.ndarray]:
    """The numeric features, and the means and deviations of their inputs or logarithms."""
    features = [schema["features"][place] for place in arrays["support/features"]]
    scales, centers = (np.array([own[key] for own in features]) for key in ("scale", "center"))
    return features, arrays["support/center"] * scales + centers, arrays["support/scale"] * scales


def _normal_quantiles(schema: Header, arrays: Arrays) -> np.ndarray:
    """Only each number's mean and deviation were kept, and each level's share."""
    shares = (np.arange(64) + 0.5) / 64
    deviates = np.array(list(map(NormalDist().inv_cdf, shares)))
    found = np.zeros((len(schema["inputs"]), len(shares)))
    for feature, mean, deviation in zip(*_smooth_scaling(schema, arrays), strict=True):
        column, own = schema["inputs"][feature["input"]], mean + deviation * deviates
        own = np.exp(own) if feature["kind"] == "log" else own
        found[feature["input"]] = own.clip(column["low"], column["high"])
    for index in range(len(found)):
        if levels := [f for f in schema["features"] if (f["input"], f["kind"]) == (index, "level")]:
            ends = np.cumsum([level["fill"] for level in levels])
            codes = np.array([level["parameter"] for level in levels])
            found[index] = codes[np.searchsorted(ends, shares * ends[-1])]
    return found


def _linear_ties(schema: Header, arrays: Arrays) -> list[Header]:
    """From the directions in which the region of the training rows is flat."""
    features, means, deviations = _smooth_scaling(schema, arrays)
    axes, whiteners = arrays["support/axes"], arrays["support/whiteners"]
    reach = np.abs(arrays["support/means"]) + np.linalg.norm(np.linalg.inv(whiteners), axis=1)
    flat = axes[:, reach.max(axis=0) < 0.05].T
    if arrays["support/leftover"] <= 0.01 and axes.shape[1] < len(axes) <= 60:
        flat = np.vstack([flat, np.linalg.svd(axes)[0][:, axes.shape[1] :].T])
    pivots: list[int] = []
    for row in flat:  # Gauss-Jordan elimination gives each an input of its own
        own = int(np.abs(row).argmax())
        pivot = row / row[own]
        flat -= np.outer(flat[:, own], pivot)
        row[:] = pivot
        pivots.append(own)
    found = []
    for row, own in zip(flat, pivots, strict=True):
        others = [place for place in np.flatnonzero(np.abs(row) > 0.002).tolist() if place != own]
        if others and all(features[place]["kind"] == "value" for place in (own, *others)):
            weights = (-row * deviations[own] / deviations)[others].round(9)
            found.append(
                {
                    "input": features[own]["input"],
                    "others": [features[place]["input"] for place in others],
                    "numerator": [*weights.tolist(), float(means[own] - weights @ means[others])],
                    "denominator": [*(0.0 for _ in others), 1.0],
                    "is_log": False,
                }
            )
    return found


def _from_3(header: Header, arrays: Arrays) -> None:
    arrays["quantiles"] = _normal_quantiles(header["schema"], arrays)
    clusters, features = len(arrays["support/sizes"]), len(arrays["support/features"])
    arrays["support/boxes"] = np.tile([[-np.inf], [np.inf]], (clusters, 1, features))
    header["ties"] = _linear_ties(header["schema"], arrays)


def _fields_for_prose(outcome: Header) -> None:
    if folds := outcome.get("folds"):
        starts = {
            "forward in ": "forward",
            "by ": "by_group",
            "shuffled, ": "by_inputs",
            "": "shuffled",
        }
        start = next(filter(folds["method"].startswith, starts))
        folds["split"] = starts[start]
        folds["key"] = "" if "shuffled" in start or not start else folds["method"][len(start) :]
    if harder := outcome.get("harder"):
        harder["words"] = {
            "later_times": "for later times",
            "new_specimen": "for a new specimen",
            "other_stretches": "for rows from another part of the file",
        }[harder["case"]]
    for family in outcome.get("families", ()):
        family["is_distilled"] = family["family"].startswith("Gaussian process")


def _from_4(header: Header, arrays: Arrays) -> None:
    header["outcome"] |= {"advice": "", "bounds": {}}
    header["outcome"]["used_keras"] = header["outcome"]["optimizer"] != "lm"
    _fields_for_prose(header["outcome"])
    for scored in header["outcome"]["scored"].values():
        scored["changes"] = {}
    header["formula"], header["pairings"] = None, []
    for column in (*header["schema"]["inputs"], *header["schema"]["targets"]):
        low, high = column["low"], column["high"]  # a marker near them is now a number
        column["is_percent"], spare = False, column["spare_markers"]
        column["spare_markers"] = [m for m in spare if max(low - m, m - high) > 3 * (high - low)]
    if header["config"].get("optimizer") == "sgd":  # which kept its rate, whatever this key said
        header["config"].pop("schedule", None)
    if "resume/identity" in arrays:
        identity = json.loads(arrays["resume/identity"].tobytes())
        identity |= {"schedule": None, "dropout": [identity["dropout"]], "epochs": None}
        identity["patience"] = None
        arrays["resume/identity"] = np.frombuffer(json.dumps(identity).encode(), np.uint8)


_STEPS = (_from_1, _from_2, _from_3, _from_4)
FORMAT = len(_STEPS) + 1


def migrate(header: Header, arrays: Arrays) -> None:
    """In place."""
    for step in _STEPS[header["format"] - 1 :]:
        step(header, arrays)

"""From each earlier format to the next, so that the rest of the code reads only the newest."""

from collections.abc import Callable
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


_STEPS: dict[int, Callable[[Header, Arrays], None]] = {1: _from_1, 2: _from_2}
FORMAT = len(_STEPS) + 1


def migrate(header: Header, arrays: Arrays) -> None:
    """In place."""
    for version in range(header["format"], FORMAT):
        _STEPS[version](header, arrays)

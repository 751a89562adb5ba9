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


_STEPS: dict[int, Callable[[Header, Arrays], None]] = {1: _from_1}
FORMAT = len(_STEPS) + 1


def migrate(header: Header, arrays: Arrays) -> None:
    """In place."""
    for version in range(header["format"], FORMAT):
        _STEPS[version](header, arrays)

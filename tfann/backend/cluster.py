"""This process's place among the machines in TF_CONFIG, known without TensorFlow."""

import json
import os
from dataclasses import dataclass

from tfann.errors import TfannError


@dataclass(frozen=True)
class Cluster:
    jobs: tuple[tuple[str, int], ...]  # name and number of tasks, the chief's first
    is_chief: bool


def find_cluster() -> Cluster | None:
    try:
        spec = json.loads(os.environ.get("TF_CONFIG") or "{}")
        if not spec:
            return None
        jobs, kind, index = spec["cluster"], spec["task"]["type"], int(spec["task"]["index"])
        jobs[kind][index]
        sizes = tuple((name, len(jobs[name])) for name in ("chief", "worker") if name in jobs)
    except (ValueError, LookupError, TypeError) as error:
        raise TfannError(
            f"TF_CONFIG cannot be read ({error!r}). Expected JSON such as "
            '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}.'
        ) from None
    is_chief = kind == ("chief" if "chief" in jobs else "worker") and index == 0
    return Cluster(sizes, is_chief) if sum(size for _, size in sizes) > 1 else None

"""This process's place among the machines in TF_CONFIG, known without TensorFlow."""

import json
import os
from dataclasses import dataclass

from tfann.errors import TfannError


@dataclass(frozen=True)
class Cluster:
    workers: int
    is_chief: bool


def find_cluster() -> Cluster | None:
    try:
        spec = json.loads(os.environ.get("TF_CONFIG") or "{}")
        if not spec:
            return None
        jobs, kind, index = spec["cluster"], spec["task"]["type"], int(spec["task"]["index"])
        jobs[kind][index]
        workers = len(jobs.get("chief", ())) + len(jobs.get("worker", ()))
    except (ValueError, LookupError, TypeError) as error:
        raise TfannError(
            f"TF_CONFIG cannot be read ({error!r}). Expected JSON such as "
            '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}.'
        ) from None
    is_chief = kind == ("chief" if "chief" in jobs else "worker") and index == 0
    return Cluster(workers, is_chief) if workers > 1 else None

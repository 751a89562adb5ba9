"""`auto`'s NumPy work in a second process, while this one spends seconds importing Keras.

A thread would gain nothing, as the import holds the interpreter. The process hands back its
journal, which the job replays as it would a checkpoint; if it fails, the job does the work itself.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from threadpoolctl import threadpool_limits

from tfann.store.checkpoint import Journal
from tfann.training.session import Session


def would_pay() -> bool:
    is_plain_python = bool(sys.executable) and not hasattr(sys, "frozen")
    return is_plain_python and "keras" not in sys.modules and (os.cpu_count() or 1) > 1


def head_start(
    work: Callable[[Session], object], journal: Journal, wait: Callable[[], object]
) -> float:
    """Runs `work` beside `wait`, and adds its runs to the journal. Gives the work's seconds."""
    with tempfile.TemporaryFile() as task:
        pickle.dump((work, journal.runs), task)
        task.seek(0)
        # -P and the path make it this very tfann, whatever the working folder holds.
        path = os.pathsep.join(filter(None, [str(Path(__file__).parents[2]), *sys.path]))
        worker = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=task,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": path},
        )
    with worker:
        try:
            wait()
            answer = worker.communicate()[0]
        finally:
            worker.kill()
    try:
        runs, seconds = pickle.loads(answer)
    except (EOFError, pickle.UnpicklingError):
        return 0.0
    journal.runs |= runs
    return seconds


def _work() -> None:
    journal = Journal.blank()
    work, journal.runs = pickle.load(sys.stdin.buffer)
    with threadpool_limits(1, "blas"):
        work(session := Session(journal))
    pickle.dump((journal.runs, session.seconds), sys.stdout.buffer)


if __name__ == "__main__":
    _work()

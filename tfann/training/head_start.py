"""`auto`'s NumPy work in a second process, while this one spends seconds importing Keras.

A thread would gain nothing, as the import holds the interpreter. The process hands back its
journal, which the job replays as it would a checkpoint; if it fails, the job does the work itself.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from threadpoolctl import threadpool_limits

from tfann.store.checkpoint import Journal
from tfann.training.session import Session


def would_pay() -> bool:
    return "keras" not in sys.modules and (os.cpu_count() or 1) > 1


@contextmanager
def head_start(work: Callable[[Session], object], journal: Journal) -> Iterator[None]:
    """Runs `work` beside the block, and then adds its runs to the journal."""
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
            yield
            answer = worker.communicate()[0]
        finally:
            worker.kill()
    with suppress(EOFError, pickle.UnpicklingError):
        journal.runs |= pickle.loads(answer)


def _work() -> None:
    journal = Journal.blank()
    work, journal.runs = pickle.load(sys.stdin.buffer)
    with threadpool_limits(1, "blas"):
        work(Session(journal))
    pickle.dump(journal.runs, sys.stdout.buffer)


if __name__ == "__main__":
    _work()

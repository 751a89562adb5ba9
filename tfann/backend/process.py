"""What must be settled about this process before Keras is used. Nothing here imports it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from tfann.errors import TfannError

# Multiplications below which a GPU's launches and compiling cost more than it saves.
_GPU_RUN_WORK = 2e10
_GPU_STEP_WORK = 2e5
# Without XLA each operation is a launch of its own. A step then takes about a millisecond, in
# which a few CPU cores do this much.
_GPU_STEP_WORK_WITHOUT_XLA = 5e7
_FORKED_WITHOUT_EXEC = 0x40  # among Linux's flags of a process

may_start_gpus = ContextVar("may_start_gpus", default=True)


def gpu_pays(step_work: float, steps: int, with_xla: bool) -> bool:
    least = _GPU_STEP_WORK if with_xla else _GPU_STEP_WORK_WITHOUT_XLA
    return step_work >= least and step_work * steps >= _GPU_RUN_WORK


@contextmanager
def gpus_allowed(allowed: bool) -> Iterator[None]:
    """If they are not, and Keras is first imported in this block, it starts without GPUs."""
    token = may_start_gpus.set(allowed and may_start_gpus.get())
    try:
        yield
    finally:
        may_start_gpus.reset(token)


def _has_lost_its_threads() -> bool:
    """A fork inherits TensorFlow's thread pools, but not the threads that serve them."""
    own = Path("/proc/self")
    if not own.exists():
        return False
    flags = int((own / "stat").read_bytes().rpartition(b")")[2].split()[6])
    if not flags & _FORKED_WITHOUT_EXEC:
        return False
    for name in own.glob("task/*/comm"):
        with suppress(OSError):  # a thread may end meanwhile
            if name.read_bytes().startswith(b"tf_"):
                return False
    return True


def refuse_forked_tensorflow() -> None:
    eager = sys.modules.get("tensorflow.python.eager.context")
    context = eager.context_safe() if eager else None
    if getattr(context, "_initialized", False) and _has_lost_its_threads():
        raise TfannError(
            "This process is a fork of one that has used TensorFlow, which would hang here. "
            'Start workers with multiprocessing.get_context("spawn"), or fork before any use.'
        )

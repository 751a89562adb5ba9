"""What must be settled about this process before Keras is used. Nothing here imports it."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

from tfann.errors import TfannError

# Multiplications below which a GPU's launches and compiling cost more than it saves.
_GPU_RUN_WORK = 2e10
_GPU_STEP_WORK = 2e5
# Without XLA each operation is a launch of its own. A step then takes about a millisecond, in
# which a few CPU cores do this much.
_GPU_STEP_WORK_WITHOUT_XLA = 5e7
_FORKED_WITHOUT_EXEC = 0x40  # among Linux's flags of a process

T = TypeVar("T")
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


def shared(
    change: Callable[[], AbstractContextManager[T]],
) -> Callable[[], AbstractContextManager[T]]:
    """A change to the whole process, which the first thread in makes and the last one out undoes.

    If each did both, threads that overlap would restore one another's change for good.
    """
    lock, undo, users = threading.Lock(), ExitStack(), list[T]()

    @contextmanager
    def block() -> Iterator[T]:
        with lock:
            users.append(value := users[0] if users else undo.enter_context(change()))
        try:
            yield value
        finally:
            with lock:
                users.pop()
                if not users:
                    undo.close()

    return block


@shared
def one_blas_thread() -> AbstractContextManager[object]:
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, "blas")


def _has_lost_its_threads() -> bool:
    """A fork inherits a backend's thread pools, but not the threads that serve them."""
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


def _started_backend() -> str | None:
    eager = sys.modules.get("tensorflow.python.eager.context")
    if eager and getattr(eager.context_safe(), "_initialized", False):
        return "TensorFlow"
    # Another thread may be half way through the import.
    has_jax = getattr(sys.modules.get("jax._src.xla_bridge"), "backends_are_initialized", bool)()
    may_use_jax = os.environ.get("KERAS_BACKEND") == "jax" or "keras.src.backend.jax" in sys.modules
    return "JAX" if has_jax and may_use_jax else None


def refuse_forked_backend() -> None:
    if (backend := _started_backend()) and _has_lost_its_threads():
        raise TfannError(
            f"This process is a fork of one that has used {backend}, which would hang here. "
            'Start workers with multiprocessing.get_context("spawn"), or fork before any use.'
        )

"""Work in NumPy while Keras is imported, which takes seconds on one core."""

import sys
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from threading import Event
from typing import TypeVar

from tfann.training.session import Session

T = TypeVar("T")
# The import holds the interpreter, which NumPy needs back after each product.
_SWITCH_SECONDS = 1e-4


def meanwhile(
    start_keras: Callable[[], object], work: Callable[[Session], T], session: Session
) -> tuple[T, Session]:
    """The work's result, and the session with a clock that leaves out any wait for the import."""
    if "tfann.backend.devices" in sys.modules:
        start_keras()
        return work(session), session
    is_over = Event()

    def give_up_if_over(_: float) -> None:
        if is_over.is_set():
            raise CancelledError

    def timed() -> tuple[T, float]:
        # Progress is not shown, since the import holds standard error back.
        return work(replace(session, watcher=None, progress=give_up_if_over)), session.seconds

    pool, usual = ThreadPoolExecutor(1), sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        future = pool.submit(copy_context().run, timed)
        start_keras()
        sys.setswitchinterval(usual)
        result, seconds = future.result()
    finally:
        sys.setswitchinterval(usual)
        is_over.set()
        pool.shutdown()
    return result, replace(session, started=time.monotonic() - seconds)

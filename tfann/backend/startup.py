"""Importing this module imports Keras, without TensorFlow's start-up noise."""

import gc
import io
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, suppress

from tfann.backend.process import may_start_gpus, refuse_forked_backend, shared
from tfann.errors import TfannError, import_extra
from tfann.files import write_failure
from tfann.text import shown

# For each backend, the setting under which it does not even open the GPU's driver.
_CPU_ONLY = {"tensorflow": ("TF_ENABLED_DEVICE_TYPES", "CPU"), "jax": ("JAX_PLATFORMS", "cpu")}
_GROWTH = "TF_FORCE_GPU_ALLOW_GROWTH"
# Unless the user says otherwise: no chatter, and no claim on nearly all of a GPU's memory.
_DEFAULTS = {"TF_CPP_MIN_LOG_LEVEL": "3", "XLA_PYTHON_CLIENT_PREALLOCATE": "false", _GROWTH: "true"}


@shared
@contextmanager
def _diverted_errors() -> Iterator[Callable[[], object]]:
    """Gives what passes on all that was held back so far."""
    if sys.stderr is None or sys.__stderr__ is None:  # descriptor 2 may be someone's file
        with redirect_stderr(io.StringIO()):
            yield lambda: None
        return
    with suppress(OSError):
        sys.stderr.flush()
    with tempfile.TemporaryFile() as captured:
        saved = os.dup(2)
        os.dup2(captured.fileno(), 2)

        def pass_on() -> None:
            captured.seek(0)
            os.write(saved, captured.read())

        try:
            yield pass_on
        finally:
            with suppress(OSError):
                sys.stderr.flush()
            os.dup2(saved, 2)
            os.close(saved)


@contextmanager
def quiet() -> Iterator[None]:
    """Hold back what native code writes to standard error, unless the block is our fault."""
    with _diverted_errors() as pass_on:
        try:
            yield
        except Exception as error:
            if not isinstance(error, TfannError) and not write_failure(error):
                pass_on()
            raise


def _known(backend: str) -> str:
    if backend not in _CPU_ONLY:
        raise TfannError(
            f"Keras' backend is {shown(backend)}, and tfann runs on tensorflow or jax. "
            "Set KERAS_BACKEND to one of those before Keras is imported."
        )
    return backend


@contextmanager
def _environment(settings: dict[str, str]) -> Iterator[None]:
    """For the start alone, so that the user's program and its children see no change."""
    earlier = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            del os.environ[name]
        os.environ.update(earlier)


@contextmanager
def _uncollected() -> Iterator[None]:
    """The import makes a million lasting objects, which the collector would search many times."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _grow_memory_on_demand() -> None:
    """TensorFlow would read its variable for that only later, when it is gone."""
    import tensorflow as tf

    with suppress(RuntimeError, ValueError):  # the user's program has set the devices up
        for gpu in tf.config.list_physical_devices("GPU"):
            tf.config.experimental.set_memory_growth(gpu, True)


_backend = _known(os.environ.get("KERAS_BACKEND") or "tensorflow")
# A backend that the user's program has imported already keeps the devices that it has.
WITHOUT_GPUS = not may_start_gpus.get() and _backend not in sys.modules
_settings = {name: os.environ.get(name, value) for name, value in _DEFAULTS.items()}
_settings["KERAS_BACKEND"] = _backend
if WITHOUT_GPUS:
    _settings |= [_CPU_ONLY["tensorflow"], _CPU_ONLY[_backend]]

with quiet(), _environment(_settings), _uncollected():
    if _backend == "jax":
        import_extra("jax", "jax-gpu")
    import keras
    from keras import ops

    ON_JAX = _known(keras.backend.backend()) == "jax"
    if ON_JAX:
        sys.modules["jax"].devices()  # it reads its variables now
    if sys.modules.get("tensorflow") and not WITHOUT_GPUS and _settings[_GROWTH] == "true":
        _grow_memory_on_demand()


@contextmanager
def on_cpu() -> Iterator[None]:
    """For writing and checking exports: a GPU's TF32 products keep only three digits."""
    refuse_forked_backend()
    with quiet(), keras.device("cpu:0"):
        yield


__all__ = ["ON_JAX", "WITHOUT_GPUS", "keras", "on_cpu", "ops", "quiet"]

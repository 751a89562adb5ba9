"""Where the loop runs, and compiling it for that place."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfann.backend.process import gpu_pays
from tfann.backend.startup import ON_JAX, WITHOUT_GPUS, quiet
from tfann.errors import SettingError, TfannError
from tfann.notes import announce

if ON_JAX:
    import jax
else:
    import tensorflow as tf

    # Each network is compiled for its own shape, which TensorFlow mistakes for a slip.
    tf.get_logger().addFilter(lambda record: "function retracing" not in record.getMessage())

_WIDE_LAYER = 64  # units
_gpu_is_simulated = ContextVar("gpu_is_simulated", default=False)


@contextmanager
def gpu_plan_on_cpu() -> Iterator[None]:
    """Let the CPU stand in for a GPU, so that all that is compiled for one can be run anywhere."""
    token = _gpu_is_simulated.set(True)
    try:
        yield
    finally:
        _gpu_is_simulated.reset(token)


def gpu_count() -> int:
    if _gpu_is_simulated.get():
        return 1
    with quiet():
        if ON_JAX:
            return sum(device.platform == "gpu" for device in jax.devices())
        return len(tf.config.get_visible_devices("GPU"))


def has_real_gpu() -> bool:
    return not _gpu_is_simulated.get() and gpu_count() > 0


@dataclass(frozen=True)
class Device:
    is_gpu: bool
    is_simulated: bool = False

    @property
    def hardware(self) -> str:
        return "GPU" if self.is_gpu and not self.is_simulated else "CPU"

    @property
    def name(self) -> str:
        return "GPU's plan on the CPU" if self.is_simulated else self.hardware

    def favours_xla(self, widest_layer: int) -> bool:
        """With AVX-512, oneDNN multiplies wide layers far faster than XLA does."""
        simd: Any = np.show_config(mode="dicts").get("SIMD Extensions", {})
        found = str(simd.get("baseline", []) + simd.get("found", []))
        has_only_avx2 = re.search("AVX2|X86_V3", found) and not re.search("AVX512|X86_V4", found)
        return self.is_gpu or widest_layer < _WIDE_LAYER or bool(has_only_avx2)

    def put(self, array: np.ndarray) -> Any:
        if ON_JAX:
            return jax.device_put(array, jax.devices(self.hardware.lower())[0])
        with tf.device(self.hardware):
            return tf.identity(array)

    def compile(self, function: Callable[..., Any], xla: bool) -> Callable[..., Any]:
        """JAX always goes through XLA."""
        if ON_JAX:
            # Tuning Triton's products takes many seconds, and they are no faster than cuBLAS here.
            options = {"xla_gpu_enable_triton_gemm": False} if self.hardware == "GPU" else None
            compiled = jax.jit(function, compiler_options=options)
        else:
            compiled = tf.function(function, jit_compile=xla, autograph=False)

        def call(*arguments: Any) -> list[np.ndarray]:
            with self._active(), _memory_errors(self.hardware):
                return [np.asarray(result) for result in compiled(*arguments)]

        return call

    @contextmanager
    def _active(self) -> Iterator[None]:
        """Full float32 products: a GPU's default, TF32, keeps three digits."""
        if ON_JAX:
            place = jax.devices(self.hardware.lower())[0]
            with jax.default_device(place), jax.default_matmul_precision("highest"):
                yield
            return
        if self.is_gpu:
            tf.config.experimental.enable_tensor_float_32_execution(False)
        with tf.device(self.hardware):
            yield


@contextmanager
def _memory_errors(device: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if "ResourceExhausted" in type(error).__name__ or "RESOURCE_EXHAUSTED" in str(error):
            raise TfannError(
                f"The {device} ran out of memory. Set a smaller `batch_size`, such as 1024, "
                "or narrower layers."
            ) from None
        raise


_STARTED_WITHOUT = "an earlier run on the CPU started Keras in this process without GPUs"


def _why_no_gpu() -> str:
    if WITHOUT_GPUS:
        return f"{_STARTED_WITHOUT}; start a new process, or train on the GPU first"
    if ON_JAX:
        return 'JAX finds none: it needs an NVIDIA driver and `pip install ".[jax-gpu]"`'
    if not tf.test.is_built_with_cuda():
        return "this TensorFlow was built without CUDA"
    return (
        "TensorFlow finds none: it needs an NVIDIA driver, the CUDA libraries of "
        '`pip install ".[gpu]"`, and CUDA_VISIBLE_DEVICES must not hide the card'
    )


def choose_device(wanted: str, step_work: float, steps: int, with_xla: bool) -> Device:
    """`wanted` is the key `device`. `with_xla` says whether XLA would compile a GPU's loop."""
    pays = gpu_pays(step_work, steps, with_xla or ON_JAX)
    if wanted == "cpu" or (wanted == "auto" and not pays):
        return Device(is_gpu=False)
    if gpu_count():
        return Device(is_gpu=True, is_simulated=_gpu_is_simulated.get())
    if wanted == "gpu":
        raise SettingError(
            "device", f"is gpu, but {_why_no_gpu()}. Use `device: auto` to run anyway."
        )
    if WITHOUT_GPUS:
        announce(f"No GPU is looked for, because {_STARTED_WITHOUT}.")
    return Device(is_gpu=False)

"""Where the loop runs, and compiling it for that place."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from tfann.config.keys import Config
from tfann.errors import TfannError
from tfann.keras_io.startup import ON_JAX, quiet

if ON_JAX:
    import jax
else:
    import tensorflow as tf

    # Each network is compiled for its own shape, which TensorFlow mistakes for a slip.
    tf.get_logger().addFilter(lambda record: "function retracing" not in record.getMessage())

# Multiplications in a step, and in a run, below which a GPU's launches and compiling cost more
# than it saves.
_GPU_STEP_WORK, _GPU_RUN_WORK = 2e5, 2e10


@cache
def gpu_count() -> int:
    with quiet():
        if ON_JAX:
            return sum(device.platform == "gpu" for device in jax.devices())
        return len(tf.config.list_logical_devices("GPU"))


@dataclass(frozen=True)
class Device:
    is_gpu: bool

    @property
    def name(self) -> str:
        return "GPU" if self.is_gpu else "CPU"

    def favours_xla(self, widest_layer: int) -> bool:
        """With AVX-512, oneDNN multiplies wide layers far faster than XLA does."""
        simd: Any = np.show_config(mode="dicts").get("SIMD Extensions", {})
        found = str(simd.get("baseline", []) + simd.get("found", []))
        has_only_avx2 = re.search("AVX2|X86_V3", found) and not re.search("AVX512|X86_V4", found)
        return self.is_gpu or widest_layer < 64 or bool(has_only_avx2)

    def put(self, array: np.ndarray) -> Any:
        if ON_JAX:
            return jax.device_put(array, jax.devices(self.name.lower())[0])
        with tf.device(self.name):
            return tf.identity(array)

    def compile(self, function: Callable[..., Any], xla: bool) -> Callable[..., Any]:
        """JAX always goes through XLA."""
        if ON_JAX:
            # Tuning Triton's products takes many seconds, and they are no faster than cuBLAS here.
            options = {"xla_gpu_enable_triton_gemm": False} if self.is_gpu else None
            compiled = jax.jit(function, compiler_options=options)
        else:
            compiled = tf.function(function, jit_compile=xla, autograph=False)

        def call(*arguments: Any) -> list[np.ndarray]:
            with self._active(), _memory_errors(self.name):
                return [np.asarray(result) for result in compiled(*arguments)]

        return call

    @contextmanager
    def _active(self) -> Iterator[None]:
        """Full float32 products: a GPU's default, TF32, keeps three digits."""
        if ON_JAX:
            with jax.default_matmul_precision("highest"):
                yield
            return
        if self.is_gpu:
            tf.config.experimental.enable_tensor_float_32_execution(False)
        with tf.device(self.name):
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


def choose_device(config: Config, step_work: float, steps: int) -> Device:
    if config.device == "gpu" and not gpu_count():
        if ON_JAX:
            reason = "JAX finds none: it needs its CUDA plugin and an NVIDIA driver"
        elif tf.test.is_built_with_cuda():
            reason = (
                "TensorFlow finds none: it needs an NVIDIA driver, the CUDA libraries of "
                '`pip install ".[gpu]"`, and CUDA_VISIBLE_DEVICES must not hide the card'
            )
        else:
            reason = "this TensorFlow was built without CUDA"
        raise config.error("device", f"is gpu, but {reason}. Use `device: auto` to run anyway.")
    pays = step_work >= _GPU_STEP_WORK and step_work * steps >= _GPU_RUN_WORK
    return Device(config.device == "gpu" or (config.device == "auto" and pays and gpu_count() > 0))

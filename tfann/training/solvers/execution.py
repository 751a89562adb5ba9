"""Where and how a descent is compiled. Each function here makes one decision."""

from dataclasses import dataclass

import numpy as np

from tfann.backend.devices import Device, choose_device
from tfann.backend.process import gpu_pays
from tfann.backend.replicas import Replicas, local_replicas
from tfann.backend.startup import ON_JAX
from tfann.training.problem import Problem
from tfann.training.session import Session
from tfann.training.solvers.dense_graph import Graph

_INTERVALS = (1000, 500, 100, 10)  # steps between checks
_INTERVAL_WORK = 2e11  # multiplications: some seconds on a CPU
_INTERVAL_VALUES = 1.2e7  # from disk, which are held twice while the next are read
_FLOAT64_WORK = 20_000  # below this, a step's time is all overhead and precision is free
# On a GPU each turn of the loop waits for the host, but unrolling takes seconds to compile.
_UNROLLED_STEPS, _LONG_RUN = 20, 10_000
_THIN_ON_GPU = 4  # inputs or units, up to which a fused sum beats a call to cuBLAS


@dataclass(frozen=True)
class Workload:
    batch: int
    steps: int  # about how many there will be
    interval: int | None = None  # between checks; None for the usual
    # The job's only network is worth exact arithmetic, a long compilation and several devices.
    is_sole_network: bool = True


@dataclass(frozen=True)
class Execution:
    batch: int
    interval: int
    device: Device
    replicas: Replicas | None
    dtype: type[np.floating]
    xla: bool
    stride: int  # steps that are compiled as one piece
    thin: int

    @property
    def place(self) -> str:
        return f"{self.device.name} x {self.replicas.size}" if self.replicas else self.device.name


def _interval(wanted: int | None, step_work: int, values_from_disk: int) -> int:
    """As wanted, or the longest that is neither a long wait nor a large block from disk."""
    affordable = (
        steps
        for steps in _INTERVALS
        if steps * step_work <= _INTERVAL_WORK and steps * values_from_disk <= _INTERVAL_VALUES
    )
    usual = next(affordable, _INTERVALS[-1])
    return min(wanted or usual, usual if values_from_disk else _INTERVALS[0])


def _replicas(device: Device, step_work: int, load: Workload, session: Session) -> Replicas | None:
    if session.cluster or not load.is_sole_network:
        return session.cluster
    # Several GPUs share a step without XLA, so for a small one a single GPU is faster.
    is_left_to_us = device.is_gpu and session.device == "auto"
    if is_left_to_us and not gpu_pays(step_work, load.steps, with_xla=False):
        return None
    return local_replicas(device)


def _dtype(device: Device, step_work: int, load: Workload) -> type[np.floating]:
    is_free = step_work < _FLOAT64_WORK and not ON_JAX and not device.is_gpu
    return np.float64 if is_free and load.is_sole_network else np.float32


def _stride(device: Device, xla: bool, load: Workload) -> int:
    pays = device.is_gpu and xla and load.is_sole_network and load.steps >= _LONG_RUN
    return _UNROLLED_STEPS if pays else 1


def plan_execution(problem: Problem, graph: Graph, load: Workload, session: Session) -> Execution:
    batch = min(load.batch, problem.row_count)
    step_work = batch * len(graph.pace)
    values_from_disk = batch * problem.on_disk.width if problem.on_disk else 0
    may_use_xla = session.may_use_xla and not session.cluster
    device = choose_device(session.device, step_work, load.steps, may_use_xla)
    replicas = _replicas(device, step_work, load, session)
    xla = may_use_xla and not replicas and device.favours_xla(max(graph.stack.sizes))
    return Execution(
        batch=batch,
        interval=_interval(load.interval, step_work, values_from_disk),
        device=device,
        replicas=replicas,
        dtype=_dtype(device, step_work, load),
        xla=xla,
        stride=_stride(device, xla, load),
        thin=_THIN_ON_GPU if device.is_gpu else 0,
    )

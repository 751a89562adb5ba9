"""Several devices or machines that share each step, through tf.distribute."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from tfann.backend.cluster import Cluster, find_cluster
from tfann.backend.devices import Device
from tfann.backend.startup import ON_JAX
from tfann.errors import TfannError

if not ON_JAX:
    import tensorflow as tf


class Replicas:
    def __init__(self, strategy: Any, cluster: Cluster | None) -> None:
        self.strategy, self.cluster = strategy, cluster
        self.size: int = strategy.num_replicas_in_sync
        self._first = tf.function(lambda values: self._summed(_if_first, values), autograph=False)

    def _summed(self, part: Callable[..., Any], *arguments: Any) -> Any:
        def replica() -> Any:
            context = tf.distribute.get_replica_context()
            return context.all_reduce("SUM", part(context.replica_id_in_sync_group, *arguments))

        return self.strategy.experimental_local_results(self.strategy.run(replica))[0]

    def shared(self, gradient: Callable[..., Any]) -> Callable[..., Any]:
        """The same gradient, with each replica taking every n-th row of the batch."""

        def part(replica: Any, weights: Any, batch: list[Any]) -> Any:
            return gradient(weights, [rows[..., replica :: self.size] for rows in batch])

        return lambda weights, batch: self._summed(part, weights, batch)

    def agree(self, values: np.ndarray) -> np.ndarray:
        """The chief's values, so that all workers decide alike."""
        return self._first(tf.constant(values, tf.float64)).numpy() if self.cluster else values

    @contextmanager
    def failures(self) -> Iterator[None]:
        try:
            yield
        except tf.errors.OpError as error:
            if not self.cluster:
                raise
            raise TfannError(
                f"Contact with another worker was lost ({type(error).__name__}). Start all "
                "workers again, with --resume to go on from the last checkpoint."
            ) from None


def _if_first(replica: Any, values: Any) -> Any:
    return tf.where(tf.equal(replica, 0), values, tf.zeros_like(values))


@cache
def _join(cluster: Cluster, seconds: float) -> Replicas:
    from tensorflow.core.protobuf.config_pb2 import ConfigProto
    from tensorflow.python.eager import context

    # The strategy sets this service up itself, but with no limit on a worker that never starts.
    job = type(ConfigProto().experimental.coordination_config.coordinated_job_list.add())
    context.context().configure_coordination_service(
        "standalone",
        f"/job:{cluster.jobs[0][0]}/task:0",
        cluster_register_timeout_in_ms=int(seconds * 1000),
        coordinated_jobs=[job(name=name, num_tasks=count) for name, count in cluster.jobs],
    )
    context.context().coordination_service.cluster_register_with_barrier = True
    options = tf.distribute.experimental.CommunicationOptions(timeout_seconds=seconds)
    try:
        return Replicas(tf.distribute.MultiWorkerMirroredStrategy(None, options), cluster)
    except (tf.errors.OpError, RuntimeError, ValueError) as error:
        raise TfannError(
            f"Not every worker in TF_CONFIG joined ({str(error).partition('.')[0]}). Start the "
            "same command on each of them, check their addresses, or raise `worker_timeout`."
        ) from None


def join_cluster(seconds: float) -> Replicas | None:
    """Must come before any other use of TensorFlow in the process."""
    cluster = find_cluster()
    if cluster and ON_JAX:
        raise TfannError("TF_CONFIG needs the TensorFlow backend. Unset it, or KERAS_BACKEND.")
    return _join(cluster, seconds) if cluster else None


@cache  # a second strategy would reuse the first one's collective keys
def local_replicas(device: Device) -> Replicas | None:
    names = [] if ON_JAX else [d.name for d in tf.config.list_logical_devices(device.hardware)]
    return Replicas(tf.distribute.MirroredStrategy(names), None) if len(names) > 1 else None

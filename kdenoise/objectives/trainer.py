"""What our trainers share: batches in a fixed order, and a `fit` that works across machines.

Across machines, Keras fails on any batch that is a tuple, and on logs that are scalars
(keras-team/keras#20585). And its own worker threads skip a varying number of batches after
it has peeked at the data, which would make runs differ.
"""

from __future__ import annotations

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import keras
from keras import ops

from kdenoise.architectures.custom_layers import Tensor
from kdenoise.datasets.patches import Patches
from kdenoise.objectives.devices import on_tensorflow


class Trainer(keras.Model):
    """A model that trains its `denoiser` on batches that are one tensor each."""

    denoiser: keras.Model

    def _spans_machines(self) -> bool:
        if not on_tensorflow():
            return False
        import tensorflow as tf

        strategy = self.distribute_strategy
        cluster = isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)
        return cluster and strategy.num_replicas_in_sync > len(strategy.extended.worker_devices)

    def compute_metrics(self, *args: Any, **kwargs: Any) -> dict[str, Tensor]:
        logs = self.get_metrics_result()
        if self._spans_machines():
            return {name: ops.reshape(value, (1,)) for name, value in logs.items()}
        return logs

    def fit(self, x: Any = None, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        if isinstance(x, Patches):
            kwargs |= {"steps_per_epoch": len(x), "shuffle": False}
            batches = x.window(x.first, len(x) * kwargs.get("epochs", 1))
            x = _as_bare_tensors(batches) if on_tensorflow() else _ReadAhead(batches)
        return super().fit(x, *args, **kwargs)


class _ReadAhead(keras.utils.PyDataset):
    """The same batches, with the next few being made in threads."""

    def __init__(self, batches: Patches) -> None:
        super().__init__()
        self.batches, self.depth = batches, 2 * batches.workers
        self.pool = ThreadPoolExecutor(batches.workers)
        self.coming: dict[int, Future[Any]] = {}

    def __len__(self) -> int:
        return len(self.batches)

    def __getitem__(self, index: int) -> Any:
        self.coming = {
            ahead: self.coming.get(ahead) or self.pool.submit(self.batches.__getitem__, ahead)
            for ahead in range(index, index + self.depth)
        }
        return self.coming[index].result()


def _as_bare_tensors(batches: Patches) -> Any:
    import tensorflow as tf

    shape = (None, *batches[0].shape[1:])

    def batch(index: Tensor) -> Tensor:
        return tf.ensure_shape(tf.numpy_function(batches.__getitem__, [index], tf.float32), shape)

    options = tf.data.Options()
    options.autotune.enabled = False  # see `Patches`
    options.threading.private_threadpool_size = batches.workers
    dataset = tf.data.Dataset.range(len(batches)).map(batch, num_parallel_calls=batches.workers)
    return dataset.prefetch(2).with_options(options)

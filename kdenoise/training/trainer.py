"""What `fit` needs in order to run across several machines (keras-team/keras#20585).

There it fails on any batch that is a tuple, and on logs that are scalars.
"""

from __future__ import annotations

from typing import Any

import keras
from keras import ops

from kdenoise.architectures.custom_layers import Tensor
from kdenoise.training.datasets import Patches
from kdenoise.training.devices import on_tensorflow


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
        if isinstance(x, Patches) and self._spans_machines():
            kwargs["steps_per_epoch"] = len(x)
            x = _as_bare_tensors(x, len(x) * kwargs.get("epochs", 1))
        return super().fit(x, *args, **kwargs)


def _as_bare_tensors(data: Patches, steps: int) -> Any:
    """Keras would wrap each batch of a PyDataset in a tuple."""
    import tensorflow as tf

    window = data.window(data.first, steps)
    shape = (None, *window[0].shape[1:])

    def batch(index: Tensor) -> Tensor:
        return tf.ensure_shape(tf.numpy_function(window.__getitem__, [index], tf.float32), shape)

    options = tf.data.Options()
    options.autotune.enabled = False  # see `Patches`
    batches = tf.data.Dataset.range(steps).map(batch, num_parallel_calls=data.workers)
    return batches.prefetch(2).with_options(options)

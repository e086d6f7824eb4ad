"""Handing batches to `fit` in a fixed order, with the next few being made meanwhile.

Keras's own threads skip a varying number of batches after it has peeked at the data, which would
make runs differ. And across machines it fails on any batch that is a tuple
(keras-team/keras#20585), so on TensorFlow each batch is a bare tensor.
"""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from typing import Any

import keras
import numpy as np

from kdenoise.architectures.custom_layers import Tensor
from kdenoise.datasets.patches import Patches
from kdenoise.objectives.replicas import on_tensorflow

_PREFETCH = 2


def most_read_ahead(batches: Patches) -> int:
    """How many batches can lie ready before the first step."""
    return 2 * batches.workers + _PREFETCH + 1


def from_patches(batches: Patches) -> Any:
    if not on_tensorflow():
        return _ReadAhead(batches)
    import tensorflow as tf

    shape = (None, *batches[0].shape[1:])

    def batch(index: Tensor) -> Tensor:
        return tf.ensure_shape(tf.numpy_function(batches.__getitem__, [index], tf.float32), shape)

    dataset = tf.data.Dataset.range(len(batches)).map(batch, num_parallel_calls=batches.workers)
    return _prefetched(dataset, batches.workers)


def from_stream(batches: Iterator[np.ndarray]) -> Any:
    first = next(batches)  # made here, so that an error in the data is raised as it is
    if not on_tensorflow():
        return ((batch,) for batch in chain([first], batches))
    import tensorflow as tf

    spec = tf.TensorSpec((None, None, None, first.shape[-1]), tf.float32)
    dataset = tf.data.Dataset.from_generator(lambda: chain([first], batches), output_signature=spec)
    return _prefetched(dataset, 2)


def _prefetched(dataset: Any, threads: int) -> Any:
    import tensorflow as tf

    options = tf.data.Options()
    options.autotune.enabled = False  # see `Patches`
    options.threading.private_threadpool_size = threads
    return dataset.prefetch(_PREFETCH).with_options(options)


class _ReadAhead(keras.utils.PyDataset):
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

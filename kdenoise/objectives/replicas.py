"""The replicas of the active tf.distribute strategy. Other backends have one."""

import keras
import numpy as np


def on_tensorflow() -> bool:
    return keras.backend.backend() == "tensorflow"


def replicas() -> int:
    if not on_tensorflow():
        return 1
    import tensorflow as tf

    return int(tf.distribute.get_strategy().num_replicas_in_sync)


def on_every_replica(value: int) -> list[int]:
    """What each replica, on whichever machine, has for this value."""
    if replicas() == 1:
        return [value]
    import tensorflow as tf

    strategy = tf.distribute.get_strategy()
    values = strategy.experimental_distribute_values_from_function(
        lambda _: tf.constant([value], tf.int64)
    )
    return np.asarray(strategy.gather(values, axis=0)).tolist()


def spans_machines(strategy: object) -> bool:
    import tensorflow as tf

    return isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy) and (
        strategy.num_replicas_in_sync > len(strategy.extended.worker_devices)
    )

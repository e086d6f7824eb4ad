"""Where training runs, and in what precision. TensorFlow is imported only as the backend."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import keras
import numpy as np


def on_tensorflow() -> bool:
    return keras.backend.backend() == "tensorflow"


@cache
def _default_strategy() -> Any:
    import tensorflow as tf

    if "TF_CONFIG" in os.environ:
        return tf.distribute.MultiWorkerMirroredStrategy()
    if len(tf.config.list_logical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return None


def scope() -> AbstractContextManager[Any]:
    """The caller's strategy if one is active; else all machines in TF_CONFIG, or all GPUs."""
    if not on_tensorflow():
        return nullcontext()
    import tensorflow as tf

    strategy = None if tf.distribute.has_strategy() else _default_strategy()
    return strategy.scope() if strategy else nullcontext()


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


def has_bfloat16() -> bool:
    """Whether the device computes in bfloat16 natively: recent GPUs, and recent CPUs on oneDNN."""
    if not on_tensorflow():
        return any(name.startswith(("gpu", "tpu")) for name in keras.distribution.list_devices())
    import tensorflow as tf

    if gpus := tf.config.get_visible_devices("GPU"):
        details = map(tf.config.experimental.get_device_details, gpus)
        return all(each.get("compute_capability", (0, 0)) >= (8, 0) for each in details)
    cpu = Path("/proc/cpuinfo")
    one_dnn = os.environ.get("TF_ENABLE_ONEDNN_OPTS", "1") == "1"  # on by default for such CPUs
    return one_dnn and cpu.exists() and "avx512_bf16" in cpu.read_text()

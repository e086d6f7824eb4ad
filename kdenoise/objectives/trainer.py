"""What our trainers share: batches in a fixed order, and a `fit` that works across machines."""

from typing import Any

import keras
from keras import ops

from kdenoise.architectures.custom_layers import Tensor
from kdenoise.datasets.patches import Patches
from kdenoise.objectives import feeding
from kdenoise.objectives.replicas import on_tensorflow, spans_machines


class Trainer(keras.Model):
    """A model that trains its `denoiser` on batches that are one tensor each."""

    denoiser: keras.Model

    def prepare(self, data: Patches) -> Patches:
        """The data as this trainer needs it."""
        return data

    def compute_metrics(
        self, x: Tensor, y: Tensor, y_pred: Tensor, sample_weight: Tensor = None
    ) -> dict[str, Tensor]:
        if y is not None:
            return super().compute_metrics(x, y, y_pred, sample_weight)
        logs = self.get_metrics_result()
        # Across machines, Keras fails on logs that are scalars (keras-team/keras#20585).
        if on_tensorflow() and spans_machines(self.distribute_strategy):
            return {name: ops.reshape(value, (1,)) for name, value in logs.items()}
        return logs

    def fit(self, x: Any = None, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        if isinstance(x, Patches):
            kwargs |= {"steps_per_epoch": len(x), "shuffle": False}
            x = feeding.from_patches(x.window(x.first, len(x) * kwargs.get("epochs", 1)))
        return super().fit(x, *args, **kwargs)

"""Learning from (noisy, clean) pairs."""

from __future__ import annotations

import keras
from keras import ops

from kdenoise.architectures.custom_layers import Tensor
from kdenoise.objectives.trainer import Trainer


@keras.saving.register_keras_serializable(package="kdenoise")
def log_mse(clean: Tensor, denoised: Tensor) -> Tensor:
    """Each image's log of its mean squared error, so that every noise level counts alike.

    The floor keeps nearly clean images from drowning the others' gradients.

    >>> log_mse(ops.zeros((2, 8, 8, 1)), ops.ones((2, 8, 8, 1))).shape[0]
    2
    """
    return ops.log(ops.mean(ops.square(denoised - clean), axis=(1, 2, 3)) + 2e-4)


def interior_log_mse(clean: Tensor, denoised: Tensor) -> Tensor:
    """`log_mse` with less weight on the edges, which an unpadded autoencoder can only guess."""
    edge = min(4, clean.shape[1] // 4)
    inner = (slice(None), *[slice(edge, clean.shape[1] - edge)] * 2)
    return 0.75 * log_mse(clean[inner], denoised[inner]) + 0.25 * log_mse(clean, denoised)


class Supervised(Trainer):
    """Trains a denoiser with the compiled loss, on noisy and clean side by side in one tensor."""

    def __init__(self, denoiser: keras.Model) -> None:
        super().__init__()
        self.denoiser = denoiser
        self.built = True

    def call(self, batch: Tensor, training: bool = False) -> Tensor:
        return self.denoiser(ops.split(batch, 2, axis=-1)[0], training=training)

    def compute_loss(
        self,
        x: Tensor = None,
        y: None = None,
        y_pred: Tensor = None,
        sample_weight: None = None,
        training: bool = True,
    ) -> Tensor:
        return super().compute_loss(x, ops.split(x, 2, axis=-1)[1], y_pred, training=training)

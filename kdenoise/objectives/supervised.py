"""Learning from (noisy, clean) pairs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import keras
from keras import ops

from kdenoise.architectures.custom_layers import Tensor
from kdenoise.architectures.description import image_shape
from kdenoise.datasets.patches import Patches, supervised_dataset
from kdenoise.objectives.objective import Decisions, Inputs, Objective, Scorer, Settings
from kdenoise.objectives.scoring import psnr_scorer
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


def logit_cross_entropy(clean: Tensor, logits: Tensor) -> Tensor:
    return keras.losses.binary_crossentropy(clean, logits, from_logits=True)


class Supervised(Trainer):
    """Trains a denoiser with the compiled loss, on its input and its target side by side."""

    def __init__(self, denoiser: keras.Model) -> None:
        super().__init__()
        self.denoiser, self.channels = denoiser, image_shape(denoiser)[2]
        self.built = True

    def call(self, batch: Tensor, training: bool = False) -> Tensor:
        return self.denoiser(batch[..., : self.channels], training=training)

    def compute_loss(
        self,
        x: Tensor = None,
        y: None = None,
        y_pred: Tensor = None,
        sample_weight: None = None,
        training: bool = True,
    ) -> Tensor:
        return super().compute_loss(x, x[..., self.channels :], y_pred, training=training)


@dataclass(frozen=True)
class SupervisedObjective(Objective):
    """Clean images, with their noisy partners or with a synthetic noise."""

    loss: Callable[[Tensor, Tensor], Tensor] = log_mse
    augment: bool = True  # turn and flip the patches
    gray_share: float = 0  # of colour samples with "mixed" noise
    on_logits: bool = False  # the loss takes what goes into the last layer, a sigmoid

    refuses: ClassVar[Mapping[str, str]] = {"blur": "that is a setting of n2bec"}

    def dataset(self, inputs: Inputs, settings: Settings) -> Patches:
        if inputs.clean is None:
            raise ValueError(
                "this network needs clean images (--clean); n2bec and noise2noise do without"
            )
        if inputs.noisy is not None and inputs.validation is not None:
            raise ValueError(
                "validation images get the training noise, and pairs have none to give; "
                "leave out --validation, and score the result with `kdenoise evaluate`"
            )
        return supervised_dataset(
            inputs.clean,
            settings.noise if inputs.noisy is None else None,
            noisy=inputs.noisy,
            clip=settings.clip and not str(settings.noise).startswith("mixed"),  # it clips itself
            augment=self.augment,
            gray_share=self.gray_share,
            neighbors=inputs.neighbors,
            adaptive=inputs.adaptive,
            **inputs.patches(settings),
        )

    def trainer(
        self, denoiser: keras.Model, settings: Settings, total_steps: int, decisions: Decisions
    ) -> tuple[Trainer, Any]:
        if self.on_logits:  # so that a saturated pixel has a gradient on every backend
            denoiser = keras.Model(denoiser.input, denoiser.get_layer("denoised").input)
        return Supervised(denoiser), self.loss

    def scorer(self, data: Patches, inputs: Inputs, settings: Settings) -> Scorer:
        if inputs.validation is None:
            return psnr_scorer(data, "psnr")
        inputs = replace(inputs, clean=inputs.validation, channels=data.channels)
        return psnr_scorer(self.dataset(inputs, replace(settings, seed=0)), "val_psnr")

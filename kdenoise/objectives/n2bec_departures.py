"""Where `N2BeC` can depart from its paper. With all of them off, each method is the paper's."""

from dataclasses import dataclass, fields

import keras
from keras import ops

from kdenoise.architectures.custom_layers import Tensor


def l1(image: Tensor, target: Tensor) -> Tensor:
    return ops.mean(ops.abs(image - target))


@dataclass(frozen=True)
class Departures:
    """These arguments of `N2BeC`, which describes them."""

    warm_start: bool
    anchor_weight: float
    random_signs: bool
    rms: bool
    clip: bool

    @classmethod
    def of(cls, trainer: keras.Model) -> Departures:
        return cls(*(getattr(trainer, field.name) for field in fields(cls)))

    @property
    def first_stage_of_l_c(self) -> int:
        return 0 if self.warm_start else 1

    def estimate(self, denoised: Tensor) -> Tensor:
        """Ŷ. With a warm start, no loss pulls it toward the blur."""
        return ops.stop_gradient(denoised) if self.warm_start else denoised

    def synthesize(self, clean: Tensor, noise: Tensor) -> Tensor:
        """d = c + ñ."""
        if self.random_signs:  # the same signs at each step will do, as the patches change
            noise = ops.where(keras.random.uniform(ops.shape(noise), seed=0) < 0.5, noise, -noise)
        return ops.clip(clean + noise, 0, 1) if self.clip else clean + noise

    def distance(self, restored: Tensor, clean: Tensor) -> Tensor:
        """L_C."""
        if not self.rms:
            return l1(restored, clean)
        return ops.mean(ops.sqrt(ops.mean(ops.square(restored - clean), axis=(1, 2, 3)) + 1e-6))

    def anchor(self, denoised: Tensor, at_start: Tensor) -> Tensor:
        """L_A, which the paper does not have."""
        return l1(denoised, at_start) if self.anchor_weight else ops.zeros(())

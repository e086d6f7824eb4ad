"""Noise2Noise (Lehtinen and others, 2018): other exposures of a scene stand in for the clean one.

Their noise cannot be predicted from this plane's, so the least squared error lies at the scene.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import keras
import numpy as np
from keras import ops

from kdenoise.architectures.custom_layers import Tensor
from kdenoise.datasets.image_set import ImageSet, keep_loaded, usual_channels
from kdenoise.datasets.neighbor_sampler import as_planes, neighbor_sampler
from kdenoise.datasets.patches import Patches
from kdenoise.datasets.sources import read_stacks
from kdenoise.objectives import scoring
from kdenoise.objectives.objective import Decisions, Inputs, Objective, Scorer, Scores, Settings
from kdenoise.objectives.supervised import Supervised
from kdenoise.objectives.trainer import Trainer

_HELD_OUT_PATCHES = 128
_MOTION_DOUBT = 0.05  # of the held-out loss; a network can learn the faults of alignment too


def weighted_mse(target_and_weight: Tensor, denoised: Tensor) -> Tensor:
    """Only a plain square keeps the mean: an absolute or log error would lose sparse photons."""
    target, weight = target_and_weight[..., :-1], target_and_weight[..., -1:]
    return ops.mean(weight * ops.square(denoised - target), axis=(1, 2, 3))


class Noise2NoiseObjective(Objective):
    """Stacks or repeated exposures, and nothing clean."""

    refuses: ClassVar[Mapping[str, str]] = {
        "clean": "it learns from noisy images alone; with clean partners, train fast_unet",
        "noise": "it learns the noise of the noisy images",
        "blur": "that is a setting of n2bec",
        "validation": "it holds out a part of the noisy images by itself",
    }

    def dataset(self, inputs: Inputs, settings: Settings) -> Patches:
        if inputs.noisy is None:
            raise ValueError("noise2noise needs noisy stacks or repeated exposures (--noisy)")
        stacks = keep_loaded(read_stacks(inputs.noisy))
        planes, pairs = as_planes(stacks)
        images = ImageSet(
            planes,
            patch_size=settings.patch_size,
            channels=inputs.channels or usual_channels(stacks),
            adaptive=inputs.adaptive,
        )
        return Patches(neighbor_sampler(images, pairs), settings.batch_size, settings.seed, None)

    def explain(self, data: Patches, decisions: Decisions) -> list[str]:
        planes, moving = len(data.images.stacks), data.sampler.moving_planes
        return [f"Noise2Noise: {planes} planes have a related neighbour, {moving} with motion"]

    def trainer(
        self, denoiser: keras.Model, settings: Settings, total_steps: int, decisions: Decisions
    ) -> tuple[Trainer, Any]:
        return Supervised(denoiser), weighted_mse

    def scorer(self, data: Patches, inputs: Inputs, settings: Settings) -> Scorer:
        held_out = data.with_sampler(replace(data.sampler, held_out=True))
        batch = scoring.fixed_batch(held_out, _HELD_OUT_PATCHES)
        noisy, target = data.split(batch)
        share = max(float(np.mean(target[..., -1] > 0)), 1e-9)

        def score(model: keras.Model) -> Scores:
            losses = ops.convert_to_numpy(weighted_mse(target, scoring.run(model, noisy)))
            return {"held_out_loss": float(losses.mean()) / share}

        return score

    def verdict(self, data: Patches, before: Scores, after: Scores) -> list[str]:
        start, end = before["held_out_loss"], after["held_out_loss"]
        outcome = "Training helped" if end < start else "Training did not help; keep that model"
        if data.sampler.moving_planes and (1 - _MOTION_DOUBT) * start < end < start:
            outcome = "Misalignment in a moving scene can give a gain this small; keep that model"
        return [
            f"Held-out loss: {end:.4f}, and {start:.4f} for the starting model. {outcome}",
            "Both take single planes. On a stack, the default also uses the neighbours, and "
            "usually does better",
        ]

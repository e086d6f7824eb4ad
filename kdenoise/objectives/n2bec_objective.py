"""N2BeC as an objective of `train`: its data, and what it decides from the noise."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import keras
import numpy as np

from kdenoise.architectures.description import image_shape
from kdenoise.architectures.n2bec_networks import build_noise_extractor
from kdenoise.datasets.image_set import is_8_bit
from kdenoise.datasets.patches import Patches, supervised_dataset
from kdenoise.objectives import noise_probes, scoring
from kdenoise.objectives.n2bec import N2BeC
from kdenoise.objectives.n2bec_data import n2bec_dataset
from kdenoise.objectives.objective import (
    SCRATCH,
    Decisions,
    Inputs,
    Objective,
    Scorer,
    Scores,
    Settings,
)
from kdenoise.objectives.trainer import Trainer

ANCHOR_WEIGHT = 2.0
_WARM_SPLIT = (250, 750, 100)
_PATCHES_JUDGED = 128
_HANDLED = 0.01  # a denoiser that leaves less than this share of a noise already knows it
_WHITE = 0.05  # noise that is less correlated than this loses nothing by random signs


@dataclass(frozen=True)
class N2BeCObjective(Objective):
    """Noisy images, and any clean ones. With no field set, it is the paper's method."""

    warm_start: bool = False  # with flat noisy patches and varied clean ones, it is much quicker
    anchors_known_noise: bool = False
    fits_loss_to_noise: bool = False  # random signs or the RMS loss, and clipping for 8 bits

    refuses: ClassVar[Mapping[str, str]] = {"noise": "it learns the noise of the noisy images"}

    def dataset(self, inputs: Inputs, settings: Settings) -> Patches:
        if inputs.noisy is None:
            raise ValueError("n2bec needs noisy images (--noisy)")
        # The median is for sparse noise, and the flattest patches are those without it.
        flattest = self.warm_start and settings.blur != "median"
        data = n2bec_dataset(
            inputs.noisy,
            inputs.clean,
            candidates=4 if flattest else 1,
            augment=self.warm_start,
            **inputs.patches(settings),
        )
        return data.prepared(settings.blur, inputs.adaptive)

    def decide(self, denoiser: keras.Model, data: Patches, settings: Settings) -> Decisions:
        decisions: Decisions = {"clip": None if settings.clip else False}
        if not (self.anchors_known_noise or self.fits_loss_to_noise):
            return decisions
        batches = data.window(0, math.ceil(_PATCHES_JUDGED / data.batch_size))
        noisy = np.concatenate(list(batches))[..., : data.channels]
        if self.anchors_known_noise and settings.start != SCRATCH:
            # Adding extracted noise to another image is wrong for impulses and for noise that
            # follows the signal. For a new noise there is nothing better, but it would spoil a
            # known one.
            known = noise_probes.share_left_by(partial(scoring.run, denoiser), noisy) < _HANDLED
            decisions["anchor_weight"] = ANCHOR_WEIGHT if known else 0.0
        if self.fits_loss_to_noise:
            white = noise_probes.correlation(noisy) < _WHITE
            decisions |= {"random_signs": white, "rms": not white}
            # Clipping pays only in long runs, and only 8-bit images have a known white.
            if settings.clip and is_8_bit(data.images.stacks):
                decisions["clip"] = True
        return decisions

    def explain(self, data: Patches, decisions: Decisions) -> list[str]:
        anchor, signs = decisions.get("anchor_weight"), decisions.get("random_signs")
        loss = "root mean square" if decisions.get("rms") else "mean absolute"
        lines = [
            f"N2BeC: {'an' if anchor else 'no'} anchor, {'' if signs else 'no '}random signs, "
            f"and the {loss} error as its loss"
        ]
        if "random_signs" in decisions:
            lines.append(f"The noise is {'white' if signs else 'alike in neighbouring pixels'}")
        if anchor:
            lines.append(
                "The starting model already removes this noise, so N2BeC cannot improve on it, and "
                "the anchor keeps the result close to it. Use that model as it is, or train "
                "noise2noise if you have stacks or repeated exposures"
            )
        elif anchor is not None:
            lines.append("The starting model leaves some of this noise, which N2BeC will learn")
        return lines

    def trainer(
        self, denoiser: keras.Model, settings: Settings, total_steps: int, decisions: Decisions
    ) -> tuple[Trainer, Any]:
        extractor = build_noise_extractor((None, None, image_shape(denoiser)[2]))
        warm = {"warm_start": True, "split": _WARM_SPLIT} if self.warm_start else {}
        arguments: dict[str, Any] = {"blur": settings.blur} | warm | decisions
        return N2BeC(denoiser, extractor, total_steps, **arguments), None

    def scorer(self, data: Patches, inputs: Inputs, settings: Settings) -> Scorer:
        pair = inputs.validation
        if pair is None:
            return lambda model: {}
        if isinstance(pair, str | os.PathLike | np.ndarray) or len(pair) != 2:
            raise ValueError(
                "n2bec has no noise to add to clean images, so it validates on pairs: "
                "--validation NOISY CLEAN, or validation=(noisy, clean)"
            )
        sizes = replace(inputs, channels=data.channels).patches(replace(settings, seed=0))
        # On the scale of white where there is one, so that the figure is the usual PSNR.
        pairs = supervised_dataset(pair[1], noisy=pair[0], adaptive=inputs.adaptive, **sizes)
        if is_8_bit(pairs.images.stacks):
            pairs = pairs.with_sampler(replace(pairs.sampler, images=pairs.images.in_range(False)))
        return scoring.psnr_scorer(pairs, "val_psnr")

    def verdict(self, data: Patches, before: Scores, after: Scores) -> list[str]:
        if not after:
            return []
        start, end = before["val_psnr"], after["val_psnr"]
        lines = [f"Validation PSNR: {end:.2f} dB, and {start:.2f} dB for the starting model"]
        return lines + ["Training did not improve on the starting model"] * (end <= start)

"""The PSNR that a run reports as it goes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import keras
import numpy as np

from kdenoise.datasets.patches import Patches, SupervisedPatches
from kdenoise.datasets.sources import Source
from kdenoise.pixels.metrics import psnr
from kdenoise.training import recipes

_PATCHES = 64


def validator(
    recipe: recipes.Recipe, data: Patches, images: Source | None, model: keras.Model
) -> Callable[[], dict[str, float]]:
    """A function that scores the model as it is then, always on the same patches and noise.

    It logs `val_psnr` for validation images, `psnr` for the training images, and nothing
    where no clean reference exists.
    """
    if images is not None:
        if not isinstance(data, SupervisedPatches) or data.noise is None:
            raise ValueError("validation images get the training noise, so they need --noise")
        data = recipes.dataset(replace(recipe, seed=0), images, None, data.channels, model)
    if not isinstance(data, SupervisedPatches):
        return dict
    fixed = data.window(1 << 30, 1)
    fixed.batch_size = _PATCHES
    noisy, clean = np.split(fixed[0], 2, axis=-1)

    def score() -> dict[str, float]:
        denoised = keras.ops.convert_to_numpy(model(noisy))
        each = [min(psnr(*pair, data_range=1), 60) for pair in zip(clean, denoised, strict=True)]
        return {"psnr" if images is None else "val_psnr": float(np.mean(each))}

    return score

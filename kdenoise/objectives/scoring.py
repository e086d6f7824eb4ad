"""Scores on fixed patches, which a run reports as it goes."""

import keras
import numpy as np

from kdenoise.datasets.patches import Patches
from kdenoise.objectives.objective import Scorer, Scores
from kdenoise.pixels.metrics import psnr

_PATCHES = 64
_UNREACHED_STEP = 1 << 30
_MOST_DB = 60  # or a few patches without noise would decide the mean


def fixed_batch(data: Patches, size: int = _PATCHES) -> np.ndarray:
    """Samples that are the same each time, and that no step of training gets."""
    return data.sampler.batch(_UNREACHED_STEP, size, data.seed)


def run(model: keras.Model, images: np.ndarray) -> np.ndarray:
    return keras.ops.convert_to_numpy(model(images))


def psnr_scorer(pairs: Patches, name: str) -> Scorer:
    noisy, clean = pairs.split(fixed_batch(pairs))

    def score(model: keras.Model) -> Scores:
        both = zip(clean, run(model, noisy), strict=True)
        return {name: float(np.mean([min(psnr(*pair, data_range=1), _MOST_DB) for pair in both]))}

    return score

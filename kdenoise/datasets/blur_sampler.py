"""N2BeC's samples: a noisy patch, its blur, and a clean patch of another image."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from kdenoise.datasets.image_set import ImageSet
from kdenoise.datasets.samplers import Sampler
from kdenoise.datasets.sources import Stack
from kdenoise.noise import scenes
from kdenoise.noise.fields import turn

BLURS = ("gaussian", "median")
_MARGIN = 15  # the paper blurs with a kernel of 31


def blurred_target(patch: np.ndarray, blur: str) -> np.ndarray:
    size = 2 * _MARGIN + 1
    if blur == "gaussian":
        return cv2.GaussianBlur(patch, (size, size), 0).reshape(patch.shape)
    # OpenCV takes a median this large of 8-bit pixels only.
    low, step = patch.min(), max(float(np.ptp(patch)), 1e-12) / 255
    levels = np.rint((patch - low) / step).astype(np.uint8)
    return cv2.medianBlur(levels, size).reshape(patch.shape) * np.float32(step) + low


def _detail(patch: np.ndarray) -> float:
    """How much of a patch is picture: coarse contrast, against the fine contrast of noise."""
    coarse = cv2.GaussianBlur(patch, (0, 0), 2).reshape(patch.shape)
    fine = float(np.mean(np.square(patch - coarse)))
    broad = cv2.blur(coarse, (15, 15)).reshape(patch.shape)
    return (float(np.mean(np.square(coarse - broad))) + 1e-9) / (fine + 1e-9)


@dataclass(frozen=True)
class BlurSampler(Sampler):
    """X, Y_b and c."""

    clean: ImageSet
    candidates: int
    augment: bool
    blur: str = BLURS[0]

    def stacks(self) -> list[Stack]:
        return [*self.images.stacks, *self.clean.stacks]

    def sample(self, number: int, seed: int, rng: Generator) -> np.ndarray:
        numbers = range(number * self.candidates, (number + 1) * self.candidates)
        options = [self.images.patch(n, seed, rng, _MARGIN) for n in numbers]
        inner = np.s_[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
        noisy = min(options, key=lambda patch: _detail(patch[inner])) if options[1:] else options[0]
        # Noisy patches keep their direction, because rain and stripes have one.
        clean = turn(self.clean.patch(number, seed, rng), rng)
        clean = np.clip(scenes.sharp(clean, rng), 0, 1) if self.augment else clean
        return np.concatenate([noisy[inner], blurred_target(noisy, self.blur)[inner], clean], -1)

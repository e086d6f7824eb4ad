"""N2BeC's batches: noisy patches, their blurs, and clean patches of other images."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from typing import Self

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from kdenoise.datasets.image_set import ImageSet, keep_loaded, usual_channels
from kdenoise.datasets.patches import Patches
from kdenoise.datasets.sources import Source, read_stacks, stock_photos
from kdenoise.noise import scenes
from kdenoise.noise.fields import turn

BLURS = ("gaussian", "median")
_MARGIN = 15  # the paper blurs with a kernel of 31
_PATCHES_JUDGED = 128
_BLOCK = 32
_FLAT = 0.05  # the share of patches that are taken to hold noise and no picture
_NEIGHBOURS = ((0, 1, 0), (1, 0, 0), (1, 1, 0), (0, 2, 0), (2, 0, 0), (0, 0, 1))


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


def _contrast(patches: np.ndarray) -> np.ndarray:
    return np.stack([patch - blurred_target(patch, "gaussian") for patch in patches])


def _block_powers(patches: np.ndarray) -> np.ndarray:
    """The power of the contrast in each block. A busy picture has flat blocks, if no flat patch."""
    side = min(_BLOCK, patches.shape[1])
    blocks = sliding_window_view(_contrast(patches), (side, side), axis=(1, 2))[:, ::side, ::side]
    return blocks.var(axis=(3, 4, 5)).ravel()


class N2BeCPatches(Patches):
    """Batches that hold X, Y_b and c side by side on the channel axis."""

    def __init__(
        self,
        noisy: ImageSet,
        clean: ImageSet,
        batch_size: int,
        seed: int,
        steps: int | None,
        candidates: int,
        augment: bool,
    ) -> None:
        super().__init__(noisy, batch_size, seed, steps)
        self.clean, self.candidates, self.augment = clean, candidates, augment
        self.blur, self.packed = BLURS[0], True

    def prepared(self, blur: str, adaptive: bool) -> Self:
        """The same data with a trainer's blur, in its denoiser's pixel range."""
        data = copy.copy(self)
        data.images, data.clean = self.images.in_range(adaptive), self.clean.in_range(adaptive)
        data.blur = blur
        return data

    def sample(self, number: int, rng: Generator) -> np.ndarray:
        numbers = range(number * self.candidates, (number + 1) * self.candidates)
        options = [self.images.patch(n, self.seed, rng, _MARGIN) for n in numbers]
        inner = np.s_[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
        noisy = min(options, key=lambda patch: _detail(patch[inner])) if options[1:] else options[0]
        # Noisy patches keep their direction, because rain and stripes have one.
        clean = turn(self.clean.patch(number, self.seed, rng), rng)
        clean = np.clip(scenes.sharp(clean, rng), 0, 1) if self.augment else clean
        return np.concatenate([noisy[inner], blurred_target(noisy, self.blur)[inner], clean], -1)

    def _some_noisy(self) -> np.ndarray:
        """Noisy patches to judge the noise by, without those that are constant."""
        batches = self.window(0, math.ceil(_PATCHES_JUDGED / self.batch_size))
        noisy = np.concatenate(list(batches))[..., : self.channels]
        return noisy[_contrast(noisy).var(axis=(1, 2, 3)) > 1e-8]

    def share_left_by(self, denoiser: Callable[[np.ndarray], np.ndarray]) -> float:
        """The share of the noise's power that a denoiser leaves, judged without clean images.

        Where a picture is flat, all of its contrast is noise. So this is a low quantile, over
        blocks, of the contrast after denoising against the contrast before.
        """
        noisy = self._some_noisy()
        if not len(noisy):
            return 0.0
        before, after = _block_powers(noisy), _block_powers(denoiser(noisy))
        return float(np.quantile((after + 1e-12) / (before + 1e-12), _FLAT))

    def correlation(self) -> float:
        """How alike the noise is in neighbouring pixels or channels: near 0 if it is white."""
        noisy = self._some_noisy()
        if not len(noisy):
            return 0.0
        noise, axes = _contrast(noisy), (1, 2, 3)
        shifts = [shift for shift in _NEIGHBOURS if shift[2] < self.channels]
        products = [np.mean(noise * np.roll(noise, shift, axes), axes) for shift in shifts]
        return float(np.quantile(np.abs(products).max(axis=0) / noise.var(axes), _FLAT))


def n2bec_dataset(
    noisy_images: Source,
    clean_images: Source | None = None,
    *,
    patch_size: int = 64,
    batch_size: int = 16,
    channels: int | None = None,
    candidates: int = 1,
    augment: bool = False,
    steps: int | None = None,
    seed: int = 0,
) -> N2BeCPatches:
    """Batches for `N2BeC.fit`.

    Args:
        noisy_images: A folder, a file, an array, or a list of them. One image is enough, and
            each plane of a stack is a sample.
        clean_images: Any clean images, unrelated to those. By default, scikit-image's photos.
        patch_size: The side of the random square crops.
        batch_size: Over all replicas together.
        channels: 1 or 3. By default, what most of the noisy images have.
        candidates: Each noisy patch is the flattest of this many, so that less of the picture
            is taken for noise. The paper has 1.
        augment: Vary the clean patches' tones and colours. The paper does not.
        steps: Batches in an epoch. By default, the epochs of a `fit` share `total_steps`.
        seed: The same seed gives the same batches.

    >>> n2bec_dataset(np.zeros((80, 80), np.uint8), batch_size=2)[0].shape
    (2, 64, 64, 3)
    """
    noisy = keep_loaded(read_stacks(noisy_images))
    clean = keep_loaded(read_stacks(stock_photos() if clean_images is None else clean_images))
    channels = channels or usual_channels(noisy)
    sets = [
        ImageSet(stacks, patch_size=patch_size, channels=channels, adaptive=True)
        for stacks in (noisy, clean)
    ]
    return N2BeCPatches(sets[0], sets[1], batch_size, seed, steps, candidates, augment)

"""What can be told about a noise without clean images: where a picture is flat, all is noise."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kdenoise.datasets.blur_sampler import blurred_target

_BLOCK = 32
_FLAT = 0.05  # the share of patches that are taken to hold noise and no picture
_NEIGHBOURS = ((0, 1, 0), (1, 0, 0), (1, 1, 0), (0, 2, 0), (2, 0, 0), (0, 0, 1))


def _contrast(patches: np.ndarray) -> np.ndarray:
    return np.stack([patch - blurred_target(patch, "gaussian") for patch in patches])


def _block_powers(patches: np.ndarray) -> np.ndarray:
    """The power of the contrast in each block. A busy picture has flat blocks, if no flat patch."""
    side = min(_BLOCK, patches.shape[1])
    blocks = sliding_window_view(_contrast(patches), (side, side), axis=(1, 2))[:, ::side, ::side]
    return blocks.var(axis=(3, 4, 5)).ravel()


def _not_constant(patches: np.ndarray) -> np.ndarray:
    return patches[_contrast(patches).var(axis=(1, 2, 3)) > 1e-8]


def share_left_by(denoiser: Callable[[np.ndarray], np.ndarray], patches: np.ndarray) -> float:
    """The share of the noise's power that a denoiser leaves.

    It is a low quantile, over blocks, of the contrast after denoising against that before.
    """
    noisy = _not_constant(patches)
    if not len(noisy):
        return 0.0
    before, after = _block_powers(noisy), _block_powers(denoiser(noisy))
    return float(np.quantile((after + 1e-12) / (before + 1e-12), _FLAT))


def correlation(patches: np.ndarray) -> float:
    """How alike the noise is in neighbouring pixels or channels: near 0 if it is white."""
    noisy = _not_constant(patches)
    if not len(noisy):
        return 0.0
    noise, axes = _contrast(noisy), (1, 2, 3)
    shifts = [shift for shift in _NEIGHBOURS if shift[2] < noisy.shape[-1]]
    products = [np.mean(noise * np.roll(noise, shift, axes), axes) for shift in shifts]
    return float(np.quantile(np.abs(products).max(axis=0) / noise.var(axes), _FLAT))

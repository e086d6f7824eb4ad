"""Holding back the part of a network's change that is its own error, and not noise.

A network changes even a clean edge by a small share of its contrast. In a photo that is lost in
the noise or the rounding, but in quiet deep data it can be many times the noise.
"""

from __future__ import annotations

import cv2
import numpy as np

_OWN_ERROR = 0.006  # as a share of the contrast nearby
_NEAR, _AROUND = 7, 5  # radii, in pixels: of that contrast, and of the change's usual size
_SPIKE = 10  # times the usual change
REACH = _NEAR + _AROUND


def restrained(image: np.ndarray, change: np.ndarray, impulses: np.ndarray | None) -> np.ndarray:
    """The change, faded where it is no larger than the network's own error, and without spikes.

    A spike is a lone change far above those around it: a star or a dot that was taken for an
    impulse. The pixels in `impulses` are known to be such, and keep their change.
    """

    def same(result: np.ndarray) -> np.ndarray:
        return result.reshape(image.shape)

    size = same(cv2.medianBlur(np.abs(change), 5))
    # The median size of Gaussian values is two thirds of their σ.
    usual = 1.5 * same(cv2.blur(size, (2 * _AROUND - 3,) * 2)) + np.float32(1e-30)
    square = np.ones((2 * _NEAR + 1,) * 2, np.uint8)
    contrast = same(cv2.morphologyEx(image, cv2.MORPH_GRADIENT, square)).max(-1, keepdims=True)
    trust = 1 - np.square(np.minimum(_OWN_ERROR * contrast, usual) / usual)
    # Beyond the limit, the change falls back to nothing.
    excess = np.maximum(np.abs(change) - _SPIKE / 2 * usual, 0)
    kept = trust * np.sign(change) * np.maximum(np.abs(change) - 2 * excess, 0)
    return kept if impulses is None else np.where(impulses, change, kept)

"""Choosing the quality at which a lossy input gives an output of about its size."""

from bisect import bisect_right
from collections.abc import Callable, Sequence

import numpy as np

_GROWTH = 1.2  # a little more than the input, since each encoding loses something
_BLOCK, _BLOCKS = 64, 8  # the sample is 8×8 blocks of 64×64 pixels, on every codec's grid


def fitting_level(
    pixels: np.ndarray,
    nbytes: int,
    encode: Callable[[np.ndarray, int], bytes],
    levels: Sequence[int],
) -> int:
    """The best of the rising `levels` that needs about `nbytes`, or else the first."""
    sample = np.ascontiguousarray(pixels[np.ix_(*map(_spread, pixels.shape[:2]))])
    allowed = _GROWTH * nbytes * sample.size / pixels.size
    return levels[bisect_right(levels, allowed, lo=1, key=lambda at: len(encode(sample, at))) - 1]


def _spread(length: int) -> np.ndarray:
    if length <= _BLOCK * _BLOCKS:
        return np.arange(length)
    starts = (2 * np.arange(_BLOCKS) + 1) * (length // _BLOCK) // (2 * _BLOCKS) * _BLOCK
    return (starts[:, None] + np.arange(_BLOCK)).ravel()

"""Rounding results to integers without losing a signal of a few counts, or less than one."""

import numpy as np

from kdenoise.pixels.ranges import cast
from kdenoise.pixels.survey import Survey

_FEW = 16  # counts; above it, plain rounding moves a region's mean by 3 % at most
_FEW_IN_COLOUR = 4  # for 8 bits, where most dark images in colour are night photos
_DARK = 64  # an 8-bit image with brighter parts is a picture, and its shadows are not counts
_HIGHEST_OFFSET = 50_000  # beyond it, float32 is too coarse for fractions of a count
# Steps of the R2 sequence, which spreads thresholds evenly over any small region.
_STEPS = 0.5698402909980532, 0.7548776662466927


def low_counts(dtype: np.dtype, survey: Survey) -> np.ndarray | None:
    """By channel, the value below which rounding would lose signal; None if there is none."""
    if dtype.kind == "f":
        return None
    if dtype.itemsize == 1:
        level = np.full(len(survey.high), _FEW if len(survey.high) == 1 else _FEW_IN_COLOUR)
        return level if (survey.high < _DARK).all() else None
    # A detector's offset lies near the lowest values. Few counts above it mean little noise.
    few = (survey.noise < _FEW**0.5) & (survey.low < _HIGHEST_OFFSET)
    level = np.where(few, survey.low + 2 * survey.noise, 0) + _FEW
    return level if (survey.low < level).any() else None


def rounded(
    values: np.ndarray, dtype: np.dtype, low_counts: np.ndarray | None, corner: tuple[int, int]
) -> np.ndarray:
    """`cast`, but low counts round up or down by a fixed pattern that keeps their mean.

    `corner` is where the values lie in their plane. They are overwritten.
    """
    if low_counts is not None:
        down, across = (
            ((start + np.arange(side)) * step % 1).astype(np.float32)
            for start, side, step in zip(corner, values.shape, _STEPS, strict=False)
        )
        pattern = down[:, None, None] + across[:, None]
        whole = np.floor(values)
        whole += values - whole > pattern - np.floor(pattern)
        np.copyto(values, whole, where=values < low_counts)
    return cast(values, dtype)

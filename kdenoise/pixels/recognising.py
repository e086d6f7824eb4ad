"""Telling kinds of data apart, from the `sample_blocks` of a plane."""

import numpy as np

from kdenoise.pixels.survey import roughness_of

# The growth of the noise's variance, and the photons in the bright parts, that mark linear light.
_LINEAR_GROWTH, _LINEAR_PHOTONS = 12, 40
_FEWEST_BLOCKS = 64  # to judge by


def _likeness(blocks: np.ndarray) -> np.ndarray:
    """By direction: how much more alike neighbours are than pixels two apart; 1 for white noise."""
    pairs = []
    with np.errstate(all="ignore"):
        for rows in (blocks, blocks.swapaxes(1, 2)):
            near, far = (np.square(rows[:, step:] - rows[:, :-step]) for step in (1, 2))
            pairs.append(far.mean() / near.mean() if far.size else np.nan)
    return np.array(pairs)


def is_mosaic(blocks: np.ndarray) -> bool:
    """Whether a pattern of 2×2 pixels dominates, as in a colour sensor's frame."""
    return blocks.shape[-1] >= _FEWEST_BLOCKS and bool((_likeness(blocks) < 0.6).any())


def is_drawing(blocks: np.ndarray) -> bool:
    """Whether a plane is made of a few flat inks, as pixel art is. Noise would make them many.

    Counts of photons are few too, but they are evenly spaced, and seldom equal above the ground.
    """
    inked = (blocks != blocks.min()).any(axis=0)[:, 1:]
    same = (blocks[:, :, 1:] == blocks[:, :, :-1]).all(axis=0) & inked
    if blocks.shape[-1] < _FEWEST_BLOCKS or same.sum() <= 0.35 * inked.sum():
        return False
    levels = [np.unique(channel) for channel in blocks]
    if max(map(len, levels)) > 64 or _has_specks(blocks):
        return False
    with np.errstate(all="ignore"):
        steps = [np.diff(each) / np.diff(each).min() for each in levels if len(each) > 3]
        return any(np.median(each) > 1.15 for each in steps)


def _has_specks(blocks: np.ndarray) -> bool:
    """Whether flat parts have many lone pixels of both black and white, as impulses give."""
    centre, left = blocks[:, 1:-1, 1:-1], blocks[:, 1:-1, :-2]
    others = blocks[:, 1:-1, 2:], blocks[:, :-2, 1:-1], blocks[:, 2:, 1:-1]
    lone = np.logical_and.reduce([centre != left, *(other == left for other in others)])
    ends = blocks.min(), blocks.max()
    return all((lone & (centre == end)).sum() > 0.001 * lone.size for end in ends)


def is_dim_measurement(blocks: np.ndarray) -> bool:
    """Whether white noise dominates, and has not been cut off at black or white.

    The local mean of such data is already right. With clipping or impulses, it is not.
    """
    if not (_likeness(blocks) < 1.25).all():
        return False
    at_black, at_white = (
        np.mean(blocks == end((1, 2, 3), keepdims=True)) for end in (blocks.min, blocks.max)
    )
    if at_black > 0.45:  # mostly pixels without a photon
        return True
    whole_counts = len(np.unique(blocks)) <= 32
    return bool(at_white < 0.002 and (at_black < 0.002 or whole_counts))


def has_8_bits(blocks: np.ndarray, ends: np.ndarray) -> bool:
    """Whether a plane with these extremes holds an 8-bit picture, in whatever dtype and units."""
    levels = np.unique(blocks)
    with np.errstate(over="ignore"):
        span = float(ends.max()) - float(ends.min())
        return 32 < len(levels) <= 256 and bool(span < 256 * np.diff(levels).min())


def black_of_linear_light(blocks: np.ndarray, least: np.ndarray) -> np.ndarray | None:
    """If noise grows with brightness as in bright linear light: where it would vanish, by channel.

    The root of the distance from that value has about the same noise everywhere.
    """
    blacks, votes = [], 0
    for channel, lowest in zip(blocks, least, strict=True):
        roughness = roughness_of(channel)
        means, roughness = channel.mean(axis=(0, 1))[roughness > 0], roughness[roughness > 0]
        if len(means) < 100:
            return None
        parts = np.array_split(np.argsort(means), 10)
        dark, bright = (means[parts[end]].mean() for end in (0, -1))
        calm, rough = (np.quantile(roughness[parts[end]], 0.25) / 1.55 for end in (0, -1))
        growth = max((rough / calm) ** 2, 2)
        blacks.append(min(dark - (bright - dark) / (growth - 1), lowest - calm))
        votes += growth > _LINEAR_GROWTH and ((bright - blacks[-1]) / rough) ** 2 > _LINEAR_PHOTONS
    return np.array(blacks) if 2 * votes > len(blocks) else None

"""A quick look at a plane: where the bulk of its values lies, and how noisy its calm parts are."""

import math
from dataclasses import dataclass

import numpy as np

_BLOCKS = 1024
_TAIL = 0.005  # the share of the sample on each side that is not part of the bulk
_ROOM_SPANS, _ROOM_SIGMAS = 2, 60  # how far beyond the bulk a value must lie to be far out
_GAP_SPANS, _GAP_SIGMAS = 8, 200  # how wide an empty stretch of values must be to end the bulk


@dataclass(frozen=True)
class Survey:
    """Each field has one float64 for each channel."""

    low: np.ndarray
    high: np.ndarray
    noise: np.ndarray  # σ, if the noise is white; 0 where none was found

    @classmethod
    def of(cls, blocks: np.ndarray) -> Survey:
        """Takes the `sample_blocks` of a plane."""
        with np.errstate(over="ignore", invalid="ignore"):
            return cls(*np.array([_measure(channel) for channel in blocks]).T)

    def limits(self) -> tuple[np.ndarray, np.ndarray]:
        """Values beyond these are so far out that a network's errors near them exceed the noise."""
        with np.errstate(over="ignore"):
            room = np.maximum(_ROOM_SPANS * (self.high - self.low), _ROOM_SIGMAS * self.noise)
            room[self.noise == 0] = np.inf
            return self.low - room, self.high + room


def sample_blocks(plane: np.ndarray, side: int = 4) -> np.ndarray:
    """Small blocks from all over a plane, as float64 (channels, rows, columns, blocks)."""
    height, width, _ = plane.shape
    rows = min(height, max(side, side**2 // width))
    columns = min(width, max(side, side**2 // height))
    down, across = height // rows, width // columns
    step = max(1, down * across // _BLOCKS)
    while math.gcd(step, down * across) > 1:  # so that the sample does not follow rows or columns
        step += 1
    tops, lefts = np.divmod(np.arange(0, down * across, step), across)
    ys, xs = np.ogrid[:rows, :columns]
    blocks = plane[tops * rows + ys[..., None], lefts * columns + xs[..., None]]
    return np.moveaxis(blocks, -1, 0).astype(np.float64, order="C")


def roughness_of(blocks: np.ndarray) -> np.ndarray:
    """Each block's mean second difference, to which a slope adds nothing."""
    bends = [np.diff(blocks, 2, axis).reshape(-1, blocks.shape[-1]) for axis in (0, 1)]
    return np.abs(np.concatenate(bends)).sum(axis=0) / max(1, sum(map(len, bends)))


def _measure(blocks: np.ndarray) -> tuple[float, float, float]:
    roughness = roughness_of(blocks)
    # Constant blocks are borders, fills or blown highlights, however many of them there are.
    varied = np.isfinite(roughness) & (roughness > 0)
    if not varied.any():
        return blocks.min(), blocks.max(), 0
    # White noise has a roughness of 1.95 σ, and of 1.25 σ in the calmest tenth of the blocks.
    noise = np.sort(roughness[varied])[varied.sum() // 10] / 1.25
    values = _around_the_median(np.sort(blocks[..., varied], axis=None), noise)
    tail = int(_TAIL * len(values))
    return values[tail], values[-1 - tail], noise


def _around_the_median(values: np.ndarray, noise: float) -> np.ndarray:
    """Sorted values, without those that a wide gap parts from the middle ones."""
    middle, gaps = len(values) // 2, np.diff(values)
    wide = np.flatnonzero(gaps > _GAP_SIGMAS * noise)
    ends = wide[np.argsort(gaps[wide])[::-1][:8]]
    # Try the narrowest bulk first: between the nearest two of those gaps, then of one fewer...
    for count in range(len(ends), 0, -1):
        below, above = ends[:count][ends[:count] < middle], ends[:count][ends[:count] >= middle]
        part = values[below.max(initial=-1) + 1 : above.min(initial=len(values)) + 1]
        if 3 * len(part) > len(values) and gaps[ends[count - 1]] > _GAP_SPANS * np.ptp(part):
            return part
    return values

"""Whether denoising did next to nothing to a picture."""

import numpy as np

from kdenoise.files.picture import Picture

_SAMPLES = 20_000
_OF_DETAIL = 0.1  # of the usual step between neighbours; removing plain noise changes as much
_OF_RANGE = 0.002  # half a level of 8 bits


def barely_changed(before: Picture, after: Picture, strength: float) -> bool:
    """True if the change is small beside the finest detail, or is within rounding."""
    stacks = (each.layout.stacks(each.pixels) for each in (before, after))
    return all(_is_slight(old, new, strength) for old, new in zip(*stacks, strict=True))


def _is_slight(old: np.ndarray, new: np.ndarray, strength: float) -> bool:
    where = np.unravel_index(np.random.default_rng(0).integers(old.size, size=_SAMPLES), old.shape)
    beside = (*where[:-2], np.abs(where[-2] - 1) % old.shape[-2], where[-1])
    samples = np.array([old[where], old[beside], new[where]], float)
    values, neighbours, results = samples[:, np.isfinite(samples).all(axis=0)]
    if not values.size:
        return True
    allowed = _OF_DETAIL * np.median(abs(values - neighbours))
    if old.dtype.kind != "f":
        allowed = max(allowed, min(0.5, _OF_RANGE * np.ptp(values)))
    return bool(np.sqrt(np.square(results - values).mean()) <= strength * allowed)

"""Looking at a plane, to decide on the runs that clean it and on what each must not see."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kdenoise.pixels.cleaning import CarefulCleaning, Cleaning, in_range
from kdenoise.pixels.planes import Plane
from kdenoise.pixels.ranges import PixelRange, extremes, missing_values
from kdenoise.pixels.recognising import (
    black_of_linear_light,
    has_8_bits,
    is_dim_measurement,
    is_drawing,
    is_mosaic,
)
from kdenoise.pixels.rounding import low_counts
from kdenoise.pixels.survey import Survey, sample_blocks

# By channels: the ratio of contrast to noise above which a network's own errors matter.
_QUIET = {1: 70, 3: 250}
_QUIET_IN_8_BITS = 100
_SLIGHT = 0.01  # of the contrast: the most that a network's own errors come to over a whole plane


def cleanings(plane: Plane, adaptive: bool, strengths: tuple[float, float]) -> Iterator[Cleaning]:
    """The runs that clean a plane: one, and another if regions lie far outside its usual values."""
    seen = plane.pixels
    declared = None if plane.missing is None else plane.missing[..., : seen.shape[-1]]
    missing = missing_values(seen, declared)
    if missing is not None:
        from kdenoise.pixels.filling import filled

        seen = filled(seen, missing)
    shown = replace(plane, pixels=seen, missing=missing)
    present = None if missing is None else ~missing
    if not adaptive:
        yield Cleaning(shown, PixelRange.of(seen, adaptive=False), strengths, present)
        return
    blocks = sample_blocks(seen)
    if is_drawing(blocks):
        return
    if is_mosaic(blocks):
        for site in (np.s_[row::2, column::2] for row in (0, 1) for column in (0, 1)):
            apart = plane.part(site)
            yield from cleanings(apart, adaptive, strengths) if apart.pixels.size else ()
        return
    survey, ends = Survey.of(blocks), extremes(seen)
    low, high = survey.limits()
    if seen.dtype.itemsize == 1 or ((low <= ends[0]) & (ends[1] <= high)).all():
        yield _adaptive(shown, present, survey, blocks, ends, strengths)
        return

    from kdenoise.pixels.filling import filled, sorted_out

    def run(holes: np.ndarray, changes: np.ndarray) -> Cleaning:
        shown = replace(plane, pixels=filled(seen, holes), missing=holes)
        its_blocks, its_ends = sample_blocks(shown.pixels), extremes(shown.pixels)
        return _adaptive(shown, changes, survey, its_blocks, its_ends, strengths)

    hidden, stuck, regions = sorted_out(seen, (survey.low, survey.high), (low, high), ends)
    if missing is not None:
        hidden |= missing
        stuck |= missing
    if not hidden.all():
        yield run(hidden, ~hidden)
    if (regions & ~stuck).any():
        yield run(stuck, regions & ~stuck)


def _adaptive(
    shown: Plane,
    changes: np.ndarray | None,
    survey: Survey,
    blocks: np.ndarray,
    ends: np.ndarray,
    strengths: tuple[float, float],
) -> Cleaning:
    seen = shown.pixels
    pixel_range = PixelRange.around(survey.low, survey.high, ends)
    rest = strengths, changes, low_counts(seen.dtype, survey)
    if seen.dtype.itemsize == 1 or has_8_bits(blocks, ends):  # no room for linear light
        if is_dim_measurement(blocks):
            return CarefulCleaning(shown, pixel_range, *rest, keeps_mean=True)
        # Rounding hides the colour network's errors, but not the gray one's. Coarse noise also
        # seems faint here, and only the size of the network's change tells it apart.
        if seen.shape[-1] == 1 and np.ptp(ends) > _QUIET_IN_8_BITS * survey.noise[0]:
            slight = _SLIGHT * np.ptp(pixel_range.to_model(ends[None]))
            return CarefulCleaning(shown, pixel_range, *rest, restrains_under=slight)
        return Cleaning(shown, pixel_range, *rest)
    with np.errstate(all="ignore"):
        black = black_of_linear_light(blocks, ends[0])
        noise = survey.noise / pixel_range.scale
        if black is not None and np.isfinite(ends[1] - black).all():
            pixel_range = PixelRange.of_light(black, ends)
            noise = Survey.of(in_range(blocks, pixel_range)).noise
    contrast = np.ptp(pixel_range.to_model(ends[None])[0], axis=0).max()
    if not contrast <= _QUIET[seen.shape[-1]] * np.fmin.reduce(noise):
        return CarefulCleaning(shown, pixel_range, *rest, needs_float=True, restrains_under=np.inf)
    if pixel_range.root or is_dim_measurement(blocks):
        return CarefulCleaning(shown, pixel_range, *rest, keeps_mean=not pixel_range.root)
    return Cleaning(shown, pixel_range, *rest)

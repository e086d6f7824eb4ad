"""One plane on its way through a network: what the network sees, and what its answer changes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kdenoise.pixels.axes import Window
from kdenoise.pixels.ranges import PixelRange, extremes
from kdenoise.pixels.rounding import low_counts, rounded
from kdenoise.pixels.survey import Survey

_QUIET = 100  # the ratio of contrast to noise above which a network's own errors matter
_IMPULSES = 0.002  # if this share of a plane is scattered and black or white, it is impulse noise
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_BAND_SAMPLES = 100_000


@dataclass(frozen=True)
class Plane:
    """Views of shape (height, width, channels). `result` starts as a copy of `pixels`."""

    pixels: np.ndarray
    result: np.ndarray
    missing: np.ndarray | None = None  # for all channels at once, or for each

    def channels(self) -> list[Plane]:
        if self.pixels.shape[-1] == 1:
            return [self]
        missing = None if self.missing is None else np.broadcast_to(self.missing, self.pixels.shape)
        views = (np.s_[..., channel : channel + 1] for channel in range(self.pixels.shape[-1]))
        return [Plane(self.pixels[one], self.result[one], _part(missing, one)) for one in views]


@dataclass(frozen=True)
class Cleaning:
    """One run of a network over a plane. It is a `runtime.planning.Job`."""

    seen: np.ndarray  # the plane, with stand-ins for what the network must not see
    result: np.ndarray
    range: PixelRange
    strengths: tuple[float, float]  # for brightness and for colour
    changes: np.ndarray | None = None  # which values this run may change; None for all
    needs_float: bool = False
    quiet: bool = False
    impulses: np.ndarray | None = None
    low_counts: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.seen.shape

    @property
    def reach(self) -> int:
        if not self.quiet:
            return 0
        from kdenoise.pixels.restraint import REACH

        return REACH

    def wants(self, target: Window) -> bool:
        return self.changes is None or bool(self.changes[target].any())

    def read(self, source: Window) -> np.ndarray:
        return self.range.to_model(self.seen[source])

    def write(self, before: np.ndarray, after: np.ndarray, inner: Window, target: Window) -> None:
        change = np.subtract(after, before, out=after)
        top, left = (span.start or 0 for span in target)
        if self.quiet:
            from kdenoise.pixels.restraint import restrained

            y, x = top - (inner[0].start or 0), left - (inner[1].start or 0)
            source = np.s_[y : y + before.shape[0], x : x + before.shape[1]]
            change = restrained(before, change, _part(self.impulses, source))
        change, pixels, result = change[inner], self.seen[target], self.result[target]
        step = max(1, _BAND_SAMPLES // pixels[0].size)  # bands stay in the cache
        for start in range(0, len(pixels), step):
            band = slice(start, start + step)
            values = self._weighted(self.range.to_pixels(change[band]))
            values += pixels[band]
            values = rounded(values, pixels.dtype, self.low_counts, (top + start, left))
            where = True if self.changes is None else self.changes[target][band]
            np.copyto(result[band], values, where=where)

    def _weighted(self, change: np.ndarray) -> np.ndarray:
        brightness, colour = self.strengths
        if brightness == colour or change.shape[-1] == 1:
            return change if brightness == 1 else change * brightness
        return colour * change + (brightness - colour) * (change @ _LUMA)[..., None]


def _part(mask: np.ndarray | None, window: Any) -> np.ndarray | None:
    return None if mask is None else mask[window]


def cleanings(plane: Plane, adaptive: bool, strengths: tuple[float, float]) -> Iterator[Cleaning]:
    """The runs that clean a plane: one, and another if regions lie far outside its usual values."""
    seen, missing = plane.pixels, plane.missing
    ends = extremes(seen)
    if not np.isfinite(ends).all():
        missing = ~np.isfinite(seen) | (
            False if missing is None else missing[..., : seen.shape[-1]]
        )
    if missing is not None and missing.any():
        from kdenoise.pixels.filling import filled  # OpenCV is slow to import, and photos need none

        missing = np.broadcast_to(missing[..., : seen.shape[-1]], seen.shape)
        seen = filled(seen, missing)
        ends, present = extremes(seen), ~missing
    else:
        present = None
    if not adaptive:
        nominal = PixelRange.of(seen, adaptive=False)
        yield Cleaning(seen, plane.result, nominal, strengths, present, seen.dtype.itemsize > 1)
        return
    survey = Survey.of(seen)
    low, high = survey.limits()
    if seen.dtype.itemsize == 1 or ((low <= ends[0]) & (ends[1] <= high)).all():
        yield _adaptive(seen, plane.result, survey, strengths, present, ends)
        return

    from kdenoise.pixels.filling import far_out, filled, solid

    far = far_out(seen, (survey.low, survey.high), (low, high))
    near = ~far if present is None else present & ~far
    yield _adaptive(filled(seen, ~near), plane.result, survey, strengths, near)
    # The very lowest and highest values are fills, dead pixels or blown highlights.
    stuck = far & ((seen == ends[0]) | (seen == ends[1]))
    regions = solid(far) & ~stuck & (True if present is None else present)
    if regions.any():
        second = _adaptive(filled(seen, stuck), plane.result, survey, strengths, regions)
        yield replace(second, impulses=None)


def _adaptive(
    seen: np.ndarray,
    result: np.ndarray,
    survey: Survey,
    strengths: tuple[float, float],
    changes: np.ndarray | None,
    ends: np.ndarray | None = None,
) -> Cleaning:
    ends = extremes(seen) if ends is None else ends
    pixel_range = PixelRange.around(survey.low, survey.high, ends)
    with np.errstate(all="ignore"):
        contrast = np.fmax.reduce((ends[1] / 2 - ends[0] / 2) / pixel_range.scale) * 2
        noise = np.fmin.reduce(survey.noise / pixel_range.scale)
    quiet = seen.dtype.itemsize > 1 and not contrast <= _QUIET * noise
    return Cleaning(
        seen,
        result,
        pixel_range,
        strengths,
        changes,
        needs_float=quiet,
        quiet=quiet,
        impulses=_impulses(seen, ends) if quiet else None,
        low_counts=low_counts(seen.dtype, survey),
    )


def _impulses(seen: np.ndarray, ends: np.ndarray) -> np.ndarray | None:
    """The black and the white values, if specks of both are too many to be part of the picture."""
    from kdenoise.pixels.filling import solid

    black, white = (seen == end for end in ends)
    for marks in (black, white):
        if marks.mean() < _IMPULSES / 2 or (marks & ~solid(marks)).mean() < _IMPULSES / 2:
            return None
    return black | white

"""One run of a network over a plane: what the network is shown, and what its answer changes.

OpenCV is slow to import, and 8-bit photos need none of it, so its users are imported late.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Self

import numpy as np

from kdenoise.pixels.axes import Window, with_margin
from kdenoise.pixels.planes import Plane
from kdenoise.pixels.ranges import PixelRange, extremes
from kdenoise.pixels.rounding import rounded
from kdenoise.pixels.survey import sample_blocks
from kdenoise.support.threads import share_out

if TYPE_CHECKING:
    from kdenoise.pixels.neighbors import Neighbor

_IMPULSES = 0.002  # if this share of a plane is scattered and black or white, it is impulse noise
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_BAND_SAMPLES = 100_000
_SQUARE = 256


@dataclass
class Cleaning:
    """One run of a network over a plane. It is a `runtime.planning.Job`."""

    plane: Plane  # its missing pixels hold stand-ins for what the network must not see
    range: PixelRange
    strengths: tuple[float, float]  # for brightness and for colour
    changes: np.ndarray | None = None  # which values this run may change; None for all
    low_counts: np.ndarray | None = None
    needs_float: bool = False  # whether the noise is so faint that a network's errors matter

    def __post_init__(self) -> None:
        self.seen = self.plane.pixels
        self.neighbors: list[Neighbor] = []

    @property
    def has_neighbors(self) -> bool:
        return bool(self.neighbors)

    def find_neighbors(self, most: int) -> Self:
        if most and self.plane.lines:
            from kdenoise.pixels.neighbors import related_planes

            self.neighbors = related_planes(self.plane, most)
        return self

    @property
    def shape(self) -> tuple[int, ...]:
        return self.seen.shape

    def wants(self, target: Window) -> bool:
        return self.changes is None or bool(self.changes[target].any())

    def read(self, source: Window, neighbors: int = 0) -> np.ndarray:
        if not neighbors:
            return self.range.to_model(self.seen[source])
        from kdenoise.pixels.overlay import Overlay

        return Overlay(self.plane, self.range).stacked(source, self.neighbors, neighbors)

    def write(self, change: np.ndarray, target: Window) -> None:
        pixels, result = self.seen[target], self.plane.result[target]
        top, left = (span.start or 0 for span in target)
        step = max(1, _BAND_SAMPLES // pixels[0].size)  # bands stay in the cache
        for start in range(0, len(pixels), step):
            band = slice(start, start + step)
            values = self._weighted(self.range.to_pixels(change[band]))
            values += pixels[band]
            values = rounded(values, pixels.dtype, self.low_counts, (top + start, left))
            where = True if self.changes is None else self.changes[target][band]
            np.copyto(result[band], values, where=where)

    def finish(self) -> None:
        """Each tile was stored as it came."""

    def _weighted(self, change: np.ndarray) -> np.ndarray:
        brightness, colour = self.strengths
        if brightness == colour or change.shape[-1] == 1:
            return change if brightness == 1 else change * brightness
        return colour * change + (brightness - colour) * (change @ _LUMA)[..., None]


@dataclass
class CarefulCleaning(Cleaning):
    """A run that gathers the whole change before it stores any, to judge it by its surroundings.

    It restrains the change to a quiet plane, undoes a root, or keeps each region's mean.
    """

    restrains_under: float = 0  # the plane is quiet if its change has a smaller root mean square
    keeps_mean: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.change = np.zeros(self.shape, np.float32)

    def write(self, change: np.ndarray, target: Window) -> None:
        self.change[target] = change

    def finish(self) -> None:
        from kdenoise.pixels import restraint

        curves, impulses, changes = [], None, sample_blocks(self.change, 8)
        if np.sqrt(np.mean(np.square(changes))) < self.restrains_under:
            blocks = in_range(sample_blocks(self.seen, 8), self.range)
            ends = self.range.to_model(extremes(self.seen)[None])[0]
            curves = list(map(restraint.NoiseCurve.of, blocks, changes, *ends, strict=True))
            impulses = _impulses(self.seen)

        def finish(target: Window) -> None:
            source, inner = with_margin(target, restraint.REACH)
            image, change = self.read(source), self.change[source]
            if curves:
                sigma = np.dstack([curve(image[..., index]) for index, curve in enumerate(curves)])
                kept = restraint.restrained(image, change, sigma, self.plane.part(source).missing)
                change = kept if impulses is None else np.where(impulses[source], change, kept)
            if self.range.root:
                change = restraint.squared(image, change)
            if self.keeps_mean:
                change = restraint.without_bias(change)
            Cleaning.write(self, change[inner], target)

        corners = product(*(range(0, side, _SQUARE) for side in self.shape[:2]))
        squares = ((slice(y, y + _SQUARE), slice(x, x + _SQUARE)) for y, x in corners)
        share_out(finish, filter(self.wants, squares))


def in_range(blocks: np.ndarray, pixel_range: PixelRange) -> np.ndarray:
    return pixel_range.to_model(blocks.T).T.astype(np.float64, order="C")


def _impulses(seen: np.ndarray) -> np.ndarray | None:
    """The black and the white values, if specks of both are too many to be part of the picture."""
    from kdenoise.pixels.filling import solid

    black, white = (seen == end for end in extremes(seen))
    for marks in (black, white):
        if marks.mean() < _IMPULSES / 2 or (marks & ~solid(marks)).mean() < _IMPULSES / 2:
            return None
    return black | white

"""Laying a plane's neighbours over it, as a network for stacks takes them."""

from dataclasses import dataclass

import cv2
import numpy as np

from kdenoise.pixels.axes import Window
from kdenoise.pixels.flashes import remove_flashes
from kdenoise.pixels.likeness import without_changes
from kdenoise.pixels.neighbors import CELL, Neighbor
from kdenoise.pixels.planes import Plane
from kdenoise.pixels.ranges import PixelRange

_WIDEST = 4  # difference to show, in spans of the usual values; a network errs by a share of it
_FAR = 20  # beyond any plane's own values in a network's range
_TAPS = 4  # pixels that Lanczos reads each way


@dataclass(frozen=True)
class Overlay:
    """Where a neighbour has nothing to show, it repeats the plane, which a network ignores."""

    plane: Plane  # its missing pixels hold stand-ins, with which no other plane agrees
    range: PixelRange

    def stacked(self, window: Window, neighbors: list[Neighbor], slots: int) -> np.ndarray:
        """A window of the plane, then of each neighbour, then copies up to this many."""
        own = self.range.to_model(self.plane.pixels[window])
        low, high = own - _WIDEST, own + _WIDEST
        planes = [own] * (1 + slots)
        for slot, neighbor in enumerate(neighbors, 1):
            values = self._aligned(neighbor, window, own)
            if self.plane.missing is not None:
                np.copyto(values, own, where=self.plane.missing[window])
            np.minimum(np.maximum(values, low, out=values), high, out=values)
            planes[slot] = without_changes(values, own)
        remove_flashes(own, planes[1 : 1 + len(neighbors)])
        return cv2.merge(planes).reshape(*own.shape[:2], -1)

    def _aligned(self, neighbor: Neighbor, window: Window, own: np.ndarray) -> np.ndarray:
        source, places = window, None
        if neighbor.flow is not None:
            source, places = _places(neighbor.flow, window, self.plane.pixels.shape[:2])
        other = neighbor.plane.part(source)
        with np.errstate(all="ignore"):
            values = self.range.to_model(other.pixels)
        if other.missing is not None:
            values[other.missing] = np.nan
        if other.pixels.dtype.kind == "f":
            values[np.isinf(other.pixels)] = np.nan
        if places is not None:
            # Far-out values would ring. Of all methods, Lanczos leaves the noise most as it was.
            np.clip(values, -_FAR, _FAR, out=values)
            values = cv2.remap(
                values, places, None, cv2.INTER_LANCZOS4, own.copy(), cv2.BORDER_TRANSPARENT
            ).reshape(own.shape)
        if other.missing is not None or other.pixels.dtype.kind == "f":
            np.copyto(values, own, where=np.isnan(values))
        return values


def _places(flow: np.ndarray, window: Window, sides: tuple[int, ...]) -> tuple[Window, np.ndarray]:
    """The part of a neighbour that shows this window, and each pixel's (x, y) in that part."""
    spans = [range(side)[span] for side, span in zip(sides, window, strict=True)]
    cells = [np.arange(span.start // CELL - 1, span.stop // CELL + 2) for span in spans]
    coarse = flow.take(cells[0], 0, mode="clip").take(cells[1], 1, mode="clip") * CELL
    # Positions are linear, so enlarging them together with the flow gives each pixel its own.
    source = []
    for axis, at in enumerate(cells):
        places = coarse[..., 1 - axis]
        places += np.expand_dims(at * CELL + (CELL - 1) / 2, 1 - axis)
        start, stop = np.clip(
            [places.min() - _TAPS, places.max() + _TAPS], 0, sides[axis] - 1
        ).astype(int)
        places -= start
        source.append(slice(start, stop + 2))
    full = cv2.resize(coarse, None, fx=CELL, fy=CELL, interpolation=cv2.INTER_LINEAR)
    top, left = (span.start - at[0] * CELL for span, at in zip(spans, cells, strict=True))
    return (source[0], source[1]), full[top : top + len(spans[0]), left : left + len(spans[1])]

"""The planes of an array, and which of them lie around each."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from kdenoise.pixels.axes import Layout, drop_equal_channels
from kdenoise.support.memo import Memo

type Index = tuple[int, ...]
type Line = Callable[[int], Plane | None]  # the plane at this distance along one axis

_NO_MEMO = Memo(0)
_REMEMBERED_PIXELS = 250_000_000  # of the planes in a memo, at a quarter of a byte each
_IN_A_ROW = "TZQI"  # the axes along which planes may show one scene: time, depth, and unnamed ones


@dataclass(frozen=True)
class Plane:
    """Views of shape (height, width, channels). `result` starts as a copy of `pixels`."""

    pixels: np.ndarray
    result: np.ndarray
    missing: np.ndarray | None = None  # for all channels at once, or for each
    lines: tuple[Line, ...] = ()  # one for each axis along which it may have neighbours
    key: tuple[object, ...] = ()  # what tells it from all other planes and parts in its stack
    memo: Memo = _NO_MEMO  # for what the planes of its stack find out about each other

    def part(self, window: Any) -> Plane:
        """The same rows, columns or channels of this plane and of its neighbours."""
        missing = None if self.missing is None else np.broadcast_to(self.missing, self.pixels.shape)

        def part_of(line: Line) -> Line:
            return lambda distance: (other := line(distance)) and other.part(window)

        return Plane(
            self.pixels[window],
            self.result[window],
            None if missing is None else missing[window],
            tuple(map(part_of, self.lines)),
            (*self.key, repr(window)),
            self.memo,
        )

    def channels(self) -> list[Plane]:
        if self.pixels.shape[-1] == 1:
            return [self]
        return [self.part(np.s_[..., at : at + 1]) for at in range(self.pixels.shape[-1])]

    def without_equal_channels(self) -> Plane:
        """Gray that is stored as three equal channels is seen as one, and written to all."""
        if drop_equal_channels(self.pixels, self.missing).shape == self.pixels.shape:
            return self
        return replace(self.part(np.s_[..., :1]), result=self.result)


def _planes_of(image: np.ndarray, layout: Layout, result: np.ndarray) -> list[Plane]:
    """Those of an array that has no axes but the rows, the columns and channels."""
    pixels, mask = np.asarray(image), np.ma.getmask(image)
    views = layout.stacks(pixels)
    masks = [None] * len(views) if mask is np.ma.nomask else layout.stacks(np.asarray(mask))
    planes = []
    for view, target, missing, alpha in zip(
        views, layout.stacks(result), masks, layout.opacity(pixels), strict=True
    ):
        # An alpha of zero throughout is a channel that its writer did not use.
        if alpha is not None and alpha.any() and not alpha.all():
            missing = (alpha == 0) | (False if missing is None else missing)
        planes.append(Plane(view, target, missing))
    return planes


@dataclass(frozen=True)
class ImageGrid:
    """Images on a grid of axes. `image_at` may read each from a file when it is asked for."""

    axes: str
    shape: Index
    layout: Layout  # of each image
    image_at: Callable[[Index], np.ndarray]
    memo: Memo

    @classmethod
    def of(cls, layout: Layout, shape: Index, image_at: Callable[[Index], np.ndarray]) -> ImageGrid:
        """For an array of this layout and shape, whose images hold its axes Y, X and S."""
        outer = [at for at, axis in enumerate(layout.axes) if axis not in "YXS"]
        inner = replace(layout, axes="".join(axis for axis in layout.axes if axis in "YXS"))
        axes = "".join(layout.axes[at] for at in outer)
        pixels = math.prod(shape[layout.axes.index(axis)] for axis in "YX")
        memo = Memo(min(max(_REMEMBERED_PIXELS // pixels, 32), 4096))
        return cls(axes, tuple(shape[at] for at in outer), inner, image_at, memo)

    def planes(self, index: Index, result: np.ndarray) -> Iterator[Plane]:
        """The planes of one image, whose results go into this copy of it."""
        for channel, plane in enumerate(_planes_of(self.image_at(index), self.layout, result)):
            lines = tuple(self._line(index, axis, channel) for axis in self._axes_in_a_row())
            yield replace(plane, lines=lines).without_equal_channels()

    def _axes_in_a_row(self) -> list[int]:
        return [at for at, axis in enumerate(self.axes) if axis in _IN_A_ROW and self.shape[at] > 1]

    def _line(self, index: Index, axis: int, channel: int) -> Line:
        def line(distance: int) -> Plane | None:
            if not 0 <= index[axis] + distance < self.shape[axis]:
                return None
            other = (*index[:axis], index[axis] + distance, *index[axis + 1 :])
            image = self.image_at(other)
            plane = _planes_of(image, self.layout, np.asarray(image))[channel]
            return replace(plane, key=(other, channel), memo=self.memo)

        return line


def planes_in(
    array: np.ndarray, layout: Layout, result: np.ndarray, only: Mapping[int, range] | None = None
) -> Iterator[Plane]:
    """Those of any array, or of the part of it that lies in these ranges of these axes."""
    outer = [at for at, axis in enumerate(layout.axes) if axis not in "YXS"]
    images, results = (np.moveaxis(each, outer, range(len(outer))) for each in (array, result))
    stack = ImageGrid.of(layout, array.shape, images.__getitem__)
    for index in product(*((only or {}).get(at, range(array.shape[at])) for at in outer)):
        yield from stack.planes(index, results[index])

"""A training set held for random access, in bounded memory."""

import math
import tempfile
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from kdenoise.datasets.sources import Stack, with_channels
from kdenoise.pixels.axes import drop_equal_channels
from kdenoise.pixels.ranges import PixelRange

_IN_MEMORY = 1 << 30  # bytes; the rest is decoded once into a temporary file
_MOST_PATCHES = 256  # that one plane counts for in an epoch


def keep_loaded(stacks: Iterable[Stack]) -> list[Stack]:
    """Read stacks to the end, keeping those that do not fit in memory in a mapped file."""
    held, spilled, used = [], [], 0
    with tempfile.TemporaryFile() as file:
        for stack in stacks:
            used += stack.pixels.nbytes
            if used <= _IN_MEMORY:
                held.append(stack)
                continue
            spilled.append((stack.name, stack.pixels.shape, stack.pixels.dtype, file.tell()))
            file.write(np.ascontiguousarray(stack.pixels).data)
            file.write(bytes(-file.tell() % 16))
        file.flush()
        mapped = np.memmap(file, mode="r") if spilled else None
    return held + [Stack(name, np.ndarray(s, dtype, mapped, at)) for name, s, dtype, at in spilled]


def usual_channels(stacks: list[Stack]) -> int:
    """3 if at least half of the images are in colour, and otherwise 1."""
    colour = sum(drop_equal_channels(stack.pixels).shape[-1] == 3 for stack in stacks)
    return 3 if 2 * colour >= len(stacks) else 1


def is_8_bit(stacks: list[Stack]) -> bool:
    return all(stack.pixels.dtype == np.uint8 for stack in stacks)


@lru_cache(maxsize=8)
def _order(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch, count]).permutation(count)


class ImageSet:
    """Cuts square patches from stacks, in a network's pixel range.

    An epoch visits each plane about as many times as it has room for patches.
    """

    def __init__(
        self,
        stacks: list[Stack],
        *,
        patch_size: int,
        channels: int,
        adaptive: bool,
        partners: list[Stack] | None = None,
    ) -> None:
        self.stacks, self.partners = stacks, partners
        self.patch_size, self.channels = patch_size, channels
        small = [stack.name for stack in stacks if min(stack.pixels.shape[-3:-1]) < patch_size]
        if small:
            raise ValueError(
                f"{len(small)} of the images are smaller than the {patch_size}×{patch_size} "
                f"patch, such as {small[0]}; remove them or choose a smaller patch size"
            )
        self.adaptive = adaptive
        self.ranges = [PixelRange.of(stack.pixels, adaptive) for stack in stacks]
        shapes = [stack.pixels.shape for stack in stacks]
        self._visits = [min(_MOST_PATCHES, round(s[-3] * s[-2] / patch_size**2)) for s in shapes]
        counts = [
            math.prod(s[:-3]) * visits for s, visits in zip(shapes, self._visits, strict=True)
        ]
        self._starts = np.cumsum([0, *counts])

    def in_range(self, adaptive: bool) -> ImageSet:
        """The same images in the adaptive or the nominal pixel range."""
        if adaptive == self.adaptive:
            return self
        return ImageSet(
            self.stacks,
            patch_size=self.patch_size,
            channels=self.channels,
            adaptive=adaptive,
            partners=self.partners,
        )

    def subset(self, indices: list[int]) -> ImageSet:
        if len(indices) == len(self.stacks):
            return self
        return ImageSet(
            [self.stacks[index] for index in indices],
            patch_size=self.patch_size,
            channels=self.channels,
            adaptive=self.adaptive,
        )

    def __len__(self) -> int:
        return int(self._starts[-1])

    def plane(self, number: int, seed: int) -> tuple[int, tuple[int, ...]]:
        """The stack and the plane in it that come `number`th in the order that `seed` gives."""
        slot = _order(len(self), seed, number // len(self))[number % len(self)]
        which = int(np.searchsorted(self._starts, slot, side="right")) - 1
        position = (slot - self._starts[which]) // self._visits[which]
        return which, tuple(
            map(int, np.unravel_index(position, self.stacks[which].pixels.shape[:-3]))
        )

    def in_model_range(self, which: int, pixels: np.ndarray) -> np.ndarray:
        """Part of a plane as the network takes it, in the pixel range of stack `which`."""
        return with_channels(self.ranges[which].to_model(pixels), self.channels)

    def cut(
        self, which: int, plane: np.ndarray, corner: Sequence[int], margin: int = 0
    ) -> np.ndarray:
        """The patch of `plane` at this top left corner, in the pixel range of stack `which`.

        `margin` adds that much of its surroundings on each side, mirrored at the image's edge.
        """
        window, mirrored = [], []
        for start, side in zip(corner, plane.shape[:2], strict=True):
            start, stop = start - margin, start + self.patch_size + margin
            window.append(slice(max(start, 0), stop))
            mirrored.append((max(-start, 0), max(stop - side, 0)))
        patch = self.in_model_range(which, plane[(*window,)])
        return np.pad(patch, [*mirrored, (0, 0)], mode="reflect") if np.any(mirrored) else patch

    def corner(self, which: int, rng: Generator) -> list[int]:
        sides = self.stacks[which].pixels.shape[-3:-1]
        return [int(rng.integers(side - self.patch_size + 1)) for side in sides]

    def patch(self, number: int, seed: int, rng: Generator, margin: int = 0) -> np.ndarray:
        """A random patch of that plane. A partner's follows on the channel axis."""
        which, index = self.plane(number, seed)
        corner = self.corner(which, rng)
        both = filter(None, (self.stacks, self.partners))
        parts = [self.cut(which, stacks[which].pixels[index], corner, margin) for stacks in both]
        return np.concatenate(parts, axis=-1)

"""Images for training and scoring, from folders, files or arrays."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import resources
from itertools import zip_longest
from pathlib import Path

import cv2
import numpy as np

from kdenoise.files.folders import Location, image_files, paired_files
from kdenoise.files.formats import read_pictures
from kdenoise.pixels.axes import Layout
from kdenoise.pixels.ranges import cast, check_pixels, fits_nominal, to_unit, white

Source = Location | np.ndarray | Sequence[Location | np.ndarray]

# The photographs that are inside scikit-image's wheel.
_STOCK = (
    *("astronaut.png", "chelsea.png", "coffee.png", "ihc.png", "motorcycle_left.png"),
    *("motorcycle_right.png", "rocket.jpg", "hubble_deep_field.jpg"),
    *("camera.png", "coins.png", "brick.png", "grass.png", "gravel.png", "text.png"),
)


@dataclass(frozen=True)
class Stack:
    """Planes of one size that share a pixel range: (..., height, width, 1 or 3)."""

    name: str
    pixels: np.ndarray


def stock_photos() -> list[Location]:
    return [str(resources.files("skimage") / "data" / name) for name in _STOCK]


def _items(source: Source) -> list[Location | np.ndarray]:
    items = [source] if isinstance(source, str | os.PathLike | np.ndarray) else list(source)
    if not items:
        raise ValueError("the list of images is empty")
    return items


def _split(name: str, pixels: np.ndarray, layout: Layout) -> Iterator[Stack]:
    try:
        check_pixels(pixels)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    return (Stack(name, stack) for stack in layout.stacks(pixels))


def read_stacks(source: Source) -> Iterator[Stack]:
    """Each stack of a source, read when it is reached. A gray or RGB photo is a stack of one."""
    for number, item in enumerate(_items(source)):
        if isinstance(item, str | os.PathLike):
            for path in image_files(Path(item)):
                for picture in read_pictures(path):
                    yield from _split(str(path), picture.full_range().pixels, picture.layout)
        else:
            yield from _split(f"image {number}", np.asarray(item), Layout.of(np.shape(item)))


def _in_units_of(stack: Stack, dtype: np.dtype) -> Stack:
    """The stack on the scale of another dtype, as a 16-bit reference for 8-bit images needs."""
    pixels = stack.pixels
    # The mean of many frames is often stored as floats in the frames' own units.
    if not fits_nominal(pixels) or white(pixels.dtype) == white(dtype):
        return stack
    return Stack(stack.name, to_unit(pixels) * white(dtype))


def read_pairs(noisy: Source, clean: Source) -> Iterator[tuple[Stack, Stack]]:
    """Matching stacks: those of two folders by file name, and those of two lists by position."""
    for one, other in zip_longest(_items(noisy), _items(clean)):
        if one is None or other is None:
            raise ValueError("pairs need as many noisy images as clean ones")
        if isinstance(one, str | os.PathLike) and isinstance(other, str | os.PathLike):
            partners: Sequence[tuple[Source, Source]] = paired_files(Path(one), Path(other))
        else:
            partners = [(one, other)]
        for first, second in partners:
            for a, b in zip_longest(read_stacks(first), read_stacks(second)):
                if a is None or b is None or a.pixels.shape != b.pixels.shape:
                    raise ValueError(f"{(a or b).name} and its partner differ in shape")
                yield a, _in_units_of(b, a.pixels.dtype)


def with_channels(pixels: np.ndarray, channels: int) -> np.ndarray:
    """Colour as luma, or gray as three equal channels."""
    if pixels.shape[-1] == 3 and channels == 1:
        rows = pixels.reshape(-1, *pixels.shape[-2:]).astype(np.float32)
        luma = cv2.cvtColor(rows, cv2.COLOR_RGB2GRAY)
        return cast(luma, pixels.dtype).reshape(*pixels.shape[:-1], 1)
    return np.broadcast_to(pixels, (*pixels.shape[:-1], channels))

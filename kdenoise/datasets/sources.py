"""Images for training and scoring, from folders, files or arrays."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import resources
from itertools import starmap, zip_longest
from pathlib import Path

import cv2
import numpy as np

from kdenoise.files.folders import Location, image_files, paired_files
from kdenoise.files.formats import read_pictures
from kdenoise.pixels.axes import Layout, planes
from kdenoise.pixels.filling import filled
from kdenoise.pixels.ranges import cast, check_numbers, fits_nominal, missing_values, to_unit, white

type Source = Location | np.ndarray | Sequence[Location | np.ndarray]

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


type Mask = np.ndarray | None
type Masked = tuple[Stack, Mask]


def stock_photos() -> list[Location]:
    return [str(resources.files("skimage") / "data" / name) for name in _STOCK]


def _items(source: Source) -> list[Location | np.ndarray]:
    items = [source] if isinstance(source, str | os.PathLike | np.ndarray) else list(source)
    if not items:
        raise ValueError("the list of images is empty")
    return items


def _split(name: str, pixels: np.ndarray, layout: Layout, declared: Mask) -> Iterator[Masked]:
    try:
        check_numbers(pixels)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    missing = missing_values(pixels, declared)
    for number, stack in enumerate(layout.stacks(pixels)):
        yield Stack(name, stack), None if missing is None else layout.stacks(missing)[number]


def _read(source: Source) -> Iterator[Masked]:
    for number, item in enumerate(_items(source)):
        if isinstance(item, str | os.PathLike):
            for path in image_files(Path(item)):
                for picture in read_pictures(path):
                    pixels = picture.full_range().pixels
                    yield from _split(str(path), pixels, picture.layout, picture.missing())
        else:
            pixels = np.asarray(item)
            masked = np.ma.getmaskarray(item) if np.ma.is_masked(item) else None
            yield from _split(f"image {number}", pixels, Layout.of(pixels.shape), masked)


def _filled(stack: Stack, missing: Mask) -> Stack:
    if missing is None:
        return stack
    if missing.all():
        raise ValueError(f"{stack.name}: all of its pixels are missing")
    whole = list(map(filled, planes(stack.pixels), planes(missing), strict=True))
    return Stack(stack.name, np.reshape(whole, stack.pixels.shape))


def read_stacks(source: Source) -> Iterator[Stack]:
    """Each stack of a source, read when it is reached. A gray or RGB photo is a stack of one.

    Missing pixels mirror their surroundings, as they do for a network that denoises them.
    """
    return starmap(_filled, _read(source))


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
            for a, b in zip_longest(_read(first), _read(second)):
                if a is None or b is None or a[0].pixels.shape != b[0].pixels.shape:
                    raise ValueError(f"{(a or b)[0].name} and its partner differ in shape")
                masks = [mask for _, mask in (a, b) if mask is not None]
                either = np.logical_or.reduce(masks) if masks else None
                stack, partner = _filled(a[0], either), _filled(b[0], either)
                yield stack, _in_units_of(partner, stack.pixels.dtype)


def with_channels(pixels: np.ndarray, channels: int) -> np.ndarray:
    """Colour as luma, or gray as three equal channels."""
    if pixels.shape[-1] == 3 and channels == 1:
        rows = pixels.reshape(-1, *pixels.shape[-2:]).astype(np.float32)
        luma = cv2.cvtColor(rows, cv2.COLOR_RGB2GRAY)
        return cast(luma, pixels.dtype).reshape(*pixels.shape[:-1], 1)
    return np.broadcast_to(pixels, (*pixels.shape[:-1], channels))

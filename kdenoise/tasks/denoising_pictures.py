"""Denoising the pictures of one file: each as a whole, or a stack a few pages at a time."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from kdenoise.files.change import barely_changed
from kdenoise.files.depth import with_dtype
from kdenoise.files.pages import Pages
from kdenoise.files.picture import Picture
from kdenoise.pixels.planes import ImageGrid, planes_in
from kdenoise.pixels.ranges import check_numbers, white
from kdenoise.support.threads import free_cores
from kdenoise.tasks.denoising import Settings, denoise_planes

_ROUND_PIXELS = 4_000_000  # in the pages that are denoised together
_CACHE_BYTES = 160e6  # of pages that are kept for their neighbours


@dataclass(frozen=True)
class _Input:
    picture: Picture  # in the dtype in which it is denoised, and divided by `unit`
    array: np.ndarray  # its pixels, masked where they are missing
    unit: float


@dataclass
class PictureDenoiser:
    """It notes what it sees as it goes, so read its findings after the result has been written."""

    settings: Settings
    dtype: np.dtype | None
    advance: Callable[[int], object]  # is told of finished pages
    keeps_first: bool = False
    found_noise: bool = False
    first: tuple[Picture, Picture] | None = None  # the first image, before and after

    def __call__(self, picture: Picture) -> Picture:
        if picture.role == "mask":
            return picture
        if isinstance(picture.pixels, Pages):
            return self._by_pages(picture, picture.pixels)
        check_numbers(picture.pixels)
        given = self._input(picture)
        result = np.array(given.array, order="C")
        denoise_planes(planes_in(given.array, picture.layout, result), self.settings)
        return self._output(given, result)

    def _by_pages(self, picture: Picture, pages: Pages) -> Picture:
        size, dtype = math.prod(pages.page_shape), self.dtype or pages.dtype
        cached = int(_CACHE_BYTES // (size * max(dtype.itemsize, pages.itemsize)))
        at_once = max(_ROUND_PIXELS // size, min(free_cores(), cached), 1)

        @lru_cache(maxsize=max(1, min(cached, 4 * at_once + 32)))
        def given(number: int) -> _Input:
            return self._input(replace(picture, pixels=pages[number], layout=stack.layout))

        def image_at(index: tuple[int, ...]) -> np.ndarray:
            return given(int(np.ravel_multi_index(index, stack.shape))).array

        stack = ImageGrid.of(picture.layout, pages.shape, image_at)

        @lru_cache(maxsize=1)
        def one_round(start: int) -> list[np.ndarray]:
            inputs = {n: given(n) for n in range(start, min(start + at_once, len(pages)))}
            results = {n: np.array(each.array, order="C") for n, each in inputs.items()}
            planes = (
                plane
                for n, result in results.items()
                for plane in stack.planes(np.unravel_index(n, stack.shape), result)  # type: ignore[arg-type]
            )
            denoise_planes(planes, self.settings)
            self.advance(len(results))
            return [self._output(inputs[n], result).limited() for n, result in results.items()]

        def page(number: int) -> np.ndarray:
            return one_round(number - number % at_once)[number % at_once]

        result: Any = Pages(pages.shape, dtype, pages.page_shape, page)
        # What a new dtype changes beside the pixels does not depend on them.
        header = with_dtype(replace(picture, pixels=np.zeros(1, pages.dtype), nodata=None), dtype)
        nodata = picture.nodata if dtype == pages.dtype or dtype.kind == "f" else None
        return replace(header, pixels=result, nodata=nodata)

    def _input(self, picture: Picture) -> _Input:
        """A finer dtype is taken before denoising, so that the result is rounded only once."""
        stored = picture.pixels.dtype
        if self.dtype is not None and (self.dtype.kind == "f" or stored.itemsize == 1):
            picture = with_dtype(picture, self.dtype)
        pixels, missing, unit = picture.pixels, picture.missing(), 1.0
        if stored.kind in "ui" and pixels.dtype.kind == "f":
            # All models take floats from 0 to 1. A power of two changes no value on the way back.
            unit = white(stored) + 1.0
            pixels /= unit
        return _Input(
            picture, pixels if missing is None else np.ma.MaskedArray(pixels, missing), unit
        )

    def _output(self, given: _Input, pixels: np.ndarray) -> Picture:
        before, after = given.picture, replace(given.picture, pixels=pixels)
        if before.nodata is not None:  # a real pixel must not come to read as missing
            stored = pixels if given.unit == 1 else pixels * given.unit
            np.copyto(pixels, before.pixels, where=before.is_nodata(stored))
        if before.role == "image":
            strength = max(self.settings.strength, self.settings.color_strength or 0)
            self.found_noise = self.found_noise or not (
                strength and barely_changed(before, after, strength)
            )
            if self.keeps_first and not self.first:
                pair = (replace(each, pixels=each.pixels * given.unit) for each in (before, after))
                self.first = (before, after) if given.unit == 1 else (next(pair), next(pair))
        if given.unit != 1:
            pixels *= given.unit
        return after if self.dtype is None else with_dtype(after, self.dtype)

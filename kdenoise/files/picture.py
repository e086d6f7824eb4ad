"""Pixels, with everything about them that must survive denoising."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import imagecodecs
import numpy as np

from kdenoise.pixels.axes import Layout
from kdenoise.pixels.ranges import cast, from_unit, to_unit, white

MAX_PIXELS = 1_000_000_000  # in one file, over all of its planes
ORIENTATION = 274  # the tag's number, in EXIF and in TIFF


@dataclass(frozen=True)
class Picture:
    """One image or stack of a file, upright, as gray or RGB."""

    pixels: np.ndarray
    layout: Layout
    icc: bytes | None = None
    exif: bytes | None = None
    xmp: bytes | None = None
    dpi: tuple[float, float] | None = None
    white: int | None = None  # where it is below the dtype's maximum, as in a 12-bit file
    native: dict[str, Any] = field(default_factory=dict)  # by format: what only that can hold

    def full_range(self) -> Picture:
        """The picture with white at its dtype's maximum."""
        if self.white is None:
            return self
        pixels = self.pixels * np.float32(white(self.pixels.dtype) / self.white)
        return replace(self, pixels=cast(pixels, self.pixels.dtype), white=None)

    def limited(self) -> np.ndarray:
        """The pixels, with none above white."""
        return self.pixels if self.white is None else np.minimum(self.pixels, self.white)


def check_size(pixels: int) -> None:
    if pixels > MAX_PIXELS:
        raise ValueError(
            f"it has {pixels / 1e6:,.0f} megapixels, and the limit is {MAX_PIXELS / 1e6:,.0f}"
        )


def upright(pixels: np.ndarray, orientation: int, rows: int = 0, columns: int = 1) -> np.ndarray:
    """Turn and flip pixels as an EXIF orientation tells a viewer to."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(rows, columns)
    if orientation in (3, 4, 7, 8):
        pixels = np.flip(pixels, rows)
    if orientation in (2, 3, 6, 7):
        pixels = np.flip(pixels, columns)
    return pixels


def cmyk_to_rgb(inks: np.ndarray, icc: bytes | None) -> np.ndarray:
    """sRGB from (..., 4) inks, through the file's profile where it has one."""
    if icc:
        rows = np.ascontiguousarray(inks).reshape(-1, *inks.shape[-2:])
        srgb = imagecodecs.cms_profile("srgb")
        rgb = imagecodecs.cms_transform(rows, icc, srgb, colorspace="cmyk", outcolorspace="rgb")
        return rgb.reshape(*inks.shape[:-1], 3)
    paper = 1 - to_unit(inks)
    return from_unit(paper[..., :3] * paper[..., 3:], inks.dtype)

"""Pixels, with everything about them that must survive denoising."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from kdenoise.files.metadata import exif, xmp
from kdenoise.pixels.axes import Layout
from kdenoise.pixels.ranges import cast, white


@dataclass(frozen=True)
class Picture:
    """One image or stack of a file, as gray, RGB or bands of data."""

    pixels: np.ndarray
    layout: Layout
    role: Literal["image", "preview", "mask"] = "image"  # a preview is a smaller copy

    # What the pixels mean.
    orientation: int = 1  # how a viewer turns them, by EXIF's numbers
    white: int | None = None  # where it is below the dtype's maximum, as in a 12-bit file
    inverted: bool = False  # 0 is shown as white
    premultiplied: bool = False
    scale: tuple[float, float] | None = None  # the factor and offset that give true values
    nodata: float | None = None
    hidden: np.ndarray | None = None  # True where a mask says that there is no pixel
    icc: bytes | None = None
    cicp: tuple[int, int] | None = None  # the primaries and transfer curve, by H.273's numbers

    # What many formats can hold.
    exif: bytes | None = None  # from the TIFF header on
    xmp: bytes | None = None
    iptc: bytes | None = None
    comment: bytes | None = None
    dpi: tuple[float, float] | None = None

    lossy_bytes: int | None = None  # the size of the pixels in a file that is lossy
    format: str = ""  # the one that it was read from
    native: Any = None  # what only that format's writer understands

    def full_range(self) -> Picture:
        """The picture with white at its dtype's maximum."""
        if self.white is None:
            return self
        pixels = self.pixels * np.float32(white(self.pixels.dtype) / self.white)
        return replace(self, pixels=cast(pixels, self.pixels.dtype), white=None)

    def limited(self) -> np.ndarray:
        """The pixels, with none above white."""
        return self.pixels if self.white is None else np.minimum(self.pixels, self.white)

    def missing(self) -> np.ndarray | None:
        """True for each value that the file declares to be no measurement, if there is any."""
        found = self.hidden
        if self.nodata is not None:
            declared = self.is_nodata(self.pixels)
            found = declared if found is None else declared | found
        if found is None or not found.any():
            return None
        return np.broadcast_to(found, self.pixels.shape)

    def is_nodata(self, pixels: np.ndarray) -> np.ndarray:
        if self.nodata is None or math.isnan(self.nodata):
            return np.isnan(pixels)
        if pixels.dtype == np.float32 and abs(self.nodata) > 3.4028e38:
            # Programs round the end of float32's range when they write it as text.
            return pixels * math.copysign(1, self.nodata) >= 3.4028e38
        return pixels == self.nodata

    def upright(self) -> Picture:
        """The picture turned as a viewer shows it, with metadata that say so."""
        where = self.layout.axes.index("Y"), self.layout.axes.index("X")
        sideways = self.orientation in (5, 6, 7, 8)
        return replace(
            self,
            pixels=turn(self.pixels, self.orientation, *where),
            hidden=None if self.hidden is None else turn(self.hidden, self.orientation, *where),
            orientation=1,
            exif=self.exif and exif.upright(self.exif, sideways),
            xmp=xmp.upright(self.xmp) if self.xmp and self.orientation != 1 else self.xmp,
            dpi=self.dpi[::-1] if self.dpi and sideways else self.dpi,
        )

    def positive(self) -> Picture:
        """The picture with 0 as black."""
        if not self.inverted or self.pixels.dtype.kind != "u":
            return self
        top = self.white or white(self.pixels.dtype)
        nodata = None if self.nodata is None else top - self.nodata
        return replace(self, pixels=top - self.limited(), inverted=False, nodata=nodata)

    def in_true_values(self) -> Picture:
        """The picture with its scale applied."""
        if self.scale is None:
            return self
        factor, offset = self.scale
        pixels = self.pixels.astype(np.result_type(self.pixels.dtype, np.float32))
        pixels *= factor
        pixels += offset
        if (missing := self.missing()) is not None:
            pixels[missing] = np.nan
        return replace(self, pixels=pixels, scale=None, nodata=None)


@dataclass(frozen=True)
class Request:
    """What a writer needs to know besides the pictures."""

    path: Path  # the file's final name
    quality: int | None = None


def turn(pixels: np.ndarray, orientation: int, rows: int = 0, columns: int = 1) -> np.ndarray:
    """Turn and flip pixels as an EXIF orientation tells a viewer to."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(rows, columns)
    if orientation in (3, 4, 7, 8):
        pixels = np.flip(pixels, rows)
    if orientation in (2, 3, 6, 7):
        pixels = np.flip(pixels, columns)
    return pixels


def photo_layout(pixels: np.ndarray) -> Layout:
    """The layout in formats that define a second or fourth sample to be alpha."""
    if pixels.ndim == 2:
        return Layout("YX")
    return Layout("YXS", rgb=pixels.shape[2] > 2, alpha=pixels.shape[2] in (2, 4))


def stack_layout(dimensions: int) -> Layout:
    if dimensions < 2:
        raise ValueError("it holds no image, which needs a height and a width")
    return Layout("Q" * (dimensions - 2) + "YX")


def in_native_order(pixels: np.ndarray) -> np.ndarray:
    """A copy in memory, in this machine's byte order."""
    return np.array(pixels, pixels.dtype.newbyteorder("="))

"""FITS files of astronomy, through astropy."""

import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from astropy.io import fits

from kdenoise.files.limits import check_size
from kdenoise.files.picture import Picture, Request, in_native_order, stack_layout

_BLOCK = 2880
# Extensions that say something about an image's pixels: errors, weights, flags and the like.
_ABOUT_PIXELS = re.compile(
    r"ERR|VAR|SIGMA|UNC|RMS|STD|STAT|NOISE|WHT|WEIGHT|DQ|QUAL|FLAG|MASK|BPM|PSF|WAVE|EXP|COV"
    r"|^(CON|CTX|AREA|SAMP|TIME)$"
)


@contextmanager
def _opened(path: Path) -> Iterator[fits.HDUList]:
    with path.open("rb") as file, fits.open(file, do_not_scale_image_data=True) as units:
        yield units


def read(path: Path, room: float) -> list[Picture]:
    with _opened(path) as units:
        images = [unit for unit in units if unit.is_image and len(unit.shape) > 1]
        images = [unit for unit in images if unit.name == "SCI"] or [
            unit for unit in images if not _ABOUT_PIXELS.search(unit.name)
        ]
        if not images:
            raise ValueError("it holds no image")
        sizes = [(math.prod(unit.shape), abs(unit.header["BITPIX"]) // 8) for unit in images]
        check_size(sum(size for size, _ in sizes), sum(map(math.prod, sizes)), room)
        last = units[-1].fileinfo()
        if path.stat().st_size <= last["datLoc"] + last["datSpan"] - _BLOCK:  # padding may lack
            raise ValueError("it is cut short")
        return [_picture(unit, (path, units.index(unit))) for unit in images]


def _picture(unit: Any, native: tuple[Path, int]) -> Picture:
    pixels, header = in_native_order(unit.data), unit.header
    scale = header.get("BSCALE", 1), header.get("BZERO", 0)
    blank = header.get("BLANK") if pixels.dtype.kind != "f" else None
    if pixels.dtype.kind == "i" and scale == (1, -np.iinfo(pixels.dtype).min):  # FITS's unsigned
        pixels, blank = _other_sign(pixels), None if blank is None else blank + int(scale[1])
        scale = 1, 0
    layout = stack_layout(pixels.ndim)
    return Picture(
        pixels, layout, scale=None if scale == (1, 0) else scale, nodata=blank, native=native
    )


def _other_sign(pixels: np.ndarray) -> np.ndarray:
    """Signed integers moved up by half their range, or unsigned ones moved down."""
    size = pixels.itemsize
    moved = pixels.view(f"u{size}") ^ (1 << 8 * size - 1)
    return moved if pixels.dtype.kind == "i" else moved.view(f"i{size}")


def write(file: IO[bytes], pictures: list[Picture], request: Request) -> None:
    buffer = io.BytesIO()  # astropy would write to a file's descriptor, past our checks
    if pictures[0].native:
        _write_into_original(buffer, pictures)
    else:
        units = [_new_unit(each, None, number == 0) for number, each in enumerate(pictures)]
        fits.HDUList(units).writeto(buffer)
    file.write(buffer.getbuffer())


def _write_into_original(file: IO[bytes], pictures: list[Picture]) -> None:
    with _opened(pictures[0].native[0]) as units:
        signed = any("CHECKSUM" in unit.header or "DATASUM" in unit.header for unit in units)
        for picture in pictures:
            index, pixels = picture.native[1], picture.pixels
            unit = units[index]
            _update_extremes(unit.header, picture)
            if _picture(unit, picture.native).pixels.dtype != pixels.dtype:
                units[index] = _new_unit(picture.in_true_values(), unit.header, index == 0)
            else:
                moved = pixels.dtype.kind != unit.data.dtype.kind
                unit.data[...] = _other_sign(pixels) if moved else pixels
        units.writeto(file, output_verify="ignore", checksum=signed)


def _update_extremes(header: fits.Header, picture: Picture) -> None:
    for key, extreme in (("DATAMIN", np.min), ("DATAMAX", np.max)):
        if key in header:
            values = replace(picture, scale=picture.scale or (1, 0)).in_true_values().pixels
            if (finite := values[np.isfinite(values)]).size:
                header[key] = float(extreme(finite))


def _new_unit(picture: Picture, header: fits.Header | None, first: bool) -> Any:
    header = fits.Header() if header is None else header.copy()
    for key in ("BSCALE", "BZERO", "BLANK"):
        header.remove(key, ignore_missing=True)
    pixels = picture.pixels
    if pixels.dtype.kind == "f" and (missing := picture.missing()) is not None:
        pixels = np.where(missing, np.nan, pixels)
    if "S" in picture.layout.axes:  # FITS viewers take the last two axes for the image
        pixels = np.moveaxis(pixels, picture.layout.axes.index("S"), -3)
    unit = (fits.PrimaryHDU if first else fits.ImageHDU)(pixels, header)
    if pixels.dtype.kind != "f" and picture.nodata is not None and math.isfinite(picture.nodata):
        unit.header["BLANK"] = int(picture.nodata) - int(unit.header.get("BZERO", 0))
    return unit

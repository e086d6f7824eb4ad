"""TIFF files, with their pages, axes, and ImageJ or OME metadata."""

from __future__ import annotations

from pathlib import Path
from typing import IO, Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT

from kdenoise.files import tiff_exif
from kdenoise.files.picture import ORIENTATION, Picture, check_size, cmyk_to_rgb, upright
from kdenoise.pixels.axes import Layout
from kdenoise.pixels.ranges import white

_XMP, _INK_SET = 700, 332
_KEPT_TAGS = (269, 285, 33723, 50838, 50839)  # document and page names, IPTC, ImageJ's two
_PER_INCH = {RESUNIT.INCH: 1.0, RESUNIT.CENTIMETER: 2.54}


def read(path: Path) -> list[Picture]:
    # OME-XML may name other files, and each of them is denoised on its own.
    with tifffile.TiffFile(path, _multifile=False) as file:
        series = file.series
        if not series:
            raise ValueError("it holds no image")
        check_size(sum(part.size // part.keyframe.samplesperpixel for part in series))
        order = [page and page.index for part in series for page in part.pages]
        if file.is_imagej or order == list(range(len(file.pages))):
            return [_picture(file, part.keyframe, part.asarray(), part.axes) for part in series]
        # Writing these series one after another would reorder the pages.
        pages = [page.aspage() for page in file.pages]
        return [_picture(file, page, page.asarray(), page.axes) for page in pages]


def _as_gray_or_rgb(
    page: tifffile.TiffPage, pixels: np.ndarray, axes: str, scientific: bool
) -> tuple[np.ndarray, str]:
    kind = page.photometric
    if pixels.dtype == bool and kind != PHOTOMETRIC.PALETTE:
        pixels = pixels * np.uint8(255)
    if kind == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind == "u" and "S" not in axes:
        return (255 if page.bitspersample == 1 else 2**page.bitspersample - 1) - pixels, axes
    if kind == PHOTOMETRIC.PALETTE and scientific:  # the palette only tints the intensities
        return pixels, axes
    if kind == PHOTOMETRIC.PALETTE and page.colormap is not None and "S" not in axes:
        colours = page.colormap >> 8 if page.colormap.max() > 255 else page.colormap
        return colours.T.astype(np.uint8)[pixels.astype(np.uint16)], axes + "S"
    four_inks = page.samplesperpixel == 4 and page.tags.valueof(_INK_SET, 1) == 1
    if kind == PHOTOMETRIC.SEPARATED and four_inks:
        inks = np.moveaxis(pixels, axes.index("S"), -1)
        return cmyk_to_rgb(inks, page.iccprofile), axes.replace("S", "") + "S"
    decoded_to_rgb = kind == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    if kind in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB) or decoded_to_rgb:
        return pixels, axes
    name = getattr(kind, "name", kind)
    raise ValueError(f"{name} TIFF with {page.samplesperpixel} samples is not supported; use RGB")


def _picture(
    file: tifffile.TiffFile, page: tifffile.TiffPage, pixels: np.ndarray, axes: str
) -> Picture:
    scientific = file.is_imagej or file.is_ome
    stored = pixels.shape
    if not {"Y", "X"} <= set(axes):  # tifffile's own files may name their axes freely
        axes = "Q" * (pixels.ndim - len(page.axes)) + page.axes
    pixels, axes = _as_gray_or_rgb(page, pixels, axes, scientific)
    orientation = 1 if scientific else page.tags.valueof(ORIENTATION, 1)
    pixels = upright(pixels, orientation, axes.index("Y"), axes.index("X"))

    rgb = "S" in axes and page.photometric != PHOTOMETRIC.MINISBLACK
    extras = tuple(page.extrasamples)
    alpha = bool(extras) and (extras[0] != EXTRASAMPLE.UNSPECIFIED or (rgb and len(extras) == 1))
    settings: dict[str, Any] = {
        "resolution": page.resolution,
        "resolutionunit": page.resolutionunit,
        "extrasamples": extras or None,
        "extratags": [tag.astuple() for tag in page.tags if tag.code in _KEPT_TAGS],
    }
    if page.description and not (page.is_shaped and pixels.shape != stored):
        settings["description"] = page.description.encode()
    if page.photometric == PHOTOMETRIC.PALETTE and scientific:
        settings |= {"photometric": "palette", "colormap": page.colormap}
    if file.is_imagej or page.compression == COMPRESSION.NONE:  # ImageJ reads one raw block
        settings |= {"compression": None, "predictor": None}
    # ImageJ's binary metadata follows the file's byte order.
    container = {"bigtiff": file.is_bigtiff, "byteorder": file.byteorder if file.is_imagej else "<"}

    per_inch = _PER_INCH.get(RESUNIT(page.resolutionunit))
    level = 2**page.bitspersample - 1
    reduced = pixels.dtype.kind == "u" and 1 < level < white(pixels.dtype)
    return Picture(
        pixels,
        Layout(axes, rgb, alpha),
        icc=None if page.photometric == PHOTOMETRIC.SEPARATED else page.iccprofile,
        exif=tiff_exif.read(file) if page.index == 0 else None,
        xmp=page.tags.valueof(_XMP),
        dpi=(page.resolution[0] * per_inch, page.resolution[1] * per_inch) if per_inch else None,
        white=level if reduced and page.photometric != PHOTOMETRIC.PALETTE else None,
        native={"TIFF": settings, "TIFF file": container},
    )


def _settings(picture: Picture) -> dict[str, Any]:
    """The arguments of `TiffWriter.write`."""
    axes = picture.layout.axes
    settings: dict[str, Any] = {
        "photometric": "rgb" if picture.layout.rgb else "minisblack",
        "planarconfig": None if "S" not in axes else "contig" if axes[-1] == "S" else "separate",
        "extrasamples": ["unassalpha"] if picture.layout.alpha else None,
        "resolution": picture.dpi,
        "iccprofile": picture.icc,
        "compression": "zlib",
        "predictor": picture.pixels.dtype.itemsize <= 4,
        "metadata": None,
        "extratags": [],
        **picture.native.get("TIFF", {}),
    }
    if picture.white:
        bits = picture.white.bit_length()
        settings |= {"bitspersample": bits, "compression": None, "predictor": None}
    if picture.xmp:
        settings["extratags"] = [*settings["extratags"], (_XMP, 1, None, picture.xmp, True)]
    return settings


def write(file: IO[bytes], pictures: list[Picture]) -> None:
    pictures = [p if "TIFF" in p.native else p.full_range() for p in pictures]
    settings = [_settings(picture) for picture in pictures]
    container = {"bigtiff": False, **pictures[0].native.get("TIFF file", {})}
    container["bigtiff"] |= sum(picture.pixels.nbytes for picture in pictures) > 2**32 - 2**25
    exif = None if container["bigtiff"] else pictures[0].exif
    if exif:
        settings[0]["extratags"] = [*settings[0]["extratags"], *tiff_exif.tags(exif)]
    with tifffile.TiffWriter(file, **container) as writer:
        for picture, each in zip(pictures, settings, strict=True):
            writer.write(picture.limited(), **each)
    if exif:
        tiff_exif.append_directories(file, exif)

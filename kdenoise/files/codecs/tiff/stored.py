"""How a TIFF stores a picture: what its reader hands to its writer."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kdenoise.files.metadata.ifd import Tag

DESCRIPTION, XMP, IPTC, GDAL_METADATA, GDAL_NODATA = 270, 700, 33723, 42112, 42113
COLOUR_MAP, PROFILE = 320, 34675


@dataclass(frozen=True)
class Page:
    index: tuple[int, ...]  # its number in the file, then its number among that page's SubIFDs
    tags: list[Tag]  # all but those that describe the encoding
    at: int | None  # where its pixels lie, if they are one block of plain values


@dataclass(frozen=True)
class Stored:
    path: Path
    byteorder: str
    bigtiff: bool
    imagej: bool
    has_levels: bool  # its pages have SubIFDs
    has_offsets: bool  # a maker's metadata point to places in the file
    dtype: np.dtype
    converted: bool  # palette, inks or bits have become gray or RGB
    pages: list[Page]  # one a plane, or one for all planes
    page_shape: tuple[int, ...]
    settings: dict[str, Any]  # for `TiffWriter.write`

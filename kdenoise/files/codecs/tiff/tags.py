"""Which of a TIFF's tags denoising makes false, and what they should say instead."""

import re
from pathlib import Path

from kdenoise.files.codecs.tiff.stored import (
    COLOUR_MAP,
    DESCRIPTION,
    GDAL_METADATA,
    GDAL_NODATA,
    PROFILE,
)
from kdenoise.files.metadata import ome
from kdenoise.files.metadata.ifd import Tag
from kdenoise.files.picture import Picture

_STATISTICS = re.compile(rb'<Item name="STATISTICS_[^<]*</Item>\s*')
_OF_THE_DTYPE = (280, 281, 301, 340, 341)  # the range of the values, and their curve
_OF_THE_ENCODING = (*_OF_THE_DTYPE, COLOUR_MAP, *range(332, 337), GDAL_NODATA)


def corrected(tags: list[Tag], picture: Picture, target: Path) -> list[Tag]:
    """The tags of one of the picture's pages, for the result."""
    stored = picture.native
    retyped = picture.pixels.dtype != stored.dtype
    false = _OF_THE_ENCODING if stored.converted else _OF_THE_DTYPE if retyped else ()
    if retyped and picture.nodata is None:
        false = (*false, GDAL_NODATA)
    kept = []
    for tag in tags:
        value = tag.value
        if tag.code == DESCRIPTION and ome.is_ome(value):
            value = ome.renamed(value, stored.path, target)
            if retyped or stored.converted:
                value = ome.with_type(value, picture.pixels.dtype.name)
        elif tag.code == DESCRIPTION and stored.converted and value.startswith(b'{"shape": '):
            shape = str(list(picture.pixels.shape)).encode()
            value = re.sub(rb', "axes": "\w*"', b"", re.sub(rb"\[.*?\]", shape, value, count=1))
        elif tag.code == DESCRIPTION and retyped and picture.pixels.dtype.kind != "f":
            if value.startswith(b"ImageJ="):  # the range on display
                value = re.sub(rb"\n(min|max)=.*", b"", value)
        elif tag.code == GDAL_METADATA:
            value = _STATISTICS.sub(b"", value)
        if tag.code not in false and (tag.code != PROFILE or picture.icc):
            kept.append(tag._replace(value=value))
    return kept

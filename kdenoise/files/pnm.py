"""PBM, PGM and PPM files, through netpbmfile: Pillow and OpenCV both lose their white level."""

from __future__ import annotations

import math
from pathlib import Path
from typing import IO

import netpbmfile
import numpy as np

from kdenoise.files.picture import Picture, check_size
from kdenoise.pixels.axes import Layout
from kdenoise.pixels.ranges import white


def read(path: Path) -> list[Picture]:
    with netpbmfile.NetpbmFile(path) as file:
        check_size(math.prod(file.shape) // file.depth)
        pixels = file.asarray()
        layout = Layout.of(pixels.shape, -1 if file.depth > 1 else None)
        if pixels.dtype == bool:  # 1 is black
            return [Picture(np.where(pixels, np.uint8(0), np.uint8(255)), layout)]
        pixels = pixels.astype(pixels.dtype.newbyteorder("="))
        level = int(file.maxval)
        return [Picture(pixels, layout, white=level if level < white(pixels.dtype) else None)]


def write(file: IO[bytes], picture: Picture) -> None:
    netpbmfile.imwrite(
        file,  # type: ignore[arg-type]
        picture.limited(),
        magicnumber="P6" if picture.layout.rgb else "P5",
        maxval=picture.white or white(picture.pixels.dtype),
    )

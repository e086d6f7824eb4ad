"""PBM, PGM and PPM files, through netpbmfile: Pillow and OpenCV both lose their white level."""

import io
import math
import re
from pathlib import Path
from typing import IO

import netpbmfile
import numpy as np

from kdenoise.files.limits import check_size, count_pixels
from kdenoise.files.picture import Picture, Request, in_native_order
from kdenoise.pixels.axes import Layout
from kdenoise.pixels.ranges import white


def read(path: Path, room: float) -> list[Picture]:
    with netpbmfile.NetpbmFile(path) as file:
        values = math.prod(file.shape)
        check_size(count_pixels(values, file.depth), values * file.dtype.itemsize, room)
        pixels = in_native_order(file.asarray())
    alpha = file.tupltype.endswith("_ALPHA")
    axes = ("YXS" if file.depth > 1 else "YX").rjust(pixels.ndim, "Q")
    layout = Layout(axes, rgb=file.depth - alpha == 3, alpha=alpha)
    comment = "\n".join(re.findall(r"#(.*)", file.header)).encode() or None
    if pixels.dtype == bool:  # 1 is black
        return [Picture(np.where(pixels, np.uint8(0), np.uint8(255)), layout, comment=comment)]
    level = int(file.maxval) if file.maxval < white(pixels.dtype) else None
    return [Picture(pixels, layout, white=level, comment=comment)]


def write(file: IO[bytes], pictures: list[Picture], request: Request) -> None:
    [picture] = pictures
    plain = io.BytesIO()
    netpbmfile.imwrite(
        plain,
        picture.limited(),
        magicnumber="P6" if picture.layout.rgb else "P5",
        maxval=picture.white or white(picture.pixels.dtype),
    )
    lines = picture.comment.splitlines() if picture.comment and picture.format == "PNM" else []
    data = plain.getbuffer()  # netpbmfile would write one short comment only
    file.writelines([data[:2], b"\n", *(b"#%b\n" % line for line in lines), data[3:]])

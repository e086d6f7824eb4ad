"""MRC files of electron microscopy, through mrcfile."""

from pathlib import Path
from typing import IO, Any

import mrcfile

from kdenoise.files.limits import check_size
from kdenoise.files.picture import Picture, Request, in_native_order, stack_layout

_SET_ANEW = ("mode", "dmin", "dmax", "dmean", "rms")


def read(path: Path, room: float) -> list[Picture]:
    with mrcfile.mmap(path, permissive=True) as file:  # microscopes often leave out the map ID
        if file.data is None:
            raise ValueError("it is cut short, or is not an MRC file")
        check_size(file.data.size, file.data.nbytes, room)
        native = file.header.copy(), file.extended_header.copy()
        return [Picture(in_native_order(file.data), stack_layout(file.data.ndim), native=native)]


def obstacle(picture: Picture) -> str | None:
    if "S" in picture.layout.axes or "C" in picture.layout.axes:
        return "channels"
    return "more than four axes" if picture.pixels.ndim > 4 else None


def write(file: IO[bytes], pictures: list[Picture], request: Request) -> None:
    [picture] = pictures
    header, extended = picture.native or (None, None)
    order: Any = "=" if header is None else header.mode.dtype.byteorder
    with mrcfile.new(file.name, overwrite=True) as result:
        result.set_data(picture.pixels.astype(picture.pixels.dtype.newbyteorder(order), copy=False))
        if header is not None:
            result.set_extended_header(extended)
            for name in set(header.dtype.names) - set(_SET_ANEW):
                result.header[name] = header[name]

"""NumPy's .npy files."""

from pathlib import Path
from typing import IO

import numpy as np

from kdenoise.files.limits import check_size, count_pixels
from kdenoise.files.picture import Picture, Request, in_native_order, stack_layout
from kdenoise.pixels.axes import Layout


def read(path: Path, room: float) -> list[Picture]:
    stored = np.lib.format.open_memmap(path, "r")  # which never unpickles
    layout, samples = stack_layout(stored.ndim), 1
    if stored.ndim > 2 and stored.shape[-1] <= 4:  # nothing in the file says that one is alpha
        samples = stored.shape[-1]
        layout = Layout(layout.axes[1:] + "S", rgb=samples == 3)
    check_size(count_pixels(stored.size, samples), stored.nbytes, room)
    native = stored.dtype.byteorder, "F" if np.isfortran(stored) else "C"
    return [Picture(in_native_order(stored), layout, native=native)]


def write(file: IO[bytes], pictures: list[Picture], request: Request) -> None:
    [picture] = pictures
    pixels = picture.pixels
    if picture.native:
        byte_order, order = picture.native
        pixels = pixels.astype(pixels.dtype.newbyteorder(byte_order), order, copy=False)
    np.save(file, pixels, allow_pickle=False)

"""Changing a picture's dtype."""

from dataclasses import replace

import numpy as np

from kdenoise.files.picture import Picture
from kdenoise.pixels.ranges import cast, fits_nominal, white

DTYPES = ("uint8", "uint16", "float32")


def with_dtype(picture: Picture, dtype: np.dtype) -> Picture:
    """Floats keep the picture's units. Between unsigned integers, white stays white."""
    old = picture.pixels.dtype
    if old == dtype or picture.role == "mask":
        return picture
    if dtype.kind == "f":
        return replace(picture, pixels=cast(picture.pixels * dtype.type(1), dtype), white=None)
    if picture.nodata is not None and picture.missing() is not None:
        raise ValueError(
            f"{dtype} would lose the no-data value; use .tif, and float32 if any dtype"
        )
    pixels = picture.in_true_values().pixels
    if pixels.dtype.kind == "f" and np.isnan(pixels.min()):
        raise ValueError(f"{dtype} cannot hold NaN, which marks missing pixels")
    if pixels.dtype.kind == "u":
        factor = white(dtype) / (picture.white or white(old))
    elif pixels.dtype.kind == "f" and fits_nominal(pixels):
        factor = white(dtype)
    elif pixels.min() > -0.5 and pixels.max() < white(dtype) + 0.5:
        factor = 1
    else:
        raise ValueError(f"{dtype} cannot hold values from {pixels.min():g} to {pixels.max():g}")
    pixels = cast(np.multiply(pixels, factor, dtype=np.float32), dtype)
    return replace(picture, pixels=pixels, white=None, scale=None, nodata=None)

"""Fitting pictures to the format that they are written in, or saying why they do not fit."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from kdenoise.files.catalog import TIFF, Format, to_write
from kdenoise.files.depth import with_dtype
from kdenoise.files.metadata import colour, xmp
from kdenoise.files.picture import Picture, photo_layout


def check_fit(path: Path, pictures: list[Picture], dtype: np.dtype | None = None) -> None:
    """Raise a ValueError if the format that `path` names would lose some of these pictures."""
    form = to_write(path)
    images = [picture for picture in pictures if picture.role == "image"]
    same = images[0].format == form.name
    several = len(images) > 1 and (not form.many or (form.photo and not same))
    for picture in images:
        if obstacle := "a stack" if several else _obstacle(form, picture, dtype):
            hdr = picture.cicp and not colour.profile_for(picture.cicp, True)
            advice = ".png" if hdr else ".tif"
            raise ValueError(
                f"cannot write {path}: {form.name} cannot hold {obstacle}; use {advice}"
            )


def _obstacle(form: Format, picture: Picture, asked: np.dtype | None) -> str | None:
    same = picture.format == form.name
    dtype = asked or picture.pixels.dtype
    if not asked and picture.scale and not same:
        dtype = np.result_type(dtype, np.float32)
    elif not asked and dtype == np.uint16 and form.dtypes == "uint8":
        dtype = np.dtype(np.uint8)
    if form.dtypes and dtype.name not in form.dtypes.split():
        return f"{8 * dtype.itemsize}-bit pixels ({dtype.name}) unless --dtype changes them"
    if picture.hidden is not None and picture.hidden.any() and not same:
        return "a mask"
    if picture.cicp and not form.cicp and not (form.icc and colour.profile_for(picture.cicp, True)):
        return "this HDR or wide colour space"
    if form.photo:
        *stack, height, width, samples = picture.layout.arrange(picture.pixels).shape
        if math.prod(stack) > 1:
            return "a stack"
        if samples != (3 if picture.layout.rgb else 1) + picture.layout.alpha:
            return f"{samples} channels"
        if picture.layout.alpha and not form.alpha:
            return "alpha"
        if picture.premultiplied and not same:
            return "premultiplied alpha"
        if max(height, width) > form.side:
            return f"a side of more than {form.side} pixels"
    if picture.icc and not form.icc and "sRGB" not in (name := colour.profile_name(picture.icc)):
        return f"the colour profile {name!r}"
    own = getattr(form.load(), "obstacle", None)
    like = np.broadcast_to(dtype.type(0), picture.pixels.shape)
    return own(replace(picture, pixels=like)) if own else None


def loses_by_encoding(path: Path, pictures: list[Picture]) -> bool:
    """Whether `path` names the lossy format that these pictures were read from.

    JPEG does not count, since its own tables code the same pixels again with next to no loss.
    """
    form = to_write(path)
    same = form.photo and form.name == pictures[0].format
    return same and form.name != "JPEG" and bool(pictures[0].lossy_bytes)


def fitted(form: Format, pictures: list[Picture]) -> list[Picture]:
    """Pictures that `check_fit` has passed, as the format's writer takes them."""
    if pictures[0].format != form.name:
        pictures = [_foreign(form, picture) for picture in pictures if picture.role == "image"]
    return [_as_photo(form, picture) for picture in pictures] if form.photo else pictures


def _foreign(form: Format, picture: Picture) -> Picture:
    """Not every viewer of every format follows an orientation, so the pixels are turned."""
    picture = replace(picture.upright().in_true_values(), native=None)
    if picture.xmp:
        picture = replace(picture, xmp=xmp.without_attachments(picture.xmp))
    if picture.cicp and not form.cicp:
        picture = replace(picture, icc=colour.profile_for(picture.cicp, picture.layout.rgb))
    return picture.full_range() if form is TIFF else picture


def _as_photo(form: Format, picture: Picture) -> Picture:
    picture = picture.positive()
    if form.dtypes == "uint8":
        picture = with_dtype(picture, np.dtype(np.uint8))
    if picture.white and picture.white not in form.whites:
        picture = picture.full_range()
    pixels = picture.layout.arrange(picture.pixels)
    pixels = pixels.reshape(pixels.shape[-3:] if pixels.shape[-1] > 1 else pixels.shape[-3:-1])
    return replace(picture, pixels=pixels, layout=photo_layout(pixels))

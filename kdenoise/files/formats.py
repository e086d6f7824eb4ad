"""The one way in and the one way out for image files, by suffix."""

from __future__ import annotations

import io
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from PIL import ImageCms

from kdenoise.files import photos, pnm
from kdenoise.files.atomic import replacing
from kdenoise.files.picture import Picture
from kdenoise.pixels.axes import Layout


@dataclass(frozen=True)
class _Format:
    """A format that holds one picture, and what that picture may have."""

    name: str
    read: Callable[[Path], list[Picture]]
    write: Callable[[IO[bytes], Picture], None]
    dtypes: tuple[str, ...] = ("uint8",)
    alpha: bool = False
    icc: bool = True
    side: int = 2**31 - 1


_JPEG = _Format("JPEG", photos.read, photos.write_jpeg, side=65500)
_PNM = _Format("PNM", pnm.read, pnm.write, ("uint8", "uint16"), icc=False)
_FORMATS = {
    ".png": _Format("PNG", photos.read, photos.write_png, ("uint8", "uint16"), alpha=True),
    **dict.fromkeys((".jpg", ".jpeg", ".jpe", ".jfif"), _JPEG),
    ".webp": _Format("WebP", photos.read, photos.write_webp, alpha=True, side=16383),
    ".bmp": _Format("BMP", photos.read, photos.write_bmp, icc=False),
    **dict.fromkeys((".pnm", ".ppm", ".pgm", ".pbm"), _PNM),
}
_TIFF = (".tif", ".tiff")
SUFFIXES = (*_FORMATS, *_TIFF)


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def check_suffix(path: Path) -> None:
    if not is_image(path):
        raise ValueError(
            f"{path} is not named as an image; the formats are PNG, JPEG, TIFF, WebP, BMP, PNM"
        )


def read_pictures(path: Path) -> list[Picture]:
    """The pictures in a file. Only a TIFF with pages of different kinds has more than one."""
    if not path.exists():
        raise FileNotFoundError(f"no such file: {path}")
    check_suffix(path)
    try:
        if path.suffix.lower() in _TIFF:
            from kdenoise.files import tiff  # slow to import, and most photos do without

            return tiff.read(path)
        return _FORMATS[path.suffix.lower()].read(path)
    except Exception as error:  # each decoder has its own exceptions for a damaged file
        raise ValueError(f"cannot read {path}: {error or type(error).__name__}") from error


def _obstacle(form: _Format, pictures: list[Picture]) -> str | None:
    picture = pictures[0]
    *stack, height, width, samples = picture.layout.arrange(picture.pixels).shape
    if len(pictures) > 1 or math.prod(stack) > 1:
        return "a stack"
    if samples != (3 if picture.layout.rgb else 1) + picture.layout.alpha:
        return f"{samples} channels"
    if picture.pixels.dtype.name not in form.dtypes:
        return f"{8 * picture.pixels.itemsize}-bit pixels ({picture.pixels.dtype.name})"
    if picture.layout.alpha and not form.alpha:
        return "alpha"
    if picture.native.get("TIFF", {}).get("extrasamples") == (1,):
        return "premultiplied alpha"
    if max(height, width) > form.side:
        return f"a side of more than {form.side} pixels"
    if picture.icc and not form.icc:
        name = ImageCms.getProfileDescription(io.BytesIO(picture.icc)).strip()
        return None if "sRGB" in name else f"the colour profile {name!r}"
    return None


def check_fit(path: Path, pictures: list[Picture]) -> None:
    """Raise a ValueError if the format that `path` names would lose some of these pictures."""
    check_suffix(path)
    form = _FORMATS.get(path.suffix.lower())
    if form and (obstacle := _obstacle(form, pictures)):
        raise ValueError(f"cannot write {path}: {form.name} cannot hold {obstacle}; use .tif")


def write_pictures(path: Path, pictures: list[Picture]) -> None:
    """Write a whole file or nothing."""
    check_fit(path, pictures)
    with replacing(path) as draft, draft.open("w+b") as file:
        form = _FORMATS.get(path.suffix.lower())
        if form is None:
            from kdenoise.files import tiff

            tiff.write(file, pictures)
            return
        picture = pictures[0] if form is _PNM else pictures[0].full_range()
        pixels = picture.layout.arrange(picture.pixels)
        pixels = pixels.reshape(pixels.shape[-3:] if pixels.shape[-1] > 1 else pixels.shape[-3:-1])
        form.write(file, replace(picture, pixels=pixels, layout=Layout.of(pixels.shape)))

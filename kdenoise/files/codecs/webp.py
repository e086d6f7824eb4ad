"""WebP files, through Pillow."""

from pathlib import Path
from typing import IO

import numpy as np
from PIL.WebPImagePlugin import WebPImageFile

from kdenoise.files.codecs import pillow
from kdenoise.files.codecs.lossy import fitting_level
from kdenoise.files.picture import Picture, Request


def read(path: Path, room: float) -> list[Picture]:
    data = path.read_bytes()
    with pillow.opened(WebPImageFile, data, room) as image:
        return [pillow.described(np.asarray(image), image.info, lossy_bytes=_lossy_bytes(data))]


def _lossy_bytes(data: bytes) -> int | None:
    """The size of the lossy image's chunk. Pillow does not tell whether there is one."""
    at = 12
    while at < len(data):
        size = int.from_bytes(data[at + 4 : at + 8], "little")
        if data[at : at + 4] == b"VP8 ":
            return size
        at += 8 + size + size % 2
    return None


def write(file: IO[bytes], pictures: list[Picture], request: Request) -> None:
    [picture] = pictures
    quality, metadata = request.quality, pillow.metadata(picture)
    if not picture.layout.rgb:  # WebP stores gray as RGB, which a gray profile does not fit
        metadata.pop("icc_profile", None)
    if not quality and picture.lossy_bytes:
        colours = picture.pixels[..., :-1] if picture.pixels.shape[2:] == (4,) else picture.pixels
        quality = fitting_level(colours, picture.lossy_bytes, _encoded, range(70, 99, 4))
    if quality:
        file.write(_encoded(picture.pixels, quality, **metadata))
    else:  # here `quality` is the effort
        file.write(_encoded(picture.pixels, 20, lossless=True, method=1, **metadata))


def _encoded(pixels: np.ndarray, quality: int, **settings: object) -> bytes:
    return pillow.encoded(pixels, "WEBP", quality=quality, exact=True, **settings)

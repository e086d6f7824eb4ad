"""BMP files, through Pillow."""

from pathlib import Path
from typing import IO

import numpy as np
from PIL.BmpImagePlugin import BmpImageFile

from kdenoise.files.codecs import pillow
from kdenoise.files.picture import Picture, Request


def read(path: Path, room: float) -> list[Picture]:
    with pillow.opened(BmpImageFile, path.read_bytes(), room) as image:
        plain = {"1": "L", "P": "RGB"}.get(image.mode)
        pixels = np.asarray(image.convert(plain) if plain else image)
        dpi = image.info.get("dpi")
        return [pillow.described(pixels, {}, dpi=dpi if dpi and all(dpi) else None)]


def default_suffix(path: Path) -> str | None:
    """Pillow writes no BMP whose alpha it would read again."""
    with pillow.opened(BmpImageFile, path.read_bytes(), np.inf) as image:
        return ".png" if image.mode == "RGBA" else None


def write(file: IO[bytes], pictures: list[Picture], request: Request) -> None:
    [picture] = pictures
    file.write(pillow.encoded(picture.pixels, "BMP", dpi=picture.dpi or (0, 0)))

"""AVIF files.

Pillow has their metadata but only 8 bits of sRGB, and imagecodecs has the rest but no metadata.
"""

import re
from pathlib import Path
from typing import IO, Any

import imagecodecs
import numpy as np
from PIL import Image
from PIL.AvifImagePlugin import AvifImageFile

from kdenoise.files.codecs import pillow
from kdenoise.files.codecs.lossy import fitting_level
from kdenoise.files.metadata import colour, xmp
from kdenoise.files.picture import Picture, Request
from kdenoise.support.threads import free_cores

_SPEED = 8
_CHROMA = {0b00: "4:4:4", 0b10: "4:2:2", 0b11: "4:2:0"}


class _Verbatim(Image.Exif):
    """EXIF that Pillow stores as it is, where it would encode it anew to move the orientation."""

    def __init__(self, data: bytes) -> None:
        super().__init__()
        self.load(data)
        self._verbatim = data

    def __bool__(self) -> bool:
        return True

    def tobytes(self, offset: int = 8) -> bytes:
        return self._verbatim


def _header(data: bytes, room: float) -> tuple[dict[Any, Any], int, str, tuple[int, int] | None]:
    """The metadata, bit depth, chroma and colour space. Neither library tells the last three."""
    with pillow.opened(AvifImageFile, data, room) as image:
        info = image.info
    boxes = data.partition(b"ipco")[2].partition(b"ipma")[0]
    flags = boxes.partition(b"av1C")[2][2]
    bits = 12 if flags & 0x20 else 10 if flags & 0x40 else 8
    nclx = re.search(rb"colrnclx\0(.)\0(.)", boxes, re.DOTALL)
    cicp = colour.cicp(*nclx[1], *nclx[2]) if nclx and "icc_profile" not in info else None
    return info, bits, _CHROMA[flags >> 2 & 0b11], cicp


def read(path: Path, room: float) -> list[Picture]:
    data = path.read_bytes()
    info, bits, chroma, cicp = _header(data, room)
    return [
        pillow.described(
            imagecodecs.avif_decode(data, numthreads=free_cores()),
            info,
            xmp=info.get("xmp") and xmp.without_attachments(info["xmp"]),
            white=2**bits - 1 if bits > 8 else None,
            cicp=cicp,
            lossy_bytes=len(data),
            native=chroma,
        )
    ]


def default_suffix(path: Path) -> str | None:
    info, bits, _, cicp = _header(path.read_bytes(), np.inf)
    described = any(map(info.get, ("icc_profile", "exif", "xmp")))
    return ".png" if described and (bits > 8 or cicp) else None


def obstacle(picture: Picture) -> str | None:
    if (picture.pixels.itemsize > 1 or picture.cicp) and pillow.metadata(picture):
        return "metadata beside HDR or more than 8 bits (see --dtype)"
    return None


def write(file: IO[bytes], pictures: list[Picture], request: Request) -> None:
    [picture] = pictures
    chroma = picture.native or ("4:2:0" if picture.lossy_bytes else "4:4:4")
    pixels, bits = picture.limited(), (picture.white or 255).bit_length()
    if pixels.itemsize > 1 and not picture.white:
        pixels, bits = np.rint(pixels * np.float32(4095 / 65535)).astype(np.uint16), 12

    def encode(pixels: np.ndarray, quality: int, **metadata: Any) -> bytes:
        if bits == 8 and not picture.cicp:
            settings: dict[str, Any] = {"subsampling": chroma} if pixels.ndim == 3 else {}
            settings |= {"quality": quality, "speed": _SPEED, "max_threads": free_cores()}
            settings["advanced"] = {"alpha:lossless": "1"}
            return pillow.encoded(pixels, "AVIF", **settings, **metadata)
        primaries, transfer = picture.cicp or (1, 13)
        return bytes(
            imagecodecs.avif_encode(
                np.ascontiguousarray(pixels),
                quality,
                speed=_SPEED,
                bitspersample=bits,
                pixelformat="YUV" + chroma.replace(":", ""),
                primaries=primaries,
                transfer=transfer,
                matrix=6,
                numthreads=free_cores(),
            )
        )

    quality = request.quality or 90
    if not request.quality and picture.lossy_bytes:
        quality = fitting_level(pixels, picture.lossy_bytes, encode, range(55, 96, 5))
    metadata = pillow.metadata(picture)
    if picture.exif:
        metadata["exif"] = _Verbatim(picture.exif)
    file.write(encode(pixels, quality, **metadata))

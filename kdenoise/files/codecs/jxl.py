"""JPEG XL files, through three bindings of libjxl.

Only imagecodecs decodes deep pixels, only pillow-jxl-plugin reports every colour space, and only
pylibjxl reads a header alone and writes a profile.
"""

from pathlib import Path
from typing import IO, Any

import imagecodecs
import numpy as np
import pillow_jxl
import pylibjxl

from kdenoise.files.codecs import pillow
from kdenoise.files.codecs.lossy import fitting_level
from kdenoise.files.limits import check_size
from kdenoise.files.metadata import colour, exif, xmp
from kdenoise.files.picture import Picture, Request, photo_layout
from kdenoise.pixels.ranges import white
from kdenoise.support.threads import free_cores

_EFFORT = 5
_LOSSLESS_BITS = 1.5  # a sample; libjxl does not tell whether a file is lossy


def read(path: Path, room: float) -> list[Picture]:
    data = path.read_bytes()
    header = pylibjxl.probe(data)
    area, bits = header["width"] * header["height"], header["bits_per_sample"]
    check_size(area, area * header["channels"] * bits // 8, room)
    if header["have_animation"]:
        raise ValueError("it is an animated JPEG XL; save its frames as images")
    decoder: Any = pillow_jxl.Decoder(num_threads=free_cores())
    icc, found = decoder(data)[3:]
    boxes = dict(_unpacked(box.box_type, box.data) for box in found)
    pixels = imagecodecs.jpegxl_decode(data, numthreads=free_cores())  # upright
    if pixels.size != area * header["channels"]:  # which counts colour and alpha alone
        raise ValueError("a JPEG XL with further channels or layers is not supported")
    tags, packet = boxes.get(b"Exif"), boxes.get(b"xml ")
    if tags and not tags.startswith((b"II", b"MM")):  # Pillow's plugin leaves this offset out
        tags = tags[4 + int.from_bytes(tags[:4], "big") :]
    reduced = pixels.dtype.kind == "u" and 2**bits - 1 < white(pixels.dtype)
    lossy = b"jbrd" in boxes or 8 * len(data) < _LOSSLESS_BITS * pixels.size
    picture = Picture(
        pixels,
        photo_layout(pixels),
        white=2**bits - 1 if reduced else None,
        icc=bytes(icc) or None,
        exif=tags and exif.upright(tags, exif.orientation(tags) > 4),
        xmp=packet and xmp.upright(xmp.without_attachments(packet)),
        lossy_bytes=len(data) if lossy else None,
    )
    return [picture]


def _unpacked(name: bytes, body: bytes) -> tuple[bytes, bytes]:
    if name == b"brob":
        return bytes(body[:4]), bytes(imagecodecs.brotli_decode(body[4:]))
    return name, bytes(body)


def default_suffix(path: Path) -> str | None:
    header = pylibjxl.probe(path.read_bytes())
    if header["exponent_bits_per_sample"]:
        return ".tif"
    return ".png" if header["bits_per_sample"] > 8 or header["channels"] == 2 else None


def obstacle(picture: Picture) -> str | None:
    return "gray with alpha" if picture.layout.alpha and not picture.layout.rgb else None


def write(file: IO[bytes], pictures: list[Picture], request: Request) -> None:
    [picture] = pictures
    icc = None if not picture.icc or colour.profile_name(picture.icc) == "sRGB" else picture.icc

    def encode(pixels: np.ndarray, quality: int, **metadata: Any) -> bytes:
        if icc is None:  # this encoder takes no profile, but makes smaller files
            metadata["exif"] = metadata.get("exif") and bytes(4) + metadata["exif"]  # its offset
            settings = {"effort": _EFFORT, "num_threads": free_cores(), "lossless": quality == 100}
            return pillow.encoded(
                pixels, "JXL", quality=quality, use_container=True, **settings, **metadata
            )
        distance = 0.1 + 0.09 * (100 - quality)  # cjxl's scale
        pixels, lossless = np.ascontiguousarray(pixels), quality == 100
        return pylibjxl.encode(pixels, _EFFORT, distance, lossless, icc=icc, **metadata)

    quality = request.quality or 100
    if not request.quality and picture.lossy_bytes:
        levels = (70, 80, 85, 90, 93, 96, 98, 100)
        quality = fitting_level(picture.pixels, picture.lossy_bytes, encode, levels)
    file.write(encode(picture.pixels, quality, exif=picture.exif, xmp=picture.xmp))

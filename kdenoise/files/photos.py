"""PNG, JPEG, WebP and BMP files.

Pillow reads every header. PNG pixels go through libpng (imagecodecs), because Pillow cuts
16-bit colour to 8 bits.
"""

from __future__ import annotations

import logging
import re
import threading
import zlib
from pathlib import Path
from typing import IO, Any

import imagecodecs
import numpy as np
from PIL import Image, PngImagePlugin

from kdenoise.files.picture import ORIENTATION, Picture, check_size, cmyk_to_rgb, upright
from kdenoise.pixels.axes import Layout

_EXIF_PREFIX = b"Exif\0\0"
_PNG_HEADER = 33  # bytes of signature and IHDR chunk
_PNG_KEPT = (b"gAMA", b"cHRM", b"sRGB", b"cICP", b"pHYs", b"tEXt", b"zTXt", b"iTXt", b"eXIf")
_XMP_ORIENTATION = re.compile(rb'(tiff:Orientation(?:="|>))\d')
_opening = threading.Lock()

# libpng raises for damaged pixels. Its warnings are about chunks that we do not ask it for, and
# about how imagecodecs calls it for interlaced files, and they name no file.
logging.getLogger("imagecodecs").addFilter(lambda note: "PNG warning" not in note.getMessage())


def _open(path: Path) -> Image.Image:
    # Pillow's own size limit is a global, and far below ours. It is checked in `open` alone.
    with _opening:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(path, formats=("JPEG", "PNG", "WEBP", "BMP"))
        except Image.UnidentifiedImageError:
            raise ValueError("it is not an image, or its header is damaged") from None
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _png_chunks(path: Path) -> list[tuple[bytes, bytes]]:
    """The chunks that describe a PNG's colours and contents, wherever they are in the file."""
    kept = []
    with path.open("rb") as file:
        file.seek(_PNG_HEADER)
        stream = PngImagePlugin.ChunkStream(file)
        while (chunk := stream.read())[0] != b"IEND":
            name, start, length = chunk
            if name in _PNG_KEPT:
                kept.append((name, file.read(length)))
            file.seek(start + length + 4)
    return kept


def read(path: Path) -> list[Picture]:
    with _open(path) as image:
        check_size(image.width * image.height)
        # A camera's MPO is a JPEG with a preview behind it.
        if getattr(image, "is_animated", False) and image.format != "MPO":
            raise ValueError(f"it is an animated {image.format}; save its frames as images")
        info, native = dict(image.info), {}
        if image.format == "PNG":
            pixels = imagecodecs.png_decode(path.read_bytes())
            chunks = _png_chunks(path)
            info["exif"] = dict(chunks).get(b"eXIf", info.get("exif"))
            native["PNG"] = [c for c in chunks if c[0] != b"eXIf" and not c[1].startswith(b"XML:")]
        elif image.mode == "CMYK":
            pixels = cmyk_to_rgb(np.asarray(image), info.pop("icc_profile", None))
        else:
            plain = {"1": "L", "P": "RGB"}.get(image.mode)
            pixels = np.asarray(image.convert(plain) if plain else image)
    exif, tags = info.get("exif"), Image.Exif()
    if exif:
        exif = _EXIF_PREFIX + exif.removeprefix(_EXIF_PREFIX)
        tags.load(exif)
    xmp = info.get("xmp")
    if tags.get(ORIENTATION, 1) != 1:  # otherwise the bytes stay untouched, maker notes and all
        pixels = upright(pixels, tags[ORIENTATION])
        tags[ORIENTATION] = 1
        exif, xmp = tags.tobytes(), xmp and _XMP_ORIENTATION.sub(rb"\g<1>1", xmp)
    icc, dpi = info.get("icc_profile"), info.get("dpi")
    return [Picture(pixels, Layout.of(pixels.shape), icc, exif, xmp, dpi, native=native)]


def write_png(file: IO[bytes], picture: Picture) -> None:
    # The fast end of zlib: denoised pixels gain a few percent from ten times the effort.
    data = imagecodecs.png_encode(
        np.ascontiguousarray(picture.pixels),
        level=1,
        strategy=imagecodecs.PNG.STRATEGY.RLE,
        filter=imagecodecs.PNG.FILTER.PAETH,
    )
    chunks = list(picture.native.get("PNG", []))
    if picture.icc:
        chunks.append((b"iCCP", b"ICC profile\0\0" + zlib.compress(picture.icc)))
    if picture.exif:
        chunks.append((b"eXIf", picture.exif.removeprefix(_EXIF_PREFIX)))
    if picture.xmp:
        chunks.append((b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + picture.xmp))
    if picture.dpi and "PNG" not in picture.native:
        per_metre = (round(side / 0.0254).to_bytes(4, "big") for side in picture.dpi)
        chunks.append((b"pHYs", b"".join(per_metre) + b"\1"))
    file.write(data[:_PNG_HEADER])
    for name, body in chunks:
        PngImagePlugin.putchunk(file, name, body)
    file.write(memoryview(data)[_PNG_HEADER:])


def _save(file: IO[bytes], picture: Picture, name: str, **settings: Any) -> None:
    metadata = {"icc_profile": picture.icc, "exif": picture.exif, "xmp": picture.xmp}
    settings |= {key: value for key, value in {**metadata, "dpi": picture.dpi}.items() if value}
    Image.fromarray(picture.pixels).save(file, name, **settings)


def write_jpeg(file: IO[bytes], picture: Picture) -> None:
    _save(file, picture, "JPEG", quality=95, subsampling="4:4:4")


def write_webp(file: IO[bytes], picture: Picture) -> None:
    # Lossy WebP halves the colour resolution at any quality. Here `quality` is the effort.
    _save(file, picture, "WEBP", lossless=True, exact=True, quality=20, method=1)


def write_bmp(file: IO[bytes], picture: Picture) -> None:
    _save(file, picture, "BMP")

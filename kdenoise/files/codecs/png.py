"""PNG files. The pixels go through libpng, because Pillow cuts 16-bit colour to 8 bits."""

import io
import logging
import struct
import zlib
from pathlib import Path
from typing import IO, Any

import imagecodecs
import numpy as np
from PIL import PngImagePlugin

from kdenoise.files.codecs import pillow
from kdenoise.files.limits import check_size
from kdenoise.files.metadata import colour
from kdenoise.files.picture import Picture, Request

type Chunk = tuple[bytes, bytes]

_SIGNATURE, _HEADER = 8, 33  # bytes up to the end of the signature, and of the IHDR chunk
_DEPTH_AND_COLOUR = slice(8, 10)  # in IHDR
# A chunk whose name ends in a capital depends on the pixels. These stay true after denoising.
_STILL_TRUE = b"IHDR gAMA cHRM sRGB iCCP cICP mDCV cLLI bKGD sPLT pCAL sCAL sTER".split()

# libpng raises for damaged pixels. Its warnings are about chunks that we do not ask it for, and
# about how imagecodecs calls it for interlaced files, and they name no file.
logging.getLogger("imagecodecs").addFilter(lambda note: "PNG warning" not in note.getMessage())


def read(path: Path, room: float) -> list[Picture]:
    data = path.read_bytes()
    width, height, bits = struct.unpack(">IIB", data[16:25])
    check_size(width * height, width * height * 3 * bits // 8, room)
    pixels = imagecodecs.png_decode(data)
    chunks = _chunks(data)
    named = dict(chunks)
    # Pillow reads the chunks before the pixels, so it is shown them all there. It is not shown
    # other text, of which it refuses more than a megabyte.
    wanted = (b"XML:com.adobe.xmp\0", b"Comment\0", b"Raw profile type ")
    shown = [
        c for c in chunks if c[0] not in (b"tEXt", b"zTXt", b"iTXt") or c[1].startswith(wanted)
    ]
    summary = io.BytesIO(data[:_SIGNATURE])
    summary.seek(0, io.SEEK_END)
    for name, body in (*shown, (b"IDAT", b"")):
        PngImagePlugin.putchunk(summary, name, body)
    with pillow.opened(PngImagePlugin.PngImageFile, summary.getvalue(), room) as image:
        info = dict(image.info)
    if "exif" not in info:
        info["exif"] = _from_hex(info.get("Raw profile type exif"))
    info.setdefault("icc_profile", _profile(info, pixels.ndim == 3 and pixels.shape[2] > 2))
    iptc = _from_hex(info.get("Raw profile type iptc"))
    return [
        pillow.described(
            pixels,
            info,
            cicp=colour.cicp(*named[b"cICP"][:2]) if b"cICP" in named else None,
            iptc=iptc if iptc.startswith(b"\x1c") else None,
            comment=info.get("Comment", "").encode() or None,
            native=chunks,
        )
    ]


def _chunks(data: bytes) -> list[Chunk]:
    """The chunks that hold for other pixels too, wherever they are in the file."""
    kept, file = [], io.BytesIO(data)
    file.seek(_SIGNATURE)
    stream = PngImagePlugin.ChunkStream(file)
    while file.tell() < len(data) and (chunk := stream.read())[0] != b"IEND":
        name, start, length = chunk
        if name == b"fdAT":
            raise ValueError("it is an animated PNG; save its frames as images")
        if name in _STILL_TRUE or name[3:].islower():
            kept.append((name, file.read(length)))
        file.seek(start + length + 4)
    return kept


def _from_hex(text: str | None) -> bytes:
    """The bytes of ImageMagick's text chunks: an empty line, a name, a length, then hex digits."""
    try:
        return bytes.fromhex((text or "").split("\n", 3)[-1])
    except ValueError:
        return b""


def _profile(info: dict[Any, Any], rgb: bool) -> bytes | None:
    """A profile that says what the gAMA and cHRM chunks do, for formats that lack those."""
    gamma, primaries = info.get("gamma"), info.get("chromaticity")
    if "srgb" in info:
        return None
    exponent = 1 / gamma if isinstance(gamma, float) and gamma > 0 else 2.2
    if not (isinstance(primaries, tuple) and len(primaries) == 8 and min(primaries[1::2]) > 0):
        primaries = colour.SRGB_PRIMARIES
    if abs(exponent - 2.2) < 0.05 and np.allclose(primaries, colour.SRGB_PRIMARIES, atol=0.002):
        return None
    return colour.profile(primaries, exponent, rgb)


def write(file: IO[bytes], pictures: list[Picture], request: Request) -> None:
    [picture] = pictures
    # The fast end of zlib: denoised pixels gain a few percent from ten times the effort.
    data = imagecodecs.png_encode(
        np.ascontiguousarray(picture.pixels),
        level=1,
        strategy=imagecodecs.PNG.STRATEGY.RLE,
        filter=imagecodecs.PNG.FILTER.PAETH,
    )
    chunks = picture.native or _new_chunks(picture)
    alike = dict(chunks).get(b"IHDR", b"")[_DEPTH_AND_COLOUR] == data[16:][_DEPTH_AND_COLOUR]
    file.write(data[:_HEADER])
    for name, body in chunks:
        if name != b"IHDR" and (alike or name != b"bKGD"):
            PngImagePlugin.putchunk(file, name, body)
    file.write(memoryview(data)[_HEADER:])


def _new_chunks(picture: Picture) -> list[Chunk]:
    chunks = []
    if picture.cicp:
        chunks.append((b"cICP", bytes([*picture.cicp, 0, 1])))
    if picture.icc:
        chunks.append((b"iCCP", b"ICC profile\0\0" + zlib.compress(picture.icc)))
    if picture.exif:
        chunks.append((b"eXIf", picture.exif))
    if picture.xmp:
        chunks.append((b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + picture.xmp))
    if picture.iptc:
        text = f"\niptc\n{len(picture.iptc):8}\n{picture.iptc.hex()}\n"
        chunks.append((b"tEXt", b"Raw profile type iptc\0" + text.encode()))
    if picture.comment:
        note = picture.comment.rstrip(b"\0")
        utf8 = note.decode(errors="ignore").encode() == note
        chunks.append(
            (b"iTXt", b"Comment\0\0\0\0\0" + note) if utf8 else (b"tEXt", b"Comment\0" + note)
        )
    if picture.dpi:
        per_metre = [round(side / 0.0254) for side in picture.dpi]
        if max(per_metre) < 2**31:
            chunks.append((b"pHYs", struct.pack(">IIB", *per_metre, 1)))
    return chunks

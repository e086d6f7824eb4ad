"""JPEG files. Pillow codes the pixels, and all that is around them is copied as bytes."""

import hashlib
import math
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL.JpegImagePlugin import JpegImageFile, get_sampling

from kdenoise.files.codecs import pillow
from kdenoise.files.codecs.lossy import fitting_level
from kdenoise.files.metadata import exif, xmp
from kdenoise.files.metadata.colour import cmyk_to_rgb
from kdenoise.files.metadata.ifd import Directories
from kdenoise.files.picture import Picture, Request

type Segment = tuple[str, bytes]  # as in Pillow's `applist`

_START, _END = b"\xff\xd8", b"\xff\xd9"
_LONGEST = 65533
_XMP, _MORE_XMP = b"http://ns.adobe.com/xap/1.0/\0", b"http://ns.adobe.com/xmp/extension/\0"
_XMP_STUB = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    b'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description '
    b'rdf:about="" xmlns:xmpNote="http://ns.adobe.com/xmp/note/" xmpNote:HasExtendedXMP="%b"/>'
    b"</rdf:RDF></x:xmpmeta>"
)
_INDEX, _INDEX_ENTRIES = b"MPF\0", 0xB002
_IPTC, _X_RESOLUTION = 0x0404, 282
_WEB_PIXELS = 5e6
_FINEST_STEP = 6  # the mean step of quality 95's table


@dataclass(frozen=True)
class _Stored:
    segments: list[Segment]
    trailer: bytes  # what follows the image: a gain map, further frames, a video
    index_to_end: int  # from the index of those images to the trailer
    tables: list[list[int]] | None
    subsampling: int


def read(path: Path, room: float) -> list[Picture]:
    data = path.read_bytes()
    with pillow.opened(JpegImageFile, data, room) as image:
        assert image.fp
        scan = image.fp.tell()
        pixels, info = np.asarray(image), dict(image.info)
        tables = [list(image.quantization[layer[3]]) for layer in image.layer]
        subsampling = max(0, get_sampling(image))
    # Adobe's segment describes the old encoding, and content credentials sign the old pixels.
    false = [("APP14", b"Adobe"), ("APP11", b"JP")]
    ycbcr = info.get("adobe_transform", 1) == 1
    if image.mode == "CMYK":
        pixels, ycbcr = cmyk_to_rgb(pixels, info.pop("icc_profile", None)), False
        false.append(("APP2", b"ICC_PROFILE"))
    segments = [
        (name, body)
        for name, body in image.applist
        if not any(name == kind and body.startswith(start) for kind, start in false)
    ]
    end = marker + len(_END) if (marker := data.find(_END, scan)) > 0 else len(data)
    index = next((body for name, body in segments if _is_index(name, body)), b"")
    index_to_end = end - data.rfind(index, 0, scan)
    if more := sorted(body for _, body in segments if body.startswith(_MORE_XMP)):
        extension = b"".join(body[len(_MORE_XMP) + 40 :] for body in more)
        info["xmp"] = xmp.merged(info.get("xmp", b""), extension)
    tags = Directories(exif.bare(info.get("exif")) or b"")
    if not info.get("jfif_unit") and not tags.find(tags.first, _X_RESOLUTION):
        info.pop("dpi", None)  # Pillow's guess
    if end == len(data) and not index and b"Container:Directory" in info.get("xmp", b""):
        segments = [
            (n, xmp.without_attachments(b) if b.startswith(_XMP) else b) for n, b in segments
        ]
    stored = _Stored(segments, data[end:], index_to_end, tables if ycbcr else None, subsampling)
    return [
        pillow.described(
            pixels,
            info,
            iptc=info.get("photoshop", {}).get(_IPTC),
            comment=info.get("comment"),
            lossy_bytes=end - scan,
            native=stored,
        )
    ]


def write(file: IO[bytes], pictures: list[Picture], request: Request) -> None:
    [picture] = pictures
    settings = _settings(picture, request.quality)
    plain = pillow.encoded(picture.pixels, "JPEG", dpi=picture.dpi or (0, 0), **settings)
    after_jfif = 4 + int.from_bytes(plain[4:6], "big")
    body = memoryview(plain)[after_jfif:]
    stored = picture.native
    segments = stored.segments if stored else [("APP0", plain[6:after_jfif]), *_segments(picture)]
    parts = [_packed(*segment) for segment in segments]
    for number, (name, index) in enumerate(segments):
        if stored and _is_index(name, index):
            growth = sum(map(len, parts[number:])) - 4 + len(body) - stored.index_to_end
            size = len(_START) + sum(map(len, parts)) + len(body)
            parts[number] = _packed(name, _moved(index, size, growth))
    file.writelines([_START, *parts, body, stored.trailer if stored else b""])


def _settings(picture: Picture, quality: int | None) -> dict[str, Any]:
    stored = picture.native
    if quality or not picture.lossy_bytes:
        return _at_quality(quality or 95)
    if not stored or not stored.tables:
        choices = [_at_quality(level) for level in (80, 85, 89, 92, 95)]
    else:
        # The input's own steps, or whole fractions of them, code again what did not change with
        # next to no loss. The bytes that the noise took pay for the finer ones.
        choices = [
            {
                "qtables": [[-(-step // parts) for step in table] for table in stored.tables],
                "subsampling": stored.subsampling,
                # As pictures for the web are. Pillow's buffer for this has two bytes a pixel.
                "optimize": picture.lossy_bytes < math.prod(picture.pixels.shape[:2]) < _WEB_PIXELS,
            }
            for parts in range(1, 1 + min(4, max(1, int(np.mean(stored.tables[0]) / _FINEST_STEP))))
        ]

    def encode(sample: np.ndarray, level: int) -> bytes:
        return pillow.encoded(sample, "JPEG", **choices[level] | {"optimize": False})

    return choices[fitting_level(picture.pixels, picture.lossy_bytes, encode, range(len(choices)))]


def _at_quality(quality: int) -> dict[str, Any]:
    return {"quality": quality, "subsampling": "4:4:4" if quality >= 90 else "4:2:0"}


def _segments(picture: Picture) -> list[Segment]:
    """The metadata of a picture from another format."""
    segments = []
    tags = picture.exif
    for bulky in ((), (exif.MAKER_NOTE,), (exif.MAKER_NOTE, 270)):  # 270 is the description
        if picture.exif and tags and len(exif.PREFIX + tags) > _LONGEST:
            tags = exif.rebuilt(Directories(picture.exif), without=bulky)
    if tags:
        segments.append(("APP1", exif.PREFIX + tags))
    if picture.xmp and len(_XMP + picture.xmp) <= _LONGEST:
        segments.append(("APP1", _XMP + picture.xmp))
    elif picture.xmp:
        name = hashlib.md5(picture.xmp, usedforsecurity=False).hexdigest().upper().encode()
        segments.append(("APP1", _XMP + _XMP_STUB % name))
        for at, part in _parts(picture.xmp):
            place = struct.pack(">II", len(picture.xmp), at)
            segments.append(("APP1", _MORE_XMP + name + place + part))
    profile = _parts(picture.icc)
    for number, (_, part) in enumerate(profile, 1):
        segments.append(("APP2", b"ICC_PROFILE\0" + bytes([number, len(profile)]) + part))
    if iptc := picture.iptc:
        resource = b"8BIM" + struct.pack(">HHI", _IPTC, 0, len(iptc)) + iptc + bytes(len(iptc) % 2)
        segments += [("APP13", b"Photoshop 3.0\0" + part) for _, part in _parts(resource)]
    return segments + [("COM", part) for _, part in _parts(picture.comment)]


def _parts(data: bytes | None) -> list[tuple[int, bytes]]:
    step = _LONGEST - 100  # leaves room for a segment's signature
    return [(at, data[at : at + step]) for at in range(0, len(data), step)] if data else []


def _packed(name: str, body: bytes) -> bytes:
    if len(body) > _LONGEST:
        raise ValueError(f"JPEG cannot hold {len(body):,} bytes of EXIF; use .tif or .png")
    marker = 0xFFFE if name == "COM" else 0xFFE0 + int(name.removeprefix("APP"))
    return struct.pack(">HH", marker, len(body) + 2) + body


def _is_index(name: str, body: bytes) -> bool:
    return name == "APP2" and body.startswith(_INDEX)


def _moved(index: bytes, size: int, growth: int) -> bytes:
    """The index of a file's images, after the first has a new size and the others have moved."""
    source, data = Directories(index[len(_INDEX) :]), bytearray(index[len(_INDEX) :])
    entries = source.find(source.first, _INDEX_ENTRIES)
    for at in range(entries.at, entries.at + entries.size - 15, 16) if entries else ():
        if offset := source.number(at + 8, 4):
            struct.pack_into(source.order + "I", data, at + 8, (offset + growth) % 2**32)
        elif entries and at == entries.at:
            struct.pack_into(source.order + "I", data, at + 4, size)
    return _INDEX + data

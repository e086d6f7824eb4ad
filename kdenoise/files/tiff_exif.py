"""EXIF in classic TIFF files. tifffile writes no nested directories, so Pillow's are appended."""

from __future__ import annotations

import io
import struct
from pathlib import Path
from typing import IO, Any

import tifffile
from PIL import Image, TiffImagePlugin
from PIL.ExifTags import IFD, Base

_TEXT = (Base.Make, Base.Model, Base.DateTime, Base.Artist, Base.Copyright)
_DIRECTORIES = (IFD.Exif, IFD.GPSInfo)


def _parse(exif: bytes) -> Image.Exif:
    parsed = Image.Exif()
    parsed.load(exif)
    return parsed


def _directory(exif: Image.Exif, code: int) -> dict[int, Any]:
    # The interoperability entry is an offset into the old file, and applies to JPEG alone.
    return {tag: value for tag, value in exif.get_ifd(code).items() if tag != IFD.Interop}


def read(file: tifffile.TiffFile) -> bytes | None:
    """The first page's EXIF, as JPEG stores it."""
    if file.is_bigtiff or not any(code in file.pages.first.tags for code in _TEXT + _DIRECTORIES):
        return None
    source, exif = Image.Exif(), Image.Exif()
    with Path(file.filehandle.path).open("rb") as handle:
        source.load_from_fp(handle)
        exif.update({code: source[code] for code in _TEXT if code in source})
        exif.update({code: _directory(source, code) for code in _DIRECTORIES if code in source})
    return exif.tobytes()


def tags(exif: bytes) -> list[tuple[Any, ...]]:
    """Tags for the first page: the text, and a stand-in numbered just below each directory."""
    parsed = _parse(exif)
    text = [(int(code), 2, 0, str(parsed[code]).encode(), True) for code in _TEXT if code in parsed]
    return text + [(code - 1, 4, 1, 0, True) for code in _DIRECTORIES if code in parsed]


def append_directories(file: IO[bytes], exif: bytes) -> None:
    """Append the nested directories to a finished file, and turn the stand-ins into pointers."""
    parsed = _parse(exif)
    file.seek(0)
    header = file.read(8)
    file.seek(0)
    with tifffile.TiffFile(file) as written:
        order, first = written.byteorder, written.pages.first.tags
        entries = {code: first[code - 1].offset for code in _DIRECTORIES if code in parsed}
    for code, entry in entries.items():
        directory = TiffImagePlugin.ImageFileDirectory_v2(header, group=code)
        directory.update(_directory(parsed, code))
        file.write(bytes(file.seek(0, io.SEEK_END) % 2))  # directories start on a word boundary
        offset = file.tell()
        file.write(directory.tobytes(offset))
        file.seek(entry)
        file.write(struct.pack(f"{order}HHII", code, 4, 1, offset))

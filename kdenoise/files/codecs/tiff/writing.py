"""Writing TIFF files: into a copy of the original where the pixels fit there, or else anew."""

import shutil
import struct
from collections import Counter
from dataclasses import dataclass
from typing import IO, Any

import imagecodecs
import numpy as np
import tifffile

from kdenoise.files.codecs.lossy import fitting_level
from kdenoise.files.codecs.tiff.stored import (
    COLOUR_MAP,
    DESCRIPTION,
    GDAL_NODATA,
    IPTC,
    PROFILE,
    XMP,
)
from kdenoise.files.codecs.tiff.tags import corrected
from kdenoise.files.metadata import exif, ifd
from kdenoise.files.metadata.ifd import Directories, FileBytes, Tag
from kdenoise.files.pages import Pages
from kdenoise.files.picture import Picture, Request
from kdenoise.support.threads import free_cores, stop_if_cancelled

_POINTERS = (exif.PHOTO, exif.GPS)
_BUFFER_BYTES = 2**24
_LARGEST_CLASSIC = 2**32 - 2**26


@dataclass(frozen=True)
class _Write:
    """One call of `TiffWriter.write`."""

    index: tuple[int, ...]
    pixels: np.ndarray | Pages
    tags: list[Tag]
    settings: dict[str, Any]
    repeated: frozenset[Tag] = frozenset()  # the tags that later pages of the call get too


def write(file: IO[bytes], pictures: list[Picture], request: Request) -> None:
    if all(map(_fits_in_place, pictures)):
        _write_in_place(file, pictures, request)
    else:
        _write_anew(file, pictures, request)


def _fits_in_place(picture: Picture) -> bool:
    stored = picture.native
    if stored is None or stored.converted or stored.dtype != picture.pixels.dtype:
        return False
    return all(page.at for page in stored.pages)


def _write_in_place(file: IO[bytes], pictures: list[Picture], request: Request) -> None:
    """Every other byte stays where it was, so makers' metadata hold, whatever they point to."""
    with pictures[0].native.path.open("rb") as original:
        shutil.copyfileobj(original, file)
    edits = []
    for picture in pictures:
        stored = picture.native
        for number, plane in enumerate(_planes(picture.pixels, stored.page_shape)):
            stop_if_cancelled()
            if number < len(stored.pages):  # planes that have no page follow the last one
                file.seek(stored.pages[number].at)
            file.write(_in_order(plane, stored.byteorder).data)
        for page in stored.pages:
            changed = set(corrected(page.tags, picture, request.path)) - set(page.tags)
            edits += [(page, tag) for tag in changed if len(page.index) == 1]
    if edits:
        file.seek(0)
        with tifffile.TiffFile(file, mode="r+") as written:
            for page, tag in edits:
                tags = written.pages[page.index[0]].aspage().tags
                tags.get(tag.code).overwrite(tag.value.rstrip(b"\0"))


def _planes(pixels: Any, page_shape: tuple[int, ...]) -> Any:
    return pixels if isinstance(pixels, Pages) else pixels.reshape(-1, *page_shape)


def _in_order(plane: np.ndarray, order: Any) -> np.ndarray:
    return np.ascontiguousarray(plane, plane.dtype.newbyteorder(order))


def _data(pixels: np.ndarray | Pages, order: str) -> dict[str, Any]:
    """The arguments that give `TiffWriter.write` these pixels."""
    if not isinstance(pixels, Pages):
        return {"data": pixels}
    if len(pixels) == 1:
        return {"data": pixels[0]}
    shape, pages = (len(pixels), *pixels.page_shape), (_in_order(page, order) for page in pixels)
    return {"data": pages, "shape": shape, "dtype": pixels.dtype, "buffersize": _BUFFER_BYTES}


def _write_anew(file: IO[bytes], pictures: list[Picture], request: Request) -> None:
    first, stored = pictures[0], pictures[0].native
    big = bool(stored and stored.bigtiff)
    big |= sum(picture.pixels.nbytes for picture in pictures) > _LARGEST_CLASSIC
    if stored and stored.has_offsets and big == stored.bigtiff:
        with stored.path.open("rb") as original:
            _write_after(FileBytes(original), file, pictures, request, big)
    else:
        tags = exif.rebuilt(Directories(first.exif or b""), big=True) if big else first.exif
        _write_after(tags or b"", file, pictures, request, big)


def _write_after(
    front: bytes | FileBytes, file: IO[bytes], pictures: list[Picture], request: Request, big: bool
) -> None:
    """The new file begins with `front`, so that the offsets within those bytes stay true."""
    stored, source = pictures[0].native, Directories(front)
    order = stored.byteorder if stored else source.order if source.first else "<"
    pointers = {code: at for code in _POINTERS if (at := source.integer(source.first, code))}

    writes = [
        each
        for number, picture in enumerate(pictures)
        for each in _writes(number, picture, request)
    ]
    writes.sort(key=lambda each: each.index)
    if not stored:
        entries = source.entries(source.first)
        shared = [source.tag(entry) for entry in entries if entry.code in exif.DESCRIPTIVE]
        writes[0].tags[:] = {tag.code: tag for tag in (*writes[0].tags, *shared)}.values()
    # tifffile refuses to write pointers, so each is written with the number just below its own.
    writes[0].tags.extend(ifd.pointer(code - 1, at, order, big) for code, at in pointers.items())
    levels = Counter(each.index[0] for each in writes if len(each.index) > 1)

    with tifffile.TiffWriter(file, bigtiff=big, byteorder=order, ome=False) as writer:  # type: ignore[arg-type]
        if pointers or (stored and stored.has_offsets):
            for start in range(writer.filehandle.tell(), len(front), _BUFFER_BYTES):
                writer.filehandle.write(front[start : start + _BUFFER_BYTES])
            writer.filehandle.write(bytes(len(front) % 2))
        for each in writes:
            stop_if_cancelled()
            writer.write(
                **_data(each.pixels, order),
                extratags=[_extratag(tag, tag not in each.repeated, order) for tag in each.tags],
                subifds=levels[each.index[0]] or None if len(each.index) == 1 else None,
                metadata=None,
                software=False,
                maxworkers=free_cores(),
                **each.settings,
            )
    if pointers:
        file.seek(0)
        with tifffile.TiffFile(file) as written:
            entries_at = {code: written.pages.first.tags[code - 1].offset for code in pointers}
        for code, at in entries_at.items():
            file.seek(at)
            file.write(struct.pack(order + "H", code))


def _extratag(tag: Tag, once: bool, order: str) -> tuple[int, int, int, Any, bool]:
    value: Any = tag.value
    if tag.type in (5, 10):  # tifffile miscounts fractions that it gets as bytes
        value = struct.unpack(f"{order}{len(value) // 4}{'I' if tag.type == 5 else 'i'}", value)
    return int(tag.code), tag.type, ifd.count(tag), value, once


def _writes(number: int, picture: Picture, request: Request) -> list[_Write]:
    stored, settings = picture.native, _settings(picture, request)
    lazy = isinstance(picture.pixels, Pages)
    pixels = picture.pixels if lazy or picture.role == "mask" else picture.limited()
    if stored is None:
        return [_Write((number,), pixels, _new_tags(picture), settings)]
    skipped = (COLOUR_MAP,) if "colormap" in settings else ()
    tags = [
        [tag for tag in corrected(page.tags, picture, request.path) if tag.code not in skipped]
        for page in stored.pages
    ]
    start = stored.pages[0].index
    in_a_row = all(page.index == (start[0] + n,) for n, page in enumerate(stored.pages))
    alike = all(each == tags[-1] for each in tags[1:]) and set(tags[-1]) <= set(tags[0])
    # One call stores the planes as one block, which ImageJ needs.
    by_tiles = lazy and "tile" in settings and len(tags) > 1  # which one call would ask for
    if in_a_row and not (stored.has_levels or by_tiles) and (alike or stored.imagej):
        return [_Write(start, pixels, tags[0], settings, frozenset(tags[-1] if tags[1:] else ()))]
    planes, shape = _planes(pixels, stored.page_shape), stored.page_shape

    def later(number: int) -> Pages:
        return Pages(shape, pixels.dtype, shape, lambda _: planes[number])

    return [
        _Write(page.index, later(number), its_tags, settings)
        for number, (page, its_tags) in enumerate(zip(stored.pages, tags, strict=True))
    ]


def _new_tags(picture: Picture) -> list[Tag]:
    nodata = None if picture.nodata is None else repr(picture.nodata).encode()
    found = [
        (DESCRIPTION, ifd.ASCII, picture.comment),
        (XMP, 1, picture.xmp),
        (IPTC, ifd.UNDEFINED, picture.iptc),
        (PROFILE, ifd.UNDEFINED, picture.icc),
        (GDAL_NODATA, ifd.ASCII, nodata),
    ]
    return [Tag(code, kind, value) for code, kind, value in found if value]


def _settings(picture: Picture, request: Request) -> dict[str, Any]:
    """The arguments of `TiffWriter.write`."""
    pixels, axes, rgb = picture.pixels, picture.layout.axes, picture.layout.rgb
    settings: dict[str, Any] = {
        "photometric": "rgb" if rgb else "minisblack",
        "planarconfig": None if "S" not in axes else "contig" if axes[-1] == "S" else "separate",
        "resolution": picture.dpi,
        "compression": "zlib",
    }
    samples = pixels.shape[axes.index("S")] if "S" in axes else 1
    if extras := samples - (3 if rgb else 1):
        alpha = picture.layout.alpha * (1 if picture.premultiplied else 2)
        settings["extrasamples"] = (alpha, *[0] * (extras - 1))
    if stored := picture.native:
        settings |= stored.settings
        if "colormap" in settings and pixels.dtype != stored.dtype:
            del settings["colormap"]
            settings["photometric"] = "minisblack"
    if picture.white:
        settings |= {"bitspersample": picture.white.bit_length(), "compression": None}
    elif stored and picture.lossy_bytes and _suits_jpeg(picture, extras):
        plane = _planes(pixels, stored.page_shape)[0]
        level = request.quality or fitting_level(
            plane, picture.lossy_bytes, _as_jpeg, (75, 80, 85, 90, 95)
        )
        return settings | {"compression": "jpeg", "compressionargs": {"level": level}}
    if settings["compression"] and pixels.dtype != bool and pixels.itemsize <= 4:
        settings["predictor"] = True
    return settings


def _suits_jpeg(picture: Picture, extras: int) -> bool:
    """Whether a TIFF that held JPEG data can do so again, and lose no exact value that matters."""
    planar = picture.layout.axes.endswith("SYX")
    return picture.pixels.dtype == np.uint8 and not (planar or extras) and picture.nodata is None


def _as_jpeg(pixels: np.ndarray, level: int) -> bytes:
    return bytes(imagecodecs.jpeg_encode(pixels, level))

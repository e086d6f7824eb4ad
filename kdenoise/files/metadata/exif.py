"""EXIF as bytes: the few values that must change are changed where they lie."""

import struct
from collections.abc import Collection, Sequence

from kdenoise.files.metadata import ifd
from kdenoise.files.metadata.ifd import Directories, Tag

PREFIX = b"Exif\0\0"
ORIENTATION, PHOTO, GPS, MAKER_NOTE = 274, 34665, 34853, 37500
_INTEROPERABILITY, _WIDTH, _HEIGHT = 40965, 40962, 40963
# What EXIF's first directory shares with a TIFF page, other than how the pixels are stored:
# the description, make, model, software, date, artist, rating, copyright and Windows' five.
DESCRIPTIVE = (270, 271, 272, 305, 306, 315, 316, 18246, 18249, 33432, *range(40091, 40096))
_FARTHEST_NOTE = 2**20


def bare(exif: bytes | None) -> bytes | None:
    """EXIF from its TIFF header on."""
    return bytes(exif).removeprefix(PREFIX) if exif else None


def orientation(exif: bytes | None) -> int:
    source = Directories(exif or b"")
    value = source.integer(source.first, ORIENTATION)
    return value if 1 <= value <= 8 else 1


def upright(exif: bytes, sideways: bool) -> bytes:
    """The EXIF of pixels that have been turned as its orientation said."""
    source, data = Directories(exif), bytearray(exif)
    entry = source.find(source.first, ORIENTATION)
    if entry is None or orientation(exif) == 1:
        return exif
    one = (1).to_bytes(entry.size, "little" if source.order == "<" else "big")
    data[entry.at : entry.at + entry.size] = one
    link = source.link(source.first)  # to the thumbnail, which has not been turned
    data[link : link + 4] = bytes(len(data[link : link + 4]))
    photo = source.integer(source.first, PHOTO)
    width, height = source.find(photo, _WIDTH), source.find(photo, _HEIGHT)
    if sideways and width and height:
        one_side, other = (slice(each.start + 2, each.start + 12) for each in (width, height))
        data[one_side], data[other] = exif[other], exif[one_side]
    return bytes(data)


def rebuilt(
    source: Directories,
    *,
    big: bool = False,
    without: Collection[int] = (),
    defaults: Sequence[Tag] = (),
) -> bytes | None:
    """EXIF of its own, from the first directory of a TIFF, a RAW file or other EXIF.

    `defaults` are tags for the photo's directory, where it lacks them.
    """
    order, first = source.order, source.first

    def tags(offset: int) -> list[Tag]:
        skipped = (*without, _INTEROPERABILITY)
        entries = (each for each in source.entries(offset) if each.type not in ifd.POINTER_TYPES)
        return [source.tag(entry) for entry in entries if entry.code not in skipped]

    data = bytearray(b"II" if order == "<" else b"MM")
    data += struct.pack(f"{order}HHHQ", 43, 8, 0, 0) if big else struct.pack(f"{order}HI", 42, 0)
    photo = source.integer(first, PHOTO)
    note = None if MAKER_NOTE in without else source.find(photo, MAKER_NOTE)
    if note and len(data) <= note.at < _FARTHEST_NOTE:  # it may hold offsets from the header
        data += bytes(note.at - len(data)) + source.tag(note).value
    kept = (*DESCRIPTIVE, ORIENTATION)
    main = [source.tag(entry) for entry in source.entries(first) if entry.code in kept]
    main = [tag for tag in main if tag.code not in without]
    inner = {
        PHOTO: list({tag.code: tag for tag in (*defaults, *tags(photo))}.values()),
        GPS: tags(source.integer(first, GPS)),
    }
    for code, directory in inner.items():
        if directory:
            main.append(ifd.pointer(code, ifd.append(data, directory, order, big), order, big))
    if not main:
        return None
    offset = ifd.append(data, main, order, big)
    struct.pack_into(order + "IQ"[big], data, 8 if big else 4, offset)
    return bytes(data)

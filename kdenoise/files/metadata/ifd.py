"""The directories of tags that TIFF, EXIF and a JPEG's index of images are made of.

Libraries decode a tag's value and encode it anew, which changes text that is not ASCII and moves
maker notes away from their offsets. Here values stay bytes.
"""

import os
import struct
from collections.abc import Iterable
from typing import IO, NamedTuple

ASCII, SHORT, LONG, RATIONAL, UNDEFINED, LONG8 = 2, 3, 4, 5, 7, 16
POINTER_TYPES = (13, 18)
_SIZES = dict(enumerate((1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4), 1)) | {16: 8, 17: 8, 18: 8}
_MOST_TAGS = 4096  # as in libtiff and tifffile


class Entry(NamedTuple):
    """A tag as it lies in its file."""

    code: int
    type: int
    start: int  # of the entry
    at: int  # where the value is
    size: int


class Tag(NamedTuple):
    code: int
    type: int
    value: bytes


class FileBytes:
    """Slices of an open file. A mapping would keep in memory all that lies near each slice."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._size = file, file.seek(0, os.SEEK_END)

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, span: slice) -> bytes:
        start, stop, _ = span.indices(self._size)
        self._file.seek(start)
        return self._file.read(max(0, stop - start))


class Directories:
    """Bytes that begin with a TIFF header. What is damaged in them reads as absent."""

    def __init__(self, data: bytes | FileBytes) -> None:
        self.data = data
        self._values: dict[tuple[int, int], bytes] = {}
        self.order = "<" if data[:2] == b"II" else ">"
        self.big = data[:4] in (b"II+\0", b"MM\0+")
        self.word = 8 if self.big else 4
        self._counter, self._stride = (8, 20) if self.big else (2, 12)
        self.first = self.number(self.word, self.word) if data[:2] in (b"II", b"MM") else 0

    def number(self, at: int, size: int) -> int:
        return int.from_bytes(self.data[at : at + size], "little" if self.order == "<" else "big")

    def link(self, offset: int) -> int:
        """Where a directory stores the offset of the next one."""
        return offset + self._counter + self._stride * self.number(offset, self._counter)

    def listed(self, offset: int) -> list[Entry]:
        """A directory's entries, also those whose values lie beyond the end."""
        first = offset + self._counter
        end = min(self.link(offset), len(self.data), first + _MOST_TAGS * self._stride)
        entries = []
        for start in range(first, end - self._stride + 1, self._stride) if offset >= 8 else ():
            code, kind = self.number(start, 2), self.number(start + 2, 2)
            size = self.number(start + 4, self.word) * _SIZES.get(kind, 0)
            inline = start + 4 + self.word
            at = inline if size <= self.word else self.number(inline, self.word)
            if size:
                entries.append(Entry(code, kind, start, at, size))
        return entries

    def entries(self, offset: int) -> list[Entry]:
        """A directory's entries. Overlapping values cannot add up to a multiple of the file."""
        whole, room = [], 2 * len(self.data)
        for entry in self.listed(offset):
            if entry.at + entry.size <= len(self.data) and entry.size <= room:
                whole.append(entry)
                room -= entry.size
        return whole

    def find(self, offset: int, code: int) -> Entry | None:
        return next((entry for entry in self.entries(offset) if entry.code == code), None)

    def integer(self, offset: int, code: int) -> int:
        """The first number of a tag, or 0."""
        entry = self.find(offset, code)
        return self.number(entry.at, _SIZES[entry.type]) if entry else 0

    def tag(self, entry: Entry) -> Tag:
        place = entry.at, entry.size  # many pages may share one value
        if place not in self._values:
            self._values[place] = self.data[entry.at : entry.at + entry.size]
        return Tag(entry.code, entry.type, self._values[place])


def count(tag: Tag) -> int:
    return len(tag.value) // _SIZES[tag.type]


def pointer(code: int, offset: int, order: str, big: bool) -> Tag:
    return Tag(code, LONG8 if big else LONG, struct.pack(order + "IQ"[big], offset))


def append(data: bytearray, tags: Iterable[Tag], order: str, big: bool) -> int:
    """Add a directory to `data`, and return its offset."""
    word, code = (8, "Q") if big else (4, "I")
    entries = []
    for tag in sorted(tags):
        field = tag.value.ljust(word, b"\0")
        if len(field) > word:
            at = data.find(tag.value, 2 * word)  # where the caller may have placed it
            if at < 0 or (at % 2 and _SIZES[tag.type] > 1):
                data += bytes(len(data) % 2)
                at = len(data)
                data += tag.value
            field = struct.pack(order + code, at)
        entries.append(struct.pack(f"{order}HH{code}", tag.code, tag.type, count(tag)) + field)
    data += bytes(len(data) % 2)
    offset = len(data)
    data += struct.pack(order + "HQ"[big], len(entries)) + b"".join(entries) + bytes(word)
    return offset

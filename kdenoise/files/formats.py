"""The one way in and the one way out for image files."""

import io
import math
from dataclasses import replace
from pathlib import Path

from kdenoise.files.atomic import replacing
from kdenoise.files.catalog import RAW, TIFF, found_in, named_by, to_write
from kdenoise.files.conversion import check_fit, fitted
from kdenoise.files.limits import NoRoom
from kdenoise.files.picture import Picture, Request
from kdenoise.support.threads import stop_if_cancelled


def read_pictures(path: Path) -> list[Picture]:
    """A file's images as a viewer shows them: upright, and without previews and masks."""
    images = (picture for picture in read_as_stored(path) if picture.role == "image")
    return [picture.upright().positive().in_true_values() for picture in images]


def read_as_stored(path: Path, room: float = math.inf, by_pages: str = "") -> list[Picture]:
    """All that a file holds. Raises `NoRoom` if its pixels need more bytes than `room`.

    A TIFF stack whose kind of dtype is among `by_pages` may get `Pages` in place of its pixels.
    """
    if not path.exists():
        raise FileNotFoundError(f"no such file: {path}" + " (a broken link)" * path.is_symlink())
    named_by(path)
    if not path.is_file():  # reading a pipe would wait for ever
        raise ValueError(f"cannot read {path}: it is not a regular file")
    try:
        form = found_in(path)
        pictures = form.load().read(path, room, *[by_pages] * (form is TIFF))
        return [replace(each, format=form.name) for each in pictures]
    except NoRoom, MemoryError:
        raise
    except Exception as error:  # each decoder has its own exceptions for a damaged file
        raise ValueError(f"cannot read {path}: {str(error) or type(error).__name__}") from error


def default_suffix(path: Path) -> str:
    """The file's own suffix, or that of a format that holds it if its own cannot be written."""
    if named_by(path) is RAW:
        return ".tif"
    if named_by(path).name not in ("AVIF", "JPEG XL", "BMP") or not path.is_file():
        return path.suffix
    try:
        return named_by(path).load().default_suffix(path) or path.suffix
    except Exception:  # reading the file will report it
        return path.suffix


class _Checked(io.BufferedRandom):
    """A file that hides its descriptor, as Pillow and NumPy miss a full disk when they use that."""

    def fileno(self) -> int:
        raise io.UnsupportedOperation("fileno")


def write_pictures(
    path: Path,
    pictures: list[Picture],
    *,
    quality: int | None = None,
    overwrite: bool = True,
    source: Path | None = None,
) -> None:
    """Write a whole file or nothing. It is no more readable than `source`."""
    check_fit(path, pictures)
    form = to_write(path)
    write, pictures, request = form.load().write, fitted(form, pictures), Request(path, quality)
    encoded = io.BytesIO()
    if form.photo:  # encoding takes long, and an interrupt should leave nothing on disk
        write(encoded, pictures, request)
    stop_if_cancelled()
    with replacing(path, overwrite, source) as draft, _Checked(io.FileIO(str(draft), "w+")) as file:
        if form.photo:
            file.write(encoded.getbuffer())
        else:
            write(file, pictures, request)

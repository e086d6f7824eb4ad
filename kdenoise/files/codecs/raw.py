"""Camera RAW files, developed by LibRaw through rawpy."""

import io
import math
import struct
from fractions import Fraction
from pathlib import Path

import imagecodecs
import numpy as np
import rawpy
from PIL.ExifTags import Base
from PIL.JpegImagePlugin import JpegImageFile

from kdenoise.files.codecs import pillow
from kdenoise.files.limits import check_size
from kdenoise.files.metadata import exif, ifd
from kdenoise.files.metadata.ifd import Directories, Tag
from kdenoise.files.picture import Picture, photo_layout

# These describe the sensor's data or the camera's JPEG, and not the developed picture.
_FALSE = (
    *(exif.ORIENTATION, exif.MAKER_NOTE, Base.CFAPattern, Base.ColorSpace),
    *(Base.ExifImageWidth, Base.ExifImageHeight),
)
# The exposure, which files that follow TIFF/EP have in their first directory.
_EARLY = (33434, 33437, 34850, 34855, 36867, *range(37377, 37387))
_BYTES_PER_PIXEL = 12  # LibRaw works on four 16-bit channels beside the result


def read(path: Path, room: float) -> list[Picture]:
    data = path.read_bytes()
    with rawpy.RawPy() as raw:
        try:
            raw.open_buffer(io.BytesIO(data))
            area = raw.sizes.raw_width * raw.sizes.raw_height
            check_size(area, area * _BYTES_PER_PIXEL, room)
            pixels = raw.postprocess(
                use_camera_wb=True,
                no_auto_bright=True,  # which would clip the brightest 1 % of every picture
                gamma=(2.4, 12.92),  # sRGB's
                output_bps=16,
            )
        except rawpy.LibRawError as error:
            cause = error.args[0].decode() if isinstance(error.args[0], bytes) else error.args[0]
            raise ValueError(f"LibRaw says: {cause}") from None
        source = Directories(data)
        if not source.find(source.first, Base.Make):
            source = Directories(_preview_exif(raw))
        early = [source.tag(each) for each in source.entries(source.first) if each.code in _EARLY]
        defaults = [*_exposure(raw, source.order), *early]
        tags = exif.rebuilt(source, without=_FALSE, defaults=defaults)
    if pixels.shape[2] == 1:
        return [Picture(pixels[..., 0], photo_layout(pixels[..., 0]), exif=tags)]
    return [Picture(pixels, photo_layout(pixels), exif=tags, icc=imagecodecs.cms_profile("srgb"))]


def _preview_exif(raw: rawpy.RawPy) -> bytes:
    """Files that are not built like a TIFF may have their EXIF in their JPEG preview."""
    try:
        with pillow.opened(JpegImageFile, bytes(raw.extract_thumb().data), np.inf) as preview:
            return exif.bare(preview.info.get("exif")) or b""
    except rawpy.LibRawError, ValueError:
        return b""


def _exposure(raw: rawpy.RawPy, order: str) -> list[Tag]:
    """What LibRaw finds in a file of any kind."""
    shot, tags = raw.other, []
    ratios = {Base.ExposureTime: shot.shutter_speed, Base.FNumber: shot.aperture}
    for code, value in (ratios | {Base.FocalLength: shot.focal_length}).items():
        if math.isfinite(value) and 0 < value < 40_000:
            ratio = Fraction(value).limit_denominator(100_000).as_integer_ratio()
            tags.append(Tag(code, ifd.RATIONAL, struct.pack(order + "II", *ratio)))
    if shot.iso_speed >= 1:
        speed = struct.pack(order + "H", round(min(shot.iso_speed, 65535)))
        tags.append(Tag(Base.ISOSpeedRatings, ifd.SHORT, speed))
    if shot.timestamp and shot.timestamp.year > 1970:
        time = f"{shot.timestamp:%Y:%m:%d %H:%M:%S}\0"
        tags.append(Tag(Base.DateTimeOriginal, ifd.ASCII, time.encode()))
    if raw.lens.model:
        tags.append(Tag(Base.LensModel, ifd.ASCII, raw.lens.model.encode() + b"\0"))
    return tags

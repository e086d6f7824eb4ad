"""What the formats that go through Pillow share."""

import io
import threading
from collections.abc import Callable
from typing import IO, Any

import numpy as np
from PIL import Image, ImageFile

from kdenoise.files.limits import check_size
from kdenoise.files.metadata import exif
from kdenoise.files.picture import Picture, photo_layout

_opening = threading.Lock()


def opened[Opened: ImageFile.ImageFile](
    plugin: Callable[[IO[bytes]], Opened], data: bytes, room: float
) -> Opened:
    """A still image of an allowed size, of which only the header has been read."""
    # Pillow's own size limit is a global, and far below ours.
    with _opening:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            image = plugin(io.BytesIO(data))
        except SyntaxError as error:
            raise ValueError(f"its header is damaged ({error})") from None
        finally:
            Image.MAX_IMAGE_PIXELS = limit
    pixels = image.width * image.height
    check_size(pixels, pixels * len(image.getbands()), room)
    if getattr(image, "is_animated", False):
        raise ValueError(f"it is an animated {image.format}; save its frames as images")
    return image


def described(pixels: np.ndarray, info: dict[Any, Any], **fields: Any) -> Picture:
    """A picture with the metadata that Pillow has found."""
    tags = exif.bare(info.get("exif"))
    found: dict[str, Any] = {"icc": info.get("icc_profile"), "exif": tags, "xmp": info.get("xmp")}
    found |= {"dpi": info.get("dpi"), "orientation": exif.orientation(tags)}
    return Picture(pixels, photo_layout(pixels), **found | fields)


def metadata(picture: Picture) -> dict[str, Any]:
    """The picture's metadata as arguments of `Image.save`."""
    found = {"icc_profile": picture.icc, "exif": picture.exif, "xmp": picture.xmp}
    return {key: value for key, value in found.items() if value}


def encoded(pixels: np.ndarray, name: str, **settings: Any) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, name, **settings)
    return buffer.getvalue()

"""HEIC files, through pillow-heif."""

import io
from pathlib import Path
from typing import IO, Any

import numpy as np
import pillow_heif

from kdenoise.files.codecs import pillow
from kdenoise.files.codecs.lossy import fitting_level
from kdenoise.files.limits import check_size
from kdenoise.files.metadata import colour, exif, xmp
from kdenoise.files.picture import Picture, Request, photo_layout, turn

# pillow-heif cannot write the first two, and the others are set anew.
_NOT_COPIED = (
    "aux",
    "depth_images",
    "exif",
    "xmp",
    "tiling",
    "bit_depth",
    "chroma",
    "nclx_profile",
)
_TILE = 512  # as phones write them; the encoder then needs little memory


def read(path: Path, room: float) -> list[Picture]:
    file = pillow_heif.open_heif(path, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    area = sum(image.size[0] * image.size[1] for image in file)
    check_size(area, area * (3 if file.info["bit_depth"] == 8 else 6), room)
    return [_picture(image, path.stat().st_size / area) for image in file]


def _picture(image: pillow_heif.HeifImage, bytes_per_pixel: float) -> Picture:
    info, (width, height) = image.info, image.size
    # libheif has turned the pixels. The writer takes them unturned, and follows the EXIF.
    orientation = exif.orientation(exif.bare(info["exif"]))
    pixels = turn(np.array(image)[:, :width], {6: 8, 8: 6}.get(orientation, orientation))
    nclx = info.get("nclx_profile")
    return pillow.described(
        pixels,
        info,
        xmp=info.get("xmp") and xmp.without_attachments(info["xmp"]),
        white=2 ** info["bit_depth"] - 1 if info["bit_depth"] > 8 else None,
        premultiplied=image.premultiplied_alpha,
        cicp=nclx and colour.cicp(nclx["color_primaries"], nclx["transfer_characteristics"]),
        lossy_bytes=round(bytes_per_pixel * width * height),
        native=(info.get("chroma", 420), {k: v for k, v in info.items() if k not in _NOT_COPIED}),
    )


def write(file: IO[bytes], pictures: list[Picture], request: Request) -> None:
    first = pictures[0]
    chroma = first.native[0] if first.native else 420 if first.lossy_bytes else 444
    primaries, transfer = first.cicp or ((2, 2) if first.icc else (1, 13))  # 2 leaves it to ICC
    settings: dict[str, Any] = {
        "chroma": chroma,
        "tile_size": _TILE,
        "bit_depth": 8 if first.pixels.itemsize == 1 else 12 if first.white == 4095 else 10,
    }
    space = {"color_primaries": primaries, "transfer_characteristics": transfer}
    space |= {"matrix_coefficients": 6, "full_range_flag": 1}

    def encode(images: list[tuple[np.ndarray, dict[str, Any]]], quality: int) -> bytes:
        container, buffer = pillow_heif.HeifFile(), io.BytesIO()
        for (pixels, info), picture in zip(images, pictures, strict=False):
            added = container.add_frombytes(
                _mode(picture), pixels.shape[1::-1], np.ascontiguousarray(pixels).data.cast("B")
            )
            added.info |= info | space | settings
        container.save(buffer, quality=quality, enc_params={"preset": "veryfast"}, chroma=chroma)
        return buffer.getvalue()

    quality = request.quality or 80
    if not request.quality and first.layout.alpha and np.ptp(first.pixels[..., -1]):
        quality = 96  # the encoder has no setting for alpha alone
    elif not request.quality and first.lossy_bytes:
        quality = fitting_level(
            first.limited(),
            first.lossy_bytes,
            lambda sample, level: encode([(sample, {})], level),
            range(40, 82, 6),
        )
    file.write(encode([(each.limited(), _info(each)) for each in pictures], quality))


def _mode(picture: Picture) -> str:
    layout = photo_layout(picture.pixels)
    mode = ("RGB" if layout.rgb else "L") + layout.alpha * ("a" if picture.premultiplied else "A")
    if picture.pixels.itemsize == 1:
        return mode
    return f"{mode};{(picture.white or 65535).bit_length()}"


def _info(picture: Picture) -> dict[str, Any]:
    info = (picture.native[1] if picture.native else {}) | pillow.metadata(picture)
    if picture.exif:
        info["exif"] = exif.PREFIX + picture.exif
    if picture.xmp and picture.orientation == 1:  # or else pillow-heif would follow the XMP
        info["xmp"] = xmp.upright(picture.xmp)
    return info

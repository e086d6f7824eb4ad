"""Colour spaces: inks to RGB, and profiles for formats that have no other way to name a space."""

import io
from collections.abc import Sequence

import numpy as np

from kdenoise.pixels.ranges import from_unit, to_unit

# The x and y of white, red, green and blue, by H.273's numbers.
SRGB_PRIMARIES = (0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
_PRIMARIES = {
    1: SRGB_PRIMARIES,
    5: (0.3127, 0.329, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06),
    6: (0.3127, 0.329, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07),
    9: (0.3127, 0.329, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
    12: (0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
}
# None is sRGB's curve, which viewers also use for the curves of standard video.
_GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0, **dict.fromkeys((1, 6, 13, 14, 15))}


def cicp(primaries: int, transfer: int) -> tuple[int, int] | None:
    """The two numbers, or None if they mean sRGB or nothing."""
    code = (1 if primaries in (0, 2) else primaries, 13 if transfer in (0, 2) else transfer)
    return None if code in ((1, 13), (1, 1), (1, 6)) else code


def profile_for(code: tuple[int, int], rgb: bool) -> bytes | None:
    """An ICC profile that means the same, which PQ and HLG do not have."""
    if code[0] not in _PRIMARIES or code[1] not in _GAMMAS:
        return None
    return profile(_PRIMARIES[code[0]], _GAMMAS[code[1]], rgb)


def profile(primaries: Sequence[float], gamma: float | None, rgb: bool) -> bytes:
    import imagecodecs  # late, so that plain JPEGs can be read without it

    curve = None
    if gamma is None:
        x = np.linspace(0, 1, 1024)
        light = np.where(x < 0.04045, x / 12.92, ((x + 0.055) / 1.055) ** 2.4)
        curve = from_unit(light, np.dtype(np.uint16))
    white, *colours = ((*primaries[at : at + 2], 1.0) for at in range(0, 8, 2))
    return imagecodecs.cms_profile(
        "rgb" if rgb else "gray",
        whitepoint=white,
        primaries=[value for colour in colours for value in colour] if rgb else None,
        transferfunction=curve,
        gamma=gamma,
    )


def profile_name(icc: bytes) -> str:
    from PIL import ImageCms

    try:
        return ImageCms.getProfileDescription(io.BytesIO(icc)).strip()
    except ImageCms.PyCMSError:
        return "a damaged profile"


def cmyk_to_rgb(inks: np.ndarray, icc: bytes | None) -> np.ndarray:
    """sRGB from (..., 4) inks, through the file's profile where it has one."""
    if icc:
        import imagecodecs

        rows = np.ascontiguousarray(inks).reshape(-1, *inks.shape[-2:])
        srgb = imagecodecs.cms_profile("srgb")
        rgb = imagecodecs.cms_transform(rows, icc, srgb, colorspace="cmyk", outcolorspace="rgb")
        return rgb.reshape(*inks.shape[:-1], 3)
    paper = 1 - to_unit(inks)
    return from_unit(paper[..., :3] * paper[..., 3:], inks.dtype)

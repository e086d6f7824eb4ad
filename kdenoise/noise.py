"""Synthetic noise. Each kind is one function of a float32 image in [0, 1]."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from kdenoise.axes import ChannelAxis, Layout, planes
from kdenoise.ranges import check_nominal, check_pixels, from_unit, to_unit

Level = float | tuple[float, float] | None


def _normal(shape: tuple[int, ...], rng: Generator) -> np.ndarray:
    return rng.standard_normal(shape, dtype=np.float32)


def _log_uniform(low: float, high: float, rng: Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _smooth(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma).reshape(image.shape) if sigma > 0 else image


def _gaussian(image: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    return image + _normal(image.shape, rng) * (sigma / 255)


def _poisson(image: np.ndarray, photons: float, rng: Generator) -> np.ndarray:
    # scikit-image has no level: it counts the image's gray levels and rounds up to a power of 2.
    photons = photons or float(2 ** np.ceil(np.log2(len(np.unique(image)))))
    return rng.poisson(np.maximum(image, 0) * photons).astype(np.float32) / photons


def _speckle(image: np.ndarray, variance: float, rng: Generator) -> np.ndarray:
    return image + image * _normal(image.shape, rng) * variance**0.5


def _impulse(image: np.ndarray, amount: float, rng: Generator) -> np.ndarray:
    draw = rng.random(image.shape, dtype=np.float32)
    return np.where(draw < amount, draw < amount / 2, image)


def _blur(image: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    return _smooth(image, sigma)


def _grain(shape: tuple[int, ...], size: float, rng: Generator) -> np.ndarray:
    """Unit noise, correlated over about `size` pixels and sometimes sharpened, as cameras do."""
    field = _smooth(_normal(shape, rng), size)
    if rng.random() < 0.4:
        field = field - rng.uniform(0.2, 0.8) * _smooth(field, size + 0.8)
    return field / (float(np.sqrt(np.mean(field * field))) + 1e-12)


def _jpeg(image: np.ndarray, rng: Generator) -> np.ndarray:
    sampling = (
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR_422,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420,
    )[rng.integers(3)]
    settings = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 99))]
    settings += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling]
    _, data = cv2.imencode(".jpg", from_unit(image[..., ::-1], np.dtype(np.uint8)), settings)
    decoded = np.asarray(cv2.imdecode(data, cv2.IMREAD_UNCHANGED))
    return to_unit(decoded.reshape(image.shape)[..., ::-1])


def _camera(image: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    """One randomly drawn camera, whose noise is about `sigma` / 255 at mid-gray."""
    if sigma == 0:
        return image
    size = rng.uniform(0.3, 1.1)
    noise = _grain((*image.shape[:2], 1), size, rng)
    if image.shape[-1] == 3:
        chroma = _grain(image.shape, size * _log_uniform(1, 2.5, rng), rng)
        white_balance = rng.uniform((0.9, 0.7, 0.9), (1.4, 1.0, 1.4)).astype(np.float32)
        share = rng.uniform(0.05, 0.95)
        noise = noise * (1 - share) ** 0.5 + chroma * white_balance * share**0.5
    # Shot and read noise in linear light, seen through a gamma curve and a highlight roll-off.
    level = np.clip(image, 0, 1) + rng.uniform(0.05, 0.4)
    read, gamma, roll_off = _log_uniform(1e-3, 0.1, rng), rng.uniform(1.6, 2.4), rng.uniform(0, 0.6)

    def spread(x: np.ndarray) -> np.ndarray:
        return np.sqrt(x**gamma + read) * x ** (1 - gamma) * (1 - roll_off * x / 1.4)

    noisy = image + noise * spread(level) * (sigma / 255 / float(spread(np.array(0.7))))
    return _jpeg(noisy, rng) if rng.random() < 0.6 else noisy


def _mixed(image: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    """What the default denoiser learns from: any one noise, up to about `sigma`, or none."""
    scale, draw = sigma / 75, rng.random()
    camera = 0.30 if image.shape[-1] == 3 else 0.14
    if sigma == 0 or draw < 0.02:
        return image
    if draw < 0.07:
        noisy = _impulse(image, min(1, scale * _log_uniform(0.02, 0.4, rng)), rng)
    elif draw < 0.11:
        noisy = _speckle(image, scale**2 * _log_uniform(0.005, 0.25, rng), rng)
    elif draw < 0.18:
        noisy = _poisson(image, _log_uniform(12, 600, rng) / scale**2, rng)
        noisy = _gaussian(noisy, scale * rng.uniform(0, 4), rng)
    elif draw < 0.18 + camera:
        noisy = _camera(image, scale * _log_uniform(2, 22, rng), rng)
    else:
        noisy = _gaussian(image, sigma * rng.beta(1.3, 2.1), rng)
    if rng.random() < 0.04:  # noise on one side of a line only
        rows, columns = np.ogrid[-1 : 1 : image.shape[0] * 1j, -1 : 1 : image.shape[1] * 1j]
        side = rng.normal() * rows + rng.normal() * columns > rng.normal(0, 0.3)
        noisy = np.where(side[..., None], noisy, image)
    return np.round(np.clip(noisy, 0, 1) * 255) / 255 if rng.random() < 0.4 else noisy


# The function, and the level that applies when none is given.
KINDS: dict[str, tuple[Callable[[np.ndarray, float, Generator], np.ndarray], float]] = {
    "gaussian": (_gaussian, 25),
    "poisson": (_poisson, 0),
    "speckle": (_speckle, 0.1),
    "impulse": (_impulse, 0.15),
    "blur": (_blur, 1.5),
    "camera": (_camera, 8),
    "mixed": (_mixed, 75),
}


@dataclass(frozen=True)
class Noise:
    """A kind of noise, the range that its level is drawn from, and whether it is clipped."""

    kind: str
    low: float
    high: float
    clip: bool

    @classmethod
    def of(cls, kind: str, level: Level = None, clip: bool = True) -> Noise:
        """Check the arguments. `kind` may carry the level: "gaussian:25", "gaussian:0-50"."""
        kind, _, text = kind.partition(":")
        if kind not in KINDS:
            raise ValueError(f"noise must be one of {', '.join(KINDS)}; got {kind!r}")
        if text and level is not None:
            raise ValueError(f"give the noise level once; got {text!r} and {level!r}")
        given = text or (KINDS[kind][1] if level is None else level)
        try:
            ends = [float(end) for end in (text.split("-") if text else np.ravel(given))]
        except ValueError:
            ends = []
        most = 1 if kind == "impulse" else 1e9
        if len(ends) not in (1, 2) or not 0 <= ends[0] <= ends[-1] <= most:
            rule = "from 0 to 1" if kind == "impulse" else "of 0 or more"
            raise ValueError(
                f"the level of {kind} noise must be a number {rule}, or a low-high range; "
                f"got {given!r}"
            )
        return cls(kind, ends[0], ends[-1], clip)

    def __call__(self, image: np.ndarray, rng: Generator) -> np.ndarray:
        """Degrade one float32 image of shape (height, width, channels)."""
        noisy = KINDS[self.kind][0](image, rng.uniform(self.low, self.high), rng)
        return (np.clip(noisy, 0, 1) if self.clip else noisy).astype(np.float32, copy=False)


def add_noise(
    image: np.ndarray,
    kind: str = "gaussian",
    level: Level = None,
    *,
    seed: int | Generator | None = None,
    clip: bool = True,
    channel_axis: ChannelAxis = "auto",
) -> np.ndarray:
    """Return a noisy copy of an image, with the same shape and dtype. Alpha is left alone.

    Args:
        image: Integers, or floats from 0 to 1. Axes are read as `denoise` reads them.
        kind: One of the rows below.
        level: A number, or a (low, high) range that each plane draws its own level from.
        seed: The same seed gives the same noise.
        clip: Keep the result between black and white. Integers always saturate, so use
            floats for the unclipped noise that most papers report on.
        channel_axis: As in `denoise`.

    | kind     | level                                                | default        |
    | -------- | ---------------------------------------------------- | -------------- |
    | gaussian | σ, on a scale of 0 to 255                            | 25             |
    | poisson  | photons at white                                     | scikit-image's |
    | speckle  | variance of the multiplier                           | 0.1            |
    | impulse  | share of values set to black or white                | 0.15           |
    | blur     | σ in pixels                                          | 1.5            |
    | camera   | σ at mid-gray; the seed draws the rest of the camera | 8              |
    | mixed    | highest σ; any one of the noises above but blur      | 75             |

    >>> noisy = add_noise(np.full((64, 64), 128, np.uint8), "gaussian", 25, seed=0)
    >>> round(float(noisy.std()))
    25
    """
    image = np.asarray(image)
    check_pixels(image)
    check_nominal(image)
    noise, rng = Noise.of(kind, level, clip), np.random.default_rng(seed)
    noisy = image.copy()
    for stack in Layout.of(image.shape, channel_axis).stacks(noisy):
        for plane in planes(stack):
            plane[...] = from_unit(noise(to_unit(plane), rng), image.dtype)
    return noisy

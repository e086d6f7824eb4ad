"""`add_noise`, and the table of the noises that users can name."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from kdenoise.noise import cameras, classic, sensor, world
from kdenoise.pixels.axes import ChannelAxis, Layout, planes
from kdenoise.pixels.ranges import check_nominal, check_pixels, from_unit, to_unit

Level = float | tuple[float, float] | None

# The function, and the level that applies when none is given.
KINDS: dict[str, tuple[Callable[[np.ndarray, float, Generator], np.ndarray], float]] = {
    "gaussian": (classic.gaussian, 25),
    "poisson": (classic.poisson, 0),
    "speckle": (classic.speckle, 0.1),
    "impulse": (classic.impulse, 0.15),
    "blur": (classic.blur, 1.5),
    "camera": (cameras.camera, 8),
    "phone": (cameras.phone, 15),
    "film": (cameras.film, 10),
    "microscope": (sensor.microscope, 5),
    "mixed": (world.any_noise, 75),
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

    | kind       | what it is                      | level                   | default        |
    | ---------- | ------------------------------- | ----------------------- | -------------- |
    | gaussian   | the same at every pixel         | σ, on a scale of 0-255  | 25             |
    | poisson    | shot noise alone                | photons at white        | scikit-image's |
    | speckle    | a random multiplier             | its variance            | 0.1            |
    | impulse    | values set to black or white    | their share             | 0.15           |
    | blur       | a Gaussian blur                 | σ in pixels             | 1.5            |
    | camera     | the grain in a camera's JPEG    | σ at mid-gray           | 8              |
    | phone      | a small Bayer sensor, developed | about σ at mid-gray     | 15             |
    | film       | grain up to three pixels wide   | σ at mid-gray           | 10             |
    | microscope | photons, gain and read noise    | photons at white        | 5              |
    | mixed      | any one of these but blur       | about the highest σ     | 75             |

    For camera, phone, film and microscope noise, the seed also draws the device.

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

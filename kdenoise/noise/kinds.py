"""`add_noise`, and the table of the noises that users can name."""

import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from kdenoise.noise import cameras, classic, sensor, world
from kdenoise.pixels.axes import ChannelAxis, Layout, planes
from kdenoise.pixels.ranges import check_nominal, check_pixels, from_unit, to_unit

type Level = float | tuple[float, float] | None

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
_IN_GRAY_LEVELS = ("gaussian", "camera", "phone", "film", "mixed")  # their level is σ, out of 255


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

    def warn_if_faint(self, dtype: np.dtype) -> None:
        """A σ under one gray level was probably meant on the scale of 0 to 1."""
        deep = dtype.kind != "f" and dtype.itemsize > 1
        if self.kind in _IN_GRAY_LEVELS and 0 < self.high < 1 and not deep:
            warnings.warn(
                f"the level of {self.kind} noise is σ on a scale of 0 to 255, so {self.high:g} "
                f"adds next to nothing; for {self.high:g} of white, pass {255 * self.high:g}",
                stacklevel=3,
            )

    def __call__(self, image: np.ndarray, rng: Generator) -> np.ndarray:
        """Degrade one float32 image of shape (height, width, channels)."""
        noisy = KINDS[self.kind][0](image, rng.uniform(self.low, self.high), rng)
        return (np.clip(noisy, 0, 1) if self.clip else noisy).astype(np.float32, copy=False)


def add_noise(
    image: Any,
    kind: str = "gaussian",
    level: Level = None,
    *,
    seed: int | Generator | None = None,
    clip: bool = True,
    channel_axis: ChannelAxis = "auto",
) -> Any:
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

    Inside the `map` of a `tf.data` set, it takes and returns a tensor, and each element gets
    noise of its own. There the level and the seed may be tensors too.

    >>> noisy = add_noise(np.full((64, 64), 128, np.uint8), "gaussian", 25, seed=0)
    >>> round(float(noisy.std()))
    25
    """
    tf = sys.modules.get("tensorflow")  # only a program that has imported it can have its tensors
    if tf is not None and tf.is_symbolic_tensor(image):
        return _add_in_graph(tf, image, kind, level, seed, clip, channel_axis)
    image, noise = np.asarray(image), Noise.of(kind, level, clip)
    noise.warn_if_faint(image.dtype)
    return _add(image, noise, np.random.default_rng(seed), channel_axis)


def _add_in_graph(
    tf: Any, image: Any, kind: str, level: Any, seed: Any, clip: bool, channel_axis: ChannelAxis
) -> Any:
    given = {"level": level, "seed": seed}
    tensors = {name: value for name, value in given.items() if tf.is_tensor(value)}
    # Bad arguments are reported now, and not from inside the pipeline.
    noise = Noise.of(kind, None if "level" in tensors else level, clip)
    noise.warn_if_faint(np.dtype(image.dtype.as_numpy_dtype))
    # One generator for all elements: a new one for each would give them all the same noise.
    shared = np.random.default_rng(None if "seed" in tensors else seed)

    def add(pixels: np.ndarray, *values: np.ndarray) -> np.ndarray:
        known: dict[str, Any] = dict(zip(tensors, values, strict=True))
        own = Noise.of(kind, known["level"], clip) if "level" in known else noise
        rng = np.random.default_rng(known["seed"].tolist()) if "seed" in known else shared
        return _add(pixels, own, rng, channel_axis)

    noisy = tf.numpy_function(add, [image, *tensors.values()], image.dtype)
    return tf.ensure_shape(noisy, image.shape)


def _add(image: np.ndarray, noise: Noise, rng: Generator, channel_axis: ChannelAxis) -> np.ndarray:
    check_pixels(image)
    check_nominal(image)
    noisy = image.copy()
    for stack in Layout.of(image.shape, channel_axis).stacks(noisy):
        for plane in planes(stack):
            plane[...] = from_unit(noise(to_unit(plane), rng), image.dtype)
    return noisy

"""Pixel ranges: from an array's own units to a network's, and back."""

import math
from dataclasses import dataclass

import numpy as np

_SAMPLES = 1 << 14  # pixels that the adaptive range is estimated from
_NOMINAL_FLOATS = (-3.0, 4.0)  # [0, 1], with room for strong unclipped noise


def check_numbers(image: np.ndarray) -> None:
    """Raise a ValueError unless `image` holds integers or floats."""
    if image.dtype.kind not in "uif":
        raise ValueError(f"an image must hold integers or floats; got dtype {image.dtype}")
    if image.size == 0:
        raise ValueError(f"the image is empty: its shape is {image.shape}")


def check_pixels(image: np.ndarray) -> None:
    """`check_numbers`, and all of them must be finite."""
    check_numbers(image)
    if image.dtype.kind == "f" and not np.isfinite([image.min(), image.max()]).all():
        cause = "NaN" if np.isnan(image.min()) else "Inf"
        raise ValueError(f"the image contains {cause}, to which no noise can be added")


def missing_values(pixels: np.ndarray, declared: np.ndarray | None) -> np.ndarray | None:
    """True for each value that is declared missing or is not finite, if there is any."""
    missing = np.False_ if declared is None else declared
    if pixels.dtype.kind == "f" and not np.isfinite([pixels.min(), pixels.max()]).all():
        missing = missing | ~np.isfinite(pixels)
    return np.broadcast_to(missing, pixels.shape) if missing.any() else None


def extremes(plane: np.ndarray) -> np.ndarray:
    """Each channel's least and greatest value, as two rows."""
    if plane.shape[-1] == 1:
        return np.array([[plane.min()], [plane.max()]])
    # NumPy reduces whole rows many times as fast as a last axis of three.
    return np.array([plane.min(axis=0).min(axis=0), plane.max(axis=0).max(axis=0)])


def white(dtype: np.dtype) -> int:
    """The nominal value of white: an integer type's maximum, and 1 for floats."""
    return 1 if dtype.kind == "f" else int(np.iinfo(dtype).max)


def cast(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Convert floats to `dtype`, rounding and saturating. Overwrites `values`."""
    if dtype.kind == "f":
        most = float(min(np.finfo(dtype).max, np.finfo(values.dtype).max))
        return np.clip(values, -most, most, out=values).astype(dtype, copy=False)
    limits = np.iinfo(dtype)
    top = values.dtype.type(limits.max)
    if int(top) > limits.max:  # a float may have no exact value for a wide integer's maximum
        top = np.nextafter(top, 0)
    return np.clip(np.rint(values, out=values), limits.min, top, out=values).astype(dtype)


def to_unit(image: np.ndarray) -> np.ndarray:
    """The image as float32, with white at 1."""
    return np.divide(image, white(image.dtype), dtype=np.float32)


def from_unit(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The inverse of `to_unit`."""
    return cast(values * float(white(dtype)), dtype)


def fits_nominal(image: np.ndarray) -> bool:
    """False for floats that plainly are not on the scale of 0 to 1."""
    low, high = _NOMINAL_FLOATS
    return image.dtype.kind != "f" or bool(low <= image.min() and image.max() <= high)


def check_nominal(image: np.ndarray) -> None:
    if not fits_nominal(image):
        raise ValueError(
            f"float pixels must be on a scale of 0 to 1 here; got {image.min():g} to "
            f"{image.max():g}. Divide by the value of white (image / 255, say), or pass integers"
        )


@dataclass(frozen=True)
class PixelRange:
    """Maps each channel by (pixel - offset) / scale, after limiting outliers to `limits`.

    With `root`, the network gets the square root of that, in which shot noise is even.
    """

    offset: np.ndarray
    scale: np.ndarray
    limits: tuple[np.ndarray, np.ndarray] | None = None
    root: bool = False

    @classmethod
    def of(cls, image: np.ndarray, adaptive: bool) -> PixelRange:
        """The adaptive or the nominal range of an array of shape (..., channels)."""
        if adaptive:
            return cls._measure(image)
        check_nominal(image)
        zero = np.zeros(image.shape[-1], _exact_float(image))
        return cls(zero, zero + float(white(image.dtype)))

    @classmethod
    def _measure(cls, image: np.ndarray) -> PixelRange:
        pixels = math.prod(image.shape[:-1])
        step = max(1, pixels // _SAMPLES)
        while math.gcd(step, pixels) > 1:  # so that the sample does not follow rows or columns
            step += 1
        sample = image[np.unravel_index(np.arange(0, pixels, step), image.shape[:-1])]
        ordered = np.sort(sample.T.astype(_exact_float(image)))
        tail = len(sample) // 200
        low, high = ordered[:, tail], ordered[:, -1 - tail]
        scale = _scales(low, high, ordered[:, [0, -1]].T)
        # In training, a hot pixel a thousand times the range would swamp its batch.
        room = np.maximum(2 * scale, 0 if image.dtype.kind == "f" else 255)
        return cls(low, scale, None if image.dtype.itemsize == 1 else (low - room, high + room))

    @classmethod
    def around(cls, low: np.ndarray, high: np.ndarray, ends: np.ndarray) -> PixelRange:
        """The adaptive range of a plane with this bulk and these `extremes`."""
        exact = _exact_float(ends)
        halves = _scales(low / 2, high / 2, ends / 2.0)  # whole spans can overflow
        # The farthest values must stay within what a network can compute with.
        with np.errstate(all="ignore"):
            spread = np.fmax.reduce((ends[1] / 2 - ends[0] / 2) / halves, initial=1)
            scale = np.minimum(2 * halves * max(1, spread / 16), np.finfo(exact).max)
        return cls((ends[0] / 2 + ends[1] / 2).astype(exact), scale.astype(exact))

    @classmethod
    def of_light(cls, black: np.ndarray, ends: np.ndarray) -> PixelRange:
        """The range of a plane in linear light with this black, and these `extremes`."""
        scale = _scales(black, ends[1], ends)
        return cls(black.astype(_exact_float(ends)), scale.astype(_exact_float(ends)), root=True)

    def to_model(self, pixels: np.ndarray) -> np.ndarray:
        """Pixels of shape (height, width, channels) as the float32 that a network takes."""
        values = pixels.astype(self.offset.dtype, order="C")
        if self.limits:
            np.clip(values, *(_along_rows(limit, values) for limit in self.limits), out=values)
        values -= _along_rows(self.offset, values)
        values /= _along_rows(np.where(self.scale > 0, self.scale, np.inf), values)
        if self.root:
            np.sqrt(np.maximum(values, 0, out=values), out=values)
        return values.astype(np.float32, copy=False)

    def to_pixels(self, change: np.ndarray) -> np.ndarray:
        """A change of (pixel - offset) / scale as one in the pixels' own units."""
        return change * _along_rows(self.scale, change)


def _scales(low: np.ndarray, high: np.ndarray, ends: np.ndarray) -> np.ndarray:
    # A flat ground with sparse marks has no range but that of its marks.
    span = np.where(high > low, high - low, ends[1] - ends[0])
    # Channels share a scale, which keeps a photo's noise alike in all of them, unless
    # they differ so much that the noise of one would swamp another.
    alike = (span >= span.max() / 6) | (span == 0)
    return span.max() * (span > 0) if alike.all() else span


def _exact_float(image: np.ndarray) -> np.dtype:
    return np.result_type(image.dtype, np.float32)


def _along_rows(per_channel: np.ndarray, image: np.ndarray) -> np.ndarray:
    # NumPy broadcasts a whole row several times as fast as a last axis of three.
    return np.tile(per_channel, (image.shape[-2], 1))

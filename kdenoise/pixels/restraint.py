"""Holding back the part of a network's change that is its own error, and not noise.

A network changes even a clean edge by a small share of its contrast. In a photo that is lost in
the noise or the rounding, but in quiet deep data it can be many times the noise. So the change
is faded wherever it is larger than the noise can be, or small beside the contrast around it.
"""

from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np

from kdenoise.pixels.filling import grown

_OWN_ERROR = {4: 0.012, 20: 0.0007}  # by radius: as a share of the contrast within it
_BINS = 12  # of brightness, on which the noise may depend
_SPREAD = 1.5  # how much stronger the noise may be at one value than shot noise would explain
_SHADOWS = 4  # how much stronger it may be in the shadows than in the light
_NEAR = 4  # the radius of "nearby", in pixels
_WIDE = 7  # the radius over which a variance is taken
_REGION = 12  # the σ of the regions whose mean is kept
REACH = max(max(_OWN_ERROR) + _WIDE, 3 * _REGION)


@dataclass(frozen=True)
class NoiseCurve:
    """The most σ that one channel can have at each value, judged by its calmest parts."""

    values: np.ndarray
    sigmas: np.ndarray

    @classmethod
    def of(cls, image: np.ndarray, change: np.ndarray, low: float, high: float) -> NoiseCurve:
        """Takes sampled blocks of the image and of its change, and the image's extremes."""
        fine, gain = image, 1.0
        for axis in (axis for axis in (0, 1) if image.shape[axis] > 2):
            fine, gain = np.diff(fine, 2, axis), gain * 6**0.5
        rough = 1.25 * np.abs(fine).mean(axis=(0, 1)) / gain
        varied = rough > 0
        if not varied.any():
            return cls(np.zeros(1), np.zeros(1))
        image, change, rough = image[..., varied], change[..., varied], rough[varied]
        # Coarse noise is stronger than its roughness says. If the network takes all that there
        # is in the flattest blocks, its change tells by how much.
        size, contrast = 1.25 * np.abs(change).mean(axis=(0, 1)), np.ptp(image, axis=(0, 1))
        size = np.minimum(size, image.std(axis=(0, 1)))
        flat = contrast <= np.quantile(contrast, 0.2)
        all_noise = np.median(size[flat] / contrast[flat].clip(1e-30)) > 0.12
        coarseness = max(1, float(np.median(size[flat] / rough[flat]))) if all_noise else 1

        means = image.mean(axis=(0, 1))
        bins = np.array_split(np.argsort(means), np.clip(len(means) // 20, 1, _BINS))
        centres = np.array([means[part].mean() for part in bins])
        # The calmest fifth of the blocks of pure noise seems to have 0.83 of its σ.
        sigmas = np.array([np.quantile(rough[part], 0.2) for part in bins]) * coarseness / 0.83
        # Texture makes some bins seem noisy. But noise grows no faster than the root of the light,
        # or toward black, as a tone curve stretches the shadows.
        values = np.union1d(centres, low + (high - low) * np.geomspace(1e-4, 1, 24))
        black = low - 2 * sigmas.min()
        light = (values[:, None] - black) / (centres - black)
        growth = np.maximum(np.sqrt(light), 1 / np.maximum(light, 1 / _SHADOWS))
        bound = (sigmas * growth).min(axis=1) * _SPREAD
        return cls(values, np.minimum(bound, np.interp(values, centres, sigmas)))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.interp(values, self.values, self.sigmas).astype(np.float32)


def restrained(
    image: np.ndarray, change: np.ndarray, sigma: np.ndarray, made_up: np.ndarray | None
) -> np.ndarray:
    """The change to trust, in a network's range. `made_up` marks the stand-ins in the image."""

    def same(result: np.ndarray) -> np.ndarray:
        return result.reshape(image.shape)

    def typical(values: np.ndarray) -> np.ndarray:
        """σ nearby. A median passes over edges and dots, and is two thirds of a Gaussian's σ."""
        return 1.5 * same(cv2.blur(cv2.medianBlur(np.abs(values), 5), (2 * _NEAR + 1,) * 2)) + tiny

    def ramp(values: np.ndarray, low: float, high: float) -> np.ndarray:
        return np.clip((values - low) / (high - low), 0, 1)

    def contrast(radius: int) -> np.ndarray:
        square = np.ones((2 * radius + 1,) * 2, np.uint8)
        spans = same(cv2.morphologyEx(image, cv2.MORPH_GRADIENT, square))
        # The greatest of the channels', because the network mixes them.
        return reduce(np.maximum, np.moveaxis(spans, -1, 0))[..., None] + tiny

    tiny = np.float32(1e-18)
    # Where the change is most of the contrast and as rough as white noise, that is what it is,
    # however calm the rest of the plane may be.
    usual, bend = typical(change), np.array([1, -2, 1], np.float32) / 6**0.5
    near = contrast(_NEAR)
    rough = np.minimum(typical(same(cv2.sepFilter2D(image, -1, bend, bend))), near / 4)
    white = ramp(usual / near, 0.04, 0.1) * ramp(rough / usual, 0.5, 0.8)
    if made_up is not None:
        white *= ~grown(made_up, _NEAR)
    noise = np.square(np.maximum(sigma, 1.5 * np.minimum(usual, rough) * white))
    power = same(cv2.GaussianBlur(np.square(change), (7, 7), 1.5))
    fits_noise = noise / np.maximum(power, noise + tiny**2)
    own_error = np.maximum(*(share * contrast(radius) for radius, share in _OWN_ERROR.items()))
    return change * fits_noise * noise / (noise + np.square(own_error))


def squared(root: np.ndarray, change: np.ndarray) -> np.ndarray:
    """A change to the root of an image, as a change to the image that keeps its mean.

    The mean of a square is the square of the mean plus the variance, which was just removed.
    """
    power = np.square(change)
    variance = cv2.blur(power, (2 * _WIDE + 1,) * 2).reshape(power.shape)
    return 2 * root * change + power + variance


def without_bias(change: np.ndarray) -> np.ndarray:
    """The change without its local mean, so that each region keeps the light that it had."""
    size = (6 * _REGION + 1,) * 2
    mean = cv2.GaussianBlur(change, size, _REGION, borderType=cv2.BORDER_REFLECT)
    return change - mean.reshape(change.shape)

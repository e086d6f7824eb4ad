"""Development: from a sensor's Bayer mosaic to a picture, as a camera or a raw converter does."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from kdenoise.noise.fields import log_uniform, luma, smooth, uniforms

_BILINEAR = np.outer([1, 2, 1], [1, 2, 1]).astype(np.float32) / 4
_DEMOSAICING = ("bilinear", "smooth hue", "gradient-corrected", "directional", "refined")


def bayer_sites(shape: tuple[int, ...], rng: Generator) -> np.ndarray:
    """Three planes, each of which is 1 where the sensor sees that colour."""
    cell = np.roll(np.eye(3, dtype=np.float32)[[[0, 1], [1, 2]]], rng.integers(2, size=2), (0, 1))
    return np.tile(cell, (shape[0] // 2 + 1, shape[1] // 2 + 1, 1))[: shape[0], : shape[1]]


def _along(plane: np.ndarray, taps: list[float], axis: int) -> np.ndarray:
    return cv2.filter2D(plane, -1, np.expand_dims(np.array(taps, np.float32), 1 - axis))


def _green(mosaic: np.ndarray, method: str) -> tuple[np.ndarray, np.ndarray]:
    """Green at the red and blue sites, and the weight that each gave to the vertical."""
    curvature = 0 if method in _DEMOSAICING[:2] else 0.25
    taps = [-curvature, 0.5, 2 * curvature, 0.5, -curvature]
    guesses = [_along(mosaic, taps, axis) for axis in (0, 1)]
    vertical = np.full_like(mosaic, 0.5)
    if method in _DEMOSAICING[3:]:  # along whichever direction the hue changes less
        changes = [np.abs(_along(mosaic - guesses[axis], [1, 0, -1], axis)) for axis in (0, 1)]
        vertical[:] = cv2.blur(changes[0], (5, 5)) < cv2.blur(changes[1], (5, 5))
    return guesses[1] + vertical * (guesses[0] - guesses[1]), vertical


def demosaic(mosaic: np.ndarray, sites: np.ndarray, method: str) -> np.ndarray:
    green, vertical = _green(mosaic, method)
    green += sites[..., 1] * (mosaic - green)
    guide = 0 * green if method == "bilinear" else green
    hues = [cv2.filter2D((mosaic - guide) * sites[..., c], -1, _BILINEAR) for c in (0, 2)]
    if method == "refined":  # the hues are smoothed along that direction, and green follows
        for index, site in enumerate((sites[..., 0], sites[..., 2])):
            down, across = (_along(hues[index], [1 / 3] * 3, axis) for axis in (0, 1))
            change = site * (across + vertical * (down - across) - hues[index])
            hues[index] += change
            green -= change
    return cv2.merge([hues[0] + guide, green, hues[1] + guide])


@dataclass(frozen=True)
class Developer:
    """The settings of one development. Calling it makes a picture of a mosaic."""

    sites: np.ndarray
    white_balance: np.ndarray
    colours: np.ndarray  # the matrix from the sensor's colours to the picture's
    demosaicing: str
    gamma: float
    toe: float  # keeps the tone curve's slope finite at black; sRGB has 0.055
    contrast: float
    chroma_smoothing: float
    smoothing: float  # the contrast below which detail is taken for noise
    sharpening: float

    @classmethod
    def random(cls, shape: tuple[int, ...], noise: float, rng: Generator) -> Developer:
        """Most do no more than a raw converter must; the others also try to hide the `noise`."""
        colours = -uniforms(0, 1, 9, rng).reshape(3, 3) * rng.uniform(0.3, 1)
        colours *= np.array([[0, 1, 0.25], [0.25, 0, 0.25], [0.2, 1, 0]], np.float32)
        np.fill_diagonal(colours, 1 - colours.sum(axis=1))
        hides = rng.random() < 0.35
        return cls(
            bayer_sites(shape, rng),
            np.array([rng.uniform(1.3, 2.9), 1, rng.uniform(1.3, 2.9)], np.float32),
            colours,
            str(rng.choice(_DEMOSAICING, p=(0.12, 0.13, 0.25, 0.25, 0.25))),
            gamma=rng.uniform(2.1, 2.6),
            toe=0.055 if rng.random() < 0.2 else log_uniform(0.002, 0.015, rng),
            contrast=rng.uniform(0, 0.6) * (rng.random() < 0.35),
            chroma_smoothing=log_uniform(0.7, 4, rng) * (hides and rng.random() < 0.85),
            smoothing=noise * rng.uniform(0.5, 2.5) * (hides and rng.random() < 0.45),
            sharpening=rng.uniform(0.2, 1.2) * (hides and rng.random() < 0.5),
        )

    def mosaic_of(self, picture: np.ndarray) -> np.ndarray:
        """The light on the sensor that would develop into about this picture."""
        if self.contrast:
            levels = np.linspace(0, 1, 33, dtype=np.float32)
            picture = np.interp(picture, self._s_curve(levels), levels).astype(np.float32)
        lifted = (np.maximum(picture, 0) + self.toe) / (1 + self.toe)
        light = cv2.pow(lifted, self.gamma) - self._foot
        to_sensor = np.linalg.inv(self.colours) / self.white_balance[:, None]
        return cv2.transform(cv2.transform(light, to_sensor) * self.sites, np.ones((1, 3)))

    def __call__(self, mosaic: np.ndarray) -> np.ndarray:
        balanced = mosaic * cv2.transform(self.sites, self.white_balance[None])
        light = demosaic(np.minimum(balanced, 1), self.sites, self.demosaicing)
        light = np.clip(cv2.transform(light, self.colours), 0, 1 - self._foot) + self._foot
        picture = self._s_curve(cv2.pow(light, 1 / self.gamma) * (1 + self.toe) - self.toe)
        if not (self.chroma_smoothing or self.smoothing or self.sharpening):
            return picture
        gray = luma(picture)
        chroma = smooth(picture - gray, self.chroma_smoothing)
        if self.smoothing:
            gray = cv2.bilateralFilter(gray, 5, self.smoothing, 1.5).reshape(gray.shape)
        return chroma + gray + self.sharpening * (gray - smooth(gray, 1.2))

    @property
    def _foot(self) -> float:
        return (self.toe / (1 + self.toe)) ** self.gamma

    def _s_curve(self, x: np.ndarray) -> np.ndarray:
        return x + self.contrast * (x * x * (3 - 2 * x) - x) if self.contrast else x

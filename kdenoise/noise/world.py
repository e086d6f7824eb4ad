"""What the default denoiser learns from: a scene, a noise that suits it, and later edits."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from kdenoise.noise import cameras, classic, edits, motion, scenes, sensor
from kdenoise.noise.edits import Pair
from kdenoise.noise.fields import log_uniform, luma

USUAL_LEVEL = 75  # at which a noise's `scale` is 1

type Scene = Callable[[np.ndarray, Generator], np.ndarray]
type Degrade = Callable[[np.ndarray, float, Generator], np.ndarray]


def _between(noise: Degrade, low: float, high: float, power: float = 1) -> Degrade:
    """The noise at a level from this range, times the scale to this power."""
    return lambda image, scale, rng: noise(image, log_uniform(low, high, rng) * scale**power, rng)


def _photons(low: float, high: float) -> Degrade:
    return _between(sensor.microscope, low, high, -2)


def _gaussian(image: np.ndarray, scale: float, rng: Generator) -> np.ndarray:
    return classic.gaussian(image, USUAL_LEVEL * scale * rng.beta(1.3, 2.3), rng)


def _phone(image: np.ndarray, scale: float, rng: Generator) -> np.ndarray:
    sigma = max(log_uniform(1.5, 42, rng), log_uniform(1.5, 42, rng))
    return cameras.phone(image, scale * sigma, rng)


def _shot_and_read(image: np.ndarray, scale: float, rng: Generator) -> np.ndarray:
    noisy = classic.poisson(image, log_uniform(2, 600, rng) / scale**2, rng)
    return classic.gaussian(noisy, scale * rng.uniform(0, 4), rng)


def _none(image: np.ndarray, scale: float, rng: Generator) -> np.ndarray:
    return image


@dataclass(frozen=True)
class Origin:
    """One way in which a noisy image comes about."""

    gray: float  # its weight among the gray samples
    colour: float
    scene: Scene
    noise: Degrade
    edited: bool = False  # whether people resize, brighten and compress such pictures
    measured: bool = False  # whether the values are amounts of light, with no white to clip at
    stacked: float = 1  # how much more weight it has among stacks


ORIGINS = (
    Origin(45, 55, scenes.sharp, _gaussian),
    Origin(2, 1, scenes.photographed, _gaussian, edited=True),
    Origin(16, 27, scenes.photographed, _phone, edited=True, stacked=0.7),
    Origin(2, 8, scenes.sharp, _between(cameras.camera, 2, 22)),
    Origin(2, 5, scenes.photographed, _between(cameras.camera, 2, 18)),
    Origin(6, 4, scenes.photographed, _between(cameras.film, 3, 28), edited=True),
    Origin(12, 3.5, scenes.fluorescent, _photons(2, 400), measured=True, stacked=2),
    Origin(7, 2, scenes.fluorescent, _photons(0.1, 3), measured=True, stacked=2),
    Origin(2, 2, scenes.linear, _photons(50, 8000), measured=True),
    Origin(3, 2, scenes.beads, _photons(8, 5000), measured=True),
    Origin(3, 2, scenes.beads, _between(classic.gaussian, 0.2, 25)),
    Origin(0.4, 0.4, scenes.plain, _between(classic.gaussian, 1, 12), stacked=30),
    Origin(2, 0, scenes.mosaic, _between(classic.gaussian, 1, 30), stacked=0),
    Origin(3, 3, scenes.sharp, _shot_and_read),
    Origin(0.5, 0.6, scenes.plain, _photons(1, 12), measured=True, stacked=20),
    Origin(2, 4, scenes.sharp, _between(classic.speckle, 0.008, 0.25, 2)),
    # On a dark ground, impulses could not be told from single photons.
    Origin(3.5, 7, scenes.plain, _between(classic.impulse, 0.02, 0.4), stacked=1.5),
    Origin(3, 2.5, scenes.graphic, _between(classic.gaussian, 0.3, 8)),
    Origin(1.5, 2, scenes.graphic, _none),
    Origin(2.5, 2.5, scenes.sharp, _none),
)


def _origin(channels: int, rng: Generator, in_stack: bool = False) -> Origin:
    shares = np.array([origin.colour if channels == 3 else origin.gray for origin in ORIGINS])
    if in_stack:
        shares *= [origin.stacked for origin in ORIGINS]
    return ORIGINS[rng.choice(len(ORIGINS), p=shares / shares.sum())]


def any_noise(image: np.ndarray, level: float, rng: Generator) -> np.ndarray:
    """The image as it is, with the noise of a random origin."""
    if level == 0:
        return image
    return _origin(image.shape[-1], rng).noise(image, level / USUAL_LEVEL, rng)


def _edited(pair: Pair, rng: Generator) -> Pair:
    for edit, chance in ((edits.resized, 0.2), (edits.brightened, 0.1)):
        pair = edit(pair, rng) if rng.random() < chance else pair
    return pair


def _on_one_side(noisy: np.ndarray, clean: np.ndarray, rng: Generator) -> np.ndarray:
    rows, columns = np.ogrid[-1 : 1 : noisy.shape[0] * 1j, -1 : 1 : noisy.shape[1] * 1j]
    side = rng.normal() * rows + rng.normal() * columns > rng.normal(0, 0.3)
    return np.where(side[..., None], noisy, clean)


def _stretched(noisy: np.ndarray, clean: np.ndarray, measured: bool) -> Pair:
    """The network ignores scale, but `log_mse` has a floor, under which faint samples would lie."""
    contrast = float(noisy[::2, ::2].reshape(-1, noisy.shape[-1]).std(axis=0).mean()) + 1e-6
    noise = float((noisy - clean)[::2, ::2].std()) + 1e-6
    gain = min(max(1, 0.13 / contrast, min(1.5, 0.025 / noise)), 4)
    gain = min(gain, 0.3 / contrast) if measured else gain
    return noisy * gain, clean * gain


def pair(
    patch: np.ndarray, level: float, rng: Generator, gray_share: float = 0, neighbors: int = 0
) -> Pair:
    """A noisy and a clean image, made from a square of a photo.

    `gray_share` of the pairs from a colour patch are gray, in three equal channels. Up to
    `neighbors` further planes follow below the first, so that all get one kind of noise.
    """
    if patch.shape[-1] == 3 and rng.random() < gray_share:
        noisy, clean = pair(luma(patch), level, rng, neighbors=neighbors)
        return noisy.repeat(3, axis=-1), clean.repeat(3, axis=-1)
    origin = _origin(patch.shape[-1], rng, in_stack=neighbors > 0)
    clean = np.ascontiguousarray(np.clip(origin.scene(patch, rng), 0, 1), np.float32)
    if neighbors:
        clean = np.concatenate(motion.around(clean, neighbors, rng))
    noisy = origin.noise(clean, level / USUAL_LEVEL, rng) if level else clean
    noisy = np.ascontiguousarray(noisy, np.float32)
    if origin.edited:
        noisy, clean = _edited((np.clip(noisy, 0, 1), clean), rng)
    if patch.shape[-1] == 3 and rng.random() < (0.14 if origin.edited else 0.03):
        noisy, clean = edits.toned((noisy, clean), rng)
    if rng.random() < 0.03:
        noisy = _on_one_side(noisy, clean, rng)
    if origin.measured:
        noisy = np.maximum(noisy, 0) if rng.random() < 0.15 else noisy
    elif origin.edited and rng.random() < 0.25:
        noisy = edits.jpeg(noisy, rng, 20 if rng.random() < 0.4 else 70)
    elif rng.random() < (0.7 if origin.edited else 0.5):
        noisy = edits.eight_bits(noisy)
    return _stretched(noisy, clean, origin.measured)

"""The noises that papers test with. Each is a function of an image in [0, 1] and a level."""

import numpy as np
from numpy.random import Generator

from kdenoise.noise.fields import normal, smooth


def gaussian(image: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    return image + normal(image.shape, rng) * (sigma / 255)


def poisson(image: np.ndarray, photons: float, rng: Generator) -> np.ndarray:
    # scikit-image has no level: it counts the image's gray levels and rounds up to a power of 2.
    photons = photons or float(2 ** np.ceil(np.log2(len(np.unique(image)))))
    return rng.poisson(np.maximum(image, 0) * photons).astype(np.float32) / photons


def speckle(image: np.ndarray, variance: float, rng: Generator) -> np.ndarray:
    return image + image * normal(image.shape, rng) * variance**0.5


def impulse(image: np.ndarray, amount: float, rng: Generator) -> np.ndarray:
    draw = rng.random(image.shape, dtype=np.float32)
    return np.where(draw < amount, draw < amount / 2, image)


def blur(image: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    return smooth(image, sigma)

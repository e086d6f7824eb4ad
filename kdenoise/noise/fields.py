"""Random numbers and fields, and the small image operations that every stage uses."""

import math

import cv2
import numpy as np
from numpy.random import Generator


def normal(shape: tuple[int, ...], rng: Generator) -> np.ndarray:
    return rng.standard_normal(shape, dtype=np.float32)


def log_uniform(low: float, high: float, rng: Generator) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def uniforms(low: float, high: float, count: int, rng: Generator) -> np.ndarray:
    return rng.uniform(low, high, count).astype(np.float32)


def smooth(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma).reshape(image.shape) if sigma > 0 else image


def resize(image: np.ndarray, height: int, width: int, method: int = cv2.INTER_CUBIC) -> np.ndarray:
    return cv2.resize(image, (width, height), interpolation=method).reshape(height, width, -1)


def enlarge(image: np.ndarray, factor: float, method: int = cv2.INTER_CUBIC) -> np.ndarray:
    """The top left part of an image, enlarged to the size of the whole."""
    height, width, _ = image.shape
    part = image[: math.ceil(height / factor), : math.ceil(width / factor)]
    return resize(part, height, width, method)


def luma(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[..., None] if image.shape[-1] == 3 else image


def grain(shape: tuple[int, ...], size: float, rng: Generator) -> np.ndarray:
    """Unit noise, correlated over about `size` pixels and sometimes sharpened, as cameras do."""
    field = smooth(normal(shape, rng), size)
    if rng.random() < 0.4:
        field = field - rng.uniform(0.2, 0.8) * smooth(field, size + 0.8)
    return field / (float(np.sqrt(np.mean(field * field))) + 1e-12)


def swell(shape: tuple[int, ...], cells: int, rng: Generator) -> np.ndarray:
    """A smooth field of about unit size, which varies `cells` times across the image."""
    return resize(normal((cells, cells, shape[2]), rng), shape[0], shape[1])


def turn(patch: np.ndarray, rng: Generator) -> np.ndarray:
    """One of the eight turns and flips."""
    turned = np.rot90(patch, int(rng.integers(4)))
    return np.ascontiguousarray(turned[::-1] if rng.random() < 0.5 else turned)

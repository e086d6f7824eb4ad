"""The noise of whole cameras. Each level is about the σ at mid-gray, on a scale of 0 to 255."""

import numpy as np
from numpy.random import Generator

from kdenoise.noise import sensor
from kdenoise.noise.development import Developer
from kdenoise.noise.edits import jpeg
from kdenoise.noise.fields import grain, log_uniform, luma, uniforms

# A developed picture has σ 1 / 255 at mid-gray when its sensor counts this many photons at white.
_PHOTONS_AT_LEVEL_1 = 50_000


def phone(image: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    """A randomly drawn Bayer sensor and its development; a gray image gets the result's luma."""
    if sigma == 0:
        return image
    gray = image.shape[-1] == 1
    picture = image * uniforms(0.75, 1.1, 3, rng) if gray else image
    develop = Developer.random(image.shape, sigma / 255, rng)
    photons = _PHOTONS_AT_LEVEL_1 / max(sigma, 1e-3) ** 2
    light = develop.mosaic_of(picture)[..., None]
    counts = sensor.read_out(sensor.expose(light, photons, rng), log_uniform(0.1, 2, rng), rng)
    mosaic = sensor.hot_pixels(counts, rng)[..., 0] / photons
    if rng.random() < 0.15:  # some sensors cut off what lies below black
        mosaic = np.maximum(mosaic, 0)
    # Only the difference is added, so that the faults of demosaicing are not taken for noise.
    noise = develop(mosaic) - develop(light[..., 0])
    return image + (luma(noise) if gray else noise)


def camera(image: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    """The grain that is left in a camera's own JPEG, drawn directly and not from a sensor."""
    if sigma == 0:
        return image
    size = rng.uniform(0.3, 1.1)
    noise = grain((*image.shape[:2], 1), size, rng)
    if image.shape[-1] == 3:
        chroma = grain(image.shape, size * log_uniform(1, 2.5, rng), rng)
        white_balance = rng.uniform((0.9, 0.7, 0.9), (1.4, 1.0, 1.4)).astype(np.float32)
        share = rng.uniform(0.05, 0.95)
        noise = noise * (1 - share) ** 0.5 + chroma * white_balance * share**0.5
    # Shot and read noise in linear light, seen through a gamma curve and a highlight roll-off.
    level = np.clip(image, 0, 1) + rng.uniform(0.05, 0.4)
    read, gamma, roll_off = log_uniform(1e-3, 0.1, rng), rng.uniform(1.6, 2.4), rng.uniform(0, 0.6)

    def spread(x: np.ndarray) -> np.ndarray:
        return np.sqrt(x**gamma + read) * x ** (1 - gamma) * (1 - roll_off * x / 1.4)

    noisy = image + noise * spread(level) * (sigma / 255 / float(spread(np.array(0.7))))
    return jpeg(noisy, rng) if rng.random() < 0.6 else noisy


def film(image: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    """Grain up to about three pixels wide, which is strongest in the midtones."""
    size = rng.uniform(0.4, 1.4)
    noise = grain((*image.shape[:2], 1), size, rng)
    if image.shape[-1] == 3 and rng.random() < 0.75:  # each layer of a colour film has its own
        share = rng.uniform(0.1, 1)
        layers = grain(image.shape, size * rng.uniform(1, 1.5), rng) * uniforms(0.7, 1.3, 3, rng)
        noise = noise * (1 - share) ** 0.5 + layers * share**0.5
    noise = noise + rng.uniform(-0.12, 0.12) * (noise * noise - 1)  # grains are dark or bright
    if rng.random() < 0.4:  # the scanner's own noise
        noise = 0.9 * noise + grain(noise.shape, 0, rng) * rng.uniform(0.1, 0.5)
    level = np.clip(image, 0, 1)
    strength = np.sqrt(1 - rng.uniform(0, 0.9) * (2 * level - 1) ** 2)
    return image + noise * strength * (sigma / 255)

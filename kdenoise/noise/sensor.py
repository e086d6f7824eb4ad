"""The sensor: light becomes counts of photons, which imperfect electronics read."""

import cv2
import numpy as np
from numpy.random import Generator

from kdenoise.noise.fields import log_uniform, normal, smooth


def expose(light: np.ndarray, photons: float, rng: Generator, excess: float = 0) -> np.ndarray:
    """Count `photons` at white. A multiplying detector gives each a gain of variance `excess`."""
    counts = rng.poisson(np.maximum(light, 0) * photons)
    return (rng.gamma(counts / excess, excess) if excess else counts).astype(np.float32)


def read_out(counts: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    """Add read noise of `sigma` photons, of which a part is sometimes shared along lines."""
    noise = normal(counts.shape, rng)
    if rng.random() < 0.15:
        lines = (len(counts), 1, 1) if rng.random() < 0.6 else (1, counts.shape[1], 1)
        noise += normal(lines, rng) * rng.uniform(0.1, 0.6)
    return counts + noise * sigma


def hot_pixels(counts: np.ndarray, rng: Generator) -> np.ndarray:
    """A few pixels read far too high. Among few photons they could not be told from light."""
    if rng.random() > 0.08 or counts.mean() < 5:
        return counts
    hot = rng.random(counts.shape, dtype=np.float32) < log_uniform(1e-4, 3e-3, rng)
    heights = rng.random(counts.shape, dtype=np.float32) * float(counts.mean()) ** 0.5 * 25
    return counts + hot * heights


def microscope(light: np.ndarray, photons: float, rng: Generator) -> np.ndarray:
    """One randomly drawn detector, in linear light. On average it gives the light that it got."""
    if photons == 0:
        raise ValueError("microscope noise needs more than 0 photons at white")
    excess = log_uniform(0.05, 1, rng) if rng.random() < 0.4 else 0
    counts = expose(light, photons, rng, excess)
    draw = rng.random()
    if draw < 0.12:  # a scanning detector's amplifier lags behind the beam
        lag = np.float32(rng.uniform(0.1, 0.5)) ** np.arange(5, dtype=np.float32)
        kernel = np.convolve(lag, lag[::-1])[None] / lag.sum() ** 2
        noise = counts - light * photons
        counts += cv2.filter2D(noise, -1, kernel).reshape(noise.shape) - noise
    elif draw < 0.18:  # an intensifier or a scintillator spreads each photon
        counts = smooth(counts - light * photons, rng.uniform(0.4, 0.9)) + light * photons
    if rng.random() < 0.6:
        most = max(1.5, photons**0.5) * min(1, 2 * photons**0.5)
        counts = read_out(counts, log_uniform(0.04, 1, rng) * most, rng)
        if rng.random() < 0.3:  # a converter whose steps are about a photon wide
            step = log_uniform(0.3, 1.2, rng)
            counts = np.rint(counts / step) * step
    return hot_pixels(counts, rng) / photons

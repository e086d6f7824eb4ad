"""Scenes: variations on a square of a photo, so that a few photos stand for many images."""

import numpy as np
from numpy.random import Generator

from kdenoise.noise import drawn
from kdenoise.noise.development import bayer_sites
from kdenoise.noise.fields import enlarge, log_uniform, smooth, swell, turn, uniforms


def detail(patch: np.ndarray) -> float:
    return float(np.abs(patch[1::4] - patch[:-1:4]).mean())


def plain(patch: np.ndarray, rng: Generator) -> np.ndarray:
    """The photo, now and then in other colours."""
    if patch.shape[-1] == 3 and rng.random() < 0.1:
        return patch[..., rng.permutation(3)] * uniforms(0.3, 1.1, 3, rng)
    return patch


def graphic(patch: np.ndarray, rng: Generator) -> np.ndarray:
    """Steep edges and fine patterns, which a denoiser must not take for noise."""
    styles = (drawn.text, drawn.pattern, drawn.pixel_art, drawn.shapes)
    return styles[rng.choice(4, p=(0.2, 0.3, 0.2, 0.3))](patch, rng)


def sharp(patch: np.ndarray, rng: Generator) -> np.ndarray:
    """Mostly the photo; now and then a dark frame, blown highlights, cloth or a graphic."""
    draw = rng.random()
    if draw < 0.05:
        black = float(np.quantile(patch[::4, ::4], rng.uniform(0, 0.7)))
        return (patch - black) * rng.uniform(0.3, 1.5)
    if draw < 0.08:
        return patch * rng.uniform(1.2, 2)
    if draw < 0.10:
        return drawn.weave(patch, rng)
    return graphic(patch, rng) if draw < 0.16 else plain(patch, rng)


def photographed(patch: np.ndarray, rng: Generator) -> np.ndarray:
    """As a camera sees it. Reduced photos are sharp at every pixel; those at full size are not."""
    draw = rng.random()
    if draw < 0.16:
        patch = (drawn.text, drawn.weave, drawn.shapes)[int(draw / 0.16 * 3)](patch, rng)
    patch = plain(patch, rng)
    if draw < 0.16 or rng.random() < 0.75:
        patch = smooth(enlarge(patch, log_uniform(1.1, 4, rng)), rng.uniform(0.3, 1.3))
    if rng.random() < 0.5:  # in poor light, where glare lifts the blacks
        patch = patch * log_uniform(0.15, 0.9, rng) + rng.uniform(0, 0.1)
    return patch


def fluorescent(patch: np.ndarray, rng: Generator) -> np.ndarray:
    """Linear light on a dark ground. In colour, the channels are mostly unrelated."""
    channels = patch.shape[-1]
    if rng.random() < 0.25:
        light = np.maximum(photographed(patch, rng) if rng.random() < 0.6 else patch, 0)
        light = light ** rng.uniform(1, 2.2)
    else:
        light = np.dstack([drawn.specimen(turn(patch, rng), rng) for _ in range(channels)])
        if channels == 3:  # dyes differ in brightness, and bleed into each other's channels
            mixing = np.diag(rng.random(3) < 0.8) + rng.random((3, 3)) * rng.uniform(0, 0.7) ** 2
            light = light @ mixing.astype(np.float32)
    light = light / (float(np.quantile(light[::2, ::2], 0.995)) + 1e-3 * float(light.max()) + 1e-9)
    light = light / max(1, float(light.max()))
    ground = log_uniform(0.003, 0.6, rng) * (rng.random() < 0.85)
    return light * (1 - ground) + ground


def beads(patch: np.ndarray, rng: Generator) -> np.ndarray:
    """Crowded spots on a dark ground, which look much like coarse grain and must stay."""
    size, side = log_uniform(1.1, 3.5, rng), patch.shape[:2]
    dyes = 1 if rng.random() < 0.5 else patch.shape[-1]
    crowd = (
        log_uniform(0.004, 0.15, rng) / size**2 * np.exp(swell((*side, 1), 3, rng) * rng.random())
    )
    spots = rng.random((*side, dyes), np.float32) < crowd
    light = smooth(spots * rng.random(spots.shape, np.float32) ** rng.uniform(0, 3), size)
    light = light / (float(light.max()) + 1e-9) * rng.uniform(0.5, 1.5)
    ground = log_uniform(0.003, 0.3, rng) * (rng.random() < 0.6)
    return light * uniforms(0.2, 1, patch.shape[-1], rng) + ground


def linear(patch: np.ndarray, rng: Generator) -> np.ndarray:
    """A photo without its tone curve, as raw converters and renderers write it."""
    return np.maximum(photographed(patch, rng) if rng.random() < 0.5 else patch, 0) ** 2.2


def mosaic(patch: np.ndarray, rng: Generator) -> np.ndarray:
    """A colour sensor's frame before demosaicing, from a gray photo with invented colours."""
    tones = np.clip(patch + swell(patch.shape, 4, rng) * 0.1, 0, 1) * uniforms(0, 9, 3, rng)
    hues = 1 + np.sin(tones + uniforms(0, 7, 3, rng)) * rng.uniform(0, 0.6)
    gains = np.array([rng.uniform(0.3, 1), 1, rng.uniform(0.3, 1)], np.float32)
    return patch * (hues * gains * bayer_sites(patch.shape, rng)).sum(axis=-1, keepdims=True)

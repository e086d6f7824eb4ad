"""From a still to a stack: what the planes around it could show, once they have been aligned."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from kdenoise.noise.fields import log_uniform, normal, smooth, swell, turn

type Course = Callable[[int], np.ndarray]  # the plane at this distance; 0 is the one to be denoised

_TAPS = np.arange(-3, 4)  # of a Lanczos kernel


def _elsewhere(scene: np.ndarray, rng: Generator) -> np.ndarray:
    return np.roll(turn(scene, rng), rng.integers(len(scene), size=2), (0, 1))


def _field(scene: np.ndarray, channels: int, rng: Generator, most_cells: int = 8) -> np.ndarray:
    return swell((*scene.shape[:2], channels), int(rng.integers(2, most_cells + 1)), rng)


def _shifted(scene: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    flags = cv2.INTER_CUBIC | cv2.WARP_RELATIVE_MAP
    moved = cv2.remap(scene, shifts, None, flags, borderMode=cv2.BORDER_REFLECT)
    return moved.reshape(scene.shape)


def still(scene: np.ndarray, rng: Generator) -> Course:
    return lambda distance: scene


def moving(scene: np.ndarray, rng: Generator) -> Course:
    """Motion that was undone with errors, and things that got in the way."""
    speed = (_field(scene, 2, rng, 4) * rng.random() + normal((2,), rng)) * log_uniform(
        0.08, 1.6, rng
    )
    error = log_uniform(0.04, 0.8, rng) * np.exp(_field(scene, 1, rng, 5) * rng.uniform(0, 1.2))
    unnoticed = rng.random() < 0.25  # slow motion can hide in the noise
    if rng.random() < 0.3:  # a part of the scene is at rest
        moves = _field(scene, 1, rng, 4) > rng.normal(0, 0.5)
        speed, error = speed * moves, error * moves
    missed = _field(scene, 2, rng) * rng.uniform(0, 0.7)
    other, cover = _elsewhere(scene, rng), _field(scene, 1, rng, 5)
    edge, growth = rng.uniform(0.5, 4), rng.uniform(0.05, 0.4)
    drift = log_uniform(0.01, 0.3, rng) * (rng.random() < 0.3)
    ripples = (other - smooth(other, rng.uniform(0.7, 3))) * drift

    def plane(distance: int) -> np.ndarray:
        if not distance:
            return scene
        far = abs(distance)
        wrong = error * (_field(scene, 2, rng, 12) * far**0.4 + missed * distance)
        seen = _shifted(scene, speed * distance if unnoticed else wrong)
        if rng.random() < 0.15:  # the shutter was open during a jerk
            seen = smooth(seen, rng.uniform(0.3, 0.9))
        seen = seen + ripples * np.float32(rng.normal() * far**0.5)
        return np.where(cover * np.sign(distance) > edge - growth * far, other, seen)

    return plane


def deep(scene: np.ndarray, rng: Generator) -> Course:
    """Slices through a volume, in which things come into focus, wander, and fade."""
    step, ground = log_uniform(0.15, 1.1, rng), scene.min(axis=(0, 1))
    layers = [scene - ground, *(_elsewhere(scene, rng) - ground for _ in range(2))]
    depths = [_field(scene, 1, rng, 12) * rng.uniform(0.2, 1) + at for at in (0, -2.2, 2.2)]
    slope = _field(scene, 2, rng, 16) * log_uniform(0.05, 1, rng) * (rng.random() < 0.6)
    defocus = rng.uniform(0, 1.2) * step * (rng.random() < 0.5)

    def plane(distance: int) -> np.ndarray:
        light = sum(
            layer * np.exp(-0.5 * np.square(depth - distance * step))
            for layer, depth in zip(layers, depths, strict=True)
        )
        light = _shifted(np.asarray(light, np.float32), slope * distance)
        return ground + smooth(light, defocus * abs(distance))

    return plane


def cut(scene: np.ndarray, rng: Generator) -> Course:
    """Other pictures on one side or both, which may resemble the scene from afar."""
    near = (still, moving)[rng.integers(2)](scene, rng)
    first, last = -rng.integers(3) * rng.integers(2), rng.integers(5) * rng.integers(2)
    blur = log_uniform(1, 10, rng) * (rng.random() < 0.5)
    shared = smooth(scene, blur) if blur else 0

    def plane(distance: int) -> np.ndarray:
        if first <= distance <= last:
            return near(distance)
        return shared + _elsewhere(scene - shared, rng)

    return plane


def _with_flashes(planes: np.ndarray, rng: Generator) -> np.ndarray:
    """Spots that last for one plane, or are missing from one."""
    side = planes.shape[1]
    rows, columns = np.ogrid[:side, :side]
    planes = planes * log_uniform(0.15, 1, rng)
    for _ in range(int(log_uniform(1, 16, rng))):
        y, x = rng.uniform(0, side, 2)
        squares = ((rows - y) ** 2 + (columns - x) ** 2) / (2 * log_uniform(0.7, 5, rng) ** 2)
        spot = np.exp(-(squares ** rng.integers(1, 3)), dtype=np.float32)[..., None]
        spot = spot * rng.uniform(0.15, 0.9) * rng.uniform(0.5, 1, planes.shape[-1])
        which = np.arange(len(planes)) == rng.integers(len(planes)) * (rng.random() < 0.55)
        planes[which ^ (rng.random() < 0.15)] += spot.astype(np.float32)
    return planes


def _distances(count: int, rng: Generator) -> list[int]:
    """Nearest first. Near the end of a stack or a cut, they lie on one side, or are too few."""
    reaches = (count if rng.random() < 0.6 else rng.integers(count // 2 + 1) for _ in range(2))
    before, after = reaches
    around = sorted(range(-before, after + 1), key=abs)
    return around[: 1 + (count if rng.random() < 0.75 else rng.integers(min(count, 3) + 1))]


def around(scene: np.ndarray, count: int, rng: Generator) -> np.ndarray:
    """A square scene and up to `count` neighbours, as (planes, height, width, channels)."""
    course = (still, moving, deep, cut)[rng.choice(4, p=(0.17, 0.48, 0.28, 0.07))](scene, rng)
    distances = _distances(count, rng)
    planes = np.stack([course(distance) for distance in distances], dtype=np.float32)
    if rng.random() < 0.2:  # the lamp flickers, and dyes bleach
        fading = np.array(distances) * log_uniform(0.002, 0.05, rng) * rng.normal()
        flicker = normal((len(planes),), rng) * log_uniform(0.003, 0.1, rng)
        planes *= np.exp(fading + flicker, dtype=np.float32)[:, None, None, None]
    return np.clip(_with_flashes(planes, rng) if rng.random() < 0.25 else planes, 0, 1)


def as_sample(noisy: np.ndarray, clean: np.ndarray, count: int, rng: Generator) -> np.ndarray:
    """The noisy planes and then the clean first one, side by side on the channel axis.

    Copies of the first plane stand for the neighbours that are missing.
    """
    noisy = noisy.copy()
    if rng.random() < 0.1:  # a sensor's fixed pattern, or noise that resampling has spread
        share = np.float32(rng.uniform(0, 0.95))
        fading = share ** (1 + np.arange(len(noisy) - 1) // 2 * rng.integers(2))
        fading = fading.astype(np.float32)[:, None, None, None]
        noise = noisy - clean
        noisy[1:] = clean[1:] + fading * noise[0] + np.sqrt(1 - fading**2) * noise[1:]
    elif rng.random() < 0.4:  # aligning the planes has interpolated their noise
        for plane, truth in zip(noisy[1:], clean[1:], strict=True):
            taps = (np.sinc(_TAPS - at) * np.sinc((_TAPS - at) / 4) for at in rng.random(2) - 0.5)
            kernels = (each / each.sum() for each in taps)
            plane[...] = truth + cv2.sepFilter2D(plane - truth, -1, *kernels).reshape(plane.shape)
    missing = [noisy[0]] * (count + 1 - len(noisy))
    return np.concatenate([*noisy, *missing, clean[0]], axis=-1, dtype=np.float32)

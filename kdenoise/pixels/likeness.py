"""Whether two noisy planes show the same scene, how it moved, and where it did not change.

The measure is the misfit: their difference's coarse power over its fine power, as a multiple of
what white noise gives. Noise is mostly fine and a change is mostly coarse, at any level of noise.
"""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

FLOW_STEP = 4  # pixels between the stored vectors of a flow
_WHITE = 0.026  # white noise's coarse power over its fine power
_ALIKE = 1.25  # a misfit that hardly differs from white noise's
_CHANCE_PIXELS = 50  # the pixels that one sample of the coarse power stands for
_STILL_ERRORS = 3  # motion is looked for if the misfit is this many standard errors above 1
# A flow that follows the noise removes less than these shares of the coarse power, and of what
# that has beyond white noise's.
_OF_POWER, _OF_EXCESS = 0.07, 0.35
_TOLERATED = 5  # times the noise's own misfit; noise alone hardly ever reaches it
_TOLERATED_IN_MOTION = 2.5  # a slight misalignment teaches blur, so doubtful pixels go too
_BEYOND_CHANCE = 7  # standard errors
_COPIED = 0.02  # a difference with less of a plane's fine power than this holds none of its noise
_BLOCK = 64

# Planes are related if they reach one of these correlations within its misfit. A faint picture
# correlates little, and grainy noise has a large misfit.
_RELATED = ((0.15, 2.5), (0.6, 25), (0.85, np.inf))


@dataclass(frozen=True)
class Likeness:
    """How two planes compare."""

    related: bool
    copies: bool
    alike: bool  # they differ by white noise alone, whether or not they show anything
    noise: float  # half the variance of their difference
    limit: float  # the misfit up to which a pixel shows the same thing in both
    flows: tuple[np.ndarray, np.ndarray] | None  # there and back, if the scene moves

    def agreement(self, patch: np.ndarray, partner: np.ndarray) -> np.ndarray:
        """True at the pixels where two aligned patches differ only by noise."""
        coarse, fine = _powers(_gray(partner - patch))
        return _blur(coarse, 3) <= self.limit * _blur(fine, 3)


def compare(one: np.ndarray, other: np.ndarray) -> Likeness:
    """Two float32 planes of one shape, (height, width, channels), in one pixel range."""
    a, b = _gray(one), _gray(other)
    coarse, fine = _powers(b - a)
    flow, aligned = None, other
    white = 1 + _STILL_ERRORS * (_CHANCE_PIXELS / a.size) ** 0.5
    if coarse.sum() > white * fine.sum() and min(a.shape) >= 32:
        there = _flow(a, b)
        moved = _moved(other, there)
        powers = _powers(_gray(moved) - a)
        removed, excess = coarse.sum() - powers[0].sum(), coarse.sum() - fine.sum()
        if removed > max(_OF_POWER * coarse.sum(), _OF_EXCESS * excess):
            flow, aligned, (coarse, fine) = there, moved, powers

    copies = bool(fine.sum() <= _COPIED * _powers(a)[1].sum())
    misfit, correlation = coarse.sum() / (fine.sum() + 1e-20), _correlation(a, b)
    related = not copies and any(correlation > c and misfit < m for c, m in _RELATED)
    alike = bool(misfit < _ALIKE)
    flows = (flow, _flow(b, a)) if flow is not None and (related or alike or copies) else None
    # The blocks that fit best show the misfit of the noise itself.
    grid = [max(1, side // _BLOCK) for side in a.shape[::-1]]
    blocks = [cv2.resize(power, grid, interpolation=cv2.INTER_AREA) for power in (coarse, fine)]
    usual = max(1, float(np.quantile(blocks[0] / (blocks[1] + 1e-20), 0.1)))
    limit = usual * (_TOLERATED_IN_MOTION if flows else _TOLERATED)
    noise = float(np.mean(np.square(aligned - one))) / 2
    return Likeness(related, copies, alike, noise, limit, flows)


def sources(flow: np.ndarray, corner: tuple[int, ...], sides: tuple[int, ...]) -> np.ndarray:
    """For each pixel of a window in one plane, the (x, y) where the other plane shows it."""
    rows, columns = np.indices(sides, np.float32)
    places = np.dstack([columns + corner[1], rows + corner[0]])
    stored = (places + 0.5) / FLOW_STEP - 0.5
    shifts = cv2.remap(flow, stored, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return places + shifts


def _blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def _gray(image: np.ndarray) -> np.ndarray:
    return image[..., 0] if image.shape[-1] == 1 else cv2.transform(image, np.full((1, 3), 1 / 3))


def _powers(difference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The coarse and the fine power at each pixel, which are alike for white noise."""
    return np.square(_blur(difference, 2)) / _WHITE, np.square(difference - _blur(difference, 1))


def _flow(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For every `FLOW_STEP`th pixel of one plane, how far away the other shows it."""
    low, high = np.quantile(one[::4, ::4], (0.001, 0.999))
    gain = 255 / (float(high - low) + 1e-9)
    levels = [np.clip((x - low) * gain, 0, 255).astype(np.uint8) for x in (one, other)]
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    search.setFinestScale(0)
    search.setGradientDescentIterations(12)
    search.setVariationalRefinementAlpha(50)  # a smoother flow follows the noise less
    flow = search.calc(*levels, None)  # type: ignore[call-overload]
    return cv2.resize(flow, None, fx=1 / FLOW_STEP, fy=1 / FLOW_STEP, interpolation=cv2.INTER_AREA)


def _moved(image: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """The nearest pixels keep the noise as fine as it was."""
    places = sources(flow, (0, 0), image.shape[:2])
    moved = cv2.remap(image, places, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)
    return moved.reshape(image.shape)


def _correlation(one: np.ndarray, other: np.ndarray) -> float:
    """The best correlation of two planes' contrast as they shrink, which averages noise away."""
    best = 0.0
    for halvings in range(1, min(one.shape).bit_length() - 3):  # down to 8 pixels
        one, other = cv2.pyrDown(one), cv2.pyrDown(other)
        a, b = ((image - _blur(image, 2)).astype(float) for image in (one, other))
        shared = np.sum(a * b)
        correlation = float(shared / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-20))
        # A small plane, or one with few spots, has too little in it to pass the test of chance.
        # But fine details do not coincide by chance.
        plain = halvings <= 2 and a.size >= 256 and correlation > 0.5
        if plain or shared > _BEYOND_CHANCE * np.linalg.norm(a * b):
            best = max(best, correlation)
    return best

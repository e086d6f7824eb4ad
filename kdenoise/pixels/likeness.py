"""Whether two noisy planes show the same scene, how it moved, and where it did not change.

The measure is the misfit: their difference's coarse power over its fine power, as a multiple of
what white noise gives. Noise is mostly fine and a change is mostly coarse, at any level of noise.
"""

from dataclasses import dataclass

import cv2
import numpy as np

FLOW_STEP = 4  # pixels between the stored vectors of a flow
FEW_PIXELS = 1024
_WHITE = 0.026  # white noise's coarse power over its fine power
_PLAINLY_MOVED = 7  # a misfit
# The most excess in a still ground, as a share of its noise and of the whole excess.
_AT_REST = 0.17
_ALIKE = 1.25  # a misfit that hardly differs from white noise's
_ALIKE_ERRORS, _ALIKE_AT_MOST = 6, 1.8  # a small plane's misfit strays further by chance
_CHANCE_PIXELS = 50  # the pixels that one sample of the coarse power stands for
_STILL_ERRORS = 3  # motion is looked for if the misfit is this many standard errors above 1
# A flow that follows the noise removes less than these shares of the coarse power, and of what
# that has beyond white noise's.
_OF_POWER, _OF_EXCESS = 0.07, 0.35
_TOLERATED = 5  # times the noise's own misfit; noise alone hardly ever reaches it
_TOLERATED_IN_MOTION = 2.5  # a slight misalignment teaches blur, so doubtful pixels go too
_CHANGED = 25  # times the noise's own misfit, which no noise reaches by chance
_BEYOND_CHANCE = 7  # standard errors
_COPIED = 0.02  # a difference with less of a plane's fine power than this holds none of its noise
_FURTHER = 2.5  # times the change at three times the distance; a steady one gives nine
_BLOCK, _SMALL_BLOCK = 64, 16
_SMALL_BLOCK_LUCK = 2  # the best small blocks have half the misfit of the whole, by chance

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
    calm: float  # about the σ of their noise where they are not dark and agree best
    limit: float  # the misfit up to which a pixel shows the same thing in both
    flows: tuple[np.ndarray, np.ndarray] | None  # there and back, if the scene moves

    def agreement(self, patch: np.ndarray, partner: np.ndarray) -> np.ndarray:
        """True at the pixels where two aligned patches differ only by noise."""
        coarse, fine = _powers(gray(partner - patch))
        return _blur(coarse, 3) <= self.limit * _blur(fine, 3)


def compare(one: np.ndarray, other: np.ndarray) -> Likeness:
    """Two float32 planes of one shape, (height, width, channels), in one adaptive pixel range."""
    a, b = gray(one), gray(other)
    coarse, fine = unaligned = _powers(b - a)
    flow, aligned = None, other
    error = (_CHANCE_PIXELS / a.size) ** 0.5
    if coarse.sum() > (1 + _STILL_ERRORS * error) * fine.sum() and min(a.shape) >= 32:
        flow = _motion(a, b, coarse, fine)
    if flow is not None:
        aligned = _moved(other, flow)
        coarse, fine = _powers(gray(aligned) - a)

    copies = bool(fine.sum() <= _COPIED * _powers(a)[1].sum())
    misfit, correlation = coarse.sum() / (fine.sum() + 1e-20), _correlation(a, b)
    related = not copies and any(correlation > c and misfit < m for c, m in _RELATED)
    alike = bool(misfit < np.clip(1 + _ALIKE_ERRORS * error, _ALIKE, _ALIKE_AT_MOST))
    flows = None
    if flow is not None and (related or alike or copies):
        back = _motion(b, a, *unaligned)
        flows = flow, np.zeros_like(flow) if back is None else back
    tolerated = _TOLERATED_IN_MOTION if flows else _TOLERATED
    limit = tolerated * max(1, _least_misfit(coarse, fine, _BLOCK))
    noise = float(np.mean(np.square(aligned - one))) / 2
    cells = _in_cells(fine)
    cells = cells[(_in_cells(a) > 0.25) & (cells > 0)]
    calm = float(np.quantile(cells, 0.2)) ** 0.5 if cells.size else noise**0.5
    return Likeness(related, copies, alike, noise, calm, limit, flows)


def in_sequence(planes: np.ndarray) -> bool:
    """Whether the planes of an array differ by white noise alone, or else differ more the
    further apart they lie. A shuffled set of pictures does neither."""

    def powers(lag: int) -> np.ndarray:
        each = np.array([_powers(difference) for difference in planes[lag:] - planes[:-lag]])
        return each[..., 2:-2, 2:-2].mean(axis=(0, 2, 3))  # mirrored edges look coarse

    (near, white), (far, _) = powers(1), powers(min(3, len(planes) - 1))
    return bool(near <= _ALIKE_AT_MOST * white or far - white > _FURTHER * (near - white))


def without_changes(other: np.ndarray, plane: np.ndarray) -> np.ndarray:
    """Overwrite an aligned plane with `plane` wherever it plainly shows something else.

    A network would leave a faint ghost of that. Smaller changes it tells apart better than this.
    """
    coarse, fine = _powers(gray(other - plane))
    # Where spots flash all over a plane, only small blocks fit between them.
    between = _SMALL_BLOCK_LUCK * _least_misfit(coarse, fine, _SMALL_BLOCK)
    usual = max(1, min(_least_misfit(coarse, fine, _BLOCK), between))
    changed = _blur(coarse - _CHANGED * usual * fine, 3) > 0
    # A spot whose core is in every plane, and its rim in only one, would come back too high.
    with_rims = cv2.dilate(changed.view(np.uint8), np.ones((7, 7), np.uint8))
    return cv2.copyTo(plane, with_rims, other).reshape(plane.shape)


def sources(flow: np.ndarray, corner: tuple[int, ...], sides: tuple[int, ...]) -> np.ndarray:
    """For each pixel of a window in one plane, the (x, y) where the other plane shows it."""
    rows, columns = np.indices(sides, np.float32)
    places = np.dstack([columns + corner[1], rows + corner[0]])
    stored = (places + 0.5) / FLOW_STEP - 0.5
    shifts = cv2.remap(flow, stored, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return places + shifts


def gray(image: np.ndarray) -> np.ndarray:
    return image[..., 0] if image.shape[-1] == 1 else cv2.transform(image, np.full((1, 3), 1 / 3))


def _blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def _powers(difference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The coarse and the fine power at each pixel, which are alike for white noise."""
    return np.square(_blur(difference, 2)) / _WHITE, np.square(difference - _blur(difference, 1))


def _least_misfit(coarse: np.ndarray, fine: np.ndarray, block: int) -> float:
    """That of the blocks that fit best: under 1 for white noise, and more for grainy noise."""
    grid = [max(1, side // block) for side in coarse.shape[::-1]]
    blocks = [cv2.resize(power, grid, interpolation=cv2.INTER_AREA) for power in (coarse, fine)]
    return float(np.quantile(blocks[0] / (blocks[1] + 1e-20), 0.1))


def _motion(
    one: np.ndarray, other: np.ndarray, coarse: np.ndarray, fine: np.ndarray
) -> np.ndarray | None:
    """The flow, if it explains the `_powers` of the planes' difference."""
    flow = _flow(one, other)
    before, white, after = map(_in_cells, (coarse, fine, _powers(_moved(other, flow) - one)[0]))
    excess = before - white
    if (before - after).sum() <= max(_OF_POWER * before.sum(), _OF_EXCESS * excess.sum()):
        return None
    # A flow drags a calm ground along with whatever moves on it, though the ground fits as it is.
    moving = _blur(before - _PLAINLY_MOVED * white, 1) > 0
    ground = cv2.dilate(moving.view(np.uint8), np.ones((3, 3), np.uint8)) == 0
    at_rest = excess[ground].sum() < _AT_REST * min(white[ground].sum(), excess.sum())
    return flow * ~ground[..., None] if at_rest else flow


def _flow(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For every `FLOW_STEP`th pixel of one plane, how far away the other shows it."""
    low, high = np.quantile(one[::4, ::4], (0.001, 0.999))
    gain = 255 / (float(high - low) + 1e-9)
    levels = [_blur((x - low) * gain, 0.55).clip(0, 255).astype(np.uint8) for x in (one, other)]
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    search.setFinestScale(0)
    search.setGradientDescentIterations(12)
    search.setVariationalRefinementAlpha(50)  # a smoother flow follows the noise less
    flow = search.calc(*levels, None)  # type: ignore[call-overload]
    return _in_cells(flow)


def _in_cells(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, None, fx=1 / FLOW_STEP, fy=1 / FLOW_STEP, interpolation=cv2.INTER_AREA)


def _moved(image: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """The nearest pixels keep the noise as fine as it was."""
    places = sources(flow, (0, 0), image.shape[:2])
    moved = cv2.remap(image, places, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)
    return moved.reshape(image.shape)


def _correlation(one: np.ndarray, other: np.ndarray) -> float:
    """The best correlation of two planes' contrast as they shrink, which averages noise away."""
    best = 0.0
    if one.size < FEW_PIXELS:  # too few to halve, or to rule chance out; `in_sequence` does that
        a, b = (_blur(image, 0.8) - _blur(image, 3) for image in (one, other))
        correlation = float(np.sum(a * b) / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-20))
        best = correlation if correlation > 0.5 else 0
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

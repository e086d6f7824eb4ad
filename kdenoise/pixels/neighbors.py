"""Finding the planes that show a plane's scene, and how the scene moved between them.

Only adjacent planes are compared, once for the whole stack, and their motions are chained.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, zip_longest

import cv2
import numpy as np

from kdenoise.pixels.likeness import FEW_PIXELS, FLOW_STEP, compare, gray, in_sequence
from kdenoise.pixels.planes import Line, Plane
from kdenoise.pixels.survey import Survey, sample_blocks

_SHRINK = 2  # planes are compared at half their size
CELL = _SHRINK * FLOW_STEP  # pixels between the vectors of a flow
_SMALLEST = 16  # pixels on a side; with fewer, nothing shows whether planes are related
_BAND_PIXELS = 200_000
_COPIED = 0.3  # a difference with less of a plane's noise than this adds nothing to it
# Under fainter noise, as a share of the contrast, a neighbour brings more errors than it removes.
_FAINTEST_STILL, _FAINTEST_CHANGING = 1 / 250, 1 / 22
_ROOM = 2  # spans of the usual values; those further out would hide the rest from a comparison


@dataclass(frozen=True)
class Neighbor:
    plane: Plane
    flow: np.ndarray | None  # how many cells away it shows each cell; None if nothing moved
    difference: float  # the spread of the step that led to it, in the pixels' units


@dataclass(frozen=True)
class _Link:
    """How a plane compares with the next."""

    holds: bool  # if not, the stack is cut here
    copies: bool
    difference: float
    flows: dict[int, np.ndarray]  # by direction, if the scene moves


def related_planes(plane: Plane, most: int) -> list[Neighbor]:
    """The related planes, nearest first, along the axis on which the adjacent ones differ least."""
    if min(plane.pixels.shape[:2]) < _SMALLEST:
        return []
    found = []
    for line in filter(_may_help, plane.lines):
        sides = (_side(line, step, most) for step in (-1, 1))
        turns = islice(filter(None, chain.from_iterable(zip_longest(*sides))), most)
        if nearest := list(islice(turns, 2)):
            found.append((np.mean([each.difference for each in nearest]), chain(nearest, turns)))
    return list(min(found, key=lambda each: each[0])[1]) if found else []


def _may_help(line: Line) -> bool:
    """Small planes, such as a set of digits, resemble each other by chance."""
    own = line(0)
    if own is None or math.prod(side // _SHRINK for side in own.pixels.shape[:2]) >= FEW_PIXELS:
        return True
    with np.errstate(all="ignore"):
        nearby = filter(None, map(line, range(-4, 5)))
        sketches = [each.memo(each.key, partial(_sketch, each, 1)) for each in nearby]
        planes = np.stack(sketches)[..., 0]
        planes = np.nan_to_num(planes - planes.mean(axis=0), posinf=0, neginf=0)
        return len(planes) > 1 and in_sequence(planes / (np.abs(planes).max() or 1))


def _side(line: Line, step: int, most: int) -> Iterator[Neighbor]:
    """Outward until a plane is unrelated. One that repeats the last has no noise of its own."""
    last, flow = line(0), None
    for distance in range(step, step * (most + 1), step):
        if last is None or (plane := line(distance)) is None:
            return
        first, second = (last, plane)[::step]
        link = plane.memo((first.key, second.key), partial(_link, first, second))
        if not link.holds:
            return
        flow = _chained(flow, link.flows[step]) if link.flows else flow
        if not link.copies:
            yield Neighbor(plane, flow, link.difference)
        last = plane


def _link(first: Plane, second: Plane) -> _Link:
    with np.errstate(all="ignore"):
        one, other = _sketch(first), _sketch(second)
        usual = Survey.of(sample_blocks(one))
        span = float(np.nan_to_num(usual.high - usual.low)[0]) or 1.0
        one, other = (
            np.clip((each - float(usual.low[0])) / span, -_ROOM, 1 + _ROOM).astype(np.float32)
            for each in (one, other)
        )
    for each in (one, other):  # what either lacks, both lack
        np.copyto(each, np.nan, where=np.isnan(one + other))
    likeness = compare(*(cv2.patchNaNs(each, 0.5).reshape(one.shape) for each in (one, other)))
    flows = {
        step: flow / FLOW_STEP for step, flow in zip((1, -1), likeness.flows or (), strict=False)
    }
    difference = likeness.noise**0.5 * span
    # Faint noise on a detailed scene looks like a copy's, until it is held against the calm parts.
    copies = likeness.copies and not (likeness.alike and difference > _COPIED * usual.noise[0])
    least = _FAINTEST_STILL if likeness.alike and not flows else _FAINTEST_CHANGING
    helps = (likeness.related or likeness.alike) and _SHRINK * likeness.calm > least
    return _Link(helps or copies, copies, difference, flows)


def _sketch(plane: Plane, shrink: int = _SHRINK) -> np.ndarray:
    """The plane in gray and shrunk, with NaN where it has no pixels."""
    height, width = (side // shrink for side in plane.pixels.shape[:2])
    rows, bands = max(1, _BAND_PIXELS // (width * shrink**2)), []
    for top in range(0, height, rows):
        band = plane.part(np.s_[top * shrink : min(top + rows, height) * shrink, : width * shrink])
        values = band.pixels.astype(np.result_type(band.pixels.dtype, np.float32), order="C")
        if band.missing is not None:
            values[band.missing] = np.nan
        values = cv2.resize(values, (width, len(values) // shrink), interpolation=cv2.INTER_AREA)
        bands.append(gray(values) if values.ndim == 3 else values)
    sketch = np.concatenate(bands)[..., None]
    sketch[np.isinf(sketch)] = np.nan
    return sketch


def _chained(flow: np.ndarray | None, further: np.ndarray) -> np.ndarray:
    if flow is None:
        return further
    flags = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    return flow + cv2.remap(further, flow, None, flags, borderMode=cv2.BORDER_REPLICATE)

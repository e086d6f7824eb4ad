"""Noise2Noise's samples: a patch, and the same place in other planes that show the same scene."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from operator import itemgetter

import cv2
import numpy as np
from numpy.random import Generator

from kdenoise.datasets.image_set import ImageSet
from kdenoise.datasets.samplers import Sampler
from kdenoise.datasets.sources import Stack
from kdenoise.noise.fields import turn
from kdenoise.pixels.axes import planes
from kdenoise.pixels.likeness import Likeness, compare, sources
from kdenoise.support.threads import share_out

_PARTNERS, _FARTHEST = 4, 3  # the target is the mean of the nearest planes, up to this far away
_MARGIN = 16  # pixels by which parts of a patch may move against each other
_HELD_OUT = 0.1  # of each plane's rows


def _kind(plane: Stack) -> tuple[object, ...]:
    return plane.pixels.shape, plane.pixels.dtype


def as_planes(stacks: Iterable[Stack]) -> tuple[list[Stack], list[tuple[int, int]]]:
    """Every plane on its own, and the pairs of planes that follow one another.

    Those are the planes of a stack, and single images of one shape and type that come in a row.
    The channels of a file are never paired with each other.
    """
    singles: list[Stack] = []
    pairs = []
    seen: Counter[str] = Counter()
    last: dict[int, int] = {}  # for each channel, the single image that came last
    for stack in stacks:
        channel, start = seen[stack.name], len(singles)
        seen[stack.name] += 1
        singles += [Stack(stack.name, plane) for plane in planes(stack.pixels)]
        pairs += [(index, index + 1) for index in range(start, len(singles) - 1)]
        before = last.pop(channel, None)
        if len(singles) == start + 1:
            last[channel] = start
            if before is not None and _kind(singles[before]) == _kind(singles[start]):
                pairs.append((before, start))
    return singles, pairs


@dataclass(frozen=True)
class Partner:
    """Another plane of a plane's scene."""

    index: int
    likeness: Likeness  # of the pair that leads toward it
    flow: np.ndarray | None


@dataclass(frozen=True)
class NeighborSampler(Sampler):
    """A patch, the mean of its partners, and each pixel's weight in the loss.

    The weight is 0 where no partner shows the same thing. A band of rows across the middle of
    each plane is held out: it has weight only in the samples of a sampler that is `held_out`.
    """

    partners: list[list[Partner]]  # for each plane
    held_out: bool = False

    @property
    def moving_planes(self) -> int:
        return sum(any(each.flow is not None for each in plane) for plane in self.partners)

    def sample(self, number: int, seed: int, rng: Generator) -> np.ndarray:
        which, _ = self.images.plane(number, seed)
        plane, side = self.images.stacks[which].pixels, self.images.patch_size
        corner = self.images.corner(which, rng)
        if self.held_out:
            corner[0] = (len(plane) - side) // 2
        patch = self.images.cut(which, plane, corner)
        total, count = np.zeros_like(patch), np.zeros((side, side, 1), np.float32)
        for partner in self.partners[which]:
            target, fits = self._seen_by(partner, which, corner, patch)
            total += fits[..., None] * target
            count += fits[..., None]

        rows = np.arange(corner[0], corner[0] + side) + 0.5
        in_band = np.abs(rows - len(plane) / 2) <= max(1, _HELD_OUT * len(plane) / 2)
        used = (count > 0) & (in_band == self.held_out)[:, None, None]
        weight = used / np.float32(self.partners[which][0].likeness.noise)
        parts = [patch, total / np.maximum(count, 1), weight]
        return turn(np.concatenate(parts, axis=-1, dtype=np.float32), rng)

    def _seen_by(
        self, partner: Partner, which: int, corner: list[int], patch: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The patch's scene in the partner, and the pixels at which the two agree."""
        other = self.images.stacks[partner.index].pixels
        if partner.flow is None:
            target = self.images.cut(which, other, corner)
            return target, partner.likeness.agreement(patch, target)
        side, ends = len(patch), np.array(other.shape[1::-1])
        places = sources(partner.flow, (*corner,), (side, side))
        origin = np.clip(
            np.rint(places[side // 2, side // 2]).astype(int) - side // 2, 0, ends - side
        )
        window = self.images.cut(which, other, origin[::-1].tolist(), _MARGIN)
        within = places - (origin - _MARGIN).astype(np.float32)
        nearest, target = (
            cv2.remap(window, within[..., 0], within[..., 1], method).reshape(patch.shape)
            for method in (cv2.INTER_NEAREST, cv2.INTER_LANCZOS4)
        )
        # Lanczos reads four pixels each way.
        seen = (places >= 0) & (places <= ends - 1) & (within >= 4) & (within < len(window) - 5)
        return target, seen.all(axis=-1) & partner.likeness.agreement(patch, nearest)


def _partners(
    plane: int, links: dict[int, tuple[int, Likeness]], direction: int
) -> list[tuple[int, Partner]]:
    """The planes on one side, with their distances. Across motion, only the very next serves."""
    found: list[tuple[int, Partner]] = []
    while plane in links and len(found) < _FARTHEST:
        plane, likeness = links[plane]
        if likeness.flows:
            return found or [(0, Partner(plane, likeness, likeness.flows[direction]))]
        found.append((len(found), Partner(plane, likeness, None)))
    return found


def neighbor_sampler(images: ImageSet, pairs: list[tuple[int, int]]) -> NeighborSampler:
    """A sampler of those planes that are related to a neighbour, as `as_planes` gave them."""
    if not pairs:
        raise ValueError(
            "noise2noise needs stacks, or folders with several exposures of one size in a row; "
            "for single images, train n2bec"
        )
    found: dict[tuple[int, int], Likeness] = {}

    def survey(pair: tuple[int, int]) -> None:
        both = (images.in_model_range(pair[0], images.stacks[index].pixels) for index in pair)
        found[pair] = compare(*map(np.ascontiguousarray, both))

    share_out(survey, pairs)
    related = [pair for pair in pairs if found[pair].related]
    if not related and all(likeness.copies for likeness in found.values()):
        raise ValueError(
            "the planes are copies of each other, or blank; noise2noise needs each to have its "
            "own noise"
        )
    # In a big set of separate pictures, a few look alike by chance.
    if len(related) < max(1, 0.2 * len(pairs)):
        raise ValueError(
            f"the planes are unrelated: only {len(related)} of {len(pairs)} neighbouring pairs "
            "show the same scene. noise2noise needs repeated exposures, or a stack that changes "
            "little from plane to plane; for separate pictures, train n2bec"
        )
    kept = sorted({index for pair in related for index in pair})
    place = {index: number for number, index in enumerate(kept)}
    forward = {place[one]: (place[other], found[one, other]) for one, other in related}
    back = {place[other]: (place[one], found[one, other]) for one, other in related}
    partners = []
    for plane in range(len(kept)):
        near = sorted(_partners(plane, forward, 0) + _partners(plane, back, 1), key=itemgetter(0))
        partners.append([partner for _, partner in near[:_PARTNERS]])
    return NeighborSampler(images.subset(kept), partners)

"""Pixels that a network must not see, and what it sees in their place."""

from functools import reduce

import cv2
import numpy as np

_FLANK = 2  # pixels around a far-out value that may belong to its slope


def filled(plane: np.ndarray, holes: np.ndarray) -> np.ndarray:
    """A copy in which each hole mirrors the pixels beside it, as padding does at an image's edge.

    A smooth fill would look free of noise, and the network would then spare its neighbours.
    """
    result = np.array(plane, order="C")
    for channel in range(plane.shape[-1]):
        absent, values = holes[..., channel], result[..., channel]
        if absent.all():
            values[...] = 0
        elif absent.any():
            values[absent] = values[_mirrored(absent)]
    return result


def _mirrored(absent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each hole, the pixel that lies as far beyond its nearest neighbour; else that one."""
    shore = grown(absent, 1) & ~absent
    labels = cv2.distanceTransformWithLabels(
        (~shore).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )[1]
    sources = np.zeros((2, labels.max() + 1), np.int32)
    sources[:, labels[shore]] = np.nonzero(shore)
    nearest = sources[:, labels[absent]]
    del labels
    beyond = 2 * nearest
    for axis, side in enumerate(absent.shape):
        positions = np.expand_dims(np.arange(side, dtype=np.int32), 1 - axis)
        beyond[axis] -= np.broadcast_to(positions, absent.shape)[absent]
        np.clip(beyond[axis], 0, side - 1, out=beyond[axis])
    np.copyto(beyond, nearest, where=absent[beyond[0], beyond[1]])
    return beyond[0], beyond[1]


def grown(mask: np.ndarray, pixels: int) -> np.ndarray:
    square = np.ones((2 * pixels + 1,) * 2, np.uint8)
    return cv2.dilate(mask.astype(np.uint8), square).reshape(mask.shape).view(bool)


def solid(mask: np.ndarray) -> np.ndarray:
    """The mask without its specks and thin lines."""
    return grown(~grown(~mask, 1), 1)


def sorted_out(
    plane: np.ndarray,
    bulk: tuple[np.ndarray, np.ndarray],
    limits: tuple[np.ndarray, np.ndarray],
    ends: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Masks of the values beyond the limits: all that is to be hidden with them, those that are
    stuck at one of the plane's `ends`, and the regions that are more than specks."""

    def outside(low: np.ndarray, high: np.ndarray) -> np.ndarray:
        return (plane < low) | (plane > high)

    far = grown(outside(*limits), _FLANK)  # with the slopes that lead up to them
    far &= outside(*(near * 0.75 + limit * 0.25 for near, limit in zip(bulk, limits, strict=True)))
    regions = solid(reduce(np.logical_or, np.moveaxis(far, -1, 0))[..., None])
    # Those are fills, dead pixels or blown highlights, unless one alone is the top of a star.
    stuck = np.zeros_like(far)
    for end in ends:
        marks = far & (plane == end)
        alone = np.array([np.count_nonzero(channel) == 1 for channel in marks.T])
        stuck |= marks & ~(regions & alone)
    far |= regions  # in all channels, so that what is mirrored into them agrees
    return far, stuck, regions

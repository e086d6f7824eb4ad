"""Taking faint spots that last for one plane out of a plane's neighbours.

A network would average them in, and leave a ghost. Between two planes they are lost in the noise,
but they stand out against all of the others together.
"""

import cv2
import numpy as np

from kdenoise.pixels.likeness import gray

_STANDS_OUT = 4  # standard deviations of the other planes
_AROUND = np.ones((3, 3), np.uint8)


def remove_flashes(own: np.ndarray, neighbors: list[np.ndarray]) -> None:
    """Change the aligned neighbours in place, where one alone differs from all other planes."""
    if not neighbors:
        return
    halves = np.stack([_halved(plane) for plane in (own, *neighbors)])
    count, sides = len(halves), own.shape[1::-1]
    halves -= halves.mean(axis=0)
    powers = np.square([cv2.GaussianBlur(gray(each), (5, 5), 0.9) for each in halves])
    total = powers.sum(axis=0)
    powers *= count / (count - 1)  # each plane's part in the sum of squares
    for plane, excess, power in zip(neighbors, halves[1:], powers[1:], strict=True):
        if count > 2:
            variance = (total - power) / (count - 2)
            variance = cv2.max(variance, cv2.blur(variance, (11, 11)))
        else:  # only the surroundings show the noise
            variance = cv2.blur(power, (31, 31))
        spots = cv2.dilate((power > _STANDS_OUT**2 * variance).view(np.uint8), _AROUND)
        # The plane keeps its fine noise, which the network expects of it.
        flashes = cv2.copyTo(excess * (count / (count - 1)), spots)
        plane -= cv2.resize(flashes, sides).reshape(plane.shape)


def _halved(plane: np.ndarray) -> np.ndarray:
    height, width, channels = plane.shape
    half = cv2.resize(plane, (width // 2, height // 2), interpolation=cv2.INTER_AREA)
    return half.reshape(height // 2, width // 2, channels)

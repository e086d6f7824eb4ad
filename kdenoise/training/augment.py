"""Variations on clean patches, so that a few hundred photos stand for many kinds of image."""

from __future__ import annotations

import string

import cv2
import numpy as np
from numpy.random import Generator


def turn(patch: np.ndarray, rng: Generator) -> np.ndarray:
    """One of the eight turns and flips."""
    turned = np.rot90(patch, int(rng.integers(4)))
    return np.ascontiguousarray(turned[::-1] if rng.random() < 0.5 else turned)


def _drawing(patch: np.ndarray, rng: Generator) -> np.ndarray:
    """Text and lines, on a flat ground or over the photo."""

    def point() -> list[int]:
        return rng.integers(-8, len(patch), 2).tolist()

    def colour() -> list[int]:
        levels = rng.integers(256, size=3) if rng.random() < 0.5 else [255 * rng.integers(2)] * 3
        return [int(level) for level in levels]

    canvas = (np.clip(patch, 0, 1) * 255).astype(np.uint8)
    if rng.random() < 0.75:
        canvas[...] = colour()[: patch.shape[-1]]
    ink, edge = colour(), cv2.LINE_AA if rng.random() < 0.6 else cv2.LINE_8
    for _ in range(rng.integers(8)):
        word = "".join(rng.choice(list(string.ascii_letters + ".,: "), 12))
        cv2.putText(
            canvas, word, point(), int(rng.integers(5)), rng.uniform(0.3, 0.9), ink, 1, edge
        )
    for _ in range(rng.integers(6)):
        cv2.line(canvas, point(), point(), ink, int(rng.integers(1, 4)), edge)
    return canvas.astype(np.float32) / 255


def restyle(patch: np.ndarray, rng: Generator) -> np.ndarray:
    """Now and then a dark frame, blown highlights, other colours or a drawing, all in [0, 1]."""
    draw = rng.random()
    if draw < 0.07:
        black = float(np.quantile(patch[::4, ::4], rng.uniform(0, 0.7)))
        patch = (patch - black) * rng.uniform(0.3, 1.5)
    elif draw < 0.10:
        patch = patch * rng.uniform(1.2, 2)
    elif draw < 0.125:
        patch = _drawing(patch, rng)
    elif draw < 0.20 and patch.shape[-1] == 3:
        patch = patch[..., rng.permutation(3)] * rng.uniform(0.3, 1.1, 3).astype(np.float32)
    return np.ascontiguousarray(np.clip(patch, 0, 1))

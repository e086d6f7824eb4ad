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


def _pattern(patch: np.ndarray, rng: Generator) -> np.ndarray:
    """A hard motif of a few pixels, repeated: checkers, stripes or a screen, in part of a photo."""
    side, channels = len(patch), patch.shape[-1]
    palette = rng.random((rng.choice((2, 2, 3, 4, 8)), channels), dtype=np.float32)
    if rng.random() < 0.5:  # full inks, each of which is on somewhere and off somewhere
        palette = (palette > np.median(palette, axis=0)).astype(np.float32)
        palette[:] = palette[:, :1] if rng.random() < 0.5 else palette
    rows, columns = np.indices((side, side)) + rng.integers(8, size=(2, 1, 1))
    cell = rng.choice((1, 1, 1, 2, 2, 3, 4, 6, 8))
    if rng.random() < 0.3:
        motif = rng.integers(len(palette), size=rng.integers(2, 6, 2))
        index = motif[rows // cell % len(motif), columns // cell % motif.shape[1]]
    else:
        index = (rows // cell * rng.integers(2) + columns // cell) % len(palette)
    top, left = rng.integers(side // 2, size=2) * (rng.random() < 0.7)
    pattern = patch.copy()
    pattern[top:, left:] = (palette[index] * rng.uniform(0.15, 1))[top:, left:]
    return turn(pattern, rng)


def _weave(patch: np.ndarray, rng: Generator) -> np.ndarray:
    """Fine waves that bend across a photo, as on cloth, roofs and fences."""
    side = len(patch)
    rows, columns = np.indices((side, side), dtype=np.float32)
    waves = np.zeros((side, side), np.float32)
    for _ in range(rng.integers(1, 3)):
        angle, period = rng.uniform(0, np.pi), np.exp(rng.uniform(np.log(2.3), np.log(9)))
        folds = rng.normal(0, rng.uniform(0, 5), (4, 4)).astype(np.float32)
        along = rows * float(np.cos(angle)) + columns * float(np.sin(angle))
        along += cv2.resize(folds, (side, side), interpolation=cv2.INTER_CUBIC)
        waves += np.sin(along * float(2 * np.pi / period))
    bright = cv2.blur(patch.mean(axis=-1), (5, 5))
    cloth = bright >= np.quantile(bright[::4, ::4], rng.uniform(0, 0.6))
    return patch * (1 + waves * cloth * rng.uniform(0.05, 0.4))[..., None]


def restyle(patch: np.ndarray, rng: Generator) -> np.ndarray:
    """Now and then a dark frame, blown highlights, other colours, a drawing or a pattern."""
    draw = rng.random()
    if draw < 0.07:
        black = float(np.quantile(patch[::4, ::4], rng.uniform(0, 0.7)))
        patch = (patch - black) * rng.uniform(0.3, 1.5)
    elif draw < 0.10:
        patch = patch * rng.uniform(1.2, 2)
    elif draw < 0.125:
        patch = _drawing(patch, rng)
    elif draw < 0.14:
        patch = _pattern(patch, rng)
    elif draw < 0.16:
        patch = _weave(patch, rng)
    elif draw < 0.235 and patch.shape[-1] == 3:
        patch = patch[..., rng.permutation(3)] * rng.uniform(0.3, 1.1, 3).astype(np.float32)
    return np.ascontiguousarray(np.clip(patch, 0, 1))

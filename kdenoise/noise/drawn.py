"""Scenes that are drawn: text, patterns and shapes, on their own or over a square of a photo."""

import string

import cv2
import numpy as np
from numpy.random import Generator

from kdenoise.noise.fields import enlarge, log_uniform, resize, smooth, swell, turn


def text(patch: np.ndarray, rng: Generator) -> np.ndarray:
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


def pattern(patch: np.ndarray, rng: Generator) -> np.ndarray:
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
    result = patch.copy()
    result[top:, left:] = (palette[index] * rng.uniform(0.15, 1))[top:, left:]
    return turn(result, rng)


def weave(patch: np.ndarray, rng: Generator) -> np.ndarray:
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


def pixel_art(patch: np.ndarray, rng: Generator) -> np.ndarray:
    """The photo in a few flat colours, sometimes dithered, with cells of one to four pixels."""
    side, colours = len(patch), int(rng.integers(3, 10))
    gray = np.tile(resize(patch, side // 2 + 1, side // 2 + 1, cv2.INTER_AREA).mean(-1), (2, 2))
    gray = (gray[:side, :side] - gray.min()) / (np.ptp(gray) + 1e-6) * (colours - 1)
    if rng.random() < 0.4:
        gray += np.tile([[0, 0.5], [0.75, 0.25]], (side, side))[:side, :side]
    palette = rng.random((colours, patch.shape[-1]), dtype=np.float32)
    art = palette[np.minimum(gray.astype(int), colours - 1)]
    cell = rng.choice((1, 1, 2, 2, 3, 4))
    return turn(art.repeat(cell, axis=0).repeat(cell, axis=1)[:side, :side], rng)


def shapes(patch: np.ndarray, rng: Generator) -> np.ndarray:
    """Overlapping discs and boxes, flat or shaded, with edges from stepped to soft."""
    side, channels = len(patch), patch.shape[-1]
    fine = int(rng.integers(1, 3))  # drawing at twice the size smooths the edges
    count = int(log_uniform(2, 60, rng))
    labels = np.zeros((side * fine, side * fine), np.uint8)
    for label in range(1, count + 1):
        centre = rng.integers(side * fine, size=2).tolist()
        size = side * fine * log_uniform(0.03, 0.9, rng) * rng.uniform(0.4, 1, 2) / label**0.2
        box = (centre, size.tolist(), rng.uniform(0, 180) * (rng.random() < 0.6))
        if rng.random() < 0.5:
            cv2.ellipse(labels, box, label, -1)
        else:
            cv2.fillConvexPoly(labels, cv2.boxPoints(box).astype(np.int32), label)
    palette = rng.random((count + 1, channels), dtype=np.float32)
    if rng.random() < 0.5:  # the photo's own colours
        palette = patch[rng.integers(side, size=count + 1), rng.integers(side, size=count + 1)]
    scene = smooth(resize(palette[labels], side, side, cv2.INTER_AREA), max(0, rng.normal(0, 1)))
    if rng.random() < 0.6:
        scene = scene * (1 + swell((side, side, 1), int(rng.integers(2, 7)), rng) * 0.15)
    if rng.random() < 0.3:
        scene = scene + (patch - patch.mean()) * log_uniform(0.02, 0.5, rng)
    return scene


def specimen(patch: np.ndarray, rng: Generator) -> np.ndarray:
    """One fluorescent channel: cells, fibres and spots on a dark ground, through a lens."""
    side = len(patch)
    texture = enlarge(patch.mean(axis=-1, keepdims=True), rng.uniform(1, 2))[..., 0]
    texture = np.maximum(texture - texture.min(), 0) / (np.ptp(texture) + 1e-6)
    cells, fibres, spots = np.zeros((3, side, side), np.uint8)
    for _ in range(rng.integers(1, 9) * (rng.random() < 0.65)):
        size = log_uniform(8, 70, rng) * rng.uniform(0.6, 1, 2)
        box = (rng.integers(side, size=2).tolist(), size.tolist(), rng.uniform(0, 180))
        outline = -1 if rng.random() < 0.8 else int(rng.integers(1, 4))
        cv2.ellipse(cells, box, int(rng.integers(60, 256)), outline, cv2.LINE_AA)
    heading, spread = rng.uniform(0, 7), rng.uniform(0.1, 2)
    for _ in range(int(log_uniform(2, 40, rng)) * (rng.random() < 0.45)):
        angles = rng.normal(heading, spread) + np.cumsum(rng.normal(0, rng.uniform(0, 0.3), 20))
        steps = np.stack([np.cos(angles), np.sin(angles)], axis=-1) * rng.uniform(1, 7)
        path = np.cumsum(steps, axis=0) - steps.sum(axis=0) / 2 + rng.integers(side, size=2)
        points = [(path * 16).astype(np.int32)]
        cv2.polylines(fibres, points, False, int(rng.integers(40, 256)), 1, cv2.LINE_AA, 4)
    count = int(log_uniform(2, 200, rng)) * (rng.random() < 0.45)
    spots[tuple(rng.integers(side, size=(2, count)))] = rng.integers(40, 256, count)
    sharpness, mottle = log_uniform(0.5, 2.5, rng), rng.uniform(0, 1) * (rng.random() < 0.8)
    light = cells * (1 - mottle + mottle * texture) + fibres * np.float32(sharpness)
    light = (light + spots * np.float32(6 * sharpness**2 * rng.uniform(0.3, 1.5))) / 255
    if light.max() == 0 or rng.random() < 0.3:
        light = light + np.maximum(texture - rng.uniform(0, 0.5), 0) ** rng.uniform(1, 2)
    light = smooth(light.astype(np.float32), sharpness * (rng.random() < 0.93))
    haze = smooth(light, rng.uniform(3, 7)) * rng.uniform(0, 1.5) if rng.random() < 0.5 else 0
    return (light + haze)[..., None]

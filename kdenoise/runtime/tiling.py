"""Cutting an image into tiles whose results join without a seam."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from kdenoise.pixels.axes import round_up

Network = Callable[[np.ndarray], np.ndarray]
Window = tuple[slice, slice]


@dataclass(frozen=True)
class Tile:
    """Read `source` from the image; `inner` of the result is the image's `target`."""

    source: Window
    inner: Window
    target: Window


WHOLE = Tile(*[(slice(None), slice(None))] * 3)


def _spans(size: int, count: int, overlap: int, stride: int) -> list[tuple[slice, slice, slice]]:
    """Cut one axis into about `count` sources of one length, with origins on the stride."""
    length = round_up((size + 2 * overlap * (count - 1)) / count, stride)
    spans, start = [], 0
    while start < size:
        origin = max(0, start - overlap)
        end = size if origin + length >= size else origin + length - overlap
        source = slice(origin, min(size, origin + length))
        spans.append((source, slice(start - origin, end - origin), slice(start, end)))
        start = end
    return spans


def widest_tile(height: float, pixels: int) -> float:
    """Networks pad a tile of few rows to many times its height, so width has a limit too."""
    return min(pixels / height, 4 * math.sqrt(pixels))


def tiles(
    height: int, width: int, *, pixels: int, reach: int, stride: int, parts: int = 1
) -> list[Tile]:
    """The cheapest grid of tiles of about `pixels` at most, for a network of this geometry.

    The network treats two positions alike if they are a multiple of `stride` apart, and a cell
    of that grid depends on inputs at most `reach` outside it. Where the width allows, more
    columns make the count a multiple of `parts`. Unlike rows, they change no bit of the result.
    """
    overlap = round_up(reach, stride)
    pixels = max(pixels, (4 * overlap + stride) ** 2)
    grids = []
    for rows in range(1, math.ceil(2 * height / math.sqrt(pixels)) + 2):
        all_rows = height + 2 * overlap * (rows - 1)
        widest = widest_tile(all_rows / rows, pixels)
        if width <= widest:
            grids.append((all_rows * width, rows, 1))
        elif widest > 2 * overlap + stride:
            columns = math.ceil((width - 2 * overlap) / (widest - 2 * overlap))
            grids.append((all_rows * (width + 2 * overlap * (columns - 1)), rows, columns))
    _, rows, columns = min(grids)
    while rows * columns % parts and width > 2 * overlap * (columns + 1):
        columns += 1
    grid = product(_spans(height, rows, overlap, stride), _spans(width, columns, overlap, stride))
    return [Tile(*zip(down, across, strict=True)) for down, across in grid]


def measure_reach(network: Network, channels: int, stride: int) -> int:
    """How far outside a cell of the stride's grid a pixel can lie and still change that cell.

    The answer is capped near 256, which is what a network that looks at the whole image gets.
    """
    for side in (round_up(256, stride), round_up(512, stride)):
        image = np.random.default_rng(0).random((1, side, side, channels), dtype=np.float32)
        before = network(image)
        reach = 0
        for centre in range(side // 2, side // 2 + stride, max(1, stride // 8)):
            changed = image.copy()
            changed[0, centre, centre] += 8
            rows, columns = np.nonzero(np.abs(network(changed) - before)[0].max(-1) > 1e-6)
            cells = np.r_[rows, columns, centre] // stride * stride
            reach = max(reach, int(cells.max() - centre), int(centre + 1 - cells.min() - stride))
        if reach < side // 2 - stride:
            break
    return reach


def pad_to(batch: np.ndarray, height: int, width: int) -> np.ndarray:
    """Mirror a batch at its bottom and right until it is at least this large."""
    extra = (max(0, height - batch.shape[1]), max(0, width - batch.shape[2]))
    if not any(extra):
        return batch
    return np.pad(batch, ((0, 0), (0, extra[0]), (0, extra[1]), (0, 0)), mode="reflect")


def _origins(size: int, side: int) -> Iterator[int]:
    yield from range(0, size - side, max(1, side // 2))
    yield size - side


def blend(network: Network, batch: np.ndarray, height: int, width: int) -> np.ndarray:
    """Run a fixed-size network over images of any size, in half-overlapping, faded tiles."""
    padded = pad_to(batch, height, width)
    fade = np.outer(np.hanning(height + 2)[1:-1], np.hanning(width + 2)[1:-1])[..., None]
    total, weight = np.zeros(padded.shape), np.zeros((*padded.shape[1:3], 1))
    for top in _origins(padded.shape[1], height):
        lefts = _origins(padded.shape[2], width)
        windows = [np.s_[..., top : top + height, left : left + width, :] for left in lefts]
        results = network(np.concatenate([padded[window] for window in windows]))
        for window, result in zip(windows, np.split(results, len(windows)), strict=True):
            total[window] += result * fade
            weight[window] += fade
    return (total / weight)[:, : batch.shape[1], : batch.shape[2]].astype(np.float32)

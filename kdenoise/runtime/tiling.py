"""Cutting an image into tiles whose results join without a seam."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from kdenoise.pixels.axes import Window, round_up

type Network = Callable[[np.ndarray], np.ndarray]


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


def fits_one_tile(height: int, width: int, pixels: int, stride: int) -> bool:
    # A network pads a short side out to its stride, and those pixels take memory too.
    return round_up(height, stride) * round_up(width, stride) <= pixels


def tiles(height: int, width: int, *, pixels: int, reach: int, stride: int) -> list[Tile]:
    """The cheapest grid of tiles of about `pixels` at most, for a network of this geometry.

    The network treats two positions alike if they are a multiple of `stride` apart, and a cell
    of that grid depends on inputs at most `reach` outside it.
    """
    overlap = round_up(reach, stride)
    pixels = max(pixels, (4 * overlap + stride) ** 2)
    short, long = sorted((round_up(height, stride), round_up(width, stride)))
    grids = []
    for few in range(1, math.ceil(2 * short / math.sqrt(pixels)) + 2):
        across = (short + 2 * overlap * (few - 1)) / few
        if (room := pixels / across - 2 * overlap) > stride:
            least = max(1, math.ceil((long - 2 * overlap) / room))
            for many in (least, least + 1):
                along = (long + 2 * overlap * (many - 1)) / many
                # Cores come in even numbers, so an odd tile leaves one of them idle.
                grids.append((round_up(few * many, 2) * across * along, few, many))
    _, few, many = min(grids)
    rows, columns = (few, many) if height < width else (many, few)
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


def at_any_size(network: Network, height: int | None, width: int | None) -> Network:
    """A network that takes only these sides, where they are not None, as one that takes any."""
    if not (height or width):
        return network
    return lambda batch: _blend(network, batch, height or batch.shape[1], width or batch.shape[2])


def _blend(network: Network, batch: np.ndarray, height: int, width: int) -> np.ndarray:
    """Run a fixed-size network over images of any size, in half-overlapping, faded tiles."""
    padded = pad_to(batch, height, width)
    fade = np.outer(np.hanning(height + 2)[1:-1], np.hanning(width + 2)[1:-1])[..., None]
    total, weight = np.zeros(padded.shape), np.zeros((*padded.shape[1:3], 1))
    for top in _origins(padded.shape[1], height):
        lefts = _origins(padded.shape[2], width)
        windows = [np.s_[..., top : top + height, left : left + width, :] for left in lefts]
        results = network(np.concatenate([padded[window] for window in windows]))
        total = total[..., : results.shape[3]]  # a result has no neighbours
        for window, result in zip(windows, np.split(results, len(windows)), strict=True):
            total[window] += result * fade
            weight[window] += fade
    return (total / weight)[:, : batch.shape[1], : batch.shape[2]].astype(np.float32)

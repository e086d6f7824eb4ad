"""Running planes through a network: their tiles, their batches, and the threads that take them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

import numpy as np

from kdenoise.pixels.axes import Window
from kdenoise.runtime.runner import Runner
from kdenoise.runtime.tiling import WHOLE, Network, Tile, fits_one_tile, tiles
from kdenoise.support.threads import free_cores, share_out

# Beyond this distance, a pixel's influence is about as small as int8's rounding errors.
_INT8_REACH = 24


class Job(Protocol):
    """One run of a network over one plane."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def needs_float(self) -> bool: ...

    @property
    def has_neighbors(self) -> bool: ...

    def wants(self, target: Window) -> bool: ...

    def read(self, source: Window, neighbors: int) -> np.ndarray: ...

    def write(self, change: np.ndarray, target: Window) -> None:
        """Take what the network added to this part of the plane."""

    def finish(self) -> None:
        """Called after the last `write`."""


@dataclass(frozen=True)
class _Piece:
    job: Job
    tile: Tile
    runner: Runner
    network: Network


def run_planes[Item](
    planes: Sequence[Item],
    shape_of: Callable[[Item], tuple[int, ...]],
    jobs_for: Callable[[Item], Iterable[Job]],
    runner: Runner,
    stack_runner: Runner,
) -> None:
    """Make each plane's jobs when its turn comes, and run them. Those that have neighbours go to
    `stack_runner`.

    The threads share the tiles of a large plane, and take small planes whole. The tiles depend
    on the plane and the network alone, so the number of cores changes no result.
    """
    most = 1 if runner.fills_cores else free_cores()

    def run_jobs(jobs: list[Job]) -> bool:
        pieces = [
            piece
            for job in jobs
            for piece in _pieces(job, stack_runner if job.has_neighbors else runner)
        ]
        batches = _batches(pieces, lambda piece: (_sides(piece), piece.network), runner)
        share_out(_run, batches, most)
        for job in jobs:
            job.finish()
        return bool(jobs)

    def run(group: list[Item]) -> None:
        # A plane's next job is made only when the last one has freed its memory.
        pending = [iter(jobs_for(plane)) for plane in group]
        while run_jobs([job for jobs in pending for job in islice(jobs, 1)]):
            pass

    groups = _batches(planes, lambda plane: (shape_of(plane), None), runner)
    small = []
    for group in groups:
        height, width, _ = shape_of(group[0])
        if height * width > most * runner.tile_pixels:
            run(group)
        else:
            small.append(group)
    share_out(run, small, most)


def _pieces(job: Job, runner: Runner) -> list[_Piece]:
    height, width, channels = job.shape
    int8 = None if job.needs_float else runner.int8
    grid = [WHOLE]
    if not fits_one_tile(height, width, runner.tile_pixels, runner.stride):
        reach = runner.reach(runner.channels or channels)
        reach = min(reach, _INT8_REACH) if int8 else reach
        grid = tiles(height, width, pixels=runner.tile_pixels, reach=reach, stride=runner.stride)
    return [
        _Piece(job, tile, runner, int8 or runner.network) for tile in grid if job.wants(tile.target)
    ]


def _sides(piece: _Piece) -> tuple[int, ...]:
    *sides, channels = piece.job.shape
    spans = zip(sides, piece.tile.source, strict=True)
    return (*(len(range(side)[span]) for side, span in spans), channels)


def _batches[Item](
    items: Iterable[Item], kind: Callable[[Item], tuple[tuple[int, ...], object]], runner: Runner
) -> list[list[Item]]:
    """Lists of items of one kind, which is a shape and anything else that they must share."""
    by_kind = defaultdict(list)
    for item in items:
        by_kind[kind(item)].append(item)
    batches = []
    for ((height, width, _), _), alike in by_kind.items():
        count = max(1, runner.batch_pixels // (height * width))
        batches += [alike[start : start + count] for start in range(0, len(alike), count)]
    return batches


def _run(pieces: list[_Piece]) -> None:
    runner, network, channels = pieces[0].runner, pieces[0].network, pieces[0].job.shape[-1]
    inputs = [piece.job.read(piece.tile.source, runner.neighbors) for piece in pieces]
    batch = np.stack(inputs) if inputs[1:] else inputs[0][None]
    if channels == 1 and runner.channels == 3:
        outputs = network(batch.repeat(3, axis=-1)).mean(axis=-1, keepdims=True)
    else:
        outputs = network(batch)
    if not np.isfinite(outputs.sum()):
        raise ValueError("the model returned NaN or Inf; its weights may be damaged")
    for piece, before, after in zip(pieces, batch[..., :channels], outputs, strict=True):
        inner = piece.tile.inner
        piece.job.write(after[inner] - before[inner], piece.tile.target)

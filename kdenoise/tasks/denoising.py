"""`denoise`: array, to the model's range, to tiles, through the network, and back."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, overload

import numpy as np

from kdenoise.pixels.axes import ChannelAxis, Layout, drop_equal_channels, planes
from kdenoise.pixels.ranges import PixelRange, check_pixels
from kdenoise.runtime.runners import Model, Runner, runner_for
from kdenoise.runtime.tiling import WHOLE, Network, Tile, tiles, widest_tile
from kdenoise.support.threads import share_out
from kdenoise.zoo.presets import default_preset

_BAND_SAMPLES = 200_000


@dataclass(frozen=True)
class _Piece:
    """One tile of one plane, what runs it, and where its result goes."""

    plane: np.ndarray
    result: np.ndarray
    tile: Tile
    range: PixelRange
    network: Network


@overload
def denoise(image: np.ndarray, model: Model | None = None, **options: Any) -> np.ndarray: ...
@overload
def denoise(
    image: Sequence[np.ndarray], model: Model | None = None, **options: Any
) -> list[np.ndarray]: ...
def denoise(  # type: ignore[misc]
    image: np.ndarray | Sequence[np.ndarray],
    model: Model | None = None,
    *,
    strength: float = 1.0,
    channel_axis: ChannelAxis = "auto",
    device: str = "auto",
) -> np.ndarray | list[np.ndarray]:
    """Return a denoised copy of an image, with the same shape, dtype and units.

    Args:
        image: Integers or floats of any size, in RGB order; a stack; or a list of images.
            With the default model, floats may be on any scale. Alpha is left as it is.
        model: A preset's name, a `.keras` file or a Keras model. By default,
            `fast_unet.gray` or `fast_unet.color`, whichever suits the image.
        strength: The share of the noise to remove, from 0 to 1. 0.8 keeps some grain.
        channel_axis: As in scikit-image: the axis of the channels, or None for gray planes.
            By default, a last axis of at most 4 is channels, and other axes stack planes.
        device: "gpu" runs presets through Keras on a GPU, and "cpu" keeps Keras models off it.

    >>> noisy = np.random.default_rng(0).normal(100, 20, (64, 64)).astype(np.uint8)
    >>> bool(denoise(noisy).std() < 4)
    True
    """
    if isinstance(image, str | os.PathLike):
        raise ValueError(f"denoise takes arrays, and denoise_files takes paths; got {image!r}")
    many = isinstance(image, list | tuple) and all(np.ndim(each) >= 2 for each in image)
    arrays = [np.asarray(each) for each in image] if many else [np.asarray(image)]
    images = [(array, Layout.of(array.shape, channel_axis)) for array in arrays]
    results = denoise_laid_out(images, Settings(model, strength, None, device))
    return results if many else results[0]


@dataclass(frozen=True)
class Settings:
    """The arguments of `denoise` that do not depend on the image, checked."""

    model: Model | None = None
    strength: float = 1.0
    color_strength: float | None = None
    device: str = "auto"

    def __post_init__(self) -> None:
        for name in ("strength", "color_strength"):
            if not 0 <= (getattr(self, name) or 0) <= 1:
                raise ValueError(f"{name} must be from 0 to 1; got {getattr(self, name)!r}")

    def check_model(self) -> None:
        """Raise now what the first image would."""
        if self.model is not None or self.device != "auto":
            runner_for(default_preset(3) if self.model is None else self.model, self.device)


def denoise_laid_out(
    images: Sequence[tuple[np.ndarray, Layout]], settings: Settings
) -> list[np.ndarray]:
    """`denoise`, for arrays whose axes are known."""
    model, strength, device, callers = settings.model, settings.strength, settings.device, 1
    for array, _ in images:
        check_pixels(array)
    chosen = None if model is None else runner_for(model, device)
    results = [np.array(array, order="C", subok=False) for array, _ in images]
    stacks = [
        (drop_equal_channels(stack), target)
        for (array, layout), result in zip(images, results, strict=True)
        for stack, target in zip(layout.stacks(array), layout.stacks(result), strict=True)
    ]
    work = callers * sum(stack.size for stack, _ in stacks)
    pieces: dict[Runner, list[_Piece]] = defaultdict(list)
    for stack, target in stacks:
        runner = chosen or runner_for(default_preset(stack.shape[-1]), device)
        pieces[runner] += _pieces(stack, target, runner, work)
    for runner, its_pieces in pieces.items():
        run = partial(_run, runner=runner, strength=strength)
        share_out(run, _batches(its_pieces, runner.batch_pixels), runner.workers)
    return results


def _pieces(stack: np.ndarray, target: np.ndarray, runner: Runner, work: int) -> Iterator[_Piece]:
    """`work` counts all the samples that the runner's workers are to share."""
    height, width, channels = stack.shape[-3:]
    if channels == 3 and runner.channels == 1:
        for one in (np.s_[..., channel : channel + 1] for channel in range(3)):
            yield from _pieces(stack[one], target[one], runner, work)
        return
    pixel_range = PixelRange.of(stack, runner.adaptive)  # one for all planes, so none flickers
    grid, parts = [WHOLE], max(1, round(runner.workers * height * width * channels / work))
    network = runner.network_for(height, width, alone=parts > 1)
    if network is runner.on_all_cores:
        parts = 1
    if width > widest_tile(height, runner.pixels) or parts > 1:
        reach, stride = runner.reach(runner.channels or channels), runner.stride
        grid = tiles(height, width, pixels=runner.pixels, reach=reach, stride=stride, parts=parts)
    for plane, result in zip(planes(stack), planes(target), strict=True):
        yield from (_Piece(plane, result, tile, pixel_range, network) for tile in grid)


def _batches(pieces: list[_Piece], pixels: int) -> list[list[_Piece]]:
    by_kind = defaultdict(list)
    for piece in pieces:
        by_kind[piece.plane[piece.tile.source].shape, piece.network].append(piece)
    batches = []
    for ((height, width, _), _), alike in by_kind.items():
        count = max(1, pixels // (height * width))
        batches += [alike[start : start + count] for start in range(0, len(alike), count)]
    return batches


def _run(pieces: list[_Piece], runner: Runner, strength: float) -> None:
    inputs = [piece.range.to_model(piece.plane[piece.tile.source]) for piece in pieces]
    batch = np.stack(inputs) if inputs[1:] else inputs[0][None]
    network = pieces[0].network
    if batch.shape[-1] == 1 and runner.channels == 3:
        outputs = network(batch.repeat(3, axis=-1)).mean(axis=-1, keepdims=True)
    else:
        outputs = network(batch)
    for piece, before, after in zip(pieces, batch, outputs, strict=True):
        _store(piece, before[piece.tile.inner], after[piece.tile.inner], strength)


def _store(piece: _Piece, before: np.ndarray, after: np.ndarray, strength: float) -> None:
    """Apply the network's change in bands, which is faster than making whole temporaries."""
    pixels, result = piece.plane[piece.tile.target], piece.result[piece.tile.target]
    step = max(1, _BAND_SAMPLES // pixels[0].size)
    for band in (slice(top, top + step) for top in range(0, len(pixels), step)):
        change = after[band] - before[band]
        if not np.isfinite(change.sum()):
            raise ValueError("the model returned NaN or Inf; its weights may be damaged")
        change *= strength
        result[band] = piece.range.apply(pixels[band], change)
